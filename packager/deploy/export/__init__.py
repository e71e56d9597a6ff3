"""A folder of C sources that builds a model into the firmware of its user."""

"""The formats of model files. Each is one folder, and one line in `registry.py`."""

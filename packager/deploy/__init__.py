"""The ways of deploying a model: the loader, an export and MicroPython. Each has its verdict, files and link."""

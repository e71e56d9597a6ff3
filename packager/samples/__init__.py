"""Sample data in: NumPy files, CSV, images and class names."""

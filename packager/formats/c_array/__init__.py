"""A .tflite model that C or C++ source holds as an array. The source is scanned, and never compiled or run."""

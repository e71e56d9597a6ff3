"""A model as its user holds it: a file, with the options that say how to read, quantize and plan it."""

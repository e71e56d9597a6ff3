"""Layers that TensorFlow's model optimization toolkit has wrapped, to prune, cluster or quantize them in training.

`wrappers` puts the inner layer in its wrapper's place, `stored` gives it the weights that the wrapper would compute
with, and `ranges` rounds its results as a quantization-aware layer does.
"""

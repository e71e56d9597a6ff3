"""What each ONNX operator becomes. Importing a family's module registers its converters."""

from packager.formats.onnx.operators import activations, convolution, pooling, products, shapes

__all__ = ["activations", "convolution", "pooling", "products", "shapes"]

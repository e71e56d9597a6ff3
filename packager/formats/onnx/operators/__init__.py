"""What each ONNX operator becomes. Importing a family's module registers its converters."""

from packager.formats.onnx.operators import (
    activations,
    arithmetic,
    attention,
    convolution,
    indexing,
    logic,
    ml_features,
    ml_linear,
    ml_trees,
    normalization,
    pooling,
    products,
    quantization,
    recurrent,
    reductions,
    resizing,
    sequences,
    shapes,
)

# The headings under which the manual lists them.
FAMILIES = {
    "Convolutions": convolution,
    "Pools": pooling,
    "Matrix products": products,
    "Recurrent layers": recurrent,
    "Attention": attention,
    "Normalization": normalization,
    "Activations": activations,
    "Arithmetic": arithmetic,
    "Comparisons, logic and casts": logic,
    "Reductions": reductions,
    "Constants and shapes": shapes,
    "Indexing, joining and padding": indexing,
    "Resizing": resizing,
    "Sequences": sequences,
    "Quantization": quantization,
    "Features, from scikit-learn": ml_features,
    "Linear models and support vector machines": ml_linear,
    "Trees": ml_trees,
}

"""How each Keras layer becomes operators. Importing a module registers its converters."""

from packager.formats.keras.layers import (  # noqa: F401
    activations,
    attention,
    audio,
    core,
    cropping,
    masking,
    merging,
    normalization,
    recurrent,
    shaping,
    spatial,
)

"""The optional fields of the image, in which a `Meaning` is stored. A field that says nothing is left out.

To add one, put a vector of structs at the end of the root table in image.fbs, and run `tools.generate_format`. Then
define its `OptionalField` in a module here, list it below, and check it in runtime/validate_optional.c.
"""

from packager.image.optional.answer import ANSWER
from packager.image.optional.audio import AUDIO
from packager.image.optional.field import OptionalField
from packager.image.optional.frame_probes import FRAME_PROBES
from packager.image.optional.image_scale import IMAGE_SCALE
from packager.image.optional.objects import OBJECTS
from packager.image.optional.texts import FEATURE_NAMES, LABELS

# These need no plan, so a packed image can be given others. They come last, since the texts end the image.
DESCRIPTIONS = (FRAME_PROBES, IMAGE_SCALE, ANSWER, FEATURE_NAMES, LABELS)

OPTIONAL_FIELDS: tuple[OptionalField, ...] = (AUDIO, OBJECTS, *DESCRIPTIONS)

"""Opens a model. Every job starts here, so it imports nothing that only some of them need."""

from typing import Unpack

from packager.model.model import Model, ModelLike, as_model
from packager.model.options import Options
from packager.progress import Progress, silent


def load(path: ModelLike, *, progress: Progress = silent, **options: Unpack[Options]) -> Model:
    """Opens a model file or a recipe. Without calibration samples, whether it can run is decided on its first use."""
    return as_model(path, options, progress)

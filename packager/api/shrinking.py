"""How far a model is shrunk depends on a target, so each job that has one calls in here first."""

from typing import Unpack

from packager.deploy.ways import TargetLike, serial_way, target_for
from packager.errors import InputError
from packager.fit.assessment import fitted
from packager.fit.shrinking import shrunk
from packager.model.model import Model, ModelLike, as_model
from packager.model.options import Options
from packager.progress import Progress, silent


def shrink(
    model: ModelLike, target: TargetLike | None = None, *, progress: Progress = silent, **options: Unpack[Options]
) -> Model:
    """The model with as few bits taken from its weights as make it fit. Raises DoesNotFitError where none do."""
    model = as_model(model, {**options, "shrink": True}, progress)
    way = serial_way(target_for(model, target))
    result = shrunk(model, way, progress)
    fitted(result, way)
    return result


def shrunk_if_asked(model: Model, target: TargetLike | None = None, progress: Progress = silent) -> Model:
    """For a job that otherwise needs no target. A model that is shrunk already needs none here either."""
    source = model.source
    is_shrunk = source.shrunk_for == (model.options.ram, model.options.flash)
    if source.shrinker is None or (is_shrunk and target is None):
        return model
    if target is None and model.target is None:
        raise InputError("--shrink needs to know the board. Give --target, and --flash for less than the board allows.")
    return shrink(model, target, progress=progress)


def new_notes(given: Model, result: Model) -> list[str]:
    """What shrinking has to say, if this job did it."""
    return [note for note in result.source.shrinking_notes if note not in given.source.shrinking_notes]

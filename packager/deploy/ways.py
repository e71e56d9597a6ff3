"""Chooses the way of deploying for a target. Each is imported when it is needed, so that commands start quickly."""

from packager.arguments import PathLike, as_text
from packager.deploy.way import SerialWay
from packager.errors import InputError
from packager.model.model import Model
from packager.target.catalog import load_target
from packager.target.model import Target

TargetLike = PathLike | Target


def as_target(target: TargetLike) -> Target:
    if isinstance(target, Target):
        return target
    return load_target(as_text(target, "the target's name or path"))


def target_for(model: Model, target: TargetLike | None) -> Target:
    """The one that was given, or else the one in the model's recipe."""
    chosen = model.target if target is None else target
    if chosen is None:
        raise InputError("This is planned for one board. Give --target; `mcupack targets` lists them.")
    return as_target(chosen)


def serial_way(target: Target, layouts: frozenset[str] | None = None) -> SerialWay:
    if target.micropython:
        from packager.deploy.micropython.way import MicroPythonWay

        return MicroPythonWay(target)
    from packager.deploy.loader.way import LoaderWay

    return LoaderWay(target, layouts)

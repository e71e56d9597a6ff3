"""Makes a model ready to run on a board, and changes nothing that the board stores."""

from collections.abc import Sequence
from dataclasses import dataclass

from packager.board.flashing import explaining_wrong_results, name_on_a_board, push_request
from packager.deploy.way import SerialWay
from packager.device.board import Link, StoredModel
from packager.errors import DoesNotFitError
from packager.fit.assessment import fitted
from packager.fit.verdict import Budget, Verdict
from packager.measure.session import Session
from packager.model.model import Model
from packager.notes import Routine
from packager.progress import Progress


@dataclass(frozen=True)
class InUse:
    stored_as: str | None  # the name of the board's own copy, or None where the model is tried beside what is there
    notes: list[str]
    labels: tuple[str, ...] = ()  # those of the board's own copy


def use_model(link: Link, way: SerialWay, model: Model, progress: Progress) -> tuple[Session, InUse]:
    held = link.info().models
    return _boards_copy(link, way, model, held) or _trial(link, way, model, held, progress)


def _boards_copy(link: Link, way: SerialWay, model: Model, held: Sequence[StoredModel]) -> tuple[Session, InUse] | None:
    active_first = sorted(held, key=lambda stored: not stored.active)
    for stored in active_first:
        described = link.descriptions(stored)
        deployable = way.recognise(model.subject, stored, described, link.codecs(stored))
        if deployable:
            link.select(stored, deployable.image)
            note = Routine(f"Using the board's own copy, {stored.name!r}, as it was planned when it was flashed.")
            session = Session(link, model.source, deployable, stored.weights)
            return session, InUse(stored.name, [note], described.labels)
    return None


def _trial(
    link: Link, way: SerialWay, model: Model, held: Sequence[StoredModel], progress: Progress
) -> tuple[Session, InUse]:
    try:
        verdict = _trial_verdict(way, model)
        session = Session(link, model.source, verdict.deployable, verdict.weights)
        with explaining_wrong_results(session):
            link.try_out(push_request(model, verdict), progress)
    except DoesNotFitError as error:
        if model.is_float and held:
            hint = "If the board holds this model as int8, give the --calibration that it was flashed with."
            raise DoesNotFitError(f"{error}\n{hint}") from error
        raise
    note = (
        "The board does not hold this model, so it is tried without being stored. Its weights may then lie in RAM, "
        "where they are read faster than after `mcupack flash`."
    )
    return session, InUse(None, [note, *_about_an_older_copy(way, model, held)])


def _about_an_older_copy(way: SerialWay, model: Model, held: Sequence[StoredModel]) -> list[str]:
    """After retraining, a trial passes although the board's program still has the model from before."""
    name = name_on_a_board(model)
    own = way.replaced_model(held, name)
    if own is None or own.name != way.stored_name(name):
        return []
    return [f"Warning: The board's own {own.name!r} differs from this one. Its programs get that until you flash this."]


def _trial_verdict(way: SerialWay, model: Model) -> Verdict:
    verdict = way.assess_trial(model.subject, Budget.of(model.options))
    if verdict.fits:
        return verdict
    fitted(model, way)  # where `flash` would refuse it too, that refusal says more
    raise DoesNotFitError(
        f"The board has no room to try {model.source.path.name} without storing it. `mcupack flash` stores it, and "
        "this command then uses that copy."
    )

"""Stores a model on a board."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from packager.board.labels import keeping_labels
from packager.deploy.names import default_name
from packager.deploy.way import SerialWay
from packager.device.board import Link, PushRequest, WrongResults
from packager.errors import MismatchError
from packager.fit.assessment import fitted
from packager.fit.summary import FlashUse, RamUse, flash_use, ram_use
from packager.fit.verdict import Verdict, Weights
from packager.image.self_test import generated_inputs
from packager.measure.differences import first_wrong_layer, where_it_differs
from packager.measure.session import Session
from packager.model.model import Model
from packager.progress import Progress


@dataclass(frozen=True)
class Flashed:
    name: str
    target: str
    verified: bool  # by checksum and self-test, on the board
    unchanged: bool  # the board held this image already
    bytes_sent: int  # everything written to the port since it was opened or last flashed
    weights: Weights
    ram: RamUse
    flash: FlashUse
    snippet: str  # a program that runs the model: MicroPython, or C for firmware that holds the loader
    notes: list[str]


def plan_flash(link: Link, way: SerialWay, model: Model) -> Verdict:
    """Raises the refusal, if there is one, before anything has been sent."""
    way.refuse_romfs(model.options.romfs)
    return keeping_labels(link, way, model, name_on_a_board(model), fitted(model, way))


def name_on_a_board(model: Model) -> str:
    return model.options.name or default_name(model.name)


def flash_model(
    link: Link, way: SerialWay, model: Model, verdict: Verdict, progress: Progress, bytes_counted: int = 0
) -> tuple[Session, Flashed]:
    """Packs, pushes, verifies and self-tests. `bytes_counted` are those that an earlier flash reported."""
    session = Session(link, model.source, verdict.deployable, verdict.weights)
    with explaining_wrong_results(session):
        pushed = link.push(push_request(model, verdict), progress)
    return session, Flashed(
        name=pushed.name,
        target=way.target.name,
        verified=True,
        unchanged=pushed.unchanged,
        bytes_sent=link.bytes_sent - bytes_counted,
        weights=verdict.weights,
        ram=ram_use(verdict),
        flash=flash_use(verdict),
        snippet=way.starter_program(session.image, pushed.name),
        notes=[*verdict.notes, *pushed.notes],
    )


def push_request(model: Model, verdict: Verdict) -> PushRequest:
    return PushRequest(
        image=verdict.deployable.image,
        name=name_on_a_board(model),
        replace=model.options.replace,
        weights=verdict.weights,
        romfs=model.options.romfs,
    )


@contextmanager
def explaining_wrong_results(session: Session) -> Iterator[None]:
    """Where the board's self-test fails, finds the first layer that went wrong."""
    try:
        yield
    except WrongResults as failure:
        found = first_wrong_layer(session, [generated_inputs(session.image.inputs)], 0)
        if found is None:
            raise MismatchError(str(failure)) from None
        raise MismatchError(f"{failure}\nThe self-test's input {where_it_differs(found)}") from None

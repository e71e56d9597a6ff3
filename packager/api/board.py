"""A board on a port, real or emulated."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from packager.api.arguments import Size, as_bytes, as_text, check_number
from packager.api.checking import FlashUse, RamUse, flash_use, ram_use
from packager.api.model import Model, ModelLike, as_model, source_of
from packager.api.planning import TargetLike, as_target, budget_of, fitted, refuse_romfs_on_bare_metal
from packager.api.running import as_inputs, as_samples
from packager.device.board import BoardInfo, Link, PushRequest, WrongResults
from packager.errors import InputError, MismatchError
from packager.fit.verdict import Optimize, Weights
from packager.graph.model import Array
from packager.image.self_test import generated_inputs
from packager.measure.differences import departure, first_wrong_layer
from packager.measure.profile import Profile, counted_profile, timed_profile
from packager.measure.running import run_each
from packager.measure.session import Session
from packager.measure.validator import Validation, Validator, made_up_samples
from packager.model.samples import Labels, SamplesLike, class_names
from packager.progress import Progress, silent
from packager.reference.samples import split_samples
from packager.target.model import Target

if TYPE_CHECKING:
    from packager.deploy.emulation import Emulator

EMULATED_PORT = "emu"
DEFAULT_EMULATED_TARGET = "generic-m4"


class _AnyName(str):
    """A type of its own, so that no name that a user types is taken for it."""


ANY_NAME = _AnyName()  # for commands that only need the model there: the name that it has on the board, if it has one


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
    snippet: str  # MicroPython code that runs the model
    notes: list[str]


class Board:
    """Made by `connect`. `run`, `validate` and `profile` use the model that `flash` last put on it."""

    def __init__(self, link: Link, stated: Target | None, emulator: "Emulator | None", resources: ExitStack) -> None:
        self._open_link: Link | None = link
        self._stated, self._emulator, self._resources = stated, emulator, resources
        self._session: Session | None = None
        self._bytes_reported = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()
        self._open_link = None

    @property
    def _link(self) -> Link:
        if self._open_link is None:
            raise InputError("This board is closed. Use it inside its `with` block, or connect again.")
        return self._open_link

    @property
    def target(self) -> str:
        return self._link.target(self._stated).name

    @property
    def notes(self) -> list[str]:
        """How an emulated board differs from the real one."""
        return list(self._emulator.notes) if self._emulator else []

    def info(self) -> BoardInfo:
        return self._link.info()

    def flash(
        self,
        model: ModelLike,
        *,
        ram: Size = None,
        flash: Size = None,
        optimize: Optimize = "speed",
        name: str | None = None,
        labels: Labels = (),
        replace: bool = False,
        romfs: bool = False,
        progress: Progress = silent,
    ) -> Flashed:
        """Checks, packs, pushes, verifies and self-tests. Where any of that fails, the board keeps its old model."""
        from packager.deploy.micropython.files import default_name

        model, target = as_model(model), self._link.target(self._stated)
        names = class_names(source_of(model), labels)
        refuse_romfs_on_bare_metal(target, romfs)
        if target.bare_metal and names:
            raise InputError(f"--labels is for MicroPython, and {target.name} runs the loader. Leave it out.")
        verdict, image = fitted(source_of(model), target, budget_of(ram, flash, optimize, replace, romfs))
        if name is ANY_NAME:
            name = next((it.name for it in self.info().models if it.active and it.checksum == image.checksum), None)
        name = as_text(name or default_name(model.name), "the name")
        request = PushRequest(image, name, replace, verdict.weights, names, romfs)
        self._session, session = None, Session(self._link, source_of(model), verdict, image)
        try:
            pushed = self._link.push(request, progress)
        except WrongResults as failure:
            found = first_wrong_layer(session, [generated_inputs(image.inputs)], 0)
            raise MismatchError(
                f"{failure}\nThe self-test's input {departure(found)}" if found else str(failure)
            ) from None
        self._session = session
        sent, self._bytes_reported = self._link.bytes_sent - self._bytes_reported, self._link.bytes_sent
        return Flashed(
            name=pushed.name,
            target=target.name,
            verified=True,
            unchanged=pushed.unchanged,
            bytes_sent=sent,
            weights=verdict.weights,
            ram=ram_use(verdict),
            flash=flash_use(verdict),
            snippet=pushed.snippet,
            notes=[*verdict.notes, *pushed.notes],
        )

    def run(
        self,
        samples: SamplesLike,
        *,
        keep_state: bool = False,
        image_scale: str | None = None,
        progress: Progress = silent,
    ) -> list[Array]:
        """Like `packager.api.run`, on the board. With `keep_state`, only the first sample starts from fresh state."""
        session = self._selected()
        loaded = as_inputs(samples, Model(session.source), image_scale)
        session.reset()
        return run_each(session.image.inputs, loaded, session.infer, None if keep_state else session.reset, progress)

    def validate(
        self,
        samples: SamplesLike | None = None,
        *,
        keep_state: bool = False,
        min_accuracy: float | None = None,
        tolerance: float | None = None,
        image_scale: str | None = None,
        check: bool = True,
        progress: Progress = silent,
    ) -> Validation:
        """Compares the board with the reference, and with outputs and labels in `samples`.

        Without samples it uses seeded random and extreme inputs. A failure raises MismatchError, if `check`.
        """
        check_number(min_accuracy, "--min-accuracy", most=1)
        check_number(tolerance, "--tolerance")
        session = self._selected()
        loaded = as_samples(self._or_made_up(samples), Model(session.source), image_scale)
        result = Validator(session, keep_state, tolerance).validate(loaded, min_accuracy, progress)
        if result.failure and check:
            raise MismatchError(result.failure)
        return result

    def profile(self, samples: SamplesLike | None = None) -> Profile:
        """The cost of each layer for the first sample, by default a seeded random one."""
        session = self._selected()
        loaded = as_inputs(self._or_made_up(samples), Model(session.source), None)
        first = split_samples(session.image.inputs, next(loaded.batches(1)).inputs)[0]
        session.reset()
        if self._emulator and (count := self._emulator.measure(self._link, [array.tobytes() for array in first])[1]):
            return counted_profile(session, count, self._link.target(self._stated).clock_hz)
        return timed_profile(session, first)

    def rollback(self) -> None:
        """Drops the active model, so that the one before it takes over."""
        self._session = None
        self._link.rollback()

    def remove(self, name: str | None = None) -> None:
        self._session = None
        self._link.remove(None if name is None else as_text(name, "the name"))

    def _selected(self) -> Session:
        if self._session is None or self._session.link is not self._link:
            raise InputError("Call `flash` first. It sends nothing where the board holds that model already.")
        return self._session

    def _or_made_up(self, samples: SamplesLike | None) -> SamplesLike:
        return made_up_samples(self._selected().image.inputs) if samples is None else samples


def connect(
    port: str,
    target: TargetLike | None = None,
    *,
    ram: Size = None,
    romfs: bool = False,
    baud: int = 115200,
    dtr: bool | None = None,
    rts: bool | None = None,
    trace: Callable[[str], None] | None = None,
) -> Board:
    """`port` is a serial port, a pyserial URL, or "emu" for a fresh emulated board, by default a generic-m4.

    `ram` is the free heap of an emulated MicroPython board. `romfs` lets models go to a ROMFS with the owner's files.
    """
    from packager.deploy import connect as device
    from packager.device.port import open_port

    port = as_text(port, "the port")
    check_number(baud, "--baud")
    stated, emulator = None if target is None else as_target(target), None
    with ExitStack() as resources:
        if port == EMULATED_PORT:
            from packager.deploy.emulation import start_emulator

            stated = stated or as_target(DEFAULT_EMULATED_TARGET)
            emulator = resources.enter_context(start_emulator(stated, as_bytes(ram), romfs))
        line = emulator.open_port(trace) if emulator else open_port(port, baud, dtr, rts, trace)
        link = device.connect(line, romfs)
        resources.callback(link.close)
        return Board(link, stated, emulator, resources.pop_all())

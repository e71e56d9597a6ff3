"""A board on a port, real or emulated."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self, Unpack

from packager.api.models import load_samples
from packager.api.shrinking import new_notes
from packager.arguments import as_text, check_number
from packager.board.connection import Connection, connect_to_emulator, connect_to_line
from packager.board.flashing import Flashed, flash_model, plan_flash
from packager.board.profiling import profile_on
from packager.board.using import InUse, use_model
from packager.deploy.ways import TargetLike, as_target
from packager.device.board import BoardInfo
from packager.errors import InputError, MismatchError
from packager.fit.shrinking import shrunk
from packager.graph.model import Array
from packager.measure.demands import Demands
from packager.measure.made_up import made_up_samples
from packager.measure.profile import Profile
from packager.measure.running import run_on_board
from packager.measure.session import Session
from packager.measure.validator import Validation, Validator
from packager.model.model import Model, ModelLike, as_model, with_same_network
from packager.model.options import Options, SampleOptions, Size, as_size
from packager.model.samples import SamplesLike
from packager.notes import is_loud
from packager.progress import Progress, silent
from packager.samples.loading import Samples

EMULATED_PORT = "emu"


class Board:
    """Made by `connect`. `run`, `validate` and `profile` work on the model that `flash` or `use` last selected."""

    def __init__(self, connection: Connection) -> None:
        self._open_connection: Connection | None = connection
        self._selection: tuple[Model, Session] | None = None
        self._lent_labels: tuple[str, ...] = ()  # to the selected model, by the board's copy of it
        self._bytes_reported = 0
        # How an emulated board differs from the real one.
        self.notes = connection.notes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        connection = self._open_connection
        self._open_connection = None
        if connection:
            connection.close()

    @property
    def target(self) -> str:
        return self._connection.ask_way().target.name

    @property
    def model(self) -> Model:
        """The selected model. Where it has no labels of its own, it has those of the board's copy."""
        return self._selected({})[0]

    def info(self) -> BoardInfo:
        return self._connection.link.info()

    def flash(self, model: ModelLike, *, progress: Progress = silent, **options: Unpack[Options]) -> Flashed:
        """Checks, packs, pushes, verifies and self-tests. Where any of that fails, the board keeps its old model."""
        link = self._connection.link
        given = as_model(model, options, progress)
        way = self._connection.ask_way()
        model = shrunk(given, way, progress)
        verdict = plan_flash(link, way, model)
        self._selection = None
        session, flashed = flash_model(link, way, model, verdict, progress, self._bytes_reported)
        self._selection = model, session
        self._lent_labels = ()
        self._bytes_reported += flashed.bytes_sent
        return replace(flashed, notes=[*new_notes(given, model), *flashed.notes])

    def use(self, model: ModelLike, *, progress: Progress = silent, **options: Unpack[Options]) -> InUse:
        """Selects the board's own copy of the model, or else tries it beside what is there. It stores nothing."""
        link = self._connection.link
        given = as_model(model, options, progress)
        way = self._connection.ask_way()
        model = shrunk(given, way, progress)
        self._selection = None
        session, in_use = use_model(link, way, model, progress)
        in_use = replace(in_use, notes=[*new_notes(given, model), *in_use.notes])
        self._lent_labels = () if model.labels else in_use.labels
        if self._lent_labels:
            model = as_model(model, {"labels": self._lent_labels})
        self._selection = model, session
        return in_use

    def run(
        self, samples: SamplesLike, *, progress: Progress = silent, **options: Unpack[SampleOptions]
    ) -> list[Array]:
        """Like `packager.api.run`, on the board."""
        model, session = self._selected(options)
        loaded = load_samples(model, samples, answers=False)
        return run_on_board(session, loaded, model.options.keep_state, progress)

    def validate(
        self,
        samples: SamplesLike | None = None,
        *,
        min_accuracy: float | None = None,
        max_error: float | None = None,
        tolerance: float | None = None,
        check: bool = True,
        progress: Progress = silent,
        **options: Unpack[SampleOptions],
    ) -> Validation:
        """Compares the board with the reference, and with outputs and labels in `samples`.

        Without samples it uses seeded random and extreme inputs. A failure raises MismatchError, if `check`.
        """
        check_number(min_accuracy, "--min-accuracy", most=1)
        check_number(max_error, "--max-error")
        check_number(tolerance, "--tolerance")
        model, session = self._selected(options)
        if self._lent_labels and isinstance(samples, Samples):
            samples = samples.with_class_names(self._lent_labels)
        loaded = load_samples(model, made_up_samples(model.source) if samples is None else samples)
        validator = Validator(session, model.options.keep_state, tolerance)
        result = validator.validate(loaded, Demands(min_accuracy, max_error), progress)
        if result.failure and check:
            error = MismatchError(result.failure)
            # They may name the cause, and the caller gets no result in which to find them.
            for note in filter(is_loud, result.notes):
                error.add_note(note)
            raise error
        return result

    def profile(self, samples: SamplesLike | None = None, **options: Unpack[SampleOptions]) -> Profile:
        """The cost of each layer for the first sample, by default a seeded random one.

        For a stream it is the mean for one result after the first.
        """
        model, session = self._selected(options)
        return profile_on(self._connection, session, model, samples)

    def rollback(self) -> None:
        """Drops the active model, so that the one before it takes over."""
        self._selection = None
        self._connection.link.rollback()

    def remove(self, name: str | None = None) -> None:
        self._selection = None
        self._connection.link.remove(None if name is None else as_text(name, "the name"))

    @property
    def _connection(self) -> Connection:
        if self._open_connection is None:
            raise InputError("This board is closed. Use it inside its `with` block, or connect again.")
        return self._open_connection

    def _selected(self, options: SampleOptions) -> tuple[Model, Session]:
        self._connection  # noqa: B018  (refuses a closed board)
        if self._selection is None:
            raise InputError("Call `flash` first, or `use`, which changes nothing on the board.")
        if strangers := options.keys() - SampleOptions.__annotations__.keys():
            raise InputError(f"{min(strangers)} says nothing about samples. A model's options go to `flash` or `use`.")
        model, session = self._selection
        return with_same_network(model, model.options.overruled_by(options)), session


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
    from packager.device.port import open_port

    port = as_text(port, "the port")
    check_number(baud, "--baud")
    stated = None if target is None else as_target(target)
    if port == EMULATED_PORT:
        heap = None if ram is None else as_size(ram, "ram")
        return Board(connect_to_emulator(stated, heap, romfs, trace))
    return Board(connect_to_line(open_port(port, baud, dtr, rts, trace), stated, romfs))

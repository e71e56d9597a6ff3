"""What the loader and MicroPython have in common, seen from the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from packager.errors import DeviceError
from packager.fit.verdict import Weights
from packager.graph.meaning import Meaning
from packager.graph.model import Array
from packager.image.reader import Image
from packager.progress import Progress
from packager.target.model import Target


@dataclass(frozen=True)
class StoredModel:
    name: str
    checksum: int  # the image's head checksum
    image_bytes: int
    active: bool  # false for the loader's previous model
    has_labels: bool = False
    weights: Weights = "in-place"


@dataclass(frozen=True)
class BoardInfo:
    firmware: str  # a line such as "mcupack loader, protocol 1" or MicroPython's version
    target_name: str
    models: tuple[StoredModel, ...]
    details: dict[str, str | int | bool]  # further facts for `board info`, under snake_case keys


@dataclass(frozen=True)
class PushRequest:
    image: Image
    name: str
    replace: bool = False
    weights: Weights = "in-place"
    romfs: bool = False  # the user allows writing a ROMFS that holds their own files


@dataclass(frozen=True)
class PushResult:
    name: str  # the model's name on the board
    unchanged: bool  # the board held this image already
    notes: tuple[str, ...] = ()


class WrongResults(DeviceError):
    """A self-test failed, and the link has selected the refused image, so that its steps can be examined."""


class Link(Protocol):
    """A board on an open port. Every wait has a timeout, and every failure is a DeviceError."""

    # True where this computer runs the target's image in its own machine code, so that the link's timer says nothing
    # about the target.
    stands_in: bool
    layouts: frozenset[str] | None  # those that the board has kernels for. None where it has or is sent any

    @property
    def bytes_sent(self) -> int:
        """Everything written to the port since it was opened."""

    def info(self) -> BoardInfo: ...

    def stored_models(self) -> Sequence[StoredModel]:
        """Those that a push can replace."""

    def descriptions(self, stored: StoredModel) -> Meaning:
        """A stored model's labels and the like, as far as the board can tell them."""

    def codecs(self, stored: StoredModel) -> frozenset[str]:
        """The layouts that pack a stored model's weights."""

    def target(self, stated: Target | None) -> Target:
        """The target to plan for: what the board says of itself, checked against what the user stated."""

    def push(self, request: PushRequest, progress: Progress) -> PushResult:
        """Stores, verifies and self-tests the image, and selects it for the calls below. Sends no image twice."""

    def select(self, stored: StoredModel, image: Image) -> None:
        """Selects a model that the board holds, whose image this is. It writes nothing."""

    def try_out(self, request: PushRequest, progress: Progress) -> None:
        """Sends, self-tests and selects the image beside the stored models, which stay as they are whatever happens.

        Raises DoesNotFitError where there is no room for that.
        """

    def reset_state(self) -> None: ...

    def infer(self, inputs: Sequence[bytes]) -> list[bytes]: ...

    def push_readings(self, readings: Array) -> int:
        """Gives a row of float32 or int16 to the board's own `push`, and returns how many results that gave."""

    def run_steps(self, inputs: Sequence[bytes] | None, steps: int) -> float:
        """Runs the next steps of an inference, which new inputs start. Returns seconds by the board's own timer."""

    def read_arena(self, offset: int, count: int) -> bytes: ...

    def rollback(self) -> None: ...

    def remove(self, name: str | None) -> None: ...

    def close(self) -> None: ...

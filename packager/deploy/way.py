"""What every way of deploying offers: the loader, an export and MicroPython. Nothing else asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packager.device.board import StoredModel
from packager.errors import InputError
from packager.fit.verdict import Budget, OtherWay, Verdict
from packager.graph.meaning import Meaning
from packager.graph.model import Graph
from packager.image.containers import check_core
from packager.image.copies import find_copy
from packager.image.deployable import Deployable, PackedModel
from packager.image.reader import Image
from packager.model.model import Model
from packager.plan.request import MissPrice
from packager.target.model import Region, Target

if TYPE_CHECKING:
    from packager.deploy.emulation import Emulator


@dataclass(frozen=True)
class Resources:
    """What a target offers a model, for the list of targets."""

    runtime: str
    ram: int
    flash: int
    ram_is_estimate: bool = False


@dataclass(frozen=True)
class PackedFile:
    content: bytes
    address: int | None = None  # where in flash it belongs, for a file that a programmer writes


class Way(ABC):
    """One way of deploying to one target."""

    page_sizes: tuple[int, ...] = (0,)  # all that its plans are made for; 0 is for weights that stay in memory
    ram_is_the_heap = False  # whether --ram states what the board has, and not only what the model may take
    emulator_counts = False  # whether the emulated board runs the target's own code, and counts its instructions

    def __init__(self, target: Target, layouts: frozenset[str] | None = None) -> None:
        """`layouts` are those that a board has kernels for, where it is known to lack some."""
        self.target = target
        self.layouts = layouts

    # The verdict

    def obstacle(self, subject: Graph | Image) -> str | None:
        """A few words on why no budget would help."""
        if isinstance(subject, Image) and not self.target.core.isa.runs(subject.isa):
            return "the image is packed for another core"
        return None

    def assess(self, subject: Graph | Image, budget: Budget) -> Verdict:
        """The verdict for the best plan that fits or, where none does, for the one that comes nearest."""
        if isinstance(subject, Graph):
            return self.assess_graph(subject, budget)
        check_core(subject, self.target)
        if budget.keep_input and not subject.keeps_input:
            raise InputError("This image was packed without --keep-input. Pack the original model again with it.")
        return self.assess_image(PackedModel(subject), budget)

    @abstractmethod
    def assess_graph(self, graph: Graph, budget: Budget) -> Verdict: ...

    @abstractmethod
    def assess_image(self, image: Deployable, budget: Budget) -> Verdict: ...

    def caveats(self) -> list[str]:
        """What `check` must add for its verdict not to mislead, where no board has shown what it runs."""
        return []

    def other_ways(self) -> list[OtherWay]:
        """Of deploying to the same board, the nearest first."""
        return []

    def refuse_romfs(self, asked: bool) -> None:
        """Only MicroPython has one."""
        if asked:
            raise InputError(f"--romfs is for MicroPython, and {self.target.name} runs the loader. Leave it out.")


class SerialWay(Way):
    """A way that reaches the board over a serial line, or with a file that stands in for a push."""

    @abstractmethod
    def resources(self) -> Resources: ...

    @abstractmethod
    def packed_file(self, model: Model, suffix: str) -> PackedFile:
        """What `pack` writes, or the refusal."""

    @abstractmethod
    def start_emulator(self, ram: int | None, romfs: bool) -> "Emulator": ...

    def flash_regions(self) -> list[tuple[str, Region]]:
        """The parts of the board's flash by name, from the lowest address up, where the target states them."""
        return []

    def assess_trial(self, subject: Graph | Image, budget: Budget) -> Verdict:
        """The verdict for a model that is tried beside what the board stores."""
        return self.assess(subject, budget)

    @abstractmethod
    def replaced_model(self, stored: Sequence[StoredModel], name: str) -> StoredModel | None:
        """The one that a program no longer gets, once a model of this name is pushed."""

    def stored_name(self, name: str) -> str:
        return name

    @abstractmethod
    def starter_program(self, image: Image, name: str) -> str: ...

    def recognise(
        self, subject: Graph | Image, stored: StoredModel, described: Meaning, codecs: frozenset[str] | None = None
    ) -> Deployable | None:
        """The form of this model that the board holds, whatever flags planned it. None if it is another model.

        `described` is what the board says of its copy, whose image may also say nothing. `codecs` are what packs it.
        """
        descriptions = [described, Meaning()] if described != Meaning() else [described]
        if isinstance(subject, Image):
            forms = PackedModel(subject).forms(descriptions)
            return next((form for form in forms if form.is_stored_as(stored.image_bytes, stored.checksum)), None)
        return find_copy(
            subject,
            self.target.core.isa,
            self.target.alignment,
            image_bytes=stored.image_bytes,
            checksum=stored.checksum,
            page_sizes=self.page_sizes,
            descriptions=descriptions,
            layouts=self.layouts,
            codecs=codecs,
            miss_price=MissPrice.on(self.target),
        )

"""Deploying as sources: the model is linked into the user's own firmware, which has no slots and no loader."""

from dataclasses import dataclass
from pathlib import Path

from packager.deploy.bare_metal import BareMetalWay
from packager.deploy.starters import export_program, loader_program
from packager.fit.assessment import fitted
from packager.fit.verdict import Budget, Limit, Verdict
from packager.graph.model import Graph
from packager.image.containers_c import c_identifier
from packager.image.reader import Image
from packager.model.model import Model


@dataclass(frozen=True)
class ExportedFolder:
    files: list[Path]
    starter_program: str


class ExportWay(BareMetalWay):
    """What the rest of the firmware takes is unknown here. --ram and --flash say how much it leaves."""

    def obstacle(self, subject: Graph | Image) -> str | None:
        return "it runs MicroPython" if self.target.micropython else super().obstacle(subject)

    def assess(self, subject: Graph | Image, budget: Budget) -> Verdict:
        self.target.memory  # noqa: B018  (refuses a MicroPython target, and names the bare-metal one)
        return super().assess(subject, budget)

    def ram_limit(self, arena_bytes: int, stack_bytes: int) -> Limit:
        return Limit("the chip's RAM", "ram", arena_bytes + stack_bytes, self.target.memory.ram.size)

    def flash_limit(self, image_bytes: int, runtime_bytes: int, budget: Budget) -> Limit:
        flash = self.target.memory.flash
        available = flash.size - sum(region.size for region in flash.reserved)
        return Limit("the chip's flash", "flash", image_bytes + runtime_bytes, available)

    def write_folder(self, model: Model, directory: Path, with_loader: bool) -> ExportedFolder:
        from packager.deploy.export.folder import export_folder

        image = fitted(model, self).deployable.image
        files = export_folder(image, self.target, model.name, directory, with_loader)
        program = loader_program(image) if with_loader else export_program(image, c_identifier(model.name))
        return ExportedFolder(files, program)

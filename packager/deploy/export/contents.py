"""What goes into an export, and the templates in firmware_stubs/export/ that it is written from."""

from dataclasses import dataclass
from string import Template

from packager.files import FIRMWARE_DIR
from packager.image.containers_c import c_identifier
from packager.image.reader import Image
from packager.target.model import Target


@dataclass(frozen=True)
class ExportedModel:
    name: str
    image: Image

    @property
    def prefix(self) -> str:
        """Of its files, its symbols and, in upper case, its macros."""
        return c_identifier(self.name)


@dataclass(frozen=True)
class ReadyDrivers:
    """The five mcupack_port_ functions, ready-made. They must be weak, so that a user's own take their place."""

    sources: tuple[str, ...]  # paths under firmware_stubs/. What they include comes with them
    note: str  # tells the user which devices they take
    cmake: str = ""  # lines for the layout `cmake`, in which $library stands for the export's library


@dataclass(frozen=True)
class ExportedLoader:
    arena_bytes: int
    layouts: frozenset[str] | None = None  # those that it has kernels for, beside the models'. None is all
    drivers: ReadyDrivers | None = None


@dataclass(frozen=True)
class Export:
    target: Target
    models: tuple[ExportedModel, ...]
    loader: ExportedLoader | None = None

    @property
    def first(self) -> str:
        """The prefix that names the library."""
        return self.models[0].prefix


def fill(template: str, **values: object) -> str:
    return Template((FIRMWARE_DIR / "export" / f"{template}.in").read_text("utf-8")).substitute(values)

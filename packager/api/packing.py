"""Writing files: images, .tflite models, source folders and loader firmware."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.api.arguments import PathLike, Size, as_path, as_text
from packager.api.model import ModelLike, as_model, source_of
from packager.api.planning import TargetLike, as_target, budget_of, fitted
from packager.errors import InputError
from packager.files import write_whole
from packager.fit.verdict import Budget, Optimize
from packager.image.containers import FLASH_SUFFIXES, SUFFIXES, check_core, flash_file, image_file
from packager.model.samples import Labels, class_names
from packager.model.source import Source
from packager.plan.planner import planner_for
from packager.target.model import Target


@dataclass(frozen=True)
class Written:
    path: str
    bytes: int
    address: int | None  # where in flash the contents belong, for a file that a programmer writes
    notes: list[str]


def pack(
    model: ModelLike,
    target: TargetLike | None,
    output: PathLike,
    *,
    ram: Size = None,
    flash: Size = None,
    optimize: Optimize = "speed",
    replace: bool = False,
    name: str | None = None,
    labels: Labels = (),
) -> Written:
    """Writes .mpk, .bin, .hex, .uf2, .c or .romfs, as the suffix says; or .tflite, which needs no target."""
    model, path = as_model(model), as_path(output, "the output")
    source, suffix = source_of(model), path.suffix.lower()
    _refuse_to_overwrite(source, path)
    if suffix not in (*SUFFIXES, ".romfs", ".tflite"):
        raise InputError(f"End the name {path.name!r} in one of {', '.join(SUFFIXES)}, .romfs or .tflite.")
    labels, stored_name = class_names(source, labels), as_text(name or model.name, "the name")
    if labels and suffix != ".romfs":
        raise InputError(f"A {suffix} file has no place for --labels. They are for MicroPython: .romfs, or `flash`.")
    board, budget = (
        None if target is None else as_target(target),
        budget_of(ram, flash, optimize, replace, suffix == ".romfs"),
    )
    notes = [f"Warning: --name has no effect, since a {suffix} file holds no name."] * bool(
        name and suffix in (".mpk", ".tflite")
    )
    if suffix == ".tflite":
        if budget != Budget():
            notes.append("Warning: --ram, --flash, --optimize and --replace have no effect on TFLite Micro's plan.")
        return _write(path, _planned_tflite(source), notes=notes)
    if board is None:
        raise InputError(f"A {suffix} file is planned for one board. Give --target; `mcupack targets` lists them.")
    verdict, image = fitted(source, board, budget)
    if suffix == ".romfs":
        from packager.deploy.micropython.files import default_name, romfs_with_model

        if verdict.weights != "in-place":
            raise InputError(f"{board.name} has no ROMFS with room for this model. Use `mcupack flash`.")
        return _write(path, romfs_with_model(image, board, name or default_name(model.name), labels))
    content = image_file(image, board, suffix, stored_name)
    return _write(path, content, board.memory.slots[0].start if suffix in FLASH_SUFFIXES else None, notes)


def export(
    model: ModelLike,
    target: TargetLike,
    directory: PathLike,
    *,
    ram: Size = None,
    flash: Size = None,
    optimize: Optimize = "speed",
    name: str | None = None,
    with_loader: bool = False,
) -> Written:
    """Writes the runtime's sources and the model as a folder for the user's own firmware."""
    from packager.deploy.export.folder import export_folder

    model, board = as_model(model), as_target(target)
    board.memory  # noqa: B018  (refuses a MicroPython target)
    # The model is linked into the firmware, so it need not fit one slot.
    _, image = fitted(source_of(model), board, budget_of(ram, flash, optimize, replace=True))
    files = export_folder(
        image, board, as_text(name or model.name, "the name"), as_path(directory, "the folder"), with_loader
    )
    return Written(str(directory), sum(file.stat().st_size for file in files), None, [])


def firmware(target: TargetLike, output: PathLike, *, models: Sequence[ModelLike] = ()) -> Written:
    """Writes the loader as .hex, .bin, .uf2 or .elf. With `models`, it holds only the kernels of their plans."""
    from packager.toolchain.firmware import build_firmware

    board, path = as_target(target), as_path(output, "the output")
    sources = [
        source_of(model)
        for model in (models if isinstance(models, Iterable) and not isinstance(models, str) else [models])
    ]
    layouts = {layout for source in sources for layout in _possible_layouts(source, board)}
    built = build_firmware(board, layouts if sources else None)
    notes = [
        f"{source.path.name} is a float model, so the loader has its float kernels. To flash it with --calibration, "
        "give --for the file that `mcupack quantize` writes."
        for source in sources
        if source.is_float
    ]
    content = built.elf if path.suffix.lower() == ".elf" else flash_file(built.bin, built.address, board, path.suffix)
    return _write(path, content, built.address, notes + [board.install] * bool(board.install))


def _possible_layouts(source: Source, target: Target) -> frozenset[str]:
    """Those of every plan that some budget would choose."""
    if source.image:
        check_core(source.image, target)
        return source.image.layouts
    return planner_for(source.graph, target.core.isa).possible_layouts()


def _planned_tflite(source: Source) -> bytes:
    from packager.formats.tflite.offline_plan import add_offline_plan
    from packager.quantize.export import export_tflite

    return add_offline_plan(source.original_tflite() or export_tflite(source.graph))


def _refuse_to_overwrite(source: Source, path: Path) -> None:
    if path.exists() and source.path.exists() and path.samefile(source.path):
        raise InputError(f"{path} is the model itself. Give the output another name.")


def _write(path: Path, content: bytes, address: int | None = None, notes: Sequence[str] = ()) -> Written:
    write_whole(path, content)
    return Written(str(path), len(content), address, list(notes))

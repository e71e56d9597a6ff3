"""Jobs that plan a model for a target, and need no board."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Unpack

from packager.arguments import PathLike, as_path, check_number
from packager.deploy.way import PackedFile
from packager.deploy.ways import TargetLike, as_target, serial_way, target_for, way_for
from packager.errors import InputError, MismatchError, UnsupportedError
from packager.files import refuse_to_overwrite, write_whole
from packager.fit.summary import Fit, summarise
from packager.fit.survey import BoardFit, survey
from packager.fit.verdict import Budget
from packager.gate import comparison
from packager.gate.comparison import Comparison
from packager.image.containers import SUFFIXES
from packager.model.model import Model, ModelLike, as_model
from packager.model.options import Options
from packager.progress import Progress, silent
from packager.quantize.findings import Evaluation
from packager.stages.audio import front_end_of
from packager.target.catalog import builtin_targets

Via = Literal["loader", "export"]
_PACKED_SUFFIXES = (*SUFFIXES, ".romfs", ".tflite")


@dataclass(frozen=True)
class Written:
    path: str
    bytes: int
    address: int | None = None  # where in flash the contents belong, for a file that a programmer writes
    notes: list[str] = field(default_factory=list)
    snippet: str = ""  # from `export`: a program in C that runs the model


def check(
    model: ModelLike, target: TargetLike | None = None, *, via: Via = "loader", **options: Unpack[Options]
) -> Fit:
    """What `Board.flash` would do with the same options or, with via="export", what `export` would."""
    model = as_model(model, options)
    way = way_for(target_for(model, target), via)
    way.refuse_romfs(model.options.romfs)
    return summarise(model, way)


def check_boards(
    model: ModelLike, *, via: Via = "loader", progress: Progress = silent, **options: Unpack[Options]
) -> list[BoardFit]:
    """`check` for every built-in target."""
    model = as_model(model, options, progress)
    ways = [way_for(target, via) for target in builtin_targets()]
    return survey(model.subject, ways, Budget.of(model.options), progress)


def pack(model: ModelLike, target: TargetLike | None, output: PathLike, **options: Unpack[Options]) -> Written:
    """Writes .mpk, .bin, .hex, .uf2, .c or .romfs, as the suffix says; or .tflite, which needs no target."""
    model = as_model(model, options)
    path = _output_path(output, model)
    board = None if target is None else as_target(target)
    suffix = path.suffix.lower()
    if suffix not in _PACKED_SUFFIXES:
        raise InputError(f"End the name {path.name!r} in one of {', '.join(_PACKED_SUFFIXES)}.")
    if suffix == ".tflite":
        from packager.deploy.tflite_micro import planned_tflite

        notes = _front_end_notes(model)
        return _write(path, PackedFile(planned_tflite(model.source)), notes)
    return _write(path, serial_way(target_for(model, board)).packed_file(model, suffix))


def _front_end_notes(model: Model) -> list[str]:
    """For a .tflite file, which can hold none."""
    if model.source.image:
        return []
    network = model.source.network
    for op in network.operators:
        if op.kind == "SPECTROGRAM":
            raise UnsupportedError(
                f"The layer {op.name!r} runs as an FFT, which a .tflite file cannot hold. Give --calibration to "
                "`flash`, `pack` or `export`, and measure the accuracy with `validate`."
            )
    if front_end_of(network, model.source.stages):
        return ["A .tflite file holds the network alone. Give the front end again wherever you use this one."]
    return []


def export(
    model: ModelLike,
    target: TargetLike | None,
    directory: PathLike,
    *,
    with_loader: bool = False,
    **options: Unpack[Options],
) -> Written:
    """Writes the runtime's sources and the model as a folder for the user's own firmware."""
    from packager.deploy.export.way import ExportWay

    model = as_model(model, options)
    folder = ExportWay(target_for(model, target)).write_folder(model, as_path(directory, "the folder"), with_loader)
    return Written(str(directory), sum(file.stat().st_size for file in folder.files), snippet=folder.starter_program)


def firmware(target: TargetLike, output: PathLike, *, models: Sequence[ModelLike] | ModelLike = ()) -> Written:
    """Writes the loader as .hex, .bin, .uf2 or .elf. With `models`, it holds only the kernels of their plans."""
    from packager.deploy.loader.firmware_file import firmware_file, firmware_notes

    board = as_target(target)
    several = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    opened = [as_model(model, {}) for model in several]
    path = _output_path(output, *opened)
    return _write(path, firmware_file(board, path.suffix, opened), firmware_notes(board, opened))


def report(
    model: ModelLike,
    target: TargetLike | None,
    output: PathLike,
    *,
    evaluation: Evaluation | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Written:
    """Writes one self-contained HTML page, whether or not the model fits. `evaluation` comes from `evaluate`."""
    from packager.report.page import report_page

    model = as_model(model, options, progress)
    path = _output_path(output, model)
    if not isinstance(evaluation, Evaluation | None):
        raise InputError("Give as `evaluation` what `evaluate` returned.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"End the name {path.name!r} in .html.")
    return _write(path, PackedFile(report_page(model, target_for(model, target), evaluation, progress)))


def gate(
    model: ModelLike,
    baseline: PathLike,
    targets: Sequence[TargetLike] | TargetLike = (),
    *,
    margin: float = 2.0,
    update: bool = False,
    markdown: PathLike | None = None,
    check: bool = True,
    **options: Unpack[Options],
) -> Comparison:
    """Compares with `baseline`, or with `update` saves it. Raises MismatchError past `margin` percent, if `check`."""
    model = as_model(model, options)
    check_number(margin, "--margin")
    several = targets if isinstance(targets, Sequence) and not isinstance(targets, str | os.PathLike) else [targets]
    job = comparison.update if update else comparison.compare
    result = job(model, as_path(baseline, "the baseline"), [as_target(target) for target in several], margin)
    if markdown is not None:
        write_whole(_output_path(markdown, model), result.markdown().encode())
    if result.failure and check:
        raise MismatchError(result.failure)
    return result


def _output_path(output: PathLike, *models: Model) -> Path:
    path = as_path(output, "the output")
    refuse_to_overwrite(path, [file for model in models for file in model.files])
    return path


def _write(path: Path, file: PackedFile, notes: Sequence[str] = ()) -> Written:
    write_whole(path, file.content)
    return Written(str(path), len(file.content), file.address, list(notes))

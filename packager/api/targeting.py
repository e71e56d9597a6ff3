"""Jobs that plan a model for a target, and need no board."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Unpack

from packager.api.shrinking import new_notes, shrunk_if_asked
from packager.arguments import PathLike, as_path
from packager.deploy.way import PackedFile
from packager.deploy.ways import TargetLike, as_target, serial_way, target_for
from packager.errors import InputError, UnsupportedError
from packager.files import refuse_to_overwrite, write_whole
from packager.fit.assessment import fitted
from packager.fit.shrinking import shrunk
from packager.fit.summary import Fit, summarise
from packager.fit.survey import BoardFit, survey_with_shrinking
from packager.fit.verdict import Budget, Judge
from packager.image.containers import SUFFIXES
from packager.model.model import Model, ModelLike, as_model
from packager.model.options import ModelOptions, Options
from packager.model.samples import SamplesLike
from packager.progress import Progress, silent
from packager.quantize.findings import Evaluation
from packager.stages.audio import front_end_of
from packager.target.catalog import builtin_targets
from packager.target.model import Target

Via = Literal["loader", "export"]
FolderLayout = Literal["cmake", "arduino", "esp-idf", "zephyr"]
_PACKED_SUFFIXES = (*SUFFIXES, ".romfs", ".zip", ".tflite")


@dataclass(frozen=True)
class Written:
    path: str
    bytes: int
    address: int | None = None  # where in flash the contents belong, for a file that a programmer writes
    notes: list[str] = field(default_factory=list)
    snippet: str = ""  # from `export`: a program in C that runs the model


def check(
    model: ModelLike | Sequence[ModelLike],
    target: TargetLike | None = None,
    *,
    via: Via = "loader",
    with_loader: bool = False,
    **options: Unpack[Options],
) -> Fit:
    """What `Board.flash` would do with the same options or, with via="export", what `export` would."""
    models = _as_models(model, options)
    board = _common_target(models, target)
    caveats = []
    if _is_export(via, models, with_loader):
        result, judge = _judged_for_export(models, board, with_loader, options)
    else:
        judge = way = serial_way(board)
        way.refuse_romfs(models[0].options.romfs)
        result = shrunk(models[0], way)
        caveats = way.caveats()
    fit = summarise(result, judge)
    return replace(fit, notes=[*new_notes(models[0], result), *fit.notes, *caveats])


def _judged_for_export(models: list[Model], board: Target, with_loader: bool, options: Options) -> tuple[Model, Judge]:
    """The model that the verdict speaks of, and its judge, who knows of the others."""
    from packager.deploy.export.together import judged

    if len(models) > 1:
        return judged([_shrunk_alone(model) for model in models], board, with_loader, _totals(models, options))
    model, judge = judged(models, board, with_loader, Budget())
    return shrunk(model, judge), judge


def _shrunk_alone(model: Model) -> Model:
    if model.source.shrinker and model.source.shrunk_for is None:
        raise InputError(
            "--shrink cannot share the flash out among several models. Shrink each with `quantize --shrink --flash`, "
            "and give the .tflite files."
        )
    return model


def check_boards(
    model: ModelLike | Sequence[ModelLike],
    *,
    via: Via = "loader",
    with_loader: bool = False,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> list[BoardFit]:
    """`check` for every built-in target."""
    models = _as_models(model, options, progress)
    judges: list[Judge]
    if _is_export(via, models, with_loader):
        from packager.deploy.export.together import ExportJudge

        judges = [ExportJudge(it, models[1:], with_loader, _totals(models, options)) for it in builtin_targets()]
    else:
        judges = [serial_way(target) for target in builtin_targets()]
    return survey_with_shrinking(models[0], judges, Budget.of(models[0].options), progress)


def _is_export(via: str, models: Sequence[Model], with_loader: bool) -> bool:
    """On a MicroPython target, MicroPython is the loader."""
    if via not in ("loader", "export"):
        raise InputError(f"via is 'loader' or 'export', not {via!r:.40}.")
    if via == "loader" and len(models) > 1:
        raise InputError("Only an export holds several models. Give --via export, or check one at a time.")
    if via == "loader" and with_loader:
        raise InputError("--with-loader is an option of `export`. Give --via export too.")
    return via == "export"


def _as_models(given: ModelLike | Sequence[ModelLike], options: Options, progress: Progress = silent) -> list[Model]:
    several = given if isinstance(given, Sequence) and not isinstance(given, str | bytes) else [given]
    if not several:
        raise InputError("Give at least one model.")
    return [as_model(model, options, progress) for model in several]


def _common_target(models: Sequence[Model], target: TargetLike | None) -> Target:
    """The one that was given, or else the one that the models' recipes name."""
    named = [model for model in models if model.target] or models
    targets = {it.name: it for it in (target_for(model, target) for model in named)}
    if len(targets) > 1:
        raise InputError(f"The recipes name different boards ({', '.join(targets)}). Give --target.")
    return next(iter(targets.values()))


def _totals(models: Sequence[Model], options: Options) -> Budget:
    """`ram` and `flash` in the call are for all the models together. Those in a recipe are for its own."""
    given = ModelOptions().overruled_by(options)
    return Budget(ram=given.ram, flash=given.flash) if len(models) > 1 else Budget()


def pack(model: ModelLike, target: TargetLike | None, output: PathLike, **options: Unpack[Options]) -> Written:
    """Writes .mpk, .bin, .hex, .uf2, .c, .romfs or .zip, as the suffix says; or .tflite, which needs no target."""
    given = as_model(model, options)
    path = _output_path(output, given)
    board = None if target is None else as_target(target)
    suffix = path.suffix.lower()
    if suffix not in _PACKED_SUFFIXES:
        raise InputError(f"End the name {path.name!r} in one of {', '.join(_PACKED_SUFFIXES)}.")
    if suffix == ".tflite":
        from packager.deploy.tflite_micro import planned_tflite

        model = shrunk_if_asked(given, board)
        notes = [*new_notes(given, model), *_front_end_notes(model)]
        return _write(path, PackedFile(planned_tflite(model.source)), notes)
    way = serial_way(target_for(given, board))
    model = shrunk(given, way)
    return _write(path, way.packed_file(model, suffix), new_notes(given, model))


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
    model: ModelLike | Sequence[ModelLike],
    target: TargetLike | None,
    directory: PathLike,
    *,
    layout: FolderLayout = "cmake",
    with_loader: bool = False,
    **options: Unpack[Options],
) -> Written:
    """Writes the runtime's sources and one model, or a list of them, as a folder for the user's own firmware."""
    from packager.deploy.export.forms import FORMS
    from packager.deploy.export.writing import planned_export, write_export

    if not isinstance(layout, str) or layout.lower() not in FORMS:
        raise InputError(f"layout is one of {', '.join(FORMS)}, not {layout!r:.40}.")
    path = as_path(directory, "the folder")
    models = _as_models(model, options)
    board = _common_target(models, target)
    result, judge = _judged_for_export(models, board, with_loader, options)
    verdict = fitted(result, judge)
    planned = planned_export([each.name for each in models], board, verdict, with_loader)
    folder = write_export(planned, path, FORMS[layout.lower()])
    size = sum(file.stat().st_size for file in folder.files)
    notes = [*new_notes(models[0], result), *verdict.notes, *folder.notes]
    return Written(str(directory), size, notes=notes, snippet=folder.starter_program)


def firmware(target: TargetLike, output: PathLike, *, models: Sequence[ModelLike] | ModelLike = ()) -> Written:
    """Writes the loader as .hex, .bin, .uf2 or .elf. With `models`, it holds only the kernels of their plans."""
    from packager.deploy.loader.firmware_file import firmware_file, firmware_notes

    board = as_target(target)
    several = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    opened = [shrunk_if_asked(as_model(model, {}), board) for model in several]
    path = _output_path(output, *opened)
    return _write(path, firmware_file(board, path.suffix, opened), firmware_notes(board, opened))


def report(
    model: ModelLike,
    target: TargetLike | None,
    output: PathLike,
    *,
    evaluation: Evaluation | None = None,
    test: SamplesLike | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Written:
    """Writes one self-contained HTML page, whether or not the model fits.

    It shows the accuracy on the `test` samples, or else on those of calibration. An `evaluation` from `evaluate` spares
    it that run.
    """
    from packager.report.page import report_page
    from packager.report.sample_results import sample_results

    model = as_model(model, options, progress)
    path = _output_path(output, model)
    if not isinstance(evaluation, Evaluation | None):
        raise InputError("Give as `evaluation` what `evaluate` returned.")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"End the name {path.name!r} in .html.")
    board = target_for(model, target)
    result = shrunk(model, serial_way(board), progress)
    results = sample_results(result, evaluation, test, progress)
    content = report_page(result, board, results, test, progress)
    return _write(path, PackedFile(content), [*new_notes(model, result), *results.notes])


def _output_path(output: PathLike, *models: Model) -> Path:
    path = as_path(output, "the output")
    refuse_to_overwrite(path, [file for model in models for file in model.files])
    return path


def _write(path: Path, file: PackedFile, notes: Sequence[str] = ()) -> Written:
    write_whole(path, file.content)
    return Written(str(path), len(file.content), file.address, list(notes))

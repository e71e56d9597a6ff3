"""Puts an exported folder together. docs/export.md describes it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from packager.deploy.export.contents import Export
from packager.deploy.export.forms import FORMS, FolderForm
from packager.deploy.export.sources import COMPILED_SUFFIXES, RUNTIME_FOLDERS, exported_sources
from packager.deploy.export.update import update_folder
from packager.errors import InputError
from packager.image.containers import check_core


def export_folder(export: Export, directory: Path, form: FolderForm = FORMS["cmake"]) -> list[Path]:
    """Writes all of the folder or nothing, and returns its files. It replaces only what an earlier export wrote."""
    for model in export.models:
        check_core(model.image, export.target)
    _refuse_equal_names(model.prefix for model in export.models)
    files = {form.sources_folder + path: text for path, text in exported_sources(export).items()}
    compiled = sorted(path for path in files if path.endswith(COMPILED_SUFFIXES))
    _refuse_equal_names(PurePosixPath(path).stem.lower() for path in compiled)
    files |= form.own_files(export, compiled)
    update_folder(directory, {path: text.encode() for path, text in files.items()}, must_go=_is_of_the_runtime)
    return [directory / path for path in sorted(files)]


def _refuse_equal_names(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"Two parts of this export would be called {name}. Give --name once for each model, or give each a "
                "recipe with a `name`."
            )


def _is_of_the_runtime(path: str) -> bool:
    """Such a file's code lives on under another name. An edited copy would be built twice, or silently not at all."""
    return any(path.removeprefix(form.sources_folder).startswith(RUNTIME_FOLDERS) for form in FORMS.values())

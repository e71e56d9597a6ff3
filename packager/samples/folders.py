"""Folders of sample files, in which each subfolder is a class. The order of files and classes is Keras's."""

import os
from collections.abc import Sequence
from pathlib import Path

from packager.errors import InputError


def files_below(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files with one of these suffixes, class by class. Symbolic links are followed."""
    files = []
    visited: dict[Path, Path] = {}
    pending = [root]
    while pending:
        folder = pending.pop()
        first_visit = visited.setdefault(folder.resolve(), folder)
        if first_visit != folder:
            raise InputError(f"{folder} and {first_visit} are the same folder. Remove the link between them.")
        for entry in _visible_entries(folder):
            if not entry.exists():
                raise InputError(f"{entry} is a link to nothing. Mend or remove it.")
            if entry.is_dir():
                pending.append(entry)
            elif entry.suffix.lower() in suffixes and entry.is_file():
                files.append(entry)
    return sorted(files, key=lambda file: (_class_of(file, root), str(file.parent), file.name))


def class_folders(root: Path) -> tuple[str, ...]:
    return tuple(entry.name for entry in _visible_entries(root) if entry.is_dir())


def class_of_each(files: Sequence[Path], root: Path) -> list[str]:
    """The subfolder of each file. Empty where all lie in `root` itself."""
    classes = [_class_of(file, root) for file in files]
    if not any(classes):
        return []
    if not all(classes):
        stray = files[classes.index("")]
        raise InputError(f"{stray} is in no class's subfolder, and other files are. Move it into one, or remove it.")
    return classes


def _class_of(file: Path, root: Path) -> str:
    parts = file.relative_to(root).parts
    return parts[0] if len(parts) > 1 else ""


def _visible_entries(folder: Path) -> list[Path]:
    """Leaves out what editors and macOS leave behind."""
    return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "__MACOSX"))]

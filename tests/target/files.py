"""A user's own target file."""

from packager.target.catalog import load_target


def extend(folder, text, base="nucleo-f401re"):
    path = folder / "mine.toml"
    path.write_text(f'extends = "{base}"\n{text}\n', "utf-8")
    return load_target(path)

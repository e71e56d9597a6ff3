"""Sets up .venv in this checkout, and then runs an example or the tests.

python3 tools/start.py example [NAME]
python3 tools/start.py test [PYTEST ARGUMENTS]
python3 tools/start.py install EXTRAS

An example is the first command on its page, examples/NAME/README.md. By default it is the one about gestures.
The tests leave out those that are marked slow. `test -m ""` runs them all.
"""

import os
import re
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def python(*arguments: str, folder: Path = ROOT) -> None:
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile NumPy anew
    if status := subprocess.call([str(PROGRAMS / "python"), *arguments], cwd=folder, env=environment):
        sys.exit(status)


def install(extras: str = "") -> None:
    if not PROGRAMS.is_dir():
        venv.create(PROGRAMS.parent, with_pip=True)
    print("Installing into .venv", flush=True)
    # Most modules of the frameworks are never imported, so compiling them all would only take time.
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    python("-m", "pip", "install", *options, "-e", f".[{extras}]" if extras else ".")


def first_commands() -> dict[str, str]:
    """By the example's name, what follows `mcupack` in the first command on its page."""
    found = {}
    for page in sorted((ROOT / "examples").glob("*/README.md")):
        if command := re.search(r"^\$ mcupack (.*)", page.read_text("utf-8"), re.MULTILINE):
            found[page.parent.name] = command[1]
    return found


def run_example(name: str = "gestures") -> None:
    commands = first_commands()
    if name not in commands:
        sys.exit(f"There is no example {name!r}. The examples are {', '.join(commands)}.")
    install()
    print(f"$ cd examples/{name}\n$ mcupack {commands[name]}", flush=True)
    python("-m", "packager", *shlex.split(commands[name], comments=True), folder=ROOT / "examples" / name)
    print(f"\nexamples/{name}/README.md explains this, and goes on to a real board.")


def main() -> None:
    job, *rest = sys.argv[1:] or [""]
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs before anything has checked)
        sys.exit("mcupack needs Python 3.11 or later.")
    if job == "example":
        run_example(*rest[:1])
    elif job == "test":
        install("test")
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each core has a worker, so NumPy's own threads would only wait
        python("-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal", "-m", "not slow", *rest)
    elif job == "install":
        install(*rest)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""Sets up .venv in this checkout, and then runs the example or the tests.

python3 tools/start.py example
python3 tools/start.py test [PYTEST ARGUMENTS]
python3 tools/start.py install EXTRAS

The tests leave out those that are marked slow. `test -m ""` runs them all.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
EXAMPLE = "run examples/shapes/shapes.tflite --target generic-m4 --port emu"
EXAMPLE += " --input examples/shapes/samples.npz --labels examples/shapes/labels.txt"


def python(*arguments: str) -> None:
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile NumPy anew
    if status := subprocess.call([str(PROGRAMS / "python"), *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(extras: str = "") -> None:
    if not PROGRAMS.is_dir():
        venv.create(PROGRAMS.parent, with_pip=True)
    print("Installing into .venv", flush=True)
    # Most modules of the frameworks are never imported, so compiling them all would only take time.
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    python("-m", "pip", "install", *options, "-e", f".[{extras}]" if extras else ".")


def main() -> None:
    job, *rest = sys.argv[1:] or [""]
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs before anything has checked)
        sys.exit("mcupack needs Python 3.11 or later.")
    if job == "example":
        install()
        print(f"$ mcupack {EXAMPLE}", flush=True)
        python("-m", "packager", *EXAMPLE.split())
    elif job == "test":
        install("test")
        python("-m", "pytest", "-q", "-n", "auto", "--dist", "worksteal", "-m", "not slow", *rest)
    elif job == "install":
        install(*rest)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""Each build takes an exported folder and an empty one to work in, and gives the objects or libraries that it made.

arduino-builder, make and CMake are the real programs. No package has ESP-IDF or Zephyr, so stand-ins in sdk.cmake
define the few commands that our CMakeLists.txt files use, and pass the flags on as those SDKs do.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packager.target.cores import Core
from tools.sdks.gcc import COMPILERS, WARNINGS, board_flags, call, linker_script

_HERE = Path(__file__).parent


def build_sketch(exported: Path, sketch: Path, core: Core, folder: Path) -> Path:
    """With a platform that, like Adafruit's for the SAMD, assembles without -mcpu. Gives the ELF file."""
    libraries = folder / "libraries"
    shutil.copytree(exported, libraries / "exported", dirs_exist_ok=True)
    shutil.copytree(_HERE / "arduino", folder / "hardware" / "mcupack" / "qemu", dirs_exist_ok=True)
    shutil.copy("/usr/share/arduino-builder/platform.txt", folder / "hardware")
    (folder / "sketch.ld").write_text(linker_script(core), "utf-8")
    (folder / "build").mkdir(exist_ok=True)
    mcpu, _thumb, *float_flags = COMPILERS[core.name].flags
    preferences = {
        "build.mcpu": mcpu,
        "build.float_flags": " ".join(float_flags),
        "build.board_flags": " ".join(board_flags(core)),
        "build.script": folder / "sketch.ld",
    }
    options = [f"-prefs={key}={value}" for key, value in preferences.items()]
    places = ["-hardware=hardware", "-tools=hardware", "-libraries=libraries", f"-build-path={folder / 'build'}"]
    call("arduino-builder", "-compile", "-fqbn=mcupack:qemu:any", *places, *options, sketch, folder=folder)
    return folder / "build" / f"{sketch.name}.elf"


def _arduino(exported: Path, core: Core, folder: Path) -> list[Path]:
    build_sketch(exported, min(exported.glob("examples/*/*.ino")), core, folder)
    return sorted((folder / "build" / "libraries").rglob("*.o"))


def _flat_makefile(exported: Path, core: Core, folder: Path) -> list[Path]:
    gcc = COMPILERS[core.name]
    variables = [f"EXPORTED={exported}", f"CC={gcc.program}", f"MCU={' '.join(gcc.flags)}"]
    call("make", "-f", _HERE / "flat.mk", *variables, folder=folder)
    return sorted((folder / "build").glob("*.o"))


def _with_cmake(sdk: str, level: str) -> Callable[[Path, Core, Path], list[Path]]:
    def build(exported: Path, core: Core, folder: Path) -> list[Path]:
        gcc = COMPILERS[core.name]
        shutil.copy(_HERE / "sdk.cmake", folder / "CMakeLists.txt")
        settings = {
            "CMAKE_SYSTEM_NAME": "Generic",
            "CMAKE_C_COMPILER": gcc.program,
            "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "SDK": sdk,
            "EXPORTED": exported,
            "FLAGS": ";".join([*gcc.flags, level, *WARNINGS]),
        }
        call("cmake", *(f"-D{name}={value}" for name, value in settings.items()), "-Bbuild", ".", folder=folder)
        call("cmake", "--build", "build", folder=folder)
        return sorted((folder / "build" / "exported").glob("*.a"))

    return build


@dataclass(frozen=True)
class Sdk:
    layout: str  # of `export`
    program: str
    build: Callable[[Path, Core, Path], list[Path]]


# Each has the level of optimization that it starts a project with.
SDKS = {
    "arduino": Sdk("arduino", "arduino-builder", _arduino),
    "flat-makefile": Sdk("cmake", "make", _flat_makefile),
    "cmake": Sdk("cmake", "cmake", _with_cmake("plain", "-O0")),
    "esp-idf": Sdk("esp-idf", "cmake", _with_cmake("esp-idf", "-Og")),
    "zephyr": Sdk("zephyr", "cmake", _with_cmake("zephyr", "-Os")),
    "cmake-in-zephyr": Sdk("cmake", "cmake", _with_cmake("zephyr", "-Os")),
}

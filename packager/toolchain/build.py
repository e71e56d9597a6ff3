"""Links the runtime, with whatever else a program needs, into a cached ELF file."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from packager.files import FIRMWARE_DIR
from packager.plan.layouts import layout_mask
from packager.target.cores import Core
from packager.toolchain.cache import cached_build, cached_value, content_digest, digest, file_stamp, tree_digest
from packager.toolchain.compiler import Compilation, compiler_name, core_flags, run_tool
from packager.toolchain.fingerprint import code_fingerprint

RUNTIME_DIR = FIRMWARE_DIR / "runtime"
SUPPORT_DIR = FIRMWARE_DIR / "support"


def runtime_sources() -> list[Path]:
    return _sources_under(RUNTIME_DIR)


def support_sources() -> list[Path]:
    """What the compiler's own library would bring."""
    return _sources_under(SUPPORT_DIR)


def is_kernel(source: Path) -> bool:
    """Kernels are built for speed, and the rest for size."""
    return RUNTIME_DIR in source.parent.parents


def layout_defines(layouts: Iterable[str], takes_frames: bool, optional_fields: bool = True) -> dict[str, str]:
    """The macros that trim the runtime to these layouts' kernels, and the rest of it to what the model uses."""
    defines = {f"MPK_LAYOUTS_{index}": f"0x{word:08X}u" for index, word in enumerate(layout_mask(frozenset(layouts)))}
    if takes_frames:
        defines["MPK_TESTS_FRAMES"] = "1"
    if not optional_fields:
        defines["MPK_READS_OPTIONAL_FIELDS"] = "0"
    return defines


def link(
    core: Core,
    script: str,
    *,
    sources: Sequence[Path] = (),
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[Path] = (),
    layouts: Iterable[str] | None = None,
    optional_fields: bool = True,
    tests_frames: bool = False,
    keep: Sequence[str] = (),
) -> Path:
    """Builds the runtime and `sources`, and links them with the linker script whose text is `script`.

    Only what the script's ENTRY or KEEP, or a symbol in `keep`, reaches stays in. `layouts` trims the kernels; None
    keeps them all. With `tests_frames`, a trimmed self-test still covers the conversion of camera frames. `sources`
    build at -Os with `defines` and `include_dirs`, and see the runtime's headers. The result lies in the cache under a
    name that identifies it: read it, but do not change it.
    """
    own_flags = ("-Oz" if core.family == "x86" else "-Os", *_define_flags(defines or {}))
    own = [Compilation(core, source, own_flags, (RUNTIME_DIR, *include_dirs)) for source in sources]
    takes_frames = tests_frames or "mcupack_predict_frame" in keep
    trimming = {} if layouts is None else layout_defines(layouts, takes_frames, optional_fields)
    runtime = [
        Compilation(core, source, _runtime_flags(core, source, trimming), (RUNTIME_DIR,))
        for source in runtime_sources()
    ]
    library = [Compilation(core, source, ("-Os",), (RUNTIME_DIR,)) for source in support_sources()]
    options = ["--gc-sections", "--nmagic", "--fatal-warnings", *(f"--undefined={name}" for name in keep)]

    def name() -> str:
        # One digest stands for the runtime's hundreds of objects, whose own names take long to work out.
        flags = [compilation.flags for compilation in (*runtime, *library)]
        objects = [compilation.object_name() for compilation in own]
        return f"programs/{core.name}-{digest(script, options, _runtime_digest(core), flags, objects)}.elf"

    def make(output: Path) -> None:
        program = _build_objects([*own, *runtime])
        inputs: list[str | Path] = [*program, "--start-lib", *_build_objects(library), "--end-lib"]
        with tempfile.TemporaryDirectory() as folder:
            script_path = Path(folder, "program.ld")
            script_path.write_text(script, "utf-8")
            run_tool("ld.lld", *options, "-T", script_path, *inputs, "-o", output)

    return cached_build(name, make)


def cached_measurement(
    core: Core, question: object, measure: Callable[[], object], sources: Sequence[Path] = ()
) -> Any:
    """Remembers what `measure` finds out about a build of the runtime and `sources`, which `question` identifies.

    A remembered answer takes a few milliseconds, since nothing is linked or read for it.
    """

    def key() -> str:
        code = [code_fingerprint(source, [RUNTIME_DIR]) for source in sources]
        return digest(question, _runtime_digest(core), code, _toolchain_digest())

    return cached_value(key, measure)


def _sources_under(folder: Path) -> list[Path]:
    # Sorted as text, which is the same on every system; the order decides the padding between functions.
    return sorted((path for path in folder.rglob("*") if path.suffix in (".c", ".S")), key=Path.as_posix)


def _runtime_flags(core: Core, source: Path, trimming: Mapping[str, str]) -> tuple[str, ...]:
    if core.family == "x86":  # a PC has time to spare, and its code counts against an emulated board's heap
        level = "-Oz"
    elif is_kernel(source):
        level = "-O2"
    else:
        level = "-Os"
    if source == RUNTIME_DIR / "dispatch.c":
        return (level, *_define_flags(trimming))
    return (level,)


def _define_flags(defines: Mapping[str, object]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def _build_objects(compilations: list[Compilation]) -> list[Path]:
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and a cached `check` never gets here

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(Compilation.build_object, compilations))


def _runtime_digest(core: Core) -> str:
    """Of the runtime's code, and of the compiler and the flags that build all of it for this core."""
    return digest(_runtime_fingerprint(), compiler_name(), core_flags(core))


def _runtime_fingerprint() -> str:
    """It is remembered by the files' exact contents, which are much quicker to digest than their code."""

    def fingerprint() -> str:
        sources = [*runtime_sources(), *support_sources()]
        return digest(
            [(source.parent.name, source.name, code_fingerprint(source, [RUNTIME_DIR])) for source in sources]
        )

    return cached_value(lambda: digest("runtime", tree_digest(RUNTIME_DIR, SUPPORT_DIR)), fingerprint)


@cache
def _toolchain_digest() -> str:
    """Another release may link or analyse the same sources in another way."""
    modules = sorted(Path(__file__).parent.rglob("*.py"))
    return digest([content_digest(file_stamp(str(path))) for path in modules])

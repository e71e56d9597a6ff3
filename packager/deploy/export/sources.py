"""The C and the assembly that every form of export holds: the runtime, the models and perhaps the loader.

A file is first known by its path under firmware_stubs/, or by its bare name where it is generated, and its includes are
written for that tree. `exported_path` then gives it a name that no other has, and the includes follow.
"""

import posixpath
import re
from pathlib import PurePosixPath

from packager.deploy.export.contents import Export, ExportedLoader, fill
from packager.deploy.export.header import model_header, models_header
from packager.files import FIRMWARE_DIR
from packager.image.calls import calls_for
from packager.image.containers_c import image_source
from packager.target.instruction_sets import INSTRUCTION_SETS
from packager.target.model import Target
from packager.toolchain.board_config import board_config_source
from packager.toolchain.build import is_kernel, layout_defines

RUNTIME_FOLDERS = ("runtime/", "loader/")  # of the export
COMPILED_SUFFIXES = (".c", ".S")

_PUBLIC_HEADERS = ("mcupack.h", "mcupack_loader.h")
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"]+)"', re.MULTILINE)
_INCLUDE_FOLDERS = ("runtime", "loader", "chips", "")
# An object is named after its source without the suffix, and Arduino drops files whose suffix it does not know.
_ENDINGS = {".c": ".c", ".h": ".h", ".S": "_asm.S", ".inc": "_inc.h"}
_TUNED_FOLDERS = {f"runtime/kernels/{isa.tuned.folder}" for isa in INSTRUCTION_SETS.values() if isa.tuned}
_BUILD_HEADER = "runtime/build.h"
_KERNELS_HEADER = "runtime/held_kernels.h"


def exported_sources(export: Export) -> dict[str, str]:
    """By their paths in the export. They need no include path."""
    files = _shipped("runtime")
    files["runtime/dispatch.c"] = _include(_KERNELS_HEADER) + files["runtime/dispatch.c"] + _tie(export)
    files[_BUILD_HEADER] = _build_header(export.target)
    files[_KERNELS_HEADER] = _kernels_header(export)
    files["mcupack_config.h"] = _config(export.loader)
    files |= _model_files(export)
    if export.loader:
        files |= _shipped("loader") | _loader_files(export.target) | _drivers(export.loader)
    exported = {exported_path(path): _with_exported_includes(path, files) for path in files}
    assert len(exported) == len(files), "no two files get one name"
    return exported


def exported_path(path: str) -> str:
    """Some builds put all objects in one folder, beside the user's. So a name holds the whole path, and a prefix."""
    source = PurePosixPath(path)
    if source.name in _PUBLIC_HEADERS or len(source.parts) == 1:
        return source.name
    words = source.with_suffix("").parts
    name = "_".join(words[1:] if words[0] == "runtime" else words) + _ENDINGS[source.suffix]
    return f"runtime/mpk_{name}" if words[0] == "runtime" else f"loader/mpk_{name}"


def _include(path: str) -> str:
    return f'#include "{path}"\n'


def _shipped(folder: str) -> dict[str, str]:
    paths = [path for path in (FIRMWARE_DIR / folder).rglob("*") if path.suffix in _ENDINGS]
    return {name: _read(name) for name in (path.relative_to(FIRMWARE_DIR).as_posix() for path in paths)}


def _read(path: str) -> str:
    """A file that is compiled starts by saying how."""
    text = (FIRMWARE_DIR / path).read_text("utf-8")
    if not path.endswith(COMPILED_SUFFIXES):
        return text
    marks = ""
    if is_kernel(FIRMWARE_DIR / path):
        marks += "#define MPK_IS_A_KERNEL\n"
    if posixpath.dirname(path) in _TUNED_FOLDERS:
        marks += "#define MPK_IS_TUNED\n"
    return marks + _include(_BUILD_HEADER) + text


def _build_header(target: Target) -> str:
    isa = target.core.isa
    settings = [f"#undef {macro}" for macro in sorted({each.macro for each in INSTRUCTION_SETS.values()})]
    settings.append(f"#define {isa.macro} 1")
    settings += [f"    {directive}" for directive in isa.assembler_directives]
    return fill(
        "build.h",
        core=f"{target.core.name} ({isa.name})",
        core_macro=isa.macro,
        assembler_can_be_told="defined(__arm__)" if isa.assembler_directives else "0",
        assembler_settings="\n".join(settings),
    )


def _kernels_header(export: Export) -> str:
    images = [model.image for model in export.models]
    spare = export.loader.layouts if export.loader else None
    layouts = sorted(set(spare or ()).union(*(image.layouts for image in images)))
    defines = layout_defines(
        layouts,
        takes_frames=any(image.takes_frames for image in images),
        optional_fields=export.loader is not None or any(map(calls_for, images)),
    )
    masks = "\n".join(f"#define {macro} {value}" for macro, value in defines.items())
    return fill("held_kernels.h", layouts="\n   ".join(layouts) or "none", masks=masks)


def _config(loader: ExportedLoader | None) -> str:
    if loader is None:
        return fill("mcupack_config.h", all_kernels=0, loader_settings="")
    settings = fill("loader_settings.h", loader_arena_bytes=loader.arena_bytes)
    return fill("mcupack_config.h", all_kernels=int(loader.layouts is None), loader_settings=settings)


def _tie(export: Export) -> str:
    return fill("tie.c", first=export.first)


def _model_files(export: Export) -> dict[str, str]:
    files = {}
    for model in export.models:
        ending = fill("first_model.c") if model.prefix == export.first else _tie(export)
        files[f"{model.prefix}_image.c"] = image_source(model.image, export.target, model.prefix) + ending
        files[f"{model.prefix}_image.h"] = model_header(model, export.target)
    if len(export.models) > 1:
        files["mcupack_models.h"] = models_header(export.models)
    return files


def _loader_files(target: Target) -> dict[str, str]:
    slots = target.memory.both_slots
    board = board_config_source(target, "MCUPACK_LOADER_ARENA_BYTES", "MCUPACK_LOADER_TIMER_HZ")
    script = fill("mcupack_slots.ld", target=target.name, start=f"0x{slots.start:08X}", end=f"0x{slots.end:08X}")
    return {"mcupack_board.c": _include("mcupack_config.h") + board, "mcupack_slots.ld": script}


def _drivers(loader: ExportedLoader) -> dict[str, str]:
    """Their sources, and the headers that those bring in."""
    files = {}
    waiting = list(loader.drivers.sources) if loader.drivers else []
    while waiting:
        path = waiting.pop()
        if path in files or path.startswith(RUNTIME_FOLDERS):
            continue
        text = (FIRMWARE_DIR / path).read_text("utf-8")
        for _, name in _INCLUDE.findall(text):
            waiting += [place for place in _places(path, name) if (FIRMWARE_DIR / place).is_file()][:1]
        if path.endswith(COMPILED_SUFFIXES):
            text = f"{_include(_BUILD_HEADER)}#if MCUPACK_LOADER_DRIVERS\n#define MPK_IN_USERS_FIRMWARE\n{text}#endif\n"
        files[path] = text
    return files


def _places(includer: str, name: str) -> list[str]:
    """Where a compiler would look for an included file, in order."""
    folders = (posixpath.dirname(includer), *_INCLUDE_FOLDERS)
    return [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]


def _with_exported_includes(path: str, files: dict[str, str]) -> str:
    """They are relative, so that an SDK's own headers cannot get in the way."""
    here = posixpath.dirname(exported_path(path))

    def exported(match: re.Match[str]) -> str:
        found = next((place for place in _places(path, match[2]) if place in files), None)
        if found is None:  # the compiler's, or an SDK's
            return match[0]
        return f'{match[1]}"{posixpath.relpath(f"/{exported_path(found)}", f"/{here}")}"'

    return _INCLUDE.sub(exported, files[path])

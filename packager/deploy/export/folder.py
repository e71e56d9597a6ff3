"""Chooses what an exported folder holds. docs/export.md describes it."""

import posixpath
import re
from pathlib import Path
from string import Template

from packager.deploy.export.header import port_definitions
from packager.deploy.export.update import update_folder
from packager.errors import InputError
from packager.files import FIRMWARE_DIR
from packager.image.calls import calls_for
from packager.image.containers import check_core
from packager.image.containers_c import c_identifier, image_source
from packager.image.reader import Image
from packager.target.model import Target
from packager.toolchain.board_config import board_config_source
from packager.toolchain.build import layout_defines

_PUBLIC_HEADERS = ("mcupack.h", "mcupack_loader.h")
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"]+)"', re.MULTILINE)
_USE_CONFIG = '#include "mcupack_config.h"\n'


def export_folder(image: Image, target: Target, name: str, directory: Path, with_loader: bool = False) -> list[Path]:
    """Writes all of the folder or nothing, and returns its files. It replaces only what an earlier export wrote."""
    check_core(image, target)
    if image.page_bytes:
        raise InputError("This image was planned for MicroPython's paging. Export the original model instead.")
    prefix = c_identifier(name)
    values: dict[str, object] = {"prefix": prefix, "PREFIX": prefix.upper(), "target": target.name}
    files = _shipped("runtime") | _model_files(image, target, prefix, values)
    files["runtime/dispatch.c"] = _USE_CONFIG + files["runtime/dispatch.c"]
    files["mcupack_config.h"] = _config(image, target, with_loader)
    if with_loader:
        files |= _shipped("loader") | _loader_files(target, values)
    files["CMakeLists.txt"] = _cmake(files, values)
    update_folder(directory, {path: _with_relative_includes(path, files).encode() for path in files})
    return [directory / path for path in sorted(files)]


def _fill(template: str, values: dict[str, object], **more: object) -> str:
    return Template((FIRMWARE_DIR / "export" / f"{template}.in").read_text("utf-8")).substitute(values, **more)


def _shipped(folder: str) -> dict[str, str]:
    return {
        path.name if path.name in _PUBLIC_HEADERS else path.relative_to(FIRMWARE_DIR).as_posix(): path.read_text(
            "utf-8"
        )
        for path in (FIRMWARE_DIR / folder).rglob("*.*")
        if path.suffix in (".c", ".h", ".S", ".def", ".inc")
    }


def _model_files(image: Image, target: Target, prefix: str, values: dict[str, object]) -> dict[str, str]:
    header = _fill(
        "image.h",
        values,
        image_bytes=len(image.data),
        checksum=f"0x{image.checksum:08X}",
        arena_bytes=image.arena_bytes,
        ports=port_definitions(image, prefix),
    )
    return {
        f"{prefix}_image.h": header,
        f"{prefix}_image.c": image_source(image, target, prefix),
        "example/main.c": _fill("example.c", values, inference=_example_inference(image, prefix, values).rstrip()),
    }


def _example_inference(image: Image, prefix: str, values: dict[str, object]) -> str:
    if stream := image.meaning.stream:
        return _fill("example_push.c", values, step_values=stream.step_values)
    zeros = [
        f"{prefix.upper()}_INPUT_{index}_ZERO_POINT" if port.quantization else 0
        for index, port in enumerate(image.inputs)
    ]
    fills = "".join(_fill("example_input.c", values, index=index, zero=zero) for index, zero in enumerate(zeros))
    return _fill("example_run.c", values, fill_inputs=fills.rstrip())


def _config(image: Image, target: Target, with_loader: bool) -> str:
    """With the loader, later models may need other kernels and more RAM than this one."""
    settings = ""
    if with_loader:
        arena_bytes = max(image.arena_bytes, min(2 * image.arena_bytes, target.memory.ram.size // 2))
        settings = _fill("loader_settings.h", {}, loader_arena_bytes=arena_bytes)
    trimming = layout_defines(image.layouts, takes_frames=image.takes_frames, optional_fields=bool(calls_for(image)))
    return _fill(
        "mcupack_config.h",
        {},
        layouts=", ".join(sorted(image.layouts)) or "none",
        all_kernels=int(with_loader),
        masks="\n".join(f"#define {macro} {mask}" for macro, mask in trimming.items()),
        loader_settings=settings,
    )


def _loader_files(target: Target, values: dict[str, object]) -> dict[str, str]:
    slots = target.memory.both_slots
    board = board_config_source(target, "MCUPACK_LOADER_ARENA_BYTES", "MCUPACK_LOADER_TIMER_HZ")
    fragment = _fill("mcupack_slots.ld", values, slots_start=f"0x{slots.start:08X}", slots_end=f"0x{slots.end:08X}")
    return {"mcupack_board.c": _USE_CONFIG + board, "mcupack_slots.ld": fragment}


def _cmake(files: dict[str, str], values: dict[str, object]) -> str:
    sources = sorted(path for path in files if path.endswith((".c", ".S")) and not path.startswith("example/"))
    languages = "C ASM" if any(path.endswith(".S") for path in sources) else "C"
    return _fill("CMakeLists.txt", values, languages=languages, sources="\n".join(f"    {path}" for path in sources))


def _with_relative_includes(path: str, files: dict[str, str]) -> str:
    """So the folder needs no include paths, and an SDK's own config.h or kernel.h cannot get in the way."""
    here = posixpath.dirname(path)

    def relative(match: re.Match[str]) -> str:
        places = (posixpath.normpath(posixpath.join(folder, match[2])) for folder in (here, "runtime", ""))
        found = next((place for place in places if place in files), None)
        if found is None:  # one of the compiler's own
            return match[0]
        return f'{match[1]}"{posixpath.relpath(f"/{found}", f"/{here}")}"'

    return _INCLUDE.sub(relative, files[path])

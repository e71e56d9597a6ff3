"""Builds are cached by their code, and the cache never returns anything but what the compiler made of that code."""

import shutil
import subprocess
import sys

import pytest

from packager.errors import InputError, UnsupportedError
from packager.target.cores import CORES
from packager.toolchain import build, compiler
from packager.toolchain.build import cached_measurement, link
from packager.toolchain.cache import cache_dir
from packager.toolchain.compiler import BuildError, compiler_name
from packager.toolchain.elf import read_program
from tests.support.programs import SCRIPT, LoadedProgram

M4 = CORES["cortex-m4"]


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    """A tiny runtime, and an empty cache."""
    folder = tmp_path / "a folder" / "runtime"
    (folder / "kernels").mkdir(parents=True)
    (folder / "value.h").write_text("#include <stdint.h>\n#define VALUE 5\n")
    (folder / "kernels" / "inner.h").write_text('#include "value.h"\n')
    (folder / "kernels" / "inner.c").write_text('#include "inner.h"\nint inner(void) { return VALUE; }\n')
    (folder / "top.c").write_text("int inner(void);\nint top(void) { return inner() + 1; }\n")
    monkeypatch.setenv("MCUPACK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "RUNTIME_DIR", folder)
    monkeypatch.setattr(build, "SUPPORT_DIR", tmp_path / "no support")
    return folder


@pytest.fixture
def compiled(monkeypatch):
    """The names of the sources that the compiler is run on."""
    names = []
    run_tool = compiler.run_tool

    def noting(*arguments):
        if "-c" in arguments:
            names.append(arguments[arguments.index("-c") + 1].name)
        return run_tool(*arguments)

    monkeypatch.setattr(compiler, "run_tool", noting)
    return names


def result_of_top():
    machine = LoadedProgram("cortex-m4", link(M4, SCRIPT))
    machine.call()
    return machine.cpu.reg_read(machine.registers.arguments[0])


def test_an_edit_recompiles_only_what_includes_it(runtime, compiled):
    assert result_of_top() == 6
    assert sorted(compiled) == ["inner.c", "top.c"]
    (runtime / "value.h").write_text("#define VALUE 77\n")
    assert result_of_top() == 78
    assert compiled[2:] == ["inner.c"]


def test_a_copy_with_other_comments_and_spacing_builds_and_measures_nothing(runtime, compiled, monkeypatch):
    first = link(M4, SCRIPT)
    assert cached_measurement(M4, "question", lambda: "first") == "first"
    copy = shutil.copytree(runtime, runtime.parent / "elsewhere" / "runtime")
    monkeypatch.setattr(build, "RUNTIME_DIR", copy)
    (copy / "value.h").write_text("/* Why five. */\n#include <stdint.h>\n\n#define VALUE   5\n")
    (copy / "top.c").write_text("int inner(void);\n\nint top(void) {\n    return inner()+1; // one more\n}\n")
    assert link(M4, SCRIPT) == first
    assert len(compiled) == 2
    assert cached_measurement(M4, "question", lambda: "second") == "first"
    (copy / "value.h").write_text("#define VALUE 77\n")
    assert cached_measurement(M4, "question", lambda: "third") == "third"


def test_an_edit_during_a_build_does_not_spoil_the_cache(runtime, monkeypatch):
    header = runtime / "value.h"
    original = header.read_text()
    run_tool = compiler.run_tool

    def editing(*arguments):
        if runtime / "kernels" / "inner.c" in arguments:
            header.write_text("#define VALUE 77\n")
        return run_tool(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(compiler, "run_tool", editing)
        assert result_of_top() == 78
    header.write_text(original)
    assert result_of_top() == 6


def zero_a_block(path):
    contents = path.read_bytes()
    path.write_bytes(contents[:52] + bytes(len(contents[52:180])) + contents[180:])


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)


def cut_short(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("damage", [zero_a_block, flip_a_bit, cut_short])
@pytest.mark.parametrize("suffixes", [(".elf",), (".elf", ".o"), (".json",), (".seal",)], ids="".join)
def test_damaged_files_in_the_cache_are_made_again(runtime, damage, suffixes):
    def build_and_measure():
        size = cached_measurement(M4, "size", lambda: len(read_program(link(M4, SCRIPT)).binary))
        return size, link(M4, SCRIPT).read_bytes()

    sound = build_and_measure()
    victims = [path for path in cache_dir().rglob("*") if path.suffix in suffixes]
    assert victims
    for path in victims:
        damage(path)
    assert build_and_measure() == sound


def test_a_sound_file_under_the_name_of_another_is_made_again(runtime):
    wanted = link(M4, SCRIPT)
    contents = wanted.read_bytes()
    other = link(M4, SCRIPT.replace("0x1000", "0x2000"))
    shutil.copy(other, wanted)
    shutil.copy(f"{other}.seal", f"{wanted}.seal")
    assert link(M4, SCRIPT).read_bytes() == contents


@pytest.mark.parametrize("variable", ["CPATH", "CCC_OVERRIDE_OPTIONS"])
def test_the_environment_cannot_change_what_is_built(runtime, tmp_path, monkeypatch, variable):
    (tmp_path / "stdint.h").write_text("#define return return 100 +\n")
    monkeypatch.setenv(variable, str(tmp_path) if variable == "CPATH" else f"+-I{tmp_path}")
    assert result_of_top() == 6


@pytest.mark.slow
def test_processes_share_a_cold_cache(runtime):
    code = f"""
from pathlib import Path
from packager.target.cores import CORES
from packager.toolchain import build
build.RUNTIME_DIR = Path({str(runtime)!r})
build.SUPPORT_DIR = Path({str(build.SUPPORT_DIR)!r})
print(build.link(CORES["cortex-m4"], {SCRIPT!r}).read_bytes().hex())
"""
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = {process.communicate(timeout=120)[0].strip() for process in processes}
    assert outputs == {link(M4, SCRIPT).read_bytes().hex()}


def test_a_kernel_may_be_assembly(runtime):
    (runtime / "kernels" / "inner.c").unlink()
    (runtime / "value.h").write_text("#define VALUE 5\n")
    text = '#include "inner.h"\n.syntax unified\n.globl inner\n.thumb_func\ninner: movs r0, VALUE\nbx lr\n'
    (runtime / "kernels" / "inner.S").write_text(text)
    assert result_of_top() == 6


def test_a_warning_is_an_error_and_is_not_cached(runtime):
    (runtime / "top.c").write_text("int top(int unused) { return 1; }\n")
    for _ in range(2):
        with pytest.raises(BuildError, match="unused parameter"):
            link(M4, SCRIPT)


def test_an_unusable_cache_names_the_remedy(runtime, monkeypatch):
    monkeypatch.setenv("MCUPACK_CACHE", str(runtime / "top.c"))
    with pytest.raises(InputError, match="MCUPACK_CACHE"):
        link(M4, SCRIPT)


def test_xtensa_is_refused(runtime):
    with pytest.raises(UnsupportedError, match="xtensa"):
        link(CORES["xtensa"], SCRIPT)


def test_the_compiler_is_named_with_its_version():
    assert compiler_name().startswith("clang 22.")
    assert compiler_name().endswith("(zig 0.17.1)")

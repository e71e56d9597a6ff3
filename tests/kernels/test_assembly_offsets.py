"""A struct cannot change under the assembly that reads it: the build stops, in the C or in the assembly."""

import pytest

from packager.target.cores import CORES
from packager.toolchain.compiler import BuildError, Compilation
from tests.support.broken_runtime import editable_runtime


def compile_kernel(core, runtime, name):
    Compilation(CORES[core], runtime / "kernels" / name, ("-O2",), (runtime,)).build_object()


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("core", "folder", "header", "field"),
    [
        ("cortex-m4", "armv7em", "armv7em/dsp.h", "uint32_t second_group;"),
        ("cortex-m4", "armv7em", "armv7em/params.h", "uint32_t a_offset;"),
        ("cortex-m55", "armv81m", "armv81m/helium.h", "uint32_t other_parts;"),
        ("cortex-m55", "armv81m", "int8/params.h", "int32_t second_zero;"),
        ("cortex-m0plus", "scalar", "scalar/tile.h", "uint32_t lanes;"),
        ("rv32imc", "scalar", "int8/params.h", "int32_t input_zero;"),
    ],
)
def test_a_new_field_stops_the_build(tmp_path, monkeypatch, core, folder, header, field):
    runtime = editable_runtime(tmp_path, monkeypatch)
    compile_kernel(core, runtime, f"{folder}/offsets.c")
    edit(runtime / "kernels" / header, field, f"uint32_t intruder; {field}")
    with pytest.raises(BuildError, match="mpk_assert_"):
        compile_kernel(core, runtime, f"{folder}/offsets.c")


@pytest.mark.parametrize(
    ("core", "source", "offset"),
    [
        ("cortex-m4", "armv7em/convolution_tiles.S", "TILE_JOB_BLOCKS"),
        ("cortex-m4", "armv7em/depthwise_pixels.S", "DEPTHWISE_JOB_WEIGHT_OFFSETS"),
        ("cortex-m55", "armv81m/weigh_taps.S", "TAPS_CHANNELS"),
        ("cortex-m0plus", "scalar/finish_armv6m.S", "PARAM_HIGH"),
    ],
)
def test_mending_only_the_offset_stops_it_too(tmp_path, monkeypatch, core, source, offset):
    runtime = editable_runtime(tmp_path, monkeypatch)
    compile_kernel(core, runtime, source)
    edit((runtime / "kernels" / source).with_name("offsets.h"), f"#define {offset} ", f"#define {offset} 4+")
    with pytest.raises(BuildError, match="not in the order"):
        compile_kernel(core, runtime, source)

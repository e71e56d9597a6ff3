"""The runtime's code size and stack bound, for a set of layouts."""

import subprocess

import pytest

from packager.plan.layouts import LAYOUT_IDS
from packager.target.cores import CORES
from packager.toolchain.compiler import BuildError
from packager.toolchain.elf import read_program
from packager.toolchain.footprint import link_runtime, runtime_bytes, stack_bytes
from packager.toolchain.stack import stack_bound
from tests.support.bare import run_many_in_qemu
from tests.support.outside import require_program
from tests.support.small_models import packed

EMULATED = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*EMULATED, "x64"])
def test_the_runtime_is_the_same_at_any_address(name):
    low, high = (read_program(link_runtime(CORES[name], address=address)) for address in (0, 0x12340))
    assert high.start == 0x12340 and low.binary == high.binary


@pytest.mark.slow
@pytest.mark.parametrize("name", [*EMULATED, "x64"])
def test_every_kernel_has_a_stack_bound(name):
    core = CORES[name]
    elf = link_runtime(core)
    held = [layout for layout in LAYOUT_IDS if f"mpk_run_{layout}" in read_program(elf).symbols]
    assert stack_bytes(core, []) < stack_bytes(core, held) == stack_bound(elf, "mcupack_run")


def test_a_layout_that_the_core_lacks_is_named():
    with pytest.raises(BuildError, match="no kernel for the layout imaginary"):
        stack_bytes(CORES["cortex-m4"], ["imaginary"])


def test_trimming_drops_kernels_and_binutils_agrees_on_the_size():
    core = CORES["cortex-m4"]
    sizes = [runtime_bytes(core, layouts) for layouts in ([], ["softmax"], ["softmax", "convolution"])]
    assert sizes[0] < sizes[1] < sizes[2]
    table = subprocess.check_output([require_program("arm-none-eabi-size"), link_runtime(core, ["softmax"])], text=True)
    assert table.splitlines()[1].split()[:3] == [str(sizes[1]), "0", "0"]


@pytest.mark.slow
@pytest.mark.parametrize("name", EMULATED)
def test_the_stack_bound_holds_and_is_tight(name):
    core = CORES[name]
    cases = [packed(seed, core.isa)[:2] for seed in range(8)]
    for (image, _), result in zip(cases, run_many_in_qemu(cases, core, count=True), strict=True):
        bound = stack_bytes(core, image.layouts)
        assert bound - 128 <= result.count.stack_used <= bound, image.layouts
        assert stack_bound(link_runtime(core, image.layouts), "mcupack_run") <= bound

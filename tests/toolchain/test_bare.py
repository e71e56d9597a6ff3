"""The harness that kernel tests rely on must notice each kind of broken kernel."""

import pytest

from packager.target.instruction_sets import ARMV6M
from tests.support.bare import BareFailure, run_in_qemu, run_in_unicorn
from tests.support.broken_runtime import editable_runtime
from tests.support.small_models import packed

STEP = "void mpk_run_layout(const mpk_step *step) {"
RUNNERS = pytest.mark.parametrize("run", [run_in_unicorn, run_in_qemu])


@pytest.fixture
def start_each_step_with(tmp_path, monkeypatch):
    def edit(statement):
        dispatch = editable_runtime(tmp_path, monkeypatch) / "dispatch.c"
        assert STEP in dispatch.read_text()
        dispatch.write_text(dispatch.read_text().replace(STEP, STEP + statement))

    return edit


@RUNNERS
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("step->arena[-1] = 0;", "stray write at offset -1 "),
        ("step->arena[mpk_header_of((const void *)step->arena)->arena_bytes] = 0;", r"offset (\d+) of the \1-byte"),
        ("if (step->first_row == 0) return;", "failed its self-test"),
        ("__builtin_trap();", r"faulted or hung while running, at 0x\w+ \(mpk_run_layout"),
    ],
)
def test_a_broken_kernel_is_noticed(start_each_step_with, run, statement, message):
    image, inputs, _ = packed(0, ARMV6M)
    start_each_step_with(statement)
    with pytest.raises(BareFailure, match=message):
        run(image, "cortex-m0plus", inputs)


@pytest.mark.slow
def test_qemu_is_strict_about_alignment(start_each_step_with):
    image, inputs, _ = packed(0, ARMV6M)
    start_each_step_with('__asm__ volatile("ldr r3, [%0]" : : "l"(step->arena + 1) : "r3");')
    with pytest.raises(BareFailure, match="faulted"):
        run_in_qemu(image, "cortex-m0plus", inputs)


@RUNNERS
def test_a_refused_image_and_wrong_outputs_are_reported(run):
    image, inputs, outputs = packed(0, ARMV6M)
    with pytest.raises(BareFailure, match="mcupack_status 4"):
        run(image, "cortex-m4", inputs)
    with pytest.raises(AssertionError, match="Mismatched"):
        run(image, "cortex-m0plus", inputs, expected=[output ^ 1 for output in outputs], trimmed=True)

"""Images with the outputs that they must give, and the checks that the kernels' tests share."""

from dataclasses import dataclass

from packager.image.reader import Image
from packager.image.writer import write_image
from packager.plan.plan import Plan
from packager.target.cores import CORES
from packager.toolchain.footprint import stack_bytes
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs
from tests.support.host import run_on_host

# One for each instruction set that has kernels of its own.
TUNED_CORES = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc", "xtensa-mac16"]


@dataclass(frozen=True, eq=False)
class Trial:
    plan: Plan
    image: Image
    inputs: list  # an array for each input, with samples on the first axis
    expected: list  # the same for each output

    @classmethod
    def of(cls, plan, inputs, expected):
        return cls(plan, write_image(plan), inputs, expected)


def assert_right_on_host(trials):
    """In portable C, under the sanitizers."""
    for trial in trials:
        outputs = run_on_host(trial.image, trial.inputs, page_bytes=trial.plan.page_bytes, expected=trial.expected)
        assert_same_outputs(outputs, trial.expected)


def assert_right_in_qemu(trials, core, checks_stack=False):
    """With `checks_stack`, each must also keep within the stack that the verdict promises."""
    cases = [(trial.image, trial.inputs) for trial in trials]
    results = run_many_in_qemu(cases, core, count=checks_stack, expected=[trial.expected for trial in trials])
    for trial, result in zip(trials, results, strict=True):
        assert_same_outputs(result.outputs, trial.expected)
        if checks_stack:
            assert result.count.stack_used <= stack_bytes(CORES[core], trial.image.layouts)

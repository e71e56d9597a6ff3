"""An export for the ESP32, built by clang, since no package here has Espressif's GCC."""

import subprocess

import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.catalog import load_target
from tests.export.gcc import export_images
from tests.support.bare import run_in_qemu
from tests.support.command import MODEL, mcupack
from tests.support.graphs import assert_same_outputs
from tests.support.outside import require_program
from tests.support.single_layers import CONV, DEPTHWISE, layer, noise
from tools.bare.jobs import Job, JobBatch
from tools.bare.machines import MACHINES
from tools.bare.xtensa import run_driver
from tools.xtensa_compiler import COMPILER

ESP32 = load_target("esp32")
OPTIONS = ("MAC16", "LOOPS", "FP")


@pytest.mark.slow
def test_it_matches_the_reference_with_the_tuned_kernels(tmp_path):
    core = ESP32.core
    cases = {
        "mixes": layer(CONV, (9, 9, 16), noise(24, 3, 3, 16)),
        "filters": layer(DEPTHWISE, (12, 12, 32), noise(1, 3, 3, 32)),
    }
    images = {name: write_image(Planner(graph, core.isa).default()) for name, (graph, _) in cases.items()}
    ours = [run_in_qemu(images[name], core, inputs, count=True).count for name, (_, inputs) in cases.items()]
    export_images(images, ESP32, tmp_path, "esp-idf")
    sources = [path for path in sorted((tmp_path / "runtime").iterdir()) if path.suffix in (".c", ".S")]

    jobs = [Job(images[name], inputs) for name, (_, inputs) in cases.items()]
    batch = JobBatch(jobs, MACHINES[core.name].batch, timed=True)
    after = run_driver(core, (), bytes(batch.memory), runtime=sources)
    batch.check(after, program=None)
    for index, (graph, inputs) in enumerate(cases.values()):
        assert_same_outputs(batch.result(after, index, None).outputs, run(graph, inputs))
        assert batch.timed_count(after, index).instructions == pytest.approx(ours[index].instructions, rel=0.02)


@pytest.mark.parametrize("told_by", ["the compiler", "the SDK's header"])
@pytest.mark.parametrize("has_options", [True, False])
def test_a_build_for_a_core_without_the_options_stops_with_the_reason(tmp_path, told_by, has_options):
    """The ESP32-S2 is such a core."""
    mcupack("export", MODEL, "--target", "esp32", "--layout", "esp-idf", "-o", tmp_path / "out")
    flags = ["--target=xtensa", "-ffreestanding", "-D__XTENSA_WINDOWED_ABI__", f"-I{tmp_path}"]
    if told_by == "the compiler":
        flags += [f"-D__XCHAL_HAVE_{option}={int(has_options)}" for option in OPTIONS]
    else:
        header = tmp_path / "xtensa" / "config" / "core-isa.h"
        header.parent.mkdir(parents=True)
        header.write_text("".join(f"#define XCHAL_HAVE_{option} {int(has_options)}\n" for option in OPTIONS))
    source = tmp_path / "out" / "runtime" / "mpk_kernels_mac16_finish_asm.S"
    done = subprocess.run([require_program(COMPILER), *flags, "-E", source], capture_output=True, text=True)
    if has_options:
        assert done.returncode == 0 and "mul16u" in done.stdout
    else:
        assert "this export is for xtensa-mac16" in done.stderr


def test_an_export_with_the_loader_says_that_the_slots_must_be_mapped(tmp_path):
    for target, must_map in (("esp32", True), ("generic-m4", False)):
        written = mcupack("export", MODEL, "--target", target, "--with-loader", "-o", tmp_path / target, "--json")
        assert any("spi_flash_mmap" in note for note in written.json["notes"]) == must_map

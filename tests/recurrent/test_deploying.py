"""The newer recurrent layouts under gcc, in MicroPython's native code, and on a board that lacks them."""

import pytest

from packager.image.writer import write_image
from packager.plan.layouts import LAYOUT_IDS
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV7EM
from tests.export.gcc import Sampled, compile_sources, export_images, run_exported, sources_of
from tests.micropython.native import run_native
from tests.recurrent.samples import layout_samples
from tests.support.graphs import assert_same_outputs
from tests.support.plans import random_plan

SAMPLES = layout_samples()


def image_with(layout, target):
    graph, _ = SAMPLES[layout]
    image = write_image(random_plan(graph, target.core.isa, seed=0, variant=0))
    assert layout in image.layouts
    return image


@pytest.mark.slow
@pytest.mark.parametrize(("core", "level"), [("m4", "-O0"), ("m0plus", "-O0"), ("m55", "-O2")])
def test_gcc_builds_them(core, level, tmp_path):
    target = load_target(f"generic-{core}")
    models = {name: Sampled(image_with(name, target), [x[:1] for x in inputs]) for name, (_, inputs) in SAMPLES.items()}
    files = export_images({name: model.image for name, model in models.items()}, target, tmp_path / "out")
    objects = compile_sources(sources_of(files), target.core, tmp_path, level)
    for name, outputs in run_exported(tmp_path / "out", objects, models, target.core, tmp_path).items():
        assert_same_outputs(outputs, run(SAMPLES[name][0], models[name].inputs))


@pytest.mark.slow
@pytest.mark.parametrize("layout", SAMPLES)
def test_it_runs_in_the_native_code_for_xtensa(layout):
    graph, inputs = SAMPLES[layout]
    target = load_target("esp32-micropython")
    outputs, _ = run_native(target, image_with(layout, target), inputs)
    assert_same_outputs(outputs, run(graph, inputs))


@pytest.mark.parametrize(("layout", "released"), [("int8_lstm", "integer_lstm"), ("int8_svdf", "integer_svdf")])
def test_a_board_without_the_fast_layout_gets_the_released_one(layout, released):
    graph, _ = SAMPLES[layout]
    request = PlanRequest(layouts=frozenset(LAYOUT_IDS) - {layout})
    assert Planner(graph, ARMV7EM, request).default().layouts == {released}

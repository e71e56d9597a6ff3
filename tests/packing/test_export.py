"""An export with all three decoders, under a compiler that is not ours."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.reference.execute import run
from packager.target.catalog import load_target
from tests.export.gcc import Sampled, build_with, export_images, run_exported
from tests.packing.models import FLOAT_KINDS, INTEGER_KINDS, classifier, float_classifier
from tests.support.graphs import assert_same_outputs
from tests.support.plans import random_plan


@pytest.mark.slow
@pytest.mark.parametrize("core", ["m0plus", "m4"])
def test_gcc_builds_the_decoders_and_they_match_the_reference(tmp_path, core):
    target = load_target(f"generic-{core}")
    graphs = {
        "packed_bits": classifier(INTEGER_KINDS["3 bits"]),
        "packed_codes": classifier(INTEGER_KINDS["pruned"]),
        "packed_floats": float_classifier(FLOAT_KINDS["dynamic range by channel"]),
    }
    models = {}
    for codec, graph in graphs.items():
        image = write_image(random_plan(graph, target.core.isa, seed=0, codec=codec))
        assert codec in image.layouts
        (source,) = graph.inputs
        models[codec] = Sampled(image, [np.random.default_rng(0).integers(-3, 4, source.shape).astype(source.dtype)])
    exported = tmp_path / "out"
    export_images({name: model.image for name, model in models.items()}, target, exported)
    built = build_with("flat-makefile", exported, target.core, tmp_path)
    for name, outputs in run_exported(exported, built, models, target.core, tmp_path).items():
        assert_same_outputs(outputs, run(graphs[name], models[name].inputs))

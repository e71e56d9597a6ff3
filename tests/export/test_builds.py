"""The exported folder under compilers and build systems that are not ours."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from packager import api
from packager.deploy.export.contents import ExportedLoader
from packager.deploy.export.forms import FORMS
from packager.formats.tflite.reader import read_tflite
from packager.graph.model import Quantization
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from tests.export.gcc import (
    WARNINGS,
    Sampled,
    build_with,
    call,
    compile_sources,
    export_images,
    results_of,
    run_exported,
    sources_of,
)
from tests.support import corpus
from tests.support.command import MODEL
from tests.support.graphs.cases import assert_same_outputs
from tests.support.manual import copy_files_of_the_manual
from tests.support.mixed_networks import mixed_network
from tests.support.outside import require_program
from tests.support.small_models import packed
from tools.benchmarks import single_layers
from tools.sdks.builds import SDKS, build_sketch
from tools.sdks.gcc import SdkFailure

pytestmark = pytest.mark.slow

M4 = load_target("generic-m4")
CORPUS_CASES = ["kws_int8", "resnet_int8", "micro_speech", "wakeword_int8", "ad01_int8", "hello_int8", "kws_float"]


def three_models(target):
    """Two in int8 and one in floats, with the reference's outputs."""
    isa = target.core.isa
    graph, inputs = mixed_network(1, "float32")
    cases = {
        "one": packed(3, isa),
        "two": packed(4, isa),
        "floats": (write_image(Planner(graph, isa).default()), inputs, run(graph, inputs)),
    }
    models = {name: Sampled(image, inputs) for name, (image, inputs, _) in cases.items()}
    return models, {name: expected for name, (_, _, expected) in cases.items()}


def images_of(models):
    return {name: model.image for name, model in models.items()}


def run_through(sdk, models, target, folder):
    layout = SDKS[sdk].layout
    exported = folder / ("out" if sdk == "flat-makefile" else "my models")
    export_images(images_of(models), target, exported, layout)
    built = build_with(sdk, exported, target.core, folder)
    return run_exported(exported / FORMS[layout].sources_folder, built, models, target.core, folder)


@pytest.mark.parametrize(
    ("sdk", "core"),
    [
        ("arduino", "m0plus"),
        ("arduino", "m55"),
        ("flat-makefile", "m4"),
        ("cmake", "m0plus"),
        ("cmake-in-zephyr", "m4"),
        ("zephyr", "m55"),
        ("esp-idf", "rv32"),
    ],
)
def test_an_sdk_builds_it_cleanly_and_it_matches_the_reference(tmp_path, sdk, core):
    target = load_target(f"generic-{core}")
    models, expected = three_models(target)
    for name, outputs in run_through(sdk, models, target, tmp_path).items():
        assert_same_outputs(outputs, expected[name])
    symbols = call("nm", "program.elf", folder=tmp_path).split()
    held = {name.removeprefix("mpk_check_") for name in symbols if name.startswith("mpk_check_")}
    assert held >= {layout for model in models.values() for layout in model.image.layouts}
    assert "mpk_run_integer_lstm" not in symbols


@pytest.mark.parametrize("core", ["m0plus", "m4"])
def test_int16_layers_find_their_assembly_where_the_assembler_gets_no_flags(tmp_path, core):
    target = load_target(f"generic-{core}")
    graphs = {
        "upsampler": single_layers.transposed_convolution("int16", (4, 4, 6), (3, 3), 5),
        "depthwise": single_layers.depthwise("int16", (4, 4, 6), (3, 3)),
        "quantizer": single_layers.unary("QUANTIZE", "float32", (64,), "int16"),
        "leaky": single_layers.unary("LEAKY_RELU", "int16", (64,), "int16", alpha=0.2),
    }
    inputs = {name: [single_layers.sample(graph.inputs[0])] for name, graph in graphs.items()}
    models = {
        name: Sampled(write_image(Planner(graph, target.core.isa).fastest()), inputs[name])
        for name, graph in graphs.items()
    }
    assert "int16_convolution" in models["upsampler"].image.layouts
    for name, outputs in run_through("arduino", models, target, tmp_path).items():
        assert_same_outputs(outputs, run(graphs[name], inputs[name]))


@pytest.mark.parametrize("flags", ["-O0 -DMCUPACK_OPTIMIZE=0", "-Ofast -flto"])
def test_a_users_flags_change_no_result(tmp_path, flags):
    """The self-test of the float model compares bits."""
    models, expected = three_models(M4)
    files = export_images(images_of(models), M4, tmp_path / "out")
    objects = compile_sources(sources_of(files), M4.core, tmp_path, *flags.split())
    for name, outputs in run_exported(tmp_path / "out", objects, models, M4.core, tmp_path).items():
        assert_same_outputs(outputs, expected[name])


@pytest.mark.parametrize("sdk", ["arduino", "flat-makefile"])
def test_it_matches_the_vectors_of_the_corpus(tmp_path, sdk):
    models = {}
    expected = {}
    for case in CORPUS_CASES:
        image = write_image(Planner(prepare(read_tflite(corpus.model_path(case))), M4.core.isa).default())
        inputs, expected[case] = ([array[:3] for array in arrays] for arrays in corpus.vectors(case))
        models[case] = Sampled(image, inputs)
    for case, outputs in run_through(sdk, models, M4, tmp_path).items():
        corpus.assert_within_bound(case, outputs, expected[case])


def test_each_kind_of_input_has_a_sketch_that_prints_a_result(tmp_path, monkeypatch):
    copy_files_of_the_manual(tmp_path)
    monkeypatch.chdir(tmp_path)
    kinds = {
        "mcupack_run": api.load(MODEL, name="plain", labels="labels.txt"),
        "mcupack_push(": api.load("gesture.tflite", name="stream", hop=25),
        "mcupack_push_int16": api.load("speech.tflite", name="audio", front_end="micro-speech", labels="words.txt"),
        "mcupack_predict_frame": api.load(MODEL, name="camera", image_scale="0..1"),
        "mcupack_feed_rows": api.load(MODEL, name="rows", image_scale="0..1", feed_rows=True),
    }
    api.export(list(kinds.values()), M4, "library", layout="arduino")
    require_program("arduino-builder")
    # The examples take turns under one name, since the library is compiled anew for each sketch of another name.
    sketch = tmp_path / "sketch" / "sketch.ino"
    sketch.parent.mkdir()
    for function, model in kinds.items():
        example = tmp_path / "library" / "examples" / f"{model.name}_example" / f"{model.name}_example.ino"
        assert function in example.read_text()
        sketch.write_text(example.read_text())
        printed = results_of(build_sketch(tmp_path / "library", sketch, M4.core, tmp_path), M4.core, tmp_path).decode()
        best_class = rf"\d ({'|'.join(model.labels)}) -?\d+\.\d{{3}}\n"
        three_values = r"(-?\d+\.\d{6} ){3}\n"
        assert re.fullmatch(three_values if model.name == "stream" else best_class, printed), printed


@pytest.mark.parametrize(
    ("target", "compiler", "reason"),
    [
        ("generic-m4", "arm-none-eabi-gcc", "was given no -mcpu"),
        ("generic-m4", "arm-none-eabi-gcc -mcpu=cortex-m0plus", "another core's kernels"),
        ("generic-m4", "arm-none-eabi-gcc -mcpu=cortex-m33+nodsp", "another core's kernels"),
        ("generic-m4", "arm-none-eabi-gcc -mcpu=cortex-a7", "without those kernels"),
        ("generic-m0plus", "arm-none-eabi-gcc -mcpu=cortex-m4", "another core's kernels"),
        ("generic-m55", "arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=soft", "another core's kernels"),
        ("generic-rv32", "arm-none-eabi-gcc -mcpu=cortex-m4", "another core's kernels"),
        ("generic-rv32", "riscv64-unknown-elf-gcc -ffreestanding -march=rv32ic -mabi=ilp32", "without those kernels"),
    ],
)
def test_flags_for_another_core_stop_the_compiler_unless_plain_c_is_asked_for(tmp_path, target, compiler, reason):
    board = load_target(target)
    export_images({"net": packed(4, board.core.isa)[0]}, board, tmp_path)
    command = [*compiler.split(), "-c", "runtime/mpk_dispatch.c"]
    with pytest.raises(SdkFailure, match=reason):
        call(*command, folder=tmp_path)
    call(*command, "-DMCUPACK_PORTABLE", folder=tmp_path)


def test_an_8_bit_board_stops_the_compiler_even_in_plain_c(tmp_path):
    export_images({"net": packed(4, M4.core.isa)[0]}, M4, tmp_path)
    uno = [require_program("clang-22"), "--target=avr", "-mmcu=atmega328p", "-ffreestanding", "-DMCUPACK_PORTABLE"]
    with pytest.raises(SdkFailure, match="need a 32-bit board"):
        call(*uno, "-c", "runtime/mpk_dispatch.c", folder=tmp_path)


def test_the_assembly_leaves_a_linux_programs_stack_not_executable(tmp_path):
    sources = sources_of(export_images({"net": packed(3, M4.core.isa)[0]}, M4, tmp_path / "out"))
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    call("gcc", "main.c", *(path for path in sources if path.suffix == ".S"), "-omain", folder=tmp_path)
    assert re.search(r"GNU_STACK.* RW +0x", call("readelf", "-lW", "main", folder=tmp_path))


def test_two_exports_fail_to_link(tmp_path):
    """As libraries, from which a linker takes only what it lacks. A user may run any of their models."""
    exports = {"a": {"a1": 3, "a2": 4}, "b": {"b1": 5, "b2": 6}}
    runtime = []
    for library, seeds in exports.items():
        images = {name: packed(seed, M4.core.isa)[0] for name, seed in seeds.items()}
        sources = sources_of(export_images(images, M4, tmp_path / library))
        own = [path for path in sources if path.parent.name == library or path.stem == "mpk_dispatch"]
        if not runtime:  # the rest is the same in both
            call("gcc", "-DMCUPACK_OPTIMIZE=0", "-c", *set(sources) - set(own), folder=tmp_path)
            runtime = sorted(tmp_path.glob("*.o"))
        call("gcc", "-c", *own, folder=tmp_path / library)
        call("ar", "rcs", f"{library}.a", *runtime, *(tmp_path / library).glob("*.o"), folder=tmp_path)

    def link(*names):
        opens = " || ".join(f"mcupack_open({name}_image, sizeof {name}_image, arena, 65536, &model)" for name in names)
        includes = "".join(f'#include "{name[0]}/{name}_image.h"\n' for name in names)
        variables = "static uint64_t arena[8192]; mcupack_model *model;"
        (tmp_path / "main.c").write_text(f"{includes}int main(void) {{ {variables} return {opens}; }}\n")
        call("gcc", "main.c", "a.a", "b.a", "-Wl,--gc-sections", "-omain", folder=tmp_path)

    link("a1", "a2")
    assert subprocess.run([tmp_path / "main"]).returncode == 0
    for names in (("a1", "b1"), ("a2", "b2"), ("b2",)):
        with pytest.raises(SdkFailure, match=r"multiple definition of .mcupack_export_all_your_models"):
            link(*names)


def test_cpp_sees_the_shapes_and_names_stay_text(tmp_path):
    name = 'a"\\\n*/ ??/ /* #error é\x011'
    image = packed(4, M4.core.isa)[0]
    tensor = replace(image.inputs[0], name=name, quantization=Quantization.per_tensor(1 / 3, -128))
    export_images({"net": replace(image, inputs=[tensor])}, M4, tmp_path, loader=ExportedLoader(arena_bytes=8))
    (tmp_path / "user.cpp").write_text("""
        #include <cstdio>
        #include "net_image.h"
        #include "mcupack_loader.h"
        int main() {
            int shape[NET_INPUT_0_RANK] = NET_INPUT_0_SHAPE;
            static_assert(sizeof(net_input_0_t[NET_INPUT_0_ELEMENTS]) == NET_INPUT_0_BYTES, "");
            std::printf("%a %d %d %d|%s", NET_INPUT_0_SCALE, -NET_INPUT_0_ZERO_POINT, shape[1], net_image[4],
                        NET_INPUT_0_NAME);
        }""")
    call("g++", "-std=c++11", "-pedantic", *WARNINGS, "user.cpp", "net_image.c", "-ouser", folder=tmp_path)
    numbers, _, printed = subprocess.check_output([tmp_path / "user"]).decode().partition("|")
    scale, *rest = numbers.split()
    assert float.fromhex(scale) == np.float32(1 / 3)
    assert rest == ["128", str(tensor.shape[1]), str(ord("M"))]
    assert printed == name
    call("arm-none-eabi-g++", *WARNINGS, "-xc++", "-c", "example/main.c", folder=tmp_path)
    assert " U mcupack_run\n" in call("arm-none-eabi-nm", "main.o", folder=tmp_path)

"""The exported folder under a compiler that is not ours."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.export.folder import export_folder
from packager.formats.tflite.reader import read_tflite
from packager.graph.model import Quantization
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from tests.export.gcc import CORE_FLAGS, WARNINGS, call, compile_sources, run_exported, sources_of
from tests.support import corpus
from tests.support.graphs.cases import assert_same_outputs
from tests.toolchain.programs import packed

M4 = load_target("generic-m4")
CORPUS_CASES = ["kws_int8", "resnet_int8", "micro_speech", "wakeword_int8", "ad01_int8", "hello_int8"]


@pytest.mark.parametrize(
    ("name", "level"),
    [("m4", "-O0"), ("m4", "-O2"), ("m0plus", "-O0"), ("m55", "-O0"), ("m55", "-O2")],
)
def test_gcc_builds_it_cleanly_and_it_matches_the_reference(tmp_path, name, level):
    target, folder = load_target(f"generic-{name}"), tmp_path / "out"
    image, inputs, expected = packed(3, target.core.isa)
    objects = compile_sources(sources_of(export_folder(image, target, "net", folder)), target.core, level, tmp_path)
    assert_same_outputs(run_exported(folder, objects, image, target.core, inputs, tmp_path), expected)
    symbols = call("arm-none-eabi-nm", "firmware.elf", folder=tmp_path).split()
    assert {name.removeprefix("mpk_check_") for name in symbols if name.startswith("mpk_check_")} >= image.layouts
    assert ("mpk_run_softmax" in symbols) == ("softmax" in image.layouts)


class CMakeBuild:
    """For the M4 at -Os. Exporting another model leaves the kernels' files alone, so little is compiled again."""

    def __init__(self, folder):
        self.folder, self.exported = folder, folder / "my model"

    def run(self, image, inputs):
        export_folder(image, M4, "net", self.exported)
        flags = " ".join([*CORE_FLAGS["cortex-m4"], "-Os", *WARNINGS])
        settings = ["SYSTEM_NAME=Generic", "C_COMPILER=arm-none-eabi-gcc", "TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
        options = [f"-DCMAKE_{setting}" for setting in (*settings, f"C_FLAGS={flags}", f"ASM_FLAGS={flags}")]
        call("cmake", "--no-warn-unused-cli", "-DMCUPACK_EXAMPLE=ON", *options, self.exported, folder=self.folder)
        call("cmake", "--build", ".", folder=self.folder)
        libraries = [self.folder / "libnet_example.a", self.folder / "libnet_image.a"]
        return run_exported(self.exported, libraries, image, M4.core, inputs, self.folder)


@pytest.fixture(scope="module")
def cmake(tmp_path_factory):
    return CMakeBuild(tmp_path_factory.mktemp("cmake"))


def test_cmake_builds_it(cmake):
    image, inputs, expected = packed(4, M4.core.isa)
    assert_same_outputs(cmake.run(image, inputs), expected)


def test_the_gcc_build_matches_the_corpus(cmake):
    for case in CORPUS_CASES:
        image = write_image(Planner(prepare(read_tflite(corpus.model_path(case))), M4.core.isa).default())
        inputs, expected = ([array[:3] for array in arrays] for arrays in corpus.vectors(case))
        corpus.assert_within_bound(case, cmake.run(image, inputs), expected)


def test_cpp_sees_the_shapes_and_names_stay_text(tmp_path):
    name = 'a"\\\n*/ ??/ /* #error é\x011'
    image = packed(4, M4.core.isa)[0]
    port = replace(image.inputs[0], name=name, quantization=Quantization.per_tensor(1 / 3, -128))
    export_folder(replace(image, inputs=[port]), M4, "net", tmp_path, with_loader=True)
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
    assert (float.fromhex(scale), rest, printed) == (
        np.float32(1 / 3),
        ["128", str(port.shape[1]), str(ord("M"))],
        name,
    )
    call("arm-none-eabi-g++", *WARNINGS, "-xc++", "-c", "example/main.c", folder=tmp_path)
    assert " U mcupack_run\n" in call("arm-none-eabi-nm", "main.o", folder=tmp_path)

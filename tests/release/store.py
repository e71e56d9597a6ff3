"""Adds what stored/ lacks, before a release: `python -m tests.release.store`. It never changes what is there."""

import ast
import io
import lzma
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from onnx import helper

from packager import api
from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.deploy.micropython.archive import zip_with_model
from packager.device.board import PushRequest
from packager.formats.onnx.trees import MODES
from packager.graph.operators.detection import SSD
from packager.image.reader import read_image
from packager.image.writer import write_image
from packager.plan.layouts import LAYOUT_IDS
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.progress import silent
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from packager.target.catalog import load_target
from packager.target.cores import CORES
from packager.target.instruction_sets import ARMV7EM, X64
from tests.answers.detectors import revealing, yolo_rows
from tests.audio.graphs import microfrontend_case, spectrogram_case, wake_word_case
from tests.audio.models import wake_word_manifest
from tests.frames.models import SCALE, classifier
from tests.onnx.models import graph_of
from tests.packing.models import FLOAT_KINDS, INTEGER_KINDS, bits_by_channel, float_classifier
from tests.packing.models import classifier as int8_classifier
from tests.recurrent.samples import layout_samples
from tests.release import conversation
from tests.scikit_learn.trees import as_regressor, edge_rows, random_tree
from tests.stream.models import gesture_case
from tests.support.command import MODEL
from tests.support.graphs import GENERATORS, GraphBuilder, random_case
from tests.support.micropython import UNIX, Board, dense_model, request_for
from tests.support.networks import tower
from tests.support.plans import random_plan, variant_count
from tests.support.sounds import speech_like

STORED = Path(__file__).with_name("stored")
IMAGE_CORES = ("cortex-m4", "cortex-m0plus", "cortex-m55", "rv32imc", "x64", "xtensa", "xtensa-mac16")
FLASH_TARGET = "nucleo-l476rg"
DENSE_SAMPLE = np.array([[-128, 127, 0, -1, 5, 90, -90, 3, 2, 1, 40, -7]], np.int8)


def stored_images():
    """The file, its core, the image, inputs and outputs."""
    for path in sorted(STORED.glob("images/*.npz")):
        with np.load(path) as file:
            image = read_image(file["image"].tobytes())
            inputs = [file[f"input_{index}"] for index in range(len(image.inputs))]
            outputs = [file[f"output_{index}"] for index in range(len(image.outputs))]
        yield path, path.stem.rpartition("+")[2], image, inputs, outputs


def add(path, make):
    if not (STORED / path).exists():
        (STORED / path).parent.mkdir(exist_ok=True)
        (STORED / path).write_bytes(make())


def add_image(name, core, plan, inputs):
    def make():
        arrays = {f"input_{index}": array for index, array in enumerate(inputs)}
        arrays |= {f"output_{index}": array for index, array in enumerate(run(plan.graph, inputs, keep_state=True))}
        np.savez_compressed(content := io.BytesIO(), image=np.frombuffer(write_image(plan).data, np.uint8), **arrays)
        return content.getvalue()

    add(f"images/{name}+{core}.npz", make)


def add_plan_kinds():
    graph, inputs = tower([32, 2]), [np.random.default_rng(0).integers(-128, 128, (1, 24, 8, 4), np.int8)]
    for core in IMAGE_CORES:
        isa = CORES[core].isa
        plans = {"whole": Planner(graph, isa).fastest(), "streamed": Planner(graph, isa).smallest()}
        for kind, plan in (plans | {"paged": Planner(graph, isa, PlanRequest(page_bytes=64)).fastest()}).items():
            assert plan.streamed == (kind == "streamed")
            add_image(kind, core, plan, inputs)


def add_plain_addition():
    """Only scales too steep for the tuned layouts take this one, and the random graphs have none."""
    builder = GraphBuilder()
    operands = [builder.input((1, 2, 2, 4), "int8", (scale, 0)) for scale in (1.0, 1.01)]
    builder.add("ADD", operands, quantization=(0.004, 0))
    values = np.arange(-64, 64, 8, dtype=np.int8).reshape(1, 2, 2, 4)
    add_image("add", "x64", Planner(prepare(builder.graph()), X64).default(), [values, -values])


def add_layouts():
    """An image for each layout, the smallest that the random graphs give."""
    known = {layout for image in every_stored_image() for layout in image.layouts}
    if known == set(LAYOUT_IDS):
        return  # the search is slow
    found = {}
    for name in sorted(GENERATORS):
        for seed in range(16):
            case = random_case(name, seed, samples=1)
            graph, inputs = prepare(case.graph), [array[:3] for array in case.inputs]
            for core in IMAGE_CORES if name.split("-")[1] == "int8" else IMAGE_CORES[:1]:
                for variant in range(variant_count(graph, CORES[core].isa)):
                    plan = random_plan(graph, CORES[core].isa, seed, variant)
                    size = plan.arena_bytes + sum(it.layer.constant_bytes(it.variant) for it in plan.layers)
                    for layout in plan.layouts - known:
                        found.setdefault(layout, []).append((abs(size - 500), core, plan, inputs))
    for layout, choices in found.items():
        add_image(layout, *min(choices, key=lambda choice: choice[0])[1:])


def add_packing():
    graphs = {
        "packed_bits": int8_classifier(bits_by_channel),
        "packed_codes": int8_classifier(INTEGER_KINDS["pruned"]),
        "packed_floats": float_classifier(FLOAT_KINDS["4-bit dynamic range"]),
    }
    for codec, graph in graphs.items():
        (source,) = graph.inputs
        inputs = [np.random.default_rng(0).integers(-3, 4, source.shape).astype(source.dtype)]
        add_image(codec, "cortex-m4", random_plan(graph, ARMV7EM, seed=0, codec=codec), inputs)


def add_caching():
    graph = int8_classifier(bits_by_channel)
    (source,) = graph.inputs
    inputs = [np.random.default_rng(0).integers(-3, 4, source.shape).astype(source.dtype)]
    for wrapper in ("in_passes", "in_ram"):
        add_image(wrapper, "cortex-m4", random_plan(graph, ARMV7EM, seed=0, wrapper=wrapper), inputs)


def stored_streams():
    """The image, readings, and the output of each result."""
    for path in sorted(STORED.glob("streams/*.npz")):
        with np.load(path) as file:
            yield read_image(file["image"].tobytes()), file["readings"], file["results"]


def every_stored_image():
    return [image for _, _, image, _, _ in stored_images()] + [image for image, _, _ in stored_streams()]


def add_streams():
    """One that keeps inner rows between edges, and one that skips steps."""
    cases = {"incremental": gesture_case(6, padding="SAME", channels=4), "long_hop": gesture_case(35, channels=4)}
    for name, case in cases.items():
        image = write_image(Planner(case.stream, ARMV7EM).fastest())
        readings = case.recording(3)
        results = [outputs[0] for outputs in case.each_window_alone(readings)]
        content = io.BytesIO()
        np.savez_compressed(content, image=np.frombuffer(image.data, np.uint8), readings=readings, results=results)
        add(f"streams/{name}+cortex-m4.npz", content.getvalue)


def add_audio():
    for name, (graph, (samples,)) in {
        "microfrontend": microfrontend_case(0),
        "spectrogram": spectrogram_case(6),
        "wake_word": wake_word_case(2),
    }.items():
        add_image(name, "cortex-m4", Planner(graph, ARMV7EM).default(), [samples[:8]])

    with tempfile.TemporaryDirectory() as folder:
        model = api.load(wake_word_manifest(Path(folder)))
        image = write_image(Planner(model.source.graph, ARMV7EM).default())
    sound = speech_like(3200)
    content = io.BytesIO()
    stored = {"readings": sound.reshape(-1, 160), "results": api.run(model, sound)[0]}
    np.savez_compressed(content, image=np.frombuffer(image.data, np.uint8), **stored)
    add("streams/wake_word+cortex-m4.npz", content.getvalue)


def add_rows():
    """It also holds the probes of the conversion of frames."""
    graph = deployed_graph(prepare(classifier((1, 12, 8, 3))), StageOptions(image_scale=SCALE, feed_rows=True))
    values = np.random.default_rng(0).integers(-128, 128, (1, 12, 8, 3), np.int8)
    add_image("feed", "cortex-m4", Planner(graph, ARMV7EM).default(), [values])


def add_answers():
    """The decoders. Two of the images also hold each kind of text."""
    rng = np.random.default_rng(0)
    for name, raw in {"fomo": rng.uniform(0, 0.99, (5, 5, 3)), "yolo": yolo_rows(rng, 8, 2).T}.items():
        graph, inputs = revealing(raw[np.newaxis], "int8")
        graph.inputs[0].feature_names = ("x", "y")
        options = StageOptions(decode=name, labels=("cat", "dog"))
        add_image(name, "cortex-m4", Planner(deployed_graph(prepare(graph), options), ARMV7EM).default(), inputs)
    case = random_case(f"{SSD}-float32", 0, samples=1)
    add_image("ssd", "cortex-m4", Planner(prepare(case.graph), ARMV7EM).default(), case.inputs)


def add_transposes():
    """One for each method and direction."""
    for shape in ((3, 48), (48, 3), (13, 10)):
        builder = GraphBuilder()
        builder.add("TRANSPOSE", [builder.input((1, *shape), "int8"), builder.constant([0, 2, 1])])
        graph = prepare(builder.graph())
        values = np.random.default_rng(0).integers(-128, 128, (1, *shape), np.int8)
        for variant in range(variant_count(graph, ARMV7EM)):
            plan = random_plan(graph, ARMV7EM, 0, variant)
            params = plan.layers[0].variant.params
            if params.name == "transpose":
                direction = "to_planes" if params.to_planes else "from_planes"
                add_image(f"transpose_{params.method.name.lower()}_{direction}", "cortex-m4", plan, [values])


def add_trees():
    """With every kind of test, after an imputer that leaves NaN as it is."""
    random = np.random.default_rng(0)
    model = as_regressor([random_tree(random, MODES[:-1], depth=4, targets=2) for _ in range(3)], targets=2)
    fillings = {"imputed_value_floats": [0.1, -2.5, 0.0, 7.0], "replaced_value_float": 1.0}
    model.graph.node[0].input[0] = "filled"
    model.graph.node.insert(0, helper.make_node("Imputer", ["x"], ["filled"], domain="ai.onnx.ml", **fillings))
    add_image("trees", "cortex-m4", Planner(graph_of(model), ARMV7EM).default(), [edge_rows(random, 12)])


def add_int64_casts():
    builder = GraphBuilder()
    wide = builder.add("CAST", [builder.input((1, 4), "int32")], "int64")
    values = np.array([[-(2**31), -1, 0, 2**31 - 1]], np.int32)
    add_image("cast_int64", "cortex-m4", Planner(prepare(builder.graph([wide])), ARMV7EM).default(), [values])


def flash_contents():
    """Both slots, after two updates."""
    with start_emulator(load_target(FLASH_TARGET)) as emulator:
        link = connect(emulator.open_port())
        for seed, name in enumerate(("older", "newer")):
            link.push(PushRequest(write_image(Planner(dense_model(seed), ARMV7EM).default()), name), silent)
        link.close()
        return lzma.compress(emulator.board.save_flash())


def micropython_files():
    with Board() as board:
        board.push(request_for(dense_model(), "copied", "copied", labels=("a", "b", "c", "d")))
        board.push(request_for(dense_model(), "paged", "paged", page_bytes=64))
        return zipped_files(board)


def requests_with_calls():
    """The labels are in the images, and each model's native module has its calls."""
    labels = ("a", "b", "c", "d")
    return [
        request_for(dense_model(), "copied", "copied", labels=labels),
        request_for(dense_model(), "paged", "paged", page_bytes=64, labels=labels),
        request_for(gesture_case().stream, "stream"),
    ]


def micropython_files_with_calls():
    with Board() as board:
        for request in requests_with_calls():
            board.push(request)
        return zipped_files(board)


def micropython_files_cut_short():
    """As power failures leave them on FAT: while the module is being copied, and while a manifest is."""
    files = members_of((STORED / "micropython_with_calls.zip").read_bytes())
    files["standby.mpy"] = files["__init__.mpy"]
    files["__init__.py"] = b"from .standby import *\n"
    files["__init__.mpy"] = b""
    files["copied.next"] = files["copied.model"]
    files["copied.model"] = b""
    return as_zip(files)


def packed_zips():
    """Those of `pack`, unpacked over one another."""
    files = {}
    for request in requests_with_calls():
        files |= members_of(zip_with_model(request.image, request.weights, UNIX, request.name))
    return as_zip(files)


def members_of(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


def as_zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def zipped_files(board):
    files = {}
    with board.program() as run_code:
        run_code("import mcupack, os\nfolder = mcupack.__file__.rpartition('/')[0]")
        for name in ast.literal_eval(run_code("print(os.listdir(folder))")):
            files[name] = bytes.fromhex(run_code(f"print(open(folder + '/{name}', 'rb').read().hex())"))
    return as_zip(files)


def add_recurrent():
    for layout, (graph, inputs) in layout_samples().items():
        add_image(layout, "cortex-m4", Planner(graph, ARMV7EM).default(), inputs)


def main():
    add_plan_kinds()
    add_plain_addition()
    add_packing()
    add_caching()
    add_recurrent()
    add_layouts()
    add_streams()
    add_audio()
    add_answers()
    add_transposes()
    add_trees()
    add_rows()
    add_int64_casts()
    add(f"{FLASH_TARGET}.bin.xz", flash_contents)
    add("micropython.zip", micropython_files)
    add("micropython_with_calls.zip", micropython_files_with_calls)
    add("micropython_cut_short.zip", micropython_files_cut_short)
    add("packed.zip", packed_zips)
    add("conversation.json", conversation.record)
    if not (STORED / "baseline.json").exists():
        api.gate(MODEL, STORED / "baseline.json", ["generic-m4", "pico-micropython"], update=True)


if __name__ == "__main__":
    main()

"""What a release stored still opens."""

import json
import lzma
import zipfile

import pytest

from packager import api
from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.deploy.loader import frames
from packager.deploy.loader.protocol import Command
from packager.device.board import PushRequest
from packager.image.reader import read_image
from packager.image.slot import image_offset
from packager.progress import silent
from packager.target.cache import FlashCache
from packager.target.catalog import load_target
from tests.micropython.native import run_native
from tests.release import conversation, first_release
from tests.release.store import DENSE_SAMPLE, FLASH_TARGET, IMAGE_CORES, STORED, stored_images, stored_streams
from tests.support.bare import run_many_in_qemu
from tests.support.command import MODEL, SAMPLES
from tests.support.graphs import assert_same_outputs
from tests.support.host import push_on_host, run_on_host
from tests.support.micropython import Board, dense_model, request_for

OLDER_OUTPUT, NEWER_OUTPUT = [66, 73, 40, 127], [8, -106, -59, -55]


def test_stored_streams_give_their_results():
    for image, readings, results in stored_streams():
        answers = push_on_host(image, list(readings))
        assert [outputs[0][0].tolist() for count, outputs in answers if count] == results.tolist()


@pytest.mark.parametrize("stored", list(stored_images()), ids=lambda stored: stored[0].stem)
def test_stored_image_runs_in_portable_c(stored):
    _, _, image, inputs, outputs = stored
    assert_same_outputs(run_on_host(image, inputs, keep_state=True, page_bytes=image.page_bytes), outputs)


@pytest.mark.slow
@pytest.mark.parametrize("core", [core for core in IMAGE_CORES if core != "x64"])
def test_stored_images_run_on_their_core(core):
    chosen = [stored[2:] for stored in stored_images() if stored[1] == core]
    results = run_many_in_qemu([(image, inputs) for image, inputs, _ in chosen], core, keep_state=True)
    for result, (_, _, outputs) in zip(results, chosen, strict=True):
        assert_same_outputs(result.outputs, outputs)


@pytest.mark.parametrize("kind", ["whole", "streamed", "paged"])
def test_stored_images_run_on_xtensa(kind):
    image, inputs, outputs = next(stored[2:] for stored in stored_images() if stored[0].stem == f"{kind}+xtensa")
    assert_same_outputs(run_native(load_target("esp32-micropython"), image, inputs)[0], outputs)


def test_loader_starts_from_stored_flash():
    contents, target = lzma.decompress((STORED / f"{FLASH_TARGET}.bin.xz").read_bytes()), load_target(FLASH_TARGET)
    with start_emulator(target) as emulator:
        emulator.board.load_flash(contents)
        link = connect(emulator.open_port())
        assert [(model.name, model.active) for model in link.info().models] == [("newer", True), ("older", False)]
        for slot, expected in ((1, NEWER_OUTPUT), (0, OLDER_OUTPUT)):
            image = read_image(contents[slot * target.memory.slots[0].size + image_offset(target) :])
            assert link.push(PushRequest(image, "any"), silent).unchanged
            assert memoryview(link.infer([DENSE_SAMPLE.tobytes()])[0]).cast("b").tolist() == expected
            if slot:
                link.rollback()


@pytest.mark.parametrize("path", sorted(STORED.glob("conversation*.json")), ids=lambda path: path.stem)
def test_loader_answers_a_stored_conversation_as_it_did(path):
    board = conversation.empty_board()
    for request, stored_reply in conversation.exchanges(path):
        board.write(request.encode())
        reply = frames.decode(board.read(board.in_waiting))
        if request.command in (Command.HELLO, Command.DESCRIBE):  # these tell of new kernels and keys
            assert (reply.status, reply.sequence) == (stored_reply.status, stored_reply.sequence)
        else:
            assert reply == stored_reply


@pytest.mark.parametrize("suffix", ["mpk", "bin", "hex", "uf2"])
def test_what_the_first_release_packed_opens_and_runs(suffix, tmp_path):
    path = first_release.unpack(f"made/shapes.{suffix}", tmp_path)
    assert api.inspect(path).inputs == api.inspect(MODEL).inputs
    with api.connect("emu", "generic-m0plus" if suffix == "uf2" else "generic-m4") as board:
        board.flash(path)
        assert (board.run(SAMPLES)[0] == api.run(MODEL, SAMPLES)[0]).all()


def test_the_first_releases_export_is_updated_to_a_fresh_one(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    old = first_release.unpack("made/export", tmp_path)
    for folder in (old, tmp_path / "fresh"):
        api.export(MODEL, "nucleo-f401re", folder, with_loader=True)
    assert contents(old) == contents(tmp_path / "fresh")


@pytest.mark.slow
def test_stored_micropython_files_outlive_an_upgrade(tmp_path):
    zipfile.ZipFile(STORED / "micropython.zip").extractall(tmp_path / "lib" / "mcupack")
    with Board() as board:
        board.mpremote("cp", "-r", tmp_path / "lib", ":")
        program = (STORED / "board_program.py").read_text("utf-8")
        for upgraded in (False, True):
            if upgraded:  # a push brings today's module
                board.push(request_for(dense_model(2), "added"))
                # The changelog's upgrade step: an int8 input takes no unsigned bytes.
                program = program.replace('predict(bytes(array("b", sample)))', 'predict(array("b", sample))')
            with board.program() as run_code:
                assert run_code(program).splitlines() == [str(OLDER_OUTPUT)] * 2
        with board.connect() as link:
            assert sorted(model.name for model in link.info().models) == ["added", "copied", "paged"]


def test_stored_target_files_open():
    node, board = load_target(STORED / "target.toml"), load_target(STORED / "micropython.toml")
    assert (node.name, node.core.name, node.clock_hz, node.alignment) == ("node", "cortex-m4", 48_000_000, 32)
    assert (node.memory.ram.size, node.memory.flash.program_unit, node.memory.slot_bytes) == (65536, 8, 131072)
    assert (board.micropython.heap_bytes, board.micropython.romfs.size) == (102400, 262144)
    assert api.check(MODEL, STORED / "target.toml")
    assert api.check(MODEL, STORED / "micropython.toml").weights == "in-place"


def test_a_copy_of_each_target_of_the_first_release_opens(tmp_path):
    paths = sorted(first_release.unpack("targets", tmp_path).glob("*.toml"))
    assert [load_target(path).name for path in paths] == [path.stem for path in paths]
    assert len(paths) == 55


def test_later_keys_of_target_files_keep_their_meaning():
    targets = {path.stem: load_target(path) for path in STORED.glob("targets/*.toml")}
    mapping = targets["mapped_by_firmware"]
    assert (mapping.core.name, mapping.memory.flash.mapped) == ("xtensa-mac16", False)
    assert mapping.cache == FlashCache(size=32768, ways=2, line_bytes=32, miss_cycles=100, holds_code=True)
    assert targets["without_parts"].cache is None
    assert targets["without_parts"].micropython.romfs is None


def test_stored_baseline_opens():
    saved = json.loads((STORED / "baseline.json").read_text("utf-8"))["targets"]
    figures = api.gate(MODEL, STORED / "baseline.json", check=False).figures
    assert {(it.target, it.figure): it.before for it in figures} == {
        (target, figure): value for target, values in saved.items() for figure, value in values.items()
    }

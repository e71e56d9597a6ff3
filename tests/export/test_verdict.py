"""`check --via export` says what `export` does, and other verdicts point to it."""

import re

import pytest

from packager import api
from packager.errors import DoesNotFitError, InputError
from packager.formats.tflite.writer import write_tflite
from packager.target.catalog import load_target
from tests.stream.models import gesture_case
from tests.support.command import MODEL, mcupack
from tools.benchmarks.cases import GeneratedCases


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "person.tflite").write_bytes(GeneratedCases().tflite("person_detect"))
    (folder / "kws.tflite").write_bytes(GeneratedCases().tflite("kws_int8"))
    (folder / "gesture.tflite").write_bytes(write_tflite(gesture_case().network))
    (folder / "stream.toml").write_text('version = 1\nmodel = "gesture.tflite"\nhop = 4\nname = "stream"\n')
    return folder


def macro(path, name):
    return int(re.search(rf"#define {name} (\d+)", path.read_text())[1])


def small_board(folder, loader, slot):
    path = folder / "small.toml"
    path.write_text(f"""
        version = 1
        extends = "generic-m4"
        loader = {{ start = 0, size = {loader} }}
        slots.first = {{ start = {loader}, size = {slot} }}
        slots.second = {{ start = {loader + slot}, size = {slot} }}
    """)
    return path


@pytest.mark.slow
def test_a_model_too_large_for_a_slot_is_pointed_to_export(files):
    model = files / "person.tflite"
    assert "--via export" in api.check(model, "nucleo-f401re").refusal
    assert "--via export --target nucleo-f401re" in api.check(model, "nucleo-f401re-micropython").refusal
    assert api.check(model, "nucleo-f401re", via="export")
    with_loader = api.check(model, "nucleo-f401re", via="export", with_loader=True)
    assert with_loader and "--replace" in with_loader.notes[0]
    assert "--via export" not in api.check(model, "nucleo-f401re", ram="4K").refusal


@pytest.mark.slow
def test_the_table_of_boards_says_where_another_way_fits(files):
    notes = {board.target: board.note for board in api.check_boards(files / "kws.tflite", flash="100K")}
    assert notes["microbit-v1-micropython"].endswith("fits microbit-v1 with the loader")
    assert notes["microbit-v2-micropython"].endswith("fits microbit-v2 with export")
    assert notes["nucleo-f401re"] == ""


@pytest.mark.slow
@pytest.mark.parametrize("with_loader", [False, True])
@pytest.mark.parametrize("names", [["kws.tflite"], ["stream.toml", "kws.tflite", MODEL]], ids=["one", "several"])
def test_export_succeeds_exactly_where_check_says_so(files, tmp_path, names, with_loader):
    models = [api.load(files / name) for name in names]
    options = {"with_loader": with_loader}
    least = api.check(models, "nucleo-l476rg", via="export", optimize="ram", **options).ram.total

    fit = api.check(models, "nucleo-l476rg", via="export", ram=least, **options)
    api.export(models, "nucleo-l476rg", tmp_path, ram=least, **options)
    assert fit.fits and fit.ram.total == least
    assert fit.ram.arena == macro(tmp_path / f"{models[0].name}_image.h", f"{models[0].name.upper()}_ARENA_BYTES")
    if with_loader:
        assert macro(tmp_path / "mcupack_config.h", "MCUPACK_LOADER_ARENA_BYTES") + fit.ram.stack < least

    refusal = api.check(models, "nucleo-l476rg", via="export", ram=least - 1, **options).refusal
    with pytest.raises(DoesNotFitError) as raised:
        api.export(models, "nucleo-l476rg", tmp_path, ram=least - 1, **options)
    assert str(raised.value) == refusal


@pytest.mark.slow
def test_models_without_state_share_an_arena(files, tmp_path):
    models = [files / "stream.toml", files / "kws.tflite", MODEL]
    fit = mcupack("check", *models, "--via", "export", "--target", "generic-m4", "--json").json
    mcupack("export", *models, "--target", "generic-m4", "-o", tmp_path)
    headers = {name: tmp_path / f"{name}_image.h" for name in ("stream", "kws", "shapes")}
    arena = {name: macro(path, f"{name.upper()}_ARENA_BYTES") for name, path in headers.items()}
    image = {name: macro(path, f"{name.upper()}_IMAGE_BYTES") for name, path in headers.items()}
    shared = macro(tmp_path / "mcupack_models.h", "MCUPACK_SHARED_ARENA_BYTES")
    assert shared == max(arena["kws"], arena["shapes"])
    assert fit["ram"]["total"] == arena["stream"] + shared + fit["ram"]["stack"]
    assert fit["flash"]["total"] == sum(image.values()) + fit["flash"]["runtime"]

    tight = ("--target", "generic-m4", "--flash", fit["flash"]["total"] - 2000, "-o", tmp_path)
    assert "together with the other models" in mcupack("export", *models, *tight, status=1).err


@pytest.mark.slow
def test_the_loader_has_as_many_kernels_as_there_is_room_for(files, tmp_path):
    model = files / "kws.tflite"
    for loader_bytes, all_kernels, has_sum in ((256 << 10, 1, False), (64 << 10, 0, True), (32 << 10, 0, False)):
        written = api.export(model, small_board(tmp_path, loader_bytes, 64 << 10), tmp_path / "out", with_loader=True)
        assert macro(tmp_path / "out" / "mcupack_config.h", "MCUPACK_ALL_KERNELS") == all_kernels
        assert any("Not all kernels" in note for note in written.notes) != all_kernels
        assert ("armv7em_add" in (tmp_path / "out" / "runtime" / "mpk_held_kernels.h").read_text()) == has_sum
    for loader_bytes, slot_bytes, limit in (
        (8 << 10, 64 << 10, "before the slots"),
        (256 << 10, 8 << 10, "both flash"),
    ):
        with pytest.raises(DoesNotFitError, match=rf"(?s){limit}.*It fits without --with-loader"):
            api.export(model, small_board(tmp_path, loader_bytes, slot_bytes), tmp_path / "out", with_loader=True)


def test_drivers_that_do_not_suit_the_flash_are_left_out(files, tmp_path):
    board = tmp_path / "other.toml"
    board.write_text('version = 1\nextends = "nrf52840-dk"\nflash = { sectors = [{ size = "2K" }] }\n')
    written = api.export(files / "kws.tflite", board, tmp_path / "out", with_loader=True)
    assert any(note.startswith("Write the five") for note in written.notes)
    assert not list(tmp_path.glob("out/loader/*drivers*"))


def test_mistakes_with_several_models_are_named(tmp_path):
    export = ("export", MODEL, MODEL, "--target", "generic-m4", "-o", tmp_path)
    assert "would be called shapes" in mcupack(*export, status=2).err
    assert "once for each model" in mcupack(*export, "--name", "a", status=2).err
    assert "--via export" in mcupack("check", MODEL, MODEL, status=2).err
    assert "--via export" in mcupack("check", MODEL, "--with-loader", status=2).err
    with pytest.raises(InputError, match="layout is one of"):
        api.export(MODEL, "generic-m4", tmp_path, layout="make")
    assert not list(tmp_path.iterdir())
    mcupack(*export, "--name", "a", "--name", "b", "--layout", "ESP-IDF")
    assert (tmp_path / "a_image.h").exists() and (tmp_path / "b_image.h").exists()


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("esp32", 0x3FFB0000, 0x3FFDC200),
        ("esp32-s3", 0x3FC88000, 0x3FCDB700),
        ("esp32-c3", 0x3FC80000, 0x3FCCE710),
        ("esp32-c6", 0x40800000, 0x4086E610),
    ],
)
def test_an_esp32_has_only_the_ram_that_esp_idf_links_static_data_into(name, start, end):
    """The addresses are those of components/esp_system/ld/CHIP/memory.ld.in."""
    ram = load_target(name).memory.ram
    assert start < ram.start < ram.end <= end

"""Starts a board from every state that its flash passes through during a push."""

import ast
import zipfile
from pathlib import Path

import pytest

from packager.deploy.micropython.channel import ReplChannel
from tests.micropython.models import NEW, OLD
from tests.support.micropython import FAT, PREDICT, Board, answer, dense_model, request_for, unix_with

RELEASED_FILES = Path(__file__).parents[1] / "release" / "stored" / "micropython.zip"
# A boot.py that mounts the same disk again, and notes each sector that is written while the log exists.
LOG_WRITES = """
import emulated_board, os, vfs
vfs.mount(vfs.VfsPosix(), '/host')
class Logging(emulated_board.Disk):
    def writeblocks(self, block, data, offset=0):
        for start in range(0, len(data), 512):
            self.log.write(repr((block * 512 + start, bytes(data[start : start + 512]))) + '\\n')
        super().writeblocks(block, data, offset)
disk = Logging('/host{disk}', 512)
disk.log = open('/host{log}', 'a')
vfs.umount('/host')
emulated_board.mount(disk, vfs.VfsFat)
"""


def states_after_each_sector(board, push, log):
    board.write_file("boot.py", LOG_WRITES.format(disk=board.flash_files[0], log=log))
    disk, rom = board.flash_contents()
    push()
    states = {}
    for line in log.read_text().splitlines():
        at, sector = ast.literal_eval(line)
        disk = disk[:at] + sector + disk[at + len(sector) :]
        states[disk, rom] = None
    assert (disk, rom) == board.flash_contents()
    return list(states)


def assert_old_then_new(answers, old, new):
    olds = answers.count(old)
    assert 3 < olds < len(answers)
    assert answers == [old] * olds + [new] * (len(answers) - olds)


@pytest.mark.slow
def test_fat_keeps_a_model_and_its_labels_after_every_sector(tmp_path):
    """The board starts with the first release's files, so that the push replaces the module too."""
    zipfile.ZipFile(RELEASED_FILES).extractall(tmp_path / "lib" / "mcupack")
    request = request_for(OLD, "copied", labels=tuple("wxyz"))
    ask = "list(mcupack.load('copied').predict(list(range(12)))), mcupack.load('copied').label(0)"
    with Board(unix_with(98304, **FAT)) as board:
        board.mpremote("cp", "-r", tmp_path / "lib", ":")
        states = states_after_each_sector(board, lambda: board.push(request), tmp_path / "log")
        finished = board.our_files()
        answers = []
        recovered = set()
        for state in states:
            board.put_flash_contents(state)
            *answered, files = board.evaluate(f"({ask}, [(each[0], each[3]) for each in os.ilistdir('/lib/mcupack')])")
            answers.append(answered)
            shape = frozenset((name, size > 0) for name, size in files)
            if shape not in recovered:
                recovered.add(shape)
                board.push(request)
                assert board.evaluate(f"({ask}, sorted(os.listdir('/lib/mcupack')))") == (answer(OLD), "w", finished)
    assert_old_then_new(answers, [answer(dense_model()), "a"], [answer(OLD), "w"])


def states_after_each_command(board, push, monkeypatch):
    request = ReplChannel.request
    states = {}

    def noting(*arguments):
        value = request(*arguments)
        states[board.flash_contents()] = None
        return value

    with monkeypatch.context() as patch:
        patch.setattr(ReplChannel, "request", noting)
        push()
    return list(states)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "facts", "style"),
    [
        ("copied", "paged", {}, "blocks"),
        ("in-place", "in-place", {}, "blocks"),
        ("in-place", "in-place", FAT, "start"),
        ("copied", "in-place", {}, "ranges"),
        ("paged", "in-place", FAT, "start"),
    ],
)
def test_a_push_cut_at_any_command_leaves_the_old_model_or_the_new(old, new, facts, style, monkeypatch):
    request = request_for(NEW, weights=new)
    with Board(unix_with(romfs_bytes=65536, **facts), rom_style=style) as board:
        board.push(request_for(OLD, weights=old))
        states = states_after_each_command(board, lambda: board.push(request), monkeypatch)
        finished = board.our_files()
        answers = []
        for index, state in enumerate(states):
            board.put_flash_contents(state)
            answers.append(board.evaluate(PREDICT))
            if index % 3 == 2:
                board.push(request)
                assert board.our_files() == finished
    assert_old_then_new(answers, answer(OLD), answer(NEW))

"""Makes unix MicroPython a board: a filesystem in a file, perhaps a ROMFS, and a heap of an exact size."""

import builtins
import gc
import os
import sys

import ffi
import micropython
import uctypes
import vfs

ERASE_UNIT = 4096
WRITE_UNIT = 16
EINVAL = 22
PROT_READ = 1
MAP_SHARED = 1
SIGINT = 2
SIG_IGN = 1
# The requests of a block device's ioctl.
BLOCK_COUNT = 4
BLOCK_SIZE = 5
BLOCK_ERASE = 6
# Those of rom_ioctl.
ROM_COUNT = 1
ROM_PARTITION = 2
LEAST_HEAP_BYTES = 16384  # no model fits in this, but the host must be able to find that out
LATE_GARBAGE_BYTES = 768  # the most that is freed once boot() has returned: about 640, and what stale pointers held


class Disk:
    def __init__(self, path, block_bytes):
        self.file = open(path, "r+b")  # noqa: SIM115
        self.block_bytes = block_bytes
        self.blocks = os.stat(path)[6] // block_bytes

    def readblocks(self, block, data, offset=0):
        self.file.seek(block * self.block_bytes + offset)
        self.file.readinto(data)

    def writeblocks(self, block, data, offset=0):
        self.file.seek(block * self.block_bytes + offset)
        self.file.write(data)

    def ioctl(self, request, argument):
        if request == BLOCK_COUNT:
            return self.blocks
        return self.block_bytes if request == BLOCK_SIZE else 0


class Rom:
    """Flash, mapped read-only outside the heap. It refuses a write that is misaligned or not to erased bytes."""

    def __init__(self, path, size):
        self.file = open(path, "r+b")  # noqa: SIM115
        mmap = ffi.open(None).func("p", "mmap", "pLiiil")
        address = mmap(None, size, PROT_READ, MAP_SHARED, self.file.fileno(), 0)
        self.view = memoryview(uctypes.bytearray_at(address, size))
        self.erased = b"\xff" * ERASE_UNIT

    def erase(self, start, length):
        if start % ERASE_UNIT or start + length > len(self.view):
            return -EINVAL
        self.file.seek(start)
        for _ in range(0, length, ERASE_UNIT):
            self.file.write(self.erased)
        return WRITE_UNIT

    def write(self, start, data):
        end = start + len(data)
        if start % WRITE_UNIT or end % WRITE_UNIT or end > len(self.view) or min(self.view[start:end]) != 0xFF:
            return -EINVAL
        self.file.seek(start)
        self.file.write(data)
        return 0

    def ioctl(self, request, *arguments):
        if request == ROM_COUNT:
            return 1
        if request == ROM_PARTITION and arguments[0] == 0:
            return RomBlocks(self.view)
        return -EINVAL


class RomBlocks(memoryview):
    def writeblocks(self, block, data, offset):
        if offset + len(data) > ERASE_UNIT or rom.write(block * ERASE_UNIT + offset, data):
            raise OSError(EINVAL)

    def ioctl(self, request, argument):
        if request == BLOCK_ERASE:
            return min(0, rom.erase(argument * ERASE_UNIT, ERASE_UNIT))
        return len(rom.view) // ERASE_UNIT if request == BLOCK_COUNT else ERASE_UNIT


class Module:
    pass


def replace_module(name, built_in):
    """Returns a copy that programs import in its place, and that can be changed."""
    module = sys.modules[name] = Module()
    for member in dir(built_in):
        if not member.startswith("_"):
            setattr(module, member, getattr(built_in, member))
    return module


def mend_kbd_intr():
    """On a board, kbd_intr(-1) makes Ctrl-C do nothing. In the unix port it would make SIGINT end the process."""
    signal = ffi.open(None).func("p", "signal", "ip")

    def kbd_intr(character):
        if character == -1:
            signal(SIGINT, SIG_IGN)
        else:
            micropython.kbd_intr(character)

    replace_module("micropython", micropython).kbd_intr = kbd_intr


def mount(disk, filesystem):
    vfs.umount("/")
    try:
        vfs.mount(filesystem(disk), "/")
    except OSError:
        filesystem.mkfs(disk)
        vfs.mount(filesystem(disk), "/")
    os.chdir("/")
    sys.path[:] = ["", ".frozen", "/lib"]


def mount_rom():
    replace_module("vfs", vfs).rom_ioctl = rom.ioctl
    try:
        vfs.mount(vfs.VfsRom(rom.view), "/rom")
        sys.path[2:2] = ["/rom", "/rom/lib"]
    except OSError:
        pass


def leave_free(board, heap_bytes):
    """Fills the heap but for one block. Clearing a list frees it at once, whatever still points to it."""
    gc.collect()
    board.kept = [0] * ((max(heap_bytes, LEAST_HEAP_BYTES) - LATE_GARBAGE_BYTES) // 8)
    try:
        while True:
            board.ballast = (board.ballast,)
    except MemoryError:
        board.kept.clear()


def boot(start_files, *, folder, target, arch, heap_bytes, is_fat):
    global rom
    rom_bytes = os.stat(folder + "/rom")[6]
    rom = Rom(folder + "/rom", rom_bytes) if rom_bytes else None
    if is_fat:
        mount(Disk(folder + "/disk", 512), vfs.VfsFat)
    else:
        mount(Disk(folder + "/disk", ERASE_UNIT), vfs.VfsLfs2)
    if rom:
        mount_rom()
    mend_kbd_intr()
    board = sys.modules["_emulated"] = Module()
    board.facts = target, arch, heap_bytes  # for the host
    # All that is needed once the heap is full is allocated first.
    board.ballast = None
    board.kept = None
    board.files = [file for file in start_files if file in os.listdir()]
    leave_free(board, heap_bytes)
    sys.stdout.write("\0")  # tells the relay that the board is up
    for file in board.files:
        builtins.execfile(file, __import__("__main__").__dict__)

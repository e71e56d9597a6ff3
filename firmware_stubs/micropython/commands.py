"""What the host has a board do. It sends each function when it first needs it, with those that it calls.

A function is compiled on the board's heap, so each is short and imports what it uses. It returns bytes, or a value
that has a literal, of no more than about a kilobyte.
"""

output = None  # the file that is being written
model = None  # the loaded model
trial_image = None
trial_memory = None


# What the board is


def identify():
    """Runs on any MicroPython, however old."""
    import sys

    missing = []
    for name in ("binascii", "deflate", "hashlib", "uctypes"):
        try:
            __import__(name)
        except ImportError:
            missing.append(name)
    about = sys.implementation
    machine = getattr(about, "_machine", sys.platform)
    return about.version[:3], machine, sys.platform, getattr(about, "_mpy", 0), missing


def free_heap():
    import gc

    gc.collect()
    return gc.mem_free()


def largest_block():
    """Found by bisection, since an ESP32 counts heap that it has yet to claim, in pieces."""
    import gc
    import io

    import micropython

    # Each try clears its block, which adds up to seconds in PSRAM. The host asks for the prompt meanwhile.
    micropython.kbd_intr(-1)
    gc.collect()
    fits = 0
    too_large = gc.mem_free() + 1
    while too_large - fits > 16:
        size = (fits + too_large) // 2
        try:
            io.BytesIO(size).close()  # closing frees it at once, whatever stale pointers the collector would find
            fits = size
        except MemoryError:
            too_large = size
    return fits


def arm_core():
    """The core's part number, and whether it has DSP and Helium instructions."""
    from machine import mem32

    part = (mem32[0xE000ED00] >> 4) & 0xFFF  # CPUID
    if part in (0xC20, 0xC21, 0xC60, 0xD20):  # the Cortex-M0, M1, M0+ and M23 lack the registers below
        return part, False, False
    has_dsp = (mem32[0xE000ED6C] >> 4) & 0xF >= 3  # ID_ISAR3's field SIMD
    is_after_m33 = part > 0xD21
    return part, has_dsp, has_dsp and is_after_m33 and (mem32[0xE000EF44] >> 8) & 0xF == 2  # MVFR1's field MVE


def watchdog_has_fired():
    try:
        import machine

        return machine.reset_cause() == machine.WDT_RESET
    except (ImportError, AttributeError):
        return False


# Files


def library():
    """Where a program finds modules."""
    import os
    import sys

    for entry in sys.path:
        if entry.endswith("/lib") and not entry.startswith("/rom"):
            return entry
    return os.getcwd().rstrip("/")


def filesystem_space(folder):
    """The size of a block, all blocks and the free ones; zeros where no filesystem holds the folder."""
    import os

    while True:
        try:
            facts = os.statvfs(folder or "/")
            return facts[0], facts[2], facts[3]
        except OSError:
            if not folder:
                return 0, 0, 0
            folder = folder.rpartition("/")[0]


def list_files(folder, first, count):
    """Names and sizes, a few at a time, so that a long list costs no heap."""
    import os

    entries = []
    try:
        for index, entry in enumerate(os.ilistdir(folder)):
            if first <= index < first + count:
                entries.append((entry[0], os.stat(folder + "/" + entry[0])[6]))
    except OSError:
        pass
    return entries


def exists(path):
    import os

    try:
        os.stat(path)
    except OSError:
        return False
    return True


def make_folders(path):
    import os

    if path and not exists(path):
        make_folders(path.rpartition("/")[0])
        os.mkdir(path)


def first_line(path):
    with open(path, "rb") as file:
        return file.readline(256)


def read_file(path, start, count):
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(count)


def hash_file(path, start, left):
    import hashlib

    digest = hashlib.sha256()
    piece = bytearray(256)
    with open(path, "rb") as file:
        file.seek(start)
        while True:
            count = file.readinto(piece, min(left, 256))
            if not count:
                return digest.digest()
            digest.update(piece if count == 256 else piece[:count])
            left -= count


def open_output(path, mode):
    global output
    output = open(path, mode)  # noqa: SIM115


def inflate(data):
    import io

    import deflate

    return deflate.DeflateIO(io.BytesIO(data), deflate.RAW, 10).read()


def put(data):
    if output.write(data) != len(data):  # FAT tells of a full disk only by writing less
        raise OSError(28)  # ENOSPC


def copy_file(source, copy):
    """The copy is closed only once it is whole. Until then it is empty on FAT, and as it was on littlefs."""
    open_output(copy, "wb")
    with open(source, "rb") as file:
        while piece := file.read(256):
            put(piece)
    output.close()


# The ROMFS partition. It is a block device on some boards, and on others memory that rom_ioctl writes. Requests stand
# as numbers, since a name would cost heap:
#
#   rom_ioctl         1 count the partitions    2 give one    3 erase    4 write    6 give the erase unit
#   a block device    4 count the blocks        5 give their size        6 erase one


def rom_geometry():
    """Its size, its erase unit, which is 0 where it can be erased only from its start, and which kind it is."""
    try:
        from vfs import rom_ioctl
    except ImportError:
        return 0, 0, False
    if rom_ioctl(1) < 1:
        return 0, 0, False
    partition = rom_ioctl(2, 0)
    if hasattr(partition, "ioctl"):
        unit = partition.ioctl(5, 0)
        return partition.ioctl(4, 0) * unit, unit, True
    unit = rom_ioctl(6, 0)
    return len(partition), unit if 0 < unit < len(partition) else 0, False


def rom_view(start, end):
    from vfs import rom_ioctl

    return memoryview(rom_ioctl(2, 0))[start:end]


def rom_read(start, end):
    return bytes(rom_view(start, end))


def rom_hash(start, end):
    import hashlib

    return hashlib.sha256(rom_view(start, end)).digest()


def rom_put(start, end):
    put(rom_view(start, end))


def rom_is_blank(start, padding_end, end):
    """Whether it is all ones, as erased flash is, or all zeros. The padding may hold both."""
    if any(0 < byte < 0xFF for byte in rom_view(start, padding_end)):
        return False
    view = rom_view(padding_end, end)
    return not view or (view[0] in (0, 0xFF) and view[1:] == view[:-1])  # each byte equals the next


def rom_erase(start, end, unit):
    from vfs import rom_ioctl

    partition = rom_ioctl(2, 0)
    if hasattr(partition, "ioctl"):
        result = min(partition.ioctl(6, at // unit) or 0 for at in range(start, end, unit))
    elif unit:
        result = rom_ioctl(3, 0, start, end - start)
    else:
        result = rom_ioctl(3, 0, end)
    if result < 0:
        raise OSError(-result)


def rom_write(at, unit, data):
    from vfs import rom_ioctl

    partition = rom_ioctl(2, 0)
    if hasattr(partition, "ioctl"):
        result = partition.writeblocks(at // unit, data, at % unit) or 0
    else:
        result = rom_ioctl(4, 0, at, data)
    if result < 0:
        raise OSError(-result)


def rom_restore(path, end, unit):
    """Rewrites the start of the partition from a file, header last, in one command that the host cannot cut."""
    piece = bytearray(256)
    with open(path, "rb") as file:
        rom_erase(0, end, unit)
        for at in reversed(range(0, file.seek(0, 2), 256)):
            file.seek(at)
            file.readinto(piece)
            rom_write(at, unit, piece)


# Models. The board's module may be that of any release.


def import_compactly(name):
    """As mcupack.py imports native code, and for the same reason."""
    import gc

    threshold = getattr(gc, "threshold", lambda *amount: None)  # the SAMD port has none
    before = threshold()
    threshold(free_heap() // 64)
    try:
        return __import__(name)
    finally:
        threshold(before)


def load_by_name(name):
    global model
    model = import_compactly("mcupack").load(name)


def load_by_manifest(folder, manifest):
    global model
    model = import_compactly("mcupack").Model(folder, manifest)


def write_input(index, start, data):
    model.inputs[index].raw[start : start + len(data)] = data


def push_readings(typecode, data):
    from array import array

    return model.push(array(typecode, data))


def write_arena(start, data):
    model._held[1][start : start + len(data)] = data


def feed_bytes(phase, data):
    return model._feed(model, phase, data)


def time_steps(operation, count):
    """Runs the next steps. Returns their microseconds, with those of reading their pages."""
    from time import ticks_diff, ticks_us

    start = ticks_us()
    while count:
        wanted = model._call(operation)
        if wanted:
            model._read_page(wanted)
        else:
            count -= 1
    return ticks_diff(ticks_us(), start)


# A model on trial, in RAM alone


def open_in_ram(size):
    """Leaves a gap before the file for the code that is loaded from it, so that closing the file leaves no hole."""
    global output
    import io
    import struct

    free_heap()
    gap = [0] * (size // struct.calcsize("P"))
    output = io.BytesIO(size)
    gap.clear()


def import_from_ram(name):
    """MicroPython imports an .mpy only from a filesystem, so for a moment the output is one file of its own."""
    import os
    import sys

    free_heap()  # so that what is imported fills the lowest holes

    class OneFile:
        def mount(self, *options):
            pass

        def umount(self):
            pass

        def stat(self, path):
            if path != "/" + name + ".mpy":
                raise OSError(2)  # ENOENT
            return (0x8000,) * 10  # a regular file

        def open(self, path, mode):
            return output

    vfs = os if hasattr(os, "mount") else __import__("vfs")
    output.seek(0)
    vfs.mount(OneFile(), "/trial")
    sys.path.insert(0, "/trial")
    import_compactly(name)
    sys.path.pop(0)
    vfs.umount("/trial")


def reserve_trial(image_bytes, memory_bytes):
    global trial_image, trial_memory
    free_heap()
    trial_image = bytearray(image_bytes)
    trial_memory = bytearray(memory_bytes)


def write_trial_image(start, data):
    trial_image[start : start + len(data)] = data


def load_trial():
    global model
    import trial_module
    import trial_native

    model = object.__new__(trial_module.Model)
    model._open(trial_native, trial_image, trial_memory, bytearray())

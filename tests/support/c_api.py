"""The calls of mcupack.h in this process, through ctypes."""

import ctypes
from ctypes import POINTER, Structure, byref, c_char_p, c_float, c_int, c_int32, c_uint16, c_uint32, c_void_p

import numpy as np

from packager.reference.answers import TopClass
from packager.reference.objects import FoundObject
from tests.support.host import shared_library

# Values of mcupack_status. Users' programs hold them, so they are stated here and not read from the header.
OK = 0
MALFORMED = 7
NO_NEW_INPUT = 11
WRONG_TENSOR = 12
OUT_OF_RANGE = 13
NO_ANSWER = 14
NEEDS_PUSH = 15
NEEDS_ROWS = 16
NEEDS_IMAGE_SCALE = 17
NEEDS_FEED_ROWS = 18
UNKNOWN_FORMAT = 19
WRONG_SIZE = 20
NO_FRAME = 21
TOO_MANY_ROWS = 22
MID_FRAME = 23


class CTensor(Structure):
    _fields_ = (
        ("type", c_int),
        ("rank", c_uint32),
        ("shape", POINTER(c_uint32)),
        ("elements", c_uint32),
        ("scale", c_float),
        ("zero_point", c_int32),
    )


class CClass(Structure):
    _fields_ = (("index", c_uint32), ("label", c_char_p), ("score", c_float))


class CObject(Structure):
    _fields_ = (*CClass._fields_, *((name, c_uint16) for name in ("x", "y", "width", "height")))


class CModel:
    def __init__(self, library, address, keep=()):
        self.library = library
        self.address = c_void_p(address)
        self._keep = keep

    def call(self, name, *arguments, returns=c_int):
        """Calls mcupack_NAME with this model."""
        function = getattr(self.library, f"mcupack_{name}")
        function.restype = returns
        return function(self.address, *arguments)

    def _texts(self, name):
        texts = []
        while (text := self.call(name, len(texts), returns=c_char_p)) is not None:
            texts.append(text.decode())
        return texts

    def labels(self):
        return self._texts("label")

    def feature_names(self):
        return self._texts("feature_name")

    def describe(self, role, index):
        tensor = CTensor()
        return tensor if self.call(f"describe_{role}", index, byref(tensor)) == OK else None

    def view(self, role, index):
        """The bytes of an "input" or an "output", where they lie in the arena."""
        size = c_uint32()
        address = self.call(role, index, byref(size), returns=c_void_p)
        return np.frombuffer((ctypes.c_uint8 * size.value).from_address(address), np.uint8)

    def write(self, arrays):
        for index, array in enumerate(arrays):
            self.view("input", index)[:] = np.frombuffer(array.tobytes(), np.uint8)

    def stored_input(self, dtype):
        return self.view("input", 0).view(dtype).copy()

    def stored_output(self, dtype, index=0):
        return self.view("output", index).view(dtype).copy()

    def set_real(self, values, index=0):
        floats = np.ascontiguousarray(values, np.float32)
        return self.call("set_real", index, c_void_p(floats.ctypes.data), floats.size)

    def get_real(self, count, index=0):
        floats = np.zeros(count, np.float32)
        return floats if self.call("get_real", index, c_void_p(floats.ctypes.data), count) == OK else None

    def run(self):
        self.call("run", returns=None)

    def top(self):
        best = CClass()
        if self.call("top", byref(best)) == NO_ANSWER:
            return None
        return TopClass(best.index, best.label and best.label.decode(), best.score)

    def objects(self, width=0, height=0, most=50):
        found = (CObject * most)()
        return [
            FoundObject(it.index, it.label and it.label.decode(), it.score, it.x, it.y, it.width, it.height)
            for it in found[: self.call("objects", width, height, found, most)]
        ]


def try_opening(data, arena_bytes, on_noise=False):
    """Returns the status, and the model. Its arena starts as zeros, or as noise."""
    library = ctypes.CDLL(shared_library())
    image = np.frombuffer(data + bytes(-len(data) % 8), np.uint64).copy()
    arena = np.zeros(arena_bytes // 8 + 1, np.uint64)
    if on_noise:
        arena.view(np.uint8)[:arena_bytes] = np.frombuffer(np.random.default_rng(0).bytes(arena_bytes), np.uint8)
    model = c_void_p()
    addresses = [c_void_p(array.ctypes.data) for array in (image, arena)]
    status = library.mcupack_open(addresses[0], len(data), addresses[1], arena_bytes, byref(model))
    return status, CModel(library, model.value, keep=(image, arena))


def open_in_c(image, on_noise=False):
    status, model = try_opening(image.data, image.arena_bytes, on_noise)
    assert status == OK
    return model

"""The runtime's C API in this process, used as a program that follows the manual uses it."""

import ctypes

import numpy as np

from tests.support.host import shared_library

OK = 0
NO_NEW_INPUT = 11


class OpenModel:
    """`inputs` are arrays over the arena, fetched once. The arena starts as noise."""

    def __init__(self, image):
        self._runtime = ctypes.CDLL(shared_library())
        self._image = _aligned(image.data)
        self._arena = _aligned(np.random.default_rng(0).bytes(image.arena_bytes))
        self._model = ctypes.c_void_p()
        addresses = [ctypes.c_void_p(array.ctypes.data) for array in (self._image, self._arena)]
        status = self._runtime.mcupack_open(
            addresses[0], len(image.data), addresses[1], image.arena_bytes, ctypes.byref(self._model)
        )
        assert status == OK
        self.inputs = self._views(self._runtime.mcupack_input, image.inputs)
        self._outputs = self._views(self._runtime.mcupack_output, image.outputs)

    def _views(self, find, tensors):
        find.restype = ctypes.c_void_p
        offsets = [find(self._model, index, None) - self._arena.ctypes.data for index in range(len(tensors))]
        return [np.frombuffer(self._arena, it.dtype, it.size, at) for it, at in zip(tensors, offsets, strict=True)]

    def write(self, arrays):
        for view, array in zip(self.inputs, arrays, strict=True):
            view[:] = np.ravel(array)

    def run(self):
        """Returns the bytes of each output."""
        self._runtime.mcupack_run(self._model)
        return [output.tobytes() for output in self._outputs]

    def check_inputs(self):
        return self._runtime.mcupack_check_inputs(self._model)

    def self_test(self):
        return self._runtime.mcupack_self_test(self._model)


def _aligned(data):
    array = np.zeros(len(data) // 8 + 1, np.uint64).view(np.uint8)
    array[: len(data)] = np.frombuffer(data, np.uint8)
    return array

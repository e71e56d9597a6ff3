"""A model in the C runtime, used as a program that follows the manual uses it."""

import numpy as np

from tests.support.c_api import open_in_c


class OpenModel:
    """`inputs` are arrays over the arena, fetched once. The arena starts as noise."""

    def __init__(self, image):
        self._model = open_in_c(image, on_noise=True)
        self.inputs = [self._model.view("input", index).view(each.dtype) for index, each in enumerate(image.inputs)]
        self._outputs = [self._model.view("output", index) for index in range(len(image.outputs))]

    def write(self, arrays):
        for view, array in zip(self.inputs, arrays, strict=True):
            view[:] = np.ravel(array)

    def run(self):
        """Returns the bytes of each output."""
        self._model.run()
        return [output.tobytes() for output in self._outputs]

    def check_inputs(self):
        return self._model.call("check_inputs")

    def self_test(self):
        return self._model.call("self_test")

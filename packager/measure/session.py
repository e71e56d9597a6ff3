"""A model that a board holds and has selected."""

from dataclasses import dataclass

import numpy as np

from packager.device.arena import read_outputs
from packager.device.board import Link
from packager.errors import MismatchError
from packager.fit.verdict import Weights
from packager.graph.fixed_point import dequantize
from packager.graph.model import Array
from packager.image.deployable import Deployable
from packager.image.reader import Image
from packager.model.source import Source
from packager.plan.plan import Plan


@dataclass(frozen=True)
class Session:
    link: Link
    source: Source
    deployable: Deployable
    weights: Weights

    @property
    def image(self) -> Image:
        return self.deployable.image

    @property
    def plan(self) -> Plan | None:
        """None where the user gave a packed image."""
        return self.deployable.plan

    def reset(self) -> None:
        if len(self.image.records["states"]):
            self.link.reset_state()

    def infer(self, inputs: list[Array]) -> list[Array]:
        """For a stream, the one input is the steps that complete its next result."""
        if self.image.meaning.stream:
            results = self._next_result(inputs[0])
        else:
            results = self.link.infer([array.tobytes() for array in inputs])
        return [
            np.frombuffer(data, tensor.dtype).reshape(tensor.shape)
            for data, tensor in zip(results, self.image.outputs, strict=True)
        ]

    def push(self, stored: Array) -> int:
        """The board's `push` takes real values. Those that stored ones stand for convert back to the very same."""
        stream = self.image.meaning.stream
        assert stream is not None, "only a stream is pushed to"
        readings = stored if stream.is_audio else dequantize(stored, self.image.inputs[0])
        return self.link.push_readings(readings.ravel())

    def _next_result(self, steps: Array) -> list[bytes]:
        results = self.push(steps)
        if results != 1:
            raise MismatchError(f"The board's `push` gave {results} results for steps that complete one.")
        return read_outputs(self.image, self.link.read_arena)

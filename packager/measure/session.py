"""A model that a board holds and has selected."""

from dataclasses import dataclass

import numpy as np

from packager.device.board import Link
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
        results = self.link.infer([array.tobytes() for array in inputs])
        return [
            np.frombuffer(data, tensor.dtype).reshape(tensor.shape)
            for data, tensor in zip(results, self.image.outputs, strict=True)
        ]

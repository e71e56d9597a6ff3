"""A model that a board holds and has selected."""

from dataclasses import dataclass

import numpy as np

from packager.device.board import Link
from packager.fit.verdict import Verdict
from packager.graph.model import Array
from packager.image.reader import Image
from packager.model.source import Source
from packager.plan.plan import Plan


@dataclass(frozen=True)
class Session:
    link: Link
    source: Source
    verdict: Verdict
    image: Image

    @property
    def plan(self) -> Plan | None:
        """None where the user gave a packed image."""
        return self.verdict.plan if isinstance(self.verdict.plan, Plan) else None

    def reset(self) -> None:
        if len(self.image.records["states"]):
            self.link.reset_state()

    def infer(self, inputs: list[Array]) -> list[Array]:
        results = zip(self.link.infer([array.tobytes() for array in inputs]), self.image.outputs, strict=True)
        return [np.frombuffer(data, port.dtype).reshape(port.shape) for data, port in results]

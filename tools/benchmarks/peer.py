"""The figures of TFLite Micro with CMSIS-NN. peer.toml has them, with their method."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PeerFigures:
    instructions: int
    arena_bytes: int
    code_bytes: int | None = None
    tflite_bytes: int | None = None
    build: str = ""


@functools.cache
def peer_figures(target: str, case: str) -> PeerFigures | None:
    """None where the peer was not measured."""
    recorded = tomllib.loads(Path(__file__).with_name("peer.toml").read_text("utf-8"))
    figures = recorded.get(target, {}).get(case)
    return PeerFigures(**figures) if figures else None

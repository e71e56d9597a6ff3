"""The decision that follows a wake word's network."""

from dataclasses import replace

import numpy as np

from packager.graph.audio import WakeWordRule
from packager.graph.editing import copy_graph
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators.audio import FIRST_SCORE
from packager.reference.audio import follow_score


def with_decision(graph: Graph, rule: WakeWordRule) -> Graph:
    """The same scores come out, through a WAKE_WORD."""
    graph = copy_graph(graph)
    (output,) = graph.outputs
    result = replace(output)
    output.name += "/score"
    state = Tensor("wake_word/state", (FIRST_SCORE + rule.length,), "int32", is_state=True)
    options = {"threshold": rule.threshold, "pause": rule.pause}
    decision = Operator("WAKE_WORD", "wake_word", [output, state], [result], options)
    return replace(graph, outputs=[result], operators=[*graph.operators, decision])


def firing_results(rule: WakeWordRule, scores: Array) -> list[int]:
    """Which of one recording's results make `heard` count, from the stored scores."""
    state = np.zeros(FIRST_SCORE + rule.length, np.int64)
    return [
        index
        for index, score in enumerate(scores.ravel().tolist())
        if follow_score(state, score, threshold=rule.threshold, pause=rule.pause)
    ]


def word_of(labels: tuple[str, ...]) -> str:
    """Of two labels for one score, the second is that of a high score."""
    return labels[-1] if labels else "wake word"

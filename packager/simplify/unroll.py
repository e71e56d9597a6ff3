"""Writes RECURRENT out step by step in standard operators, for interpreters other than mcupack's."""

from functools import partial

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators.recurrent import HARD_SIGMOID_SLOPES
from packager.simplify.editing import copy_graph, remove_dead_operators, values


def unroll_recurrent(prepared: Graph) -> Graph:
    graph = copy_graph(prepared)
    build = Emitter()
    for op in graph.operators:
        if op.kind == "RECURRENT":
            with build.named(f"{op.name}/unrolled"):
                build.copy(_Unrolling(build, op).run(), op.output.shape)
            build.operators[-1].outputs = [op.output]
        else:
            build.operators.append(op)
    graph.operators = build.operators
    remove_dead_operators(graph)
    return graph


class _Unrolling:
    def __init__(self, build: Emitter, op: Operator) -> None:
        self._build, self._op = build, op
        self._units = op.input(2).shape[1]
        self._add, self._multiply = partial(build.emit, "ADD"), partial(build.emit, "MUL")
        self._activate = partial(self._apply, op.options["activation"])
        self._gate = partial(self._apply, op.options["recurrent_activation"])

    def run(self) -> Tensor:
        build, op = self._build, self._op
        _, steps, features = op.input(0).shape
        sequence = build.reshape(op.input(0), (steps, features))
        hidden = memory = Tensor(f"{op.name}/zeros", (1, self._units), "float32", data=np.zeros((1, self._units), "f4"))
        history = []
        for step in range(steps)[:: -1 if op.options["go_backwards"] else 1]:
            x = build.strided_slice(sequence, [slice(step, step + 1), slice(None)])
            fresh = build.emit("FULLY_CONNECTED", x, op.input(1), op.input(3))
            recalled = build.emit("FULLY_CONNECTED", hidden, op.input(2), op.input(4))
            if op.options["cell"] == "simple":
                hidden = self._activate(self._add(fresh, recalled))
            elif op.options["cell"] == "lstm":
                hidden, memory = self._lstm(self._add(fresh, recalled), memory)
            else:
                hidden = self._gru(fresh, recalled, hidden)
            history.append(hidden)
        return build.join(history, 0) if op.options["return_sequences"] else hidden

    def _part(self, gates: Tensor, index: int) -> Tensor:
        return self._build.strided_slice(gates, [slice(None), slice(index * self._units, (index + 1) * self._units)])

    def _lstm(self, sums: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep, emit = (self._gate(self._part(sums, index)) for index in (0, 1, 3))
        memory = self._add(self._multiply(keep, memory), self._multiply(admit, self._activate(self._part(sums, 2))))
        return self._multiply(emit, self._activate(memory)), memory

    def _gru(self, fresh: Tensor, recalled: Tensor, hidden: Tensor) -> Tensor:
        sums = self._add(fresh, recalled)
        keep, reset = (self._gate(self._part(sums, index)) for index in (0, 1))
        if self._op.options["reset_after"]:
            past = self._multiply(reset, self._part(recalled, 2))
        else:
            constants = (values(self._op.input(index))[-self._units :] for index in (2, 4))
            past = self._build.emit("FULLY_CONNECTED", self._multiply(reset, hidden), *constants)
        candidate = self._activate(self._add(self._part(fresh, 2), past))
        return self._add(candidate, self._multiply(keep, self._build.emit("SUB", hidden, candidate)))

    def _apply(self, name: str, x: Tensor) -> Tensor:
        if name in HARD_SIGMOID_SLOPES:
            sloped = self._multiply(x, np.array([6 * HARD_SIGMOID_SLOPES[name]]))
            clamped = self._add(sloped, np.array([3.0]), fused_activation_function="RELU6")
            return self._multiply(clamped, np.array([1 / 6]))
        return x if name == "linear" else self._build.emit({"sigmoid": "LOGISTIC"}.get(name, name.upper()), x)

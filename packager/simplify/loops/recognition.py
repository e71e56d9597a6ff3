"""Recognises the SCAN whose step is exactly the cell of a RECURRENT, which is faster and needs less memory.

It compares formulas with the equations in `graph.operators.recurrent`, and reads the weights off them. A step that
differs in anything stays a SCAN.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from packager.graph.editing import reshape
from packager.graph.emitter import Emitter
from packager.graph.model import Array, Operator, Tensor
from packager.graph.operators.recurrent import ACTIVATIONS
from packager.graph.operators.scan import ScanParts
from packager.simplify.loops.formulas import Formula, Formulas, Multiplicand, NoFormula, Product

_ROUNDING = 2e-7  # a hard sigmoid's constants, such as 6 and 1/6, are float32 and so cancel no better than this


@dataclass(frozen=True)
class _Gate:
    function: str
    kernel: Array
    feedback: Array
    input_bias: Array
    feedback_bias: Array


@dataclass(frozen=True)
class _FoundCell:
    kind: str
    gates: list[_Gate]  # in the order of RECURRENT
    activation: str
    gating: str = "sigmoid"
    reset_after: bool = False


def as_recurrent(scan: Operator) -> list[Operator] | None:
    """The operators that take its place, if it is such a cell."""
    parts = ScanParts.of(scan)
    if len(parts.rows) != 1 or len(parts.states) not in (1, 2):
        return None
    if any(tensor.dtype != "float32" for tensor in parts.step.inputs):
        return None
    try:
        formulas = Formulas(parts.step)
        next_states = [formulas.of(tensor) for tensor in parts.next_states]
        results = [formulas.of(tensor) for tensor in parts.results]
    except NoFormula:
        return None

    for order in itertools.permutations(range(len(parts.states))):  # the hidden state first
        states = [formulas.inputs[parts.states[index]] for index in order]
        following = [next_states[index] for index in order]
        cell = _CellMatcher(formulas.inputs[parts.rows[0]], states).cell(following)
        histories = results[: scan.options["histories"]]
        if cell and set(histories) <= {following[0]} and set(results) <= set(following):
            initial = [parts.initial_states[index] for index in order]
            return _operators(scan, cell, initial, taken=[following.index(result) for result in results])
    return None


def _operators(scan: Operator, cell: _FoundCell, initial: list[Tensor], taken: list[int]) -> list[Operator]:
    """`taken` says which state each result of the SCAN is."""
    steps = scan.options["steps"]
    histories = scan.options["histories"]
    emitter = Emitter(scan.name)
    x = emitter.reshape(scan.input(0), (1, steps, scan.input(0).size // steps))
    sequence, *final_states = emitter.emit_many(
        "RECURRENT",
        x,
        np.concatenate([gate.kernel for gate in cell.gates]),
        np.concatenate([gate.feedback for gate in cell.gates]),
        np.concatenate([gate.input_bias for gate in cell.gates]),
        np.concatenate([gate.feedback_bias for gate in cell.gates]),
        *(_as_row(emitter, state) for state in initial),
        count=1 + len(initial),
        cell=cell.kind,
        activation=cell.activation,
        recurrent_activation=cell.gating,
        reset_after=cell.reset_after,
        go_backwards=scan.options["go_backwards"],
        return_sequences=histories > 0,
        return_state=True,
    )
    emitter.operators[-1].name = scan.name
    sources = [sequence] * histories + [final_states[state] for state in taken[histories:]]
    copies = [reshape(scan.name, source, output) for source, output in zip(sources, scan.outputs, strict=True)]
    return emitter.operators + copies


def _as_row(emitter: Emitter, state: Tensor) -> Tensor:
    if state.is_constant:
        return Tensor.constant(state.name, state.values.reshape(1, -1))
    return emitter.reshape(state, (1, state.size))


def _products(formula: Formula, *numbers: float) -> list[Product] | None:
    """If it is a sum of products with just these numbers before them, which are given from the highest down."""
    if formula.weighted or formula.bias.any() or len(formula.scaled) != len(numbers):
        return None
    products = sorted(formula.scaled, key=lambda product: -formula.scaled[product])
    pairs = zip(products, numbers, strict=True)
    is_match = all(math.isclose(formula.scaled[product], number, rel_tol=_ROUNDING) for product, number in pairs)
    return products if is_match else None


def _beside(product: Product, known: Multiplicand) -> Multiplicand | None:
    """The other one of its two factors."""
    return next(iter(product - {known})) if len(product) == 2 and known in product else None


class _CellMatcher:
    def __init__(self, x: Multiplicand, states: list[Multiplicand]) -> None:
        self._x = frozenset({x})
        self._states = states
        self._hidden = frozenset(states[:1])

    def cell(self, following: list[Formula]) -> _FoundCell | None:
        if len(following) == 2:
            return self._lstm(*following)
        return self._simple(*following) or self._gru(*following)

    def _simple(self, hidden: Formula) -> _FoundCell | None:
        """f(...)"""
        match _products(hidden, 1):
            case [product] if len(product) == 1 and (gate := self._gate(next(iter(product)))):
                return _FoundCell("simple", [gate], gate.function)
        return None

    def _lstm(self, hidden: Formula, memory: Formula) -> _FoundCell | None:
        """keep * c + admit * candidate, and reveal * f(that)"""
        (output,) = _products(hidden, 1) or [frozenset()]
        squashed = next((factor for factor in output if factor.argument is memory), None)
        if squashed is None:
            return None
        reveal = self._gate(_beside(output, squashed))
        for kept, added in itertools.permutations(_products(memory, 1, 1) or [], 2):
            keep = self._gate(_beside(kept, self._states[1]))
            if not keep or not reveal or len(added) != 2:
                continue
            # The order of a set is not fixed, and two gates with one function may stand either way round.
            gates = sorted(filter(None, map(self._gate, added)), key=lambda gate: gate.kernel.tobytes())
            for admit, candidate in itertools.permutations(gates, 2):
                if admit.function == keep.function == reveal.function and candidate.function == squashed.function:
                    return _FoundCell("lstm", [admit, keep, candidate, reveal], candidate.function, keep.function)
        return None

    def _gru(self, hidden: Formula) -> _FoundCell | None:
        """keep * h + candidate - keep * candidate"""
        products = _products(hidden, 1, 1, -1)
        if products is None:
            return None
        alone, kept = sorted(products[:2], key=len)
        keeping = _beside(kept, self._states[0])
        keep = self._gate(keeping)
        if keep is None or len(alone) != 1 or products[2] != alone | {keeping}:
            return None
        (candidate,) = alone
        for reset_after, match in ((True, self._reset_after), (False, self._reset_before)):
            gates = match(candidate)
            if gates and gates[0].function == keep.function:
                return _FoundCell("gru", [keep, *gates], candidate.function, keep.function, reset_after)
        return None

    def _reset_after(self, candidate: Multiplicand) -> list[_Gate] | None:
        """f(kernel x + bias + reset * (feedback h + bias)). It gives the reset gate and the candidate's."""
        sums = candidate.argument
        if sums is None or sums.weighted.keys() != {self._x} or candidate.function not in ACTIVATIONS:
            return None
        (product,) = _products(Formula(np.zeros(1), scaled=sums.scaled), 1) or [frozenset()]
        for factor in product:
            recalled = factor.argument
            if factor.function != "linear" or recalled is None or recalled.scaled:
                continue
            if recalled.weighted.keys() == {self._hidden} and (reset := self._gate(_beside(product, factor))):
                weights = (sums.weighted[self._x], recalled.weighted[self._hidden])
                return [reset, _Gate(candidate.function, *weights, input_bias=sums.bias, feedback_bias=recalled.bias)]
        return None

    def _reset_before(self, candidate: Multiplicand) -> list[_Gate] | None:
        """f(kernel x + feedback (reset * h) + bias)"""
        for product in candidate.argument.weighted if candidate.argument else ():
            reset = self._gate(_beside(product, self._states[0]))
            own = self._gate(candidate, past=product)
            if reset and own:
                return [reset, own]
        return None

    def _gate(self, factor: Multiplicand | None, past: Product | None = None) -> _Gate | None:
        """An activation of kernel x + feedback h + bias, or of the same with `past` in place of h."""
        past = past or self._hidden
        if factor is None or factor.argument is None or factor.function not in ACTIVATIONS:
            return None
        sums = factor.argument
        if sums.scaled or sums.weighted.keys() != {self._x, past}:
            return None
        return _Gate(factor.function, sums.weighted[self._x], sums.weighted[past], sums.bias, np.zeros_like(sums.bias))

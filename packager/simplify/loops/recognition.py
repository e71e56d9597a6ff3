"""Recognises the SCAN whose step is exactly the cell of a RECURRENT, which is faster and needs less memory.

It compares formulas with the equations in `graph.operators.recurrent`, and reads the weights off them. A step that
differs in anything stays a SCAN.
"""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from packager.graph.cells import is_zero
from packager.graph.editing import reshape
from packager.graph.emitter import Emitter
from packager.graph.model import Array, Operator, Tensor
from packager.graph.operators.recurrent import ACTIVATIONS
from packager.graph.operators.scan import ScanParts
from packager.simplify.loops.formulas import Formula, Formulas, Multiplicand, NoFormula, Product

_MOST_STATES = 3  # those of an LSTM, and its last output
_NO_SOURCE = -1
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


@dataclass(frozen=True)
class _Outcome:
    """What a step gives."""

    states: list[Formula]
    results: list[Formula]

    @classmethod
    def of(cls, parts: ScanParts, inputs: dict[Tensor, Formula]) -> "_Outcome":
        formulas = Formulas(parts.step, inputs)
        return cls([formulas.of(tensor) for tensor in parts.next_states], [formulas.of(each) for each in parts.results])


@dataclass(frozen=True)
class _Recognised:
    cell: _FoundCell
    sequence: Tensor
    mask: Tensor | None
    initial_states: list[Tensor]
    zero_output: bool
    sources: list[int]  # for each result of the SCAN, the position of the same among those of RECURRENT


def as_recurrent(scan: Operator, truths: Collection[Tensor]) -> list[Operator] | None:
    """The operators that take its place, if it is such a cell. `truths` are its sequences that hold only 0 and 1."""
    try:
        found = _recognise(scan, truths)
    except NoFormula:
        return None
    return _operators(scan, found) if found else None


def _recognise(scan: Operator, truths: Collection[Tensor]) -> _Recognised | None:
    """A step with a mask is worked out twice: for a 1, where it must be the cell, and for a 0, where it must rest."""
    parts = ScanParts.of(scan)
    sequences = dict(zip(parts.rows, parts.sequences, strict=True))
    masks = [row for row in parts.rows if row.size == 1 and sequences[row] in truths][: len(parts.rows) - 1]
    data = [tensor for tensor in parts.step.inputs if tensor not in masks]
    if len(parts.rows) != len(masks) + 1 or len(masks) > 1 or not 0 < len(parts.states) <= _MOST_STATES:
        return None
    if any(tensor.dtype != "float32" for tensor in data):
        return None
    factors = {tensor: Multiplicand("input") for tensor in data}
    given = {tensor: Formula.of(factor, tensor.size) for tensor, factor in factors.items()}
    working = _Outcome.of(parts, given | {mask: Formula(np.ones(1)) for mask in masks})
    resting = _Outcome.of(parts, given | {mask: Formula(np.zeros(1)) for mask in masks}) if masks else None
    before = [given[state] for state in parts.states]
    if resting and (resting.states != before or not all(map(is_zero, parts.initial_states))):
        return None

    indexes = range(len(parts.states))
    for order in (*itertools.permutations(indexes, 1), *itertools.permutations(indexes, 2)):  # the hidden state first
        own = [working.states[index] for index in order]
        cell = _CellMatcher(factors[data[0]], [factors[parts.states[index]] for index in order]).cell(own)
        # With a mask, Keras also keeps the last output. As both start from zero, that is the hidden state again.
        others = [working.states[index] for index in indexes if index not in order]
        if cell is None or any(resting is None or other is not own[0] for other in others):
            continue
        sources = [_source(scan, index, working, resting, before, own) for index in range(len(scan.outputs))]
        zeroed = {resting.results[index].number == 0 for index, source in enumerate(sources) if resting and source == 0}
        if _NO_SOURCE not in sources and len(zeroed) <= 1:
            mask = sequences[masks[0]] if masks else None
            initial = [parts.initial_states[index] for index in order]
            return _Recognised(cell, sequences[data[0]], mask, initial, zero_output=True in zeroed, sources=sources)
    return None


def _source(
    scan: Operator, index: int, working: _Outcome, resting: _Outcome | None, before: list[Formula], own: list[Formula]
) -> int:
    """Which result of RECURRENT one of the SCAN's is: 0 for the output, and then the final states."""
    result = working.results[index]
    is_history = index < scan.options["histories"]
    # In a masked step, it must be the state that it otherwise is the next value of; or for the output, zero.
    kept = [state for state, following in zip(before, working.states, strict=True) if following is result]
    if result in own and (resting is None or resting.results[index] in kept):
        if not is_history:
            return 1 + own.index(result)
        return 0 if result is own[0] else _NO_SOURCE
    is_output = result is own[0] and (is_history or not scan.options["histories"])
    return 0 if is_output and resting and resting.results[index].number == 0 else _NO_SOURCE


def _operators(scan: Operator, found: _Recognised) -> list[Operator]:
    steps = scan.options["steps"]
    cell = found.cell
    emitter = Emitter(scan.name)
    x = emitter.reshape(found.sequence, (1, steps, found.sequence.size // steps))
    optional: list[Tensor | None] = [_as_row(emitter, state) for state in found.initial_states]
    if found.mask:
        optional = [None, None, emitter.real(emitter.reshape(found.mask, (1, steps)))]
    results = emitter.emit_many(
        "RECURRENT",
        x,
        np.concatenate([gate.kernel for gate in cell.gates]),
        np.concatenate([gate.feedback for gate in cell.gates]),
        np.concatenate([gate.input_bias for gate in cell.gates]),
        np.concatenate([gate.feedback_bias for gate in cell.gates]),
        *optional,
        count=1 + len(found.initial_states),
        cell=cell.kind,
        activation=cell.activation,
        recurrent_activation=cell.gating,
        reset_after=cell.reset_after,
        go_backwards=scan.options["go_backwards"],
        return_sequences=scan.options["histories"] > 0,
        return_state=True,
        zero_output_for_mask=found.zero_output,
    )
    emitter.operators[-1].name = scan.name
    pairs = zip(found.sources, scan.outputs, strict=True)
    return emitter.operators + [reshape(scan.name, results[source], output) for source, output in pairs]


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

"""The emitter, the editor and the frame of a pass."""

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.graph.editing import GraphEditor
from packager.graph.emitter import Emitter
from packager.graph.model import Quantization, Tensor
from packager.graph.passes import graph_pass, in_order, nothing_dead, remove_dead_operators
from packager.reference.execute import run
from tests.support.graphs import kinds

VALUES = np.arange(-3, 3, dtype=np.float32).reshape(1, 2, 3)


@pytest.fixture
def x():
    return Tensor("x", VALUES.shape, "float32")


def test_the_operator_that_computes_takes_the_name_of_its_layer(x):
    emitter = Emitter()
    with emitter.named("scale"):
        y = emitter.emit("MUL", emitter.reshape(x, (1, 6)), 2.0)
        emitter.reshape(y, x.shape)
    assert [op.name for op in emitter.operators] == ["scale/reshape", "scale", "scale/reshape:2"]
    assert [tensor.name for tensor in emitter.operators[1].tensors] == ["scale/reshape", "scale/operand_1", "scale"]


def test_helpers_compute_what_numpy_does(x):
    emitter = Emitter()
    outputs = [
        emitter.transpose(x, (0, 2, 1)),
        emitter.strided_slice(x, np.s_[:, ::-1, 1:]),
        emitter.broadcast(x, (1, 4, 2, 3)),
        emitter.join([x] * 23, axis=1),
        *emitter.emit_many("SPLIT", x, 2, count=3),
    ]
    expected = [
        VALUES.transpose(0, 2, 1),
        VALUES[:, ::-1, 1:],
        np.broadcast_to(VALUES, (1, 4, 2, 3)),
        np.concatenate([VALUES] * 23, axis=1),
        *np.split(VALUES, 3, axis=2),
    ]
    np.testing.assert_equal(run(emitter.graph([x], outputs), [VALUES]), expected)


def test_helpers_emit_nothing_needless(x):
    emitter = Emitter()
    same = [emitter.reshape(x, x.shape), emitter.transpose(x, (0, 1, 2)), emitter.real(x), emitter.join([x], axis=0)]
    assert same == [x] * 4
    emitter.transpose(x, (1, 0, 2))
    assert kinds(emitter) == ["RESHAPE"]


def test_a_refusal_gives_the_rule_that_is_broken(x):
    emitter = Emitter()
    with pytest.raises(UnsupportedError, match=r"becomes ADD.*do not broadcast"):
        emitter.emit("ADD", x, np.ones(4))
    assert emitter.operators == []


def test_a_replacement_is_converted_to_the_type_of_the_output(x):
    output = Tensor("y", (), "int8", Quantization.per_tensor(0.5, 1))
    emitter = Emitter()
    graph = emitter.graph([x], [output])
    graph.operators = emitter.writing(output, emitter.emit("NEG", x))
    np.testing.assert_equal(run(graph, [VALUES]), [1 - 2 * VALUES])


@pytest.fixture
def diamond(x):
    """abs(-x) + -x"""
    emitter = Emitter()
    negated = emitter.emit("NEG", x)
    return emitter.graph([x], [emitter.emit("ADD", emitter.emit("ABS", negated), negated)])


def test_the_editor_keeps_track_through_its_edits(diamond, x):
    negate, absolute, add = diamond.operators
    with GraphEditor(diamond) as editor:
        assert not editor.is_private(negate.output)
        editor.replace_all_uses(negate.output, x)
        editor.remove(negate)

        emitter = Emitter("square")
        editor.replace(absolute, emitter.writing(absolute.output, emitter.emit("MUL", emitter.copy(x), x)))
        assert editor.is_private(absolute.output)
        assert editor.producer(negate.output) is None

    assert kinds(diamond) == ["RESHAPE", "MUL", "ADD"]
    assert set(editor.consumers(x)) == set(diamond.consumers()[x])
    assert editor.producer(add.input(0)) is diamond.operators[1]
    np.testing.assert_equal(run(diamond, [VALUES]), [VALUES**2 + VALUES])


def test_an_operator_that_is_removed_before_its_turn_is_skipped(diamond):
    negate, absolute, add = diamond.operators
    visited = []
    with GraphEditor(diamond) as editor:
        for op in editor.operators():
            visited.append(op)
            if op is absolute:
                editor.merge_into_producer(add, absolute.output)
    assert visited == diamond.operators == [negate, absolute]
    assert absolute.outputs == diamond.outputs


def test_a_pass_is_held_to_what_it_states(diamond):
    @graph_pass(requires=[nothing_dead])
    def reverse(graph):
        graph.operators.reverse()

    diamond.outputs = [diamond.operators[1].output]
    with pytest.raises(AssertionError, match="reverse requires that every operator is needed"):
        reverse(diamond)
    remove_dead_operators(diamond)
    with pytest.raises(AssertionError, match=f"reverse must ensure that {in_order.sentence}"):
        reverse(diamond)

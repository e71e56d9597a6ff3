"""Random RECURRENT operators."""

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from packager.graph.operators.recurrent import GATES, state_count
from packager.reference.samples import sample_shape

USUAL = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "reset_after": True,
    "go_backwards": False,
    "return_sequences": False,
    "return_state": False,
}


def recurrent_graph(cell, *, steps=5, features=3, units=4, takes_states=False, seed=0, **options):
    """One operator, whose initial states are inputs of the graph if it `takes_states`."""
    random = np.random.default_rng(seed)
    options = USUAL | options
    rows = GATES[cell] * units
    weights = [random.normal(0, 0.3, shape) for shape in ((rows, features), (rows, units), rows, rows)]
    x = Tensor("x", (1, steps, features), "float32")
    states = [Tensor(f"state_{index}", (1, units), "float32") for index in range(state_count(cell)) if takes_states]
    count = 1 + state_count(cell) if options["return_state"] else 1
    emitter = Emitter(cell)
    results = emitter.emit_many("RECURRENT", x, *weights, *states, count=count, cell=cell, **options)
    return emitter.graph([x, *states], results)


def random_inputs(graph, count=3, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(count, *sample_shape(each.shape))).astype(each.dtype) for each in graph.inputs]

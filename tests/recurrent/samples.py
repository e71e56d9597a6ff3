"""One small model for each layout of this family that came after the first release."""

from packager.simplify.prepare import prepare
from tests.recurrent.cells import random_inputs, recurrent_graph, scan_graph
from tests.support.graphs import random_case


def layout_samples():
    """By layout, a prepared graph whose first variant has it, and inputs."""
    floats = {
        "scan": scan_graph("gru", masked=True, return_sequences=True, takes_states=True),
        "masked_recurrent": recurrent_graph("lstm", masked=True, return_sequences=True),
    }
    cases = {"int8_lstm": random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-int8", 1), "int8_svdf": random_case("SVDF-int8", 1)}
    found = {layout: (prepare(graph), random_inputs(graph)) for layout, graph in floats.items()}
    return found | {layout: (prepare(case.graph), [x[:3] for x in case.inputs]) for layout, case in cases.items()}

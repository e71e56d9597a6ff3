"""Changes one value of an architecture at a time, and converts the result."""

import copy
import random

from packager.errors import InputError
from packager.formats.keras.container import read_saved
from packager.formats.keras.notation import parse_model
from packager.formats.keras.reader import convert_model
from packager.simplify.prepare import try_prepare

_ARRAY = {"class_name": "__numpy__", "config": {"value": [1, 2]}}
ODD_VALUES = [
    *(None, True, False, "", "text", 0.5, float("nan"), float("inf"), 0, 1, 2, 3, 7, -1, -2, -9, 2**24, 2**31, 10**400),
    *([], [0], [1], [1, 1], [2, 1], [-1, -1], [1, 2, 3], [None], [[1], [2, 3]], [[]], ["text"], [2**24, 2**24]),
    *({}, {"class_name": "Dense"}, {"class_name": "ReLU", "config": {}}, _ARRAY),
]


def _places(value):
    """Each (container, key) in nested lists and dictionaries, but for the many that only training reads."""
    for key in value if isinstance(value, dict) else range(len(value)):
        if not str(key).endswith(("_initializer", "_regularizer", "_constraint", "build_config", "registered_name")):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from _places(value[key])


def _mutated(config, generator):
    config = copy.deepcopy(config)
    places = list(_places(config))
    container, key = generator.choice(places)
    other_container, other_key = generator.choice(places)
    match generator.randrange(6):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(other_container[other_key])
        case 2:  # such as another layer's class, or another link
            alike = [each for each, each_key in places if each_key == key]
            container[key] = copy.deepcopy(generator.choice(alike)[key])
        case _:
            container[key] = copy.deepcopy(generator.choice(ODD_VALUES))
    return config


def count_accepted(path, rounds, seed=0):
    """Any exception but an InputError escapes."""
    saved = read_saved(path)
    generator = random.Random(seed)
    accepted = 0
    for _ in range(rounds):
        try:
            graph = convert_model(
                parse_model(_mutated(saved.config, generator), saved.version), saved.weights, {}
            ).graph
            if graph is not None and not try_prepare(graph)[1]:
                accepted += 1
        except InputError:
            pass
    return accepted

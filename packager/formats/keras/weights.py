"""Finds each layer's weights, in either of the two arrangements that Keras has for them in HDF5.

*Named*, in .h5 files: the attribute `layer_names` lists a group for each layer of the outermost model, and each
group's `weight_names` lists its datasets. A nested model has one group for all its layers.

*Numbered*, in .keras and .weights.h5 files: layers go by their class and a count, and weights by their position, as in
layers/conv2d_1/vars/0. A nested model has a group `layers` of its own.
"""

import re
from collections import Counter
from dataclasses import dataclass

from packager.errors import InputError, UnsupportedError
from packager.formats.keras.hdf5 import Hdf5File
from packager.formats.keras.toolkit.stored import WrappedWeights, assign_wrapped, sorted_by_name
from packager.formats.keras.toolkit.wrappers import stores_weights
from packager.formats.keras.topology import WRONG_ARCHITECTURE, KerasLayer
from packager.formats.keras.weight_names import ATTENTION_PROJECTIONS, NEVER_TRAINED, cells, directions, weight_names
from packager.graph.model import Array

# Where a layer's own weights may lie in the numbered arrangement, in order.
_SUBGROUPS = (
    "cell",
    "forward_layer/cell",
    "backward_layer/cell",
    *(f"{prefix}{projection}_dense" for projection in ATTENTION_PROJECTIONS for prefix in ("", "_")),
)
_VARIABLE = re.compile(r"(?P<layer>layers/.*)/vars/(?P<position>[0-9]{1,9})")


@dataclass(frozen=True)
class _StoredWeight:
    name: str  # "block/conv1/kernel:0" where they are named, and "0" where they are numbered
    values: Array | None  # None where it does not hold numbers

    @property
    def role(self) -> str:
        """Such as "kernel"."""
        return self.name.rpartition("/")[2].partition(":")[0]

    @property
    def layer_name(self) -> str:
        return self.name.rpartition("/")[0].rpartition("/")[2]


def load_weights(file: Hdf5File, model: KerasLayer, refused: set[KerasLayer]) -> None:
    """Fills in each layer's `weights`. A refused layer may have any, and gets them under their stored names."""
    root = "model_weights" if "model_weights" in file.groups else ""
    if file.listed(root, "layer_names"):
        _load_named(_named_groups(file, root), model, refused)
    else:
        _NumberedWeights(file, refused).load(model)


def _assign(layer: KerasLayer, stored: list[_StoredWeight], refused: set[KerasLayer]) -> None:
    if layer in refused:
        layer.weights = {weight.role: weight.values for weight in stored if weight.values is not None}
        return
    if layer.wrapper:
        assign_wrapped(layer, sorted_by_name(layer, [(weight.name, _numbers(layer, weight)) for weight in stored]))
        return
    names = weight_names(layer)
    if not names:
        return  # it may still store something, such as the state of a random generator
    if len(names) != len(stored):
        shapes = ", ".join(str(weight.values.shape) for weight in stored if weight.values is not None)
        raise InputError(
            f"Layer '{layer.label}' needs the weights {', '.join(names)}, but {len(stored)} are stored for it "
            f"(shapes: {shapes or 'none'}). {WRONG_ARCHITECTURE}"
        )
    layer.weights = {name: _numbers(layer, weight) for name, weight in zip(names, stored, strict=True)}


def _numbers(layer: KerasLayer, weight: _StoredWeight) -> Array:
    if weight.values is None:
        raise UnsupportedError(f"The weights of layer '{layer.label}' are of an unknown type. Save them as float32.")
    return weight.values


def _holders(layer: KerasLayer) -> list[KerasLayer]:
    """Those of this layer and the ones nested in it that have weights."""
    return [inner for inner in layer.walk() if weight_names(inner) or stores_weights(inner)]


# The named arrangement


def _named_groups(file: Hdf5File, root: str) -> dict[str, list[_StoredWeight]]:
    """The weights of each layer that has any."""
    groups: dict[str, list[_StoredWeight]] = {}
    for layer_name in dict.fromkeys(file.listed(root, "layer_names")):
        group = _joined(root, layer_name)
        if group not in file.groups:
            raise _lacks(group)
        for name in file.listed(group, "weight_names"):
            path = _joined(group, name)
            if path not in file.datasets:
                raise _lacks(path)
            groups.setdefault(layer_name, []).append(_StoredWeight(name, file.datasets[path]))
    return groups


def _lacks(path: str) -> InputError:
    return InputError(f"The Keras file is damaged: it lists the weights {path}, and lacks them. Save it again.")


def _joined(group: str, name: str) -> str:
    """HDF5 takes several slashes for one."""
    return "/".join(part for part in f"{group}/{name}".split("/") if part)


def _load_named(groups: dict[str, list[_StoredWeight]], model: KerasLayer, refused: set[KerasLayer]) -> None:
    weighted = [layer for layer in model.children if _holders(layer)]
    by_name = {layer.name: layer for layer in model.children}
    names_match = groups.keys() <= by_name.keys() and all(layer.name in groups for layer in weighted)
    if names_match and len(by_name) == len(model.children):
        layers = [by_name[name] for name in groups]
    elif len(weighted) == len(groups):  # a checkpoint of another instance, whose automatic names differ
        layers = weighted
    else:
        raise InputError(
            f"The architecture has {len(weighted)} layers with weights ({', '.join(x.name for x in weighted)}), "
            f"but weights are stored for {len(groups)} ({', '.join(groups)}). {WRONG_ARCHITECTURE}"
        )
    for layer, stored in zip(layers, groups.values(), strict=True):
        if layer.children:
            _share_out(layer, stored, refused)
        else:
            _assign(layer, stored, refused)


def _share_out(nested: KerasLayer, stored: list[_StoredWeight], refused: set[KerasLayer]) -> None:
    """A nested model's weights are one list. They go by their layers' names where those tell, and else by order."""
    holders = _holders(nested)
    if any(layer.wrapper for layer in holders):
        _share_out_wrapped(holders, stored, refused)
        return
    by_layer: dict[str, list[_StoredWeight]] = {layer.name: [] for layer in holders}
    for weight in stored:
        if weight.layer_name in by_layer:
            by_layer[weight.layer_name].append(weight)
    names_differ = len(by_layer) == len(holders)
    if names_differ and all(len(by_layer[layer.name]) == len(weight_names(layer)) for layer in holders):
        for layer in holders:
            _assign(layer, by_layer[layer.name], refused)
        return
    expected = _expected_weights(nested, trainable=True)
    if len(expected) == len(stored):
        # Keras stores first those that were being trained, and then the others.
        expected.sort(key=lambda each: not each.is_trained)
        for each, weight in zip(expected, stored, strict=True):
            each.layer.weights[each.name] = _numbers(each.layer, weight)
    elif refused.isdisjoint(nested.walk()):
        raise InputError(
            f"Layer '{nested.label}' needs {len(expected)} weights, but {len(stored)} are stored. {WRONG_ARCHITECTURE}"
        )


def _share_out_wrapped(holders: list[KerasLayer], stored: list[_StoredWeight], refused: set[KerasLayer]) -> None:
    """How many weights a wrapper has depends on its history, so only names can tell. The outermost that fits counts."""
    by_name = {layer.name: layer for layer in holders}
    by_name |= {layer.wrapper.inner_name: layer for layer in holders if layer.wrapper}
    by_layer: dict[KerasLayer, list[_StoredWeight]] = {layer: [] for layer in holders}
    for weight in stored:
        owners = [by_name[scope] for scope in weight.name.split("/") if scope in by_name]
        if owners:
            by_layer[owners[0]].append(weight)
    for layer, weights in by_layer.items():
        _assign(layer, weights, refused)


@dataclass(frozen=True)
class _ExpectedWeight:
    layer: KerasLayer
    name: str
    is_trained: bool


def _expected_weights(layer: KerasLayer, trainable: bool) -> list[_ExpectedWeight]:
    """`trainable` is false within a frozen model."""
    trainable = trainable and layer.is_on("trainable", default=True)
    expected = [_ExpectedWeight(layer, name, trainable and name not in NEVER_TRAINED) for name in weight_names(layer)]
    for child in layer.children:
        expected += _expected_weights(child, trainable)
    return expected


# The numbered arrangement


class _NumberedWeights:
    def __init__(self, file: Hdf5File, refused: set[KerasLayer]) -> None:
        self._refused = refused
        self._first_seen: dict[tuple[str, str], KerasLayer] = {}  # by name and class
        self._unclaimed: dict[str, dict[int, _StoredWeight]] = {}  # by the layer's group, and by position
        self._occupied: set[str] = set()  # groups that hold anything
        for path in (*file.groups, *file.datasets):
            self._note_parents(_usual_spelling(path))
        for path, values in file.datasets.items():
            if variable := _VARIABLE.fullmatch(_usual_spelling(path)):
                weights = self._unclaimed.setdefault(variable["layer"], {})
                weights[int(variable["position"])] = _StoredWeight(variable["position"], values)

    def load(self, model: KerasLayer) -> None:
        self._load_layer(model, "")
        unused = [group for group in self._unclaimed if "seed_generator" not in group]
        if unused and not self._refused:
            raise InputError(f"The file holds weights that no layer takes ({', '.join(unused)}). {WRONG_ARCHITECTURE}")

    def _note_parents(self, path: str) -> None:
        parent = path.rpartition("/")[0]
        while parent and parent not in self._occupied:
            self._occupied.add(parent)
            parent = parent.rpartition("/")[0]

    def _load_layer(self, layer: KerasLayer, group: str) -> None:
        if layer.is_model:
            self._load_children(layer, _joined(group, "layers"))
        elif layer.children:
            self._load_layer(layer.children[0], f"{group}/layer")
        elif layer.wrapper and layer not in self._refused:
            left = [_numbers(layer, weight) for weight in self._claim(f"{group}/layer")]
            own = [_numbers(layer, weight) for weight in self._claim(group)]
            assign_wrapped(layer, WrappedWeights(left, own))
        else:
            groups = [group, *_stacked_cell_groups(layer, group)]
            _assign(layer, [weight for each in groups for weight in self._claim(each)], self._refused)
        self._first_seen.setdefault((layer.name, layer.kind), layer)

    def _claim(self, group: str) -> list[_StoredWeight]:
        stored = []
        for path in (group, *(f"{group}/{subgroup}" for subgroup in _SUBGROUPS)):
            weights = self._unclaimed.pop(path, {})
            stored += [weights[position] for position in sorted(weights)]
        return stored

    def _load_children(self, model: KerasLayer, folder: str) -> None:
        """A layer that several models share is stored only where Keras first meets it.

        Its name and class do not prove that it is shared, since two layers may have both in common. A missing group
        does: Keras 3 leaves a gap in the numbers for it, and Keras 2 does not, so that its last number is missing.
        """
        leaves_gaps = model.keras_version >= 3
        children = [child for child in model.children if not (child.is_operation and model.keras_version >= 3)]
        totals = Counter(map(_saved_class, children))
        numbers: Counter[str] = Counter()
        for child in children:
            kind = _saved_class(child)
            own_group = _numbered_group(folder, kind, numbers[kind])
            last_group = _numbered_group(folder, kind, totals[kind] - 1)
            is_missing = (own_group if leaves_gaps else last_group) not in self._occupied
            original = self._first_seen.get((child.name, child.kind)) if is_missing else None
            if original is None:
                self._load_layer(child, own_group)
            else:
                self._share_weights(original, child)
            if original is None or leaves_gaps:
                numbers[kind] += 1
            else:
                totals[kind] -= 1

    def _share_weights(self, original: KerasLayer, twin: KerasLayer) -> None:
        if list(map(weight_names, original.walk())) != list(map(weight_names, twin.walk())):
            raise InputError(f"No weights are stored for layer '{twin.label}'. {WRONG_ARCHITECTURE}")
        for source, copy in zip(original.walk(), twin.walk(), strict=True):
            copy.weights = source.weights
            if copy.wrapper and source.wrapper:
                copy.wrapper.ranges = source.wrapper.ranges


def _stacked_cell_groups(layer: KerasLayer, group: str) -> list[str]:
    """Stacked cells go by their class and a count, as a model's layers do."""
    if layer.kind == "Bidirectional":
        sides = directions(layer).items()
        return [each for side, inner in sides for each in _stacked_cell_groups(inner, f"{group}/{side}_layer")]
    kinds = [cell.kind for cell in cells(layer)] if layer.kind == "RNN" else []
    return [_numbered_group(f"{group}/cell/cells", kind, kinds[:at].count(kind)) for at, kind in enumerate(kinds)]


def _saved_class(layer: KerasLayer) -> str:
    return layer.wrapper.kind if layer.wrapper else layer.kind


def _usual_spelling(path: str) -> str:
    """Keras 2.13 had another name for the list of layers, and on Windows it joined paths with backslashes."""
    return path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")


def _numbered_group(folder: str, kind: str, number: int) -> str:
    """As Keras names them: the second Conv2DTranspose is conv2d_transpose_1, and the first PReLU is p_re_lu."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", kind).lower()
    return f"{folder}/{name}_{number}" if number else f"{folder}/{name}"

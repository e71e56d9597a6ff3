"""Where a sample may have NaN for a missing value: in the columns that a model imputes, or gives to decision trees."""

import numpy as np

from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators import traits
from packager.reference.execute import Reference


def takes_missing_values(graph: Graph) -> bool:
    return any(traits(op).takes_missing_values for op in graph.operators)


class MissingValues:
    """For one input. Whether the model copes with NaN at some place is found by trying it, once for each place."""

    def __init__(self, graph: Graph, tensor: Tensor) -> None:
        self._graph = graph
        self._tensor = tensor
        self._is_possible = takes_missing_values(graph) and tensor.dtype == "float32"
        self._copes_at: dict[int, bool] = {}

    @property
    def what_is_not_taken(self) -> str:
        if self._is_possible:
            return "takes no infinity, and NaN only in the columns that it imputes or gives to trees"
        return "takes neither NaN nor an infinity"

    def among(self, samples: Array) -> Array:
        """True for each NaN that the model takes as a missing value."""
        if not self._is_possible:
            return np.zeros(samples.shape, bool)
        is_missing = np.isnan(samples).reshape(len(samples), -1)
        for place in np.flatnonzero(is_missing.any(axis=0)).tolist():
            if place not in self._copes_at:
                self._copes_at[place] = self._try(place)
            is_missing[:, place] &= self._copes_at[place]
        return is_missing.reshape(samples.shape)

    def _try(self, place: int) -> bool:
        inputs = {tensor: np.ones(tensor.shape, tensor.dtype) for tensor in self._graph.inputs}
        inputs[self._tensor].flat[place] = np.nan
        return not any(np.isnan(output).any() for output in Reference(self._graph).invoke(list(inputs.values())))

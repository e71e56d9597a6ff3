"""Groups of tensors, by the union-find algorithm with path splitting."""

from collections import defaultdict
from collections.abc import Iterable

from packager.graph.model import Tensor


class TensorGroups:
    """Every tensor starts in a group of its own. One member of each group, its root, stands for it."""

    def __init__(self) -> None:
        self._parents: dict[Tensor, Tensor] = {}

    def root(self, tensor: Tensor) -> Tensor:
        parent = self._parents.get(tensor, tensor)
        while parent is not tensor:
            grandparent = self._parents.get(parent, parent)
            self._parents[tensor] = grandparent
            tensor = parent
            parent = grandparent
        return tensor

    def join(self, tensors: Iterable[Tensor]) -> None:
        """The root of the first tensor becomes the root of all."""
        first, *others = (self.root(tensor) for tensor in tensors)
        self._parents.update(dict.fromkeys(others, first))

    def members(self, tensors: Iterable[Tensor]) -> dict[Tensor, list[Tensor]]:
        """These tensors, by the roots of their groups."""
        by_root = defaultdict(list)
        for tensor in tensors:
            by_root[self.root(tensor)].append(tensor)
        return by_root

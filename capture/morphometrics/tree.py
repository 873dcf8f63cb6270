"""A rooted tree as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Tree:
    """M nodes in preorder, the root first, of which S are tips."""

    parents: np.ndarray
    """(M,), and -1 for the root."""
    lengths: np.ndarray
    """(M,) of the branch above each node, and 0 for the root."""
    names: list[str]
    """Of the tips."""

    @cached_property
    def ancestors(self) -> np.ndarray:
        """The nodes that have children."""
        return np.unique(self.parents[1:])

    @cached_property
    def tips(self) -> np.ndarray:
        """(S,) the other nodes."""
        return np.setdiff1d(np.arange(len(self.parents)), self.ancestors)

    @cached_property
    def heights(self) -> np.ndarray:
        """(M,) distances from the root."""
        heights = self.lengths.tolist()
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            heights[node] += heights[parent]
        return np.array(heights)

    @cached_property
    def numbers(self) -> np.ndarray:
        """(M,) as R's ape numbers them: the tips from 1, and then the ancestors."""
        return np.argsort(np.concatenate([self.tips, self.ancestors])) + 1

    @property
    def ultrametric(self) -> bool:
        """Whether the tips are all as far from the root, to ape's tolerance."""
        heights = self.heights[self.tips]
        return bool(np.ptp(heights) <= np.sqrt(np.finfo(float).eps) * heights.max())

    def pruned(self, kept: np.ndarray) -> "Tree":
        """With the tips that are `kept`, (S,) bool, rooted at their last common ancestor. Distances stay."""
        forks = np.zeros(len(self.parents), int)
        forks[self.tips[kept]] = 2
        for node in range(len(forks) - 1, 0, -1):
            forks[self.parents[node]] += forks[node] > 0
        stays = forks > 1
        above, lengths = self.parents.copy(), self.lengths.copy()
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            if not stays[parent]:
                above[node], lengths[node] = above[parent], lengths[node] + lengths[parent]
        parents, lengths = (np.cumsum(stays) - 1)[above[stays]], lengths[stays]
        parents[0], lengths[0] = -1, 0
        return Tree(parents, lengths, [name for name, keep in zip(self.names, kept, strict=True) if keep])

    def coinciding(self) -> list[str]:
        """The first two tips with no distance between them, or one with none from the root, or nothing."""
        places = np.arange(len(self.parents))
        for node in np.flatnonzero(self.lengths <= 1e-14 * self.heights.max())[1:]:
            places[node] = places[self.parents[node]]
        taken: dict[int, list[str]] = {0: []}
        for place, name in zip(places[self.tips].tolist(), self.names, strict=True):
            if place in taken:
                return [*taken[place], name]
            taken[place] = [name]
        return []

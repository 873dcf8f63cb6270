"""Overlaps that a model is built with, such as feathers, eyes or a mane that are sunk into the body."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from generator.collision import FOLDED, Patches, crossing

MOST_PAIRS = 16
"""Two parts that cross in more pairs of patches than this are taken to be made so."""
MOST_REFUSED = 0.4
"""The share of ordinary poses that may count as collisions."""


def forgiving(patches: Patches, meant: Iterable[np.ndarray], ordinary: list[np.ndarray]) -> Patches:
    """`patches` by which none of the (V, 3) `meant` vertices collide, and few of the `ordinary` ones."""
    patches = patches._replace(contact=patches.contact.copy())
    parts, counts = np.repeat(np.arange(len(patches.starts) - 1), np.diff(patches.starts)), Counter[tuple[int, int]]()

    def forgive(one: int, other: int) -> None:
        patches.contact[np.ix_(parts == one, parts == other)] = FOLDED

    for vertices in meant:
        while pair := crossing(patches, vertices):
            patches.contact[pair] = FOLDED
            counts[both := (parts[pair[0]], parts[pair[1]])] += 1
            if counts[both] > MOST_PAIRS:
                forgive(*both)
    while True:
        pairs = [pair for vertices in ordinary if (pair := crossing(patches, vertices))]
        if len(pairs) <= MOST_REFUSED * len(ordinary):
            return patches
        forgive(*Counter((parts[p], parts[q]) for p, q in pairs).most_common(1)[0][0])

"""Markers: the model's landmarks, and more points spread evenly over the rest of its skin."""

from typing import NamedTuple

import numpy as np

from grevy.model.animal import AnimalModel
from grevy.model.symmetry import pair_off


class Markers(NamedTuple):
    """P points, the landmarks first."""

    weights: np.ndarray
    """(P, V) from vertices to markers."""
    mirror: np.ndarray
    """(P,) each one's partner across y = 0."""


def spread_markers(model: AnimalModel, count: int) -> Markers:
    """At least `count` markers, if the mesh has room. Each new pair is the vertex farthest from all so far, and its
    mirror partner."""
    rows = list(model.landmark_weights)
    # Sums in float64, and rounding, make the choice the same on every machine: a checkpoint relies on it.
    template = model.template.astype(np.float64)
    gaps = np.linalg.norm(template[:, None] - model.landmark_weights @ template, axis=-1).min(axis=1, initial=np.inf)
    while len(rows) < count and gaps.round(6).max() > 0:
        farthest = int(gaps.round(6).argmax())
        for vertex in sorted({farthest, int(model.mirror[farthest])}):
            rows.append((np.arange(len(template)) == vertex).astype(np.float32))
            gaps = np.minimum(gaps, np.linalg.norm(template - template[vertex], axis=-1))
    weights = np.stack(rows)
    places = weights @ template
    return Markers(weights, pair_off(places))

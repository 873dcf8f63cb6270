"""An animal's body measurements, as with a stick and a tape. docs/predicting.md defines them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from grevy.geometry.mesh import directed_edges
from grevy.model.animal import AnimalModel

OFF_CENTRE = 1 / 3
"""Shoulders and buttocks lie at least this share of the trunk's half width from the midline; neck and tail less."""
BEHIND_ELBOW = 0.02
"""Body lengths between the forelegs and the tape."""
WITHERS = "withers"


class Proportions(NamedTuple):
    """They do not depend on size. One that the model cannot give is NaN."""

    girth_to_length: float
    height_to_length: float
    volume_to_length_cubed: float


class Measurements(NamedTuple):
    """In metres and cubic metres."""

    length: float
    girth: float
    height: float
    volume: float

    @property
    def proportions(self) -> Proportions:
        """The other three, relative to the length."""
        length = self.length or np.nan
        return Proportions(self.girth / length, self.height / length, self.volume / length**3)


class _Sites(NamedTuple):
    """Vertex numbers. They are chosen on the template, so every animal is measured at the same places."""

    edges: np.ndarray
    """(E, 2) of the trunk."""
    sides: np.ndarray
    forelegs: np.ndarray
    soles: np.ndarray


def measure(model: AnimalModel, vertices: np.ndarray) -> Measurements:
    """Those of the animal whose (V, 3) `vertices` are at rest, in the model frame."""
    if not np.isfinite(vertices).all():
        return Measurements(np.nan, np.nan, np.nan, np.nan)
    sites, vertices = _sites(model), np.asarray(vertices, np.float64)
    rear, front = vertices[sites.sides, 0].min(), vertices[sites.sides, 0].max()
    length = float(front - rear)
    place = vertices[sites.forelegs, 0].min() - BEHIND_ELBOW * length if len(sites.forelegs) else (rear + front) / 2
    ring = _section(vertices[sites.edges], place)
    if WITHERS in model.landmark_names:
        weights = model.landmark_weights[model.landmark_names.index(WITHERS)]
        top = np.average(vertices[:, 2], weights=weights)
    else:
        top = ring[:, 1].max() if len(ring) else np.nan
    # In the plane, Qhull's "area" is the perimeter. QJ lets it take a section that has no width.
    girth = ConvexHull(ring, qhull_options="QJ").area if len(ring) > 3 else np.nan
    a, b, c = np.moveaxis(vertices[model.faces], 1, 0)
    volume = np.einsum("ij,ij->", a, np.cross(b, c)) / 6 if model.closed else np.nan
    return Measurements(length, float(girth), float(top - vertices[sites.soles, 2].min()), float(volume))


@lru_cache(maxsize=8)
def _sites(model: AnimalModel) -> _Sites:
    faces = model.faces[model.face_parts == model.trunk]
    trunk, (x, y, z) = np.unique(faces), model.template.T
    sides = trunk[np.abs(y[trunk]) >= OFF_CENTRE * np.abs(y[trunk]).max()]
    middle, _, level = (model.template[sides].min(axis=0) + model.template[sides].max(axis=0)) / 2
    soles = model.contacts.ravel() if model.contacts.size else np.arange(len(x))
    four_legged = model.contacts.size and x[soles].min() < middle < x[soles].max() and len(model.contacts) >= 4
    forelegs = np.setdiff1d(np.flatnonzero((x > middle) & (z < level)), trunk) if four_legged else np.arange(0)
    return _Sites(np.unique(np.sort(directed_edges(faces)), axis=0), sides, forelegs, soles)


def _section(edges: np.ndarray, x: float) -> np.ndarray:
    """(N, 2) y and z at which the (E, 2, 3) `edges` cross the plane at `x`."""
    start, end = np.moveaxis(edges[(edges[:, 0, 0] < x) != (edges[:, 1, 0] < x)], 1, 0)
    share = (x - start[:, :1]) / (end[:, :1] - start[:, :1])
    return (start + share * (end - start))[:, 1:]

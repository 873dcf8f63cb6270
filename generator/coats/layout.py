"""Where a coat's zones lie on any model, found from its skeleton and its soles alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grevy.curves import smoothstep
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel
from grevy.model.limbs import limbs

_MIDLINE = 0.06
"""Body lengths from y = 0 within which a head's or a tail's middle lies."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Lengths are in body lengths. Unmarked fields are (V,), from 0 to 1."""

    points: np.ndarray
    """(V, 3)."""
    normals: np.ndarray
    """(V, 3)."""
    up: np.ndarray
    """From -1 on the belly and the throat to 1 on the back."""
    legs: np.ndarray
    shin: np.ndarray
    """0 at the soles and 1 at the top of the legs; more above."""
    head: np.ndarray
    """With the neck."""
    tail: np.ndarray
    out: np.ndarray
    """How far along the head or the tail, from its root to its tip."""
    eyes: np.ndarray
    """(E, 3) the landmarks that are called so."""


@lru_cache(maxsize=1)
def layout(model: AnimalModel) -> Layout:
    """A model that lacks legs, a head or a tail has zeros for them."""
    soles, branches, _ = limbs(model)
    points, normals = model.template / np.float32(model.length), vertex_normals(model.template, model.faces)
    legs, out = model.weights[:, soles == 1].sum(axis=1), np.zeros(len(points), np.float32)
    skins = {branch: model.weights[:, branches == branch].sum(axis=1) for branch in np.unique(branches[soles == 0])}
    skins = {branch: skin for branch, skin in skins.items() if skin.max() > 0.5}
    central = [branch for branch, skin in skins.items() if abs(points[skin > 0.5, 1].mean()) < _MIDLINE]
    middle, ends = points[:, 0].mean(), []
    for way in (1, -1):
        reach = {branch: (way * (points[skins[branch] > 0.5, 0] - middle)).max() for branch in central}
        branch = max(reach, key=reach.__getitem__, default=None)
        ends.append(np.zeros_like(out) if branch is None or reach[branch] <= 0 else skins[branch])
        if ends[-1].any():
            central.remove(branch)
            far = np.linalg.norm(points - model.joints[branch] / model.length, axis=1)
            out = np.where(ends[-1] > 0.01, far / max(far[ends[-1] > 0.5].max(), 1e-6), out)
    # The normal alone would follow every bump. Height above the nearest joints' line steadies it.
    core = np.einsum("vj,ja->va", model.weights, model.joints) / model.length
    steady = (points - core)[:, 2] / np.maximum(np.linalg.norm((points - core)[:, 1:], axis=1), 1e-6)
    inward = smoothstep(0.2, -0.8, normals[:, 1] * np.sign(points[:, 1]))
    up = (1 - legs) * (0.75 * normals[:, 2] + 0.25 * steady) - legs * 0.7 * inward
    top = max(points[legs > 0.5, 2].max(initial=0), 0.02)
    named = ["eye" in name.casefold() and "brow" not in name.casefold() for name in model.landmark_names]
    eyes = np.einsum("lv,va->la", model.landmark_weights[named], points)
    fields = (points, normals, up, legs, points[:, 2] / top, *ends, out, eyes)
    return Layout(*(np.asarray(field, np.float32) for field in fields))

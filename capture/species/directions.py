"""A model's own shape directions, by role, recombined so that each has a standard normal prior."""

from typing import NamedTuple

import numpy as np

from capture.species.ranges import Ranges
from grevy.fitting.priors import SIZE_SPREAD, shape_moments
from grevy.model.animal import AnimalModel
from grevy.model.roles import shape_roles

SHORTEST = 0.25
"""The least scale of a part."""


class Directions(NamedTuple):
    """All are in metres, and added to the template."""

    centre: np.ndarray
    """(V, 3) the mean shape."""
    bones: np.ndarray
    """(n, V, 3), as are the others."""
    scales: np.ndarray
    """One unit adds the length that the part has in the mean shape."""
    shapes: np.ndarray
    ranges: Ranges


def directions_of(model: AnimalModel) -> Directions:
    """With the prior of all its kinds. Bones move nothing else, but a shape brings the bones
    that go with it."""
    roles, (mean, covariance) = shape_roles(model), shape_moments(model, None)
    centre, order = np.tensordot(mean, model.shape_dirs, 1), roles.bones + roles.shapes
    doubling = {number: _doubling(model.template + centre, model.shape_dirs[number]) for number in roles.scales}
    scales = np.array([beta * model.shape_dirs[number] for number, beta in doubling.items()], np.float32)
    ranges = Ranges.of(model, {number: mean[number] - (1 - SHORTEST) * beta for number, beta in doubling.items()})
    moves = model.shape_dirs[order].astype(np.float64)
    # Photos do not show size, so it is held. A long tail or bill does not count towards it.
    body = ~np.any([_moved(scale) for scale in scales], axis=0) & np.ones(len(centre), bool)
    centred = model.template[body] - model.template[body].mean(axis=0)
    growth = np.tensordot(moves[:, body], centred, 2) / np.vdot(centred, centred) / SIZE_SPREAD
    stiffness = np.linalg.inv(covariance[np.ix_(order, order)]) + np.outer(growth, growth)
    units = np.tensordot(np.linalg.inv(np.linalg.cholesky(stiffness)), moves, 1).astype(np.float32)
    bones, shapes = np.split(units, [len(roles.bones)])
    bones = bones if len(bones) else np.zeros_like(centre, np.float32)[None]  # the engine needs a beta
    return Directions(centre.astype(np.float32), bones, scales.reshape(-1, *centre.shape), shapes, ranges)


def _moved(direction: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(direction, axis=1)
    return sizes > 0.01 * sizes.max()


def _doubling(rest: np.ndarray, stretch: np.ndarray) -> float:
    """The amount of the (V, 3) `stretch` of a part that doubles its length in the shape `rest`."""
    farthest = stretch[np.linalg.norm(stretch, axis=1).argmax()]
    return float(np.ptp(rest[_moved(stretch)] @ farthest) / (farthest @ farthest)) if farthest.any() else 0.0

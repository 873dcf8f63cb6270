"""What a skeleton alone tells of how it moves: which joints carry the animal, and which are free to wave."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grevy.model.animal import AnimalModel
from pose_priors.learning import Joints

# Degrees about x, y and z.
_BEND = (7, 11, 15)
"""The standard deviation of a whole free branch's bend."""
_SWAY, _SWING = (1.5, 2, 7), (2, 9, 2)
"""Likewise of the trunk, and of a leg."""
_MARGIN = (15, 20, 15)
"""How far the limits lie beyond the poses."""
_CARRYING_SLACK, _FREE_SLACK = 1.0, 2.5
_ROOT_GIVE, _CARRYING_GIVE, _FREE_GIVE = (2, 1.5, 0), (1, 2.5, 0.5), (3, 4, 3)


class Limbs(NamedTuple):
    """All are (J,)."""

    soles: np.ndarray
    """How many soles each joint moves: several in the trunk, one in a leg, and none in a free branch."""
    branches: np.ndarray
    """The first joint of the leg or free branch that each is in. The trunk's is 0."""
    shares: np.ndarray
    """Each one's part in a bend of its branch. Those that move much skin, far out, have the most."""


@lru_cache(maxsize=4)
def limbs(model: AnimalModel) -> Limbs:
    """Sort the joints. Without soles, every joint but the root is free."""
    count = len(model.parents)
    soles, branches = np.zeros(count, int), np.zeros(count, int)
    soles += (model.carried[model.contacts].mean(axis=1) > 0.5).sum(axis=0)
    soles[0] = max(soles[0], 2)
    for joint, parent in enumerate(model.parents[1:], 1):
        if soles[joint] < 2:
            branches[joint] = branches[parent] or joint  # toes belong to their leg
    arms = np.array([np.linalg.norm(model.template - joint, axis=1) for joint in model.joints])
    reach = (arms * model.carried.T).max(axis=1)
    reach[0] = 0
    # Along any chain from a branch's first joint to a tip, the shares add up to no more than one.
    along = reach.copy()
    for joint, parent in enumerate(model.parents[1:], 1):
        along[joint] += along[parent] * (branches[joint] == branches[parent])
    longest = np.array([along[branches == branch].max() for branch in branches])
    return Limbs(np.where(branches > 0, soles[branches], soles), branches, reach / np.maximum(longest, 1e-12))


def bends(model: AnimalModel, rng: np.random.Generator, count: int, legs: float = 0.25) -> np.ndarray:
    """(count, J, 3) random turns that bend each branch as a whole. `legs` scales those of the legs."""
    soles, branches, shares = limbs(model)
    spread = np.radians(np.array([_BEND, np.multiply(_SWING, legs), _SWAY]))[np.minimum(soles, 2)]
    noise = np.clip(rng.standard_normal((count, len(soles), 3)), -2.5, 2.5)
    return noise[:, branches] * spread * shares[:, None]


def joints_of(model: AnimalModel, poses: np.ndarray) -> Joints:
    """Limits with room round the (n, J, 3) `poses`, and slack and give that suit each joint's job."""
    soles, branches, shares = limbs(model)
    free = (soles == 0)[:, None]
    lower, upper = poses.min(axis=0) - np.radians(_MARGIN), poses.max(axis=0) + np.radians(_MARGIN)
    lower[0, 2], upper[0, 2] = np.radians([-0.5, 0.5])
    slack = np.radians(np.where(free, _FREE_SLACK, _CARRYING_SLACK)) * np.sqrt(shares.clip(0.1))[:, None] * np.ones(3)
    ease = np.radians(np.where(free, _FREE_GIVE, _CARRYING_GIVE))
    ease[0] = np.radians(_ROOT_GIVE)
    give = np.diag(ease.ravel())[ease.ravel() > 0].reshape(-1, *ease.shape)
    return Joints(model.joint_names, lower, upper, give, slack, np.where(soles == 0, branches, 0))

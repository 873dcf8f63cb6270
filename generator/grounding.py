"""Putting a posed animal on the ground, with the smallest natural change to its pose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grevy.geometry.mesh import vertex_areas
from grevy.model.animal import AnimalModel, Posed
from grevy.model.skinning import joint_transforms, skin
from pose_priors import Footing, PosePrior

TOLERANCE = 0.004
"""How far a support may be from the ground, as a share of the model's length."""

DRAUGHT = 0.36
"""The share of a swimmer's trunk, by height, that is under water."""

_STEEPEST = {"branch": 1.0, "post": 0.2, "trunk": np.inf}
"""Slopes of the line between the feet."""
_TRUNK_AS_GROUND = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]], np.float32)
_OUTERMOST, _PROBES = 36, 52
_MOST_STEPS = 6
_LONGEST_STEP = 6.0
"""In units of the prior's give: beyond this the linear model is not to be trusted."""


class Settled(NamedTuple):
    """An animal on the ground."""

    pose: np.ndarray
    """(J, 3)."""
    vertices: np.ndarray
    """(V, 3), before the lift."""
    lift: float
    """What to add to z. Nothing is then below the ground. Elsewhere, z = 0 is the level of the perch or the water."""
    sound: bool
    """Whether everything that should touch the ground does."""


@dataclass(frozen=True, eq=False)
class Grounder:
    """Watches G groups of vertices: each sole, then each body part."""

    model: AnimalModel
    prior: PosePrior
    groups: tuple[np.ndarray, ...]
    probes: np.ndarray
    """(G, n) vertices that stand for each group while the pose is being corrected."""
    probe_weights: np.ndarray
    """(G × n, J) their skin weights."""

    @classmethod
    def of(cls, model: AnimalModel, prior: PosePrior) -> "Grounder":
        """Choose the probes so that, however a part is turned, one of them is near its bottom."""
        parts = [np.unique(model.faces[model.face_parts == part]) for part in range(len(model.part_names))]
        top = model.template[:, 2].argmax(keepdims=True)  # stands for a part that has no faces
        groups = (*model.contacts, *(part if len(part) else top for part in parts))
        probes = np.array([_spread_out(model.template, members) for members in groups])
        return cls(model, prior, groups, probes, model.weights[probes.ravel()])

    def settle(self, rest: Posed, pose: np.ndarray, footing: Footing) -> Settled:
        """Make `pose` suit its `footing`. A perch will be built to fit the feet, so there they stay as they are."""
        if footing.place == "ground":
            return self._levelled(rest, pose, footing)
        if footing.place == "trunk":
            settled = self._levelled(rest, pose, footing, _TRUNK_AS_GROUND)
            pose, vertices, sound = settled.pose, settled.vertices @ _TRUNK_AS_GROUND, settled.sound
        else:
            vertices, sound = self.model.posed(rest, pose).vertices, True
        trunk = self.groups[len(footing.soles) + self.model.trunk]
        if footing.place == "water":
            low, high = np.quantile(vertices[trunk, 2], [0, 1])
            return Settled(pose, vertices, -float(low + DRAUGHT * (high - low)), True)
        if footing.place == "air":
            return Settled(pose, vertices, -float(vertices[:, 2].min()), True)
        feet = vertices[self.model.contacts[list(footing.soles)]].mean(axis=1)
        sound &= np.ptp(feet[:, 2]) <= _STEEPEST[footing.place] * np.linalg.norm(np.ptp(feet[:, :2], axis=0))
        nearest = trunk[np.linalg.norm(vertices[trunk] - feet[:, None], axis=-1).argmin(axis=1)]
        outside = ((feet - vertices[nearest]) * vertex_areas(vertices, self.model.faces)[nearest]).sum(axis=1) > 0
        return Settled(pose, vertices, -float(feet[:, 2].mean()), bool(sound and outside.all()))

    def _levelled(self, rest: Posed, pose: np.ndarray, footing: Footing, turn: np.ndarray | None = None) -> Settled:
        """Bend `pose` along the prior's give until the `footing`'s supports are level and nothing else is lower,
        once the whole animal is turned by the matrix `turn`."""
        supports = np.array([*footing.soles, *(part in footing.parts for part in self.model.part_names)])
        tolerance = TOLERANCE * self.model.length
        joints, probes = rest.joints.astype(np.float64), rest.vertices[self.probes.ravel()]
        starts = np.arange(0, self.probes.size, self.probes.shape[1])
        # The probes serve until they are level. Then the whole mesh decides, and takes over if it disagrees.
        # They are too coarse for a lying body, of no use in flight, and know nothing of pose blend shapes.
        whole = not any(footing.soles) or self.model.pose_dirs is not None
        for steps_left in range(_MOST_STEPS, -1, -1):
            transforms = joint_transforms(joints, self.model.parents, pose).astype(np.float32)
            transforms = transforms if turn is None else turn @ transforms
            if not whole:
                points = skin(probes, self.probe_weights, transforms)
                rows = starts + points[:, 2].reshape(self.probes.shape).argmin(axis=1)
                lowest, points = self.probes.ravel()[rows], points[rows]
                whole = not steps_left or points[supports, 2].max() - points[:, 2].min() < tolerance
            if whole:
                vertices = skin(self.model.bulged(rest.vertices, pose), self.model.weights, transforms)
                heights = vertices[:, 2]
                bottom = float(heights.min())
                gap = max((heights[self.groups[g]].min() - bottom for g in np.flatnonzero(supports)), default=0)
                if gap < 1.5 * tolerance or not steps_left:
                    break
                lowest = np.array([group[heights[group].argmin()] for group in self.groups])
                points = vertices[lowest]
            slopes = self._slopes(joints, transforms, points, self.model.carried[lowest])
            pose = self._corrected(pose, slopes, points[:, 2], supports, tolerance)
        return Settled(pose, vertices, footing.clearance - bottom, bool(gap < 1.5 * tolerance))

    def _slopes(
        self, joints: np.ndarray, transforms: np.ndarray, points: np.ndarray, carried: np.ndarray
    ) -> np.ndarray:
        """(G, 3J) rates at which the (G, 3) `points` rise with each number of the pose."""
        turns = transforms[..., :3]
        arms = points[:, None] - ((turns @ joints[..., None])[..., 0] + transforms[..., 3])
        # A change in a Rodrigues vector acts about axes halfway between the parent's and the joint's own.
        axes = (turns + turns[list(self.model.parents)]) / 2
        axes[0] = turns[0]
        rates = arms[..., 1:2] * axes[:, 0] - arms[..., 0:1] * axes[:, 1]
        return (carried[..., None] * rates).reshape(len(points), -1)

    def _corrected(
        self, pose: np.ndarray, slopes: np.ndarray, heights: np.ndarray, supports: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """One Gauss-Newton step. Groups that would end below the supports are held level with them."""
        prior = self.prior
        give = prior.give.reshape(len(prior.give), -1)
        free = (prior.lower < pose) & (pose < prior.upper)
        rates = (slopes * free.ravel()) @ give.T
        held = supports.copy()
        for _ in range(4):
            # The height of the whole body is free, so only departures from the mean count.
            mean_rate, mean_height = rates[held].mean(axis=0), heights[held].mean()
            relative = rates[held] - mean_rate
            normal = relative @ relative.T + (tolerance / 6) ** 2 * np.eye(len(relative))
            amounts = np.linalg.solve(normal, mean_height - heights[held]) @ relative
            after = np.where(held, 0, heights - mean_height + (rates - mean_rate) @ amounts)
            if after.min() > -tolerance / 3:
                break
            held[after.argmin()] = True
        amounts *= _LONGEST_STEP / max(np.abs(amounts).max(), _LONGEST_STEP)
        return prior.limited(pose + (amounts @ give).reshape(-1, 3))


def _spread_out(template: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Of the vertices `members`, the outermost ones, mostly downwards, and then those that fill the gaps."""
    points = template[members]
    heights, angles = np.linspace(-1, 0.3, _OUTERMOST), np.arange(_OUTERMOST) * np.pi * (3 - np.sqrt(5))
    directions = np.array([np.cos(angles), np.sin(angles), heights / np.sqrt(1.001 - heights**2)])
    chosen = list(np.unique((points @ directions).argmax(axis=0)))
    distances = np.linalg.norm(points[:, None] - points[chosen], axis=-1).min(axis=1)
    while len(chosen) < _PROBES:
        chosen.append(distances.argmax())
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return members[chosen]

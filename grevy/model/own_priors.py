"""Pose priors for any skeleton: from animations, from one Gaussian, or from the rest pose alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from grevy.errors import GrevyError
from grevy.model.animal import OWN, AnimalModel, Posed
from grevy.model.limbs import bends, joints_of
from grevy.model.poses import skeleton_of
from pose_priors import Footing, PosePrior
from pose_priors.learning import Activity, Clip, learn_prior, on_both_sides

KEYS = 32
"""Key poses in each component."""
MOST_NUMBERS = 2_000_000
"""In the covariances of a prior from clips, unless it has so many activities that one component each is more."""

# Shares of the model's length.
_STRETCH = 0.035
"""How far the skin travels within one component, as a root mean square."""
_PLANTED, _DANGLING, _LEAPING, _FLYING, _LOPSIDED = 0.015, 0.08, 0.03, 0.15, 0.02


def with_prior(model: AnimalModel, prior: PosePrior) -> AnimalModel:
    """`model`, holding `prior` as its own."""
    return replace(model, pose_prior=OWN, own_prior=prior)


def prior_from_clips(
    model: AnimalModel, clips: Mapping[str, np.ndarray], heights: Mapping[str, np.ndarray] | None = None
) -> PosePrior:
    """One activity for each of the `clips`: (n, J, 3) frames in order of time, with any heading.

    `heights` are the (n,) heights of each frame's lowest point. Without them, no pose is in the air.
    """
    frames = {name: _without_heading(poses) for name, poses in clips.items() if len(poses)}
    if not frames:
        return prior_from_skeleton(model)
    rng, paths = np.random.default_rng(0), {name: _path(model, poses) for name, poses in frames.items()}
    room = min(MOST_NUMBERS / model.joints.size**2 / 2, 64)
    stretch = max(_STRETCH, sum(path[-1] for path in paths.values()) / room)
    activities = {}
    for name, poses in frames.items():
        above = _above_ground(model, heights[name]) if heights and name in heights else np.zeros(len(poses))
        pieces = (paths[name] / stretch).astype(int)
        own = []
        for rows in (np.flatnonzero(pieces == piece) for piece in np.unique(pieces)):
            # Keys lie between the frames too, and reach half way to the neighbouring components.
            times = np.clip(rng.uniform(rows[0] - 0.5, rows[-1] + 0.5, KEYS), 0, len(poses) - 1)
            footing = footing_of(model, poses[rows[len(rows) // 2]], float(above[rows[len(rows) // 2]]))
            own.append(Clip(_between(poses, times) + bends(model, rng, KEYS), footing, len(rows)))
        activities[name] = Activity(1.0, own)
    return _learned(model, activities)


def prior_from_skeleton(model: AnimalModel) -> PosePrior:
    """It stands as at rest, and turns its head, its tail and whatever else does not carry it."""
    rng, footing = np.random.default_rng(0), footing_of(model, np.zeros(model.joints.shape))
    clips = [Clip(bends(model, rng, KEYS, legs=1) * reach, footing) for reach in (0.7, 1.4)]
    return _learned(model, {"stand": Activity(1.0, clips)})


def prior_from_gaussian(
    model: AnimalModel, mean: np.ndarray, covariance: np.ndarray, activity: str = "stand"
) -> PosePrior:
    """From a (J, 3) `mean` and a (3J, 3J) `covariance`, which may be singular. Its components differ only in their
    footing: every sole is down, or all but one."""
    mean, count = _without_heading(np.reshape(mean, (1, -1, 3)))[0], len(model.contacts)
    spread = np.sqrt(np.diag(covariance).clip(0)).reshape(-1, 3)
    joints = joints_of(model, np.array([mean - 3 * spread, mean + 3 * spread]))
    try:
        factor = np.linalg.cholesky((covariance + covariance.T) / 2 + np.diag((joints.slack.ravel() / 2) ** 2))
    except np.linalg.LinAlgError as error:
        raise GrevyError("The pose prior's covariance is not positive semi-definite. Use a sound copy.") from error
    footings = [Footing((True,) * count) if count else footing_of(model, mean)]
    footings += [Footing(tuple(k != free for k in range(count))) for free in range(count) if count > 1]
    weights = np.array([max(len(footings) - 1, 1)] + [1 if count > 2 else 0.25] * (len(footings) - 1))
    noise = np.random.default_rng(0).standard_normal((len(footings), KEYS, mean.size)) @ factor.T
    return PosePrior(
        joint_names=model.joint_names,
        labels=(activity,) * len(footings),
        fitted=(False,) * len(footings),
        footings=tuple(footings),
        weights=weights / weights.sum(),
        means=np.repeat(mean[None], len(footings), axis=0),
        factors=np.repeat(factor[None], len(footings), axis=0),
        keys=np.clip(mean + noise.reshape(len(footings), KEYS, -1, 3), joints.lower, joints.upper),
        lower=joints.lower,
        upper=joints.upper,
        give=joints.give,
    )


def footing_of(model: AnimalModel, pose: np.ndarray, height: float = 0.0) -> Footing:
    """What carries the animal in a (J, 3) `pose` whose lowest point is `height` metres above the ground."""
    none = (False,) * len(model.contacts)
    if height > _LEAPING * model.length:
        return Footing(none, clearance=min(height, model.length))
    z = model.posed(Posed(model.template, model.joints), pose).vertices[:, 2] / model.length
    soles = z[model.contacts].min(axis=1, initial=np.inf)
    if soles.min(initial=np.inf) < z.min() + _DANGLING:  # a tail that hangs a little lower will be lifted
        return Footing(tuple((soles < soles.min() + _PLANTED).tolist()))
    return Footing(none, (model.part_names[model.face_parts[z[model.faces].min(axis=1).argmin()]],))


def _learned(model: AnimalModel, activities: dict[str, Activity]) -> PosePrior:
    partners = model.joint_mirror
    if np.abs(model.joints[partners] * [1, -1, 1] - model.joints).max() < _LOPSIDED * model.length:
        activities = on_both_sides(activities, skeleton_of(model), partners)
    keys = np.concatenate([clip.poses for one in activities.values() for clip in one.clips])
    return learn_prior(activities, joints_of(model, keys))


def _without_heading(poses: np.ndarray) -> np.ndarray:
    poses = np.array(poses, np.float64)
    roots = Rotation.from_rotvec(poses[:, 0])
    _, _, z, w = roots.as_quat().T
    poses[:, 0] = (Rotation.from_rotvec(np.outer(-2 * np.arctan2(z, w), [0, 0, 1])) * roots).as_rotvec()
    return poses


def _path(model: AnimalModel, poses: np.ndarray) -> np.ndarray:
    """(n,) how far the skin has travelled by each frame, in body lengths."""
    rest, steps, before = Posed(model.template, model.joints), [], None
    for pose in poses:
        now = model.posed(rest, pose).vertices
        steps.append(0 if before is None else np.sqrt(((now - before) ** 2).sum(axis=1).mean()))
        before = now
    return np.cumsum(steps) / model.length


def _between(poses: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Blends of neighbouring frames. A joint that jumps, as a Rodrigues vector does at half a turn, keeps the first."""
    first = times.astype(int)
    step = poses[np.minimum(first + 1, len(poses) - 1)] - poses[first]
    return poses[first] + (times - first)[:, None, None] * step * (np.linalg.norm(step, axis=-1, keepdims=True) < 2)


def _above_ground(model: AnimalModel, heights: np.ndarray) -> np.ndarray:
    """Animators seldom meet z = 0 exactly, so the ground is where the clip mostly touches down, unless it flies."""
    ground = np.quantile(heights, 0.4)
    return np.asarray(heights - (0 if np.min(heights) > _FLYING * model.length else ground))

"""From a fit before an unknown camera to a pose on the ground, with a footing and an activity."""

from typing import NamedTuple

import numpy as np

from generator.grounding import Grounder
from grevy.curves import smoothstep
from grevy.model.skinning import joint_transforms, skin
from pose_priors import Footing, PosePrior

OTHER = "other"
"""The activity of a pose whose footing the base prior does not know."""

_FIT_ERROR = np.radians(7)
_TILT = np.radians([3, 8])
"""How far the trunk is expected to roll and to pitch from the base prior's nearest posture."""
# Shares of the model's length.
_SOLE_ERROR, _PLANTED, _TOUCHING, _FEEDING = 0.012, 0.04, 0.008, 0.07


class Example(NamedTuple):
    """One fit, completed and turned upright."""

    pose: np.ndarray
    """(J, 3), as a prior has it."""
    support: np.ndarray
    """(J,)."""
    nearest: int
    """The base prior's component that completed it."""
    activity: str
    footing: Footing


def examples(grounder: Grounder, poses: np.ndarray, support: np.ndarray, rng: np.random.Generator) -> list[Example]:
    """Put (N, J, 3) fitted `poses` on the ground. Joints without (N, J) `support` come from the grounder's prior."""
    base, found = grounder.prior, []
    variances = (base.factors**2).sum(axis=-1).reshape(base.means.shape) + _FIT_ERROR**2
    volumes = np.log(variances)
    for pose, trust in zip(base.limited(poses), support * (np.arange(poses.shape[1]) > 0), strict=True):
        kept = kept_share(trust)
        misfits = ((pose - base.means) ** 2 / variances + volumes).sum(axis=-1) @ kept
        # A draw and not the best one, or every animal of which only the head is seen would get the same legs.
        odds = np.log(base.weights) - misfits / 2 + rng.gumbel(size=len(misfits))
        nearest = int(odds.argmax())
        whole = base.means[nearest] + kept[:, None] * (pose - base.means[nearest])
        upright, footing = _find_ground(grounder, whole, base.footings[nearest])
        found.append(Example(upright, trust, nearest, _activity(base, footing, odds), footing))
    return found


def kept_share(support: np.ndarray) -> np.ndarray:
    """How much of a joint's fitted turn is believed."""
    return smoothstep(0, 0.4, support)


def _find_ground(grounder: Grounder, pose: np.ndarray, expected: Footing) -> tuple[np.ndarray, Footing]:
    """Tilt the whole animal until its lowest soles are level, and see what touches the ground then."""
    if not any(expected.soles) or expected.place != "ground":  # nothing in such a pose shows where the ground is
        return pose, expected
    model, start, pose = grounder.model, pose[0, :2], pose.copy()
    planted, count = np.array(expected.soles), len(expected.soles)

    def lowest_points() -> np.ndarray:
        transforms = joint_transforms(model.joints.astype(np.float64), model.parents, pose).astype(np.float32)
        points = skin(model.template[grounder.probes.ravel()], grounder.probe_weights, transforms) / model.length
        points = points.reshape(*grounder.probes.shape, 3)
        return points[np.arange(len(points)), points[..., 2].argmin(axis=1)]

    for _ in range(4):
        x, y, z = lowest_points()[:count].T
        heights = z - z[planted].min()
        weights = np.where(planted, 1 / (1 + (heights / _PLANTED) ** 2), heights < 0) / _SOLE_ERROR
        rates = np.vstack([weights[:, None] * np.column_stack([y, -x, np.ones(count)]), np.eye(2, 3) / _TILT[:, None]])
        wanted = np.r_[-weights * heights, (start - pose[0, :2]) / _TILT]
        pose[0, :2] += np.linalg.lstsq(rates, wanted, rcond=None)[0][:2]
    heights = lowest_points()[:, 2]
    heights -= heights[:count].min()
    soles = tuple((heights[:count] < np.where(planted, _PLANTED, _TOUCHING)).tolist())
    feeding = {part for footing in grounder.prior.footings if any(footing.soles) for part in footing.parts}
    parts = zip(model.part_names, heights[count:], strict=True)
    return grounder.prior.limited(pose), Footing(soles, tuple(n for n, h in parts if n in feeding and h < _FEEDING))


def _activity(base: PosePrior, footing: Footing, odds: np.ndarray) -> str:
    """That of the likeliest component with the same parts and no more soles down: a label promises that support."""
    down = sum(footing.soles)
    alike = [k for k, known in enumerate(base.footings) if known.parts == footing.parts and sum(known.soles) <= down]
    alike = [k for k in alike if base.footings[k].place == footing.place]
    return base.labels[alike[odds[alike].argmax()]] if alike else OTHER

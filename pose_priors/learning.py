"""Learning a prior from clips of poses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pose_priors.prior import Footing, PosePrior
from pose_priors.skeleton import Skeleton, mirrored


class Clip(NamedTuple):
    """Variations of one posture, or of one short stretch of a stride."""

    poses: np.ndarray
    """(n, J, 3)."""
    footing: Footing
    duration: float = 1.0
    """Relative to the other clips of its activity."""


class Activity(NamedTuple):
    """Something that an animal does."""

    share: float
    """How common it is, relative to the others."""
    clips: Sequence[Clip]


class Joints(NamedTuple):
    """What holds for the joints in every activity."""

    names: tuple[str, ...]
    lower: np.ndarray
    upper: np.ndarray
    give: np.ndarray
    """These three are as in `PosePrior`."""
    slack: np.ndarray
    """(J, 3) standard deviations of independent noise, which gives the covariances full rank."""
    groups: np.ndarray
    """(J,) numbers. Within a clip, joints of different groups move independently."""

    @classmethod
    def of(cls, prior: PosePrior) -> "Joints":
        """Those that `prior` was learned with, as far as its covariances tell."""
        count = len(prior.joint_names)
        linked = prior.factors.reshape(-1, count, 3, count, 3).any(axis=(0, 2, 4))
        slack = np.diagonal(prior.factors, axis1=1, axis2=2).min(axis=0).reshape(count, 3)
        return cls(prior.joint_names, prior.lower, prior.upper, prior.give, slack, linked.argmax(axis=1))


def learn_prior(activities: Mapping[str, Activity], joints: Joints, fitted: bool = False) -> PosePrior:
    """Fit one Gaussian to each clip, by maximum likelihood. All clips have the same number of poses."""
    clips = [(label, clip) for label, activity in activities.items() for clip in activity.clips]
    scales = {label: a.share / sum(clip.duration for clip in a.clips) for label, a in activities.items()}
    weights = np.array([scales[label] * clip.duration for label, clip in clips])
    keys = np.clip([clip.poses for _, clip in clips], joints.lower, joints.upper)
    means = keys.mean(axis=1)
    departures = (keys - means[:, None]).reshape(*keys.shape[:2], -1)
    factors = np.zeros((len(clips), joints.slack.size, joints.slack.size))
    # A clip has about as many poses as dimensions, so a single block would tie the ears to the hooves by chance.
    for group in np.unique(joints.groups):
        axes = np.flatnonzero(np.repeat(joints.groups == group, 3))
        block = np.take(departures, axes, axis=-1)
        covariances = block.transpose(0, 2, 1) @ block / keys.shape[1] + np.diag(joints.slack.ravel()[axes] ** 2)
        factors[:, axes[:, None], axes] = np.linalg.cholesky(covariances)
    return PosePrior(
        joint_names=joints.names,
        labels=tuple(label for label, _ in clips),
        fitted=(fitted,) * len(clips),
        footings=tuple(clip.footing for _, clip in clips),
        weights=weights / weights.sum(),
        means=means,
        factors=factors,
        keys=keys.astype(np.float32),
        lower=joints.lower,
        upper=joints.upper,
        give=joints.give,
    )


def mirror_footing(footing: Footing, skeleton: Skeleton) -> Footing:
    """The same on the other side."""
    soles, names, middles = skeleton.soles.mean(axis=1), list(skeleton.parts), np.array(list(skeleton.parts.values()))
    parts = tuple(names[_across(skeleton.parts[part], middles)] for part in footing.parts)
    return footing._replace(soles=tuple(footing.soles[_across(sole, soles)] for sole in soles), parts=parts)


def _across(place: np.ndarray, places: np.ndarray) -> int:
    return int(np.linalg.norm(place * [1, -1, 1] - places, axis=1).argmin())


def on_both_sides(activities: Mapping[str, Activity], skeleton: Skeleton, partners: np.ndarray) -> dict[str, Activity]:
    """Each activity's clips, and then their mirror images. `partners` is the (J,) row of each joint's own."""

    def image(clip: Clip) -> Clip:
        return Clip(mirrored(clip.poses, partners), mirror_footing(clip.footing, skeleton), clip.duration)

    return {label: Activity(one.share, [*one.clips, *map(image, one.clips)]) for label, one in activities.items()}


def mix_priors(first: PosePrior, second: PosePrior, share: float) -> PosePrior:
    """The components of both, with `share` of the weight on the `second`. They have the same joints and limits."""
    if share == 1:
        return replace(second, habits=first.habits, overlaps=first.overlaps)
    arrays = {
        name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in ("means", "factors", "keys")
    }
    names = {name: getattr(first, name) + getattr(second, name) for name in ("labels", "fitted", "footings")}
    return replace(first, weights=np.r_[(1 - share) * first.weights, share * second.weights], **arrays, **names)

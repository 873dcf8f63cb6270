"""Learning a prior from authored poses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pose_priors.prior import Footing, PosePrior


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


def learn_prior(activities: Mapping[str, Activity], joints: Joints) -> PosePrior:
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
        footings=tuple(clip.footing for _, clip in clips),
        weights=weights / weights.sum(),
        means=means,
        factors=factors,
        keys=keys.astype(np.float32),
        lower=joints.lower,
        upper=joints.upper,
        give=joints.give,
    )

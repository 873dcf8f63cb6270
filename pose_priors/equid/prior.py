"""The equid's repertoire, and the prior learned from it."""

from pathlib import Path

import numpy as np

from pose_priors.clip_files import load_clips
from pose_priors.equid.gaits import CANTER, GALLOP, TROT, WALK, stride_clips
from pose_priors.equid.joints import equid_joints, partners
from pose_priors.equid.lying import lying_clips
from pose_priors.equid.postures import drink_clips, graze_clips, look_clips, stand_clips
from pose_priors.learning import Activity, learn_prior, mix_priors, on_both_sides
from pose_priors.prior import PosePrior
from pose_priors.skeleton import Skeleton

FITTED = Path(__file__).with_name("fitted.npz")
"""Clips learned from AwA-Pose's labels (Banik et al., MIT licence) and from model-labelled outlines of zebras in Open
Images. `python -m benchmarks.anatomy --learn` remakes it."""
FITTED_SHARE = 0.4

_VARIATIONS = 64


def equid_prior(skeleton: Skeleton, fitted: Path = FITTED) -> PosePrior:
    """The authored activities, and the poses of real zebras and horses that the file `fitted` holds."""
    clips = on_both_sides(load_clips(fitted, tuple(skeleton.joints)), skeleton, partners(skeleton))
    return mix_priors(authored_prior(skeleton), learn_prior(clips, equid_joints(skeleton), fitted=True), FITTED_SHARE)


def authored_prior(skeleton: Skeleton) -> PosePrior:
    """Nine activities, about as common as they are in photos of wild zebras."""
    n, rng = _VARIATIONS, np.random.default_rng(0)  # the variations are part of the prior's definition
    one_side = {
        "stand": (22, stand_clips(skeleton, n, rng)),
        "look_round": (15, look_clips(skeleton, n, rng)),
        "graze": (19, graze_clips(skeleton, n, rng)),
        "drink": (4, drink_clips(skeleton, n, rng)),
        "lie": (4, lying_clips(skeleton, n, rng)),
        "walk": (23, stride_clips(skeleton, WALK, n, rng)),
        "trot": (6, stride_clips(skeleton, TROT, n, rng)),
        "canter": (4, stride_clips(skeleton, CANTER, n, rng)),
        "gallop": (3, stride_clips(skeleton, GALLOP, n, rng)),
    }
    activities = {
        label: Activity(share, [clip._replace(poses=np.radians(clip.poses)) for clip in in_degrees])
        for label, (share, in_degrees) in one_side.items()
    }
    return learn_prior(on_both_sides(activities, skeleton, partners(skeleton)), equid_joints(skeleton))

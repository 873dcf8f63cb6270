"""The equid's repertoire, and the prior learned from it."""

import numpy as np

from pose_priors.equid.gaits import CANTER, GALLOP, TROT, WALK, stride_clips
from pose_priors.equid.joints import equid_joints, partners
from pose_priors.equid.lying import lying_clips
from pose_priors.equid.postures import drink_clips, graze_clips, look_clips, stand_clips
from pose_priors.learning import Activity, Clip, learn_prior
from pose_priors.prior import PosePrior
from pose_priors.skeleton import Skeleton, mirrored

_VARIATIONS = 64
_OTHER_SIDE = {"left": "right", "right": "left"}


def equid_prior(skeleton: Skeleton) -> PosePrior:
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
    across = partners(skeleton)
    activities = {}
    for label, (share, in_degrees) in one_side.items():
        clips = [clip._replace(poses=np.radians(clip.poses)) for clip in in_degrees]
        activities[label] = Activity(share, clips + [_mirror_image(clip, across) for clip in clips])
    return learn_prior(activities, equid_joints(skeleton))


def _mirror_image(clip: Clip, across: np.ndarray) -> Clip:
    soles = tuple(clip.footing.soles[k] for k in (1, 0, 3, 2))
    parts = tuple("_".join(_OTHER_SIDE.get(word, word) for word in part.split("_")) for part in clip.footing.parts)
    return Clip(mirrored(clip.poses, across), clip.footing._replace(soles=soles, parts=parts), clip.duration)

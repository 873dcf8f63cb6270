"""Lying on the breastbone and the right haunch, with the forelegs folded and both hind legs out to the left."""

import numpy as np

from pose_priors.equid.carriage import Gaze, carry_ears, carry_head
from pose_priors.equid.joints import ROOT, SPINE, TAIL
from pose_priors.learning import Clip
from pose_priors.prior import Footing
from pose_priors.skeleton import Skeleton

_ON_THE_GROUND = Footing(
    (False,) * 4,
    ("torso", "front_left_lower_leg", "front_right_lower_leg", "back_left_lower_leg", "back_right_upper_leg"),
)
Turn = tuple[float, float, float]
# Each joint's Rodrigues vector for a deep-bellied, a leggy and a heavy animal, and the spread round them.
_JOINTS: dict[tuple[str, ...], tuple[Turn, Turn, Turn, float]] = {
    (ROOT,): ((41, -21, 0), (48, -24, 0), (50, -19, 0), 0.0),
    SPINE: ((-6, 1, 1), (-7, 1, 1), (-7, -2, 1), 0.2),
    ("LLeg1",): ((-3, 10, 1), (4, 0, -1), (-7, 16, -1), 0.7),
    ("LLeg2",): ((4, -49, -1), (0, -46, -2), (-1, -39, -2), 0.7),
    ("LLeg3",): ((6, 137, -21), (11, 142, -20), (3, 130, -4), 1.0),
    ("LFoot",): ((3, 29, 0), (0, 24, 0), (3, 25, 1), 4.0),
    ("RLeg1",): ((-7, 11, -1), (-4, -5, -3), (-15, 17, 0), 0.7),
    ("RLeg2",): ((-5, -52, -2), (0, -46, -6), (1, -46, 0), 0.7),
    ("RLeg3",): ((-1, 137, 19), (21, 144, -23), (0, 136, 3), 1.0),
    ("RFoot",): ((-5, 29, -2), (2, 23, 3), (-1, 28, 1), 4.0),
    ("LLegBack1",): ((8, -14, -1), (10, -18, 2), (6, 6, 4), 0.7),
    ("LLegBack2",): ((3, 35, -6), (4, 51, -9), (5, 16, -1), 0.7),
    ("LLegBack3",): ((1, -92, 1), (-1, -92, -2), (0, -78, 2), 1.0),
    ("LFootBack",): ((0, 40, 0), (-1, 38, -2), (2, 24, 2), 4.0),
    ("RLegBack1",): ((20, -27, -21), (18, -39, -15), (16, -21, -13), 0.7),
    ("RLegBack2",): ((4, 32, -3), (1, 47, -8), (6, 33, -1), 0.7),
    ("RLegBack3",): ((-2, -89, -1), (-1, -103, 0), (-1, -99, -1), 1.0),
    ("RFootBack",): ((1, 38, 1), (-3, 52, -1), (-3, 39, -1), 4.0),
    TAIL[:1]: ((5, 10, 0), (3, 14, 0), (3, 11, -2), 2.0),
    TAIL[1:3]: ((11, 0, 0), (11, -2, 3), (6, 0, -1), 2.0),
    TAIL[3:]: ((9, 0, 5), (8, 2, 2), (12, 1, 2), 3.0),
}


def lying_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """Three ways of lying, from dozing with a low head to watching with a high one."""
    clips = []
    for way, duration in enumerate((2.0, 1.5, 2.0)):
        poses = np.zeros((n, len(skeleton.joints), 3))
        for names, (*means, spread) in _JOINTS.items():
            poses[:, [skeleton.row(name) for name in names]] = rng.normal(means[way], spread, (n, 1, 3))
        neck = rng.uniform(36, 66, n)
        gaze = Gaze(neck, 78 - 0.5 * neck + rng.normal(0, 6, n), rng.normal(12, 20, n), rng.normal(0, 4, n))
        carry_head(skeleton, poses, gaze)
        carry_ears(skeleton, poses, rng, pricked=0.55)
        clips.append(Clip(poses, _ON_THE_GROUND, duration))
    return clips

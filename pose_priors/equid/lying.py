"""Lying on the belly and the right haunch, with the forelegs folded and both hind legs out to the left."""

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
# Each joint's Rodrigues vector for a heavy, a leggy and a deep-bellied animal, and the spread round them.
# The limbs clear each other by little: after a change, run `python -m benchmarks.poses --activities lie`.
_JOINTS: dict[tuple[str, ...], tuple[Turn, Turn, Turn, float]] = {
    (ROOT,): ((52, -17, 0), (57, -16, 0), (52, -16, 0), 0.0),
    SPINE[:2]: ((-5.2, 5.7, 1.2), (-5.5, 5.6, 0.1), (-2.5, 5.7, 1.3), 0.2),
    SPINE[2:]: ((-9.0, 2.3, 1.1), (-6.7, 0.0, 0.4), (-7.9, 2.7, 0.7), 0.2),
    ("LLeg1",): ((18, 5, 3), (18, 3, -2), (8, 10, -1), 0.7),
    ("LLeg2",): ((3, -67, -2), (1, -68, 0), (1, -64, -1), 0.7),
    ("LLeg3",): ((6, 136, -22), (9, 138, -19), (9, 134, -18), 1.0),
    ("LFoot",): ((0, 38, 0), (0, 38, 0), (0, 35, 0), 4.0),
    ("RLeg1",): ((-26, -3, 4), (8, -26, -15), (13, -21, -8), 0.7),
    ("RLeg2",): ((-7, -66, 7), (1, -65, -8), (-2, -60, -4), 0.7),
    ("RLeg3",): ((-8, 139, 23), (3, 154, -23), (4, 150, -23), 1.0),
    ("RFoot",): ((0, 38, 0), (0, 35, 0), (0, 36, 0), 4.0),
    ("LLegBack1",): ((0, -28, 4), (9, -20, -5), (-3, -27, 4), 0.7),
    ("LLegBack2",): ((0, 30, -5), (-1, 35, -6), (-2, 30, -3), 0.7),
    ("LLegBack3",): ((-3, -68, -1), (-4, -79, -1), (-3, -74, -1), 1.0),
    ("LFootBack",): ((0, 37, 0), (0, 36, 0), (0, 37, 0), 4.0),
    ("RLegBack1",): ((15, -11, -12), (18, -25, -13), (13, -13, -10), 0.7),
    ("RLegBack2",): ((1, 39, -2), (0, 36, -2), (1, 44, -3), 0.7),
    ("RLegBack3",): ((1, -111, 2), (-2, -99, -1), (-1, -112, 2), 1.0),
    ("RFootBack",): ((0, 35, 0), (0, 38, 0), (0, 35, 0), 4.0),
    TAIL[:1]: ((3, 6, 2), (2, 5, 1), (4, 3, -1), 2.0),
    TAIL[1:3]: ((7, 0, 0), (7, -1, 3), (8, -2, 1), 2.0),
    TAIL[3:]: ((6, -6, 6), (8, -6, 6), (7, -7, 5), 2.0),
}


def lying_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """Three ways of lying, from dozing with a low head to watching with a high one."""
    clips = []
    for way, duration in enumerate((1.5, 2.0, 2.0)):
        poses = np.zeros((n, len(skeleton.joints), 3))
        for names, (*means, spread) in _JOINTS.items():
            poses[:, [skeleton.row(name) for name in names]] = rng.normal(means[way], spread, (n, 1, 3))
        neck = rng.uniform(26, 54, n)
        gaze = Gaze(neck, 78 - 0.5 * neck + rng.normal(0, 6, n), rng.normal(12, 20, n), rng.normal(0, 4, n))
        carry_head(skeleton, poses, gaze)
        carry_ears(skeleton, poses, rng, pricked=0.55)
        clips.append(Clip(poses, _ON_THE_GROUND, duration))
    return clips

"""Lying on the breastbone and the right haunch, with the forelegs folded and both hind legs out to the left."""

import numpy as np

from pose_priors.equid.carriage import Gaze, carry_ears, carry_head
from pose_priors.equid.joints import ROOT, SPINE, TAIL
from pose_priors.learning import Clip
from pose_priors.prior import Footing
from pose_priors.skeleton import Skeleton

_ON_THE_GROUND = Footing(
    (False,) * 4, ("torso", "front_left_lower_leg", "front_right_lower_leg", "back_left_lower_leg")
)
# Each joint's mean Rodrigues vector, and its spread.
_JOINTS: dict[tuple[str, ...], tuple[tuple[float, float, float], float]] = {
    (ROOT,): ((28, -8, 0), 0.0),
    SPINE: ((-3, 1.5, 2.5), 0.5),
    ("LLeg1",): ((8, 0, 0), 1.0),
    ("LLeg2",): ((0, -78, 0), 1.0),
    ("LLeg3",): ((12, 158, 0), 1.0),
    ("LFoot",): ((0, 35, 0), 4.0),
    ("RLeg1",): ((-12, 0, 0), 1.0),
    ("RLeg2",): ((0, -78, 0), 1.0),
    ("RLeg3",): ((-12, 158, 0), 1.0),
    ("RFoot",): ((0, 35, 0), 4.0),
    ("LLegBack1",): ((10, -45, 10), 1.0),
    ("LLegBack2",): ((0, 75, 0), 1.0),
    ("LLegBack3",): ((0, -105, 0), 1.0),
    ("LFootBack",): ((0, 35, 0), 4.0),
    ("RLegBack1",): ((25, -55, 10), 1.0),
    ("RLegBack2",): ((0, 70, 0), 1.0),
    ("RLegBack3",): ((0, -95, 0), 1.0),
    ("RFootBack",): ((0, 35, 0), 4.0),
    TAIL[:1]: ((0, 15, 0), 3.0),
    TAIL[1:]: ((10, 0, 0), 3.0),
}


def lying_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """From dozing with a low head to watching with a high one."""
    poses = np.zeros((n, len(skeleton.joints), 3))
    for names, (mean, spread) in _JOINTS.items():
        poses[:, [skeleton.row(name) for name in names]] = rng.normal(mean, spread, (n, 1, 3))
    neck = rng.uniform(28, 62, n)
    gaze = Gaze(neck, 75 - 0.5 * neck + rng.normal(0, 6, n), rng.normal(8, 22, n), rng.normal(0, 4, n))
    carry_head(skeleton, poses, gaze)
    carry_ears(skeleton, poses, rng, pricked=0.5)
    return [Clip(poses, _ON_THE_GROUND)]

"""The prior learned from the bird's repertoire."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from pose_priors.bird.acting import Posture, acted, varied
from pose_priors.bird.habits import habits, shares
from pose_priors.bird.joints import bird_joints, partners
from pose_priors.bird.repertoire import repertoire
from pose_priors.learning import Activity, Clip, learn_prior, on_both_sides
from pose_priors.prior import PosePrior
from pose_priors.skeleton import Skeleton

_VARIATIONS = 96

_APART = {("bill", part) for part in ("torso", "tail", "left_wing", "right_wing", "left_leg", "right_leg")}
_APART |= {("head", "tail"), ("left_leg", "right_leg")}
"""The parts that must not cross. Elsewhere feathers lie over and among each other, and legs and wings start in them."""


def bird_prior(skeleton: Skeleton) -> PosePrior:
    """Sixteen activities, about as common as they are in photos of wild birds."""
    acts, rng = repertoire(), np.random.default_rng(0)  # the variations are part of the prior's definition
    values = np.hstack([varied(act.posture, _VARIATIONS, rng) for own in acts.values() for act in own])
    poses = iter(acted(skeleton, Posture(*values)).reshape(-1, _VARIATIONS, len(skeleton.joints), 3))
    clips = {label: [Clip(next(poses), act.footing, act.duration) for act in own] for label, own in acts.items()}
    one_side = {label: Activity(share, clips[label]) for label, share in shares().items()}
    activities = on_both_sides(one_side, skeleton, partners(skeleton))
    everything = np.concatenate([clip.poses for one in activities.values() for clip in one.clips])
    overlaps = tuple(pair for pair in combinations(skeleton.parts, 2) if not _APART & {pair, pair[::-1]})
    return replace(learn_prior(activities, bird_joints(skeleton, everything)), habits=habits(), overlaps=overlaps)

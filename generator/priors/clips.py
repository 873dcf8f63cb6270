"""From fits to clips: groups of alike poses, varied, on the ground and clear of themselves."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from generator.collision import collides
from generator.grounding import Grounder
from generator.posing import collision_patches
from generator.priors.examples import Example, examples, kept_share
from generator.priors.fits import Fits
from grevy.model.animal import AnimalModel, Posed
from grevy.model.poses import skeleton_of
from pose_priors import Footing, PosePrior
from pose_priors.learning import Activity, Clip, Joints, mirror_footing
from pose_priors.prior import KEY_NOISE
from pose_priors.skeleton import mirrored

MOST_FITS = 2000
"""More are sampled: the clips have room for no more key poses."""

_CLIPS, _TRIES_PER_KEY = 32, 5


class Learned(NamedTuple):
    """What a set of fits gave."""

    activities: dict[str, Activity]
    """On one side only. Shares and durations count fits."""
    unsound: int
    """Fits that were left out, as they could not stand on the ground without passing through themselves."""


class _Member(NamedTuple):
    example: Example
    flipped: bool


class _Varier:
    """Draws poses near an example. A joint varies the more, the less the photo showed of it."""

    def __init__(self, grounder: Grounder) -> None:
        self.grounder, self.patches = grounder, collision_patches(grounder.model)
        groups = Joints.of(grounder.prior).groups
        self.apart = (groups != groups[0])[:, None]
        """The joints that move independently of the trunk and legs, and so may do as in any posture of the activity."""

    def __call__(self, example: Example, rng: np.random.Generator) -> np.ndarray | None:
        """None if this draw is not on the ground and clear of itself."""
        base, model, own = self.grounder.prior, self.grounder.model, example.nearest
        other, support = base.choose(rng, (base.labels[own],)), example.support[:, None]
        pose = example.pose + self.apart * (1 - kept_share(support)) * (base.means[other] - base.means[own])
        noise = np.where(self.apart, base.noise(rng, other), base.noise(rng, own))
        pose = base.limited(pose + noise * np.sqrt(1 - (1 - KEY_NOISE**2) * support))
        settled = self.grounder.settle(Posed(model.template, model.joints), pose, example.footing)
        return settled.pose if settled.sound and not collides(self.patches, settled.vertices) else None


def learn_clips(model: AnimalModel, base: PosePrior, fits: Fits) -> Learned:
    """Clips with as many poses as those of `base`, which gives the limits, the labels and all that the fits lack."""
    rng, grounder = np.random.default_rng(0), Grounder.of(model, base)
    varied, chosen = _Varier(grounder), np.sort(rng.permutation(len(fits.poses))[:MOST_FITS])
    found = examples(grounder, fits.poses[chosen], fits.support[chosen], rng)
    sound = [one for one in found if any(varied(one, rng) is not None for _ in range(6))]
    arms = np.linalg.norm(model.template[:, None] - model.joints, axis=-1)
    # The square root keeps the few vertices of a swinging leg from counting for nothing against the trunk's.
    levers = ((model.carried * arms) ** 2).mean(axis=0) ** 0.25
    clips, count = defaultdict(list), base.keys.shape[1]
    for activity, footing, members in _clusters(model, sound, levers):
        turns = islice(cycle(rng.permutation(len(members))), _TRIES_PER_KEY * count)
        drawn = ((varied(members[k].example, rng), members[k].flipped) for k in turns)
        keys = (mirrored(pose, model.joint_mirror) if flipped else pose for pose, flipped in drawn if pose is not None)
        if len(poses := list(islice(keys, count))) == count:
            clips[activity].append(Clip(np.array(poses), footing, len(members)))
    activities = {label: Activity(sum(clip.duration for clip in own), own) for label, own in clips.items()}
    return Learned(activities, len(found) - round(sum(one.share for one in activities.values())))


def _clusters(
    model: AnimalModel, found: list[Example], levers: np.ndarray
) -> Iterator[tuple[str, Footing, list[_Member]]]:
    """Alike examples of one activity and footing. Each is mirrored if that makes it more like the others."""
    skeleton, groups = skeleton_of(model), defaultdict(list)
    for one in found:
        groups[one.activity, max(one.footing, mirror_footing(one.footing, skeleton))].append(one)
    for (activity, footing), group in groups.items():
        poses = np.array([one.pose for one in group]) * levers[:, None]
        own, other = (side.reshape(len(group), -1) for side in (poses, mirrored(poses, model.joint_mirror)))
        flipped = np.array([one.footing != footing for one in group])
        if footing == mirror_footing(footing, skeleton):
            lopsided = own - other
            direction = np.linalg.svd(lopsided, full_matrices=False)[2][0]
            flipped = lopsided @ direction * np.sign(lopsided[0] @ direction or 1) < 0
        count = -(-len(group) // -(-len(found) // _CLIPS))
        points = np.where(flipped[:, None], other, own)
        numbers = fcluster(linkage(points, "ward"), count, "maxclust") if count > 1 else np.ones(len(group))
        for number in np.unique(numbers):
            yield activity, footing, [_Member(group[k], flipped[k]) for k in np.flatnonzero(numbers == number)]

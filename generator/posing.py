"""Drawing poses that an animal of a given shape can really take: on the ground, and clear of itself."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from generator.collision import Patches, collides, cut_patches
from generator.grounding import Grounder, Settled
from generator.overlaps import forgiving
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel, Posed
from grevy.model.poses import pose_prior
from pose_priors import PosePrior

_TRIES_PER_COMPONENT, _TRIES_PER_ACTIVITY, _MOST_TRIES = 2, 12, 48
_TRIAL_POSES = 24


class Stance(NamedTuple):
    """`model.posed(rest, pose, translation)` is near the origin, heading along +x. The ground, its perch or the water
    is at z = 0."""

    pose: np.ndarray
    """(J, 3), with the root's pitch and roll."""
    translation: np.ndarray
    """(3,)."""
    activity: str
    airborne: bool
    """Whether this is flight, or a gait's flight phase."""


def sample_pose(
    model: AnimalModel,
    rest: Posed,
    rng: np.random.Generator,
    source: Literal["prior", "key"],
    activities: tuple[str, ...] = (),
    prior: PosePrior | None = None,
    kind: str = "",
) -> Stance:
    """Pose `rest`, from `model.shaped`, by a draw from the prior's mixture or by noise round one of its key poses.

    `activities` restricts the draw to those labels. A draw that cannot be grounded, or that passes through itself, is
    drawn again, at first within the same activity so that the mix stays the prior's. A body so odd that no draw suits
    it gets the last one, which still has nothing below the ground. Without `prior`, the model's own serves.
    The `kind` of animal may favour some activities.
    """
    prior = prior or pose_prior(model)
    _check_activities(prior, activities)
    grounder, patches = _tools(model, prior)
    draw = {"prior": prior.draw, "key": prior.draw_near_key}[source]
    for attempt in range(_MOST_TRIES):
        if attempt % _TRIES_PER_ACTIVITY == 0:
            component = prior.choose(rng, activities, kind)
        elif attempt % _TRIES_PER_COMPONENT == 0:
            component = prior.choose(rng, (prior.labels[component],))
        settled = grounder.settle(rest, draw(rng, component), prior.footings[component])
        if settled.sound and not collides(patches, settled.vertices):
            break
    return _stance(prior, component, settled)


def typical_stances(model: AnimalModel, rest: Posed, activity: str) -> list[Stance]:
    """The mean of each of an activity's authored components, on the ground. The second half mirrors the first.

    A gait's come in the order of the stride: one stride of a symmetric gait, or one on each lead, the left first.
    """
    prior = pose_prior(model)
    _check_activities(prior, (activity,))
    grounder, _ = _tools(model, prior)
    components = [k for k in prior.components((activity,)) if not prior.fitted[k]]
    return [_stance(prior, k, grounder.settle(rest, prior.means[k], prior.footings[k])) for k in components]


@lru_cache(maxsize=8)
def _tools(model: AnimalModel, prior: PosePrior) -> tuple[Grounder, Patches]:
    return Grounder.of(model, prior), collision_patches(model)


@lru_cache(maxsize=8)
def collision_patches(model: AnimalModel) -> Patches:
    """The model's patches. Those of a model with a prior of its own allow the overlaps that its maker left in it."""
    prior = pose_prior(model)
    patches = cut_patches(model, prior.overlaps)
    if model.own_prior is None:
        return forgiving(patches, [model.template], [])
    rest, rng = Posed(model.template, model.joints), np.random.default_rng(0)
    meant = (model.posed(rest, pose).vertices for pose in (0 * model.joints, *prior.means))
    draws = (prior.draw(rng, prior.choose(rng)) for _ in range(_TRIAL_POSES))
    return forgiving(patches, meant, [model.posed(rest, pose).vertices for pose in draws])


def _check_activities(prior: PosePrior, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in prior.activities:
            raise GrevyError(f"There is no activity {name!r}. Choose from: {', '.join(prior.activities)}.")


def _stance(prior: PosePrior, component: int, settled: Settled) -> Stance:
    translation = np.array([0.0, 0.0, settled.lift])
    return Stance(settled.pose, translation, prior.labels[component], prior.footings[component].airborne)

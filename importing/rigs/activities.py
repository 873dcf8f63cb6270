"""Which of a rig's clips the pose prior learns from, and what they are called."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from blender_scenes.rigs.data import Clip, UnfitRig
from grevy.model.animal import AnimalModel
from grevy.model.own_priors import prior_from_clips, with_prior
from importing.figure import named

FALLEN = np.radians(60)
"""A body that rolls further than this has fallen over."""


def activity_names(clips: Sequence[Clip]) -> list[str]:
    """Distinct, in lower case, and without the names of objects that exporters put first."""
    names: list[str] = []
    for clip in clips:
        parts = [part for part in clip.name.split("|") if not re.fullmatch(r"(base ?)?layer\d*", part, re.IGNORECASE)]
        name = re.sub(r"\W+", "_", "".join(parts[-1:]).lower()).strip("_") or "clip"
        names.append(
            next(one for one in (name, *(f"{name}_{k}" for k in range(2, len(names) + 2))) if one not in names)
        )
    return names


def with_activities(
    model: AnimalModel, clips: Sequence[Clip], poses: np.ndarray, wanted: Sequence[str]
) -> tuple[AnimalModel, list[str]]:
    """With a prior from the `wanted` clips, or else from all in which it stays on its feet. Also gives notes.

    `poses` are (N, J, 3), for the frames of one clip after another.
    """
    names = activity_names(clips)
    frames = dict(zip(names, np.split(poses, np.cumsum([len(clip.vertices) for clip in clips])), strict=False))
    spellings = {clip.name.lower(): name for clip, name in zip(clips, names, strict=True)} | {n: n for n in names}
    for name in wanted:
        if name.lower() not in spellings:
            raise UnfitRig(f"has no animation {name!r}. For --clips, choose from: {', '.join(names) or 'none'}.")
    chosen = [spellings[name.lower()] for name in wanted] or [name for name in names if not _falls(name, frames[name])]
    heights = {name: clip.vertices[..., 2].min(axis=1) for name, clip in zip(names, clips, strict=True)}
    ground = max(min((np.median(heights[name]) for name in chosen), default=0), 0)  # animators' floors may be anywhere
    plain = replace(model, pose_dirs=None)  # they take long to apply, and hardly move the feet
    prior = prior_from_clips(plain, {n: frames[n] for n in chosen}, {n: heights[n] - ground for n in chosen})
    notes = [f"Activities: {', '.join(prior.activities)}."]
    if not chosen:
        notes = ["It has no animation to learn from, so it stands, and moves its head, tail and legs a little."]
    if not wanted and (fallen := [name for name in names if name not in chosen]):
        notes.append(f"Left out, as it falls over in them: {', '.join(fallen)}. --clips takes any that you name.")
    return with_prior(model, prior), notes


def _falls(name: str, poses: np.ndarray) -> bool:
    left = Rotation.from_rotvec(poses[:, 0]).apply([0, 1, 0])
    return bool(np.abs(left[:, 2]).max() > np.sin(FALLEN) or named((name,), "death", "die", "dead", "dying")[0])

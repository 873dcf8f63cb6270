"""Which of a rig's clips the pose prior learns from, and what they are called."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from blender_scenes.rigs.data import Clip, UnfitRig
from grevy.model.animal import AnimalModel
from grevy.model.own_priors import prior_from_clips, with_prior
from importing.figure import named

FALLEN, STEADY = np.radians(60), np.radians(20)
"""A body that rolls further than the first has fallen over, and one within the second is on its feet."""
MOST_NUMBERS = 2**24
"""In the covariances of one pair of components for each activity. With more, the model's file might not load."""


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
    rows = {spellings[name.lower()]: slice(None) for name in wanted} or _on_its_feet(frames)
    most = max(MOST_NUMBERS // (2 * model.joints.size**2), 1)
    chosen = {name: frames[name][own] for name, own in list(rows.items())[:most]}
    heights = {name: clips[names.index(name)].vertices[own, :, 2].min(axis=1) for name, own in rows.items()}
    ground = max(min((np.median(heights[name]) for name in chosen), default=0), 0)  # animators' floors may be anywhere
    plain = replace(model, pose_dirs=None)  # they take long to apply, and hardly move the feet
    prior = prior_from_clips(plain, chosen, {name: heights[name] - ground for name in chosen})
    notes = [f"Activities: {', '.join(prior.activities)}."]
    if not chosen:
        notes = ["It has no animation to learn from, so it stands, and moves its head, tail and legs a little."]
    if not wanted and (fallen := [name for name in names if name not in rows]):
        notes.append(f"Left out, as it falls over in them: {', '.join(fallen)}. --clips takes any that you name.")
    if len(rows) > most:
        notes.append(f"With so many joints, there is room for {most} of {len(rows)} animations. --clips chooses them.")
    if cut := [name for name in chosen if len(chosen[name]) < len(frames[name])]:
        notes.append(f"Left out the frames in which it falls over, from: {', '.join(cut)}.")
    return with_prior(model, prior), notes


def _on_its_feet(frames: dict[str, np.ndarray]) -> Mapping[str, slice | np.ndarray]:
    """The frames to use of each clip. Many files have all their animations in one take, with a death among them."""
    alive = [name for name in frames if not named((name,), "death", "die", "dead", "dying")[0]]
    leans = {name: np.abs(Rotation.from_rotvec(frames[name][:, 0]).apply([0, 1, 0])[:, 2]) for name in alive}
    whole = {name: slice(None) for name, lean in leans.items() if lean.max() <= np.sin(FALLEN)}
    steady = {name: lean < np.sin(STEADY) for name, lean in leans.items()}
    return whole or {name: rows for name, rows in steady.items() if rows.mean() > 0.5}

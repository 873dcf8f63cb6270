"""The files in which built-in priors keep the clips that were learned from photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pose_priors.learning import Activity, Clip
from pose_priors.prior import Footing

FORMAT_VERSION = 1
_STEPS = 256
"""To the radian."""


def save_clips(path: Path, activities: Mapping[str, Activity], joint_names: Sequence[str]) -> None:
    """An activity's share is not kept: it is the sum of its clips' durations."""
    labels, clips = zip(*((label, clip) for label, one in activities.items() for clip in one.clips), strict=True)
    # With one joint's angles next to each other, they compress better.
    steps = np.rint(np.array([clip.poses for clip in clips]) * _STEPS).transpose(2, 3, 0, 1)
    np.savez_compressed(
        path,
        format_version=FORMAT_VERSION,
        joint_names=np.array(joint_names),
        labels=np.array(labels),
        durations=[clip.duration for clip in clips],
        soles=[clip.footing.soles for clip in clips],
        parts=[" ".join(clip.footing.parts) for clip in clips],
        clearances=[clip.footing.clearance for clip in clips],
        steps=np.ascontiguousarray(steps, np.int16),
    )


def load_clips(path: Path, joint_names: Sequence[str]) -> dict[str, Activity]:
    """Over `joint_names`, of which those that the file lacks stay at rest. KeyError names one that only it has."""
    rows = {name: row for row, name in enumerate(joint_names)}
    with np.load(path, allow_pickle=False) as file:
        steps = file["steps"].transpose(2, 3, 0, 1)
        poses = np.zeros((*steps.shape[:2], len(rows), 3))
        poses[:, :, [rows[name] for name in file["joint_names"].tolist()]] = steps / _STEPS
        columns = [file[name].tolist() for name in ("labels", "durations", "soles", "parts", "clearances")]
    clips = defaultdict(list)
    for own, label, duration, soles, parts, clearance in zip(poses, *columns, strict=True):
        clips[label].append(Clip(own, Footing(tuple(soles), tuple(parts.split()), clearance), duration))
    return {label: Activity(sum(clip.duration for clip in own), own) for label, own in clips.items()}

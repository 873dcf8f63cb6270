"""Reopening a sample in Blender."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from blender_scenes.session import require_blender
from grevy.dataset.reader import open_dataset
from grevy.errors import GrevyError
from grevy.files import publishing
from grevy.scene import Light


def export_blend(dataset: str | os.PathLike[str], index: int, out: Path) -> Path:
    """Write sample `index` to the new file `out`. This takes over the process's Blender scene."""
    samples = open_dataset(dataset)
    if not 0 <= index < len(samples):
        raise GrevyError(f"{dataset} has {len(samples):,} samples, counted from 0, so there is no sample {index}.")
    if os.path.lexists(out):
        raise GrevyError(f"{out} is there already. Choose another name with --out.")
    require_blender()
    from blender_scenes.export import write_blend

    scene = samples.scene(index)
    if np.isnan(scene.light.sun).any():  # it was unlit, or lit by a stage
        scene = dataclasses.replace(scene, light=Light(np.array([0, 0, 1.0]), np.zeros(3), np.ones(3), np.full(3, 0.5)))
    rests = [samples.model.shaped(a.betas, samples.subject(a.subject).offsets) for a in scene.animals]
    textures = [samples.sample(index, a, ["full_texture"])["full_texture"] for a in range(len(rests))]
    with publishing(out.absolute()) as temporary:
        temporary.touch()  # a folder that cannot be written gives a plain error here, and not Blender's
        write_blend(temporary, samples.model, scene, rests, textures, samples.sample(index, keys=["image"])["image"])
    return out

"""Rebuild the bird's model file: `python -m blender_scenes.bird [FILE.npz]`."""

from pathlib import Path

import tyro

from blender_scenes.bird.build import build_bird
from blender_scenes.modelling.saving import write_model
from grevy.model.storage import BUILT_IN


def rebuild(out: Path = BUILT_IN / "bird.npz", /) -> None:
    """Build the bird model.

    Args:
        out: The model file to write.
    """
    write_model(build_bird(), out)


if __name__ == "__main__":
    tyro.cli(rebuild)

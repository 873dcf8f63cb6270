"""Rebuild the equid's model file: `python -m blender_scenes.equid [FILE.npz]`."""

from pathlib import Path

import tyro

from blender_scenes.equid.build import build_equid
from blender_scenes.modelling.saving import write_model
from grevy.model.storage import BUILT_IN


def rebuild(out: Path = BUILT_IN / "equid.npz", /) -> None:
    """Build the equid model.

    Args:
        out: The model file to write.
    """
    write_model(build_equid(), out)


if __name__ == "__main__":
    tyro.cli(rebuild)

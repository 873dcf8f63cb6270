"""Rebuild the equid's model file: `python -m blender_scenes.equid [FILE.npz]`."""

from pathlib import Path

import tyro

from blender_scenes.equid.build import build_equid
from grevy.model.storage import BUILT_IN, save_model


def rebuild(out: Path = BUILT_IN / "equid.npz", /) -> None:
    """Build the equid model.

    Args:
        out: The model file to write.
    """
    model = build_equid()
    partial = out.with_suffix(".partial")
    with partial.open("wb") as file:
        save_model(model, file)
    partial.replace(out)
    print(f"{out}: {len(model.template)} vertices, {len(model.faces)} faces")


if __name__ == "__main__":
    tyro.cli(rebuild)

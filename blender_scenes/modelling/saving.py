"""Writing a built-in model."""

from pathlib import Path

from grevy.model.animal import AnimalModel
from grevy.model.storage import save_model


def write_model(model: AnimalModel, out: Path) -> None:
    """Replace the file `out` in one step, and say so."""
    partial = out.with_suffix(".partial")
    with partial.open("wb") as file:
        save_model(model, file)
    partial.replace(out)
    print(f"{out}: {len(model.template)} vertices, {len(model.faces)} faces")

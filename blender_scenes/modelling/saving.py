"""Writing a built-in model."""

from pathlib import Path

from grevy.files import publish
from grevy.model.animal import AnimalModel
from grevy.model.storage import encode_model


def write_model(model: AnimalModel, out: Path) -> None:
    """Replace the file `out` in one step, and say so."""
    publish(out, encode_model(model), replace=True)
    print(f"{out}: {len(model.template)} vertices, {len(model.faces)} faces")

"""Synthetic animal datasets with exact 3D labels."""

import importlib
from typing import TYPE_CHECKING, Any

from grevy.errors import GrevyError

if TYPE_CHECKING:
    from grevy.annotations.reader import read_coco
    from grevy.dataset.reader import Dataset, open_dataset
    from grevy.dataset.verify import verify
    from grevy.differentiable import render_silhouette, render_textured
    from grevy.export.job import export_dataset
    from grevy.geometry.camera import project
    from grevy.model.keypoints import keypoint_weights
    from grevy.model.storage import built_in_model, load_model
    from grevy.prediction.options import Refinement
    from grevy.prediction.predictor import Predictor
    from grevy.prediction.result import Prediction

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "GrevyError",
    "Prediction",
    "Predictor",
    "Refinement",
    "built_in_model",
    "export_dataset",
    "keypoint_weights",
    "load_model",
    "open_dataset",
    "project",
    "read_coco",
    "render_silhouette",
    "render_textured",
    "verify",
]

_HOMES = {
    "Dataset": "dataset.reader",
    "open_dataset": "dataset.reader",
    "verify": "dataset.verify",
    "export_dataset": "export.job",
    "project": "geometry.camera",
    "render_silhouette": "differentiable",
    "render_textured": "differentiable",
    "keypoint_weights": "model.keypoints",
    "built_in_model": "model.storage",
    "load_model": "model.storage",
    "read_coco": "annotations.reader",
    "Prediction": "prediction.result",
    "Predictor": "prediction.predictor",
    "Refinement": "prediction.options",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the commands start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'grevy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grevy.{_HOMES[name]}"), name)

"""Synthetic animal datasets with exact 3D labels."""

import importlib
from typing import TYPE_CHECKING, Any

from grevy.errors import GrevyError

if TYPE_CHECKING:
    from grevy.annotations.labels import read_labels
    from grevy.annotations.reader import read_coco
    from grevy.dataset.crops import CropDataset
    from grevy.dataset.reader import Dataset, open_dataset
    from grevy.dataset.verify import verify
    from grevy.detection.options import Search
    from grevy.differentiable import render_silhouette, render_textured
    from grevy.export.job import export_dataset
    from grevy.fitting.evidence import Evidence
    from grevy.fitting.fitter import Fitter
    from grevy.fitting.result import Fit
    from grevy.geometry.camera import project
    from grevy.model.keypoints import keypoint_weights
    from grevy.model.storage import built_in_model, load_model
    from grevy.model.subdivision import subdivided
    from grevy.prediction.options import Refinement
    from grevy.prediction.predictor import Predictor
    from grevy.prediction.result import Prediction

__version__ = "0.1.0"
__all__ = [
    "CropDataset",
    "Dataset",
    "Evidence",
    "Fit",
    "Fitter",
    "GrevyError",
    "Prediction",
    "Predictor",
    "Refinement",
    "Search",
    "built_in_model",
    "export_dataset",
    "keypoint_weights",
    "load_model",
    "open_dataset",
    "project",
    "read_coco",
    "read_labels",
    "render_silhouette",
    "render_textured",
    "subdivided",
    "verify",
]

_HOMES = {
    "CropDataset": "dataset.crops",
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
    "subdivided": "model.subdivision",
    "read_coco": "annotations.reader",
    "read_labels": "annotations.labels",
    "Evidence": "fitting.evidence",
    "Fit": "fitting.result",
    "Fitter": "fitting.fitter",
    "Prediction": "prediction.result",
    "Predictor": "prediction.predictor",
    "Refinement": "prediction.options",
    "Search": "detection.options",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the commands start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'grevy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grevy.{_HOMES[name]}"), name)

"""What a fit adds to the files of a prediction."""

from typing import Any

import numpy as np

from grevy.fitting.result import Fit
from grevy.model.animal import AnimalModel
from grevy.model.storage import fingerprint


def fit_info(model: AnimalModel) -> dict[str, Any]:
    """For the `info` of predictions.json."""
    return {
        "description": "Model-labelled: fits of a 3D model to keypoints and masks, made by Grevy",
        "model": model.name,
        "model_sha256": fingerprint(model),
        "joint_names": model.joint_names,
    }


def fit_keys(fit: Fit) -> dict[str, Any]:
    """For its annotation there."""
    lists = {name: getattr(fit, name).astype(float).round(6).tolist() for name in ("posture", "view", "support")}
    scores = {name: round(value, 4) for name, value in _scores(fit).items() if value is not None}
    return lists | {"fit": scores, "failed": fit.failure is not None, "failure": fit.failure}


def fit_arrays(fit: Fit) -> dict[str, Any]:
    """For its parameters' file."""
    arrays = {name: getattr(fit, name) for name in ("posture", "view", "support")}
    arrays |= {name: np.nan if value is None else value for name, value in _scores(fit).items()}
    arrays["residuals"] = np.zeros((0, 2)) if fit.residuals is None else fit.residuals
    return arrays | {"failed": fit.failure is not None, "failure": fit.failure or ""}


def _scores(fit: Fit) -> dict[str, float | None]:
    return {
        "iou": fit.iou,
        "keypoint_error": fit.keypoint_error,
        "strain": fit.strain,
        "shape_strain": fit.shape_strain,
    }

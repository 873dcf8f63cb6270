"""The files of one predicted animal."""

import io
from typing import Any

import cv2
import numpy as np

from grevy.export.glb import Figure, encode_glb
from grevy.export.plan import png
from grevy.model.keypoints import Convention
from grevy.model.storage import fingerprint
from grevy.prediction.drawing import draw_summary
from grevy.prediction.result import Prediction

FORMAT_VERSION = 1
ENDS = ".overlay.jpg", ".texture.png", ".glb", ".parameters.npz"


def animal_files(
    found: Prediction, convention: Convention | None = None, picture: np.ndarray | None = None, **arrays: Any
) -> dict[str, bytes]:
    """The content of each, by the ending of its name. A `picture` replaces the usual overlay, and `arrays` join the
    parameters."""
    figure = Figure(found.rest, found.pose, found.translation, found.texture)
    return {
        ".overlay.jpg": jpeg(draw_summary(found, convention) if picture is None else picture),
        **({".texture.png": png(found.texture)} if found.has_photo else {}),
        ".glb": encode_glb("prediction", found.model, found.camera, [figure]),
        ".parameters.npz": _parameters(found, convention, arrays),
    }


def described(found: Prediction) -> dict[str, Any]:
    """What `grevy predict` adds to an animal's annotation."""
    ratios = {name: round(ratio, 5) if ratio > 0 else None for name, ratio in found.proportions._asdict().items()}
    said = {name: value for name in ("species", "detector_score") if (value := getattr(found, name)) is not None}
    return said | {"at_edge": found.at_edge, "azimuth_deg": round(found.azimuth_deg, 1), "proportions": ratios}


def jpeg(picture: np.ndarray) -> bytes:
    """(H, W, 3) RGB, with its colours at full resolution, for the sake of small dots."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), quality)[1].tobytes()


def _parameters(found: Prediction, convention: Convention | None, arrays: dict[str, Any]) -> bytes:
    """Named as a sample's fields are, so that the same lines rebuild either mesh."""
    betas = np.zeros(len(found.model.shape_dirs), np.float32) if found.betas is None else found.betas
    if found.errors is not None:
        arrays = {"landmark_errors": found.errors, "keypoint_confidences": found.confidences(convention), **arrays}
    np.savez_compressed(
        file := io.BytesIO(),
        format_version=FORMAT_VERSION,
        model=found.model.name,
        model_sha256=fingerprint(found.model),
        image_size=found.photo.shape[1::-1] if found.has_size else (0, 0),
        box=found.box,
        K=found.K,
        R=found.camera.R,
        t=found.camera.t,
        betas=betas,
        offsets=found.deformation - np.tensordot(betas, found.model.shape_dirs, 1),
        pose=found.pose,
        translation=found.translation,
        shape=np.zeros(0, np.float32) if found.shape is None else found.shape,
        **arrays,
    )
    return file.getvalue()

"""The labels of one animal, read off the rasterised frame. No renderer has a say in them."""

import cv2
import numpy as np

from grevy.dataset.format import FLOW_SIZE, FLOW_STEPS
from grevy.frame import SUBSAMPLES, Frame
from grevy.kernels import kernel
from grevy.model.atlas import atlas
from grevy.visibility import label_keypoints, occlusion

TEXEL_SLACK = 1.5
"""Pixel widths by which a texel may lie behind the nearest subsample's surface: enough for a slope of 80°."""


def label_animal(frame: Frame, animal: int) -> dict[str, np.ndarray]:
    """The fields of `grevy.dataset.format.ANIMAL_FIELDS` that depend on what the camera sees."""
    silhouette = frame.silhouette(animal)
    uv_flow, uv_visible = _uv_flow(frame, animal, silhouette)
    whole = frame.whole_silhouette(animal)
    masks = () if frame.all_in_sight else (silhouette, whole)
    keypoints, keypoints_3d = label_keypoints(frame, animal, frame.model.keypoints, masks)
    return {
        "silhouette": silhouette,
        "whole_silhouette": whole,
        "box": np.array(cv2.boundingRect(silhouette.view(np.uint8))),
        "occlusion": np.array(occlusion(silhouette, whole)),
        "truncation": np.array(frame.truncation(animal)),
        "keypoints": keypoints,
        "keypoints_3d": keypoints_3d,
        "uv_flow": uv_flow,
        "uv_visible": uv_visible,
    }


def _uv_flow(frame: Frame, animal: int, silhouette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    texels = atlas(frame.model, FLOW_SIZE)
    own = frame.vertex_range(animal)
    flow = np.zeros((2, FLOW_SIZE**2), np.int16)
    visible = np.zeros(FLOW_SIZE**2, np.bool_)
    _trace_texels(
        texels.sample(frame.vertices[own] @ frame.camera.K.T),
        texels.face + np.int32(animal * len(frame.model.faces)),
        np.flatnonzero(texels.mask),
        frame.facing,
        *frame.samples,
        silhouette,
        *frame.window[:2],
        TEXEL_SLACK * frame.pixel_size,
        flow,
        visible,
    )
    return flow.reshape(2, FLOW_SIZE, FLOW_SIZE), visible.reshape(FLOW_SIZE, FLOW_SIZE)


@kernel(error_model="numpy")
def _trace_texels(
    projected: np.ndarray,
    own_face: np.ndarray,
    place: np.ndarray,
    facing: np.ndarray,
    face: np.ndarray,
    nearness: np.ndarray,
    silhouette: np.ndarray,
    left: int,
    top: int,
    slack: float,
    flow: np.ndarray,
    visible: np.ndarray,
) -> None:
    """Fill `flow` and `visible` at `place`, from the texels' (N, 3) homogeneous pixels."""
    for i in range(len(projected)):
        depth = projected[i, 2]
        x, y = projected[i, 0] / depth, projected[i, 1] / depth
        column, row = (x - left + 0.5) * SUBSAMPLES, (y - top + 0.5) * SUBSAMPLES
        if not (0 <= column < face.shape[1] and 0 <= row < face.shape[0]):
            continue
        r, k = int(row), int(column)
        seen = face[r, k]
        if seen < 0 or facing[seen] != facing[own_face[i]]:  # the second: the far side of something thin
            continue
        if seen != own_face[i] and nearness[r, k] * (depth - slack) > 1:
            continue
        steps_x, steps_y = int(np.floor(x * FLOW_STEPS + 0.5)), int(np.floor(y * FLOW_STEPS + 0.5))
        r, k = (steps_y + FLOW_STEPS // 2) // FLOW_STEPS, (steps_x + FLOW_STEPS // 2) // FLOW_STEPS
        if r < silhouette.shape[0] and k < silhouette.shape[1] and silhouette[r, k]:
            flow[0, place[i]], flow[1, place[i]], visible[place[i]] = steps_x, steps_y, True

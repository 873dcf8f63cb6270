"""A whole photo or frame with all of its animals."""

from collections.abc import Sequence

import cv2
import numpy as np

from grevy.geometry.camera import project
from grevy.geometry.window import Window
from grevy.model.keypoints import Convention
from grevy.prediction.drawing import MESH, draw_over
from grevy.prediction.result import Prediction

SIDES = 960, 1920
"""The least and the most pixels along the picture's longer side."""
TINTS = MESH, (245, 205, 130), (160, 220, 160), (235, 160, 190), (190, 170, 240), (130, 220, 215), (225, 225, 140)


def draw_all(
    photo: np.ndarray,
    animals: Sequence[Prediction],
    numbers: Sequence[int] | None = None,
    conventions: Sequence[Convention | None] | None = None,
) -> np.ndarray:
    """The meshes and keypoints of `sound` animals over their photo, each with its box, number and any score."""
    scale = np.clip(max(photo.shape), *SIDES) / max(photo.shape)
    size = np.maximum(np.rint(scale * np.array(photo.shape[1::-1])), 1).astype(int)
    picture = cv2.resize(photo, size.tolist(), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    x, y = size / photo.shape[1::-1]
    numbers, conventions = numbers or range(1, len(animals) + 1), conventions or [None] * len(animals)
    # Each animal has a camera of its own, so their depths do not compare. The one that stands lower is nearer.
    order = sorted(zip(animals, numbers, conventions, strict=True), key=lambda one: one[0].box[1] + one[0].box[3])
    for found, number, convention in order:
        K = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]) @ found.K
        window = Window.round(project(found.vertices, K), 8).clipped(*size)
        if all(window.shape):
            K[:2, 2] -= window[:2]
            part = picture[window.slices]
            part[:] = draw_over(part, found.model, found.vertices, K, convention, _tint(number))
    for found, number, _ in order:
        _label(picture, np.rint(found.box * (x, y, x, y)).astype(int).tolist(), number, found)
    return picture


def _tint(number: int) -> tuple[int, ...]:
    return TINTS[(number - 1) % len(TINTS)]


def _label(picture: np.ndarray, box: list[int], number: int, found: Prediction) -> None:
    """The box, and over it as much of the caption as fits."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(picture.shape) / 2400
    caption = f"{number} {found.species} {found.detector_score:.2f}" if found.detector_score else str(number)
    text = caption if cv2.getTextSize(caption, font, scale, 1)[0][0] < box[2] else str(number)
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    left, bottom = max(box[0], 0), max(box[1], height + 6)
    cv2.rectangle(picture, box, _tint(number), 1)
    cv2.rectangle(picture, (left, bottom - height - 6), (left + width + 6, bottom), _tint(number), -1)
    cv2.putText(picture, text, (left + 3, bottom - 3), font, scale, (20, 20, 20), 1, cv2.LINE_AA)

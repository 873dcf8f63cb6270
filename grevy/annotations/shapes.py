"""Boxes and keypoints as users' files give them."""

from typing import Any

import numpy as np

from grevy.annotations.records import Category
from grevy.errors import GrevyError

MAX_COORDINATE = 1e6


def read_box(values: Any, size: tuple[int, int] | None) -> np.ndarray:
    """(4,) left, top, width and height of a box that lies mostly in a photo of `size` = (width, height)."""
    box = _numbers(values, "box")
    if box.shape != (4,) or not (np.abs(box) < MAX_COORDINATE).all():
        raise GrevyError("its box is not four finite numbers: left, top, width and height.")
    shown = f"its box [{', '.join(f'{value:g}' for value in box)}]"
    if box[2:].min() <= 0:
        raise GrevyError(f"{shown} is empty. Give left, top, width and height.")
    if box[2:].max() <= 1:
        raise GrevyError(f"{shown} is no larger than a pixel. Give it in pixels, not as shares of the photo.")
    if size and np.prod(np.clip(box[:2] + box[2:], 0, size) - np.clip(box[:2], 0, size)) < np.prod(box[2:]) / 2:
        raise GrevyError(
            f"{shown} lies mostly outside the photo of {size[0]} × {size[1]} pixels. Give left, top, width and height."
        )
    return box


def read_keypoints(values: Any, category: Category) -> np.ndarray | None:
    """(K, 3) x, y and COCO's visibility, in the category's convention. None if no point is labelled.

    Pose tools have pixel centres at whole numbers, as we do, so nothing is shifted.
    """
    flat = _numbers([] if values is None else values, "keypoints").ravel()
    if not np.nan_to_num(flat).any():
        return None
    if category.convention is None:
        raise GrevyError("it has keypoints, but its category names none. List them there, or give --keypoint-map.")
    if len(flat) != 3 * len(category.names):
        count = len(category.names)
        raise GrevyError(
            f"its keypoints are {len(flat)} numbers, but {count} points need {3 * count}: x, y and v each."
        )
    points = flat.reshape(-1, 3)[category.columns]
    labelled = (points[:, 2] > 0) & ~np.isnan(points).any(axis=1)  # DeepLabCut leaves points out with NaN
    if not (np.abs(points[labelled]) < MAX_COORDINATE).all():
        raise GrevyError("one of its keypoints is infinite, or far outside any photo.")
    points[:, 2] = np.where(points[:, 2] >= 2, 2, 1)
    return np.where(labelled[:, None], points, 0) if labelled.any() else None


def box_round(keypoints: np.ndarray) -> np.ndarray:
    """(4,) the box of the pixels at the labelled ones of (K, 3) `keypoints`."""
    pixels = keypoints[keypoints[:, 2] > 0, :2]
    return np.concatenate([pixels.min(axis=0), np.ptp(pixels, axis=0) + 1])


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise GrevyError(f"its {what} must be a list of numbers.") from error

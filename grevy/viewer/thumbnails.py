"""Small pictures of samples, for the grid and for contact sheets."""

import cv2
import numpy as np

from grevy.dataset.sealed import reading
from grevy.dataset.shard import Shard
from grevy.dataset.summary import Layout
from grevy.sheet import TILE

# BGR. The page uses the same colours.
_OUTLINE, _LEFT, _RIGHT, _MIDDLE = (140, 230, 90), (255, 190, 60), (70, 150, 255), (110, 235, 255)
_SHIFT = 4
"""Fractional bits in the coordinates that OpenCV draws at."""


def thumbnail(shard: Shard, row: int, layout: Layout, labels: bool) -> np.ndarray:
    """(TILE, TILE, 3) BGR. With `labels`, outlines and skeletons are drawn in; hidden keypoints are hollow."""
    reduced = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
    content = shard.value("image", row)
    # Only a JPEG is averaged when it is decoded smaller.
    factors = [factor for factor in reduced if factor * TILE <= layout.image_size[0] and content[0] == 0xFF]
    with reading(shard.path):
        if (image := cv2.imdecode(content, reduced[factors[0]] if factors else cv2.IMREAD_COLOR)) is None:
            raise ValueError(f"image {row} does not decode")
    image = cv2.resize(image, (TILE, TILE), interpolation=cv2.INTER_AREA)
    for own in shard.animal_rows(row) if labels else ():
        _draw_labels(image, shard.value("silhouette", own), shard.value("keypoints", own), layout)
    return image


def sides(layout: Layout) -> list[str]:
    """For each keypoint, "left", "right" or "middle"."""
    names = [name.lower() for name in layout.keypoint_names]
    return [
        "middle" if partner == k else "left" if "left" in names[k] or names[k].startswith("l_") else "right"
        for k, partner in enumerate(layout.keypoint_flip)
    ]


def _draw_labels(image: np.ndarray, silhouette: np.ndarray, keypoints: np.ndarray, layout: Layout) -> None:
    def fixed(pixels: np.ndarray) -> np.ndarray:
        on_tile = (np.nan_to_num(pixels).clip(-1e5, 1e5) + 0.5) * TILE / silhouette.shape[1] - 0.5
        return np.rint(on_tile * 2**_SHIFT).astype(np.int32)

    contours = cv2.findContours(silhouette.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.polylines(image, [fixed(contour) for contour in contours], True, _OUTLINE, 1, cv2.LINE_AA, _SHIFT)
    colours = [{"left": _LEFT, "right": _RIGHT, "middle": _MIDDLE}[side] for side in sides(layout)]
    points, seen = fixed(keypoints[:, :2]).tolist(), keypoints[:, 2] > 0
    for a, b in layout.skeleton:
        colour = colours[b] if colours[a] == _MIDDLE else colours[a]
        cv2.line(image, points[a], points[b], colour, 2 if seen[a] and seen[b] else 1, cv2.LINE_AA, _SHIFT)
    for point, colour, filled in zip(points, colours, seen, strict=True):
        cv2.circle(image, point, 3 << _SHIFT, colour, cv2.FILLED if filled else 1, cv2.LINE_AA, _SHIFT)

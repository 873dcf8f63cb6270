"""Small pictures of samples, for the grid and for contact sheets."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from grevy.dataset.sealed import reading
from grevy.dataset.shard import Shard
from grevy.dataset.summary import Layout
from grevy.metrics import keypoint_errors, pck_size
from grevy.scoring.samples import stored_truth
from grevy.sheet import TILE

if TYPE_CHECKING:
    from grevy.viewer.results import Results

# BGR. The page uses the same colours.
_OUTLINE, _LEFT, _RIGHT, _MIDDLE = (140, 230, 90), (255, 190, 60), (70, 150, 255), (110, 235, 255)
_OTHERS, _PREDICTED, _MISSED = (255, 160, 185), (230, 95, 255), (60, 60, 255)
_SHIFT = 4
"""Fractional bits in the coordinates that OpenCV draws at."""


def thumbnail(shard: Shard, row: int, layout: Layout, labels: bool, results: "Results | None" = None) -> np.ndarray:
    """(TILE, TILE, 3) BGR. With `labels`, outlines and the subject's skeleton are drawn; hidden keypoints are hollow.

    With `results`, they show where the predicted silhouette differs, and the keypoints that PCK@0.05 misses.
    """
    reduced = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
    content = shard.value("image", row)
    # Only a JPEG is averaged when it is decoded smaller.
    factors = [factor for factor in reduced if factor * TILE <= layout.image_size[0] and content[0] == 0xFF]
    with reading(shard.path):
        if (image := cv2.imdecode(content, reduced[factors[0]] if factors else cv2.IMREAD_COLOR)) is None:
            raise ValueError(f"image {row} does not decode")
    image = cv2.resize(image, (TILE, TILE), interpolation=cv2.INTER_AREA)
    if labels and results:
        _draw_prediction(image, shard, row, results)
    elif labels:
        first, *others = shard.animal_rows(row)
        for own in others:
            _draw_outline(image, shard.value("silhouette", own), _OTHERS)
        _draw_labels(image, shard.value("silhouette", first), shard.value("keypoints", first), layout)
    return image


def sides(layout: Layout) -> list[str]:
    """For each keypoint, "left", "right" or "middle"."""
    given = dict(enumerate(layout.keypoint_sides))
    return [{1: "left", -1: "right"}.get(given.get(k, 0), "middle") for k in range(len(layout.keypoint_names))]


def _fixed(pixels: np.ndarray, width: int) -> np.ndarray:
    on_tile = (np.nan_to_num(pixels).clip(-1e5, 1e5) + 0.5) * TILE / width - 0.5
    return np.rint(on_tile * 2**_SHIFT).astype(np.int32)


def _draw_prediction(image: np.ndarray, shard: Shard, row: int, results: "Results") -> None:
    truth, answer, width = stored_truth(shard, row), results.answer(shard, row), shard.size[0]
    assert truth.mask is not None and truth.keypoints is not None
    true, found = truth.mask, np.zeros_like(truth.mask) if answer.mask is None else answer.mask
    tints = (~(true | found), (0, 0, 0), 0.55), (true & ~found, _OUTLINE, 0.85), (found & ~true, _PREDICTED, 0.85)
    for where, colour, strength in tints:
        cover = cv2.resize(where.astype(np.float32), (TILE, TILE), interpolation=cv2.INTER_AREA)[..., None]
        image[:] = image + strength * cover * (np.array(colour, np.float32) - image)
    if answer.keypoints is not None:
        errors = keypoint_errors(answer.keypoints, truth.keypoints[:, :2]) / pck_size(truth.box, results.pck_scale)
        for k in np.flatnonzero(np.isfinite(errors) & (errors >= 0.05)):
            start, end = _fixed(np.array([truth.keypoints[k, :2], answer.keypoints[k]]), width).tolist()
            cv2.line(image, start, end, _MISSED, 2, cv2.LINE_AA, _SHIFT)
            cv2.circle(image, start, 3 << _SHIFT, _MISSED, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _draw_outline(image: np.ndarray, silhouette: np.ndarray, colour: tuple[int, int, int]) -> None:
    contours = cv2.findContours(silhouette.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    outlines = [_fixed(contour, silhouette.shape[1]) for contour in contours]
    cv2.polylines(image, outlines, True, colour, 1, cv2.LINE_AA, _SHIFT)


def _draw_labels(image: np.ndarray, silhouette: np.ndarray, keypoints: np.ndarray, layout: Layout) -> None:
    _draw_outline(image, silhouette, _OUTLINE)
    colours = [{"left": _LEFT, "right": _RIGHT, "middle": _MIDDLE}[side] for side in sides(layout)]
    points, seen = _fixed(keypoints[:, :2], silhouette.shape[1]).tolist(), keypoints[:, 2] > 0
    for a, b in layout.skeleton:
        colour = colours[b] if colours[a] == _MIDDLE else colours[a]
        cv2.line(image, points[a], points[b], colour, 2 if seen[a] and seen[b] else 1, cv2.LINE_AA, _SHIFT)
    for point, colour, filled in zip(points, colours, seen, strict=True):
        cv2.circle(image, point, 3 << _SHIFT, colour, cv2.FILLED if filled else 1, cv2.LINE_AA, _SHIFT)

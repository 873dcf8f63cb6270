"""Keypoints in any convention, and whether the camera sees them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from grevy.frame import AFLOAT, SUBSAMPLES, Frame
from grevy.geometry.camera import project
from grevy.geometry.rasteriser import nearness_at
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, keypoint_weights

SLACK = 0.01
"""Body lengths by which a keypoint may lie behind the surface, beyond its own depth under the skin."""


def label_keypoints(
    frame: Frame, animal: int, convention: str | Convention, masks: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """One animal's (K, 3) x, y and visibility, and (K, 3) points in the camera frame.

    A keypoint is seen if it is in the image, no surface lies further in front of it than its own skin does, and nothing
    else hides the animal there. If something might, give `masks`: its silhouette and its whole silhouette.
    """
    weights, reach = landmarks(frame.model, convention)
    points = weights @ frame.vertices[frame.vertex_range(animal)]
    pixels = project(points, frame.camera.K)
    column, row = np.floor(pixels + 0.5).astype(int).T
    visible = (column >= 0) & (column < frame.camera.width) & (row >= 0) & (row < frame.camera.height)
    visible &= nearness_at(frame.points, frame.faces, frame.on_samples(pixels)) * (points[:, 2] - reach) <= 1
    if masks and masks[1].any():
        seen, whole = masks
        for k in np.flatnonzero(visible):
            at = row[k], column[k]
            # A point on the outline goes by the animal's nearest pixel.
            visible[k] = seen[at if whole[at] else _nearest(whole, *at)]
    return np.column_stack([pixels, visible]).astype(np.float32), points.astype(np.float32)


def occlusion(silhouette: np.ndarray, whole: np.ndarray) -> float:
    """The share of an animal's `whole` silhouette that is missing from its visible one."""
    area = np.count_nonzero(whole)
    return (area - np.count_nonzero(silhouette)) / max(area, 1)


def submerged(frame: Frame) -> np.ndarray:
    """Over the frame's window: the pixels at whose centres an animal lies under water."""
    if frame.altitude > AFLOAT:
        return np.zeros(frame.window.shape, np.bool_)
    (across, down, offset), (rows, columns) = frame.camera.ground_from_pixel[2], np.ogrid[frame.window.slices]
    nearness = frame.samples.nearness[SUBSAMPLES // 2 :: SUBSAMPLES, SUBSAMPLES // 2 :: SUBSAMPLES]
    return (nearness > 0) & (nearness < across * columns + (down * rows + offset))


def _nearest(mask: np.ndarray, row: int, column: int) -> tuple[int, int]:
    """The row and column of the nearest pixel of a `mask` that has some. The search widens until it finds one."""
    reach = 4
    while True:
        corner = max(row - reach, 0), max(column - reach, 0)
        own = np.argwhere(mask[corner[0] : row + reach + 1, corner[1] : column + reach + 1]) + corner
        if len(own):
            return tuple(own[np.square(own - (row, column)).sum(axis=1).argmin()])
        reach *= 4


@lru_cache(maxsize=8)
def landmarks(model: AnimalModel, convention: str | Convention) -> tuple[sparse.csr_array, np.ndarray]:
    """(K, V) keypoint weights, and (K,) metres that the surface may lie in front of each while it counts as seen."""
    weights = keypoint_weights(model, convention)
    places = weights @ model.template
    distances, aside = np.linalg.norm(model.template - places[:, None], axis=-1), np.abs(places[:, 1])
    reach = 1.25 * np.where(weights > 0, distances, 0).max(axis=1)
    # A shoulder that blends half the chest would otherwise show through the body, from its partner's side.
    sided = aside > np.maximum(distances.min(axis=1), 1.5 * SLACK * model.length)
    reach = np.where(sided, np.minimum(reach, 2 * aside), reach) + SLACK * model.length
    return sparse.csr_array(weights.astype(np.float64)), reach

"""Packing UV islands into a rectangle of texels. Blender's own packer fills only squares."""

import cv2
import numpy as np

_FINE = 2
"""Cells to a texel."""
_MARGIN = 3
"""Cells kept free round each island: so three texels between islands, and half that to the rectangle's edge."""
_TURNS = np.radians(np.arange(0, 360, 10))


def pack(pieces: list[np.ndarray], width: int, height: int) -> list[np.ndarray]:
    """The (F, 3, 2) triangles of each piece, turned, moved and all scaled alike to fill `width` × `height` texels."""
    area = sum(np.abs(np.linalg.det(piece[:, 1:] - piece[:, :1])).sum() / 2 for piece in pieces)
    scale = _FINE * np.sqrt(0.8 * width * height / area)
    while not (placed := _fitted([scale * piece for piece in pieces], _FINE * width, _FINE * height)):
        scale *= 0.985
    return [piece / _FINE for piece in placed]


def _fitted(pieces: list[np.ndarray], width: int, height: int) -> list[np.ndarray]:
    """Place the largest first, each as near to one end as it goes. Empty if no start leaves room for all."""
    options = [[_stamp(piece, turn) for turn in _TURNS] for piece in pieces]
    order = sorted(range(len(pieces)), key=lambda k: -int(options[k][0][1].sum()))
    for first in options[order[0]]:
        taken, placed = np.zeros((height, width), np.float32), {}
        for k in order:
            spots = [spot for option in (options[k] if placed else [first]) if (spot := _spot(taken, *option))]
            if not spots:
                break
            _, (row, column), piece, stamp = min(spots, key=lambda spot: spot[0])
            taken[row : row + stamp.shape[0], column : column + stamp.shape[1]] += stamp
            placed[k] = piece + np.array([column, row])
        else:
            return [placed[k] for k in range(len(pieces))]
    return []


def _spot(
    taken: np.ndarray, piece: np.ndarray, stamp: np.ndarray
) -> tuple[float, tuple[int, int], np.ndarray, np.ndarray] | None:
    if stamp.shape[0] > taken.shape[0] or stamp.shape[1] > taken.shape[1]:
        return None
    free = np.argwhere(cv2.matchTemplate(taken, stamp, cv2.TM_CCORR) < 0.5)
    if not len(free):
        return None
    cost = (free + np.argwhere(stamp).mean(axis=0)) @ ((1, 0.2) if taken.shape[0] > taken.shape[1] else (0.2, 1))
    return cost.min(), tuple(free[cost.argmin()]), piece, stamp


def _stamp(piece: np.ndarray, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """The turned piece, and the cells that it and its margin cover."""
    piece = piece @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    piece = piece - piece.min(axis=(0, 1)) + _MARGIN
    stamp = np.zeros(np.ceil(piece.max(axis=(0, 1))[::-1] + _MARGIN).astype(int), np.uint8)
    corners = np.round(16 * (piece - 0.5)).astype(np.int32)
    cv2.fillPoly(stamp, list(corners), (1,), shift=4)
    cv2.polylines(stamp, list(corners), True, (1,), shift=4)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _MARGIN + 1,) * 2)
    return piece, cv2.dilate(stamp, disc).astype(np.float32)

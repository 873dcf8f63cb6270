"""Packing UV islands into a rectangle of texels. Blender's own packer fills only squares."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import center_of_mass

_FINE = 2
"""Cells to a texel."""
_MARGIN = 3
"""Cells kept free round each island: so about three texels between islands, and half that to the rectangle's edge."""
_TURNS = np.radians(np.arange(0, 360, 15))


class _Stamp(NamedTuple):
    """A piece at one turn: its (F, 3, 2) triangles, the cells that it and its margin cover, and their centre."""

    piece: np.ndarray
    cells: np.ndarray
    centre: np.ndarray


def pack(pieces: list[np.ndarray], width: int, height: int) -> list[np.ndarray]:
    """The (F, 3, 2) triangles of each piece, turned, moved and all scaled alike to fill `width` × `height` texels."""
    areas = [np.abs(np.linalg.det(piece[:, 1:] - piece[:, :1])).sum() / 2 for piece in pieces]
    order = np.argsort(-np.round(areas, 6), kind="stable")
    pieces = [_lengthwise(pieces[k]) for k in order]
    scale, best = _FINE * np.sqrt(0.42 * width * height / sum(areas)), []
    stamps = _stamps(pieces, scale)
    # Every way of starting has a go at beating the largest scale so far.
    for sideways, first in product((0.2, 1.0, -0.2), range(len(_TURNS))):
        pull = (1, sideways) if height > width else (sideways, 1)
        while placed := _fitted([[stamps[0][first]], *stamps[1:]], (_FINE * height, _FINE * width), pull):
            best, scale = placed, scale * 1.015
            stamps = _stamps(pieces, scale)
    return [best[k] / _FINE for k in np.argsort(order)]


def _fitted(stamps: list[list[_Stamp]], shape: tuple[int, int], pull: tuple[float, float]) -> list[np.ndarray]:
    """Place each piece in order, at the turn that gets furthest against `pull`. Empty if one does not fit."""
    taken, placed = np.zeros(shape, np.float32), []
    for turns in stamps:
        spots = []
        for stamp in turns:
            if np.greater(stamp.cells.shape, shape).any():
                continue
            free = np.argwhere(cv2.matchTemplate(taken, stamp.cells, cv2.TM_CCORR) < 0.5)
            if len(free):
                cost = (free + stamp.centre) @ pull
                spots.append((cost.min(), free[cost.argmin()], stamp))
        if not spots:
            return []
        _, (row, column), stamp = min(spots, key=lambda spot: spot[0])
        taken[row : row + stamp.cells.shape[0], column : column + stamp.cells.shape[1]] += stamp.cells
        placed.append(stamp.piece + np.array([column, row]))
    return placed


def _turned(piece: np.ndarray, turn: float) -> np.ndarray:
    return piece @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])


def _lengthwise(piece: np.ndarray) -> np.ndarray:
    """The piece turned to be narrowest, which is how it best lies along a wall."""
    return min((_turned(piece, turn) for turn in np.radians(np.arange(180))), key=lambda turned: np.ptp(turned[..., 0]))


def _stamps(pieces: list[np.ndarray], scale: float) -> list[list[_Stamp]]:
    return [[_stamp(_turned(scale * piece, turn)) for turn in _TURNS] for piece in pieces]


def _stamp(piece: np.ndarray) -> _Stamp:
    piece = piece - piece.min(axis=(0, 1)) + _MARGIN
    cells = np.zeros(np.ceil(piece.max(axis=(0, 1))[::-1] + _MARGIN).astype(int), np.uint8)
    cv2.fillPoly(cells, list(np.round(16 * (piece - 0.5)).astype(np.int32)), (1,), shift=4)
    covered = cv2.dilate(cells, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _MARGIN + 1,) * 2))
    return _Stamp(piece, covered.astype(np.float32), np.array(center_of_mass(covered)))

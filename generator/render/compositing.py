"""Putting shadows and animals onto the background, in linear colour."""

import numpy as np
from numba import njit

from grevy.colour import ENCODE_STEPS, decode_table, encode_table
from grevy.geometry.window import Window
from grevy.kernels import kernel


def darken(image: np.ndarray, window: Window, change: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Multiply the `window` of a uint8 sRGB `image`, in place, by 1 + `change`, which is (h, w, 3) and is faded by
    the (h,) weights `rows` and the (w,) weights `columns`."""
    _darken(image, *window[:2], change, rows, columns, decode_table(), encode_table())


def overlay(image: np.ndarray, window: Window, rgba: np.ndarray) -> None:
    """Lay (h, w, 4) linear colour times coverage, and coverage, over the `window` of a uint8 sRGB `image`, in place."""
    _overlay(image, *window[:2], rgba, decode_table(), encode_table())


@njit(inline="always")
def _encoded(encode: np.ndarray, linear: float) -> int:
    return encode[np.uint64(min(max(int(linear * np.float32(ENCODE_STEPS) + np.float32(0.5)), 0), ENCODE_STEPS))]


@kernel(fastmath=True)
def _darken(
    image: np.ndarray,
    left: int,
    top: int,
    change: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    decode: np.ndarray,
    encode: np.ndarray,
) -> None:
    for row in range(change.shape[0]):
        for column in range(change.shape[1]):
            y, x, weight = np.uint64(top + row), np.uint64(left + column), rows[row] * columns[column]
            for k in range(3):
                factor = np.float32(1) + weight * change[row, column, k]
                image[y, x, k] = _encoded(encode, decode[image[y, x, k]] * factor)


@kernel(fastmath=True)
def _overlay(image: np.ndarray, left: int, top: int, rgba: np.ndarray, decode: np.ndarray, encode: np.ndarray) -> None:
    for row in range(rgba.shape[0]):
        for column in range(rgba.shape[1]):
            if rgba[row, column, 3] > 0:
                y, x, behind = np.uint64(top + row), np.uint64(left + column), np.float32(1) - rgba[row, column, 3]
                for k in range(3):
                    image[y, x, k] = _encoded(encode, rgba[row, column, k] + behind * decode[image[y, x, k]])

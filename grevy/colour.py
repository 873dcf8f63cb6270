"""sRGB and linear colour, and the colour changes that samples undergo."""

from functools import cache

import numpy as np

LUMA = np.array([0.2126, 0.7152, 0.0722])
"""Weights of linear red, green and blue in luminance (Rec. 709)."""

ENCODE_STEPS = 2**14
"""Length of `encode_table`, less one: fine enough that every 8-bit value survives the round trip."""


@cache
def decode_table() -> np.ndarray:
    """(256,) float32: the linear value of each 8-bit sRGB value."""
    x = np.arange(256) / 255
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4).astype(np.float32)


@cache
def encode_table() -> np.ndarray:
    """(ENCODE_STEPS + 1,) uint8: the sRGB value of evenly spaced linear values from 0 to 1."""
    x = np.linspace(0, 1, ENCODE_STEPS + 1)
    return np.rint(255 * np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055)).astype(np.uint8)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """uint8 sRGB to float32 linear colour, any shape."""
    return decode_table().take(srgb)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """Linear colour, clipped to [0, 1], to uint8 sRGB, any shape."""
    return encode_table().take((np.clip(linear, 0, 1) * ENCODE_STEPS + 0.5).astype(np.intp))


def colour_matrix(brightness: float, hue: float, saturation: float) -> np.ndarray:
    """(3, 3) matrix on linear RGB columns: scale by `brightness`, turn by `hue` radians round the grey axis, and scale
    the distance from grey by `saturation`. Greys stay grey."""
    grey = np.full((3, 3), 1 / 3)
    cross = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    return brightness * (grey + saturation * (np.cos(hue) * (np.eye(3) - grey) + np.sin(hue) * cross))

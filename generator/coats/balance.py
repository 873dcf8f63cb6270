"""Colour casts, and the white balance that takes them away."""

import cv2
import numpy as np

from grevy.colour import LUMA, decode_table, to_linear, to_srgb

NEUTRAL = 0.3
"""How far from grey, as a log ratio between channels, a colour may be and still pass for a tinted white."""


def random_cast(rng: np.random.Generator) -> np.ndarray:
    """(3,) gains such as a camera leaves in a photo: mostly along warm to cool, a little along green to magenta."""
    warmth, green = np.clip(rng.normal([0.015, 0], [0.05, 0.012]), -0.1, 0.1)
    gains = np.exp([warmth, green, -warmth])
    return gains / (gains @ LUMA)


def white_balance(colours: np.ndarray) -> np.ndarray:
    """(3,) gains that make the whites among the (N, 3) sRGB `colours` neutral, and keep their luminance.

    This is the grey-world rule over the bright, nearly grey colours alone. The correction shrinks with their number,
    so that a bay horse, which has next to none, stays bay.
    """
    linear = to_linear(colours).astype(np.float64) + 1e-4
    luminance = linear @ LUMA
    tint = np.log(linear / luminance[:, None])
    trust = luminance**2 * np.exp(-((np.ptp(tint, axis=1) / (2 * NEUTRAL)) ** 4))
    gains = np.exp(-(trust @ tint) / (trust.sum() + 0.02 * (luminance**2).sum() + 1e-3 * len(colours)))
    return gains / (gains @ LUMA)


def with_gains(texture: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The (H, W, 3) sRGB `texture` with its linear channels scaled by (3,) `gains`."""
    return cv2.LUT(texture, to_srgb(decode_table()[None, :, None] * gains))

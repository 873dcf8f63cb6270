"""Seamless random fields."""

import numpy as np
from scipy import fft


def fractal(
    rng: np.random.Generator, shape: tuple[int, int], largest: float, slope: float = 1, stretch: float = 1
) -> np.ndarray:
    """A float32 field that tiles, with mean 0 and deviation 1.

    Its features are up to about `largest` pixels tall and `stretch` times as wide. At `slope` 1 every octave below
    that is equally strong; steeper is smoother.
    """
    down = fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    across = fft.rfftfreq(shape[1]).astype(np.float32) * stretch
    amplitude = (down**2 + across**2 + np.float32((2 * largest) ** -2)) ** np.float32(-slope / 2)
    amplitude[0, 0] = 0
    white = rng.random((*amplitude.shape, 2), np.float32) - np.float32(0.5)
    field = fft.irfft2(white.view(np.complex64)[..., 0] * amplitude, shape)
    return field / field.std()


def ramp(x: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start`, 1 from `end` on, and linear between."""
    return np.clip((x - float(start)) * float(1 / (end - start)), 0, 1)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number from `low` to `high`, as likely in any octave as in another."""
    return low * (high / low) ** rng.random()

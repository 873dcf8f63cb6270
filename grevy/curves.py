"""Soft thresholds."""

from typing import Any

import numpy as np


def smoothstep(start: Any, stop: Any, x: Any) -> np.ndarray:
    """0 up to `start`, 1 from `stop`, and smooth between. `stop` may be the smaller, and either may be an array."""
    start, stop = (end if np.ndim(end) else float(end) for end in (start, stop))  # Python's floats keep x's precision
    t = np.clip((x - start) / (stop - start), 0, 1)
    return t * t * (3 - 2 * t)

"""Rectangles of whole pixels."""

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    """Columns `left` to `right` - 1 of rows `top` to `bottom` - 1."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def round(cls, pixels: np.ndarray, margin: float = 0) -> "Window":
        """The smallest window that holds the (N, 2) `pixels` and `margin` pixels round them."""
        columns = np.ascontiguousarray(pixels.T)
        low, high = np.floor(columns.min(axis=1) - margin), np.ceil(columns.max(axis=1) + margin) + 1
        return cls(*map(int, low), *map(int, high))

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        """Index an image with this to get the window's part of it."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def clipped(self, width: int, height: int) -> "Window":
        """The part that lies inside an image; it may be empty."""
        return Window(*(min(max(x, 0), size) for x, size in zip(self, (width, height) * 2, strict=True)))

    def joined(self, other: "Window") -> "Window":
        """The smallest window that holds both."""
        return Window(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def inside(self, outer: "Window") -> "Window":
        """This window, counted from the corner of `outer`."""
        return Window(*(x - origin for x, origin in zip(self, outer[:2] * 2, strict=True)))

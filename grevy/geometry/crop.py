"""Square crops round boxes, and the cameras that go with them."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from grevy.geometry.window import Window

OUTSIDE = (124, 116, 104)
"""The colour of what lies outside the image: ImageNet's mean, which is zero to a backbone."""


def square_round(box: np.ndarray, margins: np.ndarray | float) -> tuple[np.ndarray, float]:
    """The centre and side, in pixels, of the square round a COCO `box`, once that has grown on its left, top, right
    and bottom by `margins`, which are shares of its width or height."""
    corner, extent = np.asarray(box[:2], np.float64) - 0.5, np.asarray(box[2:], np.float64)
    before, after = np.broadcast_to(margins, 4).reshape(2, 2) * extent
    return corner + (extent + after - before) / 2, float((extent + before + after).max())


def noisy_margins(rng: np.random.Generator, margin: float) -> np.ndarray:
    """(4,) independent margins, from none to twice `margin`."""
    return rng.uniform(0, 2 * margin, 4)


@dataclass(frozen=True, eq=False)
class Crop:
    """What a camera would see from the same place if it looked at the square's centre, at `size` × `size` pixels.

    Its principal point is the crop's centre, so a network need not know where the crop came from, and 3D labels
    still project exactly.
    """

    source_K: np.ndarray
    """(3, 3) intrinsics of the whole image."""
    turn: np.ndarray
    """(3, 3) from the image's camera frame to the crop's. For a mirrored crop its determinant is -1."""
    K: np.ndarray
    """(3, 3) intrinsics of the crop."""
    size: int

    @classmethod
    def of(
        cls,
        centre: np.ndarray,
        side: float,
        size: int,
        K: np.ndarray | None = None,
        roll: float = 0,
        mirrored: bool = False,
    ) -> "Crop":
        """The square of `side` pixels round `centre`, turned by `roll` radians and then perhaps mirrored.

        A photo has no known `K`. Its camera is taken to look at `centre`, and the crop is a plain cut-out.
        """
        K = np.array([[side, 0, centre[0]], [0, side, centre[1]], [0, 0, 1]]) if K is None else K.astype(np.float64)
        x, y, _ = np.linalg.solve(K, [*centre, 1])
        off_axis = math.hypot(x, y)
        aim = cv2.Rodrigues(np.array([y, -x, 0]) * (math.atan(off_axis) / max(off_axis, 1e-12)))[0]
        turn = np.diag([-1 if mirrored else 1, 1, 1]) @ cv2.Rodrigues(np.array([0.0, 0, roll]))[0] @ aim
        focal, middle = K[0, 0] * size / side * (1 + off_axis**2), (size - 1) / 2
        return cls(K, turn, np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]), size)

    @cached_property
    def mirrored(self) -> bool:
        """Whether left and right have changed places."""
        return bool(np.linalg.det(self.turn) < 0)

    @cached_property
    def homography(self) -> np.ndarray:
        """(3, 3) from the image's pixels to the crop's."""
        return self.K @ self.turn @ np.linalg.inv(self.source_K)

    @property
    def shrinkage(self) -> float:
        """About how many of the image's pixels lie along one of the crop's."""
        return float(self.source_K[0, 0] / self.K[0, 0])

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels of the image as pixels of the crop."""
        return _mapped(pixels, self.homography)

    def cut(self, image: np.ndarray, outside: tuple[int, ...] = OUTSIDE, reduced: int = 1) -> np.ndarray:
        """The crop of a uint8 `image`, which may already be `reduced` times smaller than the one that K belongs to."""
        to_image = _shrinking(reduced) @ np.linalg.inv(self.homography)
        corners = _mapped(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.size - 0.5, to_image)
        # Bilinear sampling alone would turn fine stripes into moiré, so whole blocks of pixels are averaged first.
        block = max(int(np.linalg.norm(corners[1] - corners[0]) / self.size + 0.5), 1)
        window = Window.round(corners, 2 * block).clipped(image.shape[1], image.shape[0])
        rows, columns = (extent // block for extent in window.shape)
        if not (rows and columns):
            return np.full((self.size, self.size, *image.shape[2:]), outside, image.dtype)
        part = image[window.slices][: rows * block, : columns * block]
        part = cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA) if block > 1 else part
        to_part = _shrinking(block) @ np.array([[1, 0, -window.left], [0, 1, -window.top], [0, 0, 1]]) @ to_image
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(part, to_part, (self.size, self.size), flags=flags, borderValue=outside)


def _shrinking(times: int) -> np.ndarray:
    shift = (1 / times - 1) / 2
    return np.array([[1 / times, 0, shift], [0, 1 / times, shift], [0, 0, 1]])


def _mapped(pixels: np.ndarray, homography: np.ndarray) -> np.ndarray:
    flat = np.ascontiguousarray(pixels, np.result_type(pixels, np.float32)).reshape(1, -1, 2)
    return cv2.perspectiveTransform(flat, homography).reshape(np.shape(pixels))

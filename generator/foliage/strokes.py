"""Tapering strokes in space, of which all foliage is made, and drawing them among the animals.

A layer has one uint64 for each pixel, so that one product and one sum add a stroke to it. From the lowest bits up: 16
each for red, green and blue times opacity, 8 for opacity, and 8 for the part of that which lies before the animals.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grevy.frame import SUBSAMPLES, Frame, near
from grevy.kernels import kernel

KNOTS = 4
ALONG = np.linspace(0, 1, KNOTS)[:, None]
"""(KNOTS, 1) how far along its stroke each knot lies."""


class Strokes(NamedTuple):
    """N bent lines. They lie along the last axis, which keeps NumPy's inner loops long."""

    points: np.ndarray
    """(3, KNOTS, N) in the world frame."""
    widths: np.ndarray
    """(KNOTS, N) in metres."""
    colours: np.ndarray
    """(3, N) sRGB from 0 to 255, as lit."""
    shades: np.ndarray
    """(KNOTS, N) factors on the colour."""


def joined(groups: Sequence[Strokes]) -> Strokes:
    return Strokes(*(np.concatenate(parts, -1) for parts in zip(*groups, strict=True)))


def draw_strokes(frame: Frame, strokes: Strokes, defocus: float, widest_blur: float) -> tuple[np.ndarray, np.ndarray]:
    """The (H, W) layer of `strokes`, and the pixels of the frame's window at which they hide half or more of an animal.

    At infinity a stroke is blurred by `defocus` pixels on each side, and nowhere by more than `widest_blur`.
    """
    camera = frame.camera
    projection = camera.K.astype(np.float64) @ np.column_stack([camera.R, camera.t])
    points, widths, colours, shades = (np.ascontiguousarray(part, np.float32) for part in strokes)
    order = np.argsort(np.einsum("i,in->n", projection[2, :3], points[:, 1]))
    nearness, free = animal_cover(*frame.samples)
    layer = np.zeros((camera.height, camera.width), np.uint64)
    focal, focus = float(camera.K[0, 0]), float(frame.pixel_size * camera.K[0, 0])
    lens = focal, near(frame.model.length), focus, float(defocus), float(widest_blur)
    _draw(layer, nearness, free, *frame.window[:2], projection, *lens, order, points, widths, colours, shades)
    return layer, (layer[frame.window.slices] >= np.uint64(128 << 56)) & (free < 255)


def opacity(layer: np.ndarray) -> np.ndarray:
    """(H, W) uint8 view: how many 255ths of each pixel a layer covers."""
    return layer.view(np.uint8)[:, 6::8]


@kernel()
def lay_over(image: np.ndarray, layer: np.ndarray) -> None:
    """Paint a layer over the (H, W, 3) uint8 `image`, in place."""
    for row in range(layer.shape[0]):
        for column in range(layer.shape[1]):
            word = layer[row, column]
            if word:
                clear = np.uint64(255) - (word >> np.uint64(48) & np.uint64(255))
                for k in range(3):
                    own = word >> np.uint64(16 * k) & np.uint64(0xFFFF)
                    image[row, column, k] = (own + clear * image[row, column, k] + np.uint64(127)) // np.uint64(255)


@kernel()
def animal_cover(face: np.ndarray, nearness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the window: 1 / depth of the animal there, or 0, and how many 255ths the animals leave free."""
    shape, middle = (face.shape[0] // SUBSAMPLES, face.shape[1] // SUBSAMPLES), SUBSAMPLES // 2
    near, free = np.zeros(shape, np.float32), np.empty(shape, np.uint8)
    counts, left_free = np.empty(face.shape[1], np.uint8), np.linspace(255, 0, SUBSAMPLES**2 + 1).astype(np.uint8)
    for row in range(shape[0]):
        top = row * SUBSAMPLES
        counts[:] = 0
        for r in range(SUBSAMPLES):
            line = face[top + r]
            for x in range(len(counts)):
                counts[x] += np.uint8(line[x] >= 0)
        for column in range(shape[1]):
            left, count = column * SUBSAMPLES, 0
            for k in range(SUBSAMPLES):
                count += counts[np.uint64(left + k)]
            free[row, column] = left_free[np.uint64(count)]
            if count and face[top + middle, left + middle] >= 0:  # the centre decides, as it does for the labels
                near[row, column] = nearness[top + middle, left + middle]
            elif count:
                near[row, column] = nearness[top : top + SUBSAMPLES, left : left + SUBSAMPLES].max()
    return near, free


@kernel(fastmath=True, error_model="numpy")
def _draw(
    layer: np.ndarray,
    nearness: np.ndarray,
    free: np.ndarray,
    left: int,
    top: int,
    projection: np.ndarray,
    focal: float,
    closest: float,
    focus: float,
    defocus: float,
    widest_blur: float,
    order: np.ndarray,
    points: np.ndarray,
    widths: np.ndarray,
    colours: np.ndarray,
    shades: np.ndarray,
) -> None:
    """Add strokes from near to far, each under those before it. A piece is scanned by rows, or by columns if it lies
    flat, and a pixel takes the share of its blur that the piece covers in that line."""
    u64, half = np.uint64, 0.5
    seen = np.empty((KNOTS, 4))  # column, row, 1 / depth and half the width
    for n in order:
        for knot in range(KNOTS):
            for k in range(3):
                seen[knot, k] = projection[k, 3]
                for j in range(3):
                    seen[knot, k] += projection[k, j] * points[j, knot, n]
            near = 1 / max(seen[knot, 2], closest)
            seen[knot, 0] *= near
            seen[knot, 1] *= near
            seen[knot, 2], seen[knot, 3] = near, half * widths[knot, n] * focal * near
        if max(seen[0, 2], seen[1, 2], seen[2, 2], seen[3, 2]) >= 1 / closest:
            continue
        blur = 0.6 + min(defocus * abs(1 - focus * seen[1, 2]), widest_blur)
        major = int(abs(seen[-1, 1] - seen[0, 1]) >= abs(seen[-1, 0] - seen[0, 0]))
        for knot in range(KNOTS - 1):
            a, b = knot, knot + 1
            if abs(seen[b, 1 - major] - seen[a, 1 - major]) > 2.5 * abs(seen[b, major] - seen[a, major]):
                major = 1 - major  # seldom, since it leaves a notch at the knot
            if seen[a, major] > seen[b, major]:
                a, b = b, a
            start, end = seen[a, major], seen[b, major]
            first, last = max(int(np.ceil(start)), 0), min(int(np.ceil(end)), layer.shape[1 - major])
            if first >= last:
                continue
            step, origin, across = 1 / (end - start), seen[a, 1 - major], seen[b, 1 - major] - seen[a, 1 - major]
            slant = np.sqrt(1 + (across * step) ** 2)
            reach, gain = blur * slant, 128 / (blur * slant)
            radius, widening = slant * seen[a, 3], slant * (seen[b, 3] - seen[a, 3])
            near, nearing, shade, shading = (
                seen[a, 2],
                seen[b, 2] - seen[a, 2],
                shades[a, n],
                shades[b, n] - shades[a, n],
            )
            red, green, blue = colours[0, n], colours[1, n], colours[2, n]
            brightest = 255 / max(red, green, blue, 1)
            for line in range(first, last):
                t = (line - start) * step
                centre, r, here = origin + t * across, radius + t * widening, near + t * nearing
                lit = min(shade + t * shading, brightest)
                colour = u64(int(lit * red) | int(lit * green) << 16 | int(lit * blue) << 32 | 1 << 48)
                low, high = int(centre - r - reach + 1), int(centre + r + reach + 1)
                for place in range(max(low, 0), min(high, layer.shape[major])):
                    y, x = (u64(line), u64(place)) if major else (u64(place), u64(line))
                    word, offset = layer[y, x], place - centre
                    room, added = 255 - int(np.int64(word >> u64(48) & u64(255))), colour | u64(1 << 56)
                    row, column = y - u64(top), x - u64(left)
                    if row < u64(free.shape[0]) and column < u64(free.shape[1]) and nearness[row, column] >= here:
                        room, added = max(room - 255 + free[row, column], 0), colour
                    cover = max(int(gain * (min(offset + reach, r) - max(offset - reach, -r))), 0)
                    layer[y, x] = word + added * u64(cover * room + 128 >> 8)

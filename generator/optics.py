"""What air, lens, sensor and file do to a picture. Every filter is symmetric, so no label moves."""

import math
from functools import cache

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from grevy.frame import Frame

REFERENCE_SPAN = 450
"""Blurs are given in pixels for an animal that spans this many, and shrink and grow with it."""

_AIR = ((205, 212, 222), (214, 196, 168), (222, 220, 214), (196, 170, 140))
"""The colours of haze, pale dust, glare and red dust."""
_GRAIN_TILE = 256


def degrade(rng: np.random.Generator, image: np.ndarray, frame: Frame) -> np.ndarray:
    """The (H, W, 3) uint8 `image` of `frame` with some of a real photo's faults, each drawn independently.

    `frame` must already be told what scenery hides. `image` is left as it is.
    """
    unit = min(_span(frame), max(image.shape)) / REFERENCE_SPAN
    faults = (
        (0.30, lambda x: hazy(rng, x, frame)),
        (0.30, lambda x: shallow(x, frame, unit * log_uniform(rng, 1.5, 6))),
        (0.30, lambda x: soft(x, 0.35 + unit * log_uniform(rng, 0.25, 1.5))),
        (0.12, lambda x: streaked(x, 1 + unit * log_uniform(rng, 2, 8), rng.normal(0, 0.5))),
        (0.25, lambda x: coarse(x, 1.15 + unit * log_uniform(rng, 0.3, 2.2))),
        (0.30, lambda x: sharpened(x, 0.6 + unit * rng.uniform(0.1, 1), rng.uniform(0.3, 1.1))),
        (0.35, lambda x: noisy(rng, x, log_uniform(rng, 1.5, 6), rng.uniform(0, 0.8))),
        (0.40, lambda x: compressed(x, round(rng.uniform(50 - 28 * min(unit, 1), 80)))),
    )
    for luck, (share, fault) in zip(rng.random(len(faults)), faults, strict=True):
        if luck < share:
            image = fault(image)
    return image


def hazy(rng: np.random.Generator, image: np.ndarray, frame: Frame) -> np.ndarray:
    """Seen through uneven haze or dust, which veils far things more than near ones."""
    thickness, drifts = log_uniform(rng, 0.04, 0.3), rng.uniform(0, 0.4)
    brightness = min(0.45 + np.mean(image[::16, ::16]) / 230, 1.05)  # the air is lit by the same light
    colour = brightness * np.array(_AIR[rng.integers(len(_AIR))])
    distance = 1 / np.clip(_nearness(frame, 4), 0.45, 2)
    distance *= cv2.resize(np.exp(drifts * rng.uniform(-1, 1, (4, 3))).astype(np.float32), distance.shape[::-1])
    clear = cv2.cvtColor(cv2.convertScaleAbs(np.exp(-thickness * distance), alpha=255), cv2.COLOR_GRAY2RGB)
    veil = cv2.transform(255 - clear, np.diag(colour / 255))
    size = image.shape[1::-1]
    return cv2.add(cv2.multiply(image, cv2.resize(clear, size), scale=1 / 255), cv2.resize(veil, size))


def shallow(image: np.ndarray, frame: Frame, deviation: float) -> np.ndarray:
    """Focused on the subject, with a blur of `deviation` pixels on what lies far behind or before it."""
    size = image.shape[1::-1]
    nearness = _nearness(frame, 2)
    depths = frame.vertices[frame.vertex_range(0), 2]
    in_focus = float(depths.mean() / depths.min() - 1)
    blurred = np.clip((abs(nearness - 1) - in_focus) * 6, 0, 1)
    # Only what is out of focus is spread, or the subject would get a halo of its own colour.
    weight = cv2.erode(blurred, np.ones((3, 3), np.uint8))
    small = cv2.resize(image, nearness.shape[::-1], interpolation=cv2.INTER_AREA)
    weighted = cv2.cvtColor(small, cv2.COLOR_RGB2RGBA)
    weighted[..., 3] = cv2.convertScaleAbs(weight, alpha=240, beta=15)
    spread = cv2.cvtColor(soft(cv2.cvtColor(weighted, cv2.COLOR_RGBA2mRGBA), deviation / 2), cv2.COLOR_mRGBA2RGBA)
    share = cv2.resize(cv2.addWeighted(blurred, 0.5, weight, 0.5, 0), size)
    return cv2.blendLinear(image, cv2.resize(cv2.cvtColor(spread, cv2.COLOR_RGBA2RGB), size), 1 - share, share)


def soft(image: np.ndarray, deviation: float) -> np.ndarray:
    """Out of focus by `deviation` pixels."""
    taps = 2 * math.ceil(2 * deviation) + 1
    return cv2.GaussianBlur(image, (taps, taps), deviation)


def streaked(image: np.ndarray, length: float, angle: float) -> np.ndarray:
    """Smeared over `length` pixels, as far one way as the other, at `angle` radians to the rows."""
    reach = math.ceil(length / 2)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
    line = np.clip(length / 2 + 0.5 - abs(along), 0, 1) * np.clip(1 - abs(across), 0, 1)
    return cv2.filter2D(image, -1, line / line.sum())


def coarse(image: np.ndarray, factor: float) -> np.ndarray:
    """Taken with `factor` times fewer pixels each way, and enlarged."""
    height, width = image.shape[:2]
    small = cv2.resize(soft(image, 0.3 * factor), (math.ceil(width / factor), math.ceil(height / factor)))
    return cv2.resize(small, (width, height))


def sharpened(image: np.ndarray, radius: float, amount: float) -> np.ndarray:
    """With the halos of an unsharp mask of `radius` pixels."""
    return cv2.addWeighted(image, 1 + amount, soft(image, radius), -amount, 0)


def noisy(rng: np.random.Generator, image: np.ndarray, deviation: float, chroma: float) -> np.ndarray:
    """With grain of `deviation` grey levels, and blotches of colour that are `chroma` times as strong."""
    height, width = image.shape[:2]
    mixing = deviation / 32 * np.column_stack([chroma * np.eye(3), np.ones(3)])
    tile = cv2.transform(_grain(), np.column_stack([mixing, 128 - 128 * mixing.sum(1)]))
    top, left = rng.integers(_GRAIN_TILE, size=2).tolist()
    grain = np.tile(tile, (height // _GRAIN_TILE + 2, width // _GRAIN_TILE + 2, 1))
    return cv2.addWeighted(image, 1, grain[top : top + height, left : left + width], 1, -128)


def compressed(image: np.ndarray, quality: int) -> np.ndarray:
    """Once saved as a JPEG of that `quality`."""
    file = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.cvtColor(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def _span(frame: Frame) -> float:
    """The subject's length in pixels, as if it stood side-on."""
    return frame.model.length / frame.pixel_size


def _nearness(frame: Frame, step: int) -> np.ndarray:
    """The subject's depth over that of the animals and the ground, 0 in the sky, at 1 / `step` of the image's size."""
    camera = frame.camera
    size = -(-camera.width // step), -(-camera.height // step)
    across, down, offset = camera.ground_from_pixel[2].tolist()
    columns, rows = (
        (np.arange(few, dtype=np.float32) + 0.5) * (many / few) - 0.5
        for few, many in zip(size, (camera.width, camera.height), strict=True)
    )
    nearness = np.maximum(across * columns + (down * rows + offset)[:, None], 0)
    depth = cv2.resize(frame.depth(), size, interpolation=cv2.INTER_NEAREST_EXACT)
    np.divide(1, depth, out=nearness, where=depth > 0)
    return nearness * np.float32(frame.pixel_size * camera.K[0, 0])


@cache
def _grain() -> np.ndarray:
    """(T, T, 4) uint8 noise of deviation 32 about 128: three coarse planes for colour and a fine one for grey."""
    white = np.random.default_rng(0).standard_normal((2, _GRAIN_TILE, _GRAIN_TILE, 3), np.float32)
    planes = np.dstack([soft(white[0], 1.5), soft(white[1, ..., 0], 0.45)])
    return np.clip(np.rint(128 + 32 * planes / planes.std((0, 1))), 0, 255).astype(np.uint8)

"""What air, lens, sensor and file do to a picture. Every filter is symmetric, so no label moves."""

import math
from functools import cache

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.view import resizing
from grevy.frame import SUBSAMPLES, Frame

SHARES = {
    "haze": 0.22,
    "depth of field": 0.25,
    "defocus": 0.25,
    "motion": 0.1,
    "low resolution": 0.2,
    "sharpening": 0.33,
    "noise": 0.3,
    "compression": 0.38,
}
"""How often a degraded picture has each fault, whatever else it has."""

REFERENCE_SPAN = 450
"""Blurs are given in pixels for an animal that spans this many, and shrink and grow with it."""

_AIR = ((205, 212, 222), (214, 196, 168), (222, 220, 214), (196, 170, 140))
"""The colours of haze, pale dust, glare and red dust."""
_GRAIN_TILE = 256


def degrade(rng: np.random.Generator, image: np.ndarray, frame: Frame, foliage: np.ndarray | None = None) -> np.ndarray:
    """The (H, W, 3) uint8 `image` of `frame` with some of a real photo's faults. `image` is left as it is.

    `foliage` is the (H, W) uint8 opacity of any that is painted on it.
    """
    has = {fault: rng.random() < share for fault, share in SHARES.items()}
    unit = min(frame.model.length / frame.pixel_size, max(image.shape)) / REFERENCE_SPAN
    blur = unit / max(has["defocus"] + has["motion"] + has["low resolution"], 1)  # together they would wipe out a coat
    if has["haze"]:
        image = hazy(rng, image, nearness_map(frame, foliage, 4))
    if has["depth of field"]:
        depths = frame.vertices[frame.vertex_range(0), 2]
        in_focus = float(depths.mean() / depths.min() - 1)
        image = shallow(image, nearness_map(frame, foliage, 2), in_focus, unit * log_uniform(rng, 1.5, 6))
    if has["defocus"]:
        image = soft(image, math.hypot(0.4, blur * log_uniform(rng, 0.5, 1.7)))
    if has["motion"]:
        image = streaked(image, 1 + blur * log_uniform(rng, 2, 7), rng.normal(0, 0.5))
    if has["low resolution"]:
        image = coarse(image, 1 + blur * log_uniform(rng, 0.4, 2))
    if has["sharpening"]:
        image = sharpened(image, 0.6 + unit * rng.uniform(0.1, 1), rng.uniform(0.3, 1.2))
    if has["noise"]:
        image = noisy(rng, image, log_uniform(rng, 1.5, 6), rng.uniform(0, 0.8))
    if has["compression"]:
        image = compressed(image, round(rng.uniform(50 - 28 * min(unit, 1), 80)))
    return image


def hazy(rng: np.random.Generator, image: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """Seen through uneven haze or dust, which veils far things more. `nearness` is a `nearness_map`."""
    thickness, drifts = log_uniform(rng, 0.04, 0.3), rng.uniform(0, 0.4)
    brightness = min(0.45 + np.mean(image[::16, ::16]) / 230, 1.05)  # the air is lit by the same light
    colour = brightness * np.array(_AIR[rng.integers(len(_AIR))])
    distance = 1 / np.clip(nearness, 0.45, 2)
    distance *= cv2.resize(np.exp(drifts * rng.uniform(-1, 1, (4, 3))).astype(np.float32), distance.shape[::-1])
    air = cv2.merge([np.full(distance.shape, channel, np.uint8) for channel in colour.astype(np.uint8)])
    return _veiled(image, air, 1 - np.exp(-thickness * distance))


def shallow(image: np.ndarray, nearness: np.ndarray, in_focus: float, deviation: float) -> np.ndarray:
    """Blurred by `deviation` pixels where the half-size `nearness_map` is well over `in_focus` away from 1."""
    blurred = np.clip((abs(nearness - 1) - in_focus) * 6, 0, 1)
    # Only what is out of focus is spread, or the subject would get a halo of its own colour.
    weight = cv2.erode(blurred, np.ones((3, 3), np.uint8))
    small = cv2.resize(image, nearness.shape[::-1], interpolation=cv2.INTER_AREA)
    weighted = cv2.cvtColor(small, cv2.COLOR_RGB2RGBA)
    weighted[..., 3] = cv2.convertScaleAbs(weight, alpha=240, beta=15)
    spread = cv2.cvtColor(soft(cv2.cvtColor(weighted, cv2.COLOR_RGBA2mRGBA), deviation / 2), cv2.COLOR_mRGBA2RGBA)
    return _veiled(image, cv2.cvtColor(spread, cv2.COLOR_RGBA2RGB), (blurred + weight) / 2)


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


def nearness_map(frame: Frame, foliage: np.ndarray | None, step: int) -> np.ndarray:
    """The subject's depth over that of the animals and the ground, 0 in the sky, at 1 / `step` of the image's size.

    Foliage counts as no farther than the subject. With the depth of what it covers, it would show the hidden outline.
    """
    camera, focus = frame.camera, frame.pixel_size * float(frame.camera.K[0, 0])
    size = -(-camera.width // step), -(-camera.height // step)
    to_pixel = resizing(camera.width / size[0], camera.height / size[1])
    across, down, offset = (camera.ground_from_pixel[2] @ to_pixel).tolist()
    columns, rows = (np.arange(count, dtype=np.float32) for count in size)
    to_sample = np.column_stack([SUBSAMPLES * to_pixel[:2, :2], frame.on_samples(to_pixel[:2, 2])])
    animals = cv2.warpAffine(frame.samples.nearness, to_sample, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    nearness = focus * np.maximum(across * columns + (down * rows + offset)[:, None], animals)
    if foliage is not None:
        cover = cv2.resize(foliage, size, interpolation=cv2.INTER_AREA) * np.float32(1.5 / 255)
        nearness += np.minimum(cover, 1) * np.maximum(1 - nearness, 0)
    return nearness


def _veiled(image: np.ndarray, veil: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`image` under a smaller (h, w, 3) uint8 `veil`, whose (h, w) `share` of the result runs from 0 to 1."""
    size, opaque = image.shape[1::-1], cv2.convertScaleAbs(share, alpha=255)
    added = cv2.multiply(veil, cv2.cvtColor(opaque, cv2.COLOR_GRAY2RGB), scale=1 / 255)
    clear = cv2.cvtColor(cv2.resize(255 - opaque, size), cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.multiply(image, clear, scale=1 / 255), cv2.resize(added, size))


@cache
def _grain() -> np.ndarray:
    """(T, T, 4) uint8 noise of deviation 32 about 128: three coarse planes for colour and a fine one for grey."""
    white = np.random.default_rng(0).standard_normal((2, _GRAIN_TILE, _GRAIN_TILE, 3), np.float32)
    planes = np.dstack([soft(white[0], 1.5), soft(white[1, ..., 0], 0.45)])
    return np.clip(np.rint(128 + 32 * planes / planes.std((0, 1))), 0, 255).astype(np.uint8)

"""The light of a scene: drawn at random, and then made to suit its background."""

import math
from typing import NamedTuple

import numpy as np

from generator.backgrounds.catalogue import Background
from grevy.colour import LUMA, to_linear
from grevy.geometry.camera import Camera, direction
from grevy.scene import Light

OVERCAST_SHARE = 0.25
SUN_BEHIND_CAMERA_SHARE = 0.5
MAX_EXPOSURE = 1.6

_WARM = np.array([1, 0, -1.4])
"""The change in the logarithms of red, green and blue as daylight gets warmer."""


class Look(NamedTuple):
    """What a picture tells of the light that it was taken in."""

    white: float
    """How bright a white surface would be in it."""
    cast: np.ndarray
    """(3,) logarithm of the light's colour, with green at 0."""
    hardness: float
    """From 0, flat and grey, to 1, full of contrast and colour."""
    colourful: float
    """From 0, black and white, to 1."""


def draw_light(rng: np.random.Generator, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The direction, sun and sky of a `Light`, exposed so that a white coat is near the image's white."""
    x, y, _ = camera.position
    behind = rng.random() < SUN_BEHIND_CAMERA_SHARE  # as photographers like it
    azimuth = math.atan2(y, x) + (rng.normal(0, 0.9) if behind else rng.uniform(-np.pi, np.pi))
    elevation = math.radians(rng.uniform(15, 80))
    if rng.random() < OVERCAST_SHARE:
        sun, sky, blue = rng.uniform(0, 0.35), rng.uniform(1.0, 1.45), rng.uniform(-0.03, 0.1)
    else:
        sun, sky, blue = rng.uniform(1.0, 1.7), rng.uniform(0.22, 0.55), rng.uniform(0.03, 0.25)
    warmth = rng.uniform(0.02, 0.12) + rng.uniform(0, 0.3) * (1 - math.sin(elevation)) ** 2
    towards = direction(azimuth, elevation)
    # As a camera does, open up when the side of the animal that it sees is in shade.
    exposure = min(max(1 / _on_near_side(camera, towards, sun, sky), 1) ** rng.uniform(0.3, 0.8), MAX_EXPOSURE)
    return towards, exposure * sun * np.exp(warmth * _WARM), exposure * sky * np.exp(-blue * _WARM)


def light_over(ground: np.ndarray, towards: np.ndarray, sun: np.ndarray, sky: np.ndarray) -> Light:
    """The light, as it will be stored, over ground that looks as bright in it as the (3,) linear colour `ground`."""
    albedo = np.clip(ground / (sun * towards[2] + sky), 0.03, 0.6)
    return Light(*(x.astype(np.float32) for x in (towards, sun, sky, albedo)))


def match_light(
    rng: np.random.Generator,
    camera: Camera,
    background: Background,
    towards: np.ndarray,
    sun: np.ndarray,
    sky: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The (3,) `sun` and `sky` from `draw_light`, changed to the exposure, colour and hardness of `background`."""
    look = look_of(background.image)
    clouds, dust, gold, opening = rng.random(4)
    drawn = float(LUMA @ sun / (LUMA @ (sun + sky)))
    direct = 0.3 * drawn + 0.7 * (0.9 if clouds < 0.25 + 0.8 * look.hardness else 0.1)
    direct *= 1 - 0.45 * dust**4  # dust turns sunlight into skylight

    # A camera opens up for an animal in shade, though seldom all the way, so a backlit one stays dark.
    on_near_side = _on_near_side(camera, towards, direct, 1 - direct)
    level = 1.22 * look.white * math.exp(rng.normal(0, 0.17)) / on_near_side ** (0.4 + 0.5 * opening)
    level = min(level, 2.6)

    golden = 0.55 * gold * (1 - towards[2]) ** 2 * min(max(0.5 + 4 * look.cast[0], 0), 1)
    cast = look.cast * rng.uniform(0.3, 1.4) + look.colourful * rng.normal(0, 0.03) * _WARM
    sun_colour = np.exp(cast + look.colourful * (0.03 + golden) * _WARM)
    sky_colour = np.exp(cast + look.colourful * (0.1 * dust**4 - rng.uniform(0, 0.2) * direct) * _WARM)
    return level * direct * sun_colour / (LUMA @ sun_colour), level * (1 - direct) * sky_colour / (LUMA @ sky_colour)


def look_of(image: np.ndarray) -> Look:
    """The light in a (H, W, 3) uint8 sRGB picture, judged from about a thousand of its pixels."""
    step = max(1, len(image) // 32)
    pixels = to_linear(image[step // 2 :: step, step // 2 :: step]).reshape(-1, 3) + 0.004
    luminance = pixels @ LUMA
    dark, middle, bright = np.sort(luminance)[(np.array([0.08, 0.5, 0.96]) * len(luminance)).astype(int)].tolist()
    # An average scene reflects a quarter of its light, and its highlights most of it.
    white = min(max(math.sqrt(middle / 0.24 * bright / 0.55) ** 0.55, 0.25), 1.1)

    # Bright things tell most of the light's colour. Much of their own is in it too, above all the green of plants.
    red, green, blue = np.log(luminance @ pixels).tolist()
    warmth, tint = min(max((red - blue) / 2.4, -0.6), 0.8), min(max(green - (1.4 * red + blue) / 2.4, -0.4), 0.4)
    cast = 0.22 * warmth * _WARM - 0.12 * tint * np.array([1, 0, 1])

    saturation = float(np.mean(abs(pixels[:, 0] - pixels[:, 2]) + abs(pixels[:, 1] - luminance)) / luminance.mean())
    hardness = 0.22 * math.log(bright / dark) + 0.6 * min(saturation, 0.8) + 0.6 * (white - 1)
    return Look(white, cast, min(max(hardness, 0), 1), min(saturation / 0.1, 1))


def _on_near_side(camera: Camera, towards: np.ndarray, sun: float, sky: float) -> float:
    """About how much light falls on the side of an animal that the camera sees."""
    return 0.5 * sky + 0.1 * (sky + sun * towards[2]) + 0.8 * sun * max(0.15 - towards @ camera.R[2], 0.1)

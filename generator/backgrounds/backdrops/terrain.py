"""The smooth underlay: the colours and shadows of the ground, haze, hills and sky, painted small."""

from typing import NamedTuple

import cv2
import numpy as np

from generator.backgrounds.backdrops.bank import fields
from generator.backgrounds.backdrops.landscape import Landscape, Sky
from generator.backgrounds.backdrops.noise import ramp
from generator.backgrounds.backdrops.view import CLEARING, View, resizing

CELL = (8, 4)
"""The width and height, in canvas pixels, of a pixel of the maps. Perspective makes all on the ground wide."""


class Terrain(NamedTuple):
    """Maps of the ground as the camera sees it."""

    colour: np.ndarray
    """(h, w, 3) of earth or grass, whichever is there, shadows included."""
    grass: np.ndarray
    """(h, w, 3) the colour that grass would have."""
    light: np.ndarray
    """(h, w) about 1 in the sun."""
    grassiness: np.ndarray
    """(h, w) grass grows where this is above 0."""
    vigour: np.ndarray
    """(h, w) of deviation 1: where it grows tall."""

    def cells(self, pixels: np.ndarray) -> np.ndarray:
        """The (N,) flat indices into the maps that lie nearest to (2, N) canvas pixels."""
        rows, columns = self.light.shape
        x, y = (pixels[0] / CELL[0]).clip(0, columns - 1), (pixels[1] / CELL[1]).clip(0, rows - 1)
        return y.astype(np.intp) * columns + x.astype(np.intp)


def survey(view: View, landscape: Landscape, shadows: np.ndarray, rng: np.random.Generator) -> Terrain:
    """`shadows` are (N, corners, 2) convex outlines in canvas pixels."""
    size, from_small = _small(view)
    ground = landscape.ground
    fine = _drape(view.ground @ from_small, size, ground.patches, rng)
    half = size[0] // 2 + 1, size[1]
    broad = _drape(view.ground @ resizing(view.camera.width / half[0], CELL[1]), half, 9.3 * ground.patches, rng)
    grassiness, hue, tone, vigour = cv2.split(cv2.addWeighted(fine, 0.75, cv2.resize(broad, size), 0.65, 0))
    grassiness += ground.grassiness
    shadow = np.zeros(size[::-1], np.uint8)
    for outline in np.clip(16 * (shadows + 0.5) / CELL - 8, -1e5, 1e5).astype(np.int32):
        cv2.fillConvexPoly(shadow, outline, (255,), cv2.LINE_AA, 4)
    shade = ramp(cv2.blur(shadow, (3, 2)) * (1 + 0.3 * fine[..., 2]), 30, 230)
    if landscape.shade > -2:
        _, away, inverse_depth = view.ground @ from_small
        behind = ramp(plane(away - CLEARING * inverse_depth, size), 0, 0.1)
        shade = np.maximum(shade, dapples(fine, landscape.shade) * behind)
    light = (1 + 0.095 * tone) * (1 - 0.48 * shade)
    second = light * ramp(hue, -1.2, 1.6)
    weights = cv2.merge([light - second, second, shade])
    earth, grass = (cv2.transform(weights, np.column_stack([*t, (-2, 1, 4)])) for t in (ground.earth, ground.grass))
    grassy = ramp(grassiness, -0.4, 1.1)
    return Terrain(cv2.blendLinear(earth, 0.88 * grass, 1 - grassy, grassy), grass, light, grassiness, vigour)


def underlay(view: View, landscape: Landscape, terrain: Terrain, rng: np.random.Generator) -> np.ndarray:
    """A small canvas with the bare colours of the land and the sky."""
    size, from_small = _small(view)
    image = terrain.colour.copy()
    inverse_depth = plane((view.ground @ from_small)[2], size)
    # The ground's inverse depth, times the camera's height, is the tangent of the angle below the horizon.
    altitude = inverse_depth * np.float32(-view.position[2])
    rows = int(np.count_nonzero(inverse_depth.min(1) < 1 / 40))
    if rows:
        haze = haziness(landscape.sky, 1 / np.maximum(inverse_depth[:rows], 1 / 1500))
        image[:rows] += haze[..., None] * (landscape.sky.haze.astype(np.float32) - image[:rows])
    pixel = CELL[1] / view.focal
    rows = int(np.count_nonzero(altitude.max(1) > -pixel))
    if rows:
        above = ramp(altitude[:rows], -pixel / 2, pixel / 2)
        image[:rows] = cv2.blendLinear(image[:rows], _sky(landscape.sky, altitude[:rows], pixel, rng), 1 - above, above)
    return cv2.cvtColor(cv2.convertScaleAbs(image), cv2.COLOR_RGB2RGBA)


def dapples(noise: np.ndarray, amount: float) -> np.ndarray:
    """(h, w) depth of shade, from 0 to 1, made of (h, w, 4) random fields."""
    return ramp(noise[..., 3] + 0.6 * noise[..., 2] + amount, -0.25, 0.25)


def haziness(sky: Sky, depth: np.ndarray) -> np.ndarray:
    """The share of haze in the colour of things at these depths."""
    return depth / (depth + sky.visibility)


def _sky(sky: Sky, altitude: np.ndarray, pixel: float, rng: np.random.Generator) -> np.ndarray:
    """(h, w, 3) sky, clouds and two ranges of hills, at (h, w) angles above the horizon, `pixel` radians apart."""
    bearing = pixel * CELL[0] / CELL[1] * np.arange(altitude.shape[1], dtype=np.float32) + np.zeros_like(altitude)

    def pattern(across: np.ndarray, up: np.ndarray) -> np.ndarray:
        x, y = rng.uniform(0, 256, 2).tolist()
        return cv2.remap(fields(), across + x, up + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def over(under: np.ndarray, colour: np.ndarray, tone: np.ndarray, share: np.ndarray) -> np.ndarray:
        return cv2.blendLinear(under, cv2.merge([tone * channel for channel in colour.tolist()]), 1 - share, share)

    blue = ramp(altitude, -0.01, 0.1)
    image = cv2.merge([a + (b - a) * blue for a, b in zip(sky.haze.tolist(), sky.blue.tolist(), strict=True)])
    span = max(float(bearing[0, -1]), 0.15)  # a wider lens shows larger clouds, not more of them
    clouds = pattern(45 / span * bearing, 80 * np.log(np.maximum(altitude, 0) + span / 4))
    cloudy = ramp(0.8 * clouds[..., 3] + 0.3 * clouds[..., 0] + sky.cloudiness, -0.2, 2.2)
    image = over(image, np.array([228, 230, 234]), 1 + 0.03 * clouds[..., 1], cloudy * ramp(altitude, -0.01, 0.03))
    slopes = pattern(900 * bearing, 2500 * altitude)[..., 2]
    for height, haze in ((1, 0.62), (0.45, 0.4)) if sky.hills else ():
        ridge = pattern(130 * bearing[:1], 0 * bearing[:1])
        crest = sky.hills * height * (0.7 + 0.25 * ridge[..., 3] + 0.02 * ridge[..., 0])
        tone = 1 + 0.05 * (1 - haze) * slopes
        colour = sky.hill_colour + haze * (sky.haze - sky.hill_colour)
        image = over(image, colour, tone, ramp(crest - altitude, -pixel * 0.7, pixel * 0.7))
    return image


def _small(view: View) -> tuple[tuple[int, int], np.ndarray]:
    """The width and height of the maps, and the (3, 3) from their pixels to the canvas's."""
    return (view.camera.width // CELL[0], view.camera.height // CELL[1]), resizing(*CELL)


def plane(coefficients: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(h, w) float32 values of a linear function of column, row and 1."""
    across, down, offset = coefficients.tolist()
    return (
        across * np.arange(size[0], dtype=np.float32) + (down * np.arange(size[1], dtype=np.float32) + offset)[:, None]
    )


def _drape(ground: np.ndarray, size: tuple[int, int], period: float, rng: np.random.Generator) -> np.ndarray:
    """The random fields, laid on the ground at any angle so that they repeat every `period` metres, in perspective."""
    angle, x, y = rng.uniform(0, (2 * np.pi, 256, 256))
    cos, sin = np.array([np.cos(angle), np.sin(angle)]) * 256 / period
    # Bumps and stubble hide the ground behind them, so that its patches look less flattened than a carpet's would.
    to_fields = np.array([[cos, -0.6 * sin, x], [sin, 0.6 * cos, y], [0, 0, 1]]) @ ground
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(fields(), to_fields, size, flags=flags, borderMode=cv2.BORDER_WRAP)

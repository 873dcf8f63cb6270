"""A backdrop as plain data. Lengths are in metres, colours are (3,) sRGB from 0 to 255, and "behind" is measured from
the animal, away from the camera."""

from typing import NamedTuple

import numpy as np

Tints = tuple[np.ndarray, np.ndarray]


class Cover(NamedTuple):
    """Small sprites strewn over the ground, which take their colour from it."""

    kind: str
    layers: float
    """How many times over they would cover the picture."""
    size: float = 1
    behind: float = -1000
    """Where they start."""
    glow: float = 1
    """The brightness of grass, against that of the grass round it."""


class Stand(NamedTuple):
    """Plants, rocks or timber, scattered over a strip of ground."""

    kind: str
    spacing: float
    """The side of the square that holds one, on average."""
    behind: tuple[float, float]
    sizes: tuple[float, float]
    """The least and the most, as multiples of the sprite's own size."""
    tints: Tints


class Barrier(NamedTuple):
    """A wall or fence."""

    kind: str
    behind: float
    size: float
    tints: Tints
    solid: bool


class Ground(NamedTuple):
    earth: Tints
    grass: Tints
    straw: np.ndarray
    grassiness: float
    """From -2, bare, through 0, half grass, to 2, all grass."""
    patches: float
    """The length after which the pattern of earth and grass repeats, but for its larger variations."""
    roughness: float
    """From 0 to 1: the contrast of the earth's relief."""


class Sky(NamedTuple):
    haze: np.ndarray
    blue: np.ndarray
    cloudiness: float
    """From -2, clear, to 2, overcast."""
    visibility: float
    hills: float
    """Their height, in radians."""
    hill_colour: np.ndarray


class Landscape(NamedTuple):
    ground: Ground
    sky: Sky
    covers: list[Cover]
    stands: list[Stand]
    barrier: Barrier | None
    shade: float
    """From -3, none, to 0, half: how much lies in the dappled shade of trees that are out of view."""
    skew: float
    """Barriers and strips recede by this much for each metre to the right."""
    aperture: float
    """The lens's diameter, which sets how fast things go out of focus."""

"""Animals off the ground: how high they are, and from where they are seen."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from grevy.errors import GrevyError
from grevy.scene import Animal
from pose_priors import Place, PosePrior

HEIGHTS: dict[Place, tuple[float, float]] = {"branch": (8, 40), "post": (4, 12), "trunk": (8, 40), "air": (30, 90)}
"""Above the ground, in body lengths. All are well over `grevy.frame.ALOFT`."""
FLOCK_SPREAD = 0.45
"""Body lengths by which the others may be higher or lower than the subject there."""

TILTS: dict[Place, tuple[float, float]] = {
    "branch": (-19, 9),
    "post": (-7, 5),
    "trunk": (-21, 7),
    "water": (4, 1),
    "air": (-26, 27),
}
"""The mean and deviation of the degrees that are added to a camera's elevation."""
LOWEST = 0.3
"""Body lengths that the camera stays above the ground or the water."""
BEHIND_TRUNK = math.radians(84)
"""No camera is this near to the heading of an animal on a trunk."""


def draw_height(rng: np.random.Generator, place: Place, length: float) -> float:
    """Metres by which an animal of that `length` is raised in that place."""
    return length * rng.uniform(*HEIGHTS[place]) if place in HEIGHTS else 0.0


def raised(animal: Animal, height: float) -> Animal:
    """An `animal` that is posed in the world frame, higher up."""
    return dataclasses.replace(animal, translation=animal.translation + np.array([0, 0, height]))


def angles_for(
    rng: np.random.Generator, place: Place, azimuth: float, elevation: float, height: float, distance: float
) -> tuple[float, float]:
    """The radians of a camera that was drawn for the ground, changed to suit a `place` off it. The animal's `height`
    and its `distance` are in body lengths."""
    if place == "trunk" and (ahead := abs(side := math.remainder(azimuth, math.tau))) < BEHIND_TRUNK:
        azimuth = math.copysign(BEHIND_TRUNK + 0.3 * ahead, side)
    lowest = math.asin(np.clip((LOWEST - height) / distance, -0.98, 0.98))
    return azimuth, float(np.clip(elevation + math.radians(rng.normal(*TILTS[place])), lowest, 1.55))


def on_a_stage(prior: PosePrior, asked: Sequence[str]) -> tuple[str, ...]:
    """The activities that were `asked` for, or all that a user's stage can show: it has no perch and no water."""
    possible = tuple(name for name, place in prior.places.items() if place == "ground")
    if not possible or not set(asked) <= set(possible):
        raise GrevyError(
            f"In a --stage the animal is on the ground, so --activities can only be: {', '.join(possible) or 'none'}. "
            "Choose among those, or leave out --stage."
        )
    return tuple(asked) or possible

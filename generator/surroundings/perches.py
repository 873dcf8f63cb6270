"""Branches, wires, posts, rails, rocks and trunks, each built to fit the feet of the animal that it carries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.palettes import METAL, PAINT, STONE, WOOD
from generator.surroundings.plants import Plant, albedo, sprays
from generator.surroundings.props import UP, Props, Surface, joined, tubes
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.geometry.mesh import normalised
from pose_priors import Place

WIRE_SHARE, STUB_SHARE = 0.18, 0.25
"""Of branches: those that are wires or rods, and those that end beside the animal."""
END_ON = 0.85
"""A wire cannot bend out of the line of sight, so there is none whose cosine with that is greater."""
TRIES = 8
SINK = 0.015
"""Body lengths by which a perch may press into the feathers."""

_KNOTS = 12


@dataclass(frozen=True, eq=False)
class Sitter:
    """An animal that needs a perch, in the world frame."""

    soles: np.ndarray
    """(C, n, 3)."""
    body: np.ndarray
    """(N, 3) some of its other vertices, clear of the feet."""
    length: float
    camera: Camera
    reach: float
    """Metres from the feet at which a perch has surely left the picture."""

    @classmethod
    def of(cls, frame: Frame, animal: int) -> "Sitter":
        model, camera, vertices = frame.model, frame.camera, frame.world[frame.vertex_range(animal)].astype(np.float64)
        soles, body = vertices[model.contacts], vertices[::6]
        near = np.linalg.norm(body[:, None] - soles.mean(axis=1), axis=-1).min(axis=1) < np.ptp(soles[0], axis=0).max()
        depth = camera.from_world(soles.mean(axis=(0, 1)))[2]
        return cls(soles, body[~near], model.length, camera, 1.2 * camera.width * depth / camera.K[0, 0])

    @cached_property
    def feet(self) -> np.ndarray:
        """(C, 3) under the middle of each foot, where curled toes are highest."""
        return np.column_stack([self.soles[..., :2].mean(axis=1), np.quantile(self.soles[..., 2], 0.7, axis=1)])

    @cached_property
    def way(self) -> np.ndarray:
        """(3,) unit vector from its first foot to its last, or across the picture if it has only one."""
        return normalised(self.feet[-1:] - self.feet[:1] + 1e-6 * self.camera.R[0])[0]

    @property
    def span(self) -> float:
        """Of one foot."""
        return float(np.linalg.norm(np.ptp(self.soles[0], axis=0)))

    def room(self, centres: np.ndarray) -> np.ndarray:
        """(K - 1,) how thick, in radius, each piece of a tube through (K, 3) `centres` may be."""
        steps, away = np.diff(centres, axis=0), self.body[:, None] - centres[:-1]
        along = (np.einsum("nka,ka->nk", away, steps) / (steps * steps).sum(axis=1)).clip(0, 1)
        away -= along[..., None] * steps
        return np.sqrt(np.einsum("nka,nka->nk", away, away).min(axis=0)) + SINK * self.length


def perch(rng: np.random.Generator, place: Place, sitter: Sitter, plant: Plant) -> Props:
    """What carries the `sitter` in that place."""
    return _BUILDERS[place](rng, sitter, plant)


def _branch(rng: np.random.Generator, sitter: Sitter, plant: Plant) -> Props:
    wire = rng.random() < WIRE_SHARE and abs(sitter.way @ sitter.camera.R[2]) < END_ON
    radius = sitter.span * (log_uniform(rng, 0.08, 0.3) if wire else log_uniform(rng, 0.12, 0.85))
    for _ in range(TRIES):
        centres = _course(rng, sitter, radius, 0 if wire else plant.crooked)
        if sitter.room(centres).min() > radius:
            break
        radius *= 0.85
    if wire:
        metal = Surface(albedo(rng, METAL) * rng.uniform(0.4, 1), 0.05, 0.3, 0, plant.bark.texel)
        return tubes(rng, centres[None], np.full((1, len(centres)), radius), metal, 10)
    along = np.arange(len(centres)) - (len(centres) - 1) / 2
    if rng.random() < 0.5:
        centres = centres[::-1]
    swell = 1 + 0.25 * rng.random(len(along)) ** 5 * (abs(along) > 1)  # at the nodes
    radii = radius * swell * (1 - along / len(along) * rng.uniform(0.2, 1))
    if rng.random() < STUB_SHARE:
        end = _KNOTS + rng.integers(2, 5)
        centres = np.vstack([centres[:end], centres[end - 1] + 0.2 * (centres[end] - centres[end - 1])])
        along, radii = along[: end + 1], np.r_[radii[:end], 0]
    parts = [tubes(rng, centres[None], radii[None], plant.bark, 14, 0.035)]
    if len(knots := np.flatnonzero((abs(along) > 3) & (rng.random(len(along)) < rng.uniform(0, 0.5)))):
        outward = normalised(centres[knots] - sitter.feet.mean(axis=0))
        ways = normalised(outward + 0.6 * sitter.camera.R[2] + rng.normal(0, 0.6, outward.shape))
        reaches = ways * sitter.length * rng.uniform(0.15, 0.9, (len(knots), 1))
        parts.append(
            sprays(rng, plant, centres[knots], reaches, np.minimum(0.55 * radii[knots], 0.016 * sitter.length), 2)
        )
    return joined(parts)


def _course(rng: np.random.Generator, sitter: Sitter, radius: float, crooked: float) -> np.ndarray:
    """(2 KNOTS, 3) a line under both feet. Beyond them it may bend, mostly so as to run across the picture."""
    feet, way, forward = sitter.feet, sitter.way, sitter.camera.R[2]
    under = radius * normalised((UP - way * way[2])[None])[0]
    steps = np.geomspace(1, 9, _KNOTS - 1)[:, None]
    steps *= sitter.reach / steps.sum()
    if not crooked:
        steps *= np.geomspace(1, 4, _KNOTS - 1)[:, None]  # a wire may point at the camera, and has to go far
    aside = normalised((way - forward * (way @ forward) + 0.15 * rng.normal(size=3))[None])[0]
    bend = np.linspace(0.15, 1, _KNOTS - 1)[:, None] ** 0.6 * (aside - way) * (crooked > 0)
    halves = []
    for foot, sign in ((feet[0], -1), (feet[-1], 1)):
        kinks = rng.normal(0, 0.6 * crooked, (2, _KNOTS - 1, 3))
        duck = (crooked > 0) * 0.7 * max(-sign * way @ forward, 0) * sitter.camera.R[1]  # not to hide the animal
        moves = steps * normalised(sign * (way + bend) + duck + kinks[0] + kinks[1].cumsum(axis=0))
        halves.append(foot - under + np.vstack([np.zeros(3), moves.cumsum(axis=0)]))
    return np.vstack([halves[0][::-1], halves[1] + 1e-6 * way])


def _post(rng: np.random.Generator, sitter: Sitter, plant: Plant) -> Props:
    """A post, a stump, a rock or a rail. It is narrow enough that the tail can hang past it."""
    top, choice, span = sitter.soles.mean(axis=(0, 1)), rng.random(), sitter.span
    low = sitter.body[sitter.body[:, 2] < top[2] - SINK * sitter.length] - top
    free = np.linalg.norm(low[:, :2], axis=1).min(initial=np.inf)
    colour = albedo(rng, STONE if choice < 0.3 else WOOD + PAINT) * rng.uniform(0.3, 0.95)
    timber = plant.bark._replace(colour=colour, furrows=rng.uniform(0.1, 0.4), stretch=rng.uniform(5, 12))
    if choice < 0.3 and free > 0.5 * sitter.length:
        radius, heights = min(sitter.length * log_uniform(rng, 0.4, 1.5), free), np.linspace(0, 1, 14) ** 2
        centres = top - np.outer(heights * max(sitter.reach, radius), UP)
        radii = radius * (heights * max(sitter.reach / radius, 1) * 3) ** 0.4
        rock = tubes(rng, centres[None], radii[None], Surface(colour, 0.25, 0.8, plant.bark.lichen, 1), 24, 0.07)
        rock.looks[:, :2] = (rock.points - top) @ sitter.camera.R[:2].T / plant.bark.texel / 1.5 + 1e4
        return rock
    run = normalised((sitter.camera.R[:1] + rng.normal(0, 0.35, 3)) * (1, 1, 0))[0]
    least, most = abs((sitter.feet - top) @ np.cross(run, UP)).max() + 0.3 * span, abs(low @ np.cross(run, UP))
    if choice < 0.6 and most.min(initial=np.inf) > least:
        radius = np.clip(span * log_uniform(rng, 0.6, 1.4), least, most.min(initial=np.inf))
        centres = top - radius * UP + np.outer(np.sinh(np.linspace(-3, 3, 25)) / 7 * sitter.reach, run)
        return tubes(rng, centres[None], np.full((1, 25), radius), timber, 32, 0.003, rng.choice([3, 10]))
    radius = max(min(span * log_uniform(rng, 0.8, 2.2), 0.85 * free), 0.6 * span)
    drops = np.r_[0, 1e-4, 2e-4, 0.06 * radius, np.linspace(0.2 * radius, sitter.reach + radius, 10)]
    radii = radius * np.r_[0, 0.5, 0.93, np.ones(11)]
    sawn = rng.random() < 0.45
    shape = (0.004, 10) if sawn else (0.02, 2)
    return tubes(rng, (top - np.outer(drops, UP))[None], radii[None], timber if sawn else plant.bark, 32, *shape)


def _trunk(rng: np.random.Generator, sitter: Sitter, plant: Plant) -> Props:
    """It rises in front of the animal, which heads along +x."""
    radius, (_, y, z) = sitter.length * log_uniform(rng, 0.14, 0.7), sitter.feet.mean(axis=0)
    aside = abs(sitter.soles[..., 1] - y).mean()
    x = sitter.soles[..., 0].mean() + np.sqrt(max(radius**2 - aside**2, 0.5 * radius**2))
    heights = np.linspace(-1, 1, 25) * sitter.reach
    sway = rng.normal(0, 0.06, 2) * np.maximum(abs(heights[:, None]) - 0.5 * sitter.length, 0) ** 2 / sitter.reach
    centres = np.column_stack([np.array([x, y]) + sway, z + heights])
    bark = plant.bark._replace(
        furrows=0.25 + 0.6 * rng.random(), texel=rng.uniform(1.2, 2.6) * plant.bark.texel, stretch=3
    )
    return tubes(rng, centres[None], radius * (1 - 0.06 * heights[None] / sitter.reach), bark, 28, 0.012)


_BUILDERS: dict[Place, Callable[[np.random.Generator, Sitter, Plant], Props]] = {
    "branch": _branch,
    "post": _post,
    "trunk": _trunk,
}
PERCHES = tuple(_BUILDERS)

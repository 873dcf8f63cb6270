"""Sprites of bushes and trees, grown in 3D and lit from the upper left. Leaves take the first tint, wood the second."""

from typing import NamedTuple

import cv2
import numpy as np

from generator.backgrounds.backdrops.sprites import Sprite, words


class Habit(NamedTuple):
    """How a plant grows. Lengths are in metres."""

    crown: tuple[float, float]
    """Its radius and its height."""
    clearance: float
    """From the ground to the crown."""
    fork: float
    """The height at which the trunk first divides."""
    trunk: float
    """Its thickness."""
    sprays: int
    spray: tuple[float, float]
    """How far a spray's leaves spread, sideways and up."""
    leaves: int
    leaf: float
    resolution: float
    """Pixels per metre."""


def plant(rng: np.random.Generator, habit: Habit) -> Sprite:
    tips = _crown(rng, habit)
    spray = rng.integers(len(tips), size=habit.leaves)
    spread = np.array(habit.spray)[[0, 0, 1]] * rng.uniform(0.5, 1.3, (len(tips), 1))
    leaves = tips[spray] + np.clip(rng.normal(size=(habit.leaves, 3)), -2, 2) * spread[spray]
    leaves[:, 2] = abs(leaves[:, 2])
    sunk = 0.04 * (habit.clearance + habit.crown[1])
    reach, top = abs(leaves[:, 0]).max() + 2 * habit.leaf, leaves[:, 2].max() + 2 * habit.leaf
    image = np.zeros((round((top + sunk) * habit.resolution), round(2 * reach * habit.resolution), 4), np.uint8)

    def pixels(points: np.ndarray) -> np.ndarray:
        return (points[..., [0, 2]] * (1, -1) + (reach, top)) * habit.resolution

    shade = _daylight(rng, leaves, habit) * rng.uniform(0.85, 1, len(tips))[spray]
    order = np.argsort(-leaves[:, 1], kind="stable")
    behind, before = np.array_split(order, [len(order) * 2 // 5])
    _dab(rng, image, pixels(leaves[behind]), shade[behind], habit.leaf * habit.resolution)
    limbs, thickness = _limbs(rng, tips, habit)
    paths = np.rint(16 * pixels(limbs)).astype(np.int32)
    for path, width in zip(paths, (thickness * habit.resolution).tolist(), strict=True):
        light = rng.uniform(70, 240) if width < 2 else rng.uniform(70, 120)
        cv2.polylines(image, [path], False, (0, light, 0, 255), max(1, round(width)), cv2.LINE_AA, 4)
    _dab(rng, image, pixels(leaves[before]), shade[before], habit.leaf * habit.resolution)
    return Sprite(cv2.GaussianBlur(image, (3, 3), 0.5), habit.resolution, sunk / (top + sunk))


def _crown(rng: np.random.Generator, habit: Habit) -> np.ndarray:
    """(sprays, 3) ends of twigs, which fill a dome made of a few lobes."""
    lobes = _in_dome(rng, 9, 0.6) * 0.72
    sizes = rng.uniform(0.25, 0.48, (len(lobes), 1))
    lobe = rng.integers(len(lobes), size=habit.sprays)
    offsets = _in_dome(rng, habit.sprays, 0.5) * (1, 1, 1.5) - (0, 0, 0.5)
    tips = lobes[lobe] + sizes[lobe] * offsets
    tips[:, 2] = abs(tips[:, 2])
    return tips * np.array(habit.crown)[[0, 0, 1]] + (0, 0, habit.clearance)


def _in_dome(rng: np.random.Generator, count: int, hollow: float) -> np.ndarray:
    points = rng.normal(size=(count, 3))
    points[:, 2] = abs(points[:, 2])
    return points * rng.uniform(hollow, 1, (count, 1)) / np.linalg.norm(points, axis=1, keepdims=True)


def _limbs(rng: np.random.Generator, tips: np.ndarray, habit: Habit) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3, 3) crooked limbs and their (N,) thickness. Each shares the tips that it feeds between two more."""
    fork = np.array([rng.normal(0, 0.1 * habit.fork), 0, habit.fork])
    limbs, shares = [(np.zeros(3), fork)], [1.0]
    stems = 1 if habit.fork else 5  # a bush divides underground
    growing = [(fork, fed) for fed in np.array_split(tips[np.argsort(tips[:, 0])], stems)]
    while growing:
        start, fed = growing.pop()
        order = np.argsort(fed[:, np.ptp(fed, axis=0).argmax()], kind="stable")
        cut = max(1, round(len(fed) * rng.uniform(0.3, 0.7)))
        for half in (fed[order[:cut]], fed[order[cut:]]):
            ends = half if len(half) <= 3 else [start + (half.mean(0) - start) * rng.uniform(0.3, 0.55)]
            limbs += [(start, end) for end in ends]
            shares += [len(half) / len(ends) / len(tips)] * len(ends)
            if len(half) > 3:
                growing.append((ends[0], half))
    starts, stops = np.array(limbs).swapaxes(0, 1)
    knees = (starts + stops) / 2 + rng.normal(0, 0.07, starts.shape) * np.linalg.norm(stops - starts, axis=1)[:, None]
    return np.stack([starts, knees, stops], 1), habit.trunk * np.sqrt(shares)


def _daylight(rng: np.random.Generator, leaves: np.ndarray, habit: Habit) -> np.ndarray:
    """(N,) sRGB brightness of each leaf, in the shade of those between it and the sun or the sky."""
    cell = habit.crown[0] / 14
    gloom = 1 + 20 * habit.sprays / habit.leaves  # twigs cast shade too

    def open_to(light: tuple[float, float, float], cell: float, density: float) -> np.ndarray:
        sheared = leaves - leaves[:, 2:] * (light[0] / light[2], light[1] / light[2], 0)
        index = ((sheared - sheared.min(0)) / cell + rng.random((len(leaves), 1))).astype(np.intp)
        counts = np.zeros(index.max(0) + 1, np.float32)
        np.add.at(counts, tuple(index.T), np.float32(1))
        above = counts.sum(2, keepdims=True) - counts.cumsum(2) + counts / 3
        return np.exp(-density * (habit.leaf / cell) ** 2 * gloom * above[tuple(index.T)])

    sun = open_to((-0.5, -0.45, 0.75), cell, 0.9) * rng.uniform(0.15, 1, len(leaves))
    sky = open_to((0, -0.6, 0.8), 2 * cell, 0.4)
    return np.minimum(0.025 + 0.9 * sun + 0.3 * sky, 1) ** (1 / 2.2)


def _dab(rng: np.random.Generator, image: np.ndarray, centres: np.ndarray, shade: np.ndarray, length: float) -> None:
    """Paint pointed leaves, later ones over earlier ones, at (N, 2) pixels."""
    along, across = np.mgrid[-0.5 : 0.51 : 0.8 / length, -0.25 : 0.26 : 0.8 / length].reshape(2, -1)
    blade = (along + 1j * across)[abs(across) <= 0.3 - along**2 + 0.2 / length] * length
    poses = np.exp(2j * np.pi * rng.random((64, 1))) * rng.uniform(0.6, 1.1, (64, 1)) * blade
    offsets = (np.rint(poses.imag) * image.shape[1] + np.rint(poses.real)).astype(np.intp)
    places = offsets[rng.integers(len(offsets), size=len(centres))]
    places += (centres.astype(np.intp) @ (1, image.shape[1]))[:, None]
    colour = np.zeros((len(centres), 4), np.uint8)
    withered = rng.random(len(centres)) ** 4 * 0.6
    colour[:, 0], colour[:, 1], colour[:, 3] = 255 * shade * (1 - withered), 255 * shade * withered, 255
    words(image).put(places, words(colour).repeat(len(blade)), "clip")

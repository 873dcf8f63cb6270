"""The feathers themselves: where each looks up its colours, the marks on it, and its light and shade."""

from typing import NamedTuple

import numpy as np

from generator.coats.canvas import mix
from generator.coats.noise import Noise
from generator.coats.plumage.shingles import PERIOD, shingles
from grevy.curves import smoothstep

COVERT_ROWS = (0, 0.08, 0.16, 0.24, 0.32, 0.4, 0.47, 0.56, 0.88, 1), (0, 1, 2, 3, 4, 5, 5.4, 6, 6.45, 6.97)
"""From the wing's leading edge backwards: five rows of lesser coverts, the median and the greater."""


class Vanes(NamedTuple):
    """Fields are (N,), for N texels."""

    lengthwise: np.ndarray
    """Where on its sheet the colour comes from, from 0 to 1. So the zones' borders follow the feathers' outlines."""
    crosswise: np.ndarray
    shade: np.ndarray
    """The logarithm of a factor on the colour."""
    luck: np.ndarray
    """From -1 to 1, and the same all over one feather."""
    marks: dict[str, np.ndarray]
    """For each mark, 0 in its middle and 1 at its edge when it has its full size."""


class Feathering:
    """One bird's feathers: their size, how soft and how tidy they are, and the cut of their marks."""

    def __init__(self, rng: np.random.Generator, scale: float) -> None:
        self.noise, self.chances = Noise(rng), rng.uniform(-1, 1, (PERIOD, PERIOD, 3)).astype(np.float32)
        size = rng.uniform(0.8, 1.2) * scale**0.5
        self.rows, self.columns, self.coverts = 4.6 / size, 16 / size, rng.uniform(15, 21)
        self.fray, self.relief, self.grain = rng.uniform(0.1, 0.28), rng.uniform(0.1, 0.3), rng.uniform(0.06, 0.14)
        self.ruffle, self.streaks, self.scaly = rng.uniform(0.1, 0.55), rng.uniform(0.75, 1.15), rng.random() ** 2
        self.bars, self.quill_bars, self.fringe = rng.uniform(0.7, 1.1), rng.uniform(5, 10), rng.uniform(0.7, 1.3)

    def contour(self, station: np.ndarray, around: np.ndarray) -> Vanes:
        """On the skin, where loose barbs blur the outlines."""
        finer = np.tanh(station / 2)  # the rows lie closer on the head
        rows, columns = (station + 2.4 * finer) * self.rows, around * self.columns
        plane = np.column_stack([rows, columns, np.zeros_like(rows)])
        broad = self.noise(plane, (5, 2.2, 1))
        plane[:, 1] += 0.16 * broad[0]
        tufts, barbs = self.noise(plane, (2.6, 0.55, 1)), self.noise(plane, (1.3, 0.17, 1))
        clumps, rows = self.noise(plane, (3.5, 1.3, 1)), rows + self.fray * barbs[0]
        one = shingles(rows, plane[:, 1], self.chances, 0.9)
        # The face's feathers are too small to tell apart, and its marks are neat.
        loose = smoothstep(0.5, 3.5, station)
        overlap = 0.4 * one.luck + 0.5 - 0.5 * one.depth.clip(0, 1) - _shadow(one.gap)
        shade = self.relief * (0.3 + 0.7 * loose) * overlap
        shade += self.grain * (barbs[1] + 0.8 * tufts[0] + 0.5 * broad[1])
        # Clumps of feathers part, and show their dark bases.
        parting = smoothstep(0.35, 0, np.abs(clumps[0] + 0.2 * barbs[2])) * smoothstep(0.2, 1.4, clumps[1])
        shade += self.ruffle * loose * (0.2 * clumps[2] - 1.5 * parting)
        lines = np.abs((self.streaks * plane[:, 1] + 0.15 * tufts[1]) % 1 - 0.5)
        marks = {
            "streak": lines / 0.28 + 0.15 + 0.25 * tufts[2] + 0.5 * one.luck + 0.2 * barbs[2],
            "shaft": np.abs(one.across) / 0.55 + smoothstep(0.5, 0, one.depth) * 0.7 + 0.2 * one.luck,
            "spot": np.hypot(one.across / 0.45, (one.depth - 0.55) / 0.42) + 0.25 * one.luck,
            "bar": np.abs((self.bars * mix(rows, one.row - one.depth, 0.6) + 0.12 * one.luck) % 1 - 0.5) / 0.2,
            "mottle": 1.2 + 0.5 * one.luck + 0.5 * self.noise(plane, (0.5, 0.4, 1))[0],
            "edge": np.minimum(one.depth / 0.26, (1 - np.abs(one.across)) / 0.2) / self.fringe + 0.3 + 0.3 * one.luck,
        }
        shift = 0.5 * loose * (one.row - 0.6 - rows) + 0.25 * tufts[1] + self.fray * barbs[0]
        lengthwise = station + shift / (self.rows * (2.2 - 1.2 * finer**2))
        crosswise = mix(columns, one.column, 0.45 * loose) + 0.08 * barbs[2]
        return Vanes(lengthwise / 7, crosswise / self.columns, shade, one.luck, marks)

    def covert(self, along: np.ndarray, rank: np.ndarray) -> Vanes:
        """On the wing, where they grow larger and neater from row to row."""
        rows, columns = np.interp(along, *COVERT_ROWS).astype(np.float32), rank * self.coverts
        plane = np.column_stack([along * 12, columns, np.ones_like(rows)])
        barbs, neat = self.noise(plane, (0.9, 0.2, 1)), smoothstep(3.5, 5.5, rows)
        one = shingles(rows + 0.6 * self.fray * (1 - 0.9 * neat) * barbs[0], columns, self.chances, 0.25)
        side, plain = np.abs(one.across), (1 - neat) * (1.1 - self.scaly) + 0.2 + 0.25 * one.luck
        shade = (0.2 + 0.35 * neat) * (0.25 * one.luck + 0.35 - _shadow(one.gap) + 0.45 * neat * one.across)
        marks = {
            "streak": side / 0.3 + 0.3 * one.luck,
            "shaft": side / 0.55 + smoothstep(0.4, 0, one.depth) * 0.7,
            "spot": np.hypot(one.across / 0.45, (one.depth - 0.35) / 0.25) + 0.3 * one.luck,
            "bar": np.abs((1.1 * self.quill_bars * along + 0.15 * one.luck + 0.25 * side**2) % 1 - 0.5) / 0.2,
            "mottle": 1.2 + 0.3 * one.luck + 0.6 * self.noise(plane, (0.5, 0.5, 1))[0],
            "edge": np.minimum(one.depth / 0.2, (0.7 - one.across).clip(0) / 0.35) / self.fringe + plain,
        }
        lengthwise = mix(rows, one.row - one.depth.clip(0.05, 0.95), 0.5) / 7
        return Vanes(lengthwise, one.column / self.coverts, shade + 0.7 * self.grain * barbs[1], one.luck, marks)

    def quill(self, along: np.ndarray, rank: np.ndarray, across: np.ndarray) -> Vanes:
        """A flight or tail feather, which is a piece of the mesh. Its inner vane lies under its neighbour."""
        luck, side = self.chances[np.rint(rank * 20).astype(np.intp) % PERIOD, 0, 0], np.abs(across)
        plane = np.column_stack([along - 0.06 * side, across, 20 * rank])
        barbs, blots = self.noise(plane, (0.015, 1.2, 1)), self.noise(plane, (0.07, 0.5, 1))
        shade = 0.07 * luck + 0.45 * self.grain * (barbs[0] + blots[0]) - 0.6 * smoothstep(0.6, -0.3, across) + 0.15
        shade += 0.25 * smoothstep(0.85, 1, along) - 0.3 * smoothstep(0.14, 0.04, np.abs(across - 0.15))
        worn = 0.25 + 0.35 * rank * along + 0.15 * blots[2]
        bars = np.abs((self.quill_bars * (along + 0.02 * side) + 0.1 * luck + 0.03 * blots[1]) % 1 - 0.5)
        marks = {
            "streak": side / 0.3,
            "shaft": side / 0.6 + smoothstep(0.9, 1, along),
            "spot": np.hypot(bars / 0.19, (1 - side) / 0.75),
            "bar": bars / 0.2,
            "mottle": 1.2 + 0.7 * blots[2],
            "edge": np.minimum((1 - across) / (0.26 - 0.16 * rank), (1 - along) / 0.018) / self.fringe + worn,
        }
        return Vanes(along + 0.02 * side**2 + 0.012 * luck + 0.003 * barbs[1], rank, shade, luck, marks)


def _shadow(gap: np.ndarray) -> np.ndarray:
    """Deepest just behind the feather above."""
    return smoothstep(0.55, 0, gap)

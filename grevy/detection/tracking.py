"""Which animal of one frame is which of the next, by how their boxes overlap."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from grevy.detection.boxes import overlaps

LEAST_OVERLAP = 0.2
PATIENCE = 1.0
"""Seconds for which an animal may be missed and still keep its track."""


class _Sighting(NamedTuple):
    box: np.ndarray
    time: float


class Tracker:
    """Takes one frame after another. Tracks count from 1, and no number is used twice."""

    def __init__(self) -> None:
        self.open: dict[int, _Sighting] = {}
        """The tracks that a later frame may continue."""
        self._numbers = count(1)

    def follow(self, boxes: Sequence[np.ndarray], time: float) -> list[int]:
        """The track of each of the boxes of the frame at `time` seconds."""
        known = list(self.open)
        shared = overlaps(boxes, [last.box for last in self.open.values()])
        shared[shared < LEAST_OVERLAP] = 0
        pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        matched = {row: known[column] for row, column in pairs if shared[row, column]}
        tracks = [matched.get(row) or next(self._numbers) for row in range(len(boxes))]
        self.open |= {track: _Sighting(box, time) for track, box in zip(tracks, boxes, strict=True)}
        self.open = {track: last for track, last in self.open.items() if time - last.time <= PATIENCE}
        return tracks

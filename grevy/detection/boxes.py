"""Boxes: left, top, width and height, along pixel edges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pycocotools import mask as rle

SAME_ANIMAL = 0.7
"""Two boxes whose IoU is above this are taken to show one animal."""
SAME_EDGE = 0.02
"""The share of a box's width or height within which another's edge is taken to be its own."""


class Detection(NamedTuple):
    """One animal. A box that no detector gave has no label and no score."""

    box: np.ndarray
    label: str | None = None
    score: float | None = None


def overlaps(boxes: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """(N, M) IoU of N boxes with M others."""
    first, second = (np.array(side, float).reshape(-1, 4) for side in (boxes, others))
    return np.reshape(rle.iou(first, second, [0] * len(second)), (len(first), len(second)))


def distinct(detections: Iterable[Detection]) -> list[Detection]:
    """From left to right, without those that repeat a surer one's box, under whatever label, or are a part of one."""
    kept: list[Detection] = []
    for one in sorted(detections, key=lambda one: -(one.score or 0)):
        if not (overlaps([one.box], [other.box for other in kept]) > SAME_ANIMAL).any():
            kept.append(one)
    whole = [one for one in kept if not any(_is_part(one.box, other.box) for other in kept)]
    return sorted(whole, key=lambda one: one.box[0] + one.box[2] / 2)


def _is_part(box: np.ndarray, other: np.ndarray) -> bool:
    """Whether it shares three edges with a larger box, as that of an animal without its legs does."""
    gaps = np.abs([box[:2] - other[:2], box[:2] + box[2:] - other[:2] - other[2:]])
    return bool((gaps <= SAME_EDGE * other[2:]).sum() >= 3 and box[2:].prod() < other[2:].prod())

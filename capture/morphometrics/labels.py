"""Places for labels beside their points. All measures are in one unit, and a box is (left, bottom, right, top)."""

import numpy as np

DIRECTIONS = 24
REACHES = (0.8, 1.3, 1.9, 2.6, 3.6, 5, 7, 10)
"""How far a label may lie from its point, in its own heights."""
ROUNDS = 3


def placed(
    points: np.ndarray, sizes: np.ndarray, frame: np.ndarray, marks: np.ndarray, clutter: np.ndarray
) -> np.ndarray:
    """(L, 4) boxes of these (L, 2) `sizes` near their (L, 2) `points`, or NaN for one that finds no room.

    They lie in the `frame`, and touch neither each other nor the (K, 2) `marks`. They avoid the (C, 2) `clutter`.
    """
    angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
    ways = np.tile(np.c_[np.cos(angles), np.sin(angles)], (len(REACHES), 1))
    reaches = np.repeat(REACHES, DIRECTIONS)
    choices = []
    for point, size in zip(points, sizes, strict=True):
        centres = point + ways * reaches[:, None] * size[1] + np.clip(2 * ways, -1, 1) * size / 2
        boxes = np.c_[centres - size / 2, centres + size / 2]
        room = size[1] * np.array([-1, -1, 1, 1])
        costs = reaches + 1.2 * np.sqrt(_holds(boxes + 0.2 * room, clutter).sum(axis=1))
        costs += 2 * _holds(boxes + room, points[(points != point).any(axis=1)]).any(axis=1)  # whose would it seem?
        inside = (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)
        costs[~inside | _holds(boxes + 0.55 * room, marks).any(axis=1)] = np.inf
        choices.append((boxes, costs, _leaders(point, boxes)))
    found = np.full((len(points), 4), np.nan)
    leaders = np.full((len(points), *choices[0][2].shape[1:]), np.nan)
    hardest_first = np.argsort([-costs.min() for _, costs, _ in choices], kind="stable")
    for k in np.tile(hardest_first, ROUNDS):
        boxes, costs, lines = choices[k]
        found[k] = leaders[k] = np.nan
        gap = sizes[k, 1] * np.array([0.5, 0.1])
        touch = (boxes[:, None, :2] < found[:, 2:] + gap) & (boxes[:, None, 2:] > found[:, :2] - gap)
        crossed = _holds(boxes, leaders.reshape(-1, 2)).any(axis=1)
        crossing = _holds(found, lines.reshape(-1, 2)).any(axis=0).reshape(len(boxes), -1).any(axis=1)
        total = np.where(touch.all(axis=2).any(axis=1), np.inf, costs + 6 * crossed + 6 * crossing)
        if np.isfinite(total[best := total.argmin()]):
            found[k], leaders[k] = boxes[best], lines[best]
    return found


def _holds(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(B, N) bool."""
    (left, bottom, right, top), (x, y) = boxes.T[:, :, None], points.T
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)


def _leaders(point: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(B, 10, 2) points along the shortest line to each box."""
    ends = np.clip(point, boxes[:, :2], boxes[:, 2:])
    return point + np.linspace(0.1, 1, 10)[:, None] * (ends - point)[:, None]

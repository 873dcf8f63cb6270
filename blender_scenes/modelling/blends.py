"""Points as weights on a mesh's vertices: joints and landmarks."""

import numpy as np


def ring_round(point: np.ndarray, vertices: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    """(V,) weights that sum to one and give `point` exactly, as near to proportional to `closeness` as that allows."""
    closeness = np.where(closeness > 0.02 * closeness.max(), closeness, 0)
    basis = np.column_stack([np.ones(len(vertices)), vertices - point])
    return closeness * (basis @ np.linalg.solve(basis.T @ (closeness[:, None] * basis), np.eye(4)[0]))


def on_skin(distance: np.ndarray) -> np.ndarray:
    """(V,) weights of the few vertices whose `distance` from a place is least."""
    closeness = np.maximum(np.sort(distance)[6] ** 2 - distance**2, 0) ** 2
    return closeness / closeness.sum()


def on_both_sides(rows: dict[str, np.ndarray], mirror: np.ndarray) -> dict[str, np.ndarray]:
    """A name with {side} or {Side} gives a left and a right point. Any other point is put on y = 0."""
    named = {}
    for name, row in rows.items():
        if "{" in name:
            named[name.format(side="left", Side="Left")] = row
            named[name.format(side="right", Side="Right")] = row[mirror]
        else:
            named[name] = (row + row[mirror]) / 2
    return named

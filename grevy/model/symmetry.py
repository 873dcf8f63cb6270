"""Left and right, for models that are only roughly symmetric."""

import numpy as np


def pair_off(places: np.ndarray) -> np.ndarray:
    """(N,) each of the (N, 3) `places`' partner across y = 0, which may be itself. A partner's partner is the point."""
    return pair_by(np.linalg.norm(places[:, None] * [1, -1, 1] - places, axis=-1))


def pair_by(costs: np.ndarray) -> np.ndarray:
    """(N,) partners, given the (N, N) `costs` of each pairing. The cheapest pairs are made first."""
    count = len(costs)
    partners = np.full(count, -1)
    rows, columns = np.triu_indices(count)
    order = (costs + costs.T)[rows, columns].argsort(kind="stable")
    for one, other in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if partners[one] < 0 and partners[other] < 0:
            partners[one], partners[other] = other, one
    return partners

"""Pagel's lambda by maximum likelihood, and its test against the star phylogeny."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc

from capture.morphometrics.brownian import log_likelihood
from capture.morphometrics.tree import Tree

_GRID = (0, 0.001, 0.01, 0.03, *(k / 20 for k in range(1, 20)), 0.98, 0.99, 0.999, 0.9999, 0.99999, 1)
"""Shares of lambda's range at which peaks are looked for. There may be several, and narrow ones near the ends."""


class Signal(NamedTuple):
    """How much of the tree shows in some traits."""

    species: int
    lambda_: float
    lambda_max: float
    """Lambda was sought from 0 to this."""
    log_likelihood: float
    log_likelihood_star: float
    """At lambda = 0."""
    p: float
    """Of twice their difference, as chi-squared with one degree of freedom."""


def largest_lambda(tree: Tree) -> float:
    """As in phytools: 1, or on an ultrametric tree the lambda that brings the last split up to the tips."""
    if not tree.ultrametric:
        return 1.0
    last = tree.heights[tree.ancestors].max()
    return max(1.0, float(tree.heights[tree.tips].min() / last * (1 - 1e-9)))


def likelihood_at(tree: Tree, values: np.ndarray, lambda_: float, reml: bool = False) -> float:
    """The log likelihood of (S, P) `values` if what any two tips share is multiplied by `lambda_`."""
    lengths = lambda_ * tree.lengths
    lengths[tree.tips] = tree.lengths[tree.tips] + (1 - lambda_) * tree.heights[tree.parents[tree.tips]]
    return log_likelihood(tree, lengths, values, reml)


def signal(tree: Tree, values: np.ndarray, reml: bool = False) -> Signal:
    """One lambda for all of the tips' (S, P) `values`. The traits may be correlated, but must have full rank."""
    ranges = np.ptp(values, axis=0)
    scaled = np.ascontiguousarray((values - values.mean(axis=0)) / ranges)
    likelihood = partial(likelihood_at, tree, scaled, reml=reml)
    top = largest_lambda(tree)
    best, lambda_ = _peak(likelihood, top)
    if top > 1 and lambda_ == top:  # the closest sisters are equal, and the likelihood grows without end
        top = 1.0
        best, lambda_ = _peak(likelihood, top)
    star, unit = likelihood(0.0), (len(values) - reml) * float(np.log(ranges).sum())
    return Signal(len(values), lambda_, top, best - unit, star - unit, float(chdtrc(1, 2 * (best - star))))


def _peak(likelihood: Callable[[float], float], top: float) -> tuple[float, float]:
    """The highest log likelihood, and its lambda."""
    grid = [top * share for share in _GRID]
    heights = [likelihood(lambda_) for lambda_ in grid]
    found = list(zip(heights, grid, strict=True))
    for k, height in enumerate(heights):
        low, high = max(k - 1, 0), min(k + 1, len(grid) - 1)
        if height >= max(heights[low], heights[high]):
            bounds, options = (grid[low], grid[high]), {"xatol": 1e-8}
            peak = minimize_scalar(lambda x: -likelihood(x), bounds=bounds, options=options)
            found.append((-float(peak.fun), float(peak.x)))
    return max(found)

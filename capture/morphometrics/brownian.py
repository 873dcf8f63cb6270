"""Brownian motion on a tree, in time and memory that grow with the tips, by Felsenstein's pruning."""

from typing import NamedTuple

import numpy as np

from capture.morphometrics.tree import Tree
from grevy.kernels import kernel

Z_95 = 1.96


class Ancestors(NamedTuple):
    """(M, P) for every node of a tree. A tip has its own value, with no variance, unless that was missing."""

    states: np.ndarray
    variances: np.ndarray

    @property
    def intervals(self) -> np.ndarray:
        """(2, M, P) lower and upper ends, at 95%."""
        return self.states + Z_95 * np.sqrt(self.variances) * np.array([-1, 1])[:, None, None]


def log_likelihood(tree: Tree, lengths: np.ndarray, values: np.ndarray, reml: bool) -> float:
    """Of the tips' (S, P) `values`, with these branch `lengths`, at the likeliest root and matrix of rates. With
    `reml`, of their contrasts alone, which need no root."""
    count, traits = len(values) - reml, values.shape[1]
    _, spreads, contrasts, log_determinant = _prune(tree.parents, lengths, tree.tips, values)
    log_determinant += 0 if reml else np.log(spreads[0])
    rates = np.linalg.slogdet(contrasts.T @ contrasts / count)[1]
    return float(-(count * traits * (1 + np.log(2 * np.pi)) + count * rates + traits * log_determinant) / 2)


def ancestors(tree: Tree, values: np.ndarray) -> Ancestors:
    """The likeliest states, given the tips' (S, P) `values`, which may hold NaN. The rates are REML's."""
    states, variances = np.empty((2, len(tree.parents), values.shape[1]))
    for k, trait in enumerate(values.T):
        known = ~np.isnan(trait)
        means, spreads, contrasts, _ = _prune(tree.parents, tree.lengths, tree.tips[known], trait[known, None].copy())
        _descend(tree.parents, tree.lengths, means.ravel(), spreads)
        states[:, k], variances[:, k] = means[:, 0], spreads * np.mean(contrasts**2)
    return Ancestors(states, variances)


@kernel(error_model="numpy")
def _prune(
    parents: np.ndarray, lengths: np.ndarray, tips: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Each node's mean and variance from the `tips` below it alone, the (S - 1, P) standardised contrasts, and the
    log of the product of their variances. A polytomy takes in its children one by one."""
    traits = values.shape[1]
    means, spreads = np.zeros((len(parents), traits)), np.full(len(parents), np.inf)
    for k, tip in enumerate(tips):
        spreads[tip] = 0
        for j in range(traits):
            means[tip, j] = values[k, j]
    contrasts, done, log_determinant = np.zeros((len(tips) - 1, traits)), 0, 0.0
    for node in range(len(parents) - 1, 0, -1):
        parent, spread = parents[node], spreads[node] + lengths[node]
        if spread == np.inf:
            continue
        if spreads[parent] == np.inf:
            spreads[parent] = spread
            for j in range(traits):
                means[parent, j] = means[node, j]
            continue
        total = spreads[parent] + spread
        share = spreads[parent] / total
        for j in range(traits):
            difference = means[node, j] - means[parent, j]
            contrasts[done, j] = difference / np.sqrt(total)
            means[parent, j] += share * difference
        spreads[parent] = share * spread
        log_determinant += np.log(total)
        done += 1
    return means, spreads, contrasts, log_determinant


@kernel(error_model="numpy")
def _descend(parents: np.ndarray, lengths: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> None:
    """Bring what the other tips say to each node, in place."""
    for node in range(1, len(parents)):
        if spreads[node] > 0:
            share = 1 / (1 + lengths[node] / spreads[node])
            means[node] += share * (means[parents[node]] - means[node])
            spreads[node] = share * lengths[node] + share**2 * spreads[parents[node]]

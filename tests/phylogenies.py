"""Seeded trees and traits for the tests of `grevy morphometrics`, and the textbook's dense formulas."""

import numpy as np
from scipy.stats import multivariate_normal

from capture.morphometrics.newick import read_tree

FORMS = ("ultrametric", "uneven", "polytomies")


def random_newick(rng, count, form="ultrametric"):
    """Joins clades at random. Lengths are multiples of 1/1024, so that their sums are exact."""
    clades, age = [(f"Genus_s{k}", 0.0) for k in range(count)], 0.0
    while len(clades) > 1:
        age += np.ceil(20 + 1024 * rng.exponential(3 / len(clades))) / 1024
        size = rng.integers(2, 5) if form == "polytomies" and len(clades) > 4 else 2
        joined = [clades.pop(rng.integers(len(clades))) for _ in range(size)]
        stretch = rng.uniform(0.3, 2, size) if form == "uneven" else np.ones(size)
        branches = (f"{text}:{(age - at) * by}" for (text, at), by in zip(joined, stretch, strict=True))
        clades.append((f"({','.join(branches)})", age))
    return clades[0][0] + ";"


def tree_from(text, folder):
    (folder / "tree.nwk").write_text(text, "utf-8")
    return read_tree(folder / "tree.nwk")


def shared_paths(tree):
    """(M, M): how much of the way from the root any two nodes share."""
    on_path = np.eye(len(tree.parents))
    for node in range(1, len(on_path)):
        on_path[node] += on_path[tree.parents[node]]
    return on_path * tree.lengths @ on_path.T


def covariance(tree, lambda_=1.0):
    among = shared_paths(tree)[np.ix_(tree.tips, tree.tips)]
    return lambda_ * among + (1 - lambda_) * np.diag(among.diagonal())


def evolved(rng, tree, traits=1, lambda_=1.0):
    """(S, P) correlated traits."""
    own = np.linalg.cholesky(covariance(tree, lambda_)) @ rng.normal(size=(len(tree.tips), traits))
    return 5 + own @ (np.eye(traits) + 0.3 * rng.normal(size=(traits, traits)))


def dense_likelihood(tree, values, lambda_):
    among = covariance(tree, lambda_)
    inverse = np.linalg.inv(among)
    residuals = values - inverse.sum(axis=0) @ values / inverse.sum()
    rates = residuals.T @ inverse @ residuals / len(values)
    return multivariate_normal(cov=np.kron(among, rates)).logpdf(residuals.ravel())


def dense_restricted(tree, values, lambda_):
    """The likelihood of each tip's difference from the first."""
    differences = np.eye(len(values))[1:] - np.eye(len(values))[0]
    among, values = differences @ covariance(tree, lambda_) @ differences.T, differences @ values
    rates = values.T @ np.linalg.solve(among, values) / len(values)
    return multivariate_normal(cov=np.kron(among, rates)).logpdf(values.ravel())


def dense_ancestors(tree, trait):
    """Every node's mean and variance, by universal kriging."""
    known = ~np.isnan(trait)
    tips, trait, paths = tree.tips[known], trait[known], shared_paths(tree)
    inverse = np.linalg.inv(paths[np.ix_(tips, tips)])
    root = inverse.sum(axis=0) @ trait / inverse.sum()
    weights, rate = paths[:, tips] @ inverse, (trait - root) @ inverse @ (trait - root) / (len(trait) - 1)
    left = paths.diagonal() - (weights * paths[:, tips]).sum(axis=1) + (1 - weights.sum(axis=1)) ** 2 / inverse.sum()
    return root + weights @ (trait - root), rate * left


def write_traits(path, species, values):
    header = ",".join(["id", "species", *(f"shape_{k + 1}" for k in range(values.shape[1]))])
    rows = (",".join([str(k), name, *map(str, row)]) for k, (name, row) in enumerate(zip(species, values, strict=True)))
    path.write_text("\n".join([header, *rows]) + "\n", "utf-8")
    return path

"""Replicate UMAP embeddings of one set of individuals."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from capture.morphometrics.options import Options
from grevy.errors import GrevyError

MOST_ROWS = 100_000


def embeddings(values: np.ndarray, options: Options, notes: list[str]) -> Iterator[np.ndarray]:
    """(N, dims) for each replicate of the (N, P) `values`, centred and turned to its principal axes."""
    _check(values, options)
    with warnings.catch_warnings(action="ignore"):
        from sklearn.neighbors import NearestNeighbors
        from umap import UMAP  # takes seconds, as it compiles

    # UMAP computes in float32, and goes by the order of the rows, which means nothing.
    order = np.lexsort(values.T)
    points = values[order] - values[order].mean(axis=0)
    points /= np.abs(points).max() or 1
    distances, others = NearestNeighbors(n_neighbors=options.neighbours - 1).fit(points).kneighbors()
    nearest = np.c_[np.arange(len(points)), others], np.c_[np.zeros(len(points)), distances].astype(np.float32)
    links = np.repeat(nearest[0][:, 0], options.neighbours), nearest[0].ravel()
    if (islands := connected_components(coo_array((np.ones(nearest[0].size), links)), directed=False)[0]) > 1:
        notes.append(
            f"The individuals fall into {islands} groups that share no neighbours, so UMAP sets them apart at will. "
            f"Give more --neighbours than a species has rows."
        )
    for replicate in range(options.replicates):
        with warnings.catch_warnings(action="ignore"):
            embedded = UMAP(
                n_neighbors=options.neighbours,
                n_components=options.dims,
                min_dist=options.min_dist,
                precomputed_knn=tuple(part.copy() for part in nearest),
                random_state=int(np.random.SeedSequence([options.seed, replicate]).generate_state(1)[0]),
            ).fit_transform(points)
        yield principal(embedded.astype(float))[np.argsort(order)]


def principal(points: np.ndarray) -> np.ndarray:
    """The same figure with its widest direction first, and its longer tail on the positive side of each axis."""
    centred = points - points.mean(axis=0)
    turned = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    return turned * np.where((turned**3).sum(axis=0) < 0, -1, 1)


def _check(values: np.ndarray, options: Options) -> None:
    count, traits = values.shape
    if count > MOST_ROWS:
        raise GrevyError(f"{options.table} has {count:,} rows, and at most {MOST_ROWS:,} are embedded. Keep fewer.")
    if options.neighbours >= count:
        raise GrevyError(
            f"--neighbours {options.neighbours} needs more rows than the {count} to embed from {options.table}. Give "
            f"fewer, or --dims 0 for no embedding."
        )
    if (options.dims or 0) > (most := min(traits, count - 2)):
        raise GrevyError(
            f"--dims {options.dims} is too many for the {traits} traits and {count} rows of {options.table}. Give at "
            f"most {most}, or 0 for no embedding."
        )

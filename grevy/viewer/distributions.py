"""Counts and distributions over a table, as plain data."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from grevy.dataset.summary import MEASURES, Measure
from grevy.viewer.outliers import THRESHOLD, outliers_of
from grevy.viewer.selection import Selection, passing
from grevy.viewer.table import CATEGORIES, Table

BINS = 24
PERCENTILES = {"min": 0, "p5": 5, "median": 50, "p95": 95, "max": 100}


def bin_edges(name: str, values: np.ndarray, measures: Mapping[str, Measure] = MEASURES) -> np.ndarray:
    """At most about `BINS` bins with round edges, which hold all finite `values` of a measure."""
    if name == "azimuth":
        return np.linspace(-180, 180, BINS + 1)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    rough = max((high - low) / BINS, 10.0 ** -measures[name].digits, abs(high) * 1e-6)
    power = 10 ** np.floor(np.log10(rough))
    step = next(factor * power for factor in (1, 2, 3, 5, 10) if factor * power >= rough * 0.999)
    return (np.arange(np.floor(low / step), np.floor(high / step) + 2) * step).round(6)


def spread(values: np.ndarray) -> dict[str, float] | None:
    """The `PERCENTILES` of the finite `values`, if there are any."""
    finite = values[np.isfinite(values)].astype(np.float64)
    if not len(finite):
        return None
    return dict(zip(PERCENTILES, np.percentile(finite, list(PERCENTILES.values())).round(4).tolist(), strict=True))


def facets(table: Table, selection: Selection) -> dict[str, Any]:
    """For each filter, how many samples lie in each of its bins: of all, and of those that pass the other filters."""
    measures, categories, shown = {}, {}, passing(table, Selection())
    for name in table.measures:
        values = table.columns[name]
        edges = bin_edges(name, values, table.measures)
        counts = np.histogram(values[shown], edges)[0]
        keep = passing(table, selection, but=name)
        chosen = counts if keep.all() else np.histogram(values[keep], edges)[0]
        measures[name] = {"edges": edges.tolist(), "all": counts.tolist(), "counts": chosen.tolist()}
    for name, (names, codes) in table.categories.items():
        counts = np.bincount(codes[passing(table, selection, but=name)], minlength=len(names)).tolist()
        categories[name] = [(word, count) for word, count in zip(names, counts, strict=True) if word]
    odd = outliers_of(table).scores >= THRESHOLD if table.complete else None
    outliers = None if odd is None else int((odd & passing(table, selection, but="outliers")).sum())
    return {"measures": measures, "categories": categories, "outliers": outliers}


def statistics(table: Table) -> dict[str, Any]:
    """All that the statistics page plots and `grevy info` prints."""
    whole = table
    if table.results:
        whole = copy.copy(table)
        whole.results = None  # samples without a prediction count too
    columns, layout, counted = table.columns, table.layout, facets(whole, Selection())
    edges = {name: counted["measures"][name]["edges"] for name in table.measures}
    known = np.isfinite(columns["azimuth"] + columns["elevation"])
    rings = np.linspace(edges["elevation"][0], edges["elevation"][-1], 6)
    views = np.histogram2d(columns["elevation"][known], columns["azimuth"][known], (rings, edges["azimuth"]))[0]
    shares = columns["seen"].sum(axis=0) / max(int(table.read.sum()), 1)
    return {
        "outliers": counted["outliers"],
        "measures": {
            name: {"spread": spread(columns[name]), "edges": edges[name], "counts": counted["measures"][name]["all"]}
            for name in table.measures
        },
        "categories": {name: dict(counted["categories"][name]) for name in CATEGORIES},
        "views": {"elevations": rings.round(4).tolist(), "counts": views.astype(int).tolist()},
        "keypoint_visibility": dict(zip(layout.keypoint_names, shares.round(4).tolist(), strict=True)),
        "joint_angles": dict(zip(layout.joint_names[1:], map(spread, columns["angles"].T), strict=True)),
        "betas": dict(zip(layout.shape_names, map(spread, columns["betas"].T), strict=True)),
    }

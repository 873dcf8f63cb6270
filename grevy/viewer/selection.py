"""Filtering and sorting. The page's URL, and the options of a contact sheet, spell a selection in the same way."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grevy.dataset.summary import MEASURES
from grevy.errors import GrevyError
from grevy.viewer.outliers import THRESHOLD, outliers_of
from grevy.viewer.table import CATEGORIES, Table

ORDERS = ("dataset", "outliers", "shuffled", *CATEGORIES)


@dataclass(frozen=True)
class Selection:
    """Samples that pass all filters, in an order."""

    words: tuple[tuple[str, str], ...] = ()
    """Categories and values. A sample needs one of the values of each category that is named."""
    ranges: tuple[tuple[str, float, float], ...] = ()
    """Measures with their least and greatest value. A view angle's range may run through ±180°."""
    only_outliers: bool = False
    order: str = "dataset"
    descending: bool = False


def parse_selection(pairs: Iterable[tuple[str, str]], measures: Collection[str] = MEASURES) -> Selection:
    """From pairs such as `activity=walk`, `size=200..300`, `keypoints=..10`, `outliers=only` and `sort=-focal`.

    If the `measures` include scores, the worst come first unless another order is named.
    """
    orders = ("worst",) * any(name not in MEASURES for name in measures) + (*ORDERS, *measures)
    words, ranges, only_outliers, order = [], [], False, orders[0]
    for name, value in pairs:
        if name in CATEGORIES:
            if not value:
                raise GrevyError(f"The filter {name} has no value. Give {name}=VALUE, with no spaces round the =.")
            # File names have the subject's number with leading zeros.
            words.append((name, (value.lstrip("0") or "0") if name == "subject" else value))
        elif name in measures:
            ranges.append((name, *_range(name, value)))
        elif (name, value) == ("outliers", "only"):
            only_outliers = True
        elif name == "sort":
            order = value
        else:
            names = ", ".join([*CATEGORIES, *measures])
            raise GrevyError(f"There is no filter {name!r}. Give NAME=VALUE with one of {names}; or outliers=only.")
    if order.removeprefix("-") not in orders:
        raise GrevyError(f"Cannot sort by {order!r}. Choose from: {', '.join(orders)}.")
    return Selection(tuple(words), tuple(ranges), only_outliers, order.removeprefix("-"), order.startswith("-"))


def _range(name: str, text: str) -> tuple[float, float]:
    low, dots, high = text.partition("..")
    try:
        return (float(low or "-inf"), float(high or "inf")) if dots else (float(low), float(low))
    except ValueError:
        raise GrevyError(f"Cannot filter by {name}={text}. Give a range such as 10..20, 10.. or ..20.") from None


def passing(table: Table, selection: Selection, but: str = "") -> np.ndarray:
    """(N,) whether each row passes the filters, `but` for the one of that name. With predictions, it needs one."""
    keep = ~np.isnan(table.columns["standing"]) if table.results else np.ones(len(table), bool)
    for name in {name for name, _ in selection.words} - {but}:
        names, codes = table.categories[name]
        keep &= np.array([(name, word) in selection.words for word in names], bool)[codes]
    for name, low, high in selection.ranges:
        if name != but:
            above, below = table.columns[name] >= low, table.columns[name] <= high
            keep &= above | below if name == "azimuth" and low > high else above & below
    if selection.only_outliers and but != "outliers":
        keep &= outliers_of(table).scores >= THRESHOLD
    return keep


def why_empty(table: Table, selection: Selection) -> str:
    """For a selection that no row passes: what the samples have instead, if one filter alone is the cause."""
    for name, word in selection.words:
        names = [known for known in table.categories[name].names if known]
        if not any((name, known) in selection.words for known in names):
            listed = ", ".join(names if len(names) <= 12 else [*names[:3], "...", names[-1]]) or "none that is known"
            return f"none has {name}={word}. They have: {listed}"
    for name, low, high in selection.ranges:
        values = table.columns[name][np.isfinite(table.columns[name]) & passing(table, Selection())]
        if len(values) and not passing(table, Selection(ranges=((name, low, high),))).any():
            return f"none has {name} from {low:g} to {high:g}. They have {name}={values.min():g}..{values.max():g}"
    return f"none {'that has a prediction ' * bool(table.results)}passes the filters. Widen them"


@lru_cache(maxsize=2)
def select(table: Table, selection: Selection) -> np.ndarray:
    """The rows that pass, in order. Those without a value come last."""
    rows = np.flatnonzero(passing(table, selection))
    key = _sort_key(table, selection.order)[rows].astype(np.float64)
    return rows[np.argsort(-key if selection.descending else key, kind="stable")]


def _sort_key(table: Table, order: str) -> np.ndarray:
    if order == "dataset":
        return np.arange(len(table))
    if order == "worst":
        return table.columns["standing"]
    if order == "outliers":
        return -outliers_of(table).scores
    if order == "shuffled":  # a hash, and not a permutation, so that new shards leave the others' order as it is
        mixed = table.subject.astype(np.uint64) << np.uint64(32) | table.index.astype(np.uint64)
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(factor)
        return mixed
    return table.categories[order].codes if order in CATEGORIES else table.columns[order]

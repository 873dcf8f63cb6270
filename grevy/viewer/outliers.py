"""Which samples are unlike the others, and why."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from grevy.dataset.summary import FAULTS, MEASURES, Measure
from grevy.viewer.table import Category, Table

THRESHOLD = 4.0
"""The score from which a sample counts as an outlier. Scores are standard deviations, were the data Gaussian."""

FAULT_SCORE = 1000.0
Z_95 = 1.645
SMALLEST_GROUP = 30
"""A smaller group does not show what is usual, so its samples are compared with all."""

_FLOORS = {"elevation": 2, "size": 8, "keypoints": 2, "sun": 0.1, "sky": 0.1}
"""The least half-width of the usual range, so that a hair's breadth in a nearly constant measure is no outlier."""
_RATIO_FLOORS = {"focal": 0.005, "distance": 0.01}
"""Likewise, as fractions, for measures that span decades and are compared by their logarithms."""
_ANGLE_FLOOR, _BETA_FLOOR = 12.0, 0.2
_QUANTILE_ROWS, _CHUNK = 2000, 8192


class _Aspect:
    """(N, M) `values`, each compared with the middle 90% of its column among the samples of the same group.

    A small group is compared with all samples. If they are few as well, or not `alike`, it is ranked but not flagged.
    `shown` takes values back to their measures' units.
    """

    def __init__(
        self,
        values: np.ndarray,
        measures: Sequence[Measure],
        floor: float | list[float],
        groups: Category | None = None,
        among: str = "",
        alike: bool = True,
        shown: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._shown = shown
        self._values, self._measures, self._floor = values, measures, np.asarray(floor, np.float32)
        names, self._codes = groups or Category([""], np.zeros(len(values), np.intp))
        members = np.split(np.argsort(self._codes, kind="stable"), np.cumsum(np.bincount(self._codes))[:-1])
        overall = _usual(values)
        large = [groups is not None and len(rows) >= SMALLEST_GROUP for rows in members]
        self._usual = np.stack([_usual(values[r]) if own else overall for r, own in zip(members, large, strict=True)])
        self._trusted = np.array(large) | (alike and len(values) >= SMALLEST_GROUP)
        self._among = [among.format(name) * own for name, own in zip(names, large, strict=False)]

    def scores(self, rows: slice) -> np.ndarray:
        """(n, M). Each side of the median has a scale of its own, since many measures are skewed."""
        low, middle, high = self._usual[self._codes[rows]].swapaxes(0, 1)
        away = self._values[rows] - middle
        reach = np.maximum(np.where(away > 0, high - middle, middle - low), self._floor)
        scores = np.nan_to_num(Z_95 * np.abs(away) / reach, posinf=0)
        doubtful = ~self._trusted[self._codes[rows]]
        scores[doubtful] /= 1 + scores[doubtful] / THRESHOLD  # in the same order, but under the threshold
        return scores

    def worst(self, row: int) -> tuple[float, str]:
        """A row's highest score, and what it is about."""
        scores = self.scores(slice(row, row + 1))[0]
        column, group = int(scores.argmax()), self._codes[row]
        measure, (low, _, high) = self._measures[column], self._shown(self._usual[group, :, column])
        usual = f"usually {low:,.{measure.digits}f} to {measure.text(high)}{self._among[group]}"
        value = measure.text(float(self._shown(self._values[row, column])))
        return float(scores[column]), f"{measure.label} {value}, {usual}"


def _usual(values: np.ndarray) -> np.ndarray:
    """(3, M): the 5th, 50th and 95th percentile of each column's finite values, or NaN."""
    ordered = values[:: len(values) // _QUANTILE_ROWS + 1].astype(np.float32)
    ordered = np.sort(np.vstack([np.where(np.isfinite(ordered), ordered, np.nan), [np.nan] * values.shape[1]]), axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    ranks = np.stack([np.ceil(0.05 * last), last // 2, np.floor(0.95 * last)]).astype(np.intp)
    return np.take_along_axis(ordered, ranks, axis=0).astype(np.float32)


class Outliers:
    """Camera and light are compared over all samples, joint angles within an activity, and betas within a subject."""

    def __init__(self, table: Table) -> None:
        columns, layout, groups = table.columns, table.layout, table.categories
        self._faults = columns["faults"]
        measures = np.column_stack([columns[name] for name in _FLOORS])
        joints = [Measure(f"{name} bent", "°", 0, "") for name in layout.joint_names[1:]]
        betas = [Measure(f"Shape {name}", "", 1, "") for name in layout.shape_names]
        self._aspects = [_Aspect(measures, [MEASURES[name] for name in _FLOORS], list(_FLOORS.values()))]
        logarithms = np.log(np.column_stack([columns[name] for name in _RATIO_FLOORS]).clip(1e-6))
        ratios = [MEASURES[name] for name in _RATIO_FLOORS]
        self._aspects.append(_Aspect(logarithms, ratios, list(_RATIO_FLOORS.values()), shown=np.exp))
        if joints:
            angles = _Aspect(columns["angles"], joints, _ANGLE_FLOOR, groups["activity"], " for {}", alike=False)
            self._aspects.append(angles)
        if betas:
            self._aspects.append(_Aspect(columns["betas"], betas, _BETA_FLOOR, groups["subject"], " for subject {}"))

    @cached_property
    def scores(self) -> np.ndarray:
        """(N,) each sample's highest score."""
        scores = self._faults.sum(axis=1) * FAULT_SCORE
        for start in range(0, len(scores), _CHUNK):
            rows = slice(start, start + _CHUNK)
            scores[rows] += np.max([aspect.scores(rows).max(axis=1) for aspect in self._aspects], axis=0)
        return scores

    def reasons(self, row: int, at_least_one: bool = False) -> list[str]:
        """What makes a sample an outlier, worst first. With `at_least_one`, an ordinary one gives its oddest trait."""
        if self.scores[row] < THRESHOLD and not at_least_one:
            return []
        faults = [fault.capitalize() for fault, has in zip(FAULTS, self._faults[row], strict=True) if has]
        traits = sorted((aspect.worst(row) for aspect in self._aspects), reverse=True)
        found = faults + [text for score, text in traits if score >= THRESHOLD]
        return found or [text for score, text in traits[:1] if score > 0]


@lru_cache(maxsize=1)
def outliers_of(table: Table) -> Outliers:
    """Computed once for each table."""
    return Outliers(table)

"""The samples at one moment, as columns."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from grevy.dataset.format import Span, split_of
from grevy.dataset.summary import FAULTS, MEASURES, Layout
from grevy.metrics import METRICS, standing

if TYPE_CHECKING:
    from grevy.viewer.results import Results

CATEGORIES = {
    "subject": "Subject",
    "kind": "Kind",
    "split": "Split",
    "pose_source": "Pose source",
    "activity": "Activity",
}

Summary = dict[str, np.ndarray]


class Category(NamedTuple):
    """Each row's position among the `names`. A row whose value is not known has the name ""."""

    names: list[str]
    codes: np.ndarray


class Table:
    """A row for each sample of the `spans`, which are in order.

    File names alone give the rows, so that they can be shown at once. Those of a shard that has no summary yet are
    blank, and not `read`.
    """

    def __init__(
        self,
        spans: list[Span],
        summaries: Mapping[Span, Summary],
        kinds: Mapping[int, str],
        layout: Layout | None,
        results: "Results | None" = None,
    ) -> None:
        self.spans, self.layout = spans, layout or Layout("", [0, 0], [""], [], [], [], [])
        self._kinds = dict(kinds)
        self._starts = [0, *accumulate(span.size for span in spans)]
        count, sizes = self._starts[-1], [span.size for span in spans]
        self.subject = np.repeat(np.array([span.subject for span in spans], np.int32), sizes)
        shifts = np.array([span.start - start for span, start in zip(spans, self._starts, strict=False)], np.int32)
        self.index = np.arange(count, dtype=np.int32) + np.repeat(shifts, sizes)
        self.read = np.repeat(np.array([span in summaries for span in spans], bool), sizes)
        self.complete = bool(self.read.all())

        blanks = {name: np.full(0, np.nan, np.float32) for name in MEASURES} | {
            "pose_source": np.zeros(0, "S1"),
            "activity": np.zeros(0, "S1"),
            "betas": np.zeros((0, len(self.layout.shape_names)), np.float32),
            "angles": np.zeros((0, len(self.layout.joint_names) - 1), np.float16),
            "seen": np.zeros((0, len(self.layout.keypoint_names)), bool),
            "faults": np.zeros((0, len(FAULTS)), bool),
        }
        self.columns: Summary = {}
        for name, blank in blanks.items():
            parts = [summaries[span][name] for span in spans if span in summaries]
            known = np.concatenate([blank, *parts])
            if not self.complete:
                full = np.zeros((count, *known.shape[1:]), known.dtype)
                if known.dtype.kind == "f":
                    full[:] = np.nan
                full[self.read] = known
                known = full
            self.columns[name] = known
        self.results, self.measures = results, (results.measures if results else {}) | MEASURES
        if results:
            self._add_scores(results)

    def _add_scores(self, results: "Results") -> None:
        """Rows without a prediction have no `standing`."""
        self.columns |= {name: np.full(len(self), np.nan) for name in (*results.measures, "standing")}
        for key, scores in results.scores.items():
            if (row := self.find(*key)) is not None:
                self.columns["standing"][row] = standing(scores)
                for name in scores.keys() & results.measures:
                    self.columns[name][row] = scores[name] * METRICS[name].scale

    def __len__(self) -> int:
        return self._starts[-1]

    def span_of(self, row: int) -> Span:
        """The shard that a row comes from."""
        return self.spans[bisect_right(self._starts, row) - 1]

    def find(self, subject: int, index: int) -> int | None:
        """A sample's row."""
        number = bisect_right(self.spans, (subject, index), key=lambda span: span[:2]) - 1
        if number < 0 or (span := self.spans[number]).subject != subject or index >= span.stop:
            return None
        return self._starts[number] + index - span.start

    @cached_property
    def categories(self) -> dict[str, Category]:
        """The `CATEGORIES`."""
        subjects, codes = np.unique(self.subject, return_inverse=True)
        made = {"subject": Category([str(subject) for subject in subjects], codes)}
        for name, of in (("kind", lambda subject: self._kinds.get(subject, "")), ("split", split_of)):
            names, per_subject = np.unique(np.array([of(s) for s in subjects.tolist()], str), return_inverse=True)
            made[name] = Category(names.tolist(), per_subject[codes])
        for name in ("pose_source", "activity"):
            words, own = np.unique(self.columns[name], return_inverse=True)
            made[name] = Category([word.decode(errors="replace") for word in words.tolist()], own)
        return made

    def word(self, name: str, row: int) -> str:
        """One row's value of a category."""
        names, codes = self.categories[name]
        return names[codes[row]]

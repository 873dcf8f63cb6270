"""Each animal's scores, their summary, and `evaluation.json`, which holds both."""

import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from grevy import __version__
from grevy.errors import GrevyError
from grevy.files import publish
from grevy.metrics import CONFIDENCE, METRICS, Estimate, estimate, merit

FORMAT_VERSION = 1
REPORT = "evaluation.json"
FAILED = "No usable prediction"

FEWEST_GROUPS = 10
"""Resampling fewer subjects or photos than this gives an interval that is itself mostly chance."""


class Row(msgspec.Struct, frozen=True):
    """One answer's scores."""

    id: int | str
    file_name: str
    sample: tuple[int, int] | None
    """In a dataset, the subject and index."""
    mirrored: bool
    failed: bool
    scores: dict[str, float]


@dataclass(frozen=True)
class Scores:
    """The scores of some animals."""

    rows: list[Row]

    @cached_property
    def means(self) -> dict[str, float]:
        """Each metric's mean over the animals that have labels for it."""
        return {name: float(np.mean([row.scores[name] for row in rows])) for name, rows in self._by_metric()}

    @property
    def merit(self) -> float:
        """One number to choose a network by. Higher is better."""
        return merit(self.means)

    @cached_property
    def resampled(self) -> str:
        """What the bootstrap takes as independent: "subjects", "photos" or "animals"."""
        if len(set(map(_group, self.rows))) < FEWEST_GROUPS:
            return "animals"
        return "subjects" if self.rows[0].sample else "photos"

    @cached_property
    def summary(self) -> dict[str, Estimate]:
        """The `means` with their intervals. An animal is always drawn together with its mirror image."""
        group = (lambda row: row.id) if self.resampled == "animals" else _group
        return {
            name: estimate([row.scores[name] for row in rows], [group(row) for row in rows])
            for name, rows in self._by_metric()
        }

    def table(self) -> Iterator[str]:
        """Lines of text."""
        yield f"{'':26}{'mean':>10}   {f'{CONFIDENCE:.0%} interval':24}{'scored':>8}"
        for name, (mean, low, high, count) in self.summary.items():
            text = METRICS[name].text
            interval = "" if low is None or high is None else f"{text(low)} to {text(high)}"
            yield f"{METRICS[name].label:26}{text(mean):>10}   {interval:24}{count:8,}"
        yield f"The intervals come from resampling {self.resampled}."
        if failed := sum(row.failed for row in self.rows):
            yield f"{FAILED} for {failed:,} of {len(self.rows):,}; each counts as a miss."

    def _by_metric(self) -> Iterator[tuple[str, list[Row]]]:
        return ((name, rows) for name in METRICS if (rows := [row for row in self.rows if name in row.scores]))


def _group(row: Row) -> Hashable:
    return row.sample[0] if row.sample else row.file_name


def write_report(path: Path, scores: Scores, settings: dict[str, Any], problems: list[str]) -> None:
    """Write `evaluation.json`, with a line for each animal."""
    head = {
        "format_version": FORMAT_VERSION,
        "grevy_version": __version__,
        "settings": settings,
        "summary": {name: value._asdict() for name, value in scores.summary.items()},
        "resampled": scores.resampled,
        "failed": sum(row.failed for row in scores.rows),
        "problems": problems,
    }
    rows = ",\n    ".join(json.dumps(msgspec.to_builtins(row)) for row in scores.rows)
    text = json.dumps(head, indent=2, default=str).removesuffix("\n}")
    publish(path, f'{text},\n  "animals": [\n    {rows}\n  ]\n}}\n'.encode())


def read_report(path: Path) -> tuple[list[Row], dict[str, Any]]:
    """The rows and settings of an `evaluation.json`."""
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise GrevyError(f"{path} has format version {version}; this Grevy reads {FORMAT_VERSION}. Upgrade Grevy.")
        return msgspec.convert(content["animals"], list[Row]), dict(content["settings"])
    except (OSError, KeyError, TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise GrevyError(f"{path} is not a readable evaluation ({error!r}). Run `grevy evaluate` again.") from error

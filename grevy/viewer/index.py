"""Keeps a table of the samples up to date while shards appear, are damaged, and are rebuilt."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from grevy.dataset.format import MANIFEST, MODEL, SHARDS, Span, subject_path
from grevy.dataset.sealed import REPAIR
from grevy.dataset.summary import Layout, read_layout, summarise
from grevy.errors import GrevyError
from grevy.scoring.samples import recipe_of
from grevy.viewer.source import Source, Stamp
from grevy.viewer.table import Summary, Table

if TYPE_CHECKING:
    from grevy.viewer.results import Results

WATCH_SECONDS = 1.0
BATCH_SECONDS = 0.7
"""How long the watcher reads before it publishes what it has."""


class Index:
    """One thread calls `update` or `watch`. Any thread may read `table`, `problems` and `version`."""

    def __init__(self, source: Source, results: "Results | None" = None) -> None:
        self.source, self.manifest, self._results = source, source.manifest(), results
        self.version = 0
        """Counts the changes."""
        self.edition = 0
        """Counts the datasets that the folder has held, since one may be deleted and made again while it is viewed."""
        self.listed: list[Span] = []
        """All shards, the damaged ones included."""
        self._layout: Layout | None = None
        self._summaries: dict[Span, Summary] = {}
        self._kinds: dict[int, str] = {}
        self._stamps: dict[Path, Stamp | None] = {}
        self._problems: dict[Path, str] = {}
        self._changed = True
        self.table = Table([], {}, {}, None)
        self.update(0)

    @property
    def problems(self) -> list[str]:
        """One message for each file that could not be read."""
        return [message for _, message in sorted(self._problems.copy().items())]

    def report(self, span: Span, error: GrevyError) -> None:
        """Note damage in a shard's images or maps, which shows only when they are read. Its other samples stay."""
        self._problems.setdefault(self.source.shard_path(span), str(error))

    def watch(self, stop: threading.Event) -> None:
        """Update until `stop` is set."""
        while not stop.is_set():
            if self.update(BATCH_SECONDS):
                stop.wait(WATCH_SECONDS)

    def update(self, seconds: float = float("inf")) -> bool:
        """Read what is new, for about that long but at least one sound shard. Says whether nothing is left."""
        source, finished, deadline = self.source, True, None
        if not source.alone:
            self._renew(source.root / MANIFEST, self._read_manifest)
            self._renew(source.root / MODEL, source.model)
        self._attempt(source.root / SHARDS, self._list)
        subjects = set()
        for span in self.listed:
            if deadline is not None and time.monotonic() >= deadline:
                finished = False
                break
            if span.subject not in subjects and not source.alone:
                subjects.add(span.subject)
                self._renew(subject_path(source.root, span.subject), self._read_kind, span.subject)
            if self._renew(source.shard_path(span), self._read_shard, span) and span in self._summaries:
                deadline = deadline or time.monotonic() + seconds
        if self._changed:
            self._publish()
        return finished

    def _publish(self) -> None:
        path_of = self.source.shard_path
        sound = [span for span in self.listed if span in self._summaries or path_of(span) not in self._problems]
        results = self._results
        if results and self.manifest and results.recipe != recipe_of(self.manifest):
            self._problems[results.path], results = f"{results.path} is of the dataset that was here before.", None
        self.table = Table(sound, self._summaries, self._kinds, self._layout, results)
        self.version, self._changed = self.version + 1, False

    def _list(self) -> None:
        listed = self.source.spans()
        for span in set(self.listed) - set(listed):
            self._summaries.pop(span, None)
            self._stamps.pop(self.source.shard_path(span), None)
            self._problems.pop(self.source.shard_path(span), None)
        self._changed |= listed != self.listed
        self.listed = listed

    def _renew(self, path: Path, read: Callable[..., object], *args: object) -> bool:
        """Call `read` if the file is new or has changed, and say whether it was."""
        try:
            stamp = self.source.stamp(path)
        except GrevyError:
            stamp = None
        if path in self._stamps and self._stamps[path] == stamp:
            return False
        self._stamps[path], self._changed = stamp, True
        self._attempt(path, read, *args)
        return True

    def _attempt(self, path: Path, read: Callable[..., object], *args: object) -> None:
        try:
            read(*args)
            self._problems.pop(path, None)
        except GrevyError as error:
            self._problems[path] = str(error)
        except (IndexError, TypeError) as error:  # sound HDF5, with arrays of other shapes than a shard's
            self._problems[path] = f"{path} is not laid out as Grevy's files are ({error}). {REPAIR}"

    def _read_manifest(self) -> None:
        """A new one may start a new dataset, whose files have the old ones' names. So all is read again."""
        self.manifest, path = self.source.manifest(), self.source.root / MANIFEST
        self._stamps, self._summaries, self._kinds, self._problems = {path: self._stamps[path]}, {}, {}, {}
        self.edition += 1

    def _read_kind(self, subject: int) -> None:
        self._kinds[subject] = self.source.kind(subject)

    def _read_shard(self, span: Span) -> None:
        self._summaries.pop(span, None)
        self.source.admit(path := self.source.shard_path(span))
        layout = self._layout if self._layout and self._summaries else read_layout(path)
        summary = summarise(path, layout)
        # The subject's number is left to `verify`: a shard that is filed under another subject can still be shown.
        if len(summary["index"]) != span.size or not np.array_equal(summary["index"], np.arange(span.start, span.stop)):
            raise GrevyError(f"{path} does not hold the samples that its name says. {REPAIR}")
        self._layout, self._summaries[span] = layout, summary

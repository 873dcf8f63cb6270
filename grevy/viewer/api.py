"""What the page can ask for. Samples are named by subject and index; nothing in a request becomes part of a path."""

import dataclasses
import os
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np

from grevy.dataset.format import ANIMAL_FIELDS, FLOW_SIZE, IMAGE_FIELDS, Span
from grevy.errors import GrevyError
from grevy.scoring.report import FAILED
from grevy.viewer.distributions import facets, statistics
from grevy.viewer.index import Index
from grevy.viewer.outliers import THRESHOLD, outliers_of
from grevy.viewer.overview import overview, printable
from grevy.viewer.sample import ARRAYS, SampleView
from grevy.viewer.selection import parse_selection, select
from grevy.viewer.table import CATEGORIES, Table
from grevy.viewer.thumbnails import sides, thumbnail
from grevy.viewer.verification import Verification

PAGE_ROWS = 120

Query = list[tuple[str, str]]


class Reply(NamedTuple):
    """The body of a response."""

    body: bytes
    type: str = "application/json"
    lasting: bool = False
    """Whether the browser may keep it."""


class NotFound(GrevyError):
    """There is no such page or sample."""


def as_json(value: Any) -> Reply:
    """NaN becomes null."""
    return Reply(msgspec.json.encode(value))


def _jpeg(bgr: np.ndarray, quality: int) -> Reply:
    return Reply(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes(), "image/jpeg", True)


class Api:
    """Answers the paths under `/api/`."""

    def __init__(self, index: Index) -> None:
        self.index, self.source = index, index.source
        self.verification = Verification(index)
        self._run = os.urandom(6).hex()
        self._view = lru_cache(4)(lambda shard, row: SampleView(self.source, shard, row, index.table.results))
        self._statistics = lru_cache(1)(statistics)
        sample = r"sample/(\d{1,9})/(\d{1,9})"
        self._routes: dict[str, Callable[..., Reply]] = {
            "status": self._status,
            "model": self._model,
            "facets": self._facets,
            "statistics": lambda query: as_json(self._statistics(index.table)),
            "verification": lambda query: as_json(self.verification.report()),
            r"page/(\d{1,9})": self._page,
            r"coat/(\d{1,9})/(\d)": self._coat,
            sample: self._sample,
            sample + "/place": self._place,
            sample + "/image": self._image,
            sample + "/thumbnail": self._thumbnail,
            sample + "/residuals": lambda query, *key: as_json(self._open(*key).residuals()),
            sample + "/arrays": self._arrays,
        }

    def get(self, path: str, query: Query) -> Reply:
        """Raises a `GrevyError` whose message the page shows."""
        for pattern, answer in self._routes.items():
            if match := re.fullmatch(pattern, path, re.ASCII):
                return answer(query, *map(int, match.groups()))
        raise NotFound("There is no such page.")

    def _status(self, query: Query) -> Reply:
        version, table = self.index.version, self.index.table
        return as_json(
            overview(self.index)
            | {
                "run": f"{self._run}-{self.index.edition}",  # when it changes, the page reloads and drops its pictures
                "version": version,
                "read": int(table.read.sum()),
                "layout": dataclasses.asdict(table.layout) | {"sides": sides(table.layout), "flow_size": FLOW_SIZE},
                "measures": {name: measure._asdict() for name, measure in table.measures.items()},
                "predictions": _predictions(table),
                "categories": CATEGORIES,
                "fields": {name: field.description for name, field in (IMAGE_FIELDS | ANIMAL_FIELDS).items()},
                "page_rows": PAGE_ROWS,
            }
        )

    def _model(self, query: Query) -> Reply:
        model = self.source.model()
        arrays = {name: getattr(model, name).ravel().tolist() for name in ("faces", "uv_faces", "face_parts")}
        return as_json(arrays | {"uv": model.uv.astype(float).round(5).ravel().tolist(), "parts": model.part_names})

    def _facets(self, query: Query) -> Reply:
        table = self.index.table
        return as_json(facets(table, parse_selection(query, table.measures)))

    def _page(self, query: Query, number: int) -> Reply:
        table = self.index.table
        selection = parse_selection(query, table.measures)
        rows = select(table, selection)
        shown = rows[number * PAGE_ROWS : (number + 1) * PAGE_ROWS].tolist()
        return as_json({"total": len(rows), "rows": [_row(table, row, selection.order == "outliers") for row in shown]})

    def _find(self, subject: int, index: int) -> tuple[Table, Span, int]:
        table = self.index.table
        if (row := table.find(subject, index)) is not None:
            return table, table.span_of(row), row
        for span in self.index.listed:
            if span.subject == subject and span.start <= index < span.stop:
                raise GrevyError(f"This sample is in {self.source.shard_path(span).name}, which cannot be read.")
        raise NotFound(f"Subject {subject} has no sample {index} here.")

    def _stored(self, subject: int, index: int, read: Callable[..., Any]) -> Any:
        """`read(shard, row)`. Damage that it meets is added to the dataset's problems."""
        span = self._find(subject, index)[1]
        try:
            return read(self.source.shard(span), index - span.start)
        except GrevyError as error:
            self.index.report(span, error)
            raise

    def _open(self, subject: int, index: int) -> SampleView:
        return self._stored(subject, index, self._view)

    def _sample(self, query: Query, subject: int, index: int) -> Reply:
        table, span, row = self._find(subject, index)
        number = sum(other.size for other in self.index.listed if other < span) + index - span.start
        about = {"file": printable(self.source.shard_path(span).name), "row": index - span.start, "number": number}
        return as_json(self._open(subject, index).parameters() | _row(table, row) | about)

    def _place(self, query: Query, subject: int, index: int) -> Reply:
        """Where a sample lies in a selection, and the samples on each side, nearest first."""
        table = self.index.table
        rows, found = select(table, parse_selection(query, table.measures)), table.find(subject, index)
        at = None if found is None else next(iter(np.flatnonzero(rows == found).tolist()), None)
        before, after = (rows[:0], rows[:8]) if at is None else (rows[:at][::-1][:8], rows[at + 1 : at + 9])
        keys = [np.column_stack([table.subject[side], table.index[side]]).tolist() for side in (before, after)]
        return as_json({"position": at, "total": len(rows), "before": keys[0], "after": keys[1]})

    def _image(self, query: Query, subject: int, index: int) -> Reply:
        content = self._stored(subject, index, lambda shard, row: shard.value("image", row)).tobytes()
        return Reply(content, "image/png" if content.startswith(b"\x89PNG") else "image/jpeg")

    def _thumbnail(self, query: Query, subject: int, index: int) -> Reply:
        table, labels = self.index.table, ("labels", "on") in query
        draw = partial(thumbnail, layout=table.layout, labels=labels, results=table.results)
        return _jpeg(self._stored(subject, index, draw), 85)

    def _arrays(self, query: Query, subject: int, index: int) -> Reply:
        """A line of JSON that gives each named array's length in bytes, or why it is missing; then the arrays."""
        view, arrays = self._open(subject, index), []
        header: dict[str, dict[str, int | str]] = {}
        for name in (name for name in ARRAYS if ("name", name) in query):
            try:
                arrays.append(view.array(name).tobytes())
                header[name] = {"bytes": len(arrays[-1])}
            except GrevyError as error:
                header[name] = {"error": printable(error)}
                if name in ANIMAL_FIELDS:
                    self.index.report(self._find(subject, index)[1], error)
        return Reply(b"".join([as_json(header).body, b"\n", *arrays]), "application/octet-stream")

    def _coat(self, query: Query, subject: int, texture: int) -> Reply:
        textures = self.source.subject(subject, small=False).textures
        if texture >= len(textures):
            raise NotFound(f"Subject {subject} has no texture {texture}.")
        return _jpeg(cv2.cvtColor(textures[texture], cv2.COLOR_RGB2BGR), 92)


def _predictions(table: Table) -> dict[str, Any] | None:
    if (results := table.results) is None:
        return None
    scored = ~np.isnan(table.columns["standing"])
    means = {name: float(table.columns[name][scored].mean()) if scored.any() else None for name in results.measures}
    return {"path": printable(results.path), "count": int(scored.sum()), "means": means, "mesh": bool(results.layer)}


def _row(table: Table, row: int, explain: bool = False) -> dict[str, Any]:
    # Scoring takes a moment in a large dataset, so it waits for the last shard unless it is asked for.
    outliers = outliers_of(table) if table.complete or explain else None
    key, results = (int(table.subject[row]), int(table.index[row])), table.results
    failed = results is not None and key in results.scores and key not in results.entries
    return {
        "key": key,
        "words": {name: table.word(name, row) for name in CATEGORIES},
        "measures": {name: round(float(table.columns[name][row]), 3) for name in table.measures},
        "outlier": bool(outliers and outliers.scores[row] >= THRESHOLD),
        "reasons": [FAILED] * failed + (outliers.reasons(row, explain) if outliers else []),
    }

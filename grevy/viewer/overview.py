"""A dataset without a browser: its facts as data and as text, and a contact sheet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from grevy.dataset.summary import MEASURES
from grevy.errors import GrevyError
from grevy.metrics import score_line
from grevy.sheet import caption, write_sheet
from grevy.viewer.distributions import PERCENTILES
from grevy.viewer.index import Index
from grevy.viewer.outliers import outliers_of
from grevy.viewer.selection import Selection, select, why_empty
from grevy.viewer.table import CATEGORIES
from grevy.viewer.thumbnails import thumbnail

ALONE = (
    "This shard lies outside its dataset. The mesh, depth, parts, stored texture and settings need the rest: "
    "dataset.json, model.npz and subjects/."
)


def overview(index: Index) -> dict[str, Any]:
    """What is there, what is meant to be there, and what cannot be read."""
    source, manifest, table = index.source, index.manifest, index.table
    written = sum(span.size for span in index.listed)
    return {
        "name": printable(source.path.name),
        "path": printable(source.path),
        "scope": "shard alone" if source.alone else "shard" if source.only else "dataset",
        "note": ALONE if source.alone else None,
        "samples": len(table),
        "written": written,
        "planned": manifest.subjects * manifest.per_subject if manifest and not source.only else written,
        "shards": len(index.listed),
        "subjects": len({span.subject for span in table.spans}),
        "model": table.layout.model,
        "image_size": table.layout.image_size,
        "grevy_version": manifest and manifest.grevy_version,
        "settings": manifest and manifest.settings,
        "sources": manifest and manifest.sources,
        "problems": [printable(problem) for problem in index.problems],
    }


def printable(text: object) -> str:
    """With control characters escaped, and likewise the lone surrogates of a file name that is not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def describe(facts: dict[str, Any]) -> Iterator[str]:
    """Lines of text for an `overview` with its `statistics`."""
    statistics = facts["statistics"]
    yield facts["path"]
    planned = f" of {facts['planned']:,} planned" * (facts["samples"] != facts["planned"])
    yield f"{'Samples':20}{facts['samples']:,}{planned}"
    yield f"{'Subjects':20}{facts['subjects']:,}"
    yield f"{'Shards':20}{facts['shards']:,}"
    if facts["samples"]:
        yield f"{'Images':20}{' x '.join(map(str, facts['image_size']))}, of the model {facts['model']}"
        for name, counts in statistics["categories"].items():
            if name != "subject" and counts:
                ranked = sorted(counts.items(), key=lambda item: -item[1])
                yield f"{CATEGORIES[name]:20}" + ", ".join(f"{word} {count:,}" for word, count in ranked)
        rarest = sorted(statistics["keypoint_visibility"].items(), key=lambda item: item[1])[:4]
        yield f"{'Least seen':20}" + ", ".join(f"{name} {share:.0%}" for name, share in rarest)
        yield f"{'Outliers':20}{statistics['outliers']:,}"
        yield ""
        yield " " * 20 + "".join(f"{name:>11}" for name in PERCENTILES)
        for name, measure in MEASURES.items():
            if spread := statistics["measures"][name]["spread"]:
                yield f"{measure.label:20}" + "".join(f"{measure.text(value):>11}" for value in spread.values())
    yield ""
    yield from (f"{name:20}{value}" for name, value in (facts["settings"] or {}).items())
    if facts["note"]:
        yield facts["note"]


def write_contact_sheet(index: Index, path: Path, selection: Selection, count: int, labels: bool) -> int:
    """Write up to `count` captioned samples, and say how many.

    In the dataset's order they are spread evenly over the selection; in any other, they are its first.
    """
    table, tiles = index.table, []
    rows = select(table, selection)
    if selection.order == "dataset" and len(rows) > count:
        rows = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
    for row in rows[:count].tolist():
        subject, number = int(table.subject[row]), int(table.index[row])
        span = table.span_of(row)
        try:
            tile = thumbnail(index.source.shard(span), number - span.start, table.layout, labels, table.results)
        except GrevyError as error:
            index.report(span, error)
            continue
        reasons = outliers_of(table).reasons(row, selection.order == "outliers")
        if table.results:
            reasons = [score_line(table.results.scores[subject, number])]
        caption(tile, [f"{subject}/{number}  {table.word('activity', row)}", *reasons[:1]])
        tiles.append(cv2.cvtColor(tile, cv2.COLOR_BGR2RGB))
    if not tiles:
        cause = why_empty(table, selection) if len(table) and not len(rows) else "it has none that can be read"
        raise GrevyError(f"There is no sample to show from {index.source.path}: {cause}.")
    write_sheet(path, tiles, columns=int(np.ceil(np.sqrt(1.5 * len(tiles)))))
    return len(tiles)

"""Predictions as a CSV file, with a row for each animal. docs/predicting.md describes the columns."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grevy.model.proportions import Proportions
from grevy.spreadsheets import is_formula, writing_rows

FORMAT_VERSION = 1
COLUMNS = (
    *("file", "frame", "time_s", "track", "id", "species", "detector_score"),
    *("box_left", "box_top", "box_width", "box_height", "box_iou", "at_edge", "azimuth_deg"),
    *Proportions._fields,
    "overlay",
)
PER_KEYPOINT = ("x", "y", "confidence", "visible")


class Table:
    """Takes one animal after another. `keypoints` are the names that get columns."""

    def __init__(self, write: Callable[[Iterable[object]], None], keypoints: Sequence[str]) -> None:
        self._write, self._keypoints = write, keypoints
        per_keypoint = [f"{name}_{what}" for name in keypoints for what in PER_KEYPOINT]
        self._write([*COLUMNS, *per_keypoint, "format_version"])

    def add(self, path: Path, image: Mapping[str, Any], annotation: Mapping[str, Any], names: Sequence[str]) -> None:
        """The row of an `annotation` of predictions.json, whose keypoints have these `names`."""
        flat, chances = annotation["keypoints"], annotation.get("keypoint_confidences", [None] * len(names))
        points = {
            name: (round(flat[3 * k], 2), round(flat[3 * k + 1], 2), chances[k], flat[3 * k + 2] - 1)
            for k, name in enumerate(names)
            if flat[3 * k + 2]
        }
        cells = [
            os.curdir + os.sep + str(path) if is_formula(str(path)) else str(path),  # so that it stays a path
            *(image.get(key) for key in ("frame", "time")),
            *(annotation.get(key) for key in ("track_id", "id", "species", "detector_score")),
            *annotation["input_bbox"],
            annotation["score"],
            int(annotation["at_edge"]),
            annotation["azimuth_deg"],
            *annotation["proportions"].values(),
            annotation.get("files", [None])[0],
            *(cell for name in self._keypoints for cell in points.get(name, [None] * len(PER_KEYPOINT))),
            FORMAT_VERSION,
        ]
        self._write(cells)


@contextmanager
def writing_table(path: Path, keypoints: Sequence[str]) -> Iterator[Table]:
    """Give a table that writes to `path`."""
    with writing_rows(path) as write:
        yield Table(write, keypoints)

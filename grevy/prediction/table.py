"""Predictions as a CSV file, with a row for each animal. docs/predicting.md describes the columns."""

import csv
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from grevy.model.proportions import Proportions

FORMAT_VERSION = 1
COLUMNS = (
    *("file", "frame", "time_s", "track", "id", "species", "detector_score"),
    *("box_left", "box_top", "box_width", "box_height", "box_iou", "at_edge", "azimuth_deg"),
    *Proportions._fields,
    "overlay",
)
PER_KEYPOINT = ("x", "y", "confidence", "visible")
_FORMULA = tuple("=+-@＝＋－＠")


class Table:
    """Takes one animal after another. `keypoints` are the names that get columns."""

    def __init__(self, file: IO[str], keypoints: Sequence[str]) -> None:
        self._rows, self._keypoints = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), keypoints
        per_keypoint = [f"{name}_{what}" for name in keypoints for what in PER_KEYPOINT]
        self._rows.writerow(map(_inert, [*COLUMNS, *per_keypoint, "format_version"]))

    def add(self, path: Path, image: Mapping[str, Any], annotation: Mapping[str, Any], names: Sequence[str]) -> None:
        """The row of an `annotation` of predictions.json, whose keypoints have these `names`."""
        flat, chances = annotation["keypoints"], annotation.get("keypoint_confidences", [None] * len(names))
        points = {
            name: (round(flat[3 * k], 2), round(flat[3 * k + 1], 2), chances[k], flat[3 * k + 2] - 1)
            for k, name in enumerate(names)
            if flat[3 * k + 2]
        }
        cells = [
            os.curdir + os.sep + str(path) if _is_formula(str(path)) else str(path),  # so that it stays a path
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
        self._rows.writerow(map(_inert, cells))


@contextmanager
def writing_table(path: Path, keypoints: Sequence[str]) -> Iterator[Table]:
    """Give a table that writes to `path`."""
    # Without the byte order mark, Excel reads names in the system's old encoding.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        yield Table(file, keypoints)


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(_FORMULA)


def _inert(cell: object) -> object:
    """Spreadsheets run a formula even if it is in quotes."""
    return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell

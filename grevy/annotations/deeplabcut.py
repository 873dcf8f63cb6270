"""DeepLabCut's CSV: labelled frames or predictions, of one animal or of several."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from grevy.annotations.layout import holds, local_name
from grevy.annotations.reader import Lists
from grevy.annotations.records import Coco
from grevy.errors import GrevyError
from grevy.spreadsheets import Numbers

MAX_BYTES = 2**28
HEADER_LINES = 50
"""The header ends within so many lines."""
UNIQUE = "single"
"""DeepLabCut's individual for points that belong to no animal."""

_COORDS = ("x", "y", "likelihood")
_LAYOUT = (
    "It must have rows that start with scorer, perhaps individuals, bodyparts and coords, as DeepLabCut writes it."
)


class _Header(NamedTuple):
    first: int
    """The columns before this one name the frame."""
    width: int
    """Up to the last coordinate."""
    whole: int
    """Up to the last column with a heading, such as a user's remarks."""
    parts: list[str]
    columns: dict[str | None, dict[tuple[int, int], int]]
    """For each individual, the column of each part and coordinate."""


def deeplabcut_lists(coco: Coco, name: str, least_likelihood: float, beside: Path) -> Lists:
    """The file `coco.path` in COCO's terms, in a category of that `name`. Its photos may lie loose in `beside`.

    An animal's id is its frame's name, and then a colon and the individual if there are several.
    """
    try:
        if coco.path.stat().st_size > MAX_BYTES:
            raise GrevyError(f"is larger than {MAX_BYTES >> 20} MiB. Split it.")
        with coco.path.open(encoding="utf-8-sig", newline="") as file:
            delimiter = _delimiter([file.readline(2**20) for _ in range(HEADER_LINES)])
            file.seek(0)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip())
            header = _header(rows)
            annotations = list(_annotations(rows, header, least_likelihood, coco))
    except OSError as error:
        raise GrevyError(f"{coco.path} cannot be read: {error.strerror}. Give DeepLabCut's CSV file.") from error
    except (UnicodeError, csv.Error) as error:
        raise GrevyError(f"{coco.path} is not CSV in UTF-8: {error}. Save it as CSV UTF-8.") from error
    except GrevyError as error:
        raise GrevyError(f"{coco.path} {error}") from error
    frames = {one["image_id"]: PurePosixPath(one["image_id"]).name for one in annotations}
    loose = len(set(frames.values())) == len(frames) and any(holds(beside, local_name(f)) for f in frames.values())
    images = [{"id": frame, "file_name": short if loose else frame} for frame, short in frames.items()]
    return Lists(images, annotations, [{"id": 1, "name": name, "keypoints": header.parts}])


def _delimiter(lines: list[str]) -> str:
    """What follows the word that starts the header's last row."""
    for line in lines:
        if found := re.match(r"""[\s,;|]*"?\s*coords\s*?"? *([,;\t|])""", line, re.IGNORECASE):
            return found[1]
    raise GrevyError(f"is not DeepLabCut's CSV. {_LAYOUT}")


def _header(rows: Iterator[tuple[int, list[str]]]) -> _Header:
    named: dict[str, list[str]] = {}
    for _, row in rows:
        named[key := next(filter(None, row)).casefold()] = row
        if key == "coords":
            break
    coords = [cell.casefold() for cell in named.get("coords", ())]
    used = [column for column, cell in enumerate(coords) if cell in _COORDS]
    if "bodyparts" not in named or not used:
        raise GrevyError(f"lacks the row of bodyparts, or the x and y in the row of coords. {_LAYOUT}")
    if "z" in coords:
        raise GrevyError("holds 3D points. Give the 2D file of one camera.")
    parts: dict[str, int] = {}
    columns: dict[str | None, dict[tuple[int, int], int]] = {}
    part, individual = "", None
    for column in used:  # a spreadsheet's merged cells leave the repeats blank
        part = " ".join("".join(named["bodyparts"][column : column + 1]).split()) or part
        individual = "".join(named.get("individuals", [])[column : column + 1]) or individual
        if individual == UNIQUE:
            continue
        place = parts.setdefault(part, len(parts)), _COORDS.index(coords[column])
        if columns.setdefault(individual, {}).setdefault(place, column) != column:
            raise GrevyError(f"has two columns for the {coords[column]} of {part!r}. Keep one.")
    for own in columns.values():
        if lacking := [part for part, k in parts.items() if ((k, 0) in own) != ((k, 1) in own)]:
            raise GrevyError(f"has only one of x and y for {lacking[0]!r}. Add the other, or remove it.")
    whole = max(column for row in named.values() for column, cell in enumerate(row) if cell) + 1
    return _Header(used[0], used[-1] + 1, whole, list(parts), columns)


def _annotations(
    rows: Iterator[tuple[int, list[str]]], header: _Header, least_likelihood: float, coco: Coco
) -> Iterator[dict[str, Any]]:
    numbers, empty = Numbers(digits=2), 0
    for line, row in rows:
        frame = "/".join(filter(None, row[: header.first])).replace("\\", "/")
        if len(row) < header.width or any(row[header.whole :]):
            coco.problems.append(f"Line {line} has {len(row)} cells, not {header.whole}. Check its separators.")
            continue
        if not frame:
            coco.problems.append(f"Line {line} names no frame. Add its name or number.")
            continue
        for individual, columns in header.columns.items():
            id, points = (
                frame if individual is None else f"{frame}:{individual}",
                np.full((len(header.parts), 3), np.nan),
            )
            points[:, 2] = np.inf
            try:
                for place, column in columns.items():
                    points[place] = numbers.read(row[column], line)
            except ValueError as error:
                coco.problems.append(f"Annotation {id!r}: line {line} has {error}. Give a number, or leave it empty.")
                continue
            points[:, 2] = 2 * ((points[:, 2] >= least_likelihood) & ~np.isnan(points).any(axis=1))
            if not points[:, 2].any():
                empty += 1
                continue
            yield {"id": id, "image_id": frame, "category_id": 1, "individual_id": individual, "keypoints": points}
    numbers.check()
    if empty:
        coco.notes.append(f"Skipped {empty:,} animal{'s' * (empty > 1)} with no labelled or likely point in the frame.")

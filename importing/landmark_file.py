"""A user's landmarks, from a table with a name and a place on each line. docs/importing.md describes it."""

import csv
import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from grevy.errors import GrevyError
from grevy.model.keypoints import CONVENTIONS
from importing.figure import Figure
from importing.landmarks import Landmark, at_joint, at_tip, blend_at, on_skin
from importing.mirror import ACROSS

MOST_LINES = 500
OFF_THE_SKIN = 0.03
"""How far outside the mesh a point may be, as a share of the length."""

_FORMS = "A line is `name, bone` or `name, bone, tip` or `name, x, y, z`."
_LETTER = r"[^\W\d_]"
_SIDES = re.compile(
    rf"(?:Left|Right|(?<!{_LETTER})(?:left|right))(?![a-z])|(?<!{_LETTER})(?:LEFT|RIGHT|[LlRr])(?!{_LETTER})"
)
_OTHER = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}
_OTHER |= {right: left for left, right in _OTHER.items()}


def file_landmarks(path: Path, figure: Figure, frame: np.ndarray | None = None) -> dict[str, Landmark]:
    """In the file's order. One that is given for one side only is followed by its mirror image.

    `frame` is the (3, 4) map from the file's coordinates to the model frame, if they differ.
    """
    standard = {name.lower(): name for one in CONVENTIONS.values() for name in one.landmarks}
    given: dict[str, tuple[Landmark, Landmark]] = {}
    for number, (name, *place) in _rows(path):
        name = standard.get(name.lower(), unicodedata.normalize("NFC", name))
        try:
            if name in given or not name.isprintable():
                raise ValueError(f"the name {name!r} is used twice, or has a control character. Give it another.")
            given[name] = _both_sides(figure, place, np.eye(3, 4) if frame is None else frame)
        except ValueError as error:
            raise GrevyError(f"{path}, line {number}: {error}") from error
    if not given:
        raise GrevyError(f"{path} has no landmarks. {_FORMS}")
    found = {}
    for name, (mark, image) in given.items():
        found[name] = mark
        if (other := _SIDES.sub(lambda side: _OTHER[side[0]], name)) not in given:
            found[other] = image
    return found


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.read(200 * MOST_LINES).split("\n")
            if len(lines) > MOST_LINES or file.read(1):
                raise GrevyError(f"{path} is too long: the limit is {MOST_LINES} lines. Keep fewer landmarks.")
        kept = [(number, line) for number, line in enumerate(lines, 1) if not line.lstrip('" \t').startswith("#")]
        delimiter = next((mark for mark in "\t;" if any(mark in line.strip() for _, line in kept)), ",")
        cells = [(k, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])) for k, line in kept]
    except (OSError, UnicodeError, csv.Error) as error:
        cause = getattr(error, "strerror", error)
        raise GrevyError(f"Cannot read the landmarks {path}: {cause}. It must be CSV in UTF-8.") from error
    rows = [(number, [cell.strip() for cell in row if cell.strip()]) for number, row in cells]
    rows = [(number, row) for number, row in rows if row]
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    if "x" in header and header[1:] != ["x", "y", "z"]:
        raise GrevyError(f"{path} has the columns {', '.join(header)}. Keep name, x, y and z, in that order.")
    return rows[1:] if header[:1] in (["name"], ["landmark"]) else rows


def _both_sides(figure: Figure, place: list[str], frame: np.ndarray) -> tuple[Landmark, Landmark]:
    """The landmark at `place`, and its mirror image."""
    if len(place) == 3:
        point = frame @ [*map(_number, place), 1]
        mark, image = (blend_at(figure, one, np.arange(len(figure.vertices))) for one in (point, point * ACROSS))
        if (miss := np.linalg.norm(mark @ figure.vertices - point) / figure.length) > OFF_THE_SKIN:
            raise ValueError(f"the point is {miss:.0%} of a body length outside the mesh. Give its place at rest.")
        return on_skin(figure, mark), on_skin(figure, image)
    if not place or [word.lower() for word in place[1:]] not in ([], ["tip"]):
        raise ValueError(f"it gives no place. {_FORMS}")
    spelled = [k for k, name in enumerate(figure.names) if name == place[0]]
    spelled += [k for k, name in enumerate(figure.names) if name.lower() == place[0].lower()]
    if not spelled:
        raise ValueError(f"no bone {place[0]!r} moves the skin. Choose from: {', '.join(figure.names)}.")
    find = at_tip if place[1:] else at_joint
    return find(figure, spelled[0]), find(figure, figure.partners[spelled[0]])


def _number(text: str) -> float:
    """Blender shows lengths as "0.25 m", and a spreadsheet may write 0,25."""
    try:
        number = float(text.removesuffix("m").replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{text!r} is not a number. {_FORMS}")
    return number

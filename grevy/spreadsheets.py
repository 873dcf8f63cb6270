"""The cells of CSV files: numbers as people save them, and text that stays text."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from grevy.errors import GrevyError

BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—", "?", "."})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
_FORMULA = tuple("=+-@＝＋－＠")


class Numbers:
    """Reads decimal points and decimal commas, and refuses a file in which either might stand for thousands.

    No more than so many `digits` are taken to stand before a mark for thousands.
    """

    def __init__(self, digits: int = 3) -> None:
        self._first: dict[str, str] = {}
        self._grouped = re.compile(rf"[+-]?[1-9]\d{{0,{digits - 1}}},\d{{3}}")
        self._surely_decimal = False

    def read(self, cell: str, line: int) -> float:
        """NaN for a blank, and a ValueError that quotes anything else."""
        text = cell.casefold().replace("−", "-")
        if text in BLANKS:
            return math.nan
        if not _NUMBER.fullmatch(text):
            raise ValueError(repr(cell[:40]))
        if mark := "," if "," in text else "." if "." in text else "":
            self._first.setdefault(mark, f"{cell[:40]!r} on line {line}")
            self._surely_decimal |= mark == "," and not self._grouped.fullmatch(text)
        return float(text.replace(",", "."))

    def check(self) -> None:
        """Call this after the last cell. The message goes on from the file's name."""
        if "," in self._first and ("." in self._first or not self._surely_decimal):
            found = " and ".join(self._first.values())
            raise GrevyError(f"has {found}, where a mark may stand for thousands. Save it with decimal points only.")


@contextmanager
def writing_rows(path: Path) -> Iterator[Callable[[Iterable[object]], None]]:
    """Give a function that writes a row of a CSV file."""
    # Without the byte order mark, Excel reads names in the system's old encoding.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        yield lambda row: rows.writerow(map(inert, row))


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """`writing_rows`, for rows at hand."""
    with writing_rows(path) as write:
        write(header)
        for row in rows:
            write(row)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it, which it does even if it is in quotes."""
    return text.lstrip().startswith(_FORMULA)


def inert(cell: object) -> object:
    """With an apostrophe before it, if it is such a text."""
    return f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell

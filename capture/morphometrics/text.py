"""Users' text files, and the names in them."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from grevy.errors import GrevyError

MAX_BYTES = 2**26
HEADER_LINES = 50
"""A table's header is within so many lines."""
SHOWN = 5

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def name_key(name: str) -> str:
    """What is left of a name without its letter case, its quotes and the kind of its spaces."""
    unquoted = re.sub("['\"`‘’“”\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return " ".join(unquoted.replace("_", " ").casefold().split())


def listed(names: Iterable[str], most: int = SHOWN) -> str:
    """The first few, quoted, for a message."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" * (len(every) > most)
    return ", ".join(repr(name[:80]) for name in every[:most]) + rest


def read_text(path: Path, form: str) -> str:
    """The content of a file that should be in that `form`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise GrevyError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Keep only what is to be analysed.")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise GrevyError(f"{path} cannot be read: {error.strerror}. Give a {form} file.") from error
    except UnicodeError as error:
        raise GrevyError(f"{path} is not text in UTF-8 or UTF-16. Save it as {form} in UTF-8.") from error
    if "\0" in text or not text.strip():
        raise GrevyError(f"{path} is {'not text' if text.strip() else 'empty'}. Give a {form} file.")
    return text


def read_rows(path: Path) -> list[Row]:
    """The rows of a table, but for empty ones and comments."""
    lines = list(io.StringIO(read_text(path, "CSV"), newline=None))
    start = list(islice((line for line in lines if line.strip() and line[0] != "#"), HEADER_LINES))
    reader = csv.reader(lines, delimiter=_delimiter(start), skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise GrevyError(f"{path} is not CSV at line {reader.line_num}: {error}. Check its quotes.") from error
    rows = [(line, row) for line, row in rows if any(row)]
    widths = dict(Counter(len(row) for _, row in rows).most_common(1))  # an id, too, may start with #
    return [(line, row) for line, row in rows if row[0][:1] != "#" or (len(row) in widths and any(row[1:]))]


def _delimiter(lines: list[str]) -> str:
    """The first that splits most lines. Decimal commas and the spaces in names do so too, so they come last."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    counts = Counter(mark for line in unquoted for mark in "\t;|, " if mark in line)
    return next((mark for mark in "\t;|, " if 2 * counts[mark] > len(lines)), ",")

"""Tables of traits, as biologists save them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from capture.morphometrics.text import HEADER_LINES, Row, listed, name_key, read_rows
from grevy.errors import GrevyError
from grevy.spreadsheets import BLANKS, Numbers

SPECIES = ("species", "species name", "scientific name", "binomial", "taxon", "taxa", "tip", "tip label")
"""Headings of the column that names the species, the likeliest first."""
LARGEST = 1e100
_ID = re.compile(r"(.*[ .])?(id|individual|specimen)")
_ABOUT = re.compile(r"n|(.*[ .])?(date|year|sex|lat|latitude|lon|longitude)")
_NUMERAL = re.compile(r"[-+−<>~≈( ]*[.,]?\d")


@dataclass(frozen=True)
class Traits:
    """N individuals, each with its id and species, and P named traits."""

    ids: list[str]
    species: list[str]
    names: list[str]
    values: np.ndarray
    """(N, P), and NaN where one is missing."""

    def rows(self, chosen: np.ndarray) -> "Traits":
        """Those with these indices."""
        ids, species = ([column[k] for k in chosen] for column in (self.ids, self.species))
        return replace(self, ids=ids, species=species, values=self.values[chosen])

    def means(self, species: list[str]) -> np.ndarray:
        """(S, P) over each one's rows that have the trait; NaN if none has. Every row must be of one of `species`."""
        place = {name: k for k, name in enumerate(species)}
        sums, counts = np.zeros((2, len(species), len(self.names)))
        places = [place[name] for name in self.species]
        np.add.at(sums, places, np.nan_to_num(self.values))
        np.add.at(counts, places, ~np.isnan(self.values))
        return sums / np.where(counts, counts, np.nan)


def read_traits(path: Path, species_columns: tuple[str, ...], columns: tuple[str, ...], notes: list[str]) -> Traits:
    """The table's `columns`, or else all that hold numbers. What is left out is added to `notes`."""
    rows = read_rows(path)
    try:
        header, body = _split(rows, [name_key(name) for name in species_columns[:1]] or list(SPECIES))
        keys = [name_key(name) for name in header]
        naming = [_column(header, name) for name in species_columns] or [_species_column(header, body)]
        ids = [k for k, key in enumerate(keys) if k not in naming and (_ID.fullmatch(key) or (k, key) == (0, ""))]
        chosen = list(dict.fromkeys(_column(header, name) for name in columns))
        if not chosen:
            others = [k for k in range(len(header)) if k not in naming + ids and (keys[k] or _cells(body, k))]
            chosen = [k for k in others if _holds_numbers(body, k) and not _ABOUT.fullmatch(keys[k])]
            if skipped := [header[k] for k in others if k not in chosen]:
                notes.append(f"Columns that do not seem to be traits were left out: {listed(skipped)}.")
        if not chosen:
            raise GrevyError(f"has no column of numbers among {listed(header)}. Give each trait a column.")
        for k in chosen:
            if not keys[k] or keys.count(keys[k]) > 1:
                raise GrevyError(f"has no heading of its own for column {k + 1}, {header[k]!r}. Give it one.")
        species = [" ".join(row[k] for k in naming).strip() for _, row in body]
        for (line, _), name in zip(body, species, strict=True):
            if not name_key(name):
                raise GrevyError(f"names no species on line {line}. Fill in every row's, or remove the row.")
        labels = [row[ids[0]] if ids else str(k + 1) for k, (_, row) in enumerate(body)]
        return Traits(labels, species, [header[k] for k in chosen], _numbers(header, body, chosen))
    except GrevyError as error:
        raise GrevyError(f"{path} {error}") from error


def _split(rows: list[Row], wanted: list[str]) -> tuple[list[str], list[Row]]:
    """The header, which may have a title above it, and the rows below, all of one width."""
    filled = [sum(map(bool, row)) for _, row in rows[:HEADER_LINES]]
    wide = [k for k, count in enumerate(filled) if 2 * count >= max(filled) and len(rows[k][1]) > 1]
    named = [k for k, count in enumerate(filled) if count > 1 and set(wanted) & set(map(name_key, rows[k][1]))]
    first = next(iter(named + wide), 0)
    if not (body := rows[first + 1 :]):
        raise GrevyError("has no rows below its header.")
    header = rows[first][1]
    if not named and all(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in header[1:] or [""]):
        raise GrevyError(f"has numbers on line {rows[first][0]}, in place of a header. Add a row of column names.")
    if all(len(row) == len(header) + 1 for _, row in body) and any(row[-1] for _, row in body):
        header = ["", *header]  # R's write.table gives the row names no heading
        if named and all(row[0][:1].isalpha() and row[-1].isdigit() for _, row in body):
            raise GrevyError("has a heading too few, or a decimal comma between commas. Give every column a heading.")
    width = max(k for k, cell in enumerate(header) if cell) + 1
    for line, row in body:
        if len(row) < width or any(row[width:]):
            raise GrevyError(f"has {width} headings, but {len(row)} cell(s) on line {line}. Check its separators.")
    return header[:width], body


def _column(header: list[str], name: str) -> int:
    found = [k for k, heading in enumerate(header) if name_key(heading) == name_key(name)]
    if len(found) != 1:
        raise GrevyError(f"has {len(found) or 'no'} columns called {name!r}. It has {listed(header, 20)}.")
    return found[0]


def _species_column(header: list[str], body: list[Row]) -> int:
    keys = [name_key(name.replace(".", " ")) for name in header]
    named = (keys.index(name) for name in SPECIES if name in keys)
    worded = (k for k, key in enumerate(keys) if not _ID.fullmatch(key) and _cells(body, k))
    return next(named, next((k for k in worded if not _holds_numbers(body, k)), 0))


def _cells(body: list[Row], column: int) -> list[str]:
    return [row[column] for _, row in body if row[column].casefold() not in BLANKS]


def _holds_numbers(body: list[Row], column: int) -> bool:
    """Whether half of its cells start as numbers do, so that a slip in a trait is an error and not a reason to skip."""
    cells = _cells(body, column)
    dates = all(re.match(r"\d+([-/.])\w+\1\d|\d+ [A-Za-z]+ \d|\d+:\d\d", cell) for cell in cells)
    return not dates and 2 * sum(bool(_NUMERAL.match(cell)) for cell in cells) >= len(cells)


def _numbers(header: list[str], body: list[Row], chosen: list[int]) -> np.ndarray:
    numbers, values = Numbers(), np.empty((len(body), len(chosen)))
    for i, (line, row) in enumerate(body):
        for j, k in enumerate(chosen):
            try:
                values[i, j] = value = numbers.read(row[k], line)
                if abs(value) > LARGEST:
                    raise ValueError(f"a number beyond {LARGEST:g}")
            except ValueError as error:
                raise GrevyError(
                    f"has {error} on line {line}, under {header[k]!r}. Give a plain number or NA, or choose other "
                    f"traits with --columns."
                ) from error
    numbers.check()
    return values

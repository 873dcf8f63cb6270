"""The folder that `grevy predict` writes to. It replaces only its own, unchanged results for the same animals."""

import hashlib
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import msgspec

from grevy.errors import GrevyError
from grevy.files import publish
from grevy.prediction.writer import is_untouched
from grevy.scoring.report import REPORT

PREDICTIONS = "predictions.json"
LEDGER = ".grevy-predict"
"""A line for each picture or mesh that was written. It is added before the file, so a killed run loses no record."""

NAME_BYTES = 120


class _Record(msgspec.Struct, frozen=True):
    file: str
    animal: str
    sha256: str


class Folder:
    """`inputs` are files that must stay, even if an earlier run wrote them."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        self.path, self.predictions = path, path / PREDICTIONS
        self._inputs = {os.path.realpath(file) for file in inputs}
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        try:
            self._earlier()
            path.mkdir(parents=True, exist_ok=True)
            self._records = _records(path)
        except OSError as error:
            raise GrevyError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from error
        self._names: dict[str, list[str]] = defaultdict(list)
        for file, records in self._records.items():
            if name := re.match(r"[\w-]+", file):
                for record in records:
                    self._names[record.animal].append(name[0])

    def save(self, stem: str, identity: object, contents: Mapping[str, bytes]) -> list[str]:
        """Write an animal's files, whose names are like `stem` and end in the keys of `contents`. Returns the names.

        `identity` is a JSON value that tells this animal from all others, in later runs too.
        """
        animal, base = _hash(json.dumps([stem, identity]).encode()), safe_name(stem)
        fresh = (base if number == 1 else f"{base}-{number}" for number in self._numbers[base.casefold()])
        for name in chain(self._names.get(animal, ()), fresh):
            if name.casefold() not in self._taken and all(self._free(name + end, animal) for end in contents):
                break
        self._taken.add(name.casefold())  # some file systems ignore letter case
        with (self.path / LEDGER).open("ab") as ledger:
            for end, content in contents.items():
                ledger.write(b"\n" + msgspec.json.encode(_Record(name + end, animal, _hash(content))))
        for end, content in contents.items():
            publish(self.path / (name + end), content, replace=True)
        return [name + end for end in contents]

    def set_aside(self, redone: set[tuple[str, tuple[float, ...]]]) -> Path | None:
        """Rename an earlier predictions.json, unless each of its file names and boxes is among those `redone`."""
        if (content := self._earlier()) is None:
            return None
        earlier = json.loads(content)
        names = {image["id"]: image["file_name"] for image in earlier["images"]}
        if all((names[one["image_id"]], tuple(one["input_bbox"])) in redone for one in earlier["annotations"]):
            return None
        places = (self.predictions.with_stem(f"{self.predictions.stem}-{number}") for number in count(1))
        return self.predictions.rename(next(place for place in places if not os.path.lexists(place)))

    def _earlier(self) -> bytes | None:
        if not os.path.lexists(self.predictions):
            return None
        if os.path.realpath(self.predictions) in self._inputs:
            raise GrevyError(f"{self.predictions} is this run's input, which must stay. Choose another --out.")
        if (self.path / REPORT).exists():
            raise GrevyError(f"{self.predictions} belongs to the {REPORT} beside it. Choose another --out.")
        if self.predictions.is_file() and is_untouched(content := self.predictions.read_bytes()):
            return content
        raise GrevyError(
            f"{self.predictions} was not written by Grevy, or has been changed since. Move it, or choose another --out."
        )

    def _free(self, name: str, animal: str) -> bool:
        file = self.path / name
        if not os.path.lexists(file):
            return True
        if file.is_symlink() or not file.is_file() or os.path.realpath(file) in self._inputs:
            return False
        hashes = {record.sha256 for record in self._records.get(name, ()) if record.animal == animal}
        return bool(hashes) and _hash(file.read_bytes()) in hashes


def results_in(folder: Path) -> set[str]:
    """The names of the files that predictions have put into `folder`."""
    return set(_records(folder))


def _records(folder: Path) -> dict[str, list[_Record]]:
    records: dict[str, list[_Record]] = {}
    for line in (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else ():
        with suppress(ValueError, msgspec.DecodeError):  # a full disk leaves half a line
            record = msgspec.json.decode(line, type=_Record)
            records.setdefault(record.file, []).append(record)
    return records


def safe_name(stem: str) -> str:
    """Letters, digits, _ and - only, which every file system and shell takes."""
    name = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", stem)).strip("_-")
    return name.encode()[:NAME_BYTES].decode(errors="ignore") or "animal"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""The folder that `grevy predict` writes to. It replaces only its own, unchanged results for the same animals."""

import hashlib
import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from grevy.errors import GrevyError
from grevy.files import publishing
from grevy.prediction.writer import is_untouched
from grevy.scoring.report import REPORT

PREDICTIONS, TABLE = "predictions.json", "predictions.csv"
LEDGER = ".grevy-predict"
"""A line for each file but the predictions. It is added before the file appears, so a killed run loses no record."""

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
        self._taken = {TABLE: TABLE}
        self._numbers: dict[tuple[str, ...], Iterator[int]] = defaultdict(lambda: count(1))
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

    def name(self, stem: str, identity: object, ends: Collection[str]) -> str:
        """Reserve a name like `stem` for an animal's files, or a photo's, which will have these `ends`.

        `identity` is a JSON value that tells it from all others, in later runs too.
        """
        animal, base = hashlib.sha256(json.dumps([stem, identity]).encode()).hexdigest(), safe_name(stem)
        fresh = (base if number == 1 else f"{base}-{number}" for number in self._numbers[base.casefold(), *ends])
        for name in chain(self._names.get(animal, ()), fresh):
            files = [name + end for end in ends]
            if all(file.casefold() not in self._taken and self._free(file, animal) for file in files):
                break
        self._taken |= {file.casefold(): animal for file in files}  # some file systems ignore letter case
        return name

    @contextmanager
    def writing(self, file: str) -> Iterator[Path]:
        """Give a temporary path for the table, or for a `file` whose name is reserved."""
        with publishing(self.path / file, replace=True) as temporary:
            yield temporary
            with (self.path / LEDGER).open("ab") as ledger:
                ledger.write(b"\n" + msgspec.json.encode(_Record(file, self._taken[file.casefold()], _hash(temporary))))

    def write(self, name: str, contents: Mapping[str, bytes]) -> list[str]:
        """Write the files of a reserved `name`, which end in the keys of `contents`. Returns their names."""
        for end, content in contents.items():
            with self.writing(name + end) as temporary:
                temporary.write_bytes(content)
        return [name + end for end in contents]

    def save(self, stem: str, identity: object, contents: Mapping[str, bytes]) -> list[str]:
        """`name` and `write` in one."""
        return self.write(self.name(stem, identity, contents), contents)

    def set_aside(self, redone: set[tuple[Any, ...]], table: bool) -> list[Path]:
        """Rename the earlier predictions and their table, unless the `key_of` each of their images and animals is among
        those `redone`. If a `table` is to come, one that has been edited is kept too. Returns the new paths."""
        content, ours = self._earlier(), self._free(TABLE, TABLE)
        earlier = json.loads(content) if content else {"images": [], "annotations": []}
        images = {image["id"]: image for image in earlier["images"]}
        keys = (key_of(images[one["image_id"]], one["input_bbox"]) for one in earlier["annotations"])
        if redone.issuperset(chain(keys, map(key_of, images.values()))) and (ours or not table):
            return []
        files = [self.predictions, self.path / TABLE]
        rows = ([file.with_stem(f"{file.stem}-{number}") for file in files] for number in count(1))
        places = next(row for row in rows if not any(map(os.path.lexists, row)))
        moves = list(zip(files, places, strict=True))[: 2 if table or ours else 1]
        return [file.rename(place) for file, place in moves if os.path.lexists(file)]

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
        return bool(hashes) and _hash(file) in hashes


def key_of(image: Mapping[str, Any], box: Iterable[float] = ()) -> tuple[Any, ...]:
    """What tells an entry of `images`, or an animal in it, from all others. Cameras use their file names again."""
    return image["file_name"], image.get("file_size"), image.get("frame"), *box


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
    name += "_" * bool(re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)[0-9¹²³]", name))  # devices, on Windows
    return name.encode()[:NAME_BYTES].decode(errors="ignore") or "animal"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

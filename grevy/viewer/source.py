"""What is being viewed: a dataset, one shard of it, or a shard alone. All of its files are reached through here."""

import stat
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import msgspec

from grevy.dataset.format import BACKGROUNDS, MANIFEST, MODEL, SHARDS, Span, finished_spans, subject_path
from grevy.dataset.manifest import Manifest, load_manifest
from grevy.dataset.sealed import open_file, reading
from grevy.dataset.shard import Shard
from grevy.dataset.subjects import load_subject
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.storage import load_model
from grevy.model.subject import Subject

Stamp = tuple[int, int, int]
"""A file's inode, size and modification time. It changes when the file is rebuilt."""

OPEN_SHARDS = 4
"""HDF5 keeps up to about 8 MB for each open file."""


class Source:
    """Reads the files under `root`, and refuses any that leads elsewhere."""

    def __init__(self, path: Path) -> None:
        self.path = path = user_path(path).resolve()
        self.only: Span | None = None
        """The one shard that is shown, if a shard's path was given."""
        self.alone = False
        """Whether that shard lies outside its dataset."""
        self.root = path
        self._cached = {
            "shard": lru_cache(OPEN_SHARDS)(lambda path, stamp: Shard(path)),
            "subject": lru_cache(32)(lambda path, stamp: load_subject(path, small=True)),
            "full subject": lru_cache(2)(lambda path, stamp: load_subject(path)),
            "model": lru_cache(1)(lambda path, stamp: load_model(path)),
            "backgrounds": lru_cache(1)(lambda path, stamp: _read_backgrounds(path)),
        }
        self._self_contained: set[tuple[Path, Stamp]] = set()
        if path.is_file():
            self.root = root = path.parent.parent
            if (root / MANIFEST).is_file():
                self.only = next((span for span in finished_spans(root) if span.path(root) == path), None)
            if self.only is None:
                self.root, self.alone = path.parent, True
                self.only = self._own_span()
        self.manifest()

    def _own_span(self) -> Span:
        try:
            columns = self._read("shard", self.path).columns
        except GrevyError as error:
            raise GrevyError(
                f"{self.path} is not a readable Grevy shard ({error.__cause__ or error}). "
                "Give a dataset's folder, or one of the files in its shards folder."
            ) from error
        return Span(int(columns["subject"][0]), int(columns["index"][0]), int(columns["index"][-1]) + 1)

    def stamp(self, path: Path) -> Stamp:
        """Check that `path` is a plain file within the dataset, links followed."""
        self._inside(path)
        with reading(path):
            status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise GrevyError(f"{path} is not a plain file, so it is not read. Remove it.")
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _inside(self, path: Path) -> Path:
        with reading(path):
            inside = path.resolve().is_relative_to(self.root)
        if not inside:
            raise GrevyError(f"{path} links to outside the dataset, so it is not read. Put a copy in its place.")
        return path

    def admit(self, path: Path) -> Stamp:
        """`stamp`, and check that an HDF5 file draws on no other file."""
        stamp = self.stamp(path)
        if (path.suffix == ".h5" or path == self.path) and (path, stamp) not in self._self_contained:
            with reading(path), open_file(path) as file:
                if _refers_elsewhere(file):
                    raise GrevyError(f"{path} refers to data outside itself, so it is not read. Remove it.")
            self._self_contained.add((path, stamp))
        return stamp

    def _read(self, what: str, path: Path) -> Any:
        if self.alone and path != self.path:
            raise GrevyError(f"{self.path.name} lies outside its dataset, which has the model and the subjects.")
        return self._cached[what](path, self.admit(path))

    def manifest(self) -> Manifest | None:
        """As it is now. A shard alone has none."""
        if self.alone:
            return None
        if (self.root / MANIFEST).exists():
            self.stamp(self.root / MANIFEST)
        return load_manifest(self.root)

    def spans(self) -> list[Span]:
        """The shards to show, as they are now."""
        return [self.only] if self.only else finished_spans(self._inside(self.root / SHARDS).parent)

    def shard_path(self, span: Span) -> Path:
        """The file with those samples."""
        return self.path if self.only else span.path(self.root)

    def shard(self, span: Span) -> Shard:
        """The open shard with those samples."""
        return self._read("shard", self.shard_path(span))

    def model(self) -> AnimalModel:
        """The model that the dataset carries."""
        return self._read("model", self.root / MODEL)

    def subject(self, number: int, small: bool = True) -> Subject:
        """A subject, with its textures at the size of uv-flow or, unless `small`, as they were rendered."""
        return self._read("subject" if small else "full subject", subject_path(self.root, number))

    def kind(self, number: int) -> str:
        """A subject's kind, without reading the rest of it."""
        self.admit(path := subject_path(self.root, number))
        with reading(path), open_file(path) as file:
            return str(file.attrs["kind"])

    def background(self, number: int) -> dict[str, Any]:
        """A background's entry, or just its id if that cannot be had."""
        try:
            entries = self._read("backgrounds", self.root / BACKGROUNDS)
        except GrevyError:
            entries = []
        return entries[number] if 0 <= number < len(entries) else {"id": number}


def _read_backgrounds(path: Path) -> list[dict[str, Any]]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[dict[str, Any]])
    except (OSError, msgspec.DecodeError) as error:
        raise GrevyError(f"Cannot read {path}: {error}") from error


def _refers_elsewhere(file: h5py.File) -> bool:
    """Whether it has links, virtual datasets or external storage, each of which HDF5 would follow to any path."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
    if any(kind != h5py.h5l.TYPE_HARD for _, kind in links):
        return True
    objects = (h5py.h5o.open(file.id, name) for name, _ in links)
    plans = (item.get_create_plist() for item in objects if isinstance(item, h5py.h5d.DatasetID))
    return any(plan.get_layout() == h5py.h5d.VIRTUAL or plan.get_external_count() for plan in plans)

"""The cache folder, and the notes kept there about files that were read before."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from typing import TypeVar

import msgspec
import pooch

T = TypeVar("T")

Stamp = tuple[int, int]
"""A file's size and modification time. Notes on a file hold while its stamp stays the same."""


def cache_folder() -> Path:
    """`GREVY_CACHE`, or else the user's cache folder on this system."""
    return Path(os.environ.get("GREVY_CACHE") or pooch.os_cache("grevy")).expanduser()


def stamp(path: str | Path) -> Stamp:
    status = os.stat(path)  # noqa: PTH116 (making a Path would cost more than the call, for each of 118,000 photos)
    return status.st_size, status.st_mtime_ns


def recall(subject: Path, kind: type[T]) -> T | None:
    """The note on the file or folder `subject`, if there is a sound one."""
    try:
        return msgspec.msgpack.decode(_note_file(subject).read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def remember(subject: Path, note: object) -> None:
    """Replace the note on `subject`. Notes only save time, so a cache that cannot be written is no error."""
    file = _note_file(subject)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch, file.name)
            draft.write_bytes(msgspec.msgpack.encode(note))
            draft.replace(file)


def _note_file(subject: Path) -> Path:
    return cache_folder() / "notes" / f"{hashlib.sha256(os.fsencode(subject.resolve())).hexdigest()[:32]}.msgpack"

"""A dataset's note of the files that are known to be whole, so that resuming need not read them all again.

It only saves time. A line that is lost or garbled, as when machines append at once, costs one reading of that file.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from grevy.dataset.format import CHECKED
from grevy.dataset.sealed import reading


def unchecked(root: Path, paths: Iterable[Path]) -> list[Path]:
    """Those of the dataset's files `paths` that are not noted, or have been changed or copied since."""
    noted = set()
    with suppress(OSError):
        noted = set((root / CHECKED).read_bytes().splitlines())
    return [path for path in paths if _line(path) not in noted]


def note_checked(root: Path, paths: Iterable[Path]) -> None:
    """Note that they are whole as they are now."""
    lines = b"".join(_line(path) + b"\n" for path in paths)
    with suppress(OSError), (root / CHECKED).open("ab") as note:
        note.write(lines)


def forget_checked(root: Path) -> None:
    """Have every file read again, because a disk can damage one without changing its size or times."""
    with suppress(OSError):
        (root / CHECKED).unlink()


def _line(path: Path) -> bytes:
    with reading(path):
        status = path.stat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()

"""Output folders that one long run holds at a time, and that a later one may resume."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from grevy.errors import GrevyError

LOCK = ".lock"
ELSEWHERE = "Choose another folder with --out."


def check_destination(root: Path, marker: str, kind: str) -> None:
    """Refuse a folder that plainly cannot be written, or that holds something else than a `kind`, which is known by
    its file `marker`. This changes nothing."""
    try:
        nearest = next(folder for folder in (root, *root.parents) if os.path.lexists(folder))
        if not nearest.is_dir():
            raise GrevyError(f"Cannot write to {root}: {nearest} is not a folder. {ELSEWHERE}")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise GrevyError(f"Cannot write to {root}: you have no permission to write in {nearest}. {ELSEWHERE}")
        if nearest == root and not (root / marker).exists():
            for entry in root.iterdir():
                # A run beside this one may just have started the folder.
                if not entry.name.startswith(".") and entry.name != "lost+found" and not (root / marker).exists():
                    raise GrevyError(f"{root} is not empty (it has {entry.name}) and is no {kind}. {ELSEWHERE}")
    except OSError as error:
        raise GrevyError(f"Cannot write to {root}: {error.strerror}. {ELSEWHERE}") from error


@contextmanager
def holding(root: Path, file: Path | None = None, what: str = "", seconds: float = 0) -> Iterator[None]:
    """Make the folder `root` if need be, and keep other runs out of it, or out of `what` the lock `file` stands for.
    One that is there is given so many `seconds` to leave."""
    lock = FileLock(file or root / LOCK, timeout=seconds)
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise GrevyError(f"Another run is writing {what}to {root}. Wait for it, or choose another --out.") from error
    except OSError as error:
        raise GrevyError(f"Cannot write to {root}: {error.strerror}. {ELSEWHERE}") from error
    try:
        yield
    finally:
        lock.release()

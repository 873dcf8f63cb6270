"""Keeping the runs on one dataset's folder out of each other's way, with no coordinator.

A run holds a lock for its part, and writes every file in a scratch folder of its own before moving it into place.
Workers can outlive a killed run. Once its scratch folder is gone, they can no longer add anything to the dataset.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from generator.options import WHOLE, Part
from grevy.errors import GrevyError
from grevy.folders import LOCK, holding

RUNS = ".runs"
GATE = ".gate"
GATE_SECONDS = 1800


def scratch_folder(root: Path, part: Part, run: str) -> Path:
    """That of the run with this id. It is made when there is something to write."""
    return root / RUNS / f"{part.number}-of-{part.count}.{run}"


@contextmanager
def claiming(root: Path, part: Part, held: ExitStack) -> Iterator[None]:
    """Hold `part` until `held` closes, and shut out earlier runs that might write its samples. While the block lasts,
    no other run starts or ends."""
    with _gate(root):
        own = ExitStack()
        own.enter_context(holding(root, _lock(root, part), "" if part == WHOLE else f"part {part} "))
        held.callback(_release, root, part, own)
        rivals = {other for other in _parts(root) if other.count != part.count}
        if running := _running(root, rivals):
            what = "all" if running == WHOLE else f"part {running}"
            raise GrevyError(
                f"Another run is writing {what} of {root}. Only parts of the same N can run side by side. Wait for it."
            )
        _clear(root, rivals | {part})
        yield


def require_alone(root: Path, part: Part) -> None:
    """Before the counts change, since those decide which samples a part has. Call it while `claiming`."""
    others = _parts(root) - {part}
    if running := _running(root, others):
        raise GrevyError(
            f"Another run is writing part {running} of {root}, with another --subjects or --per-subject. Wait for it."
        )
    _clear(root, others)


def _gate(root: Path) -> AbstractContextManager[None]:
    """Looking at a lock takes it for a moment, so locks are only touched by the run that holds this one."""
    return holding(root, root / GATE, seconds=GATE_SECONDS)


def _lock(root: Path, part: Part) -> Path:
    return root / LOCK if part == WHOLE else scratch_folder(root, part, "lock")


def _release(root: Path, part: Part, own: ExitStack) -> None:
    with own, suppress(GrevyError, OSError), _gate(root):
        _clear(root, {part})
        own.close()
        if part != WHOLE:
            _lock(root, part).unlink(missing_ok=True)
        (root / RUNS).rmdir()


def _entries(root: Path) -> list[tuple[Part, Path]]:
    names = ((re.match(r"(\d+)-of-(\d+)\.", path.name), path) for path in (root / RUNS).glob("*"))
    return [(Part(int(name[1]), int(name[2])), path) for name, path in names if name]


def _parts(root: Path) -> set[Part]:
    """All that may be running."""
    return {WHOLE} | {part for part, _ in _entries(root)}


def _running(root: Path, parts: set[Part]) -> Part | None:
    """One of them that is. The locks that killed runs have left are deleted on the way."""
    for part in sorted(parts):
        try:
            with FileLock(lock := _lock(root, part), timeout=0):
                pass
        except Timeout:
            return part
        if part != WHOLE:
            lock.unlink(missing_ok=True)
    return None


def _clear(root: Path, parts: set[Part]) -> None:
    for part, path in _entries(root):
        if part in parts and path.is_dir():
            # Deleting takes a while, in which a worker could add a file. Renaming shuts it out at once.
            shutil.rmtree(path.rename(scratch_folder(root, part, os.urandom(8).hex())), ignore_errors=True)

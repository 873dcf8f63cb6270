"""An output folder that gets all of its files or none."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grevy.errors import GrevyError
from grevy.files import PARTIAL

UNFINISHED = f"unfinished{PARTIAL}"


@contextmanager
def filling(out: Path) -> Iterator[Path]:
    """Give a folder to write to, whose content moves to the new or empty folder `out` if the block ends well.

    It lies inside `out`, since `out` may be a mount point or the only place that can be written.
    """
    stage = out / UNFINISHED
    try:
        _check(out)
        made = [folder for folder in (out, *out.parents) if not folder.exists()]
        try:
            stage.mkdir(parents=True)  # of two exports that start at once, one fails here
            try:
                yield stage
                for entry in list(stage.iterdir()):
                    entry.rename(out / entry.name)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
        finally:
            with suppress(OSError):  # only an empty folder can be removed
                for folder in made:
                    folder.rmdir()
    except OSError as error:
        cause = error.strerror or error
        raise GrevyError(f"Cannot write to {out}: {cause}. Put that right, or choose another --out.") from error


def _check(out: Path) -> None:
    if (out / UNFINISHED).exists():
        raise GrevyError(f"{out} is from a command that is running or was killed. Delete it, or choose another --out.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        state = "is not empty" if out.is_dir() else "is a file"
        raise GrevyError(f"{out} {state}, and nothing is overwritten. Give a new or empty folder as --out.")

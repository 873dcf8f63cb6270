"""Users' paths, and files that appear whole or not at all."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grevy.errors import GrevyError

PARTIAL = ".partial"
"""The suffix of a file that is still being written."""
WINDOWS_TRIES = 20


def user_path(path: str | os.PathLike[str]) -> Path:
    """`path` with a leading ~ expanded as a shell does: an unknown user's name stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def make_folder(path: Path) -> Path:
    """`path`, which is made if it is not there."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error
    return path


def _unwritable(path: Path, error: OSError) -> GrevyError:
    remedy = "Make room there, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
    return GrevyError(f"Cannot write {path}: {error.strerror}. {remedy} another place.")


@contextmanager
def publishing(path: Path, replace: bool = False, scratch: Path | None = None) -> Iterator[Path]:
    """Give a temporary path to write to, beside `path` or in the folder `scratch`, and then move that to `path`.
    Unless `replace`, a file that is already there stays."""
    temporary = (scratch or path.parent) / f".{path.name}.{os.urandom(4).hex()}{PARTIAL}"
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        _move(temporary, path, replace)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink(missing_ok=True)


def _move(temporary: Path, path: Path, replace: bool) -> None:
    """Windows refuses to replace a file for as long as another process has it open."""
    for tries_left in reversed(range(WINDOWS_TRIES if os.name == "nt" else 1)):
        try:
            if replace or not path.exists():
                temporary.replace(path)
            return
        except PermissionError:
            if not tries_left:
                raise
            time.sleep(0.1)


def publish(path: Path, content: bytes | memoryview, replace: bool = False, scratch: Path | None = None) -> None:
    """`publishing`, for content at hand."""
    with publishing(path, replace, scratch) as temporary:
        temporary.write_bytes(content)

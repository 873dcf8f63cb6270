"""Users' paths, and files that appear whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grevy.errors import GrevyError

PARTIAL = ".partial"
"""The suffix of a file that is still being written."""


def user_path(path: str | os.PathLike[str]) -> Path:
    """`path` with a leading ~ expanded as a shell does: an unknown user's name stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def publishing(path: Path, replace: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to, and then move that to `path`. Unless `replace`, a file that is already
    there stays."""
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if replace or not path.exists():
            temporary.replace(path)
    except OSError as error:
        remedy = "Make room there, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
        raise GrevyError(f"Cannot write {path}: {error.strerror}. {remedy} another place.") from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def publish(path: Path, content: bytes | memoryview, replace: bool = False) -> None:
    """`publishing`, for content at hand."""
    with publishing(path, replace) as temporary:
        temporary.write_bytes(content)

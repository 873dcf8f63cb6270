"""HDF5 files that carry their own checksum.

The first 512 bytes are HDF5's user block, which readers skip. Ours holds the SHA-256 of all that follows.
"""

import errno
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import h5py
import numpy as np
from isal import isal_zlib

from grevy import files
from grevy.dataset.format import FORMAT_VERSION
from grevy.errors import GrevyError

USER_BLOCK = 512
REPAIR = "Delete it if it is there, and run the command that made the dataset again to rebuild it."

Publish = Callable[[Path, memoryview], None]


def _seal(digest: str) -> bytes:
    return f"grevy sha256 {digest}\n".encode().ljust(USER_BLOCK, b"\0")


@contextmanager
def writing(path: Path, publish: Publish = files.publish) -> Iterator[h5py.File]:
    """An HDF5 file in memory, which is sealed and published at `path` if the block ends well."""
    memory = io.BytesIO()
    # Format 1.10 has checksums on its own structures, so damage there is an error and not a wrong answer.
    with h5py.File(memory, "w", userblock_size=USER_BLOCK, libver=("v110", "v110")) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        yield file
    content = memory.getbuffer()
    content[:USER_BLOCK] = _seal(hashlib.sha256(content[USER_BLOCK:]).hexdigest())
    publish(path, content)


def is_intact(path: Path) -> bool:
    """Whether the file's content matches its checksum."""
    with reading(path), path.open("rb") as file:
        return file.read(USER_BLOCK) == _seal(hashlib.file_digest(file, "sha256").hexdigest())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong while reading `path` into an error that names it."""
    try:
        yield
    except (OSError, KeyError, RuntimeError, ValueError, isal_zlib.error) as error:  # type: ignore[misc]
        if (number := getattr(error, "errno", None)) and number != errno.ENOENT:  # the system's trouble, not the file's
            raise GrevyError(f"Cannot read {path}: {os.strerror(number)}.") from error
        cause = f"is damaged ({error})" if path.exists() else "is missing"
        raise GrevyError(f"{path} {cause}. {REPAIR}") from error


def open_file(path: Path) -> h5py.File:
    """Open for reading. Each row is read once, so caches would only cost memory."""
    file = h5py.File(path, "r", rdcc_nbytes=0)
    # HDF5 keeps images, which vary in length, in its metadata cache, and lets that grow to 32 MB a file.
    cache = file.id.get_mdc_config()
    cache.set_initial_size = True
    cache.min_size = cache.initial_size = cache.max_size = 2**17
    file.id.set_mdc_config(cache)
    return file


def pack(row: np.ndarray) -> bytes:
    """One row as HDF5's standard shuffle and gzip filters would store it, several times faster."""
    planes = np.ascontiguousarray(row).reshape(-1, 1).view(np.uint8).T
    return isal_zlib.compress(np.ascontiguousarray(planes).data, 1)


def unpack(array: h5py.Dataset, row: int) -> np.ndarray:
    """`array[row]`, of an array that `write_packed` stored, several times faster."""
    shape, dtype = array.shape[1:], array.dtype
    chunk = array.id.read_direct_chunk((row, *(0 for _ in shape)))[1]
    planes = np.frombuffer(isal_zlib.decompress(chunk), np.uint8).reshape(dtype.itemsize, 1, -1)
    return cv2.merge(list(planes)).view(dtype).reshape(shape)


def write_packed(group: h5py.Group, name: str, rows: list[bytes], shape: tuple[int, ...], dtype: str) -> h5py.Dataset:
    """Store rows of `shape` that `pack` has compressed."""
    array = group.create_dataset(
        name, (len(rows), *shape), dtype, chunks=(1, *shape), compression="gzip", shuffle=np.dtype(dtype).itemsize > 1
    )
    for i, row in enumerate(rows):
        array.id.write_direct_chunk((i, *(0 for _ in shape)), row)
    return array

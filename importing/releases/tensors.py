"""Files that `torch.save` wrote, read without torch."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from importing.releases.pickles import MOST_BYTES, Note, content_of, is_shape, unpickle

_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {"Double": "<f8", "Float": "<f4", "Int": "<i4", "Long": "<i8"}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """The tensors of a saved dict, in torch's first format or in its zip format."""
    content, types = content_of(path), {}

    def stored(identity: list[Any]) -> str:
        types[identity[2]] = np.dtype(_TYPES[identity[1].kind])
        return identity[2]

    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES >> 20} MiB")
            folder = archive.namelist()[0].split("/")[0]
            table = unpickle(io.BytesIO(archive.read(f"{folder}/data.pkl")), stored)
            data = {key: archive.read(f"{folder}/data/{key}") for key in types}
    else:
        if unpickle(stream := io.BytesIO(content)) != _MAGIC:
            raise ValueError("torch did not write it")
        _version, _machine, table, keys = (unpickle(stream, stored) for _ in range(4))
        data = {key: stream.read(int.from_bytes(stream.read(8), "little") * types[key].itemsize) for key in keys}
    notes = {name: note for name, note in table.items() if isinstance(note, Note) and note.kind == "tensor"}
    storages = {key: np.frombuffer(data[key], types[key]) for key in types}
    return {name: _tensor(storages[note.arguments[0]], *note.arguments[1:4]) for name, note in notes.items()}


def _tensor(storage: np.ndarray, offset: Any, shape: Any, strides: Any) -> np.ndarray:
    if not (is_shape([offset]) and is_shape(shape) and is_shape(strides)) or math.prod(shape) > len(storage):
        raise ValueError("a tensor claims a size that its data do not have")
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [n * size for n in strides])  # it checks the bounds

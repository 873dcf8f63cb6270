"""A mesh's faces and edges, worked out once for each mesh and device."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from grevy.errors import GrevyError
from grevy.geometry.mesh import directed_edges

_FETCHED = WeakIdKeyDictionary()
"""The version and the content of each tensor of faces on a GPU, for as long as it lives."""


class Topology(NamedTuple):
    """What does not change when the vertices move."""

    faces: Tensor
    """(F, 3) int32, as the rasteriser reads them."""
    corners: Tensor
    """(3, F) the same as int64, as torch's indexing reads them."""
    edges: Tensor
    """(2, E) each edge's two vertices."""
    face_edges: Tensor
    """(3, F) each face's edges."""
    along: Tensor
    """(3, F) 1 where the face runs along that edge from its first vertex to its second, otherwise -1."""


def topology_of(faces: Tensor, count: int, device: torch.device) -> Topology:
    """The topology of (F, 3) `faces` over `count` vertices."""
    if faces.ndim != 2 or faces.shape[1] != 3 or faces.is_floating_point():
        raise GrevyError(f"faces must be (F, 3) integers, not {tuple(faces.shape)} of {faces.dtype}.")
    return _topology(_content(faces), count, device)


def _content(faces: Tensor) -> bytes:
    """A copy from a GPU waits for it, so that is made again only after the tensor has been written to."""
    # NumPy can write to a CPU's tensor without raising its version, and tensors of inference mode have none.
    version = None if faces.is_cpu or faces.is_inference() else faces._version
    known, content = _FETCHED.get(faces, (None, b""))
    if version is None or version != known:
        content = faces.to("cpu", torch.int32).numpy().tobytes()
        if version is not None:
            _FETCHED[faces] = version, content
    return content


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # what is cached may serve autograd later
def _topology(content: bytes, count: int, device: torch.device) -> Topology:
    faces = np.frombuffer(content, np.int32).reshape(-1, 3)
    if len(faces) and not 0 <= faces.min() <= faces.max() < count:
        raise GrevyError(f"faces name vertices {faces.min()} to {faces.max()}, but there are {count}, counted from 0.")
    start, end = directed_edges(faces).astype(np.int64).T
    keys, face_edges = np.unique(np.minimum(start, end) * count + np.maximum(start, end), return_inverse=True)
    along = np.where(start < end, 1, -1).astype(np.float32)
    edges = np.stack(np.divmod(keys, count))
    arrays = faces, faces.T.astype(np.int64), edges, face_edges.reshape(-1, 3).T, along.reshape(-1, 3).T
    return Topology(*(torch.from_numpy(array.copy()).to(device) for array in arrays))

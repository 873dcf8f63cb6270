"""Batches of meshes on the screen: where their vertices fall, and which face each pixel sees."""

import os
import shutil
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grevy.geometry.rasteriser import rasterise

NEAREST = 1e-4
"""Metres. A face with a corner that is nearer than this, or behind the camera, is not drawn."""
FARTHEST_OUT = 1e7
"""Pixels. Nor is one with a corner this far outside the image, where float32 cannot tell one pixel from the next."""


class Seen(NamedTuple):
    """(N, H, W) maps. Where no face covers the pixel's centre, `face` is -1 and `nearness`, 1 / depth, is 0."""

    face: Tensor
    nearness: Tensor


def screen_points(vertices: Tensor, K: Tensor, border: int = 0) -> Tensor:
    """(3, N, V) column, row and nearness of (N, V, 3) `vertices`, in an image that has grown by `border` pixels on
    every side. What cannot be drawn is NaN, and passes no gradient."""
    dtype = torch.promote_types(vertices.dtype, torch.float32)
    planes, K = vertices.to(dtype).permute(2, 0, 1).contiguous(), K.to(dtype)
    usable = (planes[2] > NEAREST) & (planes.detach().sum(0).abs() < torch.inf)
    x, y, z = planes.where(usable, 1)
    # No matrix product: autocast and TF32 would round it to a good part of a pixel.
    across, down, centre = K[:, :2, :, None].permute(2, 1, 0, 3)
    nearness = 1 / z
    pixels = across * (x * nearness) + down * (y * nearness) + (centre + border)
    usable = usable & (pixels.detach().abs().sum(0) < FARTHEST_OUT)
    return torch.cat([pixels, nearness[None]]).where(usable, torch.nan)


def see(points: Tensor, faces: Tensor, shape: tuple[int, int], cull: bool) -> Seen:
    """Rasterise (F, 3) int32 `faces` at each of the N sets of (3, N, V) `points`."""
    points = points.detach().permute(1, 2, 0)
    if points.is_cuda and triton_runs():
        from grevy.differentiable.triton_rasteriser import rasterise_with_triton

        with torch.cuda.device(points.device):
            return Seen(*rasterise_with_triton(points, faces, shape, cull))
    face, nearness = np.empty((len(points), *shape), np.int32), np.empty((len(points), *shape), np.float32)
    triangles = faces.cpu().numpy()
    for n, one in enumerate(points.cpu().numpy()):
        face[n], nearness[n] = rasterise(one, triangles, shape, cull)
    return Seen(torch.from_numpy(face).to(points.device), torch.from_numpy(nearness).to(points.device))


@cache
def triton_runs() -> bool:
    """Torch for Windows comes without Triton. And Triton builds its launcher with the system's C compiler and Python's
    headers, which Debian and Ubuntu keep in a package of their own."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    header = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")
    return bool(find_spec("triton") and compiler and header.is_file())


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[:, index]` of (C, M) values. On a CPU it is several times faster, and so is its gradient."""
    return values.gather(1, index.flatten().expand(len(values), -1)).view(len(values), *index.shape)

"""The twin of `grevy.geometry.rasteriser` for GPUs. It does the same sums, so that it covers the same pixels."""

import torch
import triton
import triton.language as tl
from torch import Tensor

FACES, LANES = 32, 8
"""A program draws this many faces, and this many pixels of each at a time. Most faces span only a few."""
LAST_FACE = 2**31 - 1
OPTIONS = {"enable_fp_fusion": False}
"""Fused multiply-adds might round a shared edge differently for its two faces, and leave a crack."""


def rasterise_with_triton(
    points: Tensor, faces: Tensor, shape: tuple[int, int], cull: bool, block: int = FACES
) -> tuple[Tensor, Tensor]:
    """(N, H, W) face and nearness, for (N, V, 3) `points` and (F, 3) int32 `faces`, as `rasterise` has them."""
    # A key holds the bits of a positive float32, which sort as it does, and under them the face, counted backwards.
    # So the greatest key is the nearest face, or the first of equals, whatever the order of drawing.
    keys = torch.zeros((len(points), *shape), dtype=torch.int64, device=points.device)
    programs = len(points) * triton.cdiv(len(faces), block)
    if programs:
        sizes = points.shape[1], len(faces), *shape
        scan[(programs,)](
            points.contiguous(), faces.contiguous(), keys, *sizes, CULL=cull, FACES=block, LANES=LANES, **OPTIONS
        )
    face = torch.where(keys > 0, LAST_FACE - (keys & LAST_FACE), -1)
    return face.int(), (keys >> 32).int().view(torch.float32)


@triton.jit
def _corner(points, vertex, there):  # type: ignore[no-untyped-def]
    x = tl.load(points + 3 * vertex, mask=there, other=0).to(tl.float64)
    y = tl.load(points + 3 * vertex + 1, mask=there, other=0).to(tl.float64)
    w = tl.load(points + 3 * vertex + 2, mask=there, other=0).to(tl.float64)
    return x, y, w


@triton.jit
def _upper_first(x0, y0, x1, y1):  # type: ignore[no-untyped-def]
    swap = y0 > y1
    return tl.where(swap, x1, x0), tl.where(swap, y1, y0), tl.where(swap, x0, x1), tl.where(swap, y0, y1)


@triton.jit
def _first_pixel(x, size, drawn):  # type: ignore[no-untyped-def]
    return tl.ceil(tl.minimum(tl.maximum(tl.where(drawn, x, 0), 0), size)).to(tl.int32)


@triton.jit(do_not_specialize=["vertex_count", "face_count", "height", "width"])
def scan(  # type: ignore[no-untyped-def]
    points, faces, keys, vertex_count, face_count, height, width,
    CULL: tl.constexpr, FACES: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Walk the bounding boxes of a block of one image's faces, and keep each pixel's greatest key."""
    blocks = tl.cdiv(face_count, FACES)
    image = (tl.program_id(0) // blocks).to(tl.int64)
    points += image * vertex_count * 3
    keys += image * height * width
    face = (tl.program_id(0) % blocks * FACES + tl.arange(0, FACES))[:, None]
    there = face < face_count
    x0, y0, w0 = _corner(points, tl.load(faces + 3 * face, mask=there, other=0), there)
    x1, y1, w1 = _corner(points, tl.load(faces + 3 * face + 1, mask=there, other=0), there)
    x2, y2, w2 = _corner(points, tl.load(faces + 3 * face + 2, mask=there, other=0), there)

    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    drawn = area < 0
    if not CULL:
        drawn = drawn | (area > 0)
    per_column = ((w1 - w0) * (y2 - y0) - (w2 - w0) * (y1 - y0)) / area
    per_row = ((w2 - w0) * (x1 - x0) - (w1 - w0) * (x2 - x0)) / area
    at_origin = w0 - per_column * x0 - per_row * y0
    x0, y0, x1, y1 = _upper_first(x0, y0, x1, y1)
    x1, y1, x2, y2 = _upper_first(x1, y1, x2, y2)
    x0, y0, x1, y1 = _upper_first(x0, y0, x1, y1)
    long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)

    top = _first_pixel(y0, height, drawn)
    left = _first_pixel(tl.minimum(tl.minimum(x0, x1), x2), width, drawn)
    columns = _first_pixel(tl.maximum(tl.maximum(x0, x1), x2), width, drawn) - left
    box = (_first_pixel(y2, height, drawn) - top) * columns
    columns = tl.maximum(columns, 1)
    backwards = (2147483647 - face).to(tl.int64)

    largest = tl.max(box)
    done = largest * 0
    while done < largest:
        i = done + tl.arange(0, LANES)[None, :]
        row, column = top + i // columns, left + i % columns
        x, y = column.to(tl.float64), row.to(tl.float64)
        p = x0 + (y - y0) * long
        q = tl.where(y < y1, x0 + (y - y0) * upper, x1 + (y - y1) * lower)
        w = (at_origin + per_row * y + per_column * x).to(tl.float32)
        inside = (i < box) & (x >= tl.minimum(p, q)) & (x < tl.maximum(p, q)) & (w > 0)
        key = (w.to(tl.int32, bitcast=True).to(tl.int64) << 32) | backwards
        tl.atomic_max(keys + (row * width + column), key, mask=inside, sem="relaxed")
        done += LANES

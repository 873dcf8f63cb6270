"""Where contours pass between pixel centres. That is all that antialiasing needs, and it gives edges their gradient.

A contour is an edge of the mesh at which the surface ends, as the camera sees it: a fold, or the rim of an open mesh.
Most faces are smaller than a pixel, so a contour seldom belongs to a face that a pixel sees, and is sought in the mesh.
Pixels are numbered through the whole batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from grevy.differentiable.screen import Seen, pick
from grevy.differentiable.topology import Topology

FASTEST = 3.0
"""A contour that grazes a line runs along it at any speed. Its gradient allows this many times the contour's own."""
_REACH_BITS = 24


class Crossings(NamedTuple):
    """M places where a visible contour passes between two neighbouring pixel centres. Each field is (M,)."""

    inner: Tensor
    """The pixel that sees the surface which ends there."""
    outer: Tensor
    """The pixel that sees past it."""
    cut: Tensor
    """The one of the two whose square the contour cuts."""
    excess: Tensor
    """How far the surface reaches past the border between them, from -0.5 to 0.5 pixels. It has gradients."""
    on_outline: Tensor
    """Whether `outer` sees nothing."""


def find_crossings(points: Tensor, topology: Topology, seen: Seen, cull: bool, occlusions: bool) -> Crossings:
    """The crossings of the outline, and with `occlusions` also those before other parts of the mesh."""
    flat, (_, height, width) = points.flatten(1), seen.face.shape
    with torch.no_grad():
        image, ends, side = _contours(points, topology, cull)
        edge, axis, line = _lines_crossed(pick(flat[:2], ends), height, width)
        ends = pick(ends, edge)
        position, nearness, squareness = _crossing(flat, ends, axis, line)

        # The rasteriser gives a pixel centre that lies on an edge to what comes after the edge.
        after, step = position.ceil().long(), 1 + axis * (width - 1)
        within = (after > 0) & (after < width + axis * (height - width))
        pixel = image[edge] * (height * width) + line * (width + 1 - step) + after * step
        ahead = (side[edge] * squareness * (2 * axis - 1) > 0).long()  # 1 where the surface comes after the edge
        inner, outer = (pixel - (1 - ahead) * step) * within, (pixel - ahead * step) * within
        origin, outwards = after - 1 + ahead, 1 - 2 * ahead

        before, behind = seen.nearness.take(inner), seen.nearness.take(outer)
        shows = (before > behind) & ((nearness > behind) if occlusions else (behind == 0))
        if occlusions:
            shows &= seen.face.take(inner) != seen.face.take(outer)
        kept = shows.nonzero()[:, 0]
        reach = (position[kept] - origin[kept]) * outwards[kept]
        kept = kept[_farthest((pixel * 2 + axis)[kept], reach)]
        inner, outer, axis, on_outline = inner[kept], outer[kept], axis[kept], behind[kept] == 0

    position, _, squareness = _crossing(flat, pick(ends, kept), axis, line[kept])
    position = position.detach() + (position - position.detach()) * (FASTEST * squareness.abs()).clamp(max=1)
    excess = (position - origin[kept]) * outwards[kept] - 0.5
    cut = torch.where(excess > 0, outer, inner)
    return Crossings(inner, outer, cut, excess * _on_main_axis(cut * 2 + on_outline, axis, excess.detach()), on_outline)


def _contours(points: Tensor, topology: Topology, cull: bool) -> tuple[Tensor, Tensor, Tensor]:
    """For C contour edges: (C,) image, (2, C) ends numbered through the batch, and (C,) side, which is positive where
    the surface lies to the right of one who follows the edge across the image."""
    _, count, size = points.shape
    (x0, y0), (x1, y1), (x2, y2) = (
        pick(points[:2].flatten(0, 1), corner).unflatten(0, (2, count)) for corner in topology.corners
    )
    turning = ((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)).nan_to_num().clamp(max=0 if cull else 1).sign()
    # Faces on opposite sides of an edge cancel, whatever their number and their winding.
    sides = turning.new_zeros(count, topology.edges.shape[1])
    for edges, along in zip(topology.face_edges, topology.along, strict=True):
        sides.scatter_add_(1, edges.expand(count, -1), turning * along)
    image, edge = sides.nonzero().T
    return image, pick(topology.edges, edge) + image * size, sides[image, edge]


def _lines_crossed(ends: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """Every row (axis 0) and column (axis 1) of pixel centres that an edge crosses, as (M,) edge, axis and line.
    `ends` is (2, 2, C): coordinate, end and edge."""
    x, y = ends.ceil()
    first, last = torch.cat([y.clamp(0, height), x.clamp(0, width)], dim=1).long()
    counts = (last - first).abs()
    run = torch.repeat_interleave(counts)
    line = torch.arange(len(run), device=run.device) + (torch.maximum(first, last) - counts.cumsum(0))[run]
    axis = (run >= ends.shape[2]).long()
    return run - axis * ends.shape[2], axis, line


def _crossing(points: Tensor, ends: Tensor, axis: Tensor, line: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(M,) each: how far along its line an edge crosses it, how near it is there, and the sine of their angle."""
    x, y, nearness = pick(points, ends)
    along, across = torch.where(axis == 0, x, y), torch.where(axis == 0, y, x)
    rise = across[1] - across[0]
    share = (line - across[0]) / rise
    sine = (rise / torch.hypot(rise, along[1] - along[0])).detach()
    return torch.lerp(along[0], along[1], share), torch.lerp(nearness[0], nearness[1], share), sine


def _farthest(pair: Tensor, reach: Tensor) -> Tensor:
    """Indices of the crossing of greatest `reach`, which is from 0 to 1, for each value of `pair`."""
    keys, order = ((pair << _REACH_BITS) + (reach * (2**_REACH_BITS - 1)).long()).sort(stable=True)
    pairs = keys >> _REACH_BITS
    return order[pairs.diff(append=pairs.new_full((1,), -1)) != 0]


def _on_main_axis(pixel: Tensor, axis: Tensor, excess: Tensor) -> Tensor:
    """(M,) whether each crossing lies on the axis along which contours cut more from its pixel.

    Rows and columns each account for the whole of a contour, so one of them must be left out. This choice takes the one
    that meets the contour more squarely, and both give the same value where it changes.
    """
    pixels, which = pixel.unique(return_inverse=True)
    cuts = excess.new_zeros(2 * len(pixels)).scatter_add_(0, 2 * which + axis, excess.abs() + 1e-6)
    return (cuts[1::2] > cuts[::2])[which] == axis

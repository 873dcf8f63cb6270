"""Silhouettes and textured images of batches of meshes."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from grevy.differentiable.contours import Crossings, find_crossings
from grevy.differentiable.screen import Seen, pick, screen_points, see
from grevy.differentiable.topology import Topology, topology_of
from grevy.errors import GrevyError

Size = int | tuple[int, int]


def rasterise_batch(vertices: Tensor, faces: Tensor, K: Tensor, size: Size, cull: bool = False) -> Seen:
    """Which face each pixel centre sees, and how near. It takes what `render_silhouette` takes, and has no gradient."""
    with torch.no_grad():
        return _draw(vertices, faces, K, size, cull, border=0)[2]


def render_silhouette(vertices: Tensor, faces: Tensor, K: Tensor, size: Size, cull: bool = False) -> Tensor:
    """(N, H, W) the share of each pixel that the mesh covers, with gradients to `vertices` and `K`.

    `vertices` is (N, V, 3) in the camera frame, `faces` (F, 3), `K` (N, 3, 3), and `size` a side or (H, W). `cull`
    skips faces that look away, which is faster and changes nothing for a closed mesh with outward normals.
    """
    points, topology, seen = _draw(vertices, faces, K, size, cull, border=1)
    return _coverage(seen, find_crossings(points, topology, seen, cull, occlusions=False))


def render_textured(
    vertices: Tensor,
    faces: Tensor,
    K: Tensor,
    size: Size,
    uv: Tensor,
    uv_faces: Tensor,
    texture: Tensor,
    background: Tensor | None = None,
    cull: bool = False,
) -> tuple[Tensor, Tensor]:
    """The unlit (N, C, H, W) image and the (N, H, W) silhouette, with gradients to every real-valued argument.

    `uv` is (U, 2), `uv_faces` (F, 3) rows of it, and `texture` (N, C, rows, columns). `background` broadcasts to the
    image; without one it is black. The rest is as in `render_silhouette`.
    """
    if texture.ndim != 4 or len(texture) != len(vertices) or not texture.is_floating_point():
        raise GrevyError(
            f"texture must be ({len(vertices)}, channels, rows, columns) floats, "
            f"not {tuple(texture.shape)} of {texture.dtype}."
        )
    if uv.shape[1:] != (2,) or uv_faces.shape != faces.shape:
        raise GrevyError(
            f"uv must be (U, 2) and uv_faces {tuple(faces.shape)}, not {tuple(uv.shape)} and {tuple(uv_faces.shape)}."
        )
    points, topology, seen = _draw(vertices, faces, K, size, cull, border=1)
    crossings = find_crossings(points, topology, seen, cull, occlusions=True)
    pixels = (seen.face.flatten() >= 0).nonzero()[:, 0]
    image, row, column = _unravel(pixels, seen.face.shape)
    face = seen.face.take(pixels).long()

    weights = _corner_weights(
        pick(points.flatten(1), pick(topology.corners, face) + image * points.shape[2]), row, column
    )
    corner_places = pick((2 * uv.T - 1).to(points.dtype), uv_faces.T.long())
    places = (pick(corner_places.flatten(0, 1), face).unflatten(0, (2, 3)) * weights).sum(1)
    colours = _sample(texture.to(points.dtype), places, image)

    picture, silhouette = _paint(colours, pixels, crossings, seen.face.shape), _coverage(seen, crossings)
    if background is not None:
        picture = picture.addcmul(1 - silhouette[:, None], background)
    return picture, silhouette


def _draw(
    vertices: Tensor, faces: Tensor, K: Tensor, size: Size, cull: bool, border: int
) -> tuple[Tensor, Topology, Seen]:
    """A `border` of one pixel gives the outermost pixels the neighbours that antialiasing needs."""
    height, width = size if isinstance(size, tuple | list) else (size, size)
    if vertices.ndim != 3 or vertices.shape[2] != 3 or K.shape != (len(vertices), 3, 3):
        raise GrevyError(
            f"vertices must be (N, V, 3) and K (N, 3, 3), not {tuple(vertices.shape)} and {tuple(K.shape)}. "
            "For one mesh, pass vertices[None] and K[None]."
        )
    if min(height, width) < 1:
        raise GrevyError(f"An image needs at least one pixel each way, not {size}.")
    topology = topology_of(faces, vertices.shape[1], vertices.device)
    points = screen_points(vertices, K, border)
    return points, topology, see(points, topology.faces, (height + 2 * border, width + 2 * border), cull)


def _coverage(seen: Seen, crossings: Crossings) -> Tensor:
    nearness = seen.nearness[:, 1:-1, 1:-1]
    covered = crossings.excess.new_empty(nearness.numel())
    covered.view(nearness.shape).copy_(nearness).sign_()
    return _add(covered, (crossings.excess * crossings.on_outline)[None], crossings.cut, seen.face.shape).squeeze(1)


def _add(images: Tensor, values: Tensor, pixels: Tensor, shape: torch.Size) -> Tensor:
    """Add (C, M) `values` to flat `images`, and return those as (N, C, H, W). The (M,) `pixels` are numbered in maps
    of `shape`, which have the border. Whole images are the main cost on a CPU, so none is copied."""
    count, channels, height, width = shape[0], len(values), shape[1] - 2, shape[2] - 2
    image, row, column = _unravel(pixels, shape)
    inner_row, inner_column = row.clamp(1, height), column.clamp(1, width)
    planes = torch.arange(channels, device=pixels.device)[:, None] * (height * width) - width - 1
    index = (image * (channels * height) + inner_row) * width + inner_column + planes
    images.scatter_add_(0, index.flatten(), (values * ((row == inner_row) & (column == inner_column))).flatten())
    return images.view(count, channels, height, width)


def _unravel(pixels: Tensor, shape: torch.Size) -> tuple[Tensor, Tensor, Tensor]:
    line = pixels.div(shape[2], rounding_mode="trunc")
    image = line.div(shape[1], rounding_mode="trunc")
    return image, line - image * shape[1], pixels - line * shape[2]


def _corner_weights(corners: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """(3, P) barycentric weights in space, from the (3, 3, P) column, row and nearness of each face's corners."""
    x, y, nearness = corners
    (x0, x1, x2), (y0, y1, y2) = x - column.to(x.dtype), y - row.to(y.dtype)
    weights = torch.stack([x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0]) * nearness
    total = weights.sum(0)
    return weights / total.masked_fill(total == 0, 1)


def _sample(texture: Tensor, places: Tensor, image: Tensor) -> Tensor:
    """(C, P) colours at (2, P) `places`, each in the texture that the ascending (P,) `image` names."""
    count, channels = texture.shape[:2]
    starts = torch.searchsorted(image, torch.arange(count + 1, device=image.device))
    most = int(starts.diff().max()) if len(image) else 1
    slots = torch.arange(len(image), device=image.device) + image * most - starts.take(image)
    # Each image's places fill one row of a grid. The rest of the row points outside the texture, and so costs little.
    limits = [1 - 1 / texture.shape[3], 1 - 1 / texture.shape[2]]
    places = torch.stack([along.clamp(-limit, limit) for along, limit in zip(places, limits, strict=True)])
    grid = places.new_full((2, count * most), 9).scatter_(1, slots.expand(2, -1), places)
    sampled = grid_sample(texture, grid.T.reshape(count, 1, most, 2), align_corners=False)
    return pick(sampled.transpose(0, 1).reshape(channels, -1), slots)


def _paint(colours: Tensor, pixels: Tensor, crossings: Crossings, shape: torch.Size) -> Tensor:
    """(N, C, H, W) over black, without the border, from the (C, P) `colours` of the ascending (P,) covered `pixels`."""
    channels, excess, on_outline = len(colours), crossings.excess, crossings.on_outline
    # An empty pixel has no colour to find, but then the difference counts for nothing.
    inner, outer = (torch.searchsorted(pixels, part).clamp(max=len(pixels) - 1) for part in crossings[:2])
    cut = torch.where(crossings.cut == crossings.inner, inner, outer)
    hidden = (pick(colours, inner) - pick(colours, outer)) * (excess * ~on_outline)
    colours = colours.scatter_add(1, cut.expand(channels, -1), hidden)

    values = torch.cat([colours, pick(colours, inner) * (excess * on_outline)], dim=1)
    black = colours.new_zeros(shape[0] * channels * (shape[1] - 2) * (shape[2] - 2))
    return _add(black, values, torch.cat([pixels, crossings.cut]), shape)

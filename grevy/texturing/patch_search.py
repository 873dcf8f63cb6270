"""The inner loops of `patches`: a disc on the surface, and the search for the known piece of coat that suits it."""

import math
from typing import NamedTuple

import numpy as np

from grevy.kernels import kernel

UNKNOWN, OTHER_PART = 70.0**2, 60.0**2
"""What a point of a patch costs, in squared grey levels, if its source is not known or is in another region."""
FAR, TURNED, PALER = 0.1, 0.25, 1.0
"""Shares by which the cost grows: for each radius to the source, for each squared radian that it is turned by; and
the weight of a difference in contrast, without which blurred sources would win."""


class Skin(NamedTuple):
    """The template folded along y = 0, in body lengths, at its N texels and F faces."""

    places: np.ndarray
    normals: np.ndarray
    face: np.ndarray
    cells: np.ndarray
    """(N, 2) column and row in the texture."""
    radii: np.ndarray
    """(F,) of a patch there."""
    centres: np.ndarray
    extents: np.ndarray
    """(F,) how far a face reaches from its centre."""
    slopes: np.ndarray
    """(F, 2, 3) texels by which a step along the face moves in the texture."""
    parts: np.ndarray
    """(S, S) the region of the body."""
    by_face: np.ndarray
    """(N,) the texels, sorted by face."""
    starts: np.ndarray
    """(F + 1,) where each face starts in `by_face`."""


@kernel(error_model="numpy")
def disc(skin: Skin, centre: int, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n,) texels of the patch round the texel `centre`, and their (n, 2) places along its (2, 3) `axes`."""
    middle, up, radius = skin.places[centre], skin.normals[centre], skin.radii[skin.face[centre]]
    members, places, count = np.empty(len(skin.face), np.int32), np.empty((len(skin.face), 2), np.float32), 0
    for f in range(len(skin.centres)):
        if _apart(skin.centres[f], middle) < radius + skin.extents[f]:
            for texel in skin.by_face[skin.starts[f] : skin.starts[f + 1]]:
                place = skin.places[texel]
                distance = _apart(place, middle)
                if distance < radius and _dot(skin.normals[texel], up) > 0.1:
                    u, v = _dot(place, axes[0]) - _dot(middle, axes[0]), _dot(place, axes[1]) - _dot(middle, axes[1])
                    unrolled = min(distance / (math.hypot(u, v) + 1e-9), 2.0)
                    members[count], places[count, 0], places[count, 1] = texel, u * unrolled, v * unrolled
                    count += 1
    return members[:count].copy(), places[:count].copy()


def placements(skin: Skin, centre: int, axes: np.ndarray, sources: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """(2 M, 8) ways to lay the patch on the texture: slid to each of M `sources` and then turned, or mirrored to there.

    Each is a (2, 3) affine map from the patch's places to the texture, the distance in radii, and the turn.
    """
    up, normals = skin.normals[centre], skin.normals[sources]
    step = skin.places[sources] - skin.places[centre]
    distance = np.linalg.norm(step, axis=1, keepdims=True)
    across, halfway = step / (distance + 1e-9), normals + up
    slid = axes[0] - halfway * (normals @ axes[0] / (1.001 + normals @ up))[:, None]
    first = np.stack([slid, axes[0] - 2 * across * (across @ axes[0])[:, None]])
    first -= normals * (first * normals).sum(axis=-1, keepdims=True)
    first /= np.linalg.norm(first, axis=-1, keepdims=True) + 1e-9
    second = np.cross(normals, first) * np.array([1, -1], np.float32)[:, None, None]
    maps = skin.slopes[skin.face[sources]] @ np.stack([first, second], axis=-1)
    ways = np.zeros((2, len(sources), 8), np.float32)
    ways[..., [0, 1, 3, 4]], ways[..., [2, 5]] = maps.reshape(2, -1, 4), skin.cells[sources]
    ways[..., 6], ways[..., 7] = distance[:, 0] / skin.radii[skin.face[centre]], turns
    return ways.reshape(-1, 8)


@kernel(error_model="numpy", fastmath=True)
def best_way(
    picture: np.ndarray, parts: np.ndarray, probes: np.ndarray, ways: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """The cheapest of the `ways`, of which each of the best few is first improved by the (M, 3) random `moves`.

    `picture` is (S, S, 4): colour, and the number of the island if the texel is known, else 0. `probes` is (P, 7):
    place, colour, weight and part.
    """
    costs, bound = np.empty(len(ways)), np.inf
    for i in range(len(ways)):
        costs[i] = _cost(picture, parts, probes, ways[i], 1.6 * bound)
        bound = min(bound, costs[i])
    best, lowest, tried = ways[0].copy(), np.inf, ways[0].copy()
    for _ in range(4):
        chosen = costs.argmin()
        way, cost = ways[chosen].copy(), costs[chosen]
        costs[chosen] = np.inf
        for x, y, turn in moves:
            tried[:] = way
            tried[2], tried[5] = way[2] + way[0] * x + way[1] * y, way[5] + way[3] * x + way[4] * y
            tried[7] = way[7] + turn
            found = _cost(picture, parts, probes, tried, cost)
            if found < cost:
                way[:], cost = tried, found
        if cost < lowest:
            best, lowest = way, cost
    return best


@kernel(error_model="numpy")
def copied(picture: np.ndarray, places: np.ndarray, way: np.ndarray) -> np.ndarray:
    """(n, 4) the colours that a `way` brings to (n, 2) `places`, and the share of each that is known."""
    a, b, c, d = _turned(way)
    found, island = np.zeros((len(places), 4), np.float32), _island(picture, way[2], way[5])
    for i, (u, v) in enumerate(places):
        x, y = way[2] + a * u + b * v, way[5] + c * u + d * v
        for row in range(math.floor(y), math.floor(y) + 2):
            for column in range(math.floor(x), math.floor(x) + 2):
                if island and _island(picture, column, row) == island:
                    weight = (1 - abs(x - column)) * (1 - abs(y - row))
                    found[i, 3] += weight
                    for k in range(3):
                        found[i, k] += weight * picture[row, column, k]
        for k in range(3):
            found[i, k] /= max(found[i, 3], 1e-9)
    return found


@kernel(error_model="numpy", fastmath=True)
def _cost(picture: np.ndarray, parts: np.ndarray, probes: np.ndarray, way: np.ndarray, bound: float) -> float:
    """The probes' weights sum to 1. A cost that passes `bound` comes back as infinite."""
    island, size = _island(picture, way[2], way[5]), len(picture)
    if not island:
        return 1e30
    a, b, c, d = _turned(way)
    factor, total, left, top = 1 + FAR * way[6] + TURNED * way[7] ** 2, 12.0**2, way[2] + 0.5, way[5] + 0.5
    seen = theirs = theirs_squared = ours = ours_squared = 1e-9
    for i in range(len(probes)):
        u, v, weight = probes[i, 0], probes[i, 1], probes[i, 5]
        column = np.uint32(min(max(left + a * u + b * v, 0), size - 1))
        row = np.uint32(min(max(top + c * u + d * v, 0), size - 1))
        if picture[row, column, 3] != island:
            total += UNKNOWN * (weight + 1 / len(probes))
        else:
            for k in range(3):
                total += weight / 3 * (picture[row, column, k] - probes[i, 2 + k]) ** 2
            total += OTHER_PART / len(probes) * (parts[row, column] != probes[i, 6])
            green, wanted = np.float32(picture[row, column, 1]), probes[i, 3]
            seen, theirs, ours = seen + weight, theirs + weight * green, ours + weight * wanted
            theirs_squared, ours_squared = theirs_squared + weight * green**2, ours_squared + weight * wanted**2
        if total * factor > bound:
            return 1e30
    spread = math.sqrt(max(theirs_squared / seen - (theirs / seen) ** 2, 0))
    wanted = math.sqrt(max(ours_squared / seen - (ours / seen) ** 2, 0))
    return (total + PALER * max(wanted - spread, 0) ** 2) * factor


@kernel(error_model="numpy")
def _island(picture: np.ndarray, x: float, y: float) -> float:
    return picture[int(y + 0.5), int(x + 0.5), 3] if min(x, y) >= 0 and max(x, y) <= len(picture) - 1 else 0


@kernel(error_model="numpy")
def _turned(way: np.ndarray) -> tuple[float, float, float, float]:
    cos, sin = math.cos(way[7]), math.sin(way[7])
    return (
        way[0] * cos + way[1] * sin,
        way[1] * cos - way[0] * sin,
        way[3] * cos + way[4] * sin,
        way[4] * cos - way[3] * sin,
    )


@kernel(error_model="numpy")
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(error_model="numpy")
def _apart(a: np.ndarray, b: np.ndarray) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)

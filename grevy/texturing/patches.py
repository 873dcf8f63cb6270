"""Continuing a coat's pattern over what no photo shows, with patches copied from what they do show.

Patches are discs on the surface, laid from the edge of the known region inwards. Each is the piece of known coat, near
by and about equally turned, that agrees best with what is already there. The body is folded along its plane of
symmetry, so a patch covers both sides, and patterns meet on the midline as they do on animals.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from grevy.curves import smoothstep
from grevy.geometry.mesh import normalised, vertex_normals
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.thickness import thickness
from grevy.texturing.filling import padded
from grevy.texturing.patch_search import Skin, best_way, copied, disc, placements

RADII = (0.016, 0.05)
"""Of a patch, in body lengths. Between them it follows the thickness of the part."""

PROBES, CANDIDATES, MOVES, PASSES = 110, 220, 50, 1
"""For each patch: the points that are compared, the sources that are tried and the steps that improve the best of them;
and how often it is chosen again once it has neighbours all round."""

DECISION = 7
"""How strongly, where overlapping patches differ, the lighter or the darker one wins instead of their grey mean."""


class _Patch(NamedTuple):
    """As `disc`, `best_way` and `copied` give them. The weights fall towards the rim."""

    centre: int
    axes: np.ndarray
    members: np.ndarray
    places: np.ndarray
    way: np.ndarray
    colours: np.ndarray
    weights: np.ndarray


def patched(model: AnimalModel, size: int, colours: np.ndarray, trust: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """The atlas's (N, 3) `colours` where their (N,) `trust` is high, and patches of those elsewhere. The `fallback`
    colours serve where no patch does."""
    known = smoothstep(0.15, 0.95, trust).astype(np.float32)
    stride = max(len(trust) // 40_000, 1)
    sources, wanted = np.flatnonzero(known > 0.9)[::stride], np.flatnonzero(known < 0.5)[::stride]
    if len(sources) < 50 or not len(wanted):
        return fallback
    quilt = _Quilt(model, size, colours, known, sources)
    patches = []
    for centre in wanted[
        KDTree(quilt.lifted(sources)).query(quilt.lifted(wanted), eps=0.2)[0].argsort(kind="stable")
    ].tolist():
        if quilt.sums[centre, 3] < 0.3:
            patches.append(quilt.lay(centre))
    for _ in range(PASSES):
        patches = [quilt.lay(patch.centre, patch) for patch in patches]
    return quilt.composed(patches, fallback)


class _Quilt:
    """The patches laid so far. `known` is (N,) from 0 to 1, and `sources` are texels that patches may come from."""

    def __init__(self, model: AnimalModel, size: int, colours: np.ndarray, known: np.ndarray, sources: np.ndarray):
        self.model, self.skin, mask = model, _skin(model, size), atlas(model, size).mask
        self.colours, self.known, self.sources = colours, known, sources
        islands = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1][mask]
        self.picture = np.zeros((size, size, 4), np.uint8)
        self.picture[mask] = np.column_stack([np.rint(colours), (islands % 255 + 1) * (known > 0.5)])
        self.parts = self.skin.parts[mask]
        self.sums = np.zeros((len(colours), 4), np.float32)
        """The patches' weighted colours, and their weights."""
        self.rng = np.random.default_rng(0)

    def lifted(self, texels: np.ndarray) -> np.ndarray:
        """A little above the skin, which keeps the two sides of an ear apart."""
        return self.skin.places[texels] + 0.01 * self.skin.normals[texels]

    def lay(self, centre: int, earlier: _Patch | None = None) -> _Patch:
        """Add the best patch round the texel `centre`, in place of the `earlier` one."""
        skin, rng = self.skin, self.rng
        radius = skin.radii[skin.face[centre]]
        if earlier:
            axes, members, places = earlier[1:4]
            self._add(earlier, -1)
        else:
            up = skin.normals[centre]
            first = normalised(np.cross(up, np.eye(3, dtype=np.float32)[np.abs(up).argmin()])[None])[0]
            axes = np.stack([first, np.cross(up, first)])
            members, places = disc(skin, centre, axes)
        # Near sources are likelier, but a wide hole has none that are near.
        few = self.sources[rng.integers(len(self.sources), size=8 * CANDIDATES)]
        distances = np.square(skin.places[few] - skin.places[centre]).sum(axis=1)
        chosen = few[np.argpartition(distances * rng.exponential(size=len(few)), CANDIDATES)[:CANDIDATES]]
        ways = placements(skin, centre, axes, chosen, rng.normal(0, 0.3, (2, CANDIDATES)))
        moves = rng.normal(size=(MOVES, 3)) * np.geomspace(0.25, 0.015, MOVES)[:, None] * (radius, radius, 1)
        ways = np.vstack([earlier.way, ways]) if earlier else ways
        way = best_way(self.picture, skin.parts, self._probes(members, places), ways, moves)
        found = copied(self.picture, places, way)
        falloff = np.square(1 - np.square(places / radius).sum(axis=1).clip(max=0.999))
        patch = _Patch(centre, axes, members, places, way, found[:, :3], falloff * (found[:, 3] > 0.3))
        self._add(patch, 1)
        return patch

    def _add(self, patch: _Patch, sign: int) -> None:
        weights = sign * patch.weights[:, None]
        self.sums[patch.members] += np.hstack([patch.colours * weights, weights])

    def _probes(self, members: np.ndarray, places: np.ndarray) -> np.ndarray:
        rows = self.rng.integers(len(members), size=PROBES)
        texels = members[rows]
        known, laid = self.known[texels, None], self.sums[texels]
        filled = (1 - known) * 0.6 * smoothstep(0.001, 0.15, laid[:, 3:])
        weights = known + filled + 1e-9
        colours = (known * self.colours[texels] + filled * laid[:, :3] / np.maximum(laid[:, 3:], 1e-3)) / weights
        return np.column_stack([places[rows], colours, weights / weights.sum(), self.parts[texels]]).astype(np.float32)

    def composed(self, patches: list[_Patch], fallback: np.ndarray) -> np.ndarray:
        """(N, 3). Where patches overlap, a blend of them and of the known colours says whether a texel is light or
        dark, and those that agree with it give the colour. So stripes bend to meet each other, and do not fade."""
        colours, known, size, laid = self.colours, self.known, len(self.picture), self.sums[:, 3].clip(1e-6)
        grey = known * colours[:, 1] + (1 - known) * np.where(laid > 1e-4, self.sums[:, 1] / laid, fallback[:, 1])
        picture = padded(self.model, size, grey.astype(np.float32))
        fine, coarse = (cv2.GaussianBlur(picture, (0, 0), size * reach) for reach in (0.0015, 0.012))
        leaning = DECISION / 255 * np.tanh((fine - coarse)[atlas(self.model, size).mask] / 12)
        sums = np.zeros((len(colours), 4), np.float32)
        for patch in patches:
            weights = patch.weights**2 * np.exp(leaning[patch.members] * (patch.colours[:, 1] - 128))
            sums[patch.members] += np.column_stack([patch.colours * weights[:, None], weights])
        share = smoothstep(0, 1e-8, sums[:, 3:])
        fill = share * sums[:, :3] / np.maximum(sums[:, 3:], 1e-30) + (1 - share) * fallback
        odds = known * np.exp(leaning * (colours[:, 1] - fill[:, 1]))
        return fill + (odds / (odds + (1 - known)))[:, None] * (colours - fill)


@lru_cache(maxsize=1)
def _skin(model: AnimalModel, size: int) -> Skin:
    texels, template = atlas(model, size), model.template / np.float32(model.length)
    fold = np.where(template[model.faces, 1].mean(axis=1, keepdims=True) < 0, [1, -1, 1], 1).astype(np.float32)
    corners = template[model.faces] * fold[:, None]
    normals = normalised(texels.sample(vertex_normals(template, model.faces))) * fold[texels.face]
    uv = model.uv[model.uv_faces] * size
    slopes = (uv[:, 1:] - uv[:, :1]).transpose(0, 2, 1) @ np.linalg.pinv(corners[:, 1:] - corners[:, :1]).transpose(
        0, 2, 1
    )
    centres = corners.mean(axis=1)
    # Regions are the parts, cut up by the model's attributes, such as where the hooves are. Both sides have the left's.
    marked = (field[model.faces].mean(axis=1) > 0.5 for field in model.attributes.values())
    regions = np.unique(np.column_stack([model.face_parts, *marked]), axis=0, return_inverse=True)[1].ravel()
    left = np.flatnonzero(fold[:, 1] > 0)
    parts = regions[left[KDTree(centres[left]).query(centres)[1]]]
    by_face = texels.face.argsort(kind="stable")
    part_map = np.full((size, size), -1, np.int16)
    part_map[texels.mask] = parts[texels.face]
    return Skin(
        places=texels.sample(template) * fold[texels.face],
        normals=normals.astype(np.float32),
        face=texels.face,
        cells=np.ascontiguousarray(np.argwhere(texels.mask)[:, ::-1], np.float32),
        radii=np.clip(0.42 * thickness(model)[model.faces].mean(axis=1) / model.length, *RADII).astype(np.float32),
        centres=centres,
        extents=np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1),
        slopes=np.ascontiguousarray(slopes, np.float32),
        parts=part_map,
        by_face=by_face,
        starts=np.searchsorted(texels.face[by_face], np.arange(len(model.faces) + 1)),
    )

"""Photo-consistency: where two photos show the same piece of skin, they should show the same marks there.

Outlines and keypoints leave the surface between them a centimetre or so out, which is a stripe's width. This term
settles it. It compares contrast, not colour, so that the photos' light does not matter.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from grevy.curves import smoothstep
from grevy.geometry.mesh import interpolate
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.projection import Sight, View, sampled

PROBES = 256
"""The size of the atlas whose texels are compared."""
SHARPEST = 512
"""The size of the texture that the pictures are sharp enough for."""
SURROUND = 0.02
"""Body lengths over which brightness and contrast are evened out."""
FAINT = 0.12
"""Contrast below this share of the brightness is not raised any further, since it may be noise or shading."""
WEIGHT, SOFTNESS = 0.6, 0.08
"""A patch's energy is `WEIGHT` log(1 + its mean squared difference / `SOFTNESS`)."""


class Link(NamedTuple):
    """Two errors for each of P patches that two views share."""

    views: tuple[int, int]
    vertices: np.ndarray
    """(P,) the vertex that stands for each patch."""
    directions: np.ndarray
    """(2, 2, 2, P) the slopes of each error, on the third axis, by that vertex's x and y in each view's pixels."""
    errors: np.ndarray
    """(2, P)."""


class _Pair(NamedTuple):
    views: tuple[int, int]
    probes: np.ndarray
    """(n,) in the order of their patches."""
    weights: np.ndarray
    """(n,) that sum to 1 in each patch."""
    starts: np.ndarray
    """(P,) where each patch starts among them."""
    vertices: np.ndarray
    shares: np.ndarray
    """(P,) how much of each patch both views show, times the weight."""


class Agreement:
    """Of `views`, blurred by `blur` body lengths. What each shows is settled now, and the mesh may then move a little.

    `patches` is (V,): the vertex that stands for each vertex's surroundings. The energy is multiplied by `weight`.
    """

    def __init__(
        self, model: AnimalModel, views: Sequence[View], patches: np.ndarray, blur: float, weight: float = 1
    ) -> None:
        self.texels = texels = atlas(model, PROBES)
        owners = patches[texels.corners[np.arange(len(texels.face)), texels.weights.argmax(axis=1)]]
        order, sizes = owners.argsort(kind="stable"), np.bincount(owners)
        self.maps, self.to_map, trusts = [], [], []
        self.exact = True
        """Whether every mesh meets its mask to within a share of a pixel."""
        for view in views:
            sight = Sight.of(model, view, SHARPEST)
            self.exact &= sight.exact
            points = texels.sample(sight.on_vertices)
            trusts.append((sight.trust(points)[1] * smoothstep(0.25, 0.55, points[:, 3]))[order])
            self.maps.append(_contrast(sight, blur))
            self.to_map.append((sight.K @ np.linalg.inv(view.K))[:2])
        self.pairs = []
        for a, b in combinations(range(len(views)), 2):
            if len(both := np.flatnonzero(trusts[a] * trusts[b] > 0.05)):
                weights = (trusts[a] * trusts[b])[both]
                vertices, starts, which = np.unique(owners[order[both]], return_index=True, return_inverse=True)
                totals = np.add.reduceat(weights, starts)
                shares = weight * totals / np.maximum(sizes[vertices], 12)
                self.pairs.append(_Pair((a, b), order[both], weights / totals[which], starts, vertices, shares))

    def energy(self, pixels: np.ndarray) -> float:
        """With the vertices at (N, V, 2) `pixels` of the photos."""
        strains = ((pair, self._compare(pair, pixels)[0]) for pair in self.pairs)
        return WEIGHT * sum(float(pair.shares @ np.log1p(strain)) for pair, strain in strains)

    def links(self, pixels: np.ndarray) -> list[Link]:
        """The energy's quadratic round those `pixels`."""
        links = []
        for pair in self.pairs:
            strain, differences, slopes = self._compare(pair, pixels)
            trust, weighted = WEIGHT * pair.shares / (SOFTNESS * (1 + strain)), slopes * pair.weights[:, None]
            curvature = np.add.reduceat(weighted[:, :, None] * slopes[:, None], pair.starts) * trust[:, None, None]
            gradient = np.add.reduceat(weighted * differences[:, None], pair.starts) * trust[:, None]
            # A patch can slip against the other view in two directions, so two of the four eigenvectors hold it all.
            values, vectors = (part[..., 2:] for part in np.linalg.eigh(curvature))
            roots = np.sqrt(values.clip(1e-9))
            directions = (vectors * roots[:, None]).transpose(1, 2, 0).reshape(2, 2, 2, -1)
            errors = ((gradient[:, None] @ vectors)[:, 0] / roots).T
            links.append(Link(pair.views, pair.vertices, directions.astype(np.float32), errors.astype(np.float32)))
        return links

    def _compare(self, pair: _Pair, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patch's (P,) strain, and each probe's (n,) difference with its (n, 4) slopes."""
        found = []
        for view in pair.views:
            at = interpolate(pixels[view], self.texels.corners[pair.probes], self.texels.weights[pair.probes])
            matrix = self.to_map[view].astype(np.float32)
            found.append(sampled(self.maps[view], at @ matrix[:, :2].T + matrix[:, 2]) * (1, *matrix.diagonal()))
        differences = found[0][:, 0] - found[1][:, 0]
        strain = np.add.reduceat(pair.weights * differences**2, pair.starts) / SOFTNESS
        return strain, differences, np.hstack([found[0][:, 1:], -found[1][:, 1:]])


def _contrast(sight: Sight, blur: float) -> np.ndarray:
    """(S, S, 3) the marks, with about no mean and unit spread, and their slopes along x and y."""
    inside = (sight.clear > 0).astype(np.float32)

    def mean(image: np.ndarray, reach: float) -> np.ndarray:
        sums = cv2.GaussianBlur(np.dstack([image * inside, inside]), (0, 0), max(reach * sight.scale, 0.6))
        return sums[..., 0] / (sums[..., 1] + 1e-6)

    grey = mean(sight.picture.mean(axis=2), blur)
    level = mean(grey, SURROUND)
    marks = (grey - level) / np.sqrt(mean(np.square(grey - level), SURROUND) + np.square(FAINT * level) + 9)
    return np.dstack([marks, *np.gradient(marks)[::-1]])

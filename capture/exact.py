"""The labels' energy to a small share of a pixel, for a mesh that already lies within a pixel of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from grevy.fitting.energy import Energy, Pulled
from grevy.fitting.evidence import Evidence
from grevy.fitting.matching import edge_pieces, silhouette
from grevy.fitting.outlines import MAP_SIZE, REACH, Mesh, Outline
from grevy.fitting.rig import Bones, Skin
from grevy.geometry.crop import Crop
from grevy.texturing.projection import sampled

CELL = 2 * REACH / MAP_SIZE
"""The side of a map's cell, in places."""
FINER = 3
"""Samples along a cell."""
BLUR = 1.2
"""In cells."""
EDGE_WIDTH = math.sqrt(math.tau * (BLUR**2 + 0.6)) * CELL
"""One over the slope of a blurred edge. The pixels, the cells and sampling between them add to the blur."""


def coverage(evidence: Evidence) -> np.ndarray:
    """(MAP_SIZE, MAP_SIZE) the share of each cell that its mask covers."""
    crop = Crop.of(evidence.square[0], 2 * REACH * evidence.square[1], FINER * MAP_SIZE)
    return _shares(crop.cut((np.asarray(evidence.mask) != 0) * np.uint8(255), (0,)))


@dataclass(frozen=True, eq=False)
class ExactEnergy(Energy):
    """Of targets that all have a mask. Mask and silhouette are blurred alike and compared along the mesh's outline, so
    that neither the mask's steps nor the outline's bends bias the fit."""

    masks: Sequence[np.ndarray] = ()
    """Each target's `coverage`."""

    @cached_property
    def _corners(self) -> tuple[Skin, Tensor]:
        """The U vertices that the landmarks are blends of, and the (U, L) weights."""
        weights = torch.tensor(self.figure.model.landmark_weights).T
        used = weights.any(dim=1).nonzero()[:, 0]
        return self.figure.skin.pick(used), weights[used]

    def _landmarks(self, bones: Bones, betas: Tensor) -> Tensor:
        # A landmark that is skinned as one point can be a pixel from the blend of its skinned vertices.
        skin, weights = self._corners
        return skin.posed(bones, betas) @ weights[:, self._labels[0]]

    def _by_outlines(self, places: np.ndarray, mesh: Mesh) -> Pulled:
        found = [
            self._compare(own, mesh, mask, target.outline)
            for own, mask, target in zip(places, self.masks, self.targets, strict=True)
            if target.outline
        ]
        count, most = len(places), max(1, *(len(one[1]) for one in found))
        energy, vertices = np.zeros(count, np.float32), np.zeros((count, most), np.int64)
        directions, errors = np.zeros((count, 2, 2, most), np.float32), np.zeros((count, 2, most), np.float32)
        for n, (total, owners, normals, away) in enumerate(found):
            own = slice(len(owners))
            energy[n], vertices[n, own], directions[n, :, 0, own], errors[n, 0, own] = total, owners, normals, away
        return Pulled(*map(torch.from_numpy, (energy, vertices, directions, errors)))

    def _compare(
        self, places: np.ndarray, mesh: Mesh, mask: np.ndarray, outline: Outline
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """One view's energy, and (P,) vertices with the (2, P) slopes of their (P,) errors."""
        covered, softness = silhouette(places, mesh, REACH, FINER * MAP_SIZE), self.level.outline_softness
        pieces, owners = edge_pieces(places, mesh.faces, mesh.edges, mesh.face_edges, mesh.along, covered, REACH)
        if not len(owners):
            return math.inf, owners, pieces[2:4], pieces[4]
        excess = cv2.GaussianBlur(_shares(covered * np.uint8(255)) - mask, (0, 0), BLUR)
        away = sampled(excess, (pieces[:2].T + REACH) / CELL - 0.5)[:, 0] * EDGE_WIDTH
        low, high = outline.photo.reshape(2, 2, 1)
        weights = self.level.outline_weight * pieces[4] * ((low < pieces[:2]) & (pieces[:2] < high)).all(axis=0)
        strain = np.square(away / softness)
        root = np.sqrt(weights / (1 + strain))
        return float(weights @ np.log1p(strain)) * softness**2, mesh.vertices[owners], root * pieces[2:4], root * away


def _shares(fine: np.ndarray) -> np.ndarray:
    return cv2.resize(fine, (MAP_SIZE, MAP_SIZE), interpolation=cv2.INTER_AREA) / np.float32(255)

"""Where fits start: typical postures seen from all sides, and those of them that look most like the labels."""

import math
from functools import cached_property
from itertools import product

import cv2
import numpy as np
import torch
from torch import Tensor

from grevy.fitting.cameras import ACROSS, AZIMUTH, DEPTH, ELEVATION, ROLL, SCALE, Cameras
from grevy.fitting.energy import Figure, Target
from grevy.fitting.matching import silhouette
from grevy.fitting.outlines import MAP_SIZE, REACH, Mesh, Outline
from grevy.fitting.priors import Priors

POSTURES, AZIMUTHS, SECTORS = 32, 24, 8
ELEVATIONS = (0.12, 0.7, 1.3)
"""Masks start from the first two only."""
SWAPPED_PAIRS = 2
THUMBNAIL = 32
BEYOND = (0, 0.15, 0.4, 0.8, 1.5)
"""Guesses at how far an animal goes on past the photo's edge, as shares of what is seen of it."""


class Starts:
    """For one figure, drawn as `mesh`. The shape is the prior's mean."""

    def __init__(self, figure: Figure, priors: Priors, mesh: Mesh) -> None:
        self.figure, self.priors, self.mesh = figure, priors, mesh
        betas = priors.betas.expand(len(priors.means), -1)
        bones = figure.bones({"posture": priors.means, "betas": betas})
        vertices = figure.skin.pick(torch.from_numpy(mesh.vertices)).posed(bones, betas)
        self.components = _spread(vertices.flatten(1), torch.tensor(priors.weights).float())
        self.vertices, self.landmarks = vertices[self.components], figure.landmarks.posed(bones, betas)[self.components]
        self.views = priors.camera.repeat(len(ELEVATIONS) * AZIMUTHS, 1)
        self.views[:, [ELEVATION, AZIMUTH]] = torch.tensor(
            list(product(ELEVATIONS, (np.arange(AZIMUTHS) + 0.5) * math.tau / AZIMUTHS))
        ).float()

    def by_points(self, target: Target, count: int) -> dict[str, Tensor]:
        """The values of `count` starts, each turned, scaled and moved onto the keypoints by least squares."""
        ours, theirs = self._points[..., target.labelled], torch.complex(*target.points[:, target.labelled])
        centred = ours - ours.mean(dim=-1, keepdim=True)
        factor = (centred.conj() * theirs).sum(dim=-1) / (centred.abs().square().sum(dim=-1) + 1e-9)
        shift = theirs.mean() - factor * ours.mean(dim=-1)
        cameras = self.views[:, None].repeat(1, len(self.components), 1)
        cameras[..., ROLL], cameras[..., SCALE] = factor.angle(), (factor.abs() + 1e-6).log()
        cameras[..., ACROSS:SCALE] = torch.view_as_real(shift)
        errors = (factor[..., None] * ours + shift[..., None] - theirs).abs()
        costs = 3 * (errors / 0.1).square().log1p().sum(dim=-1)
        return self._best(costs + self.priors.camera_term(cameras.flatten(0, 1))[0].view_as(costs), cameras, count)

    def by_outline(self, outline: Outline, count: int) -> dict[str, Tensor]:
        """The values of `count` starts, each with its box on the mask's, or on a guess at the uncut animal's."""
        thumbnails, boxes = self._thumbnails
        guesses = torch.tensor(np.array(_whole_boxes(outline))).float()
        masks, known = torch.tensor(np.array([_thumbnail(outline, box) for box in guesses.numpy()])).unbind(1)
        both = thumbnails @ masks.T
        overlap = both / (thumbnails @ known.T + masks.sum(dim=1) - both + 1e-6)
        stretch = ((guesses[:, 1] - guesses[:, 0]) / (boxes[..., 1, :] - boxes[..., 0, :])[:, :, None]).log()
        costs, guess = (1 - overlap + 0.5 * stretch.diff()[..., 0].square() + 0.1 * (1 - known.mean(dim=1))).min(dim=-1)
        cameras = self.views[: len(boxes), None].repeat(1, len(self.components), 1)
        cameras[..., SCALE] = stretch.mean(dim=-1).gather(-1, guess[..., None])[..., 0]
        cameras[..., ACROSS:SCALE] = guesses[guess].mean(dim=-2) - cameras[..., SCALE:DEPTH].exp() * boxes.mean(dim=-2)
        unusual = self.priors.camera_term(self.views[: len(boxes)])[0][:, None] + self.priors.costs[self.components] / 4
        return self._best(costs + 0.005 * unusual, cameras, count)

    def with_swaps(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """`values`, and the first of them again with each pair of limbs exchanged, and with all of them."""
        model, first = self.figure.model, values["posture"][0].view(-1, 3)
        partners, carries = model.joint_mirror.tolist(), self.figure.rig.carries > 0
        roots = [j for j, up in enumerate(model.parents) if j < partners[j] and partners[up] == up]
        roots = sorted(roots, key=lambda j: -int(carries[j].sum()))[:SWAPPED_PAIRS]
        if not roots:
            return values
        limbs = carries[roots] | carries[[partners[j] for j in roots]]
        limbs = torch.cat([limbs, limbs.any(dim=0, keepdim=True)])
        more = {name: value[[0] * len(limbs)] for name, value in values.items()}
        more["posture"] = torch.where(limbs[..., None], first[partners] * torch.tensor([-1, 1, -1]), first).flatten(1)
        return {name: torch.cat([value, more[name]]) for name, value in values.items()}

    def _best(self, costs: Tensor, cameras: Tensor, count: int) -> dict[str, Tensor]:
        """The best of each sector of azimuths, so that no side goes untried, and then the best of all the rest.

        `costs` are (views, postures). A posture counts once in a sector.
        """
        rows = torch.arange(len(costs)).view(-1, SECTORS, AZIMUTHS // SECTORS).transpose(0, 1).flatten(1)
        costs, where = costs[rows].min(dim=1)
        ranks = costs.argsort(dim=1).argsort(dim=1)
        chosen = torch.where(ranks == 0, -torch.inf, costs).flatten().argsort(stable=True)[:count]
        sectors, postures = chosen // costs.shape[1], chosen % costs.shape[1]
        return {
            "posture": self.priors.means[self.components[postures]],
            "betas": self.priors.betas.repeat(len(chosen), 1),
            "camera": cameras[rows[sectors, where[sectors, postures]], postures],
        }

    def _places(self, view: Tensor, points: Tensor) -> Tensor:
        return Cameras(view[None], self.figure.middle).see(points).places

    @cached_property
    def _points(self) -> Tensor:
        """(views, postures, L) the landmarks' places, as complex numbers."""
        return torch.stack([torch.complex(*self._places(view, self.landmarks).unbind(1)) for view in self.views])

    @cached_property
    def _thumbnails(self) -> tuple[Tensor, Tensor]:
        """(views, postures, pixels) silhouettes, each stretched over its box, and those boxes' (…, 2, 2) corners."""
        thumbnails, boxes = [], []
        for view in self.views[: 2 * AZIMUTHS]:
            places = self._places(view, self.vertices)
            low, high = places.aminmax(dim=-1, keepdim=True)
            stretched = (2 * (places - low) / (high - low) - 1).numpy()
            thumbnails.append([_soft(silhouette(own, self.mesh, 1, 2 * THUMBNAIL)) for own in stretched])
            boxes.append(torch.cat([low, high], dim=-1).mT)
        return torch.tensor(np.array(thumbnails)), torch.stack(boxes)


def _spread(shapes: Tensor, weights: Tensor) -> Tensor:
    """The numbers of the few among (K, n) `shapes` that leave the others, by their weights, nearest to one of them."""
    apart, chosen = torch.cdist(shapes, shapes).square() * weights.sqrt(), []
    gaps = apart.amax(dim=0)
    for _ in range(min(POSTURES, len(shapes))):
        chosen.append(int(torch.minimum(apart, gaps).sum(dim=1).argmin()))
        gaps = torch.minimum(gaps, apart[chosen[-1]])
    return torch.tensor(chosen)


def _whole_boxes(outline: Outline) -> list[np.ndarray]:
    """Guesses at the (2, 2) corners of the whole animal's box."""
    places = outline.points[:2].T
    box = np.stack([places.min(axis=0) - 1e-3, places.max(axis=0) + 1e-3])
    outward = (box[1] - box[0]) * [[-1], [1]]
    cut = (box - outline.photo.reshape(2, 2)) * outward > 0
    guesses = product(*(BEYOND if side else (0,) for side in cut.ravel()))
    return [box + outward * np.reshape(shares, (2, 2)) for shares in guesses]


def _thumbnail(outline: Outline, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mask stretched over `box`, and what of that is in the photo."""
    x, y = np.meshgrid(*(box[0] + (box[1] - box[0]) * (np.arange(2 * THUMBNAIL)[:, None] + 0.5) / (2 * THUMBNAIL)).T)
    columns, rows = (((place / REACH + 1) * MAP_SIZE / 2 - 0.5).astype(np.float32) for place in (x, y))
    left, top, right, bottom = outline.photo
    known = (left < x) & (x < right) & (top < y) & (y < bottom)
    return _soft(cv2.remap(outline.inside, columns, rows, cv2.INTER_NEAREST) * known), _soft(known)


def _soft(picture: np.ndarray) -> np.ndarray:
    return cv2.pyrDown(picture.astype(np.float32)).ravel()

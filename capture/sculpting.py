"""One shape for all photos of an individual, with a pose and a camera for each."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from capture.agreement import Agreement
from capture.offsets import unfolded, with_offset_modes
from capture.starting import CAUTION
from grevy.fitting.cameras import Cameras
from grevy.fitting.energy import Energy, Level
from grevy.fitting.engine import NewtonStage, Quadratic, Tensors, descend
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import FINE, STRIDES, Fitter
from grevy.fitting.outlines import clusters
from grevy.fitting.result import Fit
from grevy.model.animal import AnimalModel
from grevy.texturing.projection import View
from pose_priors import PosePrior


class Round(NamedTuple):
    """A stage of the joint fit."""

    steps: int
    blur: float | None
    """Of the photos that are compared, in body lengths. With none, only the labels count."""


ALONE = (Round(8, None), Round(8, None))
TOGETHER = (Round(6, None), Round(4, None), Round(5, 0.005), Round(5, 0.003), Round(5, 0.0015))
PATCH = 0.025
SHARPEST = 0.1
"""The least noise that labels are credited with, as a share of the usual."""


class Sculptor(Fitter):
    """A fitter whose shapes include symmetric per-vertex offsets, and which also compares the photos."""

    def __init__(self, model: AnimalModel, species: str | None = None, prior: PosePrior | None = None) -> None:
        super().__init__(with_offset_modes(model), species, prior)
        self.plain = model
        middles, members = clusters(model, PATCH)
        self._patches = middles[members]

    def sculpt(self, evidences: Sequence[Evidence], photos: Sequence[np.ndarray], fits: Sequence[Fit]) -> list[Fit]:
        """From the plain model's `fits` of each view alone, its fits with the same betas and offsets in all."""
        count, own = len(self.model.shape_dirs), len(self.plain.shape_dirs)
        fits = [replace(fit, model=self.model, betas=np.pad(fit.betas, (0, count - own))) for fit in fits]
        values, targets = self.values_of(evidences, fits), [self.target_of(evidence) for evidence in evidences]
        values |= {"betas": values["betas"].mean(dim=0).repeat(len(fits), 1)}
        values |= {"component": self.priors.likeliest(values["posture"])}
        level = FINE._replace(patch=PATCH, size=512, stride=1)
        energy = self.energy_of(self.figure, targets, level)
        if len(fits) == 1:
            energy = replace(energy, priors=copy(self.priors))
            energy.priors.shape_stiffness = self.priors.shape_stiffness.clone()
            energy.priors.shape_stiffness[:own, :own] *= CAUTION
        for number, (steps, blur) in enumerate(TOGETHER if len(fits) > 1 else ALONE):
            if number:
                energy = replace(energy, level=_suited(level, energy, values))
            agreement = None
            if blur is not None:
                fits = self.fits_of(evidences, values, energy)
                views = [
                    View(p, fit.vertices, fit.K, e.mask) for p, fit, e in zip(photos, fits, evidences, strict=True)
                ]
                agreement = Agreement(self.plain, views, self._patches, blur)
            values = _Joint(energy, evidences, values, agreement).solve(steps)
        fits = self.fits_of(evidences, values, energy)
        betas, amounts = np.split(fits[0].betas, [own])
        offsets = unfolded(self.plain, betas, np.tensordot(amounts, self.model.shape_dirs[own:], 1))
        plain = (replace(fit, model=self.plain, betas=betas, offsets=offsets) for fit in fits)
        return [fit.judged(evidence) for fit, evidence in zip(plain, evidences, strict=True)]


def _suited(level: Level, energy: Energy, values: Tensors) -> Level:
    """Labels that the views' common shape meets more closely than a person's are trusted that much more."""
    figure = energy.figure
    pulled = replace(energy, level=level).pulled(
        figure.bones(values), values["betas"], Cameras(values["camera"], figure.middle)
    )
    squares, is_point = pulled.errors.square().sum(dim=1), pulled.points >= len(figure.model.template)
    labelled = sum(int(target.labelled.sum()) for target in energy.targets)
    length = sum(target.outline.spacing * len(target.outline.cut) for target in energy.targets if target.outline)
    points = float(squares[is_point].sum()) / max(labelled, 1)
    outlines = float(pulled.energy.sum() - squares[is_point].sum()) / max(length, 1e-6)
    points, outlines = np.clip([2 * points, outlines / 3], SHARPEST**2, 1)
    return level._replace(point_noise=level.point_noise * points**0.5, outline_weight=level.outline_weight / outlines)


class _Joint:
    """The views as one problem, whose values lie side by side: all postures, the betas, and all cameras."""

    def __init__(
        self, energy: Energy, evidences: Sequence[Evidence], start: Tensors, agreement: Agreement | None
    ) -> None:
        self.energy, self.start, self.agreement, self.count = energy, start, agreement, len(evidences)
        self.centres, self.halves = (np.array(part) for part in zip(*(e.square for e in evidences), strict=True))
        self.packed = {name: (start[name][:1] if name == "betas" else start[name]).view(1, -1) for name in STRIDES}
        sizes = [value.shape[1] for value in self.packed.values()]
        numbers = self._apart(dict(zip(STRIDES, torch.arange(sum(sizes))[None].split(sizes, dim=1), strict=True)))
        self.size, self.columns = sum(sizes), torch.cat([numbers[name] for name in STRIDES], dim=1)
        """(N, X) where each view's values lie among all."""

    def solve(self, steps: int) -> dict[str, Tensor]:
        damping = torch.cat([torch.full(value.shape[1:], STRIDES[name] ** -2) for name, value in self.packed.items()])
        limits = self.energy.priors.bounds
        bounds = {name: (low.repeat(self.count), high.repeat(self.count)) for name, (low, high) in limits.items()}
        return self._apart(descend(self.packed, [NewtonStage(self, tuple(STRIDES), steps, damping, bounds)]).values)

    def __call__(self, packed: Tensors, step: int) -> Quadratic:
        values, figure = self._apart(packed), self.energy.figure
        labels, bones, cameras = self.energy(values), figure.bones(values), Cameras(values["camera"], figure.middle)
        total = labels.energy.sum()[None]
        if self.agreement:
            places = cameras.see(figure.skin.posed(bones, values["betas"])).places.mT.numpy()
            pixels = places * self.halves[:, None, None] + self.centres[:, None]
            total = total + self.agreement.energy(pixels)

        def system() -> tuple[Tensor, Tensor]:
            gradient, curvature = torch.zeros(self.size), torch.zeros(self.size, self.size)

            def add(columns: Tensor, pull: Tensor, stiffness: Tensor) -> None:
                gradient[columns] += pull
                curvature[columns[:, None], columns] += stiffness

            for own in zip(self.columns, *labels.system(), strict=True):
                add(*own)
            if links := self.agreement.links(pixels) if self.agreement else []:
                used = np.unique(np.concatenate([link.vertices for link in links]))
                axes = torch.eye(2)[..., None] * torch.tensor(self.halves, dtype=torch.float32).view(-1, 1, 1, 1)
                points = torch.from_numpy(used).expand(self.count, -1)
                slopes = self.energy.slopes(values, bones, cameras, points, axes.expand(-1, -1, -1, len(used)))
                slopes = slopes.permute(0, 3, 2, 1).contiguous()
                for link in links:
                    columns, spots = self.columns[list(link.views)].unique(return_inverse=True)
                    rows, which = torch.zeros(2 * len(link.vertices), len(columns)), used.searchsorted(link.vertices)
                    for view, spot, directions in zip(
                        link.views, spots, torch.from_numpy(link.directions), strict=True
                    ):
                        rows.index_add_(1, spot, (directions.permute(2, 1, 0) @ slopes[view, which]).flatten(0, 1))
                    add(columns, torch.from_numpy(link.errors).T.flatten() @ rows, rows.T @ rows)
            return gradient[None], curvature[None]

        return Quadratic(total, system)

    def _apart(self, packed: Tensors) -> dict[str, Tensor]:
        """Each view's own values."""
        own = {name: packed[name].reshape(self.count, -1) for name in ("posture", "camera")}
        return {**self.start, **own, "betas": packed["betas"].repeat(self.count, 1)}

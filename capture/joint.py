"""Several views of one individual as one Gauss-Newton problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from capture.agreement import Agreement
from capture.offsets import unfolded, with_modes
from grevy.fitting.cameras import Cameras
from grevy.fitting.energy import Energy
from grevy.fitting.engine import NewtonStage, Quadratic, Tensors, descend
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import STRIDES, Fitter
from grevy.fitting.outlines import clusters
from grevy.fitting.result import Fit
from grevy.model.animal import AnimalModel
from grevy.texturing.projection import View
from pose_priors import PosePrior

PATCH = 0.025
"""Body lengths of skin that are taken to move as one."""


class JointFitter(Fitter):
    """A fitter whose betas go on with the amounts of (M, V, 3) `modes` of offsets."""

    def __init__(self, model: AnimalModel, modes: np.ndarray, species: str | None, prior: PosePrior | None) -> None:
        super().__init__(with_modes(model, modes), species, prior)
        self.plain = model
        middles, members = clusters(model, PATCH)
        self.patches = middles[members]

    def views(
        self, evidences: Sequence[Evidence], photos: Sequence[np.ndarray], values: Tensors, energy: Energy
    ) -> list[View]:
        """The `photos`, with the animal where the `values` put it."""
        fits = self.fits_of(evidences, values, energy)
        return [View(p, fit.vertices, fit.K, e.mask) for p, fit, e in zip(photos, fits, evidences, strict=True)]

    def plain_fits(self, evidences: Sequence[Evidence], values: Tensors, energy: Energy) -> list[Fit]:
        """`fits_of`, but of the model without the modes, and with offsets."""
        fits, own = self.fits_of(evidences, values, energy), len(self.plain.shape_dirs)
        betas, amounts = np.split(fits[0].betas, [own])
        offsets = unfolded(self.plain, betas, np.tensordot(amounts, self.model.shape_dirs[own:], 1))
        plain = (replace(fit, model=self.plain, betas=betas, offsets=offsets) for fit in fits)
        return [fit.judged(evidence) for fit, evidence in zip(plain, evidences, strict=True)]


class Joint:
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

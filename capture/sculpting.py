"""One shape for all photos of an individual, with a pose and a camera for each."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from capture.agreement import Agreement
from capture.joint import PATCH, Joint, JointFitter
from capture.offsets import offset_modes
from capture.polishing import Polisher
from capture.starting import CAUTION
from grevy.fitting.cameras import Cameras
from grevy.fitting.energy import Energy, Level
from grevy.fitting.engine import Tensors
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import FINE
from grevy.fitting.result import Fit
from grevy.model.animal import AnimalModel
from pose_priors import PosePrior


class Round(NamedTuple):
    """A stage of the joint fit."""

    steps: int
    blur: float | None
    """Of the photos that are compared, in body lengths. With none, only the labels count."""


ALONE = (Round(8, None), Round(8, None))
TOGETHER = (Round(6, None), Round(4, None), Round(5, 0.005), Round(5, 0.003), Round(5, 0.0015))
SHARPEST = 0.1
"""The least noise that labels are credited with, as a share of the usual."""


class Sculptor(JointFitter):
    """A fitter whose shapes include symmetric per-vertex offsets, and which also compares the photos."""

    def __init__(self, model: AnimalModel, species: str | None = None, prior: PosePrior | None = None) -> None:
        super().__init__(model, offset_modes(model), species, prior)
        self._polisher = cache(partial(Polisher, model, species, prior))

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
                agreement = Agreement(self.plain, self.views(evidences, photos, values, energy), self.patches, blur)
            values = Joint(energy, evidences, values, agreement).solve(steps)
        fits = self.plain_fits(evidences, values, energy)
        if agreement and agreement.exact:
            return self._polisher().polish(evidences, photos, fits, energy.level.point_noise)
        return fits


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

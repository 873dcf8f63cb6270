"""The animals of one species as one problem: each has its pose, camera and own amounts, and all share the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from capture.species.ranges import Ranges
from grevy.fitting.energy import Energy, Level, Target
from grevy.fitting.engine import NewtonStage, Quadratic, Tensors, descend
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import STRIDES, Fitter
from grevy.fitting.result import Fit

FREE = ("posture", "common", "own", "camera")
DOUBT = 1
"""The pose prior counts as so many more animals of the species."""


class Animals(NamedTuple):
    """N animals: their labels, and how each stands before its camera."""

    evidences: Sequence[Evidence]
    targets: Sequence[Target]
    values: dict[str, Tensor]
    """The engine's, with (N, C) "common" and (N, O) "own" amounts in place of the betas."""

    def only(self, rows: Sequence[int]) -> "Animals":
        """Some of them."""
        values = {name: value[list(rows)] for name, value in self.values.items()}
        return Animals([self.evidences[row] for row in rows], [self.targets[row] for row in rows], values)

    def having(self, **values: Tensor) -> "Animals":
        """With other values."""
        return self._replace(values=self.values | values)


@dataclass(frozen=True, eq=False)
class Population:
    """An animal's shape is the template, plus `centre`, plus standard normal amounts of the directions."""

    plain: Fitter
    ranges: Ranges
    centre: np.ndarray
    """(V, 3)."""
    common: np.ndarray
    """(C, V, 3) of which all animals have the same amounts."""
    own: np.ndarray
    """(O, V, 3)."""
    side_pull: float
    """As in `Priors.side_on`."""
    stance: Tensor | float = 0.0
    """(3J,) how the species' postures differ from those of the pose prior."""

    def mean(self, animals: Animals) -> np.ndarray:
        """(V, 3) what all have in common."""
        return self.centre + np.tensordot(animals.values["common"][0].numpy(), self.common, 1)

    def settled(self, animals: Animals) -> "Population":
        """With the `animals`' common shape as its centre, and nothing common left to find."""
        return replace(self, centre=self.mean(animals), common=self.common[:0])

    def accustomed(self, animals: Animals) -> "Population":
        """With the `animals`' stance. Otherwise the shape would be bent to make up for a prior of other species."""
        away = animals.values["posture"] - self.plain.priors.means[self.padded(animals)["component"]]
        usual = away.sum(dim=0).view(-1, 3) / (len(away) + DOUBT)
        image = usual[self.plain.model.joint_mirror] * torch.tensor([-1, 1, -1])
        return replace(self, stance=(usual + image).flatten() / 2)

    def search(self, evidences: Sequence[Evidence], targets: Sequence[Target]) -> Animals:
        """Each animal alone, from many starts, in a population with nothing common left to find."""
        found = [self._fitter.search(evidence, target) for evidence, target in zip(evidences, targets, strict=True)]
        values = {name: torch.cat([one[name] for one in found]) for name in found[0]}
        own = values.pop("betas")
        return Animals(evidences, targets, values | {"common": own[:, :0], "own": own})

    def solve(self, animals: Animals, level: Level, steps: int) -> tuple[Animals, Tensor]:
        """With each one's (N,) energy. Directions that have been appended since the `animals` were solved start at
        zero."""
        values, count = self.padded(animals), len(animals.targets)
        strides = STRIDES | {"own": STRIDES["betas"], "common": STRIDES["betas"] * count**0.5}
        damping = torch.cat([torch.full(values[name].shape[1:], strides[name] ** -2) for name in FREE])
        energy, middle = self._energy(animals, level), self.ranges.betas(self.centre[None])
        slopes, first = self.ranges.betas(self._fitter.model.shape_dirs), values["posture"].shape[1]
        amounts = slice(first, first + len(slopes))

        def expand(values: Tensors, step: int) -> Quadratic:
            here = energy(values := _with_betas(values))
            excess, pull, stiffness = self.ranges.term(middle + values["betas"] @ slopes, slopes)

            def system() -> tuple[Tensor, Tensor]:
                gradient, curvature = here.system()
                gradient[:, amounts] += pull
                curvature[:, amounts, amounts] += stiffness
                return gradient, curvature

            return Quadratic(here.energy + excess, system)

        stage = NewtonStage(expand, FREE, steps, damping, energy.priors.bounds, "common" if len(self.common) else None)
        found = descend(values, [stage])
        return animals._replace(values=found.values), found.score

    def fits(self, animals: Animals, level: Level) -> list[Fit]:
        """Their betas are the amounts, of a model whose shape directions are this population's."""
        values = _with_betas(self.padded(animals))
        return self._fitter.fits_of(animals.evidences, values, self._energy(animals, level))

    @cached_property
    def _fitter(self) -> Fitter:
        fitter = self.plain.spanning(self.centre, np.concatenate([self.common, self.own]))
        fitter.priors = fitter.priors.side_on(self.side_pull)
        fitter.priors.means = fitter.priors.means + self.stance
        return fitter

    def padded(self, animals: Animals) -> dict[str, Tensor]:
        """Their values, with an amount for each direction."""
        values = animals.values | {"component": self.plain.priors.likeliest(animals.values["posture"] - self.stance)}
        for name, count in (("common", len(self.common)), ("own", len(self.own))):
            values[name] = torch.nn.functional.pad(values[name][:, :count], (0, max(count - values[name].shape[1], 0)))
        return values

    def _energy(self, animals: Animals, level: Level) -> Energy:
        shares = torch.ones(len(self.common) + len(self.own))
        shares[: len(self.common)] /= len(animals.targets)
        energy = self._fitter.energy_of(self._fitter.figure, animals.targets, level)
        return replace(energy, priors=energy.priors.round_zero(shares), shape_share=1)


def _with_betas(values: Tensors) -> Tensors:
    return {**values, "betas": torch.cat([values["common"], values["own"]], dim=1)}

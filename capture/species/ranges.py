"""A soft fence round the betas of a model's kinds. Past it, a neck turns inside out, or a tail's feathers cross."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from generator.subjects import BETA_LIMIT
from grevy.model.animal import AnimalModel

GIVE = 0.2
"""An animal whose beta is so far out of range pays one unit of energy."""


class Ranges(NamedTuple):
    """Of a model's B betas."""

    reading: np.ndarray
    """(3V, B) takes a change of the template to its betas. Offsets add none, being orthogonal to the shapes."""
    low: Tensor
    high: Tensor

    @classmethod
    def of(cls, model: AnimalModel, floors: dict[int, float]) -> "Ranges":
        """What the generator would draw. The part scales, whose numbers are the keys of `floors`, may have any length
        above those."""
        kinds = model.kinds
        means, reach = np.array([k.betas_mean for k in kinds]), BETA_LIMIT * np.array([k.betas_std for k in kinds])
        low, high = (means - reach).min(axis=0), (means + reach).max(axis=0)
        for number, floor in floors.items():
            low[number], high[number] = min(low[number], floor), np.inf
        reading = np.linalg.pinv(model.shape_dirs.reshape(len(low), -1).astype(np.float64), 1e-4)
        return cls(reading.astype(np.float32), torch.tensor(low).float(), torch.tensor(high).float())

    def betas(self, changes: np.ndarray) -> Tensor:
        """(n, B) of (n, V, 3) `changes`."""
        return torch.from_numpy(changes.reshape(len(changes), -1).astype(np.float32) @ self.reading)

    def term(self, betas: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The (N,) energy of (N, B) `betas`, and half its gradient and curvature by X values with (X, B) `slopes`."""
        beyond = (betas - betas.clamp(self.low, self.high)) / GIVE
        pressed = slopes * (beyond != 0)[:, None] / GIVE
        return beyond.square().sum(dim=1), (pressed @ beyond[..., None])[..., 0], pressed @ pressed.mT

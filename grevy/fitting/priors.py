"""What a fit expects of pose, shape and camera before it sees any labels. Energies are -2 log density."""

import math
from copy import copy

import numpy as np
import torch
from torch import Tensor

from grevy.fitting.cameras import AZIMUTH, DEPTH, ELEVATION, ROLL
from grevy.fitting.engine import Tensors
from grevy.model.animal import AnimalModel
from pose_priors import PosePrior

OWN, COMMON, PLAY = 1.5, 0.1, 0.04
"""Real poses stray from a mixture's components. So each covariance becomes `OWN` times itself, plus `COMMON` times
the whole mixture's, plus independent noise of `PLAY` times each joint's range."""
SHAPE_PLAY = 0.55
"""Independent noise in each beta, beyond the spread of the species' kinds."""
SIZE_SPREAD = 0.04
"""Of the whole animal's size, as a share. Photos do not show it, and left free it shrinks, since the other betas then
do more."""
ANGLES = {ELEVATION: (0.12, 0.15), ROLL: (0.0, 0.05)}
"""The usual angle and its spread. The tails are heavy, since some photos are from above or lie on their side."""
ANGLE_TAILS = 3.0
USUAL_DEPTH, DEPTH_SPREAD, DEPTHS = 4.0, 0.6, (1.0, 50.0)
"""In body lengths; the spread is its logarithm's."""


class Priors:
    """Values are "posture" (N, 3J), "betas" (N, B), "camera" (N, 7), and "component" (N,) of the pose mixture."""

    def __init__(self, model: AnimalModel, species: str | None, poses: PosePrior) -> None:
        self.means = _tensor(means := poses.means.reshape(len(poses.weights), -1))
        own = poses.factors @ poses.factors.transpose(0, 2, 1)
        ranges = np.minimum(poses.upper - poses.lower, math.pi).ravel()
        loose = OWN * own + COMMON * _moments(poses.weights, means, own)[1] + np.diag((PLAY * ranges) ** 2 + 1e-6)
        factors = torch.linalg.cholesky(torch.from_numpy(loose))
        self.variances = _tensor(np.diagonal(loose, axis1=1, axis2=2))
        self.stiffness = torch.cholesky_inverse(factors).float().contiguous()
        costs = 2 * factors.diagonal(dim1=1, dim2=2).log().sum(dim=1) - 2 * torch.tensor(poses.weights).log()
        self.weights, self.costs = poses.weights, (costs - costs.min()).float()

        betas, covariance = shape_moments(model, species)
        centred = model.template - model.template.mean(axis=0)
        growth = np.tensordot(model.shape_dirs, centred, 2) / np.vdot(centred, centred) / SIZE_SPREAD
        self.betas, self.shape_stiffness = _tensor(betas), _tensor(np.linalg.inv(covariance) + np.outer(growth, growth))

        self.camera, self._spreads, self._side_pull = torch.zeros(7), torch.full((7,), torch.inf), 0.0
        for index, usual in (ANGLES | {DEPTH: (math.log(USUAL_DEPTH * model.length), DEPTH_SPREAD)}).items():
            self.camera[index], self._spreads[index] = usual
        limits = torch.full((7,), torch.inf) * torch.tensor([[-1], [1]])
        limits[:, DEPTH] = (torch.tensor(DEPTHS) * model.length).log()
        limits[:, ELEVATION] = torch.tensor([-math.pi / 2, math.pi / 2])
        self.bounds = {
            "posture": (_tensor(poses.lower.ravel()), _tensor(poses.upper.ravel())),
            "camera": (limits[0], limits[1]),
        }

    def round_zero(self, stiffness: Tensor) -> "Priors":
        """For other betas, which are independent, have the mean zero, and the variances 1 / (B,) `stiffness`."""
        other = copy(self)
        other.betas, other.shape_stiffness = torch.zeros_like(stiffness), stiffness.diag()
        return other

    def side_on(self, pull: float) -> "Priors":
        """With a camera that pays `pull` times the squared cosine of its azimuth."""
        other = copy(self)
        other._side_pull = pull
        return other

    def likeliest(self, postures: Tensor) -> Tensor:
        """(N,) the component that suits each of the (N, 3J) `postures` best."""
        away = postures - self.means[:, None]
        return ((away @ self.stiffness * away).sum(dim=-1) + self.costs[:, None]).argmin(dim=0)

    def terms(self, values: Tensors, shape_share: float = 1) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
        """For each of the values, its (N,) energy, and half that energy's gradient and curvature."""
        component = values["component"]
        energy, gradient, stiffness = _gaussian(values["posture"] - self.means[component], self.stiffness[component])
        return {
            "posture": (energy + self.costs[component], gradient, stiffness),
            "betas": _gaussian(values["betas"] - self.betas, self.shape_stiffness * shape_share),
            "camera": self.camera_term(values["camera"]),
        }

    def strains(self, values: Tensors) -> tuple[Tensor, Tensor]:
        """(N,) root mean squares of the standard scores of the posture, and of the betas."""
        terms = self.terms(values)
        posture = (terms["posture"][0] - self.costs[values["component"]]).clamp(min=0) / self.means.shape[1]
        return posture.sqrt(), (terms["betas"][0] / max(len(self.betas), 1)).sqrt()

    def camera_term(self, cameras: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """That of (N, 7) `cameras`: Student's t in each value that has a usual one."""
        scores = (cameras - self.camera) / self._spreads
        strain = scores.square() / ANGLE_TAILS
        trust = (1 + 1 / ANGLE_TAILS) / (1 + strain) / self._spreads
        energy, gradient, curvature = (
            (1 + ANGLE_TAILS) * strain.log1p().sum(dim=1),
            trust * scores,
            trust / self._spreads,
        )
        if self._side_pull:
            cosine, sine = cameras[:, AZIMUTH].cos(), cameras[:, AZIMUTH].sin()
            energy += self._side_pull * cosine**2
            gradient[:, AZIMUTH], curvature[:, AZIMUTH] = -self._side_pull * cosine * sine, self._side_pull * sine**2
        return energy, gradient, curvature.diag_embed()


def _gaussian(away: Tensor, stiffness: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    gradient = (away[:, None] @ stiffness)[:, 0]
    return (gradient * away).sum(dim=1), gradient, stiffness


def shape_moments(model: AnimalModel, species: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of the species' betas, or of all the model's."""
    kinds = model.only(species).kinds
    unit = np.eye(len(model.shape_dirs))
    if not kinds:
        return np.zeros(len(unit)), unit
    shares, means = np.array([kind.share for kind in kinds]), np.array([kind.betas_mean for kind in kinds])
    mean, covariance = _moments(shares, means, np.array([unit * np.square(kind.betas_std) for kind in kinds]))
    return mean, covariance + SHAPE_PLAY**2 * unit


def _moments(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of a mixture."""
    shares = weights / weights.sum()
    away = means - shares @ means
    return shares @ means, np.tensordot(shares, covariances, 1) + away.T * shares @ away


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)

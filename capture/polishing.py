"""The last stage for labels that are right to the pixel, as a render's are.

Outlines and photos show how far the skin has moved along its normal, and only keypoints show how far it has slid. Here
the offsets are a broad warp that favours no direction, so what is seen on all sides of a part tells how it has slid.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capture.agreement import Agreement
from capture.exact import ExactEnergy, coverage
from capture.joint import PATCH, Joint, JointFitter
from capture.offsets import broad_modes
from grevy.fitting.energy import Level
from grevy.fitting.evidence import Evidence
from grevy.fitting.result import Fit
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel
from grevy.texturing.surface import areas
from pose_priors import PosePrior

EXACT = Level(2e-4, 0.12, 1.8e7, 0.003, 0, PATCH)
STEPS = (4, 3, 3)
BLUR, WEIGHT = 0.0015, 6
"""As in `Agreement`."""
NEAR_SURFACE, NEAR_MARK = 0.002, 0.0003
"""Body lengths by which the start may miss the earlier shape at each vertex and each landmark."""
SURE = 0.001
"""Keypoints count as exact if the fits so far miss them by no more than this, as `Fit.keypoint_error` has it."""
LEEWAY = 0.002
"""The mean IoU that polishing may give up. A shape that loses more has finer offsets than the broad warp has."""


class Polisher(JointFitter):
    """For several views with masks, whose fits already agree."""

    def __init__(self, model: AnimalModel, species: str | None, prior: PosePrior | None) -> None:
        super().__init__(model, broad_modes(model), species, prior)

    def polish(
        self, evidences: Sequence[Evidence], photos: Sequence[np.ndarray], fits: Sequence[Fit], point_noise: float
    ) -> list[Fit]:
        """Better `fits`, or else the same. `point_noise` is that of keypoints that are not exact."""
        betas, none = self._likeliest(fits[0]), np.zeros_like(self.plain.template)
        values = self.values_of(evidences, [replace(fit, model=self.model, betas=betas, offsets=none) for fit in fits])
        values |= {"component": self.priors.likeliest(values["posture"])}
        sure = all((fit.keypoint_error or 0) < SURE for fit in fits)
        level = EXACT if sure else EXACT._replace(point_noise=point_noise)
        usual = self.energy_of(self.figure, [self.target_of(evidence) for evidence in evidences], level)
        energy = ExactEnergy(**vars(usual), masks=[coverage(evidence) for evidence in evidences])
        for steps in STEPS:
            views = self.views(evidences, photos, values, energy)
            values = Joint(energy, evidences, values, Agreement(self.plain, views, self.patches, BLUR, WEIGHT)).solve(
                steps
            )
        polished = self.plain_fits(evidences, values, energy)
        before, after = (np.mean([fit.iou or 0 for fit in each]) for each in (fits, polished))
        return polished if after > before - LEEWAY and not any(fit.failure for fit in polished) else list(fits)

    def _likeliest(self, fit: Fit) -> np.ndarray:
        """The betas that give the fit's surface and landmarks, wherever the skin between those then lies."""
        model, rest = self.model, self.plain.shaped(fit.betas, fit.offsets).vertices
        shares = np.sqrt(areas(self.plain) / areas(self.plain).mean())[:, None] / (NEAR_SURFACE * model.length)
        normals, marks = vertex_normals(rest, model.faces) * shares, model.landmark_weights / (NEAR_MARK * model.length)
        changes = np.concatenate([model.shape_dirs, [rest - model.template]])
        rows = np.hstack([np.einsum("bvk,vk->bv", changes, normals), (marks @ changes).reshape(len(changes), -1)])
        slopes, stiffness = rows[:-1], self.priors.shape_stiffness.double().numpy()
        return np.linalg.solve(slopes @ slopes.T + stiffness, slopes @ rows[-1] + stiffness @ self.priors.betas.numpy())

"""A fitted animal, how well it agrees with its labels, and whether that is well enough."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from grevy.fitting.evidence import FEWEST_POINTS, Evidence
from grevy.geometry.camera import project
from grevy.metrics import iou, pck, pck_size
from grevy.model.animal import AnimalModel
from grevy.prediction.result import Prediction

LEAST_IOU = 0.8
LEAST_PCK = 0.75
"""The share of keypoints that must lie within a tenth of the animal's size."""
MOST_STRAINS = {"pose": 1.5, "shape": 2.3}
MOST_ROLL, LOWEST_ELEVATION, MOST_SOLIDITY = math.radians(35), math.radians(-25), 0.96
"""Seen from an odd enough angle, an animal fills almost any blob. So a good overlap alone proves neither."""


@dataclass(frozen=True, eq=False)
class Fit:
    """`model.posed(model.shaped(betas, offsets), pose, translation)` is the animal in the photo's camera frame."""

    model: AnimalModel
    box: np.ndarray
    """(4,) the evidence's."""
    K: np.ndarray
    """(3, 3). The principal point is the box's centre."""
    betas: np.ndarray
    offsets: np.ndarray
    """(V, 3) as they were given."""
    pose: np.ndarray
    """(J, 3) Rodrigues vectors."""
    translation: np.ndarray
    posture: np.ndarray
    """(J, 3) `pose`, with only the root's own pitch and roll: what a pose prior is over."""
    view: np.ndarray
    """(3,) the camera's azimuth, from 0 at the animal's front to π/2 at its left, its elevation and its roll."""
    energy: float
    strain: float
    """How unusual the posture is: the root mean square of its standard scores under the loosened prior."""
    shape_strain: float
    """The same for the betas."""
    support: np.ndarray
    """(J,) the share of each joint's variance under the prior that the labels remove."""
    residuals: np.ndarray | None = None
    """(K, 2) fitted less labelled pixels, and NaN where there is no label."""
    keypoint_error: float | None = None
    """Their mean length, as a share of the size that PCK goes by."""
    iou: float | None = None
    failure: str | None = None
    """Why it is not to be trusted, if it is not."""

    @property
    def vertices(self) -> np.ndarray:
        """(V, 3) in the camera frame."""
        return self._bare.vertices

    @property
    def joints(self) -> np.ndarray:
        """(J, 3) in the camera frame."""
        return self._bare.joints

    def prediction(self, photo: np.ndarray | None = None, size: tuple[int, int] | None = None) -> Prediction:
        """With its mask, keypoints and texture, in the (H, W, 3) `photo`. Without one, in a blank of `size` = (width,
        height), or in one that is just large enough."""
        has_photo, has_size = photo is not None, photo is not None or size is not None
        if not has_size:
            corner = np.nan_to_num(project(self.vertices, self.K)).max(axis=0)
            width, height = np.clip(corner + 2, 1, np.maximum(self.box[:2] + 3 * self.box[2:].max(), 1)).astype(int)
            size = int(width), int(height)
        if photo is None:
            photo = np.broadcast_to(np.uint8(0), (*(size or ())[::-1], 3))
        deformation = np.tensordot(self.betas, self.model.shape_dirs, 1) + self.offsets
        found = Prediction(self.model, photo, self.box, self.K, self.pose, self.translation, deformation)
        return replace(found, betas=self.betas, has_photo=has_photo, has_size=has_size)

    def judged(self, evidence: Evidence) -> "Fit":
        """With the residuals, the IoU and the failure that `evidence` gives it."""
        fit, causes = replace(self, residuals=None, keypoint_error=None, iou=None), []
        if evidence.keypoints is not None and len(rows := evidence.labelled):
            residuals = np.full((len(evidence.keypoints), 2), np.nan)
            residuals[rows] = self._bare.pixels(evidence.convention)[rows] - evidence.pixels
            errors = np.hypot(*residuals[rows].T) / pck_size(self.box, self.model.pck_scale)
            fit = replace(fit, residuals=residuals, keypoint_error=float(np.fmin(errors, 1).mean()))
            if (near := pck(errors, 0.1)) < LEAST_PCK:
                causes.append(f"it misses {round((1 - near) * len(rows))} of {len(rows)} keypoints")
        if evidence.mask is not None:
            height, width = evidence.mask.shape
            overlap = iou(self.prediction(size=(width, height)).mask, evidence.mask != 0)
            fit = replace(fit, iou=overlap)
            if overlap < LEAST_IOU:
                causes.append(f"its IoU with the mask is {overlap:.2f}")
        strains = {"pose": self.strain, "shape": self.shape_strain}
        causes += [f"its {name} is very unusual" for name, most in MOST_STRAINS.items() if not strains[name] < most]
        if evidence.mask is not None and len(evidence.labelled) < FEWEST_POINTS:
            if abs(self.view[2]) > MOST_ROLL or self.view[1] < LOWEST_ELEVATION:
                causes.append("it is tilted or seen from below")
            if _solidity(evidence.mask) > MOST_SOLIDITY:
                causes.append("its mask shows no limbs")
        return replace(
            fit, failure=" and ".join(causes) or None if self._bare.sound else "it reaches behind the camera"
        )

    @cached_property
    def _bare(self) -> Prediction:
        return self.prediction(size=(1, 1))


def _solidity(mask: np.ndarray) -> float:
    """The share of its convex hull that a mask's outlines enclose."""
    loops = cv2.findContours((mask != 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return (sum(map(cv2.contourArea, loops)) + 1) / (cv2.contourArea(cv2.convexHull(np.concatenate(loops))) + 1)

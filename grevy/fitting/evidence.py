"""What is known of one animal in one photo, and the square in which it is fitted."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from grevy.annotations.records import Annotation
from grevy.annotations.shapes import MAX_COORDINATE, box_round, read_box
from grevy.errors import GrevyError
from grevy.geometry.crop import square_round
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights

FEWEST_POINTS = 6
"""Without a mask. Fewer do not even settle the camera."""
LEAST_SIDE = 8
"""Pixels that the labels must span."""
LEAST_AREA = 20
MASK_SLACK, POINTS_SLACK = 1.1, 1.4
"""A box is loose if its longer side is over so many times that of the animal which the labels show."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Keypoints, a mask, or both, in the photo's pixels."""

    keypoints: np.ndarray | None = None
    """(K, 3) x, y, and a flag that is above zero where the point is labelled. Rows with a NaN are unlabelled."""
    convention: str | Convention | None = None
    """Of the keypoints. Without it, the model's own."""
    mask: np.ndarray | None = None
    """(H, W) bool, of the whole photo. Where it reaches the photo's edge, the animal may go on."""
    box: np.ndarray | None = None
    """(4,) left, top, width and height. Without it, or if it is loose, the labels give one."""

    @classmethod
    def of(cls, animal: Annotation) -> "Evidence":
        """All that an annotation has."""
        return cls(animal.keypoints, animal.category.convention, animal.mask() if animal.has_mask else None, animal.box)

    @cached_property
    def labelled(self) -> np.ndarray:
        """(n,) the rows of `keypoints` that count."""
        if self.keypoints is None:
            return np.zeros(0, int)
        return np.flatnonzero((self.keypoints[:, 2] > 0) & ~np.isnan(self.keypoints).any(axis=1))

    @cached_property
    def pixels(self) -> np.ndarray:
        """(n, 2) those keypoints."""
        return np.zeros((0, 2)) if self.keypoints is None else self.keypoints[self.labelled, :2].astype(np.float64)

    def landmarks(self, model: AnimalModel) -> np.ndarray:
        """(n,) their numbers among the model's landmarks."""
        names = find_convention(self.convention or model.keypoints, model).landmarks if len(self.labelled) else ()
        return np.array([model.landmark_names.index(names[row]) for row in self.labelled], np.int64)

    @cached_property
    def extent(self) -> np.ndarray:
        """(4,) the box round the labels."""
        corners = self.pixels
        if self.mask is not None:
            left, top, width, height = cv2.boundingRect((self.mask != 0).astype(np.uint8))
            corners = np.vstack([corners, [left, top], [left + width - 1, top + height - 1]])
        return box_round(np.column_stack([corners, np.ones(len(corners))]))

    @cached_property
    def frame(self) -> np.ndarray:
        """(4,) the scale of all errors: `box`, or `extent` if there is none or a mask shows it to be loose."""
        box = self.extent if self.box is None else read_box(self.box, None)
        return self.extent if self.mask is not None and box[2:].max() > MASK_SLACK * self.extent[2:].max() else box

    def tightened(self, model: AnimalModel) -> "Evidence":
        """With no box that is far larger than keypoints alone allow. It must have passed `check`.

        Points may cover only a part of the animal, so their box grows by as much as on the model's template.
        """
        if self.mask is not None or self.box is None:
            return self
        span = float(np.ptp(model.landmark_weights[self.landmarks(model)] @ model.template, axis=0).max())
        if self.frame[2:].max() * span <= POINTS_SLACK * self.extent[2:].max() * model.length:
            return self
        sides = self.extent[2:] * model.length / span
        return replace(self, box=np.concatenate([self.extent[:2] + (self.extent[2:] - sides) / 2, sides]))

    @cached_property
    def square(self) -> tuple[np.ndarray, float]:
        """The pixel that the camera looks at, and half the side of the least square round it that holds the labels.

        A place is a pixel's offset from that centre, over that half side.
        """
        centre, side = square_round(self.frame, 0)
        low = self.extent[:2] - 0.5
        return centre, max(float(np.abs([low - centre, low + self.extent[2:] - centre]).max()), side / 4)

    def places(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels as places."""
        return (pixels - self.square[0]) / self.square[1]

    def check(self, model: AnimalModel) -> None:
        """Raise a GrevyError, whose message can follow the animal's name, unless this is enough to fit `model` to."""
        if self.keypoints is not None:
            count = len(keypoint_weights(model, self.convention or model.keypoints))
            if self.keypoints.shape != (count, 3):
                raise GrevyError(f"its keypoints must be ({count}, 3): x, y and a flag, not {self.keypoints.shape}.")
            if not (np.abs(self.pixels) < MAX_COORDINATE).all():
                raise GrevyError("one of its keypoints is infinite, or far outside any photo.")
        if self.mask is not None:
            if self.mask.ndim != 2:
                raise GrevyError(f"its mask must be (height, width), not {self.mask.shape}.")
            if (area := np.count_nonzero(self.mask)) < LEAST_AREA:
                raise GrevyError(f"its mask covers {area} pixels. Fitting needs {LEAST_AREA} or more.")
            if area == self.mask.size:
                raise GrevyError("its mask covers the whole photo, so it has no outline to fit to.")
        elif (count := len(self.labelled)) < FEWEST_POINTS:
            raise GrevyError(
                f"it has {count} labelled keypoint{'s' * (count != 1)} and no mask. Fitting needs a mask, or "
                f"{FEWEST_POINTS} or more points."
            )
        if self.extent[2:].max() < LEAST_SIDE:
            raise GrevyError(f"its labels span under {LEAST_SIDE} pixels. Give them in pixels, not as shares.")
        _ = self.square  # reads the box

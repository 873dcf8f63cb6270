"""The first fit of each photo, from which the joint one starts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from grevy.errors import GrevyError
from grevy.fitting.energy import Energy
from grevy.fitting.evidence import FEWEST_POINTS, Evidence
from grevy.fitting.fitter import Fitter
from grevy.fitting.result import Fit
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import keypoint_weights
from pose_priors import PosePrior

if TYPE_CHECKING:
    from grevy.prediction.predictor import Predictor

CAUTION = 5
"""How many times more a usual shape counts than in `grevy fit`, where there is one photo to go by. A subject is seen
from every side, so a shape that only suits one outline, as of legs that stand in water, would show."""

LEEWAY = 0.03
"""The IoU that a fit may give up to look the way that the network sees it."""


class Starter(Fitter):
    """An outline is much the same whether the animal comes or goes, and whichever legs are the near ones. A `network`,
    which sees the photo, settles that where there are no keypoints."""

    def __init__(
        self, model: AnimalModel, species: str, prior: PosePrior | None = None, network: "Predictor | None" = None
    ) -> None:
        super().__init__(model, species, prior)
        self.network = network
        if network:
            try:
                keypoint_weights(model, network.model.convention)
            except GrevyError as error:
                raise GrevyError(f"--checkpoint is of the model {network.model.name!r}. {error}") from error

    def start(self, evidence: Evidence, photo: np.ndarray) -> Fit:
        """The fit of one animal in the (H, W, 3) `photo`."""
        plain = self(evidence)
        if self.network is None or len(evidence.labelled) >= FEWEST_POINTS or plain.iou is None:
            return plain
        guess = self.network(photo, evidence.frame)
        if not guess.sound:
            return plain
        points = np.pad(guess.pixels(), ((0, 0), (0, 1)), constant_values=1)
        guided = self(replace(evidence, keypoints=points, convention=guess.model.convention))
        (guided,) = self.resume([evidence], [guided])
        return guided if not guided.failure and (plain.failure or (guided.iou or 0) > plain.iou - LEEWAY) else plain

    def energy_of(self, *args: Any, **named: Any) -> Energy:
        return replace(super().energy_of(*args, **named), shape_share=CAUTION)

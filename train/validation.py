"""Scoring the network during a run, and when to."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from grevy.networks.network import Network
from grevy.prediction.drawing import draw_overlay
from grevy.prediction.predictor import Predictor
from grevy.scoring.report import Scores
from train.budget import Budget, Tally
from train.data import Data
from train.evaluation.scoring import scored
from train.machine import SAMPLES_A_MINUTE
from train.run_folder import Best

CASES = 16, 128
"""The fewest, for a short run, and the most."""
SAMPLES_A_CASE = 120
"""A validation is due after this many training samples for each of its cases."""
TIME_SHARE = 0.025
PANELS, PANEL_SIZE = 8, 256


class Verdict(NamedTuple):
    """One validation."""

    result: Best
    pictures: dict[str, np.ndarray]
    """(H, W, 3) uint8 RGB panels, by name."""


class Validator:
    """Scores on the same, evenly spread cases each time."""

    def __init__(self, data: Data, budget: Budget, device: torch.device) -> None:
        assert data.cases is not None
        planned = float(budget.samples)
        if budget.by_clock and budget.minutes:
            planned = min(planned, budget.minutes * SAMPLES_A_MINUTE[device.type])
        # A power of two, so that most changes of the budget leave the cases as they are.
        wanted = 2 ** math.floor(math.log2(max(planned / SAMPLES_A_CASE / 2, 1)))
        self.cases = data.cases(min(max(wanted, CASES[0]), CASES[1]))
        self.name = f"{len(self.cases):,} of {data.validated_on}"
        self._repeatable = device.type == "cpu" and not budget.by_clock

    def due(self, before: int, tally: Tally) -> bool:
        """After the step that started at sample `before`. The clock may skip a turn, unless the run is repeatable."""
        interval = SAMPLES_A_CASE * max(len(self.cases), CASES[0])
        affordable = self._repeatable or tally.validation_minutes <= TIME_SHARE * tally.minutes
        return before // interval < tally.samples // interval and affordable

    def __call__(self, network: Network, step: int) -> Verdict:
        """Score `network`, and draw some of its answers."""
        rows, shown = [], set(islice(range(0, len(self.cases), max(len(self.cases) // PANELS, 1)), PANELS))
        panels: dict[str, list[np.ndarray]] = {"meshes": [], "textures": []}
        with torch.compiler.set_stance("force_eager"):  # eval mode and other batch sizes would compile anew
            for number, (row, case, found) in enumerate(
                scored(Predictor(network, texture_size=PANEL_SIZE), self.cases)
            ):
                rows.append(row)
                if number in shown:
                    convention, truth = case.annotation.category.convention, case.truth
                    panels["meshes"].append(draw_overlay(found, convention, PANEL_SIZE, truth.keypoints, truth.mask))
                    if network.flow is not None and found.sound:
                        panels["textures"].append(found.texture)
        scores = Scores(rows)
        pictures = {name: np.hstack(tiles) for name, tiles in panels.items() if tiles}
        finite = {name: mean for name, mean in scores.means.items() if math.isfinite(mean)}
        return Verdict(Best(step, scores.merit if rows else 0, finite, self.name), pictures)

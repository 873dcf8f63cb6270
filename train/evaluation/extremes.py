"""The sheet of the worst and best cases."""

from bisect import insort
from dataclasses import replace
from pathlib import Path

import numpy as np

from grevy.metrics import score_line, standing
from grevy.prediction.drawing import draw_overlay
from grevy.prediction.result import Prediction
from grevy.scoring.report import Row
from grevy.sheet import TILE, caption, write_sheet
from train.evaluation.cases import Cases

EACH, COLUMNS = 12, 6


class Extremes:
    """Keeps the `EACH` worst and best predictions, without their photos, which may be large."""

    def __init__(self) -> None:
        self._kept: list[tuple[Row, Prediction]] = []

    def add(self, row: Row, found: Prediction) -> None:
        """Consider one more."""
        light = replace(found, photo=np.empty((0, 0, 3), np.uint8), flow=None)
        insort(self._kept, (row, light), key=lambda kept: standing(kept[0].scores))
        del self._kept[EACH:-EACH]

    def write(self, path: Path, cases: Cases) -> None:
        """Draw them from the worst to the best, reading their photos again."""
        tiles, half = {}, len(self._kept) // 2
        for case in cases.only({row.id for row, _ in self._kept}):
            convention, truth = case.annotation.category.convention, case.truth
            for place, (row, found) in enumerate(self._kept):
                if row.id == case.annotation.id:
                    shown = replace(found, photo=case.photo, box=truth.box)
                    tiles[place] = draw_overlay(shown, convention, TILE, truth.keypoints, truth.mask)
                    rank = f"Worst {place + 1}" if place < half else f"Best {len(self._kept) - place}"
                    name = "sample {}/{}".format(*row.sample) if row.sample else f"annotation {row.id}"
                    result = "No usable prediction" if row.failed else score_line(row.scores)
                    caption(tiles[place], [f"{rank}: {name}{', mirrored' * row.mirrored}", result])
        write_sheet(path, [tiles[place] for place in sorted(tiles)], COLUMNS)

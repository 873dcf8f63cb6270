"""The sheet of the worst and best cases."""

from bisect import insort
from dataclasses import replace
from pathlib import Path

import numpy as np

from grevy.metrics import score_line, standing
from grevy.prediction.drawing import draw_overlay
from grevy.prediction.result import Prediction
from grevy.scoring.report import FAILED, Row
from grevy.sheet import TILE, caption, write_sheet
from train.evaluation.cases import ReportedCases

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

    def write(self, path: Path, cases: ReportedCases) -> None:
        """Draw them from the worst to the best, reading their photos again."""
        tiles, count = {}, len(self._kept)
        places = {row.id: place for place, (row, _) in enumerate(self._kept)}
        for case in cases.only(places):
            place, truth = places[case.annotation.id], case.truth
            row, found = self._kept[place]
            shown = replace(found, photo=case.photo, box=truth.box)
            tiles[place] = draw_overlay(shown, case.annotation.category.convention, TILE, truth.keypoints, truth.mask)
            rank = f"Worst {place + 1}" if place < count // 2 else f"Best {count - place}"
            name = "sample {}/{}".format(*row.sample) if row.sample else f"annotation {row.id}"
            caption(tiles[place], [f"{rank}: {name}", FAILED if row.failed else score_line(row.scores)])
        write_sheet(path, [tiles[place] for place in sorted(tiles)], COLUMNS)

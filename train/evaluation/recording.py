"""What an evaluation leaves beside its scores: the predictions, the shape layer and the sheets."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from grevy.prediction.folder import PREDICTIONS
from grevy.prediction.result import Prediction
from grevy.prediction.writer import writing_predictions
from grevy.scoring.report import REPORT, Row
from grevy.scoring.stored import SHAPE_LAYER, ShapeLayer
from grevy.sheet import write_png
from train.evaluation.cases import Case, ReportedCases
from train.evaluation.extremes import Extremes
from train.evaluation.shape_space import shape_sheet

EXTREMES, SHAPE_SPACE = "worst_and_best.png", "shape_space.png"

Result = tuple[Row, Case, Prediction]


def recorded(results: Iterable[Result], folder: Path, cases: ReportedCases, layer: ShapeLayer) -> Iterator[Result]:
    """Pass the `results` on, and write the files into `folder`. Mirror images count only for the shape space."""
    model, shapes, extremes, count = cases.model, [], Extremes(), 0
    to_betas = np.linalg.pinv(model.shape_dirs.reshape(len(model.shape_dirs), -1))
    with writing_predictions(folder / PREDICTIONS, model=model.name, evaluation=REPORT) as writer:
        for row, case, found in results:
            if not row.mirrored:
                extremes.add(row, found)
                count += 1
            if found.sound and found.shape is not None:
                shapes.append(found.shape)
                if not row.mirrored:
                    # A network that fits its mesh to points adds the model's own directions to its layer's shape.
                    betas = (found.deformation - layer.deform(found.shape)).ravel() @ to_betas
                    animal = case.annotation
                    more = {"true_bbox": animal.box.tolist(), "added_betas": betas.astype(float).round(6).tolist()}
                    writer.add(found, row.id, animal.photo.id, row.file_name, animal.category, **more)
            yield row, case, found
    if count:
        extremes.write(folder / EXTREMES, cases)
    if shapes:
        layer.save(folder / SHAPE_LAYER)
        write_png(folder / SHAPE_SPACE, shape_sheet(model, np.array(shapes), layer))

"""Scoring a network, or predictions that were stored, on labelled animals."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from grevy.errors import GrevyError
from grevy.metrics import Answer, score
from grevy.model.animal import Posed
from grevy.prediction.result import Prediction
from grevy.scoring.report import Row, Scores
from grevy.scoring.stored import StoredPredictions
from train.evaluation.cases import Case, Cases, CocoCases, labels_of, noisy_box

if TYPE_CHECKING:
    from grevy.prediction.predictor import Predictor


def scored(predictor: "Predictor", cases: Cases, seed: int | None = None) -> Iterator[tuple[Row, Case, Prediction]]:
    """Each case with its prediction and its scores. With a `seed`, the network is given noisy boxes.

    A mirrored predictor turns its answers back, so the labels stay as they are, one-sided ones too.
    """
    mirrored = predictor.mirrored
    jobs = ((case, case.photo, case.truth.box if seed is None else noisy_box(case, seed, mirrored)) for case in cases)
    for case, found in predictor.predict_tagged(jobs):
        animal, scores = case.annotation, score(case.truth, _answer(found, case), cases.model.pck_scale)
        yield Row(animal.id, animal.photo.file_name, case.sample, mirrored, not found.sound, scores), case, found


def _answer(found: Prediction, case: Case) -> Answer:
    if not found.sound:
        return Answer()
    return Answer(
        None if case.truth.keypoints is None else found.pixels(case.annotation.category.convention),
        None if case.truth.mask is None else found.mask,
        Posed(found.vertices, found.joints),
    )


def score_stored(stored: StoredPredictions, cases: CocoCases) -> Scores:
    """Match predictions to annotations by id. An annotation that has none is a miss."""
    rows, other = [], f"{stored.path} was not predicted from {cases.coco.path}"
    for animal in cases.animals:
        truth, entry, answer = labels_of(animal), stored.entries.get(str(animal.id)), Answer()
        if entry is not None:
            files = stored.file_name(entry), animal.photo.file_name
            if len({PurePosixPath(name.replace("\\", "/")).name for name in files}) > 1:
                raise GrevyError(f"{other}: it has annotation {entry.id!r} in {files[0]!r}, not in {files[1]!r}.")
            convention = animal.category.convention
            names = convention.names if convention and truth.keypoints is not None else ()
            answer = stored.answer(entry, names, animal.runs and (animal.runs.width, animal.runs.height))
        scores = score(truth, answer, cases.model.pck_scale)
        rows.append(Row(animal.id, animal.photo.file_name, None, False, entry is None, scores))
    if stored.entries and not any(str(animal.id) in stored.entries for animal in cases.coco.animals):
        raise GrevyError(f"{other}: they have no annotation id in common. Predict with --coco, which keeps the ids.")
    return Scores(rows)

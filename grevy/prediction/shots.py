"""Photos and frames, each with the boxes of its animals, on their way through the network."""

from collections.abc import Iterable, Iterator
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grevy.annotations.records import Annotation, Category, Coco, Photo, with_photos
from grevy.annotations.shapes import read_box
from grevy.detection.boxes import Detection
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.images import read_image
from grevy.model.keypoints import Convention
from grevy.prediction.commands import Predict
from grevy.prediction.inputs import name_from
from grevy.prediction.predictor import HELD_PIXELS, Predictor, detected
from grevy.prediction.result import Prediction

Answers = list[tuple[Annotation, Prediction]]


class Shot(NamedTuple):
    """A photo, or a frame of a video."""

    photo: Photo
    pixels: np.ndarray
    animals: list[tuple[Annotation, Detection]]
    keys: dict[str, Any]
    """For its entry among predictions.json's images."""


def listed_shots(coco: Coco) -> Iterator[Shot]:
    """Those of a COCO file."""
    for photo, group in groupby(with_photos(coco.animals, coco.problems), lambda pair: pair[0].photo):
        pairs = list(group)
        animals = [(animal, Detection(animal.box, animal.category.name)) for animal, _ in pairs]
        yield Shot(photo, pairs[0][1], animals, _keys(photo.path, pairs[0][1]))


class Finder:
    """Gives photos and frames their boxes, as the command asks, and numbers them and their animals from 1."""

    def __init__(self, command: Predict, predictor: Predictor, convention: Convention, problems: list[str]) -> None:
        self._command, self._predictor, self._problems = command, predictor, problems
        self.detects = bool(predictor.classes) and not command.whole and command.box is None
        labels: list[str | None] = [*predictor.classes] if self.detects else [None]
        model = predictor.model
        self._categories = {
            label: Category(id, model.species_of(label) if label else model.name, convention, convention.names)
            for id, label in enumerate(labels, 1)
        }
        self._images, self._animals = count(1), count(1)

    def photos(self, paths: Iterable[Path]) -> Iterator[Shot]:
        """A photo that cannot be used adds to the problems."""
        for path in paths:
            try:
                box = self.given_box(path, pixels := read_image(path))
            except GrevyError as error:
                self._problems.append(str(error))
            else:
                yield self.shot(path, pixels, box)

    def given_box(self, path: Path, pixels: np.ndarray) -> np.ndarray | None:
        """The box that stands in for the detector's, if it suits the picture."""
        size = pixels.shape[1], pixels.shape[0]
        try:
            return None if self.detects else read_box(self._command.box or (0, 0, *size), size)
        except GrevyError as error:
            raise GrevyError(f"{path}: {error}") from error

    def shot(self, path: Path, pixels: np.ndarray, box: np.ndarray | None, **keys: Any) -> Shot:
        """With that one `box`, or else the detector's."""
        name = name_from(user_path(self._command.out), path)
        photo = Photo(next(self._images), name, path, (pixels.shape[1], pixels.shape[0]))
        found = self._predictor.detect(pixels) if box is None else [Detection(box)]
        animals = [(Annotation(next(self._animals), photo, self._categories[one.label], one.box), one) for one in found]
        return Shot(photo, pixels, animals, _keys(path, pixels) | keys)


def answered(shots: Iterable[Shot], predictor: Predictor, problems: list[str]) -> Iterator[tuple[Shot, Answers]]:
    """Each shot with its sound predictions. The others add to `problems`, and a shot with none but those is dropped."""
    for batch in _batches(shots, predictor.batch):
        predictions = predictor.predict((shot.pixels, one.box) for shot in batch for _, one in shot.animals)
        for shot in batch:
            answers = []
            for (animal, detection), found in zip(shot.animals, islice(predictions, len(shot.animals)), strict=True):
                if (found := detected(found, detection)).sound:
                    answers.append((animal, found))
                else:
                    cause = "the network's answer is not finite, or lies behind the camera. Check the checkpoint."
                    problems.append(f"Annotation {animal.id!r}, in {shot.photo.path}: {cause}")
            if answers or not shot.animals:
                yield shot, answers


def _batches(shots: Iterable[Shot], size: int) -> Iterator[list[Shot]]:
    batch: list[Shot] = []
    for shot in shots:
        batch.append(shot)
        animals, pixels = sum(len(one.animals) for one in batch), sum(one.pixels.size // 3 for one in batch)
        if not animals or max(animals, len(batch)) >= size or pixels > HELD_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


def _keys(path: Path, pixels: np.ndarray) -> dict[str, Any]:
    return {"width": pixels.shape[1], "height": pixels.shape[0], "file_size": path.stat().st_size}

"""The options that change a finished model."""

from dataclasses import replace

import numpy as np

from grevy.console import say
from grevy.files import user_path
from grevy.model.animal import OWN, AnimalModel
from importing.figure import Figure
from importing.landmark_file import file_landmarks
from importing.landmarks import convention_of
from importing.options import ImportModel
from importing.releases.body import Placement


def as_chosen(model: AnimalModel, options: ImportModel, place: Placement) -> AnimalModel:
    """With --coco-class and --landmarks. The latter become its keypoints, and replace landmarks of the same names."""
    if options.coco_class is not None:
        species = {name: replace(one, coco_class=options.coco_class) for name, one in model.species.items()}
        model = replace(model, species=species)
    if options.landmarks is None:
        return model
    figure, frame = Figure.of(model), np.column_stack([place.scale * place.turn, place.shift])
    given = file_landmarks(user_path(options.landmarks), figure, frame)
    marks = dict(zip(model.landmark_names, model.landmark_weights, strict=True))
    marks |= {name: mark.weights for name, mark in given.items()}
    say(f"Its keypoints are the {len(given)} landmarks of {options.landmarks}.")
    return replace(
        model,
        landmark_names=tuple(marks),
        landmark_weights=np.array(list(marks.values()), np.float32),
        conventions=model.conventions | {OWN: convention_of(figure, given)},
        keypoints=OWN,
    )

"""Check sheets: a species' mean shape from several sides and each animal's fit, and all species side by side."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from capture.sheet import as_jpeg
from capture.species.record import Record
from grevy.annotations.records import Annotation
from grevy.errors import GrevyError
from grevy.metrics import HEADLINE, score_line
from grevy.model.animal import AnimalModel
from grevy.prediction.drawing import WARNING, draw_animal, draw_overlay

TILE, COLUMNS, MOST_FITS = 320, 6, 48
SIDES = {"left": (90, 3), "half ahead": (45, 15), "front": (0, 5), "half behind": (140, 20), "above": (90, 88)}
"""Azimuth and elevation in degrees."""


def check_sheet(model: AnimalModel, record: Record, animals: Sequence[Annotation]) -> bytes:
    """As a JPEG file. Failed alignments come first."""
    rest = model.template + record.mean
    tiles = [(draw_animal(model, rest, *angles, TILE), side) for side, angles in SIDES.items()]
    tiles.append((draw_animal(model, model.template, *SIDES["left"], TILE), "the model's template"))
    for row in np.argsort(record.aligned, kind="stable")[:MOST_FITS]:
        animal, photo = animals[row], None
        with suppress(GrevyError):  # photos are only for show
            photo = animal.photo.read()
        mask = animal.mask() if animal.has_mask else None

        found = record.fit(row, model).prediction(photo, animal.size)
        tile = draw_overlay(found, animal.category.convention, TILE, animal.keypoints, mask)
        scores = {name: v for name, v in zip(HEADLINE, record.scores[-1, row], strict=True) if not np.isnan(v)}
        if not record.aligned[row]:
            tile[: TILE // 30] = WARNING
        tiles.append((tile, f"{animal.id}{'' if record.aligned[row] else ': left out'}\n{score_line(scores)}"))
    return as_jpeg(tiles, COLUMNS)


def overview(model: AnimalModel, records: Mapping[str, Record]) -> bytes:
    """As a JPEG file: each species' mean, from the left."""
    rests = {name: model.template + record.mean for name, record in records.items()}
    return as_jpeg([(draw_animal(model, rest, 70, 8, TILE), name) for name, rest in rests.items()], COLUMNS)

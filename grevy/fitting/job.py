"""A run of `grevy fit`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from grevy.annotations.categories import listing, species_named
from grevy.annotations.layout import holds
from grevy.annotations.records import SHOWN_PROBLEMS, Annotation, Coco, with_photos
from grevy.console import progress_bar, say, warn
from grevy.errors import GrevyError
from grevy.fitting.commands import FitCommand
from grevy.fitting.evidence import Evidence
from grevy.fitting.records import fit_arrays, fit_info, fit_keys
from grevy.fitting.result import Fit
from grevy.prediction.drawing import draw_summary
from grevy.prediction.files import animal_files
from grevy.prediction.recording import recording
from grevy.prediction.result import Prediction


def run(command: FitCommand) -> None:
    """Fit all that can be, and then fail if an annotation could not be used. A failed fit is only flagged."""
    model = command.load_model(command.coco)
    source = command.read_labels(command.coco, model)
    fitters = cache(lambda species: command.fitter(model, species=species))
    species = {a.category.name: command.species or species_named(a.category.name, model) for a in source.animals}
    fitter_of = {name: fitters(own) for name, own in species.items()}
    scores: dict[str, list[float]] = {"iou": [], "keypoint_error": []}
    failures = []
    with (
        recording(command.out, source, "fitted", **fit_info(model)) as record,
        progress_bar("Fitting", len(source.animals), quiet=command.quiet) as show,
    ):
        for number, (animal, photo) in enumerate(_with_any_photos(source, not command.no_pictures), 1):
            evidence, fitter = Evidence.of(animal), fitter_of[animal.category.name]
            try:
                fitter.check(evidence)
            except GrevyError as error:
                source.problems.append(f"Annotation {animal.id!r}: {error}")
                continue
            fit = fitter(evidence)
            found = replace(fit.prediction(photo, animal.size), texture_size=command.texture_size)
            if not (found.sound and np.isfinite(fit.energy)):
                source.problems.append(
                    f"Annotation {animal.id!r}: no animal before the camera fits it. Check its labels."
                )
                continue
            record.add(
                animal, found, None if command.no_pictures else _files(fit, found, evidence, animal), **fit_keys(fit)
            )
            if fit.failure:
                failures.append(f"The fit of annotation {animal.id!r} failed: {fit.failure}.")
            for name, values in scores.items():
                values += [value] if (value := getattr(fit, name)) is not None else []
            show(number)
    for line in failures[:SHOWN_PROBLEMS]:
        warn(line)
    if failures or not command.quiet:
        say(f"{_summary(record.count, len(failures), scores)}: {record.folder.predictions}")
    source.conclude()


def _with_any_photos(source: Coco, wanted: bool) -> Iterator[tuple[Annotation, np.ndarray | None]]:
    """`with_photos`, and None for each photo that is not there or not `wanted`."""
    photos = dict.fromkeys(animal.photo for animal in source.animals)
    there = {photo for photo in photos if wanted and holds(photo.path.parent, photo.path.name)}
    if wanted and (missing := [repr(photo.file_name) for photo in photos if photo not in there]):
        say(
            f"{len(missing):,} of {len(photos):,} photos were not found, such as {listing(missing[:2])}, so their "
            "animals get no texture. --images says where they are."
        )
    for present, group in groupby(source.animals, lambda animal: animal.photo in there):
        animals = list(group)
        yield from with_photos(animals, source.problems) if present else ((animal, None) for animal in animals)


def _files(fit: Fit, found: Prediction, evidence: Evidence, animal: Annotation) -> dict[str, bytes]:
    convention, warning = animal.category.convention, fit.failure and f"Failed: {fit.failure}"
    picture = draw_summary(found, convention, truth=evidence.keypoints, mask=evidence.mask, warning=warning)
    return animal_files(found, convention, picture, **fit_arrays(fit))


def _summary(count: int, failed: int, scores: dict[str, list[float]]) -> str:
    forms = {"iou": "mean IoU {:.3f}", "keypoint_error": "mean keypoint error {:.1%}"}
    means = ", ".join(forms[name].format(np.mean(values)) for name, values in scores.items() if values)
    flagged = f"{failed:,} failed and {'are' if failed > 1 else 'is'} flagged" if failed else "none failed"
    return f"Fitted {count:,} animal{'s' * (count > 1)} ({means}); {flagged}"

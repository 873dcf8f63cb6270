"""From the annotations of one individual to its subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from capture.sculpting import Sculptor
from capture.starting import Starter
from generator.subjects import texture_bank
from grevy.annotations.records import Annotation, with_photos
from grevy.dataset.captured import KIND
from grevy.errors import GrevyError
from grevy.fitting.evidence import Evidence
from grevy.fitting.result import Fit
from grevy.model.subject import Subject
from grevy.texturing.projection import View
from grevy.texturing.thorough import thorough_texture

MOST_VIEWS = 10
"""Photos that make the shape and the coat. The cost of comparing them grows with the square of their number."""

LEAST_SEEN = 0.1
"""The share of the coat that the photos and their mirror images must show."""


class Shot(NamedTuple):
    """One of the photos that made a subject."""

    animal: Annotation
    evidence: Evidence
    photo: np.ndarray
    fit: Fit


class Capture(NamedTuple):
    """A subject, and where it comes from."""

    subject: Subject
    shots: list[Shot]
    fits: dict[Annotation, Fit]
    """Those of the shots, and of any further photos."""
    trust: np.ndarray
    """(N,) from 0 to 1: how far each of the atlas's texels is from a photo, and not made up."""


@dataclass(frozen=True)
class Studio:
    """What all individuals are captured with."""

    fitter: Starter
    sculptor: Sculptor
    texture_size: int = 1024
    keep_light: bool = False

    def capture(self, animals: Sequence[Annotation], problems: list[str]) -> Capture | None:
        """Of one individual. Each annotation that has to be left out adds a line to `problems`."""
        model, alone = self.fitter.model, {}
        for animal, photo in with_photos(animals, problems):
            evidence = Evidence.of(animal)
            try:
                self.fitter.check(evidence)
            except GrevyError as error:
                problems.append(f"Annotation {animal.id!r}: {error}")
                continue
            if _stands(animal, fit := self.fitter.start(evidence, photo), problems):
                alone[animal] = fit
        if not (shots := self._sculpted(alone, problems)):
            return None
        views = [View(shot.photo, shot.fit.vertices, shot.fit.K, shot.evidence.mask) for shot in shots]
        texture, trust = thorough_texture(model, views, self.texture_size, self.keep_light)
        if trust.mean() < LEAST_SEEN:
            ids = ", ".join(repr(shot.animal.id) for shot in shots)
            problems.append(
                f"Annotation {ids}: only {trust.mean():.0%} of its coat can be seen. Use a photo of the whole animal."
            )
            return None
        betas, offsets, fits = shots[0].fit.betas, shots[0].fit.offsets, {shot.animal: shot.fit for shot in shots}
        for animal, fit in alone.items():
            if animal not in fits:
                (fit,) = self.fitter.resume([Evidence.of(animal)], [replace(fit, betas=betas)], "fixed", offsets)
                if _stands(animal, fit, problems):
                    fits[animal] = fit
        return Capture(Subject(KIND, betas, offsets, texture_bank(model, texture)), shots, fits, trust)

    def _sculpted(self, alone: dict[Annotation, Fit], problems: list[str]) -> list[Shot]:
        """A view that the common shape does not suit is taken out of `alone`, and the rest are solved without it."""
        chosen = most_varied(alone, MOST_VIEWS)
        model = self.fitter.model
        shots = [Shot(one, Evidence.of(one).tightened(model), one.photo.read(), alone[one]) for one in chosen]
        while shots:
            _, evidences, photos, starts = zip(*shots, strict=True)
            fits = self.sculptor.sculpt(evidences, photos, starts)
            if not (failed := [number for number, fit in enumerate(fits) if fit.failure]):
                return [shot._replace(fit=fit) for shot, fit in zip(shots, fits, strict=True)]
            worst = max(failed, key=lambda number: fits[number].energy)
            _stands(animal := shots.pop(worst).animal, fits[worst], problems)
            del alone[animal]
        return []


def most_varied(fits: dict[Annotation, Fit], count: int) -> list[Annotation]:
    """Up to `count` of them, in their order: large animals, seen from directions that lie far apart."""
    azimuth, elevation, _ = np.array([fit.view for fit in fits.values()]).reshape(-1, 3).T
    directions = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)[:, None]
    sizes, gaps = np.array([fit.K[0, 0] / fit.joints[0, 2] for fit in fits.values()]), np.full(len(fits), 2.0)
    for _ in range(min(count, len(fits))):
        best = (sizes * (gaps + 0.01)).argmax()
        gaps = np.minimum(gaps, np.linalg.norm(directions - directions[best], axis=1))
        gaps[best] = -1
    return [animal for animal, gap in zip(fits, gaps, strict=True) if gap < 0]


def _stands(animal: Annotation, fit: Fit, problems: list[str]) -> bool:
    if fit.failure:
        problems.append(f"Annotation {animal.id!r}: its fit failed, since {fit.failure}. `grevy fit` shows it.")
    return not fit.failure

"""The results of one video: rows for each frame, files for each track, and the overlay."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grevy.annotations.records import Annotation
from grevy.console import status_bar
from grevy.detection.tracking import Tracker
from grevy.errors import GrevyError
from grevy.prediction.commands import Predict
from grevy.prediction.files import ENDS, animal_files, described
from grevy.prediction.overview import draw_all
from grevy.prediction.predictor import Predictor
from grevy.prediction.recording import Record, identity
from grevy.prediction.result import Prediction
from grevy.prediction.shots import Finder, Shot, answered
from grevy.prediction.video import read_frames, writing_video

OVERLAY = ".all.mp4"


class _Sighting(NamedTuple):
    merit: tuple[bool, float]
    frame: int
    animal: Annotation
    found: Prediction


class _Portraits:
    """Holds the best sighting of each open track, and writes its files when the track ends."""

    def __init__(self, record: Record, stem: str, video: object) -> None:
        self._folder, self._stem, self._video = record.folder, stem, video
        self._names: dict[int, str] = {}
        self._best: dict[int, _Sighting] = {}

    def offer(self, track: int, frame: int, animal: Annotation, found: Prediction) -> list[str]:
        """Returns the names that the track's files will have."""
        chances = found.confidences()
        sureness = (found.detector_score or 1) * (1 if chances is None else chances.mean())
        new = _Sighting((not found.at_edge, sureness), frame, animal, found)
        if track not in self._best:
            self._names[track] = self._folder.name(f"{self._stem}_{track}", self._video, ENDS)
        self._best[track] = max(self._best.get(track, new), new, key=lambda one: one.merit)
        return [self._names[track] + end for end in ENDS]

    def close(self, but: set[int]) -> None:
        """Write the files of all tracks `but` these."""
        for track in sorted(self._best.keys() - but):
            best = self._best.pop(track)
            contents = animal_files(best.found, best.animal.category.convention, frame=best.frame)
            self._folder.write(self._names.pop(track), contents)


def predict_video(
    path: Path, command: Predict, predictor: Predictor, finder: Finder, record: Record, problems: list[str], title: str
) -> int | None:
    """Write all that `path` gives. Returns the number of tracks, or None if no frame could be used."""
    with ExitStack() as stack:
        status = stack.enter_context(status_bar(title, command.quiet))
        results = answered(_shots(path, command.every, finder, problems, status), predictor, problems)
        if (first := next(results, None)) is None:
            return None
        tracker, tracks, portraits = Tracker(), 0, None
        if not command.no_pictures:
            settings = command.every, command.box, command.whole, *vars(command.search).values()
            video = identity(path, first[0].keys["file_size"], *settings)
            name = record.folder.name(path.stem, video, [OVERLAY])
            show = stack.enter_context(writing_video(stack.enter_context(record.folder.writing(name + OVERLAY))))
            portraits = _Portraits(record, name, video)
        for shot, answers in chain([first], results):
            frame, time = shot.keys["frame"], shot.keys["time"]
            numbers = tracker.follow([animal.box for animal, _ in answers], time)
            tracks = max([tracks, *numbers])
            record.add_image(shot.photo, **shot.keys)
            for track, (animal, found) in zip(numbers, answers, strict=True):
                files = {"files": portraits.offer(track, frame, animal, found)} if portraits else {}
                record.add(animal, found, None, None, track_id=track, **described(found), **files)
            if portraits:
                conventions = [animal.category.convention for animal, _ in answers]
                show(draw_all(shot.pixels, [found for _, found in answers], numbers, conventions), time)
                portraits.close(but=set(tracker.open))
        if portraits:
            portraits.close(but=set())
    return tracks


def _shots(
    path: Path, every: int | None, finder: Finder, problems: list[str], status: Callable[[float, str], None]
) -> Iterator[Shot]:
    for number, time, pixels, length, box in _boxed_frames(path, every, finder, problems):
        yield finder.shot(path, pixels, box, frame=number, time=round(time, 4))
        status(min(time / (length or math.inf), 0.99), f"{time:,.1f}" + f"/{length:,.1f}" * (length > 0) + " s")


def _boxed_frames(
    path: Path, every: int | None, finder: Finder, problems: list[str]
) -> Iterator[tuple[int, float, np.ndarray, float, np.ndarray | None]]:
    """The video's own faults add to `problems`. The detector's are outside, and end the run."""
    try:
        for still in read_frames(path, every):
            yield *still, finder.given_box(path, still.pixels)
    except GrevyError as error:
        problems.append(str(error))

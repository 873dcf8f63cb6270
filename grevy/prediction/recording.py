"""The results of a run, from the first animal's files to `predictions.json`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grevy.annotations.records import Annotation, Coco
from grevy.console import say
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.prediction.folder import Folder
from grevy.prediction.result import Prediction
from grevy.prediction.writer import Writer, writing_predictions


class Record:
    """Takes one animal after another."""

    def __init__(self, folder: Folder, writer: Writer) -> None:
        self.folder, self._writer = folder, writer
        self.done: set[tuple[str, tuple[float, ...]]] = set()

    @property
    def count(self) -> int:
        """Animals so far."""
        return self._writer.count

    def add(
        self,
        animal: Annotation,
        found: Prediction,
        contents: Mapping[str, bytes] | None,
        stem: str | None = None,
        **more: Any,
    ) -> None:
        """Write a `sound` animal, with `more` keys, and any files, which are named after `stem` or its photo and id."""
        photo, box = animal.photo, tuple(animal.box.tolist())
        if animal.individual is not None:
            more["individual_id"] = animal.individual
        if contents:
            stem = stem or f"{photo.path.stem[:60]}_{str(animal.id).removeprefix(str(photo.id) + ':')}"
            stem = photo.path.stem if isinstance(animal.id, str) and animal.id == photo.id else stem
            more["files"] = self.folder.save(stem, [os.path.realpath(photo.path), box], contents)
        self._writer.add(found, animal.id, photo.id, photo.file_name, animal.category, **more)
        self.done.add((photo.file_name, box))


@contextmanager
def recording(out: Path, source: Coco, verb: str, **info: Any) -> Iterator[Record]:
    """Give a record for the folder `out`. It fails if no animal of `source` was `verb`. `info` is the COCO file's."""
    folder = Folder(user_path(out), [source.path, *{animal.photo.path for animal in source.animals}])
    with writing_predictions(folder.predictions, **info) as writer:
        yield (record := Record(folder, writer))
        if not record.done:
            raise nothing(verb, source.problems)
        if aside := folder.set_aside(record.done):
            say(f"The earlier {folder.predictions.name} had other animals, and is now {aside}.")


def nothing(verb: str, problems: Sequence[str]) -> GrevyError:
    """The error of a run in which no animal was `verb`."""
    return GrevyError(problems[0] if len(problems) == 1 else "\n".join([f"No animal was {verb}.", *problems[:5]]))

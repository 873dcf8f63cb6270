"""The results of a run, from the first animal's files to `predictions.json`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from grevy.annotations.records import Annotation, Coco, Photo
from grevy.console import say
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.prediction.folder import TABLE, Folder, key_of
from grevy.prediction.result import Prediction
from grevy.prediction.table import Table, writing_table
from grevy.prediction.writer import Writer, with_keypoints, writing_predictions


class Record:
    """Takes one animal after another."""

    def __init__(self, folder: Folder, writer: Writer, table: Table | None) -> None:
        self.folder, self._writer, self._table = folder, writer, table
        self.done: set[tuple[Any, ...]] = set()

    @property
    def count(self) -> int:
        """Animals so far."""
        return self._writer.count

    def add_image(self, photo: Photo, **keys: Any) -> dict[str, Any]:
        """List a photo, whether it has animals or not, with these further `keys`. Returns its entry."""
        image = self._writer.add_image(photo.id, photo.file_name, **keys)
        self.done.add(key_of(image))
        return image

    def add(
        self,
        animal: Annotation,
        found: Prediction,
        contents: Mapping[str, bytes] | None,
        stem: str | None = None,
        **more: Any,
    ) -> None:
        """Write a `sound` animal, with `more` keys, and any files, which are named after `stem` or its photo and id."""
        photo, box, image = animal.photo, animal.box.tolist(), self.add_image(animal.photo)
        if animal.individual is not None:
            more["individual_id"] = animal.individual
        if contents:
            stem = stem or f"{photo.path.stem[:60]}_{str(animal.id).removeprefix(str(photo.id) + ':')}"
            stem = photo.path.stem if isinstance(animal.id, str) and animal.id == photo.id else stem
            more["files"] = self.folder.save(stem, identity(photo.path, image.get("file_size"), box), contents)
        annotation = self._writer.add(found, animal.id, photo.id, photo.file_name, animal.category, **more)
        if self._table:
            self._table.add(photo.path, image, annotation, with_keypoints(animal.category, found.model).names)
        self.done.add(key_of(image, box))


def identity(path: Path, *more: object) -> list[object]:
    """For `Folder.name`: that of something in the photo or video `path`."""
    return [os.path.realpath(path), *more]


@contextmanager
def recording(
    out: Path, source: Coco, verb: str, inputs: Iterable[Path] = (), table: Sequence[str] | None = None, **info: Any
) -> Iterator[Record]:
    """Give a record for the folder `out`. It fails if no photo of `source` was `verb`. `info` is the COCO file's.

    `inputs` are more files that must stay. With the names of keypoints in `table`, there is a CSV file too.
    """
    folder = Folder(user_path(out), {source.path, *inputs, *(animal.photo.path for animal in source.animals)})
    with writing_predictions(folder.predictions, **info) as writer, ExitStack() as stack:
        rows = None
        if table is not None:
            rows = stack.enter_context(writing_table(stack.enter_context(folder.writing(TABLE)), table))
        yield (record := Record(folder, writer, rows))
        if not record.done:
            raise nothing(verb, source.problems)
        if aside := folder.set_aside(record.done, table is not None):
            say(f"The earlier results are kept as {' and '.join(map(str, aside))}.")


def nothing(verb: str, problems: Sequence[str]) -> GrevyError:
    """The error of a run in which no animal was `verb`."""
    return GrevyError(problems[0] if len(problems) == 1 else "\n".join([f"No animal was {verb}.", *problems[:5]]))

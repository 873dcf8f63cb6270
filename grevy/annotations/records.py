"""What a COCO file holds, once it has been checked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from grevy.annotations.masks import Runs
from grevy.console import warn
from grevy.errors import GrevyError
from grevy.images import read_image
from grevy.model.keypoints import Convention

Id = int | str

SHOWN_PROBLEMS = 30


@dataclass(frozen=True)
class Photo:
    """An entry of a COCO file's `images`."""

    id: Id
    file_name: str
    """As the file spells it."""
    path: Path
    size: tuple[int, int] | None
    """Width and height, upright. None only if photos were not asked for and the file gives no size."""

    def read(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        pixels = read_image(self.path)
        if self.size not in (None, pixels.shape[1::-1]):
            raise GrevyError(f"{self.path} has another size than its labels. Use the photo that was labelled.")
        return pixels


@dataclass(frozen=True)
class Category:
    """An entry of a COCO file's `categories`."""

    id: Id
    name: str
    convention: Convention | None = None
    """Its keypoints, spelt and ordered as in the file, without those that a keypoint map leaves out."""
    names: tuple[str, ...] = ()
    """All of its keypoints' names."""

    @property
    def columns(self) -> list[int]:
        """Where in `names` each point of the convention stands."""
        return [self.names.index(name) for name in self.convention.names] if self.convention else []


@dataclass(frozen=True, eq=False)
class Annotation:
    """One animal in one photo."""

    id: Id
    photo: Photo
    category: Category
    box: np.ndarray
    """(4,) left, top, width and height, along pixel edges."""
    keypoints: np.ndarray | None = None
    """(K, 3) in the category's convention: x, y, and 0 if unlabelled, 1 if hidden, 2 if seen. None if all are 0."""
    runs: Runs | None = None
    individual: Id | None = None
    """Its `individual_id`, which annotations of the same animal share."""

    @property
    def has_mask(self) -> bool:
        """Whether it has a segmentation."""
        return self.runs is not None

    @property
    def size(self) -> tuple[int, int] | None:
        """Its photo's width and height, if the file or the mask says."""
        return self.photo.size or (self.runs and (self.runs.width, self.runs.height))

    @property
    def labelled(self) -> bool:
        """Whether it has more than a box: a segmentation, keypoints or both."""
        return self.has_mask or self.keypoints is not None

    def mask(self) -> np.ndarray:
        """(H, W) bool, if it `has_mask`."""
        if self.runs is None:
            raise GrevyError(f"Annotation {self.id!r} has no segmentation.")
        return self.runs.mask()


@dataclass(frozen=True, eq=False)
class Coco:
    """The usable animals of a file, and what became of the rest."""

    path: Path
    animals: list[Annotation]
    """Those of one photo adjoin. Otherwise they are in the file's order."""
    problems: list[str] = field(default_factory=list)
    """A line for each annotation or photo that cannot be used."""
    notes: list[str] = field(default_factory=list)
    """Lines on what was skipped for a good reason: other categories, crowds."""

    def conclude(self, name: str | None = None) -> None:
        """Print the problems, and fail if there are any. The message calls the file by its path, or by `name`."""
        if count := len(self.problems):
            for problem in self.problems[:SHOWN_PROBLEMS]:
                warn(problem)
            shown = f", of which the first {SHOWN_PROBLEMS} are above" * (count > SHOWN_PROBLEMS)
            raise GrevyError(
                f"{name or self.path} has {count:,} problem{'s' * (count > 1)}{shown}. The rest of it was used."
            )


def with_photos(animals: Iterable[Annotation], problems: list[str]) -> Iterator[tuple[Annotation, np.ndarray]]:
    """Each animal with its photo's pixels, which adjoining animals share. A damaged photo adds to `problems`."""
    for photo, adjoining in groupby(animals, lambda animal: animal.photo):
        group = list(adjoining)
        try:
            pixels = photo.read()
        except GrevyError as error:
            problems.append(photo_problem(photo.id, [animal.id for animal in group], error))
        else:
            yield from ((animal, pixels) for animal in group)


def photo_problem(image: object, animals: list[object], cause: Exception) -> str:
    """The line that reports a photo, with the annotations that are lost with it."""
    listed = ", ".join(map(repr, animals[:10])) + " and more" * (len(animals) > 10)
    return f"Image {image!r}, with annotation{'s' * (len(animals) > 1)} {listed}: {cause}"

"""What a format's module is given, and what it provides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from grevy.dataset.format import split_of
from grevy.dataset.reader import Dataset, Sample

SPLITS = ("train", "val")


@dataclass(frozen=True)
class Item:
    """One sample on its way out."""

    dataset: Dataset
    """Only the sample's own shard."""
    row: int
    number: int
    """Its position in the whole dataset."""
    folder: Path
    """The export's top folder."""
    seen_only: bool

    @property
    def split(self) -> str:
        """Its subject's side: "train" or "val"."""
        return split_of(self.dataset.spans[0].subject)

    @property
    def size(self) -> list[int]:
        """The image's width and height."""
        return self.dataset.locate(self.row)[0].size

    @property
    def stem(self) -> str:
        """The name of its files: subject and index."""
        span = self.dataset.spans[0]
        return f"{span.subject:06}_{span.start + self.row:08}"

    def animals(self, *keys: str) -> list[Sample]:
        """The values of `keys` for each of its animals, the subject first."""
        count = self.dataset.sample(self.row, keys=["animal_count"])["animal_count"]
        return [self.dataset.sample(self.row, animal, keys) for animal in range(count)]

    def image_file(self) -> tuple[memoryview, str]:
        """The stored image file, and its suffix."""
        shard, row = self.dataset.locate(self.row)
        content = shard.value("image", row).data
        return content, ".png" if content[:4] == b"\x89PNG" else ".jpg"

    def copy_image(self, *folders: str) -> str:
        """Put the stored image file into a subfolder of the export, and return its name."""
        content, suffix = self.image_file()
        self.save(content, *folders, self.stem + suffix)
        return self.stem + suffix

    def save(self, content: bytes | memoryview, *parts: str) -> None:
        """Write a file of the export."""
        path = self.folder.joinpath(*parts)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


@dataclass(frozen=True)
class Whole:
    """The export as a whole."""

    dataset: Dataset
    folder: Path
    sources: dict[str, str]
    """The split whose samples serve as each split: itself, or the other one if it has none."""

    @property
    def category(self) -> str:
        """The animals' class name."""
        return str(self.dataset.manifest.settings.get("species", self.dataset.model.name))


class Format(NamedTuple):
    """A layout. Its functions run in different processes, so they share nothing but the records."""

    write: Callable[[Item], Any]
    """Writes a sample's own files, and may return a small record of it."""
    batch: int
    """Samples in a task: a few tenths of a second's work."""
    finish: Callable[[Whole, Iterable[Any]], None] | None = None
    """Writes the files that span samples, and may read the records, in order, as they are made."""
    has_keypoints: bool = True
    needs_both_splits: bool = False


def png(rgb: np.ndarray) -> bytes:
    """(H, W, 3) uint8 as a PNG file."""
    return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()

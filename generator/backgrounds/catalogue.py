"""The backgrounds of a dataset, and drawing one for a sample."""

import hashlib
import json
import math
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from generator.backgrounds.backdrops import HABITATS, paint_backdrop
from grevy.colour import to_linear
from grevy.errors import GrevyError
from grevy.geometry.camera import Camera
from grevy.images import read_image

SMALLEST_CROP = 0.75
"""A crop spans at least this share of the largest one that fits the photo."""


class Photo(NamedTuple):
    name: str
    """Relative to the catalogue's root, with forward slashes."""
    sha256: str = ""
    licence: str = ""
    source: str = ""


class Background(NamedTuple):
    id: int
    """Its place in the record that `Catalogue.save` writes, or -1 if it is none of those."""
    image: np.ndarray
    """(height, width, 3) uint8 sRGB, the caller's to overwrite."""
    ground: np.ndarray
    """(3,) mean linear colour of the lowest third."""

    @classmethod
    def of(cls, number: int, image: np.ndarray) -> "Background":
        step = max(1, image.shape[1] // 64)
        return cls(number, image, to_linear(image[2 * len(image) // 3 :: step, ::step]).mean((0, 1)))


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Photos under one folder, or the built-in backdrops."""

    summary: str
    """One line for the user."""
    fingerprint: str = "builtin"
    """Changes when any photo's name or content does, and not when the folder moves."""
    root: Path = Path()
    photos: np.ndarray | None = None
    """(N,) records of byte strings with the fields of `Photo`: one array, which joblib shares between its workers."""

    @classmethod
    def of_photos(cls, summary: str, root: Path, photos: Sequence[Photo]) -> "Catalogue":
        photos = sorted(photos, key=lambda photo: (_portable(photo.name), photo.name))
        listing = json.dumps([(_portable(photo.name), photo.sha256) for photo in photos])
        columns = [np.array([_bytes(text) for text in column]) for column in zip(*photos, strict=True)]
        table = np.empty(len(photos), [(f, column.dtype) for f, column in zip(Photo._fields, columns, strict=True)])
        for field, column in zip(Photo._fields, columns, strict=True):
            table[field] = column
        return cls(summary, hashlib.sha256(listing.encode()).hexdigest(), root.resolve(), table)

    def __len__(self) -> int:
        return len(HABITATS if self.photos is None else self.photos)

    def save(self, path: Path) -> None:
        """Write the record: a JSON list in id order, with each background's name and whatever else is known."""
        entries = (
            {"id": index} | {field: _portable(text) for field, text in self._entry(index)._asdict().items() if text}
            for index in range(len(self))
        )
        path.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n", encoding="ascii")

    def draw(self, camera: Camera, rng: np.random.Generator, sun: np.ndarray) -> Background:
        """A random background for `camera`. `sun` is the (3,) world unit vector towards the sun."""
        index = int(rng.integers(len(self)))
        if self.photos is None:
            image = paint_backdrop(HABITATS[index], camera, rng, sun)
        else:
            photo = self._read(index, math.ceil(max(camera.width, camera.height) / SMALLEST_CROP))
            image = random_crop(photo, camera.width, camera.height, rng)
        return Background.of(index, image)

    def _entry(self, index: int) -> Photo:
        if self.photos is None:
            return Photo(HABITATS[index])
        return Photo(*map(os.fsdecode, self.photos[index].item()))

    def _read(self, index: int, at_least: int) -> np.ndarray:
        photo = self._entry(index)
        path = self.root / photo.name
        remedy = "Put it back and run the same command again to resume."
        try:
            content = path.read_bytes()
        except OSError as error:
            raise GrevyError(f"The background {path} can no longer be read: {error.strerror}. {remedy}") from error
        if hashlib.sha256(content).hexdigest() != photo.sha256:
            raise GrevyError(f"The background {path} has changed since it was checked. {remedy}")
        return read_image(path, at_least, content)


def random_crop(photo: np.ndarray, width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """Most of (H, W, 3) `photo`, unstretched and mirrored half the time, as a new (height, width, 3) image."""
    rows, columns = photo.shape[:2]
    zoom, down, across, mirror = rng.random(4)
    scale = min(rows / height, columns / width) * (1 - (1 - SMALLEST_CROP) * zoom)
    h, w = max(1, round(height * scale)), max(1, round(width * scale))
    top, left = int(down * (rows - h + 1)), int(across * (columns - w + 1))
    crop = photo[top : top + h, left : left + w]
    if mirror < 0.5:
        crop = cv2.flip(crop, 1)
    return cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if scale > 1.2 else cv2.INTER_CUBIC)


def _portable(name: str) -> str:
    """The same text in every locale, and however the file system spells accents."""
    return unicodedata.normalize("NFC", _bytes(name).decode(errors="surrogateescape"))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

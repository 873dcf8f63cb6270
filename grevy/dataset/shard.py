"""One shard: a table of images and a table of the animals in them."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from isal import isal_zlib

from grevy import files
from grevy.dataset.format import ANIMAL_FIELDS, CAMERA_FRAME, FLOW_STEPS, IMAGE_FIELDS, Field
from grevy.dataset.sealed import Publish, open_file, pack, reading, unpack, write_packed, writing
from grevy.geometry.camera import Camera
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import keypoint_sides
from grevy.scene import Animal, Light, Scene

_TABLES = {"images": IMAGE_FIELDS, "animals": ANIMAL_FIELDS}
_PACKED = {name for name, field in ANIMAL_FIELDS.items() if field.packed}
_MAPS = {"image": b"images/image"} | {name: f"animals/{name}".encode() for name in sorted(_PACKED)}
_LIGHT = [field.name for field in dataclasses.fields(Light)]
_ANIMAL = [field.name for field in dataclasses.fields(Animal)]


def flow_in_pixels(planes: np.ndarray) -> np.ndarray:
    """(S, S, 2) float32 from uv-flow as it is stored."""
    return cv2.merge(list(planes)) * np.float32(1 / FLOW_STEPS)


class ShardWriter:
    """Collects samples, compressed, and then writes them at once."""

    def __init__(self, model: AnimalModel, size: int) -> None:
        self._model, self._size = model, size
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._shapes: dict[str, tuple[int, ...]] = {}

    def add(self, index: int, scene: Scene, image: bytes, labels: Sequence[dict[str, np.ndarray]]) -> None:
        """Add a subject's sample number `index`: its scene, its encoded image, and each animal's labels."""
        row = {"image": image, "image_crc32": isal_zlib.crc32(image), "index": index, "animal_count": len(labels)}
        row |= {"K": scene.camera.K, "R": scene.camera.R, "t": scene.camera.t, "background_id": scene.background_id}
        self._append(IMAGE_FIELDS, row | {f"light_{name}": getattr(scene.light, name) for name in _LIGHT})
        for animal, seen in zip(scene.animals, labels, strict=True):
            self._append(ANIMAL_FIELDS, seen | {name: getattr(animal, name) for name in _ANIMAL})

    def _append(self, fields: dict[str, Field], row: dict[str, Any]) -> None:
        for name, field in fields.items():
            if field.packed:
                self._shapes[name] = row[name].shape
            self._columns[name].append(pack(row[name]) if field.packed else row[name])

    def write(self, path: Path, publish: Publish = files.publish) -> None:
        """Publish the shard at `path`."""
        model, convention = self._model, self._model.convention
        with writing(path, publish) as file:
            file.attrs.update(
                model=model.name,
                image_size=(self._size, self._size),
                camera_frame=CAMERA_FRAME,
                joint_names=list(model.joint_names),
                joint_parents=model.parents,
                shape_names=list(model.shape_names),
                keypoint_names=list(convention.names),
                keypoint_flip=convention.flip,
                keypoint_sides=keypoint_sides(model, convention),
                skeleton=convention.skeleton,
            )
            for table, fields in _TABLES.items():
                group = file.create_group(table)
                for name, field in fields.items():
                    self._write_column(group, name, field).attrs["description"] = field.description
            file["animals/uv_flow"].attrs["scale_factor"] = 1 / FLOW_STEPS

    def _write_column(self, group: h5py.Group, name: str, field: Field) -> h5py.Dataset:
        rows = self._columns[name]
        if field.packed:
            return write_packed(group, name, rows, self._shapes[name], field.dtype)
        if field.dtype == "bytes":
            column = group.create_dataset(name, (len(rows),), h5py.vlen_dtype(np.uint8))
            for i, row in enumerate(rows):
                column[i] = np.frombuffer(row, np.uint8)
            return column
        if field.dtype == "str":
            encoded = np.char.encode(rows, "utf-8")
            return group.create_dataset(name, data=encoded, fletcher32=True)
        return group.create_dataset(name, data=np.array(rows, field.dtype), fletcher32=True)


def open_maps(path: Path) -> dict[str, h5py.Dataset]:
    """A shard's images and maps, by name. The file stays open for as long as any of them is kept."""
    file = open_file(path).id
    return {name: h5py.Dataset(h5py.h5d.open(file, place), readonly=True) for name, place in _MAPS.items()}


class Shard:
    """A shard. Its small columns are in memory; images and maps are read row by row.

    Shards that share one cached `opener` hold no more files open than that keeps.
    """

    def __init__(self, path: Path, opener: Callable[[Path], dict[str, h5py.Dataset]] | None = None) -> None:
        self.path, self._opener = path, opener or lru_cache(1)(open_maps)
        with reading(path):
            file = self._opener(path)["image"].file
            self.size: list[int] = file.attrs["image_size"].tolist()
            """The images' width and height."""
            self.columns: dict[str, np.ndarray] = {
                name: file[f"{table}/{name}"][()]
                for table, fields in _TABLES.items()
                for name in fields
                if name not in _MAPS
            }
            self._first_animal = [0, *np.cumsum(self.columns["animal_count"]).tolist()]

    def __len__(self) -> int:
        return len(self._first_animal) - 1

    def animal_rows(self, row: int) -> range:
        """The rows of the animal table that belong to one image."""
        return range(self._first_animal[row], self._first_animal[row + 1])

    def value(self, name: str, row: int) -> Any:
        """One cell, as users get it: masks as bool, uv-flow in pixels, single numbers and words as Python's own."""
        if name in _MAPS:
            return self._map(name, row)
        cell = self.columns[name][row]
        if isinstance(cell, bytes):
            return cell.decode()
        return cell.copy() if cell.ndim else cell.item()

    def _map(self, name: str, row: int) -> np.ndarray:
        with reading(self.path):
            column = self._opener(self.path)[name]
            cell = unpack(column, row) if name in _PACKED else column[row]
            if name == "image" and isal_zlib.crc32(cell) != self.columns["image_crc32"][row]:
                raise ValueError(f"image {row} fails its checksum")
        return flow_in_pixels(cell) if name == "uv_flow" else cell.view(np.bool_) if name in _PACKED else cell

    def animal(self, row: int) -> Animal:
        """One row of the animal table."""
        return Animal(*(self.value(name, row) for name in _ANIMAL))

    def scene(self, row: int) -> Scene:
        """The scene of one image."""
        K, R, t = (self.value(name, row) for name in "KRt")
        light = Light(*(self.value(f"light_{name}", row) for name in _LIGHT))
        animals = tuple(map(self.animal, self.animal_rows(row)))
        return Scene(Camera(K, R, t, *self.size), light, animals, self.value("background_id", row))

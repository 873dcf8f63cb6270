"""One shard: a table of images and a table of the animals in them."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from grevy.dataset.format import ANIMAL_FIELDS, CAMERA_FRAME, FLOW_STEPS, IMAGE_FIELDS, Field
from grevy.dataset.sealed import open_file, pack, reading, unpack, write_packed, writing
from grevy.geometry.camera import Camera
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import CONVENTIONS
from grevy.scene import Animal, Light, Scene

_TABLES = {"images": IMAGE_FIELDS, "animals": ANIMAL_FIELDS}
_PACKED = {name for name, field in ANIMAL_FIELDS.items() if field.packed}
_LIGHT = [field.name for field in dataclasses.fields(Light)]
_ANIMAL = [field.name for field in dataclasses.fields(Animal)]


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

    def write(self, path: Path) -> None:
        """Publish the shard at `path`."""
        model, convention = self._model, CONVENTIONS[self._model.keypoints]
        with writing(path) as file:
            file.attrs.update(
                model=model.name,
                image_size=(self._size, self._size),
                camera_frame=CAMERA_FRAME,
                joint_names=list(model.joint_names),
                joint_parents=model.parents,
                shape_names=list(model.shape_names),
                keypoint_names=list(convention.names),
                keypoint_flip=convention.flip,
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


class Shard:
    """An open shard. Its small columns are in memory; images and maps are read row by row."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.columns: dict[str, Any] = {}
        with reading(path):
            self._file = open_file(path)
            self.size: list[int] = self._file.attrs["image_size"].tolist()
            """The images' width and height."""
            for table, fields in _TABLES.items():
                for name, field in fields.items():
                    column = self._file[table][name]
                    self.columns[name] = column if field.packed or field.dtype == "bytes" else column[()]
            self._first_animal = [0, *np.cumsum(self.columns["animal_count"]).tolist()]

    def __len__(self) -> int:
        return len(self._first_animal) - 1

    def animal_rows(self, row: int) -> range:
        """The rows of the animal table that belong to one image."""
        return range(self._first_animal[row], self._first_animal[row + 1])

    def value(self, name: str, row: int) -> Any:
        """One cell, as users get it: masks as bool, uv-flow in pixels, single numbers and words as Python's own."""
        with reading(self.path):
            cell = unpack(self.columns[name], row) if name in _PACKED else self.columns[name][row]
            if name == "image" and isal_zlib.crc32(cell) != self.columns["image_crc32"][row]:
                raise ValueError(f"image {row} fails its checksum")
        if name == "uv_flow":
            return np.stack(list(cell * np.float32(1 / FLOW_STEPS)), axis=-1)
        if name in _PACKED:
            return cell.view(np.bool_)
        if isinstance(cell, bytes):
            return cell.decode()
        return cell.copy() if cell.ndim else cell.item()

    def animal(self, row: int) -> Animal:
        """One row of the animal table."""
        return Animal(*(self.value(name, row) for name in _ANIMAL))

    def scene(self, row: int) -> Scene:
        """The scene of one image."""
        K, R, t = (self.value(name, row) for name in "KRt")
        light = Light(*(self.value(f"light_{name}", row) for name in _LIGHT))
        animals = tuple(map(self.animal, self.animal_rows(row)))
        return Scene(Camera(K, R, t, *self.size), light, animals, self.value("background_id", row))

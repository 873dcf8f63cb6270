"""Predictions as a COCO file."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from pycocotools import mask as rle

from grevy import __version__
from grevy.annotations.records import Category, Id
from grevy.files import publishing
from grevy.geometry.camera import project
from grevy.model.animal import AnimalModel
from grevy.prediction.result import Prediction

FORMAT_VERSION = 1
_SEAL = b',\n"sha256":"%s"}\n'


class Writer:
    """Takes one animal after another. Only the list of images is kept in memory."""

    def __init__(self, file: IO[bytes], info: dict[str, Any]) -> None:
        self._file, self._digest, self.count = file, hashlib.sha256(), 0
        self._images: dict[Id, dict[str, Any]] = {}
        self._categories: dict[Id, dict[str, Any]] = {}
        about = {"description": "Model-labelled: predictions of a network, made by Grevy", "version": __version__}
        self._write(
            f'{{"info":{_json(about | {"format_version": FORMAT_VERSION} | info)},"licenses":[],"annotations":['
        )

    def add_image(self, id: Id, file_name: str, **keys: Any) -> dict[str, Any]:
        """List an image, whether it has animals or not, or give it more `keys`. Returns its entry."""
        self._images.setdefault(id, {"id": id, "file_name": file_name}).update(keys)
        return self._images[id]

    def add(
        self, found: Prediction, id: Id, image_id: Id, file_name: str, category: Category | None = None, **more: Any
    ) -> dict[str, Any]:
        """Write an animal, which must be `sound`. `more` are further keys of its annotation, which is returned."""
        category = with_keypoints(category, found.model)
        size = {"width": found.photo.shape[1], "height": found.photo.shape[0]} if found.has_size else {}
        self.add_image(image_id, file_name, **size)
        self._categories.setdefault(category.id, _category(category))
        points = np.zeros((len(category.names), 3))
        points[category.columns] = found.keypoints(category.convention)
        box = rle.toBbox(found.rle) if found.has_size else _box_round(project(found.vertices, found.K))
        annotation = {
            "id": id,
            "image_id": image_id,
            "category_id": category.id,
            "iscrowd": 0,
            "score": round(float(rle.iou(box[None], np.array([found.box], float), [0])[0, 0]), 4),
            "bbox": box.tolist(),
            "input_bbox": np.asarray(found.box).tolist(),
            "area": int(rle.area(found.rle) if found.has_size else box[2] * box[3]),
            "num_keypoints": len(category.columns),
            "keypoints": [value for x, y, flag in points.round(3).tolist() for value in (x, y, int(flag))],
            **({"segmentation": found.rle} if found.has_size else {}),
        }
        if (confidences := found.confidences(category.convention)) is not None:
            chances = np.zeros(len(category.names))
            chances[category.columns] = np.nan_to_num(confidences)
            annotation["keypoint_confidences"] = chances.round(3).tolist()
        values = {"K": found.K, "pose": found.pose, "translation": found.translation, "shape": found.shape}
        values["betas"] = found.betas
        annotation |= {key: value.astype(float).round(6).tolist() for key, value in values.items() if value is not None}
        self._write("," * (self.count > 0) + "\n" + _json(annotation | more))
        self.count += 1
        return annotation | more

    def finish(self) -> None:
        """Close the lists, and seal the file with the hash of all that came before."""
        images, categories = (_json(list(entries.values())) for entries in (self._images, self._categories))
        self._write(f'\n],\n"images":{images},\n"categories":{categories}')
        self._file.write(_SEAL % self._digest.hexdigest().encode())

    def _write(self, text: str) -> None:
        self._digest.update(content := text.encode())
        self._file.write(content)


@contextmanager
def writing_predictions(path: Path, **info: Any) -> Iterator[Writer]:
    """Give a writer whose file replaces `path` if the block ends well. `info` goes into the file's `info`."""
    with publishing(path, replace=True) as temporary, temporary.open("wb") as file:
        writer = Writer(file, info)
        yield writer
        writer.finish()


def is_untouched(content: bytes) -> bool:
    """Whether a writer wrote this, and nobody has changed it since."""
    body = memoryview(content)[: -len(_SEAL % bytes(64))]
    return content[len(body) :] == _SEAL % hashlib.sha256(body).hexdigest().encode()


def with_keypoints(category: Category | None, model: AnimalModel) -> Category:
    """The category, or one named after the model, with the model's own keypoints if it lists none."""
    category = category or Category(1, model.name)
    convention = category.convention or model.convention
    return Category(category.id, category.name, convention, category.names or convention.names)


def _box_round(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels.min(axis=0) + 0.5, np.ptp(pixels, axis=0)]).astype(float).round(1)


def _category(category: Category) -> dict[str, Any]:
    links = category.convention.skeleton if category.convention else ()
    skeleton = [[category.columns[a] + 1, category.columns[b] + 1] for a, b in links]
    names = {"name": category.name, "supercategory": "animal", "keypoints": category.names}
    return {"id": category.id, **names, "skeleton": skeleton}


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))  # in ASCII, since readers open it in the locale's encoding

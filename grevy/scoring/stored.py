"""Reading `predictions.json` back, and the shape layer that turns its parameters into meshes."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from grevy.annotations.categories import listing, plain
from grevy.annotations.layout import load_json
from grevy.annotations.masks import read_runs
from grevy.errors import GrevyError
from grevy.files import publish, user_path
from grevy.metrics import Answer
from grevy.prediction.folder import PREDICTIONS
from grevy.prediction.writer import FORMAT_VERSION

SHAPE_LAYER = "shape_layer.npz"
MAX_BYTES = 2**30

_REMEDY = "Give the --out of `grevy predict` or `grevy evaluate`."


class Entry(msgspec.Struct):
    """One predicted animal."""

    id: int | str
    image_id: int | str
    category_id: int | str
    keypoints: list[float] = []
    segmentation: Any = None
    input_bbox: tuple[float, float, float, float] | None = None
    true_bbox: tuple[float, float, float, float] | None = None
    K: list[list[float]] | None = None
    pose: list[list[float]] | None = None
    translation: list[float] | None = None
    shape: list[float] | None = None
    added_betas: list[float] | None = None


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""


class _Category(msgspec.Struct):
    id: int | str
    keypoints: list[str] = []


class _File(msgspec.Struct):
    annotations: list[Entry]
    images: list[_Image]
    categories: list[_Category]
    info: dict[str, Any] = {}


class StoredPredictions:
    """The file `path`, or the one in that folder."""

    def __init__(self, path: Path) -> None:
        path = user_path(path)
        self.path = path / PREDICTIONS if path.is_dir() else path
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise GrevyError(f"{self.path} is larger than {MAX_BYTES >> 30} GiB. Split it.")
            file = msgspec.convert(load_json(self.path, True), _File, strict=False)
        except OSError as error:
            raise GrevyError(f"{self.path} cannot be read: {error.strerror}. {_REMEDY}") from error
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise GrevyError(f"{self.path} is not a COCO file of predictions: {error}. {_REMEDY}") from error
        if (version := file.info.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise GrevyError(f"{self.path} has format version {version}, which needs a newer Grevy.")
        self.info = file.info
        self.entries = {str(entry.id): entry for entry in file.annotations}
        if len(self.entries) < len(file.annotations):
            raise GrevyError(f"{self.path} has several annotations with one id. Keep one prediction for each animal.")
        self._files = {str(image.id): image.file_name for image in file.images}
        self._names = {str(kind.id): [plain(name) for name in kind.keypoints] for kind in file.categories}

    def file_name(self, entry: Entry) -> str:
        """The name of its photo."""
        return self._files.get(str(entry.image_id), "")

    def answer(self, entry: Entry, names: Sequence[str], size: tuple[int, int] | None) -> Answer:
        """Its keypoints of those `names`, and its mask if a `size` = (width, height) is given."""
        try:
            runs = read_runs(entry.segmentation, size, may_be_empty=True) if size else None
            return Answer(self._keypoints(entry, names), runs and runs.mask())
        except GrevyError as error:
            raise GrevyError(f"{self.path}, annotation {entry.id!r}: {error}") from error

    def _keypoints(self, entry: Entry, names: Sequence[str]) -> np.ndarray | None:
        if not (entry.keypoints and names):
            return None
        own = self._names.get(str(entry.category_id), [])
        if len(entry.keypoints) != 3 * len(own):
            raise GrevyError(f"its keypoints are {len(entry.keypoints)} numbers, but its category names {len(own)}.")
        if lacking := [name for name in names if plain(name) not in own]:
            raise GrevyError(f"it lacks the keypoints {listing(lacking)}. Predict from a file that lists these.")
        points = np.reshape(entry.keypoints, (-1, 3))[[own.index(plain(name)) for name in names]]
        return np.where(points[:, 2:] > 0, points[:, :2], np.nan)


class ShapeLayer(NamedTuple):
    """A network's linear shape space, in metres."""

    bias: np.ndarray
    """(V, 3)."""
    directions: np.ndarray
    """(S, V, 3)."""

    def deform(self, shape: np.ndarray) -> np.ndarray:
        """(..., S) shape features to (..., V, 3) metres that are added to the template."""
        return self.bias + np.tensordot(np.asarray(shape, np.float32), self.directions, 1)

    def save(self, path: Path) -> None:
        """Write it as an `.npz`."""
        np.savez_compressed(content := io.BytesIO(), format_version=FORMAT_VERSION, **self._asdict())
        publish(path, content.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "ShapeLayer":
        """Read what `save` wrote. Nothing in it is run."""
        try:
            with np.load(path, allow_pickle=False) as file:
                return cls(file["bias"], file["directions"])
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise GrevyError(f"{path} is not a readable shape layer ({error}). Run `grevy evaluate` again.") from error

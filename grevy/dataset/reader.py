"""A dataset as a sequence of samples."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, SupportsIndex, overload

import cv2
import numpy as np

from grevy.dataset.format import (
    ANIMAL_FIELDS,
    IMAGE_FIELDS,
    MODEL,
    SHARDS,
    Span,
    finished_spans,
    split_of,
    subject_path,
)
from grevy.dataset.manifest import load_manifest
from grevy.dataset.shard import Shard, open_maps
from grevy.dataset.subjects import load_subject
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.frame import Frame
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights
from grevy.model.storage import load_model
from grevy.model.subject import Subject
from grevy.scene import Animal, Scene
from grevy.visibility import label_keypoints

Sample = dict[str, Any]

_IMAGE_KEYS = tuple(name for name in IMAGE_FIELDS if name != "image_crc32")
DEFAULT_KEYS = (*_IMAGE_KEYS, *ANIMAL_FIELDS, "offsets", "texture")
EXTRA_KEYS = ("depth", "parts", "vertices", "joints", "full_texture")
"""Computed only on request."""

OPEN_SHARDS = 256 if hasattr(os, "sysconf") and os.sysconf("SC_OPEN_MAX") >= 1024 else 128
"""Files that stay open. Some systems allow a process only 256 in all."""
KEPT_SHARDS = 1024
"""Those whose small columns stay in memory, about 1 kB a sample. Reading these is most of the cost of opening one."""
KEPT_SUBJECTS = 512
"""About 0.5 MB each."""


def open_dataset(
    path: str | os.PathLike[str],
    *,
    split: Literal["train", "val"] | None = None,
    keys: Iterable[str] = DEFAULT_KEYS,
    extras: Iterable[str] = (),
    convention: str | Convention | None = None,
) -> "Dataset":
    """Open the dataset in the folder `path`, with the samples that it has so far, or one shard of it.

    `split` keeps the training or the held-out subjects. Samples have the `keys` and the `extras`; fewer keys read
    faster. docs/format.md lists them. With a `convention`, such as "ap10k", keypoints follow that instead.
    """
    if split not in (None, "train", "val"):
        raise GrevyError(f"There is no split {split!r}. Choose 'train' or 'val'.")
    place = user_path(path).absolute()
    root = place.parent.parent if place.is_file() and place.parent.name == SHARDS else place
    spans = [span for span in finished_spans(root) if place in (root, span.path(root))]
    if place.is_file() and not spans:
        raise GrevyError(f"{place} is not a shard in its dataset, under its own name. Give the dataset's folder.")
    spans = [span for span in spans if split in (None, split_of(span.subject))]
    dataset = Dataset(root, spans, _checked(keys) + _checked(extras), convention)
    if convention is not None:
        keypoint_weights(dataset.model, convention)  # fails now if the model lacks a landmark
    return dataset


def _checked(keys: Iterable[str]) -> tuple[str, ...]:
    keys = (keys,) if isinstance(keys, str) else tuple(keys)
    for key in set(keys).difference(DEFAULT_KEYS, EXTRA_KEYS):
        raise GrevyError(f"Samples have no {key!r}. Choose from: {', '.join(DEFAULT_KEYS + EXTRA_KEYS)}.")
    return keys


class Dataset(Sequence[Sample]):
    """Samples in order of subject and index, each a dict about its image and its subject.

    It can be forked and pickled: every process opens the files for itself.
    """

    open_shards = OPEN_SHARDS
    """Several datasets that are read side by side can share the allowance, by lowering this before they are read."""

    def __init__(
        self, root: Path, spans: list[Span], keys: tuple[str, ...], convention: str | Convention | None
    ) -> None:
        self.root, self.spans, self.keys, self._convention = root, spans, keys, convention
        self.manifest = load_manifest(root)
        self._starts = [0, *accumulate(span.size for span in self.spans)]
        self._process: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        own = {
            name: value
            for name, value in vars(self).items()
            if name not in ("_shard", "_subject", "_full_subject", "model")
        }
        return own | {"_process": None}

    def __repr__(self) -> str:
        return f"<Grevy dataset of {len(self)} samples at {self.root}>"

    @cached_property
    def model(self) -> AnimalModel:
        """The model that the dataset carries."""
        return load_model(self.root / MODEL)

    @property
    def convention(self) -> Convention:
        """The names, skeleton and mirror partners of the keypoints."""
        return find_convention(self._convention or self.model.keypoints, self.model)

    @property
    def keypoint_names(self) -> tuple[str, ...]:
        """The rows of `keypoints` and `keypoints_3d`."""
        return self.convention.names

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Sample]:
        return (self[i] for i in range(len(self)))

    @overload
    def __getitem__(self, i: SupportsIndex) -> Sample: ...
    @overload
    def __getitem__(self, i: slice) -> list[Sample]: ...
    def __getitem__(self, i: SupportsIndex | slice) -> Sample | list[Sample]:
        if isinstance(i, slice):
            return [self[k] for k in range(len(self))[i]]
        return self.sample(i)

    def sample(self, i: SupportsIndex, animal: int = 0, keys: Iterable[str] | None = None) -> Sample:
        """Sample `i`, about its subject or, below its `animal_count`, about another `animal` in it."""
        shard, row = self.locate(i)
        if not 0 <= animal < len(rows := shard.animal_rows(row)):
            raise IndexError(f"Sample {i} has no animal {animal}: its animal_count is {len(rows)}.")
        own = rows[animal]
        frame: Callable[[], Frame] = lru_cache(lambda: self.frame(i))
        relabelled = lru_cache(lambda: self._keypoints(frame(), animal, shard, own))
        sample = {}
        for key in self.keys if keys is None else _checked(keys):
            if key == "image":
                sample[key] = cv2.imdecode(shard.value(key, row), cv2.IMREAD_COLOR_RGB)
            elif key in ("keypoints", "keypoints_3d") and self._convention:
                sample[key] = relabelled()[key == "keypoints_3d"]
            elif key in IMAGE_FIELDS or key in ANIMAL_FIELDS:
                sample[key] = shard.value(key, row if key in IMAGE_FIELDS else own)
            elif key in ("depth", "parts"):
                seen = np.any([shard.value("silhouette", a) for a in rows], axis=0)
                sample[key] = getattr(frame(), key)() * seen
            else:
                sample[key] = self._derived(key, shard.animal(own))
        return sample

    def _keypoints(self, frame: Frame, animal: int, shard: Shard, row: int) -> tuple[np.ndarray, np.ndarray]:
        masks = () if frame.all_in_sight else [shard.value(name, row) for name in ("silhouette", "whole_silhouette")]
        return label_keypoints(frame, animal, self.convention, masks)

    def _derived(self, key: str, animal: Animal) -> np.ndarray:
        if key == "offsets":
            return self.subject(animal.subject).offsets.copy()
        if key in ("vertices", "joints"):
            return getattr(animal.posed(self.model, self.subject(animal.subject)), key)
        subject = self.subject(animal.subject, small={"texture": True, "full_texture": False}[key])
        return animal.texture(subject)

    def scene(self, i: SupportsIndex) -> Scene:
        """The camera, light and animals of sample `i`."""
        shard, row = self.locate(i)
        return shard.scene(row)

    def frame(self, i: SupportsIndex) -> Frame:
        """Sample `i`'s meshes, posed again from the stored parameters."""
        scene = self.scene(i)
        posed = [animal.posed(self.model, self.subject(animal.subject)).vertices for animal in scene.animals]
        frame = Frame(self.model, scene.camera, posed)
        frame.all_in_sight &= not any(self.manifest.settings.get(name) for name in ("stage", "foliage_share"))
        frame.all_in_sight = frame.all_in_sight and frame.on_ground  # or a perch or the water may hide some of it
        return frame

    def subject(self, subject: int, small: bool = True) -> Subject:
        """One subject, with its textures at the size of uv-flow or, unless `small`, as they were rendered."""
        self._claim()
        return self._subject(subject) if small else self._full_subject(subject)

    def locate(self, i: SupportsIndex) -> tuple[Shard, int]:
        """The shard that has sample `i`, and its row there."""
        at = operator.index(i)
        if not -len(self) <= at < len(self):
            raise IndexError(f"{self.root} has {len(self)} samples, so there is no sample {at}.")
        at %= len(self)
        number = bisect_right(self._starts, at) - 1
        self._claim()
        return self._shard(self.spans[number]), at - self._starts[number]

    def _claim(self) -> None:
        """Start afresh in a new process: an HDF5 handle must not cross a fork."""
        if self._process != os.getpid():
            root, opener = self.root, lru_cache(self.open_shards)(open_maps)
            self._shard = lru_cache(KEPT_SHARDS)(lambda span: Shard(span.path(root), opener))
            self._subject = lru_cache(KEPT_SUBJECTS)(lambda n: load_subject(subject_path(root, n), small=True))
            self._full_subject = lru_cache(4)(lambda n: load_subject(subject_path(root, n)))
            self._process = os.getpid()

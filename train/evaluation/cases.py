"""The animals to score on: samples of a dataset, or the annotations of a COCO file."""

import copy
import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from grevy.annotations import Annotation, Category, Coco, Photo, with_photos
from grevy.dataset.format import split_of
from grevy.dataset.reader import Dataset, open_dataset
from grevy.errors import GrevyError
from grevy.geometry.crop import noisy_margins
from grevy.metrics import Truth
from grevy.model.animal import AnimalModel
from grevy.scoring.samples import Key, image_name, key_of, stored_truth

BOX_NOISE = 0.1
"""The paper moves each side of a box by up to this share of its width or height, inwards or outwards."""

Split = Literal["val", "train", "all"]


class Case(NamedTuple):
    """One labelled animal."""

    annotation: Annotation
    truth: Truth
    photo: np.ndarray
    """(H, W, 3) uint8 RGB."""
    sample: Key | None = None


class Cases(Protocol):
    """Animals that are read one at a time, as often as they are asked for."""

    model: AnimalModel

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Case]: ...


class ReportedCases(Cases, Protocol):
    """Those of one dataset or file, as `grevy evaluate` reports on them."""

    def only(self, ids: Collection[int | str]) -> "ReportedCases":
        """Those whose annotations have these ids."""

    @property
    def notes(self) -> list[str]:
        """Lines on what was passed over."""


class ShardCases:
    """The subjects of the samples at `positions`. Ids count from 1 through the whole dataset, as an export's do."""

    def __init__(self, dataset: Dataset, positions: np.ndarray) -> None:
        self.dataset, self.positions, self.model = dataset, positions, dataset.model
        name = dataset.manifest.settings.get("species", self.model.name)
        self.category = Category(1, name, dataset.convention, dataset.keypoint_names)
        self._unseen: set[int] = set()

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Case]:
        for position in self.positions.tolist():
            shard, row = self.dataset.locate(position)
            truth = stored_truth(shard, row)
            if truth.box[2:].max() < 2:
                self._unseen.add(position)
                continue
            animal, key = shard.animal(shard.animal_rows(row)[0]), key_of(shard, row)
            rest = self.model.shaped(animal.betas, self.dataset.subject(animal.subject).offsets)
            length = float(np.ptp(np.ascontiguousarray(rest.vertices.T), axis=1).max())
            truth = replace(truth, posed=self.model.posed(rest, animal.pose, animal.translation), length=length)
            image = self.dataset.sample(position, keys=["image"])["image"]
            photo = Photo(position + 1, image_name(key, self.dataset.manifest), shard.path, image.shape[1::-1])
            yield Case(Annotation(position + 1, photo, self.category, truth.box), truth, image, key)

    def only(self, ids: Collection[int | str]) -> "ShardCases":
        return ShardCases(self.dataset, np.array(sorted(ids)) - 1)

    @property
    def notes(self) -> list[str]:
        return [f"Left out {len(self._unseen):,} whose subject is wholly hidden."] if self._unseen else []


@dataclass
class JoinedCases:
    """Those of several datasets of one model. Ids repeat from one dataset to the next."""

    parts: list[ShardCases]
    model: AnimalModel

    @classmethod
    def of(cls, parts: list[ShardCases], limit: int) -> "JoinedCases":
        """Up to `limit` cases, spread evenly over all `parts`."""
        chosen, kept = evenly(sum(map(len, parts)), limit), []
        for part in parts:
            kept.append(ShardCases(part.dataset, part.positions[chosen[(chosen >= 0) & (chosen < len(part))]]))
            chosen = chosen - len(part)
        return cls(kept, parts[0].model)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Case]:
        return chain.from_iterable(self.parts)


class CocoCases:
    """The annotations that have a mask or keypoints, or `limit` of them. A damaged photo adds to `coco.problems`."""

    def __init__(self, coco: Coco, model: AnimalModel, limit: int | None = None) -> None:
        self.coco, self.model = coco, model
        labelled = [animal for animal in coco.animals if animal.labelled]
        if not labelled:
            raise GrevyError(f"{coco.path} has only boxes. Scoring needs segmentations or keypoints; add some.")
        self._unlabelled = len(coco.animals) - len(labelled)
        self.animals = [labelled[i] for i in evenly(len(labelled), limit)]

    def __len__(self) -> int:
        return len(self.animals)

    def __iter__(self) -> Iterator[Case]:
        problems: list[str] = []
        for animal, photo in with_photos(self.animals, problems):
            yield Case(animal, labels_of(animal), photo)
        self.coco.problems[:] = dict.fromkeys([*self.coco.problems, *problems])

    def only(self, ids: Collection[int | str]) -> "CocoCases":
        chosen = copy.copy(self)
        chosen.animals = [animal for animal in self.animals if animal.id in ids]
        return chosen

    @property
    def notes(self) -> list[str]:
        return [f"Left out {self._unlabelled:,} with neither a mask nor keypoints."] if self._unlabelled else []


def labels_of(animal: Annotation) -> Truth:
    """An annotation as the metrics take it."""
    return Truth(animal.box, animal.keypoints, animal.mask() if animal.has_mask else None)


def shard_cases(path: str | Path, split: Split = "val", limit: int | None = None) -> ShardCases:
    """The samples of one side of the dataset at `path`, or `limit` of them."""
    dataset = open_dataset(path)
    wanted = [split in ("all", split_of(span.subject)) for span in dataset.spans]
    positions = np.flatnonzero(np.repeat(wanted, [span.size for span in dataset.spans])) if wanted else np.arange(0)
    if not len(positions):
        remedy = "Generate two subjects or more, or score with --split all." if len(dataset) else "Generate some."
        raise GrevyError(f"{path} has no {f'{split} ' * bool(len(dataset))}samples. {remedy}")
    return ShardCases(dataset, positions[evenly(len(positions), limit)])


def evenly(count: int, limit: int | None) -> np.ndarray:
    """Up to `limit` of the numbers below `count`: the middles of equal stretches."""
    kept = count if limit is None else min(limit, count)
    return (2 * np.arange(kept) + 1) * count // (2 * kept)


def noisy_box(case: Case, seed: int, mirrored: bool) -> np.ndarray:
    """(4,) the true box with each side moved. The noise depends on nothing but the animal and these arguments."""
    name = ascii((case.sample or str(case.annotation.id), seed, mirrored))
    rng = np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))
    corner, extent = case.truth.box.reshape(2, 2)
    before, after = (noisy_margins(rng, BOX_NOISE) - BOX_NOISE).reshape(2, 2) * extent
    return np.concatenate([corner - before, extent + before + after])

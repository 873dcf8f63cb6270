"""Which samples make up a batch. Each is a pure function of the seed and of its number in the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from grevy.dataset.crops import CropDataset
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention
from train.augmentation import DICE

Item = dict[str, Any]


class Aspect(IntEnum):
    """Each has random numbers of its own."""

    SAMPLE = 0
    ORDER = 1
    STEP = 2


def random_numbers(seed: int, aspect: Aspect, *key: int) -> np.random.Generator:
    """The random numbers for what `key` names."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(aspect, *key)))


class Draw(NamedTuple):
    """One sample's place in the run."""

    seed: int
    number: int
    """How many samples its source has given before."""
    step: int
    position: int
    """In the step's batch, over all devices."""
    size: int
    """The crop's side."""
    rng: np.random.Generator

    def shuffled(self, count: int) -> int:
        """Which of `count` samples is its turn. Each epoch takes every one once, in an order of its own."""
        epoch, turn = divmod(self.number, count)
        return int(_order(self.seed, epoch, count)[turn])


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return random_numbers(seed, Aspect.ORDER, epoch).permutation(count)


class Source(Protocol):
    """Crops with their labels, as the losses take them. Its length is that of an epoch."""

    def __len__(self) -> int: ...

    def draw(self, draw: Draw) -> Item:
        """One crop."""


@dataclass(frozen=True)
class Shards:
    """Datasets on disk, shuffled as one."""

    datasets: Sequence[CropDataset]

    def __len__(self) -> int:
        return sum(map(len, self.datasets))

    def draw(self, draw: Draw) -> Item:
        """One crop."""
        number = draw.shuffled(len(self))
        for crops in self.datasets:
            if number < len(crops):
                break
            number -= len(crops)
        return for_losses(crops.model, crops.item(number, draw.rng, draw.size))


def for_losses(model: AnimalModel, item: Item) -> Item:
    """A rendered sample's item, as the losses take it: all of its keypoints are labelled, the hidden ones too."""
    landmarks = as_landmarks(model, model.convention, item["keypoints"][:, :2], 1)
    kept = {name: value for name, value in item.items() if name not in ("K", "keypoints", "keypoints_3d")}
    return kept | {"landmarks": landmarks, "has_mask": True, "has_3d": True}


def as_landmarks(
    model: AnimalModel, convention: Convention, pixels: np.ndarray, labelled: np.ndarray | int
) -> np.ndarray:
    """(L, 3) pixels, and 1 where labelled, in the order of the model's landmarks, from a convention's (K, 2)."""
    rows = np.array([model.landmark_names.index(name) for name in convention.landmarks])
    kept = np.broadcast_to(labelled, len(rows)) > 0
    landmarks = np.zeros((len(model.landmark_names), 3), np.float32)
    landmarks[rows[kept], :2], landmarks[rows[kept], 2] = pixels[kept], 1
    return landmarks


class Request(NamedTuple):
    """Some positions of one step's batch."""

    step: int
    before: int
    """How many samples the earlier steps had."""
    positions: range
    size: int


@dataclass(frozen=True)
class Mixture:
    """The `main` source, with `photos` spread evenly through it as a `share` of all samples."""

    seed: int
    main: Source
    photos: Source | None = None
    share: float = 0

    @property
    def epoch(self) -> int:
        """How many samples it takes to pass once over the main source."""
        return math.ceil(len(self.main) / (1 - self.share))

    def items(self, request: Request) -> list[Item]:
        """The requested samples, each with the `dice` that decide its augmentation."""
        return [self._item(request, position) for position in request.positions]

    def _item(self, request: Request, position: int) -> Item:
        number = request.before + position
        rng = random_numbers(self.seed, Aspect.SAMPLE, number)
        dice, photos = rng.random(DICE, np.float32), math.floor(number * self.share)
        source, number = self.main, number - photos
        if self.photos is not None and math.floor((number + photos + 1) * self.share) > photos:
            source, number = self.photos, photos
        return source.draw(Draw(self.seed, number, request.step, position, request.size, rng)) | {"dice": dice}


def photo_share(photos: int, rendered: int) -> float:
    """Each side counts with the square root of its size: a few photos are seen often, and yet not learned by heart."""
    return min(round(1 / (1 + math.sqrt(rendered / photos)), 4), 0.5)

"""Samples that are rendered as they are needed, by the raster renderer. Nothing goes to disk."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from generator.backgrounds import Catalogue
from generator.maker import Made, SampleMaker, encode_image, make_renderer
from generator.options import Options, make_options, read_config
from generator.subjects import procedural_subject
from grevy.annotations import Annotation, Category, Photo
from grevy.dataset.crops import Framing, crop_sample
from grevy.dataset.format import held_out_subject, training_subject
from grevy.dataset.shard import flow_in_pixels
from grevy.dataset.subjects import small_textures
from grevy.errors import GrevyError
from grevy.metrics import Truth
from grevy.model.animal import AnimalModel
from grevy.model.subject import Subject
from grevy.networks.design import Design
from train.evaluation.cases import Case
from train.sampling import Draw, Item, for_losses

LIFETIME = 128
"""Steps for which a position of the batch keeps its subject. A new one costs as much as a dozen samples."""
MOST_LANES = 32
"""Subjects that are alive at once for one device. In a larger batch, neighbouring positions share one."""
CASES_A_SUBJECT = 16

_recent_subject = lru_cache(MOST_LANES + 8)(procedural_subject)
"""A subject's companions are the subjects of the neighbouring lanes, so herds cost hardly any new ones."""


def stream_options(config: Path | None, design: Design, species: str = Options.species) -> Options:
    """The generator's options: the TOML file's, over `species` and an image and a texture no larger than the crops can
    show."""
    size = min(2 * design.size, Options.size)
    defaults = {"renderer": "raster", "size": size, "texture_size": 512 if size <= 384 else Options.texture_size}
    defaults["species"] = species
    options = make_options((vars(read_config(config, defaults)) if config else defaults) | {"model": None})
    if options.renderer != "raster":
        raise GrevyError(f"{config}: --stream has only the raster renderer. Leave out renderer and stage.")
    if options.subdivision:
        raise GrevyError(f"{config}: --stream does not subdivide. Give --model the folder of a subdivided dataset.")
    if options.subjects_from:
        raise GrevyError(f"{config}: --stream draws procedural subjects. Generate a dataset from the captured ones.")
    return options


@dataclass(frozen=True)
class Studio:
    """What samples are made from. Subjects are those of the dataset with the same options."""

    options: Options
    model: AnimalModel
    backgrounds: Catalogue

    def maker(self, number: int) -> SampleMaker:
        """For subject `number`."""
        subject_of = partial(_recent_subject, self.options, self.model)
        return SampleMaker(self.options, self.model, self.backgrounds, number, subject_of)

    def make(self, maker: SampleMaker, index: int) -> Made:
        """A sample, with the marks that compression leaves on a stored one."""
        made = maker.make(index, make_renderer(self.options, self.model))
        encoded = np.frombuffer(encode_image(made.image, self.options), np.uint8)
        return made._replace(image=cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


class Fresh:
    """An endless source, for `devices` batches of `batch_size` a step. An epoch is as long as the dataset would be."""

    def __init__(self, studio: Studio, framing: Framing, textures: bool, batch_size: int, devices: int) -> None:
        self.studio, self.framing, self.textures = studio, framing, textures
        self.width = math.ceil(batch_size / MOST_LANES)
        self.lanes = math.ceil(batch_size * devices / self.width)
        self._alive: dict[int, tuple[SampleMaker, Subject]] = {}

    def __getstate__(self) -> dict[str, object]:
        """For workers that are spawned, which make their own subjects."""
        return vars(self) | {"_alive": {}}

    def __len__(self) -> int:
        return self.studio.options.subjects * self.studio.options.per_subject

    def subject_at(self, step: int, position: int) -> int:
        """The lanes of a batch change their subjects in turn, so that the cost is spread and batches change slowly."""
        lane = position // self.width
        generation = (step + lane * LIFETIME // self.lanes) // LIFETIME
        return training_subject(generation * self.lanes + lane)

    def draw(self, draw: Draw) -> Item:
        """One crop."""
        lane, number = draw.position // self.width, self.subject_at(draw.step, draw.position)
        if lane not in self._alive or self._alive[lane][0].number != number:
            maker = self.studio.maker(number)
            small = replace(maker.subject, textures=small_textures(maker.subject)) if self.textures else maker.subject
            self._alive[lane] = maker, small
        (maker, small), model = self._alive[lane], self.studio.model
        scene, image, (labels, *_) = self.studio.make(maker, int(draw.rng.integers(2**31)))
        animal, flow = scene.animals[0], labels.pop("uv_flow")
        sample = labels | vars(animal) | {"image": image, "K": scene.camera.K, "offsets": small.offsets}
        if self.textures:
            sample |= {"texture": animal.texture(small), "uv_flow": flow_in_pixels(flow)}
        crop = self.framing.crop(labels["box"], draw.size, draw.rng, scene.camera.K)
        return for_losses(model, crop_sample(model, sample, crop, model.keypoints))


@dataclass
class FreshCases:
    """`size` samples of held-out subjects, rendered on first use and then kept in memory."""

    studio: Studio
    model: AnimalModel
    size: int
    _cases: list[Case] = field(default_factory=list)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Case]:
        self._cases = self._cases or list(islice(self._render(), self.size))
        return iter(self._cases)

    def _render(self) -> Iterator[Case]:
        convention, ids = self.model.convention, count(1)
        category = Category(1, self.model.name, convention, convention.names)
        for maker in map(self.studio.maker, map(held_out_subject, count())):
            for index in range(CASES_A_SUBJECT):
                scene, image, (labels, *_) = self.studio.make(maker, index)
                box, posed = labels["box"].astype(np.float64), scene.animals[0].posed(self.model, maker.subject)
                keypoints = labels["keypoints"] + np.array([0.0, 0, 1])
                truth = Truth(box, keypoints, labels["silhouette"], posed, self.model.length)
                photo = Photo(number := next(ids), f"{maker.number}_{index}", Path(), (image.shape[1], len(image)))
                yield Case(Annotation(number, photo, category, box), truth, image, (maker.number, index))

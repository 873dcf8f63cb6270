"""A network at work on photos."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from grevy.annotations.categories import listing
from grevy.annotations.shapes import read_box
from grevy.detection.boxes import Detection
from grevy.detection.options import ANIMALS, DETECTOR, Search
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.geometry.crop import Crop, square_round
from grevy.images import read_image
from grevy.networks.devices import pick_device
from grevy.networks.flow import sample_texture
from grevy.networks.network import Network, Output
from grevy.networks.storage import SHIPPED, load_network
from grevy.prediction.options import TEXTURE_SIZE, Refinement, check_texture_size
from grevy.prediction.result import Prediction

if TYPE_CHECKING:
    from grevy.detection.detector import Detector

Tag = TypeVar("Tag")
Box = Any
"""Left, top, width and height in pixels, or None for the whole photo."""

HELD_PIXELS = 50_000_000
"""A batch ends early once its photos have this many, so that large photos do not pile up in memory."""


class _Job(NamedTuple, Generic[Tag]):
    tag: Tag
    photo: np.ndarray
    box: np.ndarray


class Predictor:
    """Finds an animal's shape, pose, camera and texture from a photo and the animal's box.

    `network` is a run's folder or a weights file, which is loaded onto `device`, or a network, which stays where it is.
    Without one, it is the network that ships with Grevy. If `mirrored`, the network sees each photo's mirror image, and
    its answer is mirrored back. `search` is for `find`, which alone loads a detector.
    """

    def __init__(
        self,
        network: Network | str | Path | None = None,
        device: str | None = None,
        batch: int = 16,
        mirrored: bool = False,
        refinement: Refinement | None = None,
        texture_size: int = TEXTURE_SIZE,
        search: Search | None = None,
    ) -> None:
        if batch < 1:
            raise GrevyError(f"--batch cannot be {batch}. Give 1 or more.")
        check_texture_size(texture_size)
        network = SHIPPED if network is None else network
        self.network = load_network(network, pick_device(device)) if isinstance(network, str | Path) else network
        self.model, self.device = self.network.body.model, self.network.body.template.device
        if mirrored and not self.model.symmetric:
            raise GrevyError(
                f"The model {self.model.name} is not symmetric, so it has no mirror image. Leave out --mirror."
            )
        self.batch, self.mirrored, self.refinement, self.texture_size = batch, mirrored, refinement, texture_size
        self.search = search or Search()
        classes = dict.fromkeys(species.coco_class.casefold() for species in self.model.species.values())
        self.classes = [name for name in classes if name in ANIMALS or (name and self.search.detector != DETECTOR)]
        """What `find` looks for. If the detector can know none of the model's species, it takes the whole photo."""
        if refinement is not None:
            from grevy.networks.perceptual import Perceptual

            self._perceptual = Perceptual(refinement.weights).to(self.device)

    def __call__(self, photo: np.ndarray | str | Path, box: Box = None) -> Prediction:
        """One animal, in (H, W, 3) uint8 RGB or in a file."""
        return next(self.predict([(photo, box)]))

    def find(self, photo: np.ndarray | str | Path) -> list[Prediction]:
        """Every animal that the detector finds, from left to right."""
        detections = self.detect(pixels := _pixels(photo))
        triples = ((one, pixels, one.box) for one in detections)
        return [detected(found, one) for one, found in self.predict_tagged(triples)]

    def detect(self, photo: np.ndarray) -> list[Detection]:
        """The boxes that `find` starts from."""
        if not self.classes:
            return [Detection(_box(None, photo))]
        return self.detector(photo, self.classes)

    @cached_property
    def detector(self) -> "Detector":
        """It is loaded, and if need be downloaded, when first asked for."""
        from grevy.detection.detector import Detector

        detector = Detector(self.search, self.device)
        if not set(self.classes) & set(detector.labels.values()):
            raise GrevyError(
                f"The detector {detector.name} has no class {' or '.join(map(repr, self.classes))}, only "
                f"{listing(list(detector.labels.values()))}. Give another, or --box, --whole or --coco."
            )
        return detector

    def predict(self, pairs: Iterable[tuple[np.ndarray | str | Path, Box]]) -> Iterator[Prediction]:
        """An animal for each photo and box, in order. It reads at most a batch ahead."""
        return (found for _, found in self.predict_tagged((None, photo, box) for photo, box in pairs))

    def predict_tagged(
        self, triples: Iterable[tuple[Tag, np.ndarray | str | Path, Box]]
    ) -> Iterator[tuple[Tag, Prediction]]:
        """`predict`, where anything may come first in each triple, and comes back beside its answer."""
        jobs: list[_Job[Tag]] = []
        last, photo, held = None, np.empty(0), 0
        for tag, source, box in triples:
            if not (
                source is last or (isinstance(source, str | Path) and isinstance(last, str | Path) and source == last)
            ):
                last, photo = source, _pixels(source)
                held += photo.size // 3
            jobs.append(_Job(tag, photo, _box(box, photo)))
            if len(jobs) == self.batch or held > HELD_PIXELS:
                yield from self._answers(jobs)
                jobs, held = [], 0
        if jobs:
            yield from self._answers(jobs)

    def _answers(self, jobs: list[_Job[Tag]]) -> Iterator[tuple[Tag, Prediction]]:
        design = self.network.design
        crops = np.stack([Crop.of(*square_round(job.box, design.margin), design.size).cut(job.photo) for job in jobs])
        images = torch.from_numpy(crops).to(self.device).permute(0, 3, 1, 2) / 255
        if self.mirrored:
            images = images.flip(-1)
            jobs = [job._replace(photo=job.photo[:, ::-1], box=_mirrored_box(job)) for job in jobs]
        try:
            output = self.network.predict(images, self.refinement is not None)
            if self.refinement is not None:
                output = self._refined(images, output, jobs, self.refinement)._replace(located=output.located)
        except torch.OutOfMemoryError as error:
            raise GrevyError(f"The GPU has too little memory for --batch {self.batch}. Lower it.") from error
        for job, found in zip(jobs, self._in_photos(output, jobs), strict=True):
            yield job.tag, found.mirrored() if self.mirrored else found

    def _refined(self, images: torch.Tensor, first: Output, jobs: list[_Job[Tag]], how: Refinement) -> Output:
        from grevy.fitting.refine import refine

        if first.flow is None:
            size = self.network.design.size
            maps = np.stack([replace(found, texture_size=size).texture for found in self._in_photos(first, jobs)])
            texture = torch.from_numpy(maps).to(self.device).permute(0, 3, 1, 2) / 255
        else:
            texture = sample_texture(images, first.flow)
        return refine(self.network, self._perceptual, images, first, texture, how.over, how.background, how.steps)

    def _in_photos(self, output: Output, jobs: list[_Job[Tag]]) -> Iterator[Prediction]:
        deformations, turns, translations, focals, shapes = map(_numpy, (*output.variables, output.shape))
        flows = None if output.flow is None else _numpy(output.flow)
        marks = len(self.model.landmark_names)
        located = output.located
        spreads = None if located is None else _numpy(located.spreads[:, :marks, 0])
        covers = None if located is None else _numpy(located.whole - located.in_sight.float().sigmoid())
        for n, job in enumerate(jobs):
            (x, y), side = square_round(job.box, self.network.design.margin)
            focal = float(focals[n]) * side / 2
            K = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
            flow = None if flows is None else (flows[n] * (side / 2) + (x, y)).astype(np.float32)
            variables = _rodrigues(turns[n]), translations[n], deformations[n]
            errors = None if spreads is None else spreads[n] * (side / 2)
            found = Prediction(self.model, job.photo, job.box, K, *variables, shapes[n], flow, self.texture_size)
            yield replace(found, errors=errors, cover=None if covers is None else (covers[n], side))


def detected(found: Prediction, detection: Detection) -> Prediction:
    """With what the detector said of it."""
    return replace(
        found, species=detection.label and found.model.species_of(detection.label), detector_score=detection.score
    )


def _pixels(photo: np.ndarray | str | Path) -> np.ndarray:
    pixels = read_image(user_path(photo)) if isinstance(photo, str | Path) else np.asarray(photo)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise GrevyError(f"A photo must be (height, width, 3) uint8 RGB, not {pixels.shape} {pixels.dtype}.")
    return pixels


def _box(box: Box, photo: np.ndarray) -> np.ndarray:
    try:
        return np.array([0.0, 0, *photo.shape[1::-1]]) if box is None else read_box(box, None)
    except GrevyError as error:
        raise GrevyError(f"An animal cannot be predicted: {error}") from error


def _mirrored_box(job: _Job) -> np.ndarray:
    return np.array([job.photo.shape[1] - job.box[0] - job.box[2], *job.box[1:]])


def _numpy(values: torch.Tensor) -> np.ndarray:
    return values.detach().float().cpu().numpy()


def _rodrigues(turns: np.ndarray) -> np.ndarray:
    """(J, 3) from (J, 3, 3), or NaN if those are no rotations, as a diverged network's may be."""
    if not (np.isfinite(turns).all() and (np.linalg.det(turns) > 0.5).all()):
        return np.full((len(turns), 3), np.nan, np.float32)
    return Rotation.from_matrix(turns).as_rotvec().astype(np.float32)

"""Real photos as training samples. They have keypoints, a mask or both, and nothing in 3D."""

from typing import NamedTuple

import numpy as np

from grevy.annotations import Annotation, Coco
from grevy.console import warn
from grevy.dataset.crops import Framing, cut_out
from grevy.dataset.format import FLOW_SIZE
from grevy.errors import GrevyError
from grevy.geometry.crop import Crop, square_round
from grevy.model.animal import AnimalModel
from grevy.model.markers import spread_markers
from grevy.networks.design import Design
from train.sampling import Draw, Item, as_landmarks

KEPT_BYTES = 2**28
"""Of cut-outs, in each process. A large photo takes far longer to decode than to learn from."""
ROOM = 0.15
"""The share of a box by which a cut-out reaches beyond the widest margin, for the corners of turned crops."""


class _CutOut(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    box: np.ndarray
    landmarks: np.ndarray


class Photos:
    """The labelled animals of a COCO file, in crops for a network of this `design`."""

    def __init__(self, coco: Coco, model: AnimalModel, design: Design, framing: Framing) -> None:
        self.animals = [animal for animal in coco.animals if animal.labelled]
        if not self.animals:
            raise GrevyError(f"{coco.path} has only boxes. Training needs segmentations or keypoints; add some.")
        self.path, self.model, self.design, self.framing = coco.path, model, design, framing
        self._other_side = spread_markers(model, 0).mirror
        self._reach = 2 * framing.margin + framing.jitter + ROOM
        self._kept: dict[int, _CutOut] = {}
        self._damaged: set[int] = set()

    def __len__(self) -> int:
        return len(self.animals)

    def draw(self, draw: Draw) -> Item:
        """One crop. The next animal stands in for one whose photo turns out to be damaged."""
        turn = draw.shuffled(len(self))
        for number in ((turn + later) % len(self) for later in range(len(self))):
            if (whole := self._kept.get(number) or self._read(number)) is not None:
                break
        else:
            raise GrevyError(f"None of the photos of {self.path} can be read. Replace them.")
        crop = self.framing.crop(whole.box, draw.size, draw.rng)
        landmarks = whole.landmarks[self._other_side] if crop.mirrored else whole.landmarks.copy()
        landmarks[:, :2] = crop.pixels(landmarks[:, :2])
        # A network cannot place a point outside its crop, and a label may lie far outside its box.
        landmarks[:, 2] *= (np.abs(landmarks[:, :2] - (draw.size - 1) / 2) <= draw.size / 2).all(axis=1)
        labels = {"landmarks": landmarks, "has_mask": self.animals[number].has_mask, "has_3d": False}
        return cut_out(crop, whole.image, whole.mask) | labels | self._stand_ins()

    def _read(self, number: int) -> _CutOut | None:
        if number in self._damaged:
            return None
        try:
            whole = self._cut(self.animals[number])
        except GrevyError as error:
            warn(f"Skipping annotation {self.animals[number].id!r} of {self.path}: {error}")
            self._damaged.add(number)
            return None
        if len(self._kept) * 4 * whole.mask.size < KEPT_BYTES:
            self._kept[number] = whole
        return whole

    def _cut(self, animal: Annotation) -> _CutOut:
        """All that any crop may show, at about one and a half times a crop's resolution."""
        wide = Crop.of(*square_round(animal.box, self._reach), 2 * self.design.size)
        image = wide.cut(animal.photo.read())
        mask = np.zeros(image.shape[:2], np.uint8)
        if animal.has_mask:
            mask = wide.cut(animal.mask().astype(np.uint8) * np.uint8(255), (0,))
        low, high = wide.pixels(np.cumsum(animal.box.reshape(2, 2), axis=0) - 0.5) + 0.5
        landmarks = np.zeros((len(self.model.landmark_names), 3), np.float32)
        if (points := animal.keypoints) is not None and (convention := animal.category.convention):
            landmarks = as_landmarks(self.model, convention, wide.pixels(points[:, :2]), points[:, 2])
        return _CutOut(image, mask, np.concatenate([low, high - low]), landmarks)

    def _stand_ins(self) -> Item:
        """For the labels that a photo lacks. The losses give them no weight, but they must be finite there."""
        model, texels = self.model, (FLOW_SIZE, FLOW_SIZE)
        values = {
            "deformation": np.zeros_like(model.template),
            "turns": np.tile(np.eye(3, dtype=np.float32), (len(model.joints), 1, 1)),
            "translation": np.array([0, 0, 8 * model.length], np.float32),
            "focal": np.float32(15),
        }
        if self.design.flow_channels:
            values["texture"], values["uv_flow"] = np.zeros((3, *texels), np.uint8), np.zeros((*texels, 2), np.float32)
            values["uv_visible"] = np.zeros(texels, np.bool_)
        return values

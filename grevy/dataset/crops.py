"""Shards as a torch dataset of crops, with every label moved into the crop's frame."""

import os
from typing import Any, Literal

import numpy as np
import torch

from grevy.dataset.reader import Sample, open_dataset
from grevy.geometry.crop import Crop, noisy_margins, square_round
from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import find_convention

KEYS = ("image", "silhouette", "box", "K", "keypoints", "betas", "offsets", "pose", "translation")
TEXTURE_KEYS = ("texture", "uv_flow", "uv_visible")
OTHER_SIDE = np.array([1, -1, 1], np.float32)


class CropDataset(torch.utils.data.Dataset):
    """Square crops round noisy boxes."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: Literal["train", "val"] | None = None,
        size: int = 256,
        margin: float = 0.1,
        roll: float = 0,
        mirror: bool = False,
        textures: bool = True,
    ) -> None:
        self.samples = open_dataset(path, split=split, keys=KEYS + TEXTURE_KEYS * textures)
        self.size, self.margin, self.roll, self.mirror = size, margin, roll, mirror and not textures

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, i: int) -> dict[str, Any]:
        return self.item(i, np.random.default_rng(int(torch.randint(2**62, ()))))

    def item(self, i: int, rng: np.random.Generator) -> dict[str, Any]:
        """Sample `i`, with its noise from `rng`."""
        sample = self.samples[i]
        centre, side = square_round(sample["box"], noisy_margins(rng, self.margin))
        roll, mirrored = rng.normal(0, self.roll), self.mirror and rng.random() < 0.5
        return crop_sample(self.samples.model, sample, Crop.of(centre, side, self.size, sample["K"], roll, mirrored))


def crop_sample(model: AnimalModel, sample: Sample, crop: Crop) -> dict[str, Any]:
    """A sample as the crop's camera sees it."""
    deformation = np.tensordot(sample["betas"], model.shape_dirs, 1) + sample["offsets"]
    root = model.joints[0] + model.joint_regressor[0] @ deformation
    place = crop.turn @ (root + sample["translation"])
    turns = rotation_matrix(sample["pose"])
    root_turn = crop.turn @ turns[0]
    convention = find_convention(model.keypoints)
    keypoints = crop.pixels(sample["keypoints"][:, :2])
    if crop.mirrored:
        deformation, root = deformation[model.mirror] * OTHER_SIDE, root * OTHER_SIDE
        turns, root_turn = OTHER_SIDE[:, None] * turns[model.joint_mirror] * OTHER_SIDE, root_turn * OTHER_SIDE
        keypoints = keypoints[list(convention.flip)]
    turns[0] = root_turn
    landmarks = np.zeros((len(model.landmark_names), 3), np.float32)
    rows = [model.landmark_names.index(name) for name in convention.landmarks]
    landmarks[rows, :2], landmarks[rows, 2] = keypoints, 1
    item = {
        "image": crop.cut(sample["image"]).transpose(2, 0, 1),
        "mask": crop.cut(sample["silhouette"].view(np.uint8) * np.uint8(255), (0,)),
        "landmarks": landmarks,
        "has_mask": True,
        "has_3d": True,
        "deformation": deformation,
        "turns": turns,
        "translation": (place - root).astype(np.float32),
        "focal": np.float32(2 * crop.K[0, 0] / crop.size),
    }
    if "uv_flow" in sample:
        item["texture"], item["uv_visible"] = sample["texture"].transpose(2, 0, 1), sample["uv_visible"]
        item["uv_flow"] = (crop.pixels(sample["uv_flow"]) + 0.5) * np.float32(2 / crop.size) - 1
    return item

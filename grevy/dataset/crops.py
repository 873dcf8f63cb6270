"""Shards as a torch dataset of crops, with every label moved into the crop's frame."""

import math
import os
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from grevy.dataset.format import FLOW_SIZE
from grevy.dataset.reader import Sample, open_dataset
from grevy.errors import GrevyError
from grevy.geometry.camera import project
from grevy.geometry.crop import OUTSIDE, Crop, noisy_margins, square_round
from grevy.kernels import kernel
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas, mirrored_texels
from grevy.model.keypoints import Convention, find_convention

KEYS = ("silhouette", "box", "K", "keypoints", "keypoints_3d", "betas", "offsets", "pose", "translation")
TEXTURE_KEYS = ("texture", "uv_flow", "uv_visible")
REDUCTIONS = {2: cv2.IMREAD_REDUCED_GRAYSCALE_2, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4}
"""The flags that shrink a JPEG as it is decoded. Beside a flag for colour, they do not make it grey."""
OTHER_SIDE = np.array([1, -1, 1], np.float32)


@dataclass(frozen=True)
class Framing:
    """How crops are drawn round boxes. `CropDataset` describes the fields."""

    margin: float
    noise: bool = True
    roll: float = 0
    mirror: bool = False
    jitter: float = 0

    def crop(self, box: np.ndarray, size: int, rng: np.random.Generator, K: np.ndarray | None = None) -> Crop:
        """A random crop round `box`."""
        centre, side = square_round(box, noisy_margins(rng, self.margin) if self.noise else self.margin)
        roll, mirrored = rng.normal(0, self.roll), self.mirror and rng.random() < 0.5
        if self.jitter:
            centre = centre + side * self.jitter * rng.uniform(-0.25, 0.25, 2)
            side *= 1 + self.jitter * rng.uniform(-1, 1)
        return Crop.of(centre, max(side, 1), size, K, roll, mirrored)


class CropDataset(torch.utils.data.Dataset):
    """The subjects of the dataset at `path`, in square crops of `size` pixels. docs/training.md lists an item's keys.

    Each side of a box moves out by `margin` times its width or height or, with `noise`, by anything from none to twice
    that. A crop is turned by a normal angle with a standard deviation of `roll` radians, and with `mirror` every other
    one, on average, is mirrored, if the model is symmetric. `jitter` rescales it by up to that share, and shifts it
    by up to a quarter as much. All that is drawn afresh from torch's generator whenever an item is read.

    Keypoints follow the `convention`, such as "ap10k", or the dataset's own. Without `textures`, reading is faster.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: Literal["train", "val"] | None = None,
        *,
        size: int = 256,
        margin: float = 0.1,
        noise: bool = True,
        roll: float = 0,
        mirror: bool = False,
        jitter: float = 0,
        textures: bool = True,
        convention: str | Convention | None = None,
    ) -> None:
        limits = ("size", size, 8, 4096), ("margin", margin, 0, 2), ("roll", roll, 0, 10), ("jitter", jitter, 0, 0.5)
        for name, value, low, high in limits:
            if not low <= value <= high or (name == "size" and value != int(value)):
                raise GrevyError(f"A CropDataset's {name} cannot be {value}. Give a number from {low} to {high}.")
        keys = KEYS + TEXTURE_KEYS * bool(textures)
        self.samples = open_dataset(path, split=split, keys=keys, convention=convention)
        self.size, self.framing = int(size), Framing(margin, noise, roll, mirror and self.model.symmetric, jitter)

    @property
    def model(self) -> AnimalModel:
        """The model that the 3D labels refer to."""
        return self.samples.model

    @property
    def convention(self) -> Convention:
        """The names, skeleton and mirror partners of the keypoints."""
        return self.samples.convention

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, i: int) -> dict[str, torch.Tensor]:
        # A loader seeds torch's generator anew for each worker and epoch.
        item = self.item(i, np.random.default_rng(int(torch.randint(2**62, (), device="cpu"))), self.size)
        return {name: torch.as_tensor(value, device="cpu") for name, value in item.items()}

    def item(self, i: int, rng: np.random.Generator, size: int) -> dict[str, Any]:
        """Sample `i` in NumPy, at `size` pixels and with its noise from `rng`."""
        sample = self.samples[i]
        crop = self.framing.crop(sample["box"], size, rng, sample["K"])
        shard, row = self.samples.locate(i)
        times = [n for n in REDUCTIONS if n <= crop.shrinkage + 0.5 and math.gcd(*shard.size) % n == 0]
        jpeg = self.samples.manifest.settings.get("image_format") == "jpeg"
        reduction = REDUCTIONS[times[-1]] if times and jpeg else 0
        sample["image"] = cv2.imdecode(shard.value("image", row), cv2.IMREAD_COLOR_RGB | reduction)
        return crop_sample(self.model, sample, crop, self.convention)


def crop_sample(model: AnimalModel, sample: Sample, crop: Crop, convention: str | Convention) -> dict[str, Any]:
    """A sample as the crop's camera sees it. A mirror shows another animal, whose left is this one's right."""
    deformation = (sample["betas"] @ model.shape_dirs.reshape(-1, model.template.size)).reshape(-1, 3) + sample[
        "offsets"
    ]
    root = model.joints[0] + model.joint_regressor[0] @ deformation
    place = crop.turn @ (root + sample["translation"])
    turns = Rotation.from_rotvec(sample["pose"]).as_matrix().astype(np.float32)
    root_turn = crop.turn @ turns[0]
    keypoints = np.column_stack([crop.pixels(sample["keypoints"][:, :2]), sample["keypoints"][:, 2]])
    keypoints[:, 2] *= (np.abs(keypoints[:, :2] - (crop.size - 1) / 2) <= crop.size / 2).all(axis=1)
    points = (sample["keypoints_3d"] @ crop.turn.T).astype(np.float32)
    if crop.mirrored:
        deformation, root = deformation[model.mirror] * OTHER_SIDE, root * OTHER_SIDE
        turns, root_turn = OTHER_SIDE[:, None] * turns[model.joint_mirror] * OTHER_SIDE, root_turn * OTHER_SIDE
        flip = list(find_convention(convention, model).flip)
        keypoints, points = keypoints[flip], points[flip]
    turns[0] = root_turn
    item = cut_out(crop, sample["image"], sample["silhouette"].view(np.uint8) * np.uint8(255)) | {
        "K": crop.K.astype(np.float32),
        "keypoints": keypoints,
        "keypoints_3d": points,
        "deformation": deformation,
        "turns": turns,
        "translation": (place - root).astype(np.float32),
        "focal": np.float32(2 * crop.K[0, 0] / crop.size),
    }
    return item | (_texels(model, sample, crop) if "uv_flow" in sample else {})


def cut_out(crop: Crop, image: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    """The crops of a uint8 `image` and `mask`, as an item has them. The image may be reduced already."""
    reduced, both = len(mask) // len(image), cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
    cv2.mixChannels([cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_AREA)], [both], [0, 3])
    planes = _planes(crop.cut(both, (*OUTSIDE, 0), reduced))  # one warp of four channels costs no more than of three
    return {"image": planes[:3], "mask": planes[3]}


def _planes(image: np.ndarray) -> np.ndarray:
    """Channels first, several times faster than NumPy does it."""
    planes = np.empty((image.shape[2], *image.shape[:2]), image.dtype)
    cv2.split(image, list(planes))
    return planes


def _texels(model: AnimalModel, sample: Sample, crop: Crop) -> dict[str, np.ndarray]:
    texture, flow, visible = (sample[name] for name in TEXTURE_KEYS)
    if crop.mirrored:
        # No atlas is exactly symmetric, so the flow is projected anew. The nearest texel will do for the rest.
        partners, texels = mirrored_texels(model, FLOW_SIZE), atlas(model, FLOW_SIZE)
        texture, visible = texture.reshape(-1, 3).take(partners, axis=0), visible.take(partners) & texels.mask
        posed = model.posed(model.shaped(sample["betas"], sample["offsets"]), sample["pose"], sample["translation"])
        flow = np.zeros_like(flow)
        flow[texels.mask] = project(texels.sample(posed.vertices[model.mirror]), sample["K"])
    scale, shift = 2 / crop.size, 1 / crop.size - 1
    to_places = np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]]) @ crop.homography
    places, inside = _placed(flow.reshape(-1, 2), visible.ravel(), to_places)
    return {
        "texture": _planes(texture),
        "uv_flow": places.reshape(flow.shape),
        "uv_visible": inside.reshape(visible.shape),
    }


@kernel(error_model="numpy")
def _placed(pixels: np.ndarray, visible: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places, by the homography `h`, of those of (N, 2) `pixels` that are `visible` and fall inside the crop, and
    which those are. The others are at zero."""
    places, inside = np.zeros_like(pixels), np.zeros_like(visible)
    for i in range(len(pixels)):
        if visible[i]:
            x, y = pixels[i, 0], pixels[i, 1]
            w = 1 / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
            u, v = (h[0, 0] * x + h[0, 1] * y + h[0, 2]) * w, (h[1, 0] * x + h[1, 1] * y + h[1, 2]) * w
            if abs(u) <= 1 and abs(v) <= 1:
                places[i, 0], places[i, 1], inside[i] = u, v, True
    return places, inside

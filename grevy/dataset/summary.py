"""A few numbers about each sample's subject, from a shard's small columns: what to filter, sort and plot by."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from grevy.colour import LUMA
from grevy.dataset.sealed import open_file, reading
from grevy.geometry.rotation import rotation_matrix


class Measure(NamedTuple):
    """One number that every sample has."""

    label: str
    unit: str
    digits: int
    description: str

    def text(self, value: float) -> str:
        """A value with its unit."""
        return f"{value:,.{self.digits}f}{self.unit}"


MEASURES = {
    "azimuth": Measure("View angle", "°", 0, "0° is head-on, 90° its left side, -90° its right, ±180° from behind."),
    "elevation": Measure("Camera elevation", "°", 1, "Of the line from the animal to the camera, above the ground."),
    "size": Measure("Size", " px", 0, "The longer side of the silhouette's box."),
    "focal": Measure("Focal length", " px", 0, "K[0, 0]."),
    "keypoints": Measure("Visible keypoints", "", 0, "How many are marked as seen."),
    "animals": Measure("Animals", "", 0, "How many the image shows, the subject among them."),
    "occlusion": Measure("Occlusion", "%", 0, "How much of its silhouette other animals or scenery hide."),
    "truncation": Measure("Truncation", "%", 0, "How much of its skin lies outside the image."),
    "distance": Measure("Distance", " m", 1, "From the camera to the mean of the 3D keypoints."),
    "bend": Measure("Mean joint angle", "°", 1, "How far the pose is from the rest pose, without the root."),
    "shape": Measure("Shape extremity", "", 2, "The root mean square of the betas."),
    "sun_elevation": Measure("Sun elevation", "°", 0, "Above the horizon."),
    "sun_side": Measure("Sun to camera", "°", 0, "0° has the sun behind the camera, 180° behind the animal."),
    "sun": Measure("Sun strength", "", 2, "Luminance of a white surface that faces the sun, from the sun alone."),
    "sky": Measure("Sky strength", "", 2, "Luminance of a white surface that faces up, from the sky alone."),
}

FAULTS = (
    "a stored parameter is not a finite number",
    "the silhouette is empty",
    "the animal touches the image's edge, yet is not marked as truncated",
    "no keypoint is visible",
)
"""The columns of a summary's `faults`."""

_IMAGE_COLUMNS = ("index", "animal_count", "K", "R", "light_direction", "light_sun", "light_sky")
_ANIMAL_COLUMNS = (
    *("subject", "betas", "pose", "translation", "pose_source", "activity"),
    *("box", "occlusion", "truncation", "keypoints", "keypoints_3d"),
)


@dataclass(frozen=True)
class Layout:
    """What a shard says about itself. It is the same in all shards of a dataset."""

    model: str
    image_size: list[int]
    joint_names: list[str]
    shape_names: list[str]
    keypoint_names: list[str]
    keypoint_flip: list[int]
    skeleton: list[list[int]]
    keypoint_sides: Sequence[int] = ()
    """1 on the animal's left, -1 on its right, and 0 on its midline. A shard need not say."""


def read_layout(path: Path) -> Layout:
    """The names and sizes that the shard at `path` carries."""
    with reading(path), open_file(path) as file:
        names = [name for name in Layout.__annotations__ if name in file.attrs or not hasattr(Layout, name)]
        return Layout(*(np.asarray(file.attrs[name]).tolist() for name in names))


def summarise(path: Path, layout: Layout) -> dict[str, np.ndarray]:
    """Columns with a row for each image of the shard at `path`.

    They are the `MEASURES`; `subject`, `index`, `pose_source` and `activity`; `betas`; `angles`, in degrees, of the
    joints but the root; `seen`, for each keypoint; and `faults`.
    """
    with reading(path), open_file(path) as file:
        stored = {name: _column(file, f"images/{name}") for name in _IMAGE_COLUMNS}
        first = np.cumsum(stored["animal_count"]) - stored["animal_count"]
        stored |= {name: _column(file, f"animals/{name}").take(first, axis=0, mode="clip") for name in _ANIMAL_COLUMNS}
        names = {"pose": layout.joint_names, "betas": layout.shape_names, "keypoints": layout.keypoint_names}
        if any(stored[name].shape[1:2] != (len(names[name]),) for name in names):
            raise ValueError("it was made with another model")
        with np.errstate(all="ignore"):
            return _measured(stored, layout)


def _column(file: h5py.File, name: str) -> np.ndarray:
    """The same as `file[name][()]` in half the time, which counts over hundreds of shards."""
    column = h5py.h5d.open(file.id, name.encode())
    values = np.empty(column.shape, column.dtype)
    column.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def _measured(stored: dict[str, np.ndarray], layout: Layout) -> dict[str, np.ndarray]:
    R, box, sun = stored["R"], stored["box"], stored["light_direction"]
    heading = np.einsum("nij,ni->nj", R, rotation_matrix(stored["pose"][:, 0])[:, :, 0])
    to_camera = np.einsum("nij,ni->nj", R, -stored["keypoints_3d"].mean(axis=1))
    angles = np.degrees(np.linalg.norm(stored["pose"][:, 1:], axis=-1))
    seen = stored["keypoints"][..., 2] > 0
    measures = {
        "azimuth": _turn(heading, to_camera),
        "elevation": _elevation(to_camera),
        "size": box[:, 2:].max(axis=1),
        "focal": stored["K"][:, 0, 0],
        "keypoints": seen.sum(axis=1),
        "animals": stored["animal_count"],
        "occlusion": 100 * stored["occlusion"],
        "truncation": 100 * stored["truncation"],
        "distance": np.linalg.norm(to_camera, axis=1),
        "bend": angles.mean(axis=1),
        "shape": np.sqrt((stored["betas"] ** 2).sum(axis=1) / max(len(layout.shape_names), 1)),
        "sun_elevation": _elevation(sun),
        "sun_side": np.abs(_turn(to_camera, sun)),
        "sun": stored["light_sun"] @ LUMA,
        "sky": stored["light_sky"] @ LUMA,
    }
    numbers = ("K", "R", "betas", "pose", "translation", "keypoints", "keypoints_3d")
    finite = np.all([np.isfinite(stored[name]).reshape(len(R), -1).all(axis=1) for name in numbers], axis=0)
    empty = measures["size"] == 0
    cut = ((box[:, :2] <= 0) | (box[:, :2] + box[:, 2:] >= layout.image_size)).any(axis=1) & ~empty
    cut &= stored["truncation"] == 0
    return {
        **{name: np.where(np.isfinite(x), x, np.nan).astype(np.float32) for name, x in measures.items()},
        **{name: stored[name] for name in ("subject", "index", "pose_source", "activity", "betas")},
        "angles": angles.astype(np.float16),
        "seen": seen,
        "faults": np.column_stack([~finite, empty, cut, ~seen.any(axis=1)]),
    }


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(N,) degrees anticlockwise, seen from above, from each of the (N, 3) world vectors `start` to its `end`."""
    return np.angle((end[:, 0] + 1j * end[:, 1]) * (start[:, 0] - 1j * start[:, 1]), deg=True)


def _elevation(vectors: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(vectors[:, 2], np.hypot(vectors[:, 0], vectors[:, 1])))

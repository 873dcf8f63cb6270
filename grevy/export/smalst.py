"""The folders that the data loader of SMALST (Zuffi et al. 2019) reads, under Python 2."""

import io
import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np

from grevy.dataset.reader import Sample
from grevy.export.plan import Format, Item, Whole, png
from grevy.files import publish
from grevy.model.keypoints import keypoint_weights

KEYPOINT_SHIFT = 1.5
"""The loader subtracts 1, and SMALST's camera has pixel centres at halves."""

_KEYS = ("subject", "texture_id", "K", "keypoints", "translation", "pose", "betas", "offsets", "silhouette")


class _OldPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy 2 would name numpy._core.multiarray, which an old NumPy lacks. This names only numpy.ndarray.
        if isinstance(value, np.ndarray):
            return np.ndarray, ((0,),), value.__reduce__()[2]
        return NotImplemented


def _pickled(values: dict[str, Any]) -> bytes:
    """A pickle that Python 2 and 3 load with any NumPy. Single numbers must be Python's own."""
    memory = io.BytesIO()
    _OldPickler(memory, protocol=2).dump(values)
    return memory.getvalue()


def _write(item: Item) -> None:
    """The loader takes one animal from each image file, so every animal gets a copy of it."""
    stored, suffix = item.image_file()
    image = stored if suffix == ".png" else png(item.dataset.sample(item.row, keys=["image"])["image"])
    for a, animal in enumerate(item.animals(*_KEYS, "texture", "uv_flow", "uv_visible")):
        if animal["silhouette"].any():  # the loader fails on an empty mask
            _write_animal(item, f"{item.stem}_{a}" if a else item.stem, image, animal)


def _write_animal(item: Item, stem: str, image: bytes | memoryview, sample: Sample) -> None:
    silhouette, visible = sample["silhouette"], sample["uv_visible"][..., None]
    width, height = item.size
    shared = f"{sample['subject']:06}_{sample['texture_id']}.png"
    annotation = {
        "keypoints": sample["keypoints"] + np.array([KEYPOINT_SHIFT, KEYPOINT_SHIFT, 0]),
        "flength": float(sample["K"][0, 0]),
        "trans": sample["translation"].astype(np.float64),
        "pose": sample["pose"].astype(np.float64).ravel(),
        "betas": sample["betas"].astype(np.float64),
        "delta_v": sample["offsets"].astype(np.float64),
        "texture_map_filename": shared,
    }
    from_centre = np.where(visible, sample["uv_flow"] - np.array([width - 1, height - 1], np.float32) / 2, 0)
    flow = {"uv_flow": np.concatenate([from_centre, visible], axis=-1, dtype="f4"), "img_h": height, "img_w": width}
    files = {
        "images": image,
        "bgsub": png(np.dstack([silhouette * np.uint8(255)] * 3)),
        "texmap": png(sample["texture"]),
    }
    for folder, content in files.items():
        item.save(content, item.split, folder, f"{stem}.png")
    for folder, values in (("annotations", annotation), ("uvflow", flow)):
        item.save(_pickled(values), item.split, folder, f"{stem}.pkl")
    if not (path := item.folder / item.split / "texture_maps" / shared).exists():
        path.parent.mkdir(exist_ok=True)
        publish(path, png(item.dataset.subject(sample["subject"]).textures[sample["texture_id"]]))


def _finish(whole: Whole, records: Iterable[None]) -> None:
    """The loader takes the directions that `betas` refer to from a model file. This one has SMAL's key names."""
    model = whole.dataset.model
    arrays = {
        "v_template": model.template,
        "f": model.faces,
        "shapedirs": model.shape_dirs.transpose(1, 2, 0),
        "weights": model.weights,
        "kintree_table": np.array([model.parents, range(len(model.parents))]),
        "J": model.joints,
        "J_offset_regressor": model.joint_regressor,
        "vt": np.column_stack([model.uv[:, 0], 1 - model.uv[:, 1]]),
        "ft": model.uv_faces,
        "verts2kp": keypoint_weights(model, whole.dataset.convention),
        "symIdx": model.mirror,
    }
    if model.pose_dirs is not None:
        arrays["posedirs"] = model.pose_dirs.transpose(1, 2, 0)
    (whole.folder / "model.pkl").write_bytes(_pickled(arrays))


SMALST = Format(_write, batch=16, finish=_finish)

"""The labels of the AVES release: `keypoints/SPECIES.npy` and `segmentations/SPECIES.npy`, without photos."""

from pathlib import Path
from typing import Any

import numpy as np

from grevy.annotations.masks import encode_window
from grevy.annotations.reader import Lists
from grevy.annotations.records import Coco
from grevy.errors import GrevyError
from grevy.geometry.window import Window
from grevy.model.keypoints import BIRD_CONVENTIONS

NAMES = BIRD_CONVENTIONS["aves"].names
KINDS = ("keypoints", "segmentations")
MAX_BYTES = 2**30


def aves_files(top: Path) -> dict[str, list[Path | None]]:
    """Each species' files of both `KINDS`, in the release's folder, its `data` or its `data/CUB`. Empty if `top` is
    none of these."""
    for way in ((), ("cub",), ("data", "cub")):
        folder: Path | None = top
        for name in way:
            folder = _entries(folder).get(name)
        kinds = [_entries(_entries(folder).get(kind)) for kind in KINDS]
        if keys := sorted(key for key in kinds[0] | kinds[1] if key.endswith(".npy")):
            return {(kinds[1] | kinds[0])[key].stem: [kind.get(key) for kind in kinds] for key in keys}
    return {}


def aves_lists(coco: Coco, files: dict[str, list[Path | None]]) -> Lists:
    """In COCO's terms. An animal's id is its species and its place in the files, counted from 1."""
    lists = Lists([], [], [])
    for number, (species, own) in enumerate(files.items(), 1):
        try:
            points, masks = _arrays(own)
        except GrevyError as error:
            coco.problems.append(f"Species {species!r}: {error}")
            continue
        lists.categories.append({"id": number, "name": species, "supercategory": "bird", "keypoints": NAMES})
        for row, (marks, mask) in enumerate(zip(points, masks, strict=True), 1):
            id, (height, width) = f"{species}/{row}", mask.shape
            lists.images.append({"id": id, "file_name": f"{id}.jpg", "width": width, "height": height})
            flat = (marks * [1, 1, 2]).ravel().tolist()
            lists.annotations.append(
                {"id": id, "image_id": id, "category_id": number, "keypoints": flat} | _shape(mask)
            )
    return lists


def _entries(folder: Path | None) -> dict[str, Path]:
    inside = sorted(folder.iterdir()) if folder and folder.is_dir() else []
    return {entry.name.casefold(): entry for entry in inside if not entry.name.startswith(".")}


def _arrays(files: list[Path | None]) -> list[np.ndarray]:
    arrays = []
    for kind, file in zip(KINDS, files, strict=True):
        if file is None:
            raise GrevyError(f"it has no file in {kind}/.")
        try:
            if file.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 30} GiB")
            array = np.lib.format.open_memmap(file, "r")  # which runs no code, and checks the size that is claimed
            if array.dtype.kind not in "biuf" or array.ndim != 3 or not array.size:
                raise ValueError(f"it is {array.shape} of {array.dtype}, and not numbers along three axes")
        except Exception as error:  # damage can put anything in the header
            raise GrevyError(f"{file} cannot be read: {str(error).rstrip('.')}. Use a sound copy.") from error
        arrays.append(array)
    if arrays[0].shape != (due := (len(arrays[1]), len(NAMES), 3)):
        raise GrevyError(f"{files[0]} is {arrays[0].shape}. With the masks of {files[1]} it must be {due}.")
    return arrays


def _shape(mask: np.ndarray) -> dict[str, Any]:
    """The box runs between the centres of the outermost pixels, as the size of the release's PCK does."""
    corners = np.argwhere(inside := mask > 0)[:, ::-1]
    if not len(corners):
        return {}
    box = [*(corners.min(axis=0) + 0.5).tolist(), *np.ptp(corners, axis=0).tolist()]
    height, width = mask.shape
    return {"bbox": box, "segmentation": encode_window(inside, Window(0, 0, width, height), width, height)}

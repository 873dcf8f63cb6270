"""COCO JSON with masks and keypoints, laid out as DeepLabCut's COCOLoader expects. MMPose and sleap-io read it too."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count
from pprint import pformat
from typing import IO, Any

import cv2
import msgspec
import numpy as np
from pycocotools import mask as rle

from grevy import __version__
from grevy.export.plan import Format, Item, Whole
from grevy.model.keypoints import keypoint_weights

UNLABELLED, HIDDEN, SEEN = 0, 1, 2

SIGMA = 0.05
"""MMPose insists on a spread for each keypoint's similarity score. Exact labels have none, so all get the same."""

Record = tuple[str, dict[str, Any], list[dict[str, Any]]]


def coco_keypoints(keypoints: np.ndarray, width: int, height: int, seen_only: bool) -> np.ndarray:
    """(K, 3) keypoints with COCO's visibility. Those outside the image, and hidden ones if `seen_only`, are 0, 0, 0."""
    pixels, seen = keypoints[:, :2].astype(np.float64), keypoints[:, 2] > 0
    inside = ((pixels >= -0.5) & (pixels < (width - 0.5, height - 0.5))).all(axis=1)
    flags = np.where(seen, SEEN, np.where(inside & (not seen_only), HIDDEN, UNLABELLED))
    return np.where(flags[:, None] > 0, np.column_stack([pixels, flags]), 0)


def _write(item: Item) -> Record:
    animals = item.animals("subject", "box", "occlusion", "truncation", "keypoints", "silhouette")
    width, height = item.size
    image = {"id": item.number + 1, "file_name": item.copy_image("images"), "width": width, "height": height}
    annotations: list[dict[str, Any]] = []
    for animal in (animal for animal in animals if animal["box"][2] > 0):
        mask = rle.encode(cv2.transpose(animal["silhouette"].view(np.uint8)).T)  # it wants columns contiguous
        # MMPose and SLEAP have pixel centres at whole numbers, as we do, although COCO's boxes run along pixel edges.
        points = coco_keypoints(animal["keypoints"], width, height, item.seen_only)
        # The first subjects have too few before them to fill a herd, so one coat can show twice. An individual cannot.
        twin = any(other["subject"] == animal["subject"] for other in annotations)
        annotations.append(
            {
                "image_id": image["id"],
                "category_id": 1,
                "subject": animal["subject"],
                **({} if twin else {"individual_id": animal["subject"]}),
                "iscrowd": 0,
                "bbox": animal["box"].tolist(),
                "area": int(rle.area(mask)),
                "occlusion": round(animal["occlusion"], 4),
                "truncation": round(animal["truncation"], 4),
                "num_keypoints": int(np.count_nonzero(points[:, 2])),
                "keypoints": [value for x, y, flag in points.round(3).tolist() for value in (x, y, int(flag))],
                "segmentation": {"size": [height, width], "counts": mask["counts"].decode()},
            }
        )
    return item.split, image, annotations


def _finish(whole: Whole, records: Iterable[Record]) -> None:
    folder, ids = whole.folder / "annotations", count(1)
    folder.mkdir()
    with ExitStack() as stack:
        # JSON cannot grow in two places, so both lists wait on disk.
        images, annotations = (
            {split: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for split in whole.sources} for _ in "ia"
        )
        for split, image, animals in records:
            _append(images[split], image)
            for animal in animals:
                _append(annotations[split], {"id": next(ids), **animal})
        for split, source in whole.sources.items():
            with (folder / f"{split}.json").open("wb") as file:
                # Unlike msgspec, json keeps to ASCII. Readers open the file in the locale's encoding.
                file.write(json.dumps(_header(whole, source)).removesuffix("}").encode())
                for name, rows in ((b"images", images[source]), (b"annotations", annotations[source])):
                    file.write(b',\n"%s":[\n' % name)
                    rows.seek(0)
                    shutil.copyfileobj(rows, file)
                    file.write(b"\n]")
                file.write(b"}\n")
    text = f"dataset_info = {pformat(_metainfo(whole), width=120, sort_dicts=False, compact=True)}\n"
    (whole.folder / "mmpose_metainfo.py").write_text(text, "ascii", "backslashreplace")


def _append(rows: IO[bytes], row: dict[str, Any]) -> None:
    rows.write(b",\n" * (rows.tell() > 0) + msgspec.json.encode(row))


def _header(whole: Whole, split: str) -> dict[str, Any]:
    convention = whole.dataset.convention
    category = {
        "id": 1,
        "name": whole.category,
        "supercategory": "animal",
        "keypoints": convention.names,
        "skeleton": [[a + 1, b + 1] for a, b in convention.skeleton],
    }
    info = {"description": f"Synthetic images made by Grevy: the {split} subjects", "version": __version__}
    return {"info": info, "licenses": [], "categories": [category]}


def _metainfo(whole: Whole) -> dict[str, Any]:
    """What MMPose knows about each dataset beyond its JSON. Its "upper" half of a quadruped is the front half."""
    model, convention = whole.dataset.model, whole.dataset.convention
    names, forward = convention.names, model.template[:, 0]
    front = keypoint_weights(model, convention) @ forward > (forward.min() + forward.max()) / 2
    return {
        "dataset_name": f"grevy_{whole.category}",
        "keypoint_info": {
            k: {"name": names[k], "id": k, "type": "upper" if front[k] else "lower", "swap": names[twin] * (twin != k)}
            for k, twin in enumerate(convention.flip)
        },
        "skeleton_info": {n: {"link": (names[a], names[b]), "id": n} for n, (a, b) in enumerate(convention.skeleton)},
        "joint_weights": [1.0] * len(names),
        "sigmas": [SIGMA] * len(names),
    }


COCO = Format(_write, batch=256, finish=_finish, needs_both_splits=True)

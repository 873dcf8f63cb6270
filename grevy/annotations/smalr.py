"""SMALR's folders: in each clip's, `NAME.png`, `bgsub/NAME.png` and `annotations/NAME_SUFFIX.mat`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from grevy.annotations.categories import listing, plain
from grevy.annotations.masks import encode_window
from grevy.annotations.matlab import MatlabReader
from grevy.annotations.reader import Lists
from grevy.annotations.records import Coco
from grevy.errors import GrevyError
from grevy.geometry.window import Window
from grevy.images import SUFFIXES, read_image
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import CONVENTIONS, Convention

MAX_BYTES = 2**20
UNPLACED = ("halfTail",)
"""SMALR's points that are left out on a model without such a landmark."""


def smalr_lists(coco: Coco, name: str, landmarks: Sequence[str] | None) -> Lists:
    """All clips under the folder `coco.path` in COCO's terms, in a category of that `name`.

    An animal's id is its photo's path from there. Points must be among the `landmarks`, if those are given.
    """
    images, annotations, found = [], [], []
    with closing(MatlabReader()) as reader:
        for clip, stem, photo, mask, files in _frames(coco.path):
            id = (photo or clip / stem).relative_to(coco.path).as_posix()
            try:
                points = max((_points(reader, file, landmarks) for file in files), key=len, default={})
                segmentation = None if mask is None else _segmentation(mask)
            except GrevyError as error:
                coco.problems.append(f"Annotation {id!r}: {error}")
                continue
            images.append({"id": id, "file_name": id})
            entry = {"id": id, "image_id": id, "category_id": 1, "segmentation": segmentation}
            annotations.append(entry | {"individual_id": _individual(clip.resolve())})
            found.append(points)
    if not (annotations or coco.problems):
        raise GrevyError(
            f"{coco.path} is a folder, but not in SMALR's layout: it has no annotations/*.mat and no masks in bgsub/. "
            "Nor has it the AVES release's keypoints/*.npy. For COCO or DeepLabCut, give the file."
        )
    names = list(dict.fromkeys(name for points in found for name in points))
    for annotation, points in zip(annotations, found, strict=True):
        annotation["keypoints"] = [value for name in names for value in points.get(name, (0, 0, 0))]
    return Lists(images, annotations, [{"id": 1, "name": name, "keypoints": names}])


def landmark_table(names: Sequence[str], model: AnimalModel) -> Convention | None:
    """The convention in which these `names` are the model's landmarks, with the paper's links between them."""
    own = {plain(mark): mark for mark in model.landmark_names}
    marks, paper = tuple(own[plain(name)] for name in names), CONVENTIONS["smalst"]
    rows = {k: marks.index(mark) for k, mark in enumerate(paper.landmarks) if mark in marks}
    skeleton = tuple((rows[a], rows[b]) for a, b in paper.skeleton if a in rows and b in rows)
    partners = {row: rows.get(paper.flip[k], row) for k, row in rows.items()}
    flip = tuple(partners.get(row, row) for row in range(len(marks)))
    return Convention(tuple(names), marks, skeleton, flip) if names else None


def _frames(top: Path) -> Iterator[tuple[Path, str, Path | None, Path | None, list[Path]]]:
    """Each labelled frame's clip, name, photo, mask and annotation files."""
    for folder, folders, _ in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        clip, inside = Path(folder), {name.casefold(): Path(folder, name) for name in folders}
        photos, masks = _files(clip, SUFFIXES), _files(inside.get("bgsub"), SUFFIXES)
        labels = defaultdict(list)
        for stem, file in _files(inside.get("annotations"), {".mat"}).items():
            labels[re.sub(r"_ferrari.*", "", stem)].append(file)
        for stem in sorted(masks.keys() | labels.keys()):
            yield clip, stem, photos.get(stem), masks.get(stem), labels[stem]


def _files(folder: Path | None, suffixes: frozenset[str] | set[str]) -> dict[str, Path]:
    files = sorted(folder.iterdir()) if folder else []
    return {file.stem.casefold(): file for file in files if file.suffix.lower() in suffixes and file.name[0] != "."}


def _individual(clip: Path) -> str:
    """Clips called ANIMAL/ANIMAL_CLIP show one animal. Any other clip shows its own."""
    return clip.parent.name if clip.name.startswith(f"{clip.parent.name}_") else f"{clip.parent.name}/{clip.name}"


def _points(reader: MatlabReader, file: Path, landmarks: Sequence[str] | None) -> dict[str, tuple[float, float, int]]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        struct = reader.read(file, "annotation")
        names = [str(name).strip() for name in np.ravel(struct["names"])]
        pixels = np.atleast_2d(np.asarray(struct["kp"], np.float64)) - 1  # MATLAB counts from 1
        seen = np.asarray(struct["invisible"], np.float64).ravel() == 0
        if pixels.shape != (len(names), 2) or len(seen) != len(names) or len(set(names)) < len(names):
            raise ValueError("it does not have one name, one x and y, and one flag for each point")
    except Exception as error:
        raise GrevyError(
            f"{file} cannot be read: {error}. It must hold the struct `annotation`, with kp, invisible and names, "
            "saved with -v7 or older."
        ) from error
    seen &= (pixels != -1).any(axis=1)
    points = {name: (x, y, 2) if ok else (0, 0, 0) for name, (x, y), ok in zip(names, pixels, seen, strict=True)}
    if landmarks is None:
        return points
    known = {plain(mark): mark for mark in landmarks}
    if unknown := [
        repr(n) for n, ok in zip(names, seen, strict=True) if ok and plain(n) not in known and n not in UNPLACED
    ]:
        raise GrevyError(f"{file} has unknown keypoints: {listing(unknown)}. Give --keypoint-map.")
    return {known[plain(name)]: point for name, point in points.items() if plain(name) in known}


def _segmentation(file: Path) -> dict[str, Any]:
    brightest = read_image(file).max(axis=-1)
    height, width = brightest.shape
    return encode_window(brightest > brightest.max() // 2, Window(0, 0, width, height), width, height)

"""The reader of users' COCO files. A fault of the whole file stops it; a fault of one entry loses only that."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from grevy.annotations.categories import choose_categories, listing, read_category
from grevy.annotations.layout import holds, load_json, local_name, photo_folder
from grevy.annotations.masks import read_runs
from grevy.annotations.records import Annotation, Category, Coco, Id, Photo, photo_problem
from grevy.annotations.shapes import box_round, read_box, read_keypoints
from grevy.errors import GrevyError
from grevy.export.keypoint_map import load_keypoint_map
from grevy.files import user_path
from grevy.images import MAX_PIXELS, read_size
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention

MAX_BYTES = 2**30

T = TypeVar("T")


class Lists(msgspec.Struct):
    """A COCO file's content, unchecked."""

    images: list[Any]
    annotations: list[Any]
    categories: list[Any]


class _Category(msgspec.Struct):
    id: Id
    name: Id | None = None
    keypoints: list[Id] | None = None
    supercategory: Any = None


class _Image(msgspec.Struct, frozen=True):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Entry(msgspec.Struct):
    id: Id
    image_id: Id
    category_id: Id
    iscrowd: bool | float | None = None
    individual_id: Id | None = None
    bbox: Any = None
    keypoints: Any = None
    segmentation: Any = None


def read_coco(
    path: str | Path,
    model: AnimalModel,
    *,
    images: str | Path | None = None,
    keypoint_map: str | Path | None = None,
    categories: Sequence[str] = (),
    labels: bool = True,
    photos: bool | None = True,
) -> Coco:
    """The animals in the COCO file at `path`, whose photos are in the folder `images` or in one of the usual places.

    Without `labels`, only boxes are read. Without `photos`, these need not exist; with None, those that do are
    checked. `categories` are names or ids.
    """
    coco = Coco(user_path(path), [])
    table = None if keypoint_map is None else load_keypoint_map(user_path(keypoint_map), model)
    return read_lists(_load(coco.path, labels), coco, model, images, table, categories, labels, photos)


def read_lists(
    file: Lists,
    coco: Coco,
    model: AnimalModel,
    images: str | Path | None,
    table: Convention | None,
    categories: Sequence[str] = (),
    labels: bool = True,
    photos: bool | None = True,
) -> Coco:
    """Fill `coco` from `file`, as `read_coco` does. Other formats come in here."""
    try:
        entries, kinds = _chosen(file, coco, model, table, categories, labels)
    except GrevyError as error:
        raise GrevyError(f"{coco.path} {error}") from error
    listed = defaultdict(list)
    for image in file.images:
        if isinstance(image, dict):
            listed[id_key(image.get("id"))].append(image)
    by_image = defaultdict(list)
    for entry in entries:
        by_image[id_key(entry.image_id)].append(entry)
    names = [name for key in by_image for image in listed[key] if isinstance(name := image.get("file_name"), str)]
    folder = _folder(coco.path, images, names, photos or (photos is None and images is not None))
    for key, group in by_image.items():
        try:
            photo = _photo(listed[key], folder, photos)
        except GrevyError as error:
            coco.problems.append(photo_problem(group[0].image_id, [entry.id for entry in group], error))
            continue
        for entry in group:
            try:
                coco.animals.append(_annotation(entry, photo, kinds[id_key(entry.category_id)], labels))
            except GrevyError as error:
                coco.problems.append(f"Annotation {entry.id!r}: {error}")
    if not coco.animals:
        causes = [*coco.notes, *coco.problems[:5]] or ["It has no annotations. Each animal needs one, with a bbox."]
        raise GrevyError("\n".join([f"{coco.path} has no animal that can be used.", *causes]))
    return coco


def _load(path: Path, labels: bool) -> Lists:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GrevyError(f"{path} is larger than {MAX_BYTES >> 30} GiB. Split it.")
        return msgspec.convert(load_json(path, labels), Lists)
    except OSError as error:
        raise GrevyError(f"{path} cannot be read: {error.strerror}. Give a COCO JSON file.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise GrevyError(
            f"{path} is not a COCO file: {error}. It must be JSON with lists of images, annotations and categories."
        ) from error


def id_key(id: Any) -> str:
    """7, 7.0 and "7" are the same id."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def _as(kind: type[T], entry: Any, what: str) -> T:
    try:
        return msgspec.convert(entry, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise GrevyError(f"{what} is not as COCO has it: {error}.") from error


def _chosen(
    file: Lists, coco: Coco, model: AnimalModel, table: Convention | None, wanted: Sequence[str], labels: bool
) -> tuple[list[_Entry], dict[str, Category]]:
    """The single animals of the chosen categories, and those categories by their ids."""
    kinds: dict[str, _Category] = {}
    for kind in _as(list[_Category], file.categories, "has a list of categories that"):
        if kinds.setdefault(id_key(kind.id), kind) != kind:
            raise GrevyError(f"has two categories with the id {kind.id!r}. Give each its own.")
    entries = []
    for number, raw in enumerate(file.annotations, 1):
        try:
            entry = _as(_Entry, raw, "it")
            if id_key(entry.category_id) not in kinds:
                raise GrevyError(f"no category has its category_id, {entry.category_id!r}.")
            entries.append(entry)
        except GrevyError as error:
            name = repr(raw["id"]) if isinstance(raw, dict) and "id" in raw else f"number {number} of the list"
            coco.problems.append(f"Annotation {name}: {error}")
    counts = Counter(id_key(entry.category_id) for entry in entries)
    names = {key: str(kinds[key].name or key) for key, _ in counts.most_common()}
    groups = {key: str(kinds[key].supercategory or "") for key in names}
    chosen = choose_categories(names, wanted, model, groups) if entries else set()
    if others := [f"{name!r} ({counts[key]:,})" for key, name in names.items() if key not in chosen]:
        used = [f"{name!r} ({counts[key]:,})" for key, name in names.items() if key in chosen]
        coco.notes.append(f"Using {listing(used)}. Skipped {listing(others)}. --category chooses.")
    categories, faults = {}, {}
    for key, kind in ((key, kinds[key]) for key in names if key in chosen):
        try:
            category = read_category(kind.id, names[key], [str(name) for name in kind.keypoints or ()], model, table)
        except GrevyError as error:
            faults[key] = error
            continue
        categories[key] = category
        columns = category.columns
        if left_out := [repr(name) for k, name in enumerate(category.names) if k not in columns]:
            coco.notes.append(f"The keypoint map lacks {listing(left_out)} of {names[key]!r}, which stay unlabelled.")
    for key, fault in faults.items():
        if not (categories or labels):
            raise fault
        # Those that have a mask and no keypoints can do without the names.
        lost = [entry for entry in entries if id_key(entry.category_id) == key and not (labels and _only_mask(entry))]
        if lost:
            ids = listing([repr(entry.id) for entry in lost])
            coco.problems.append(f"Annotation{'s' * (len(lost) > 1)} {ids}: {coco.path.name} {fault}")
        if labels:
            categories[key] = Category(kinds[key].id, names[key])
            entries = [entry for entry in entries if id_key(entry.category_id) != key or _only_mask(entry)]
    return _single([entry for entry in entries if id_key(entry.category_id) in categories], coco), categories


def _only_mask(entry: _Entry) -> bool:
    points = entry.keypoints
    return bool(entry.segmentation) and (points is None or (isinstance(points, list) and not any(points)))


def _single(entries: list[_Entry], coco: Coco) -> list[_Entry]:
    """Without crowds, and without those whose id is taken."""
    if crowds := [repr(entry.id) for entry in entries if entry.iscrowd]:
        coco.notes.append(f"Skipped crowds: annotation{'s' * (len(crowds) > 1)} {listing(crowds)}.")
    kept: dict[str, _Entry] = {}
    for entry in (entry for entry in entries if not entry.iscrowd):
        if kept.setdefault(id_key(entry.id), entry) is not entry:
            coco.problems.append(
                f"Annotation {entry.id!r} of image {entry.image_id!r}: an earlier one has that id. Give each its own."
            )
    return list(kept.values())


def _folder(path: Path, images: str | Path | None, file_names: list[str], needed: bool) -> Path:
    if path.is_dir():
        return path
    names = [local_name(name) for name in file_names]
    if images is None:
        folder = photo_folder(path.absolute(), names)
    else:
        folder = user_path(images) if any(holds(user_path(images), name) for name in names) else None
    if folder is None and names and needed:
        raise GrevyError(
            f"None of the photos that {path} lists, such as {file_names[0]!r}, is in {images or 'or beside its folder'}"
            ". Give --images the folder that those names start from."
        )
    return folder or path.parent


def _photo(entries: list[Any], folder: Path, needed: bool | None) -> Photo:
    alike = {_as(_Image, entry, "its entry") for entry in entries}
    if len(alike) != 1:
        raise GrevyError("several images have that id. Give each its own." if alike else "no image has that id.")
    (image,) = alike
    name, stated = local_name(image.file_name), (image.width, image.height) if image.width and image.height else None
    path = folder / name
    if not (holds(folder, name) if needed is None else needed):
        if stated and not (min(stated) > 0 and stated[0] * stated[1] <= MAX_PIXELS):
            raise GrevyError(f"a photo cannot be {stated[0]} × {stated[1]} pixels.")
        return Photo(image.id, image.file_name, path, stated)
    if not holds(folder, name):
        raise GrevyError(f"there is no file {path}. Put it there, or give --images.")
    size, turned = read_size(path)
    if stated not in (None, size):
        remedy = "Use the photo that was labelled."
        if turned and stated == size[::-1]:
            remedy = (
                "The file describes the photo before its EXIF tag turns it. If the labels belong to the upright photo, "
                "swap width and height in the file; if not, remove the tag from the photo."
            )
        raise GrevyError(f"{path} is {size[0]} × {size[1]} pixels, not {image.width} × {image.height}. {remedy}")
    return Photo(image.id, image.file_name, path, size)


def _annotation(entry: _Entry, photo: Photo, category: Category, labels: bool) -> Annotation:
    box, runs, keypoints = entry.bbox, None, None
    if labels:
        runs, keypoints = read_runs(entry.segmentation, photo.size), read_keypoints(entry.keypoints, category)
    if box in (None, [], [0, 0, 0, 0]):
        if runs is not None:
            box = runs.box()
        elif keypoints is not None:
            box = np.maximum(box_round(keypoints), [-np.inf, -np.inf, 2, 2])  # a lone point is no fault of the box
        else:
            raise GrevyError(f"it has no bbox{', segmentation or keypoints' * labels}.")
    return Annotation(entry.id, photo, category, read_box(box, photo.size), keypoints, runs, entry.individual_id)

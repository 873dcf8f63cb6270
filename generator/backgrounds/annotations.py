"""What a COCO annotation file says about its photos: where they are, what they show and their licences."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
from pycocotools.coco import COCO

from generator.backgrounds.cache import Stamp, recall, remember, stamp
from grevy.annotations.layout import load_json, local_name
from grevy.errors import GrevyError

_Id = int | str


class _Image(TypedDict):
    id: _Id
    file_name: str
    license: NotRequired[_Id | None]
    flickr_url: NotRequired[str | None]
    coco_url: NotRequired[str | None]


class _Annotation(TypedDict):
    id: _Id
    image_id: _Id
    category_id: _Id


class _Category(TypedDict):
    id: _Id
    name: str


class _Licence(TypedDict):
    id: _Id
    name: NotRequired[str | None]
    url: NotRequired[str | None]


class _Dataset(TypedDict):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    licenses: NotRequired[list[_Licence] | None]


class Listed(msgspec.Struct, array_like=True, gc=False):
    """A photo that an annotation file lists."""

    file_name: str
    licence: str
    """The id of its licence."""
    source: str

    @property
    def path(self) -> str:
        """`file_name` as the file system takes it, whatever the locale."""
        return local_name(self.file_name)


class Annotations(msgspec.Struct):
    """The little that backgrounds need from an annotation file, which may be hundreds of megabytes."""

    stamp: Stamp
    photos: list[Listed]
    showing: dict[str, list[int]]
    """Each class's name, in lower case, to the indices of the photos that show it, alone or in a crowd."""
    licences: dict[str, str]
    """Each licence's id to its URL, or else its name."""


def read_annotations(file: Path) -> Annotations:
    try:
        now = stamp(file)
        annotations = recall(file, Annotations)
        if annotations is None or annotations.stamp != now:
            dataset = load_json(file, outlines=False)
            annotations = _digest(msgspec.convert(dataset, _Dataset, strict=False), now)
            remember(file, annotations)
    except OSError as error:
        raise GrevyError(f"{file} cannot be read: {error.strerror}. Check its permissions.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise GrevyError(
            f"{file} is not a COCO instances file: {error}. "
            "Give --backgrounds a sound one, such as instances_val2017.json, or a folder of photos."
        ) from error
    return annotations


def _digest(dataset: _Dataset, now: Stamp) -> Annotations:
    coco: Any = COCO()
    coco.dataset = dataset
    with redirect_stdout(io.StringIO()):
        coco.createIndex()
    images = dataset["images"]
    # An id that matches nothing would let a photo of the animal through unnoticed.
    for field, used, known in ("image_id", coco.imgToAnns, coco.imgs), ("category_id", coco.catToImgs, coco.cats):
        if strays := [key for key in used if key not in known and str(key) in map(str, known)]:
            raise ValueError(f"the {field} {strays[0]!r} is written both as text and as a number")
    showing: dict[str, list[int]] = {}
    for category in dataset["categories"]:
        ids = set(coco.catToImgs[category["id"]])
        indices = showing.setdefault(category["name"].strip().casefold(), [])
        indices += [index for index, image in enumerate(images) if image["id"] in ids]
    photos = [
        Listed(
            image["file_name"].replace("\\", "/"),
            str(image.get("license")),
            image.get("flickr_url") or image.get("coco_url") or "",
        )
        for image in images
    ]
    licences = {
        str(entry["id"]): entry.get("url") or entry.get("name") or "" for entry in dataset.get("licenses") or []
    }
    return Annotations(now, photos, showing, licences)


def licence_names(licences: dict[str, str]) -> dict[str, str]:
    """Each licence's id to its short name, such as "by-sa" for Creative Commons, or else to the id itself."""
    short = {key: re.search(r"creativecommons\.org/\w+/([a-z-]+)", url) for key, url in licences.items()}
    return {key: match[1] if match else key for key, match in short.items()}

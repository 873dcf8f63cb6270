"""COCO files on disk: their text, and the folder of their photos."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def load_json(file: Path, outlines: bool) -> Any:
    """The file's content, with or without its segmentations, which take gigabytes for COCO's training set."""
    # Unlike msgspec, json takes a BOM, UTF-16, and the NaN that Python itself writes.
    return json.loads(file.read_bytes(), object_hook=None if outlines else _without_outline)


def _without_outline(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)
    return entry


def local_name(file_name: str) -> str:
    """A `file_name` as the file system takes it, whatever the locale and the system that wrote it."""
    name = re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", file_name)  # the other surrogates stand for bytes
    return os.fsdecode(name.replace("\\", "/").encode(errors="surrogateescape"))


def split_folders(file: Path) -> list[Path]:
    """Where COCO's layout puts the photos of `annotations/instances_SPLIT.json`."""
    root, split = file.parent.parent, re.sub(r"^(instances|\w*keypoints)_", "", file.stem)
    return [root / split, root / "images" / split]


def photo_folder(file: Path, names: Sequence[str]) -> Path | None:
    """The folder that the file's `names` are relative to: of the usual places, the one that holds the most of them."""
    here, above = file.parent, file.parent.parent
    places = [here, *split_folders(file), here / "images", above / "images", above, above.parent]
    for step in (max(1, len(names) // 50), 1):  # a few names settle it, unless most photos are missing
        counts = [sum(holds(place, name) for name in names[::step]) if place.is_dir() else 0 for place in places]
        if any(counts):
            return places[counts.index(max(counts))]
    return None


def holds(folder: Path, name: str) -> bool:
    """Whether there is such a file. A name that no file can have is no error."""
    return os.path.isfile(folder / name)  # noqa: PTH113

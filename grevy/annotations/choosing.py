"""Which built-in model a file of labels is meant for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from grevy.annotations.aves import aves_files
from grevy.annotations.categories import EVERY, plain, read_category, species_named
from grevy.annotations.layout import load_json
from grevy.annotations.reader import MAX_BYTES, id_key
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.storage import BUILT_IN_SPECIES, built_in_model, chosen_model


class _Category(msgspec.Struct):
    id: Any = None
    name: Any = ""
    supercategory: Any = ""
    keypoints: list[Any] | None = None


class _Entry(msgspec.Struct):
    category_id: Any = None


class _Outline(msgspec.Struct):
    categories: list[_Category]
    annotations: list[_Entry]


def model_for_labels(
    path: Path, file: Path | None, species: str | None, wanted: Sequence[str], usual: str = "zebra"
) -> AnimalModel:
    """That of --model or --species. Without either, a built-in one that the labels' `wanted` categories are named
    after, or else that knows their keypoints, or else that of the `usual` species, which also settles a tie."""
    if file is not None or species is not None:
        return chosen_model(file, species)
    if aves_files(path := user_path(path)):
        return built_in_model("bird")
    used = _used_categories(path)
    if wanted and tuple(wanted) != EVERY:
        used = [one for one in used if {plain(str(one.name)), id_key(one.id)} & set(map(plain, wanted))]
    for suits in (_named, _labelled):
        for model in map(built_in_model, (usual, *BUILT_IN_SPECIES) if used else ()):
            if any(suits(one, model) for one in used):
                return model
    return built_in_model(usual)


def _named(category: _Category, model: AnimalModel) -> bool:
    return any(species_named(str(name), model) for name in (category.name, category.supercategory) if name)


def _labelled(category: _Category, model: AnimalModel) -> bool:
    with suppress(GrevyError):
        return bool(read_category(0, "", list(map(str, category.keypoints or ())), model, None).names)
    return False


def _used_categories(path: Path) -> list[_Category]:
    """None, unless it is a sound COCO file. Its reader says what is wrong with any other."""
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            try:
                outline = msgspec.json.decode(path.read_bytes(), type=_Outline)  # far quicker, but strict
            except msgspec.DecodeError:
                outline = msgspec.convert(load_json(path, False), _Outline)
            ids = {id_key(entry.category_id) for entry in outline.annotations}
            return [one for one in outline.categories if id_key(one.id) in ids]
    return []

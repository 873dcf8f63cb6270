"""Which of a file's categories to use, and what their keypoints' names mean."""

import re
from collections.abc import Mapping, Sequence

from grevy.annotations.records import Category, Id
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, conventions_of

SHOWN_NAMES = 12
EVERY = ("*",)
"""Wants all categories."""


def plain(name: str) -> str:
    """A name without its letter case and separators."""
    return re.sub(r"[\W_]+", "", name.casefold())


def listing(names: Sequence[str]) -> str:
    """The first few of `names`, for a message."""
    rest = len(names) - SHOWN_NAMES
    return ", ".join(names[:SHOWN_NAMES]) + f" and {rest:,} more" * (rest > 0)


def choose_categories(
    names: Mapping[str, str], wanted: Sequence[str], model: AnimalModel, groups: Mapping[str, str]
) -> set[str]:
    """Of the ids in `names`, those that are `wanted`; or else the only one, or those of the model's species by their
    names or, failing that, by their supercategories in `groups`."""
    if tuple(wanted) == EVERY:
        return set(names)
    choices = f"Choose with --category from: {listing([repr(name) for name in names.values()])}."
    chosen: set[str] = set()
    for word in wanted:
        found = {key for key, name in names.items() if plain(name) == plain(word)} or {word} & names.keys()
        if not found:
            raise GrevyError(f"has no annotation of the category {word!r}. {choices}")
        chosen |= found
    if wanted or len(names) == 1:
        return chosen or set(names)
    chosen = {key for key, name in names.items() if species_named(name, model)}
    chosen = chosen or {key for key, name in groups.items() if name and species_named(name, model)}
    if not chosen:
        raise GrevyError(f"has several categories, and none is called {' or '.join(model.species)}. {choices}")
    return chosen


def species_named(category: str, model: AnimalModel) -> str | None:
    """The one of the model's species that a category is named after, if any."""
    last = plain(re.split(r"[\W_]+", category.strip())[-1])  # a plains zebra is one, and a zebra finch is not
    words = {plain(category), last, last.removesuffix("s")}
    named = [key for key, kind in model.species.items() if words & {plain(key), plain(kind.coco_class or key)}]
    return min(named, key=lambda key: (key != category, plain(key) != plain(category)), default=None)


def read_category(id: Id, name: str, names: Sequence[str], model: AnimalModel, table: Convention | None) -> Category:
    """A category whose keypoints have those `names`, in a built-in convention or in the user's `table`."""
    if not names:
        return Category(id, name, table, table.names if table else ())
    keys = [plain(word) for word in names]
    if len(set(keys)) < len(keys):
        twice = next(word for word, key in zip(names, keys, strict=True) if keys.count(key) > 1)
        raise GrevyError(f"lists the keypoint {twice!r} twice in the category {name!r}. Give each its own name.")
    convention = _subset(table, names) if table else _built_in(name, names, model)
    if not convention.names:
        raise GrevyError(f"has none of the keypoint map's names in the category {name!r}, only {listing(names)}.")
    return Category(id, name, convention, tuple(names))


def _built_in(category: str, names: Sequence[str], model: AnimalModel) -> Convention:
    known = conventions_of(model)
    subsets = {key: _subset(convention, names) for key, convention in known.items()}
    whole = {key: subset for key, subset in subsets.items() if len(subset.names) == len(names)}
    example = "noseTip" if "noseTip" in model.landmark_names else model.landmark_names[0]
    remedy = f'Give --keypoint-map a TOML file with, under [keypoints], lines such as nose = "{example}".'
    if not whole:
        nearest = max(subsets, key=lambda key: len(subsets[key].names), default=None)
        unknown = [repr(name) for name in names if nearest is None or name not in subsets[nearest].names]
        beside = f", beside those of {nearest}" * (len(unknown) < len(names))
        raise GrevyError(f"has unknown keypoints in the category {category!r}{beside}: {listing(unknown)}. {remedy}")
    # "leftEar" is the ear's tip in one convention, and "left_ear" its base in another.
    spelt = {key: subset for key, subset in whole.items() if set(names) <= set(known[key].names)} or whole
    if len({subset.landmarks for subset in spelt.values()}) > 1:
        raise GrevyError(
            f"has keypoints in the category {category!r} that are different places in {' and '.join(spelt)}. {remedy}"
        )
    return next(iter(spelt.values()))


def _subset(convention: Convention, names: Sequence[str]) -> Convention:
    """Those of `names` that the convention has, in their own order. A point whose partner is absent is its own."""
    rows = {plain(name): k for k, name in enumerate(convention.names)}
    kept = {rows[plain(name)]: name for name in names if plain(name) in rows}
    new = {old: k for k, old in enumerate(kept)}
    return Convention(
        tuple(kept.values()),
        tuple(convention.landmarks[old] for old in kept),
        tuple((new[a], new[b]) for a, b in convention.skeleton if a in new and b in new),
        tuple(new.get(convention.flip[old], k) for old, k in new.items()),
    )

"""Which of the first model's kinds lends its coats and habits to each captured species."""

from collections.abc import Mapping, Sequence

import numpy as np

from grevy.annotations.categories import plain
from grevy.errors import GrevyError
from grevy.metrics import aligned_error
from grevy.model.animal import AnimalModel, Kind


def chosen_kinds(pairs: Sequence[str], species: Sequence[str], model: AnimalModel) -> dict[str, Kind]:
    """From the `pairs` of --like. A part of a name will do, if only one of the `species` has it."""
    kinds = {kind.name: kind for kind in model.kinds}
    chosen: dict[str, Kind] = {}
    for pair in pairs:
        word, _, like = pair.rpartition("=")
        if not plain(word):
            raise GrevyError(f"--like cannot be {pair!r}. Give SPECIES=KIND, such as {species[0]}={next(iter(kinds))}.")
        name, kind = _one(word, species, "species"), kinds[_one(like, list(kinds), "kinds")]
        if chosen.setdefault(name, kind) is not kind:
            raise GrevyError(f"--like gives {name!r} two kinds. Keep one.")
    return chosen


def nearest_kind(model: AnimalModel, change: np.ndarray) -> Kind:
    """The one whose mean shape is most like that (V, 3) `change` of the template, whatever its size."""
    rest = model.template + change
    return min(model.kinds, key=lambda kind: aligned_error(model.shaped(np.array(kind.betas_mean)).vertices, rest))


def likeness_lines(likes: Mapping[str, Kind], model: AnimalModel) -> list[str]:
    """The species under each kind, unless the model leaves no choice."""
    names = dict.fromkeys(kind.name for kind in model.kinds)
    groups = {name: [species for species, kind in likes.items() if kind.name == name] for name in names}
    lines = [f"  {name}: {', '.join(species)}" for name, species in groups.items() if species]
    return ["Their coats and habits, which --like SPECIES=KIND changes:", *lines] if len(names) > 1 else []


def _one(word: str, names: Sequence[str], what: str) -> str:
    found = [name for name in names if name == word] or [name for name in names if plain(name) == plain(word)]
    found = found or [name for name in names if plain(word) and plain(word) in plain(name)]
    if len(found) != 1:
        raise GrevyError(
            f"In --like, {word!r} names {'several' if found else 'none'} of the {what}. Choose from: "
            f"{', '.join(found or names)}."
        )
    return found[0]

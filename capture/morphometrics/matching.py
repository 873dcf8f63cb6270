"""Which tip each row of traits belongs to."""

import difflib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from capture.morphometrics.options import Options
from capture.morphometrics.text import SHOWN, listed, name_key, read_rows
from capture.morphometrics.traits import Traits
from capture.morphometrics.tree import Tree
from grevy.errors import GrevyError

FEWEST_SPECIES = 4


def matched(traits: Traits, tree: Tree, options: Options, notes: list[str]) -> Traits:
    """With each species called as its tip is. What is left out is added to `notes`."""
    tips = {name_key(name): name for name in tree.names}
    keys = [name_key(name) for name in traits.species]
    species = dict(zip(keys, traits.species, strict=True))
    if pooled := sorted({name for key, name in zip(keys, traits.species, strict=True) if name != species[key]}):
        notes.append(f"Other spellings of a species' name were pooled with it: {listed(pooled)}.")
    found = {key: tips[key] for key in species if key in tips}
    if options.names:
        found |= _synonyms(options.names, species, tips)
    if not found:
        remedy = f"No row of {options.names} has one of each." if options.names else "Pair them in a --names table."
        raise GrevyError(
            f"No tip of {options.tree} matches a species in {options.table}. The tips are {listed(tree.names, 3)}; "
            f"the species are {listed(species.values(), 3)}. {remedy}"
        )
    owners: dict[str, str] = {}
    for key, tip in found.items():
        if owners.setdefault(tip, key) != key:
            both = listed([species[owners[tip]], species[key]])
            raise GrevyError(f"{options.names} gives two species, {both}, the tip {tip!r}. Give each its own.")
    if lost := [name for key, name in species.items() if key not in found]:
        if not options.skip_unmatched:
            spare = [key for key, name in tips.items() if name not in owners]
            near = ((name, difflib.get_close_matches(name_key(name), spare, 1, 0.8)) for name in lost[:SHOWN])
            hints = "".join(f" Is {name!r} the tip {tips[close[0]]!r}?" for name, close in near if close)
            raise GrevyError(
                f"{options.tree} has no tip for {len(lost):,} of the {len(species):,} species in {options.table}: "
                f"{listed(lost)}.{hints} Pair them in a --names table, or add --skip-unmatched."
            )
        notes.append(f"Species that have no tip were left out: {listed(lost)}.")
    renamed = replace(traits, species=[found.get(key, "") for key in keys])
    return renamed.rows(np.flatnonzero([key in found for key in keys]))


def tree_of(traits: Traits, whole: Tree, options: Options, notes: list[str]) -> Tree:
    """The part of the `whole` that these species span, if signal can be measured on it."""
    species = set(traits.species)
    if len(species) < FEWEST_SPECIES:
        raise GrevyError(
            f"Too few species have both traits in {options.table} and a tip in {options.tree}: {len(species)}. "
            f"At least {FEWEST_SPECIES} are needed."
        )
    if extra := [name for name in whole.names if name not in species]:
        notes.append(f"Tips that match no species with traits were pruned: {listed(extra)}.")
    tree = whole.pruned(np.array([name in species for name in whole.names]))
    if cause := unfit(tree):
        raise GrevyError(f"{options.tree} {cause}")
    if (whole.parents == 0).sum() == 3 and np.ptp(heights := whole.heights[whole.tips]) > 0.01 * heights.max():
        notes.append("The tree may be unrooted: three branches meet at its base. Lambda depends on where the root is.")
    return tree


def unfit(tree: Tree) -> str:
    """Why lambda cannot be estimated on it, or nothing."""
    if names := tree.coinciding():
        ends = " and ".join([*map(repr, names), "the root"][:2])
        return f"has no distance between {ends}, so they could not differ. Lengthen a branch, or remove a species."
    if not tree.heights[tree.ancestors].any():
        return "is a star: no two of these species share a branch, so lambda has no meaning. Give a resolved tree."
    return ""


def _synonyms(path: Path, species: dict[str, str], tips: dict[str, str]) -> dict[str, str]:
    """Any column may hold either name, so a header or a column of remarks does no harm."""
    found: dict[str, set[str]] = defaultdict(set)
    for _, row in read_rows(path):
        keys = set(map(name_key, row))
        for key in sorted(keys & species.keys()):
            found[key] |= {tips[other] for other in (keys - {key}) & tips.keys()}
    for key, named in found.items():
        if len(named) > 1:
            raise GrevyError(f"{path} gives {species[key]!r} several tips: {listed(sorted(named))}. Keep one.")
    return {key: named.pop() for key, named in found.items() if named}

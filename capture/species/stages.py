"""From the labels of one species' animals to its shape and theirs, stage by stage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from capture.species.commands import Settings
from capture.species.directions import Directions
from capture.species.modes import species_modes
from capture.species.population import Animals, Population
from capture.species.record import FEWEST, Record, scores_of
from grevy.errors import GrevyError
from grevy.fitting.energy import Level
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import FINE, MIDDLE, Fitter
from grevy.fitting.result import LEAST_PCK, Fit

LOOSE = MIDDLE._replace(point_noise=0.018, point_softness=0.2, outline_weight=7000, outline_softness=0.1)
"""For a shape that is not yet the species'."""
CLOSE = FINE._replace(point_noise=0.015, outline_weight=20_000, patch=0.025)
WARY = 1.6
"""Keypoints count as so many times noisier for the common shape. Their labels have biases, which many photos do not
average out."""
SIDE_PULL, FIRM_SIDE_PULL = 25, 80
"""A slanting view can give an animal any length. So without a pull towards side views, all animals turn half away, and
the species grows as much too long. It is firm while the proportions are first found."""
WORTH = 12
"""For the mean, any number of animals counts as this many at most. Their errors are not independent: feathers and
labels stray from the model in the same way in every photo."""
OWN_SCALE = 0.1
"""How much individuals differ in the length of a scaled part, as a share of it."""
LEEWAYS = (0.35, 0.2, 0.1)
"""How much they may differ in any other way while their main directions are being found, as a share of how much
species do."""
OWN_SPREAD = 1.5
"""Likewise along those directions."""
LEAST_IOU, IOU_GAP = 0.5, 0.15
"""An alignment fails below that overlap, or so far below its species' median."""


class Stage(NamedTuple):
    """Where N animals stand after one of the `STAGES`."""

    fits: list[Fit]
    """They have the same offsets, and their betas are amounts of the `directions`."""
    directions: np.ndarray
    scores: np.ndarray
    """(N, 3) as `scores_of` gives them."""
    rows: list[int]
    """The animals that the common shape was found from."""


def capture_record(fitter: Fitter, model: Directions, evidences: Sequence[Evidence], settings: Settings) -> Record:
    """The outcome of all `stages`."""
    found = list(stages(fitter, model, evidences, settings))
    aligned = np.isin(range(len(evidences)), found[-1].rows)
    return Record.of(found[-1].fits, found[-1].directions, aligned, np.array([stage.scores for stage in found]))


def stages(fitter: Fitter, model: Directions, evidences: Sequence[Evidence], settings: Settings) -> Iterator[Stage]:
    """Each of the `STAGES`, from checked `evidences`."""

    def stage() -> Stage:
        fits = population.settled(animals).fits(animals, LOOSE)
        return Stage(fits, population.own, np.array(list(map(scores_of, fits, evidences))), rows)

    evidences, rows = [one.tightened(fitter.model) for one in evidences], list(range(len(evidences)))
    population = Population(fitter, model.ranges, model.centre, model.bones[:0], model.bones, SIDE_PULL)
    animals = population.search(evidences, [fitter.target_of(evidence) for evidence in evidences])
    animals = population.solve(animals, LOOSE, 8)[0]
    yield stage()

    population = _with_more(population.accustomed(animals), model.bones, model.scales)
    population = replace(population, side_pull=FIRM_SIDE_PULL)
    animals = _together(population, animals, rows, LOOSE, 10)
    yield stage()

    lengths = 1 + animals.values["common"][0, len(model.bones) :].numpy()
    own_scales = OWN_SCALE * lengths.clip(0.2)[:, None, None] * model.scales
    population = replace(population.accustomed(animals), own=np.concatenate([population.own, own_scales]))
    animals = _together(population, animals, rows, LOOSE, 4)
    yield (scaled := stage())

    # A poor fit may be the template's fault. So which alignments have failed is settled with a first shape.
    rows = likely if 2 * len(likely := _aligned(scaled.scores)) > len(rows) else rows
    shapes = _shapes(model, population, animals, settings.freedom)
    population = _with_more(population.accustomed(animals.only(rows)), shapes)
    animals = _together(population, animals, rows, LOOSE, 6)
    animals = _searched_again(population := replace(population, side_pull=SIDE_PULL), animals)
    if len(rows := _aligned(stage().scores)) < FEWEST:
        raise GrevyError(
            f"the model could be aligned with only {len(rows)} of its {len(evidences)} animals, and {FEWEST} are "
            "needed. `grevy fit` shows why."
        )
    # A second warp acts on the shape that the first has made. One alone would have to flatten a part to shrink it much.
    shapes = _shapes(model, population, animals, settings.freedom)
    population = _with_more(population.settled(animals).accustomed(animals.only(rows)), shapes)
    animals = _together(population, animals.having(common=animals.values["common"][:, :0]), rows, CLOSE, 8)
    yield stage()

    population, animals = _with_directions(
        population, animals, rows, shapes, min(settings.directions, len(rows) // FEWEST)
    )
    population = population.settled(animals)
    animals = population.solve(animals, CLOSE, 8)[0]
    yield stage()


def _shapes(model: Directions, population: Population, animals: Animals, freedom: float) -> np.ndarray:
    """All ways in which the shape that the `animals` have so far may change further. It does so twice, so the
    model's own shapes have half their variance each time."""
    modes = freedom * species_modes(population.plain.model, population.mean(animals))
    return min(1, WORTH / len(animals.targets)) ** 0.5 * np.concatenate([model.shapes / 2**0.5, modes])


def _with_more(population: Population, *common: np.ndarray) -> Population:
    return replace(population, common=np.concatenate([population.common, *common]))


def _together(population: Population, animals: Animals, rows: list[int], level: Level, steps: int) -> Animals:
    """Those `rows` find the common shape. Then each animal is fitted to it alone, since a step that suits their sum
    need not suit each."""
    found = population.solve(animals.only(rows), level._replace(point_noise=WARY * level.point_noise), steps)[0].values
    values = population.padded(animals)
    for name, value in values.items():
        value[rows] = found[name]
    common = found["common"][:1].repeat(len(animals.targets), 1)
    animals = animals._replace(values=values).having(common=common)
    return population.settled(animals).solve(animals, level, 3)[0].having(common=common)


def _searched_again(population: Population, animals: Animals) -> Animals:
    """A shape that is unlike the species' may have led an animal into the wrong pose."""
    alone = population.settled(animals)
    old, before = alone.solve(animals, LOOSE, 0)
    new, after = alone.solve(alone.search(animals.evidences, animals.targets), LOOSE, 4)
    better = (after < before)[:, None]
    names = ("posture", "own", "camera")
    return animals.having(**{name: torch.where(better, new.values[name], old.values[name]) for name in names})


def _aligned(scores: np.ndarray) -> list[int]:
    """The rows whose alignment has not failed."""
    _, near, overlap = scores.T
    known = overlap[~np.isnan(overlap)]
    least = max(LEAST_IOU, np.median(known) - IOU_GAP) if len(known) else 0
    return np.flatnonzero(~(near < LEAST_PCK) & ~(overlap < least)).tolist()


def _with_directions(
    population: Population, animals: Animals, rows: list[int], shapes: np.ndarray, count: int
) -> tuple[Population, Animals]:
    """With the `count` blends of the `shapes` in which those `rows` differ most, as further own directions.

    It is a PCA of what each photo shows only a part of: each round fits the animals with the directions so far and
    less leeway beyond them, and takes the main axes of their departures.
    """
    alone, some, known = population.settled(animals), animals.only(rows), len(population.own)
    blends = np.zeros((0, len(shapes)), np.float32)
    for leeway in LEEWAYS:
        ways = np.concatenate([blends, leeway * np.eye(len(shapes), dtype=np.float32)])
        some = replace(alone, own=np.concatenate([alone.own, np.tensordot(ways, shapes, 1)])).solve(some, CLOSE, 3)[0]
        own = some.values["own"]
        amounts, spreads, axes = np.linalg.svd(own[:, known:].numpy() @ ways, full_matrices=False)
        blends, amounts = OWN_SPREAD * axes[:count], amounts[:, :count] * spreads[:count] / OWN_SPREAD
        some = some.having(own=torch.cat([own[:, :known], torch.from_numpy(amounts)], 1))
    population = replace(population, own=np.concatenate([population.own, np.tensordot(blends, shapes, 1)]))
    values = population.padded(animals)
    for name in ("posture", "own", "camera"):
        values[name][rows] = some.values[name]
    return population, animals._replace(values=values)

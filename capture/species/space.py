"""The shape space over captured species, as a model; and each individual's traits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture.species.record import Record
from grevy.fitting.result import Fit
from grevy.metrics import aligned
from grevy.model.animal import AnimalModel, Kind, Species
from grevy.model.own_priors import with_prior
from grevy.model.roles import shape_roles
from pose_priors import PosePrior

MOST_BETWEEN, MOST_WITHIN, MOST_TRAITS = 48, 12, 256


class Space(NamedTuple):
    """A new model, and where the captured animals lie in it."""

    model: AnimalModel
    centre: np.ndarray
    """(V, 3) the mean of the species, as a change to the first model's template."""
    shift: np.ndarray
    """(3,) what then stands it on the ground."""
    betas: dict[str, np.ndarray]
    """(N, B) for each species."""

    def moved_in(self, fit: Fit, species: str, row: int) -> Fit:
        """`Record.fit`, of the new model. What its betas leave over stays in the offsets."""
        betas = self.betas[species][row]
        offsets = fit.offsets - self.centre - np.tensordot(betas, self.model.shape_dirs, 1)
        return replace(fit, model=self.model, betas=betas, offsets=offsets, translation=fit.translation - self.shift)


def shape_space(
    model: AnimalModel, prior: PosePrior, records: Mapping[str, Record], likes: Mapping[str, Kind]
) -> Space:
    """Its directions are the principal components of the species' means; the `model`'s bones and part scales; and the
    principal components of what else individuals differ in. It holds the pose `prior`.

    Each species has the coat recipe and the habits of the `model`'s kind that `likes` gives it.
    """
    means = np.array([record.mean.ravel() for record in records.values()])
    centre, roles = means.mean(axis=0), shape_roles(model)
    between, places = components(means - centre, MOST_BETWEEN)
    kept = roles.bones + roles.scales
    named = model.shape_dirs[kept].reshape(len(kept), len(centre))
    departures = np.concatenate([record.departures() for record in records.values()]).reshape(-1, len(centre))
    amounts = departures @ np.linalg.pinv(named, 1e-4)
    departures -= amounts @ named
    within = components(departures[np.concatenate([record.aligned for record in records.values()])], MOST_WITHIN)[0]
    amounts = np.hstack([amounts, departures @ np.linalg.pinv(within, 1e-6)])

    own = np.split(amounts, np.cumsum([len(record.aligned) for record in records.values()])[:-1])
    betas, kinds = {}, []
    habits: dict[str, Mapping[str, float]] = {}
    for (name, record), place, rows in zip(records.items(), places, own, strict=True):
        betas[name] = np.hstack([np.tile(place, (len(rows), 1)), rows]).astype(np.float32)
        mean, spread = np.pad(place, (0, rows.shape[1])), np.pad(rows[record.aligned].std(axis=0), (len(place), 0))
        like = likes[name]
        habits |= {name: prior.habits[like.name]} if like.name in prior.habits else {}
        kinds.append(Kind(name, 1.0, tuple(mean.tolist()), tuple(spread.tolist()), like.coat))
    classes = {one.coco_class for one in model.species.values()}
    coco_class = classes.pop() if len(classes) == 1 else ""
    group = coco_class or model.name
    while group in records:
        group += "_all"
    species = {group: Species(coco_class, tuple(kinds))} | {kind.name: Species(coco_class, (kind,)) for kind in kinds}

    rest = model.shaped(np.zeros(len(model.shape_dirs)), centre := centre.reshape(-1, 3))
    soles = rest.vertices[model.contacts.ravel()] if model.contacts.size else rest.vertices
    shift = np.array([0, 0, -soles[:, 2].min()], np.float32)
    names = [f"species_{k + 1}" for k in range(len(between))] + [model.shape_names[number] for number in kept]
    made = replace(
        model,
        name=f"{model.name}_species",
        template=rest.vertices + shift,
        joints=rest.joints + shift,
        shape_names=(*names, *(f"individual_{k + 1}" for k in range(len(within)))),
        shape_dirs=np.concatenate([between, named, within]).reshape(-1, *centre.shape).astype(np.float32),
        species=species,
    )
    return Space(with_prior(made, replace(prior, habits=habits)), centre, shift, betas)


def traits(model: AnimalModel, records: Mapping[str, Record]) -> np.ndarray:
    """(n, T) the aligned animals' coefficients in a PCA of their shapes at rest, once those are turned, scaled and
    moved onto their mean. The distance between two rows is the root mean square of that between their vertices, in
    lengths of the model."""
    rests = np.concatenate([model.template + one.mean + one.departures()[one.aligned] for one in records.values()])
    mean = rests.mean(axis=0)
    for rest in rests:
        rest[:] = aligned(rest, mean) / (model.length * len(mean) ** 0.5)
    axes, places = components((rests - rests.mean(axis=0)).reshape(len(rests), -1), MOST_TRAITS)
    return places * np.linalg.norm(axes, axis=1)


def components(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to the `most` (K, X) principal axes of (N, X) centred `rows`, each as long as the rows' standard deviation
    along it, and the rows' (N, K) amounts of them. The farthest row along each is on its positive side."""
    variances, amounts = np.linalg.eigh((precise := rows.astype(np.float64)) @ precise.T)
    amounts = amounts[:, variances > max(1e-9 * variances[-1], 1e-16)][:, ::-1][:, :most] * len(rows) ** 0.5
    amounts = amounts * np.sign(amounts[np.abs(amounts).argmax(axis=0), np.arange(amounts.shape[1])])
    return amounts.T @ precise / len(rows), amounts

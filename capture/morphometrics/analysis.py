"""From the files to the findings."""

import os
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from capture.morphometrics.brownian import Ancestors, ancestors
from capture.morphometrics.embedding import embeddings
from capture.morphometrics.matching import FEWEST_SPECIES, matched, tree_of, unfit
from capture.morphometrics.newick import read_tree
from capture.morphometrics.options import Options
from capture.morphometrics.pagel import Signal, largest_lambda, signal
from capture.morphometrics.text import listed
from capture.morphometrics.traits import Traits, read_traits
from capture.morphometrics.tree import Tree
from grevy.console import progress_bar
from grevy.errors import GrevyError
from grevy.export.destination import filling
from grevy.files import user_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Analysis:
    """Where the traits were embedded, `individuals` and `ancestors` are in the first replicate's embedding."""

    options: Options
    tree: Tree
    """Pruned to the species."""
    individuals: Traits
    """Their species are called as the tips are."""
    means: list[np.ndarray]
    """(S, P) in each replicate, in the order of the tips."""
    ancestors: Ancestors
    signals: dict[str, list[Signal]]
    """For each trait, in each replicate."""
    shared: list[Signal]
    """Of all traits together, in each replicate. It is empty if `notes` say why, or if there is one trait."""
    notes: list[str]

    def figure(self) -> "Figure":
        """The plot, to restyle or save with Matplotlib."""
        from capture.morphometrics.plot import draw

        return draw(self.tree, self.individuals, self.ancestors, same_units=bool(self.options.dims))

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write what the command does, to a new or empty folder."""
        from capture.morphometrics.report import write_results

        with filling(user_path(out)) as stage:
            write_results(self, stage)


def analysed(options: Options, quiet: bool) -> Analysis:
    """Everything is checked before the first embedding."""
    notes: list[str] = []
    whole = read_tree(options.tree)
    traits = matched(read_traits(options.table, options.species_column, options.columns, notes), whole, options, notes)
    tree_of(traits, whole, options, [])
    traits = _prepared(traits, whole, options, notes)
    tree = tree_of(traits, whole, options, notes)
    if not options.dims:
        return _measured(options, tree, traits, notes)
    notes.insert(0, f"The embedded traits are {listed(traits.names, 6)}.")
    names = [f"umap_{k + 1}" for k in range(options.dims)]
    with progress_bar("embedding", options.replicates, quiet=quiet, unit="replicates") as show:
        runs = (
            _measured(options, tree, replace(traits, names=names, values=values), list(notes))
            for values in embeddings(traits.values, options, notes)
        )
        first = next(runs)
        show(1)
        for done, other in enumerate(runs, 2):
            first.means.extend(other.means)
            first.shared.extend(other.shared)
            for name in names:
                first.signals[name].extend(other.signals[name])
            show(done)
    return first


def _prepared(traits: Traits, tree: Tree, options: Options, notes: list[str]) -> Traits:
    """Transformed, and without the traits and rows that say nothing."""
    values = traits.values
    if options.log:
        for row, column in np.argwhere(values <= 0)[:1]:
            raise GrevyError(
                f"--log needs positive traits, but {options.table} has {values[row, column]:g} under "
                f"{traits.names[column]!r} for {traits.species[row]!r}. Choose others with --columns."
            )
        traits = replace(traits, names=[f"log {name}" for name in traits.names], values=np.log(values))
    usable = np.array([_measurable(tree, means) for means in traits.means(tree.names).T])
    why = f"do not differ between species, or are known for fewer than {FEWEST_SPECIES} or for a star of them"
    if not usable.any():
        raise GrevyError(f"The traits in {options.table} {why}: {listed(traits.names)}.")
    if not usable.all():
        notes.append(f"Traits that {why}, were left out: {listed(compress(traits.names, ~usable))}.")
    traits = replace(traits, names=list(compress(traits.names, usable)), values=traits.values[:, usable])
    missing = np.isnan(traits.values)
    if (dropped := missing.any(axis=1) if options.dims else missing.all(axis=1)).any():
        lack = "a trait, which an embedding needs," if options.dims else "every trait"
        notes.append(f"Rows that lack {lack} were left out: {listed(compress(traits.ids, dropped))}.")
        traits = traits.rows(np.flatnonzero(~dropped))
    if options.standardise and len(values := traits.values):
        traits = replace(traits, values=(values - np.nanmean(values, axis=0)) / (np.nanstd(values, axis=0) + 1e-300))
    return traits


def _known(tree: Tree, means: np.ndarray) -> tuple[Tree, np.ndarray] | None:
    """The tree and the (S, P) `means` of the species that have them all, if lambda can be estimated from those."""
    known = ~np.isnan(means).any(axis=1)
    if known.sum() < max(FEWEST_SPECIES, 2 * means.shape[1] + 1):
        return None
    part, means = tree if known.all() else tree.pruned(known), means[known]
    ranges = np.ptp(means, axis=0)
    if (ranges <= 1e-12 * np.abs(means).max(axis=0)).any() or unfit(part):
        return None
    spreads = np.linalg.svd((means - means.mean(axis=0)) / ranges, compute_uv=False)
    return (part, means) if spreads[-1] > 1e-6 * spreads[0] else None


def _measurable(tree: Tree, means: np.ndarray) -> bool:
    return _known(tree, means[:, None]) is not None


def _measured(options: Options, tree: Tree, traits: Traits, notes: list[str]) -> Analysis:
    means = traits.means(tree.names)
    signals: dict[str, list[Signal]] = {}
    for name, column in zip(traits.names, means.T, strict=True):
        part = _known(tree, column[:, None])
        signals[name] = [signal(*part, options.reml)] if part else []
        if part and signals[name][0].lambda_max < largest_lambda(part[0]):
            notes.append(f"Two closest species have the same {name!r}, so its lambda was sought up to 1 only.")
    if (lacking := np.isnan(means).any(axis=1)).any():
        notes.append(
            f"Some species lack a trait: {listed(compress(tree.names, lacking))}. Each lambda is from the species that "
            f"have its traits. What they lack is estimated as an ancestor's state is."
        )
    together = _known(tree, means) if len(signals) > 1 else None
    if len(signals) > 1 and not together:
        notes.append(
            f"The {len(signals)} traits get no shared lambda: that needs {2 * len(signals) + 1} species that have them "
            f"all, and no trait that follows from others. Choose fewer with --columns, or embed them in fewer --dims."
        )
    shared = [signal(*together, options.reml)] if together else []
    return Analysis(options, tree, traits, [means], ancestors(tree, means), signals, shared, notes)

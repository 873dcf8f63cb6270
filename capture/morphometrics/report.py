"""The folder of results. docs/morphometrics.md describes its files."""

import json
import textwrap
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from capture.morphometrics.analysis import Analysis
from capture.morphometrics.newick import newick
from capture.morphometrics.options import Options
from capture.morphometrics.pagel import Signal, largest_lambda
from grevy import __version__
from grevy.spreadsheets import write_table

FORMAT_VERSION = 1
SHOWN_TRAITS = 20
LEVEL = 0.05
COLUMNS = [field.rstrip("_") for field in Signal._fields]


def write_results(analysis: Analysis, folder: Path) -> None:
    """Every file."""
    from capture.morphometrics.plot import save

    tree, individuals, names = analysis.tree, analysis.individuals, analysis.individuals.names
    rows: Any = ([name, k, *one] for name, found in _signals(analysis) for k, one in enumerate(found, 1))
    write_table(folder / "signal.csv", ["trait", "replicate", *COLUMNS], rows)
    rows = zip(individuals.ids, individuals.species, _cells(individuals.values), strict=True)
    write_table(folder / "individuals.csv", ["id", "species", *names], ([*row[:2], *row[2]] for row in rows))
    counts = Counter(individuals.species)
    rows = zip(tree.names, _cells(analysis.means[0]), strict=True)
    rows = ([name, counts[name], *means] for name, means in rows)
    write_table(folder / "species.csv", ["species", "individuals", *names], rows)
    numbers, heights = tree.numbers.tolist(), tree.heights.tolist()
    found = np.stack([*analysis.ancestors, *analysis.ancestors.intervals], axis=-1)
    rows = (
        [numbers[node], numbers[tree.parents[node]] if node else None, heights[node], name, *state]
        for node in tree.ancestors
        for name, state in zip(names, found[node].tolist(), strict=True)
    )
    header = ["node", "parent", "height", "trait", "state", "variance", "lower_95", "upper_95"]
    write_table(folder / "ancestors.csv", header, rows)
    (folder / "tree.nwk").write_text(newick(tree), "utf-8")
    (folder / "results.json").write_text(json.dumps(_record(analysis), indent=1, default=str) + "\n")
    (folder / "summary.txt").write_text(summary(analysis), "utf-8", "backslashreplace")
    save(analysis.figure(), folder / "plot")


def digest(replicates: list[Signal]) -> dict[str, float]:
    """The means over them, lambda's standard deviation, and the share that rejects the star."""
    table = np.array(replicates)
    return dict(zip(COLUMNS, table.mean(axis=0).tolist(), strict=True)) | {
        "species": replicates[0].species,
        "lambda_sd": float(np.std([one.lambda_ for one in replicates], ddof=len(replicates) > 1)),
        "p_median": float(np.median([one.p for one in replicates])),
        "significant": float(np.mean([one.p < LEVEL for one in replicates])),
    }


def summary(analysis: Analysis) -> str:
    """The findings, to be read."""
    options, tree = analysis.options, analysis.tree
    lines = [f"{len(analysis.individuals.ids):,} rows of {len(tree.names):,} species."]
    if options.dims:
        lines[0] += (
            f" UMAP to {options.dims} dimensions with {options.neighbours} neighbours and min_dist {options.min_dist}; "
            f"means of {options.replicates} replicates."
        )
    lines += [
        f"Pagel's lambda is 0 if kinship says nothing about a trait, and 1 under Brownian motion; on this tree it may "
        f"reach {largest_lambda(tree):.4g}.",
        f"It was found by {'REML' if options.reml else 'maximum likelihood'}. A small p speaks against lambda = 0, the "
        f"star phylogeny.",
        "",
    ]
    signals = [(name or "all together", digest(found)) for name, found in _signals(analysis)]
    table = [["trait", "species", "lambda", "log L", "log L, star", "p", *[f"p < {LEVEL}"] * bool(options.dims)]]
    for name, one in signals[:SHOWN_TRAITS]:
        lambda_ = f"{one['lambda']:.3f}" + f" ± {one['lambda_sd']:.3f}" * bool(options.dims)
        likelihoods = (f"{one[key]:.2f}" for key in ("log_likelihood", "log_likelihood_star"))
        p = f"{one['p']:.2g}" if one["p"] > 1e-16 else "< 1e-16"
        shown = name[:40] if name.isprintable() else repr(name[:40])
        table.append([shown, f"{one['species']:,}", lambda_, *likelihoods, p, f"{one['significant']:.0%}"])
    widths = [max(len(row[k]) for row in table) for k in range(len(table[0]))]
    lines += ["   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
    lines += [f"signal.csv has {len(signals) - SHOWN_TRAITS:,} more."] * (len(signals) > SHOWN_TRAITS)
    lines += [""] * bool(analysis.notes) + [textwrap.fill(note, 120, break_on_hyphens=False) for note in analysis.notes]
    return "\n".join(lines) + "\n"


def _signals(analysis: Analysis) -> list[tuple[str, list[Signal]]]:
    """The shared one first, without a name."""
    return [(name, found) for name, found in [("", analysis.shared), *analysis.signals.items()] if found]


def _record(analysis: Analysis) -> dict[str, Any]:
    digests = {name: digest(found) for name, found in _signals(analysis)}
    return {
        "format_version": FORMAT_VERSION,
        "grevy_version": __version__,
        "options": {field.name: getattr(analysis.options, field.name) for field in fields(Options)},
        "species": len(analysis.tree.names),
        "individuals": len(analysis.individuals.ids),
        "ultrametric": analysis.tree.ultrametric,
        "shared": digests.pop("", None),
        "traits": digests,
        "notes": analysis.notes,
    }


def _cells(values: np.ndarray) -> list[list[float | None]]:
    return np.where(np.isnan(values), np.array(None), values).tolist()

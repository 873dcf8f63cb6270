"""The command `grevy learn-prior`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro


@dataclass(frozen=True, kw_only=True)
class LearnPrior:
    """Learn a pose prior for --pose-prior from fitted animals. A sheet of draws from it is written beside it."""

    fits: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="FITS")]
    """Folders that fit, capture or predict wrote, or the predictions.json in them."""
    out: Annotated[Path, tyro.conf.arg(metavar="FILE")]
    """The new file to write, such as prior.npz."""
    share: Annotated[float, tyro.conf.arg(metavar="X")] = 0.5
    """How much of the prior comes from the fits. The rest is the model's own; 1 leaves that out."""
    species: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """The built-in species that was fitted. Without it, what the fits say."""
    model: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """The model that was fitted, in place of --species. Captured subjects carry their own."""


def learn_prior(prog: str, args: list[str]) -> None:
    """`grevy learn-prior`."""
    command = tyro.cli(LearnPrior, prog=prog, args=args)
    from generator.priors.job import run

    run(command)

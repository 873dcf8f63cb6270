"""The command `grevy morphometrics`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from capture.morphometrics.options import Flag, Options
from grevy.console import say


@dataclass(frozen=True, kw_only=True)
class Morphometrics(Options):
    """Set captured shapes, or any traits, against a phylogeny: Pagel's lambda with its test, Brownian ancestral
    states, and a plot of the tree in shape space."""

    out: Annotated[Path, tyro.conf.arg(metavar="DIR")] = Path("outputs/morphometrics")
    """A new or empty folder."""
    quiet: Flag = False
    """Print only errors."""


def morphometrics(prog: str, args: list[str]) -> None:
    """`grevy morphometrics`."""
    command = tyro.cli(Morphometrics, prog=prog, args=args)
    from capture.morphometrics.analysis import analysed
    from capture.morphometrics.report import summary, write_results
    from grevy.export.destination import filling

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    with filling(command.out) as stage:
        analysis = analysed(command, command.quiet)
        write_results(analysis, stage)
    if not command.quiet:
        say(f"{summary(analysis)}\nThe tables and the plot are in {command.out}.")

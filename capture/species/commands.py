"""The command `grevy capture-species`."""

import signal
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from grevy.annotations.categories import EVERY
from grevy.errors import GrevyError
from grevy.fitting.options import FitOptions

LIMITS = {"directions": (1, 16), "freedom": (0.1, 10), "workers": (1, 1024)}


@dataclass(frozen=True, kw_only=True)
class _Basics:
    coco: Annotated[Path, tyro.conf.arg(metavar="FILE", aliases=["--labels"])]
    """A COCO file with keypoints and masks, whose categories are species; or the AVES release's folder. Photos are
    only for the check sheets."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for the results, which --model then takes. Species that it has already are kept."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How far shapes may go."""

    directions: Annotated[int, tyro.conf.arg(metavar="K")] = 4
    """In how many ways a species' individuals may differ, beyond bones and part scales. Each needs three animals."""
    freedom: Annotated[float, tyro.conf.arg(metavar="TIMES")] = 1
    """How far a species may depart from what the model's own shapes can do. Try 2 or 3 for species that are very unlike
    a model with few shapes."""


@dataclass(frozen=True, kw_only=True)
class CaptureSpeciesCommand(FitOptions, Settings, _Basics):
    """Find the shape of each species, and of its individuals, from their keypoints and masks. Writes a model whose
    shape space spans them, and a table of traits for `grevy morphometrics`. Run it again to resume."""

    species: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """zebra, horse or bird, or one of --model's: whose shapes to start from. Without it, what the categories' names or
    keypoints say, or else bird."""
    category: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME ...")] = ()
    """The categories to capture, by name or id. Without it, all."""
    like: Annotated[tuple[str, ...], tyro.conf.arg(metavar="SPECIES=KIND ...")] = ()
    """Whose coats and habits a captured species gets, such as Crow=corvid. Without it, those of the model's kind whose
    shape is nearest. Changing it captures nothing again."""
    workers: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Processes, each of which takes a species at a time. By default one for each core."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only what was skipped or failed, and errors."""


def parse(prog: str, args: list[str]) -> CaptureSpeciesCommand:
    """The command, if its options are in range."""
    command = tyro.cli(CaptureSpeciesCommand, prog=prog, args=args)
    for name, (least, most) in LIMITS.items():
        if (value := getattr(command, name)) is not None and not least <= value <= most:
            raise GrevyError(f"--{name} cannot be {value}. Give {least} to {most}.")
    return replace(command, category=command.category or EVERY)


def capture_species(prog: str, args: list[str]) -> None:
    """`grevy capture-species`."""
    command = parse(prog, args)
    from capture.species.job import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    run(command)

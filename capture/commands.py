"""The command `grevy capture`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from grevy.errors import GrevyError
from grevy.fitting.options import FitOptions

TEXTURE_SIZES = range(256, 2049)


@dataclass(frozen=True, kw_only=True)
class _Basics:
    coco: Annotated[Path, tyro.conf.arg(metavar="FILE", aliases=["--labels"])]
    """What `grevy fit` takes, with its photos. Annotations that share an individual_id make one subject."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for the subjects. Those that it has already are kept."""


@dataclass(frozen=True, kw_only=True)
class CaptureCommand(FitOptions, _Basics):
    """Make a subject, with its own shape and coat, from one or several labelled photos of each individual.
    `generate-dataset --subjects-from` renders them. Run it again to resume."""

    checkpoint: Annotated[Path | None, tyro.conf.arg(metavar="RUN")] = None
    """A network from `grevy train`. It tells which way an animal faces, which a mask without keypoints may not.
    Without it, the one that comes with Grevy, if it is of the same model."""
    no_network: tyro.conf.FlagCreatePairsOff[bool] = False
    """Go by the labels alone, and download nothing."""
    texture_size: Annotated[int, tyro.conf.arg(metavar="N")] = 1024
    """Texels along each side of a coat."""
    keep_light: tyro.conf.FlagCreatePairsOff[bool] = False
    """Leave the photos' shading in the coat. For pictures that have none."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only what was skipped or failed, and errors."""


def parse(prog: str, args: list[str]) -> CaptureCommand:
    """The command, if its options are in range."""
    command = tyro.cli(CaptureCommand, prog=prog, args=args)
    if command.checkpoint and command.no_network:
        raise GrevyError("Give either --checkpoint or --no-network.")
    if command.texture_size not in TEXTURE_SIZES:
        raise GrevyError(
            f"--texture-size cannot be {command.texture_size}. Give {TEXTURE_SIZES[0]} to {TEXTURE_SIZES[-1]}."
        )
    return command


def capture(prog: str, args: list[str]) -> None:
    """`grevy capture`."""
    command = parse(prog, args)
    import torch

    from capture.job import run

    torch.set_num_threads(1)  # sums must round alike whatever the core count
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    run(command)

"""The command `grevy fit`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from grevy.fitting.options import FitOptions
from grevy.prediction.options import TEXTURE_SIZE, check_texture_size


@dataclass(frozen=True, kw_only=True)
class _Basics:
    coco: Annotated[Path, tyro.conf.arg(metavar="FILE", aliases=["--labels"])]
    """A COCO file with keypoints, masks or both; or DeepLabCut's CSV; or a folder in SMALR's layout or AVES's."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for the results. Only earlier results for the same animals are replaced."""
    no_pictures: tyro.conf.FlagCreatePairsOff[bool] = False
    """Write predictions.json alone."""


@dataclass(frozen=True, kw_only=True)
class FitCommand(FitOptions, _Basics):
    """Fit the model's pose, shape and camera to each animal's keypoints, mask or both. It needs no network and no
    photos. Writes what `grevy predict` writes, and flags the fits that failed."""

    texture_size: Annotated[int, tyro.conf.arg(metavar="N")] = TEXTURE_SIZE
    """Texels along each side of a texture map."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only what was skipped or failed, and errors."""


def parse(prog: str, args: list[str]) -> FitCommand:
    """The command, if its options are in range."""
    command = tyro.cli(FitCommand, prog=prog, args=args)
    check_texture_size(command.texture_size)
    return command


def fit(prog: str, args: list[str]) -> None:
    """`grevy fit`."""
    command = parse(prog, args)
    import torch

    from grevy.fitting.job import run

    torch.set_num_threads(1)  # the matrices are too small to share, and sums must round alike whatever the core count
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    run(command)

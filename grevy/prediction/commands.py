"""The command `grevy predict`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from grevy.annotations.options import CocoOptions
from grevy.errors import GrevyError
from grevy.prediction.options import TEXTURE_SIZE, RefineOptions


@dataclass(frozen=True, kw_only=True)
class _Basics:
    photos: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="PHOTOS")] = ()
    """Photos of one animal each, or folders of them."""
    checkpoint: Annotated[Path, tyro.conf.arg(metavar="RUN")]
    """The folder of a training run, or a .safetensors file in it."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for the results. Only earlier results for the same animals are replaced."""
    no_pictures: tyro.conf.FlagCreatePairsOff[bool] = False
    """Write predictions.json alone."""
    box: Annotated[tuple[float, float, float, float] | None, tyro.conf.arg(metavar="X Y W H")] = None
    """The animal's left, top, width and height in pixels, for one photo. Without it, the whole photo."""
    keypoints: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """The keypoints for PHOTOS: smalst, ap10k, animal-pose or awa-pose. Without it, the model's own."""
    coco: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A COCO file with the photos and their animals' boxes, in place of PHOTOS."""


@dataclass(frozen=True, kw_only=True)
class Predict(RefineOptions, CocoOptions, _Basics):
    """Find animals' 3D shape, pose and texture in photos. Writes an overlay, a texture map, a textured GLB and the
    parameters of each, and all their masks and keypoints in one COCO file, predictions.json."""

    texture_size: Annotated[int, tyro.conf.arg(metavar="N")] = TEXTURE_SIZE
    """Texels along each side of a texture map."""
    device: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """Such as cpu or cuda:1. Without it, a GPU if there is one."""
    batch: Annotated[int, tyro.conf.arg(metavar="N")] = 16
    """Animals that the network takes at once."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only what was skipped, and errors."""


def parse(prog: str, args: list[str]) -> Predict:
    """The command, if its options go together."""
    command = tyro.cli(Predict, prog=prog, args=args)
    if bool(command.photos) == (command.coco is not None):
        raise GrevyError("Give either photos, or --coco with a file that lists them.")
    for name in ("images", "category") if command.photos else ("box", "keypoints"):
        if getattr(command, name):
            raise GrevyError(f"--{name} does not go with {'photos' if command.photos else '--coco'}. Leave it out.")
    if command.keypoints and command.keypoint_map:
        raise GrevyError("Give either --keypoints or --keypoint-map.")
    return command


def predict(prog: str, args: list[str]) -> None:
    """`grevy predict`."""
    command = parse(prog, args)
    from grevy.prediction.job import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    run(command)

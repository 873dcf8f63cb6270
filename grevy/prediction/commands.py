"""The command `grevy predict`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from grevy.allocator import loading
from grevy.annotations.options import CocoOptions
from grevy.detection.options import Search
from grevy.errors import GrevyError
from grevy.prediction.options import TEXTURE_SIZE, RefineOptions


@dataclass(frozen=True, kw_only=True)
class _Basics:
    photos: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="FILES")] = ()
    """Photos, videos, or folders of them."""
    checkpoint: Annotated[Path | None, tyro.conf.arg(metavar="RUN")] = None
    """A training run's folder, or a .safetensors file. Without it, Grevy's own network for zebras and horses."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")] = Path("outputs/predictions")
    """The folder for the results. Only earlier results for the same animals are replaced."""
    no_pictures: tyro.conf.FlagCreatePairsOff[bool] = False
    """Write predictions.csv and predictions.json alone."""
    every: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Take every Nth frame of a video. Without it, five frames a second."""
    detector: Annotated[str, tyro.conf.arg(metavar="NAME|FOLDER")] = str(Search.detector)
    """An object detector on the Hugging Face hub, or a copy of one."""
    detector_size: Annotated[int, tyro.conf.arg(metavar="N")] = Search.size
    """Pixels along a photo's shorter side as the detector sees it. More finds smaller animals, and takes longer."""
    threshold: Annotated[float, tyro.conf.arg(metavar="SCORE")] = Search.threshold
    """The least score, from 0 to 1, at which the detector's box counts as an animal."""
    whole: tyro.conf.FlagCreatePairsOff[bool] = False
    """Each photo is already cropped to one animal, so use no detector."""
    box: Annotated[tuple[float, float, float, float] | None, tyro.conf.arg(metavar="X Y W H")] = None
    """The animal's left, top, width and height in pixels, in one photo or video, in place of the detector."""
    keypoints: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """The keypoints for FILES: smalst, ap10k, animal-pose, awa-pose, or the model's own, which is the default."""
    coco: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A COCO file with the photos and their animals' boxes, in place of FILES."""


@dataclass(frozen=True, kw_only=True)
class Predict(RefineOptions, CocoOptions, _Basics):
    """Find animals' 3D shape, pose and texture in photos and videos. Writes keypoints and body proportions to
    predictions.csv, masks and poses to predictions.json, and overlays, texture maps and textured GLBs."""

    texture_size: Annotated[int, tyro.conf.arg(metavar="N")] = TEXTURE_SIZE
    """Texels along each side of a texture map."""
    device: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """Such as cpu or cuda:1. Without it, a GPU if there is one."""
    batch: Annotated[int, tyro.conf.arg(metavar="N")] = 16
    """Animals that the network takes at once."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only what was skipped, and errors."""

    @property
    def search(self) -> Search:
        """What the detector's options ask for."""
        return Search(self.detector, self.threshold, self.detector_size)


def parse(prog: str, args: list[str]) -> Predict:
    """The command, if its options go together."""
    command = tyro.cli(Predict, prog=prog, args=args)
    if bool(command.photos) == (command.coco is not None):
        raise GrevyError("Give either photos or videos, or --coco with a file that lists them.")
    for name in ("images", "category") if command.photos else ("box", "keypoints", "whole", "every"):
        if getattr(command, name):
            raise GrevyError(f"--{name} does not go with {'photos' if command.photos else '--coco'}. Leave it out.")
    if (command.search != Search()) + command.whole + (command.box is not None) + (command.coco is not None) > 1:
        raise GrevyError("Boxes come from one of --box, --whole, --coco and the detector. Give the options of one.")
    if command.every is not None and command.every < 1:
        raise GrevyError(f"--every cannot be {command.every}. Give 1 or more.")
    if command.keypoints and command.keypoint_map:
        raise GrevyError("Give either --keypoints or --keypoint-map.")
    return command


def predict(prog: str, args: list[str]) -> None:
    """`grevy predict`."""
    command = parse(prog, args)
    with loading():
        from grevy.prediction.job import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    run(command)

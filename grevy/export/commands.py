"""The command `grevy export`."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro


@dataclass(frozen=True)
class Export:
    """Write a dataset in a layout that other tools read, split into train and val by subject."""

    dataset: tyro.conf.Positional[Path]
    """The dataset's folder, or one shard."""
    format: Annotated[str, tyro.conf.arg(metavar="{coco,yolo,smalst,glb,obj}")]
    """coco: masks and keypoints for DeepLabCut, MMPose and SLEAP. yolo: Ultralytics' pose format. smalst: the folders
    of the SMALST loader. glb: skinned, posed meshes with the camera. obj: posed meshes."""
    out: Path
    """A new or empty folder."""
    keypoints: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """smalst, ap10k, animal-pose, awa-pose, or a convention of the model's own. Without it, the stored one."""
    keypoint_map: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A TOML file with your own keypoints: under [keypoints], lines such as nose = "noseTip"."""
    seen_only: tyro.conf.FlagCreatePairsOff[bool] = False
    """Leave hidden keypoints unlabelled in coco and yolo, as people do when they label photos."""
    samples: Annotated[
        tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="N|START:STOP[:STEP] ...")
    ] = ()
    """Only these samples, counted from 0: for example 7 100:200, or ::50 for every 50th. Without it, all."""
    workers: int | None = None
    """The most processes to use. Without it, one a core."""
    quiet: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print only warnings and errors."""


def export(prog: str, args: list[str]) -> None:
    """`grevy export`."""
    command = tyro.cli(Export, prog=prog, args=args)
    from grevy.export.job import export_dataset

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up, as Ctrl-C does
    options = dict(vars(command))
    options["samples"] = [word for words in command.samples for word in words] if command.samples else None
    export_dataset(**options)

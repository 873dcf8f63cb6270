"""`grevy evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from grevy.annotations.options import CocoOptions
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.prediction.options import RefineOptions

Flag = tyro.conf.FlagCreatePairsOff[bool]

_FOR_NETWORKS = ("mirror", "noisy_boxes", "refinement", "device")
_FOR_PREDICTIONS = ("species", "model")
_FOR_COCO = ("images", "category", "keypoint_map", "predictions")


@dataclass(frozen=True, kw_only=True)
class _Own:
    data: Annotated[tyro.conf.Positional[Path | None], tyro.conf.arg(metavar="DIR|FILE.json")] = None
    """A dataset's folder, or a COCO file with masks or keypoints."""
    coco: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Another way to give a COCO file."""
    checkpoint: Annotated[Path | None, tyro.conf.arg(metavar="RUN")] = None
    """The --out of `grevy train`, or a weights file in it. Without it, the network that comes with Grevy."""
    predictions: Annotated[Path | None, tyro.conf.arg(metavar="D")] = None
    """In place of a checkpoint, score this predictions.json, or the one in this folder, against the COCO file."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="D")] = None
    """A new or empty folder for each animal's scores, the predictions and the sheets. Without it, only the table."""
    split: Literal["val", "train", "all"] | None = None
    """A dataset's subjects. Without it, val: those that training holds out."""
    limit: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Score only so many animals, spread evenly."""
    mirror: Flag = False
    """Score each animal's mirror image as well."""
    noisy_boxes: Flag = False
    """Move each side of the network's boxes by up to a tenth of the box, as in the paper's training."""
    seed: int = 0
    """Of that noise."""
    species: str | None = None
    """With --predictions, the species to score. Its model gives PCK's size and the keypoints' names."""
    model: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """With --predictions, a model file in place of the built-in model."""
    batch: int = 16
    """Animals that the network takes at once."""
    device: str | None = None
    """cpu, cuda, or a GPU by its number, as in cuda:1. Without it, a GPU if there is one."""


@dataclass(frozen=True, kw_only=True)
class Evaluate(RefineOptions, CocoOptions, _Own):
    """Score a network on a dataset's held-out subjects, or on labelled photos: PCK, IoU and 3D errors."""

    @property
    def source(self) -> Path:
        """The dataset or the COCO file."""
        given = [path for path in (self.data, self.coco) if path is not None]
        if len(given) != 1:
            raise GrevyError("Give one dataset's folder or one COCO file to score on.")
        return user_path(given[0])

    @property
    def on_coco(self) -> bool:
        """Whether the source is a COCO file."""
        return self.coco is not None or (self.source.suffix.lower() == ".json" and not self.source.is_dir())

    def check(self) -> None:
        """Refuse options that would have no effect."""
        source, on_coco = self.source, self.on_coco
        if self.checkpoint and self.predictions:
            raise GrevyError("Give either --checkpoint, a network to score, or --predictions that were made before.")
        if self.limit is not None and self.limit < 1:
            raise GrevyError(f"--limit cannot be {self.limit}. Give 1 or more.")
        idle = dict.fromkeys(_FOR_NETWORKS, "a network, not --predictions")
        idle = idle if self.predictions else dict.fromkeys(_FOR_PREDICTIONS, "--predictions")
        idle |= (
            {"split": f"a dataset, not {source}"} if on_coco else dict.fromkeys(_FOR_COCO, f"a COCO file, not {source}")
        )
        idle |= {} if self.noisy_boxes else {"seed": "--noisy-boxes"}
        for name, needed in idle.items():
            if getattr(self, name):
                raise GrevyError(f"--{name.removesuffix('ment').replace('_', '-')} goes only with {needed}.")


def evaluate(prog: str, args: list[str]) -> None:
    """`grevy evaluate`."""
    command = tyro.cli(Evaluate, prog=prog, args=args)
    command.check()
    from train.evaluation.job import run

    run(command)

"""The options of every command that reads a COCO file."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

if TYPE_CHECKING:
    from grevy.annotations.records import Coco
    from grevy.model.animal import AnimalModel


LEAST_LIKELIHOOD = 0.6
"""DeepLabCut's own default cut-off."""


@dataclass(frozen=True, kw_only=True)
class CocoOptions:
    """How to read a COCO file."""

    images: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """The folder of a COCO file's photos. Without it, the file's own folder, or where COCO's layout has them."""
    category: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME ...")] = ()
    """The COCO categories to use, by name or id. Without it, the model's species, or the file's only category."""
    keypoint_map: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A TOML file with your own keypoints: under [keypoints], lines such as nose = "noseTip"."""

    def read(self, path: Path, model: "AnimalModel", labels: bool = True) -> "Coco":
        """`read_coco` with these options. It prints what it skipped."""
        from grevy.annotations.reader import read_coco
        from grevy.console import say

        coco = read_coco(
            path, model, images=self.images, keypoint_map=self.keypoint_map, categories=self.category, labels=labels
        )
        for note in coco.notes:
            say(note)
        return coco

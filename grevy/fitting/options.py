"""The options of every command that fits the model to labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from grevy.annotations.options import LEAST_LIKELIHOOD, CocoOptions
from grevy.errors import GrevyError

if TYPE_CHECKING:
    from grevy.annotations.records import Coco
    from grevy.fitting.fitter import Fitter
    from grevy.model.animal import AnimalModel


@dataclass(frozen=True, kw_only=True)
class FitOptions(CocoOptions):
    """Which model to fit, and how to read the labels."""

    species: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """zebra, horse or bird, or one of --model's: whose shapes to expect. Without it, what the categories' names or
    keypoints say, or else any of the model's."""
    model: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A model file, in place of the built-in model."""
    pose_prior: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A file from `grevy learn-prior`, in place of the model's own prior."""
    min_likelihood: Annotated[float, tyro.conf.arg(metavar="P")] = LEAST_LIKELIHOOD
    """DeepLabCut's predictions below this count as unlabelled."""

    def load_model(self, labels: Path, usual: str = "zebra") -> "AnimalModel":
        """The model of --model or --species, or else the built-in one that suits the file `labels`."""
        from grevy.annotations.choosing import model_for_labels

        return model_for_labels(labels, self.model, self.species, self.category, usual)

    def fitter(self, model: "AnimalModel", noise: float = 1, species: str | None = None) -> "Fitter":
        """With the shapes of --species, or else of `species`."""
        from grevy.fitting.fitter import Fitter
        from grevy.model.poses import pose_prior

        return Fitter(model, self.species or species, pose_prior(model, self.pose_prior), noise)

    def read_labels(self, path: Path, model: "AnimalModel", photos: bool | None = None) -> "Coco":
        """`read_labels` with these options. Of several species, --species picks its own. It prints what it skipped."""
        from grevy.annotations.labels import read_labels
        from grevy.console import say

        if not 0 <= self.min_likelihood <= 1:
            raise GrevyError(f"--min-likelihood cannot be {self.min_likelihood}. Give 0 to 1.")
        coco = read_labels(
            path,
            model.only(self.species),
            images=self.images,
            keypoint_map=self.keypoint_map,
            categories=self.category,
            least_likelihood=self.min_likelihood,
            photos=photos,
        )
        for note in coco.notes:
            say(note)
        return coco

"""All that is known of one captured species, and its file."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from grevy.errors import GrevyError
from grevy.fitting.evidence import Evidence
from grevy.fitting.result import Fit
from grevy.metrics import HEADLINE, Answer, Truth, score
from grevy.model.animal import AnimalModel

STAGES = ("alignment", "shared scales", "own scales", "species mean", "individuals")
FEWEST = 3
"""Animals that a species needs, and that each direction of its individuals does."""
_OF_FITS = ("box", "K", "pose", "translation", "posture", "view", "energy", "strain", "shape_strain", "support")


@dataclass(frozen=True, eq=False)
class Record:
    """Of N animals. Shapes are in metres, and are added to the template of the model that they were captured with."""

    mean: np.ndarray
    """(V, 3) over the aligned animals."""
    directions: np.ndarray
    """(D, V, 3) in which they differ: bones, part scales and the species' own."""
    amounts: np.ndarray
    """(N, D)."""
    aligned: np.ndarray
    """(N,) whether each has a part in the mean and the directions."""
    scores: np.ndarray
    """(stages, N, 3) the `HEADLINE` scores, or NaN without such labels."""
    fits: dict[str, np.ndarray]
    """Fields of `Fit`, with N rows each."""

    @classmethod
    def of(cls, fits: Sequence[Fit], directions: np.ndarray, aligned: np.ndarray, scores: np.ndarray) -> "Record":
        """From `fits` that have the same offsets, and whose betas are amounts of the `directions`."""
        amounts = np.array([fit.betas for fit in fits])
        usual = amounts[aligned].mean(axis=0)
        named = {name: np.array([getattr(fit, name) for fit in fits]) for name in _OF_FITS}
        mean = fits[0].offsets + np.tensordot(usual, directions, 1)
        return cls(mean, directions, amounts - usual, aligned, scores, named)

    def departures(self) -> np.ndarray:
        """(N, V, 3) of each animal from the mean."""
        return np.tensordot(self.amounts, self.directions, 1)

    def fit(self, row: int, model: AnimalModel) -> Fit:
        """One animal's, not yet judged, with all of its shape as offsets."""
        offsets = self.mean + np.tensordot(self.amounts[row], self.directions, 1)
        own: dict[str, Any] = {
            name: rows[row] if rows.ndim > 1 else float(rows[row]) for name, rows in self.fits.items()
        }
        return Fit(model=model, betas=np.zeros(len(model.shape_dirs), np.float32), offsets=offsets, **own)

    def encoded(self, inputs: str) -> bytes:
        """The content of its file. `inputs` is the digest of all that it was made from."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "fits"}
        np.savez_compressed(file := io.BytesIO(), inputs_sha256=inputs, **arrays, **self.fits)
        return file.getvalue()

    @classmethod
    def read(cls, path: Path, inputs: str) -> "Record":
        """It must have been made from those `inputs`."""
        try:
            with np.load(path, allow_pickle=False) as file:
                if str(file["inputs_sha256"]) != inputs:
                    raise GrevyError(
                        f"{path} was captured from other labels or options. Delete it to capture that species again, "
                        "or choose another --out."
                    )
                arrays = {field.name: file[field.name] for field in fields(cls) if field.name != "fits"}
                return cls(**arrays, fits={name: file[name] for name in _OF_FITS})
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise GrevyError(f"{path} is damaged. Delete it to capture that species again.") from error


def scores_of(fit: Fit, evidence: Evidence) -> list[float]:
    """The `HEADLINE` scores, as `grevy evaluate` has them, or NaN without such labels."""
    truth = Truth(fit.box if evidence.box is None else evidence.box, evidence.keypoints)
    pixels = None if evidence.keypoints is None else fit.prediction(size=(1, 1)).pixels(evidence.convention)
    found = score(truth, Answer(pixels), fit.model.pck_scale) | ({} if fit.iou is None else {"iou": fit.iou})
    return [found.get(name, np.nan) for name in HEADLINE]

"""The folder of captured species. docs/species.md describes it for users."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from grevy.dataset.versioned import Versioned
from grevy.errors import GrevyError
from grevy.export.glb import Y_UP
from grevy.files import PARTIAL, publish
from grevy.folders import ELSEWHERE, check_destination, holding
from grevy.model.animal import AnimalModel
from grevy.prediction.folder import safe_name

FORMAT_VERSION = 1
INDEX, EACH, TRAITS, SCORES, OVERVIEW = "species.json", "species", "traits.csv", "scores.csv", "species.jpg"


@dataclass(frozen=True)
class Index(Versioned):
    """What all species of a folder have in common."""

    grevy_version: str
    captured_with: str
    """The name of the model that they started from."""
    captured_with_sha256: str


@contextmanager
def claim_folder(root: Path, index: Index, files: Iterable[Path]) -> Iterator[None]:
    """Hold `root` for a run whose species have these `files`. One that holds other species is refused, since the
    model and the tables would lose them."""
    check_destination(root, INDEX, "folder of captured species")
    with holding(root):
        there = set((root / EACH).glob("*.npz"))
        if there and (stored := _stored(root)).captured_with_sha256 != index.captured_with_sha256:
            raise GrevyError(
                f"The species in {root} were captured with another model ({stored.captured_with!r}) than this run's "
                f"({index.captured_with!r}). {ELSEWHERE}"
            )
        if others := there - set(files):
            raise GrevyError(f"{min(others)} is of a species that this run lacks. Delete it, or choose another --out.")
        publish(root / INDEX, msgspec.json.format(msgspec.json.encode(index)) + b"\n", replace=True)
        (root / EACH).mkdir(exist_ok=True)
        for leftover in (*root.glob(f".*{PARTIAL}"), *(root / EACH).glob(f".*{PARTIAL}")):
            leftover.unlink()
        yield


def species_files(root: Path, names: Iterable[str]) -> dict[str, Path]:
    """Where each species' record goes. Its mesh and its sheet lie beside it."""
    files, taken = {}, set()
    for name in names:
        stems = (safe_name(name) + f"-{number}" * (number > 1) for number in count(1))
        stem = next(stem for stem in stems if stem.casefold() not in taken)  # some file systems ignore letter case
        taken.add(stem.casefold())
        files[name] = root / EACH / f"{stem}.npz"
    return files


def mesh_file(model: AnimalModel, vertices: np.ndarray) -> bytes:
    """Wavefront OBJ, in metres and with y up."""
    np.savetxt(file := io.BytesIO(), vertices @ Y_UP.T, "v %.6f %.6f %.6f")
    np.savetxt(file, model.faces + 1, "f %d %d %d")
    return file.getvalue()


def _stored(root: Path) -> Index:
    try:
        return Index.of_file(root / INDEX, FORMAT_VERSION)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise GrevyError(f"{root / INDEX} is not a readable index of captured species: {error}.") from error

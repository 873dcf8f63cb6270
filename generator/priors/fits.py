"""Reading the poses that `grevy fit`, `capture` and `predict` wrote."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from grevy.annotations.layout import holds, load_json
from grevy.dataset.captured import INDEX
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.storage import BUILT_IN_SPECIES
from grevy.prediction.folder import PREDICTIONS
from grevy.prediction.writer import FORMAT_VERSION

NETWORK_SUPPORT = 0.6
"""A network does not say which joints it saw, and for the others it answers with a mean."""

_REMEDY = "Give the --out of `grevy fit`, `capture` or `predict`."
_Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]


class Fits(NamedTuple):
    """N good fits."""

    poses: np.ndarray
    """(N, J, 3). The root's turn depends on the camera, and is of no use."""
    support: np.ndarray
    """(N, J) from 0 to 1: how far the photo, and not a prior, settled each joint."""
    flagged: int = 0
    """How many more had failed."""
    deleted: int = 0
    """How many more were of captured subjects whose files are gone."""


class _Info(msgspec.Struct):
    format_version: int
    model: str
    joint_names: tuple[str, ...] | None = None


class _Annotation(msgspec.Struct):
    id: Any
    pose: list[tuple[_Number, _Number, _Number]]
    support: list[_Number] | None = None
    failed: bool = False
    subject: str | None = None


class _File(msgspec.Struct):
    info: _Info
    annotations: list[Any]


class _Head(msgspec.Struct):
    info: _Info


def fitted_species(paths: Sequence[Path]) -> str | None:
    """A species of the built-in model that the first of these `read_fits` files names, if any."""
    for path in paths[:1]:
        with suppress(OSError, RecursionError, ValueError, msgspec.DecodeError):  # reading the fits says what is wrong
            name = msgspec.json.decode(_file(path).read_bytes(), type=_Head).info.model
            return next((species for species, model in BUILT_IN_SPECIES.items() if model == name), None)
    return None


def _file(path: Path) -> Path:
    return path / PREDICTIONS if path.is_dir() else path


def read_fits(paths: Sequence[Path], model: AnimalModel) -> Fits:
    """The fits of `model` in these files, or in these folders' predictions.json, but for the flagged ones and
    those of deleted subjects."""
    files = {os.path.realpath(file): file for file in map(_file, paths)}
    poses, support, flagged, deleted = [], [], 0, 0
    for file in files.values():
        for one in _annotations(file, model):
            if one.subject and (file.parent / INDEX).is_file() and not holds(file.parent, one.subject):
                deleted += 1
            elif one.failed:
                flagged += 1
            else:
                poses.append(np.array(one.pose, np.float32))
                support.append(np.clip(one.support or np.full(len(one.pose), NETWORK_SUPPORT), 0, 1))
    if not poses:
        gone = f", and {deleted:,} are of deleted subjects" * bool(deleted)
        raise GrevyError(
            f"There is no good fit in {', '.join(map(str, paths)) or 'what was given'}: {flagged:,} are flagged as "
            f"failed{gone}. {_REMEDY}"
        )
    return Fits(np.array(poses), np.array(support), flagged, deleted)


def _annotations(file: Path, model: AnimalModel) -> Iterator[_Annotation]:
    try:
        content = msgspec.convert(load_json(file, outlines=False), _File)
        info = content.info
        if info.format_version != FORMAT_VERSION:
            raise GrevyError(f"{file} has format version {info.format_version}, which needs a newer Grevy.")
        if info.joint_names != model.joint_names if info.joint_names else info.model != model.name:
            raise GrevyError(
                f"{file} holds fits of the model {info.model!r}, whose skeleton is not that of {model.name!r}. Leave "
                "it out, or name its model with --species or --model."
            )
        for one in msgspec.convert(content.annotations, list[_Annotation]):
            if {len(one.pose), len(one.support or one.pose)} != {len(model.joints)}:
                raise ValueError(f"annotation {one.id} does not have the {len(model.joints)} joints of {model.name!r}")
            yield one
    except OSError as error:
        raise GrevyError(f"Cannot read {file}: {error.strerror}. {_REMEDY}") from error
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise GrevyError(f"{file} does not hold Grevy's fits: {error}. {_REMEDY}") from error

"""Pose prior files: a compressed `.npz` of arrays, with everything else as JSON in the entry `header`."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from pose_priors import Footing, Place, PosePrior

FORMAT, FORMAT_VERSION = "grevy-pose-prior", 1
MOST_BYTES = 2**29
"""Of a file's arrays, once unpacked."""

_ARRAYS = ("weights", "means", "factors", "keys", "lower", "upper", "give")
_REMAKE = "Make one with `grevy learn-prior`."


class _Versioned(msgspec.Struct):
    format: str
    format_version: int


class _Component(msgspec.Struct, omit_defaults=True):
    activity: str
    fitted: bool
    soles: tuple[bool, ...]
    parts: tuple[str, ...]
    clearance: float
    place: Place = "ground"


class _Header(_Versioned, omit_defaults=True):
    model: str
    joint_names: tuple[str, ...]
    parents: tuple[int, ...]
    components: tuple[_Component, ...]
    habits: dict[str, dict[str, float]] = {}
    overlaps: tuple[tuple[str, str], ...] = ()


def encode_prior(prior: PosePrior, model: AnimalModel) -> bytes:
    """The content of a file that holds all of `prior`, which is for `model`'s skeleton."""
    np.savez_compressed(file := io.BytesIO(), **prior_entries(prior, model))
    return file.getvalue()


def prior_fingerprint(prior: PosePrior, model: AnimalModel) -> str:
    """A SHA-256 of all that `prior` holds, whatever file it came from."""
    digest = hashlib.sha256()
    for name, array in prior_entries(prior, model).items():
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def load_prior(path: str | Path, model: AnimalModel) -> PosePrior:
    """Read a prior for `model`'s skeleton, and check it. Nothing in the file is run."""
    header, prior = _read(user_path(path))
    if (header.joint_names, header.parents) != (model.joint_names, model.parents):
        raise GrevyError(
            f"{path} is a pose prior for the model {header.model!r}, whose skeleton is not that of {model.name!r}. "
            f"Learn one from fits of {model.name!r}."
        )
    if fault := prior_fault(prior, model):
        raise GrevyError(f"{path} is not a sound pose prior for the model {model.name!r}: {fault}. {_REMAKE}")
    return prior


def prior_entries(prior: PosePrior, model: AnimalModel) -> dict[str, Any]:
    """The arrays that store `prior`, in a file of its own or in its model's."""
    described = zip(prior.labels, prior.fitted, prior.footings, strict=True)
    components = tuple(_Component(label, fitted, *footing) for label, fitted, footing in described)
    skeleton, habits = (prior.joint_names, model.parents), {kind: dict(own) for kind, own in prior.habits.items()}
    header = _Header(FORMAT, FORMAT_VERSION, model.name, *skeleton, components, habits, prior.overlaps)
    arrays = {name: getattr(prior, name).astype(np.float32) for name in _ARRAYS}
    return {"header": np.frombuffer(msgspec.json.encode(header), np.uint8), **arrays}


def prior_of_entries(entries: Mapping[str, np.ndarray]) -> PosePrior:
    """The inverse of `prior_entries`. It checks types only: `prior_fault` does the rest."""
    header = msgspec.json.decode(entries["header"].tobytes(), type=_Header)
    return PosePrior(
        joint_names=header.joint_names,
        labels=tuple(one.activity for one in header.components),
        fitted=tuple(one.fitted for one in header.components),
        footings=tuple(Footing(one.soles, one.parts, one.clearance, one.place) for one in header.components),
        habits=header.habits,
        overlaps=header.overlaps,
        **{name: entries[name].astype(np.float64, casting="safe") for name in _ARRAYS},
    )


def _read(path: Path) -> tuple[_Header, PosePrior]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES >> 20} MiB")
        with np.load(path, allow_pickle=False) as file:
            text = file["header"].tobytes()
            stamp = msgspec.json.decode(text, type=_Versioned)
            if stamp.format != FORMAT:
                raise ValueError(f"its format is {stamp.format!r}")
            if stamp.format_version != FORMAT_VERSION:
                raise GrevyError(f"{path} is a pose prior of format {stamp.format_version}, which needs a newer Grevy.")
            return msgspec.json.decode(text, type=_Header), prior_of_entries(file)
    except OSError as error:
        raise GrevyError(f"Cannot read the pose prior {path}: {error.strerror or error}. {_REMAKE}") from error
    except (
        *(EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError),
        *(msgspec.DecodeError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise GrevyError(f"{path} is not a readable Grevy pose prior: {error}. {_REMAKE}") from error


def prior_fault(prior: PosePrior, model: AnimalModel) -> str | None:
    """Why `prior` is unsound, or does not suit `model`."""
    count, pose = len(prior.labels), (len(model.joint_names), 3)
    size = pose[0] * pose[1]
    shapes = {
        "weights": (count,),
        "means": (count, *pose),
        "factors": (count, size, size),
        "keys": (count, *prior.keys.shape[1:2], *pose),
        "lower": pose,
        "upper": pose,
        "give": (*prior.give.shape[:1], *pose),
    }
    for name, shape in shapes.items():
        array = getattr(prior, name)
        if array.shape != shape or not array.size:
            return f"{name} is empty, or has the shape {array.shape} in place of {shape}"
        if not (np.abs(array) < 100).all():
            return f"{name} holds a number that is not finite, or far too large"
    if prior.weights.min() <= 0 or abs(prior.weights.sum() - 1) > 1e-3:
        return "the weights must be positive and sum to one"
    if np.triu(prior.factors, 1).any() or np.diagonal(prior.factors, axis1=1, axis2=2).min() <= 0:
        return "the factors must be lower triangular, with a positive diagonal"
    if (prior.lower > prior.upper).any():
        return "a lower limit is above its upper one"
    for label, footing in zip(prior.labels, prior.footings, strict=True):
        known = len(footing.soles) == len(model.contacts) and set(footing.parts) <= set(model.part_names)
        if not known or not 0 <= footing.clearance <= model.length:
            return f"{label!r} stands on soles or parts that the model lacks, or at an impossible height"
        if footing.place != prior.places[label]:
            return f"{label!r} is in two places, {footing.place} and {prior.places[label]}"
        if footing.place in ("branch", "post", "trunk") and not any(footing.soles):
            return f"{label!r} has no sole on its {footing.place}"
    if not all(0 < factor < 1e6 for own in prior.habits.values() for factor in own.values()):
        return "a habit's factor must be above 0 and below a million"
    return None

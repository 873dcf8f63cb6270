"""Writing a folder of subjects. A subject's file is never replaced, and holds all that a resumed run needs of it."""

import dataclasses
import hashlib
import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from capture.individual import Capture
from grevy.annotations.records import Annotation
from grevy.dataset.captured import INDEX, Index, is_subject, read_notes
from grevy.dataset.format import MODEL
from grevy.dataset.subjects import load_subject, save_subject
from grevy.errors import GrevyError
from grevy.files import PARTIAL, publish
from grevy.fitting.result import Fit
from grevy.folders import ELSEWHERE, check_destination, holding
from grevy.model.animal import AnimalModel
from grevy.model.storage import save_model


def check_folder(root: Path, index: Index) -> None:
    """Refuse a folder that holds anything but subjects like those of `index`. This changes nothing."""
    check_destination(root, INDEX, "folder of captured subjects")
    if (root / INDEX).exists():
        stored = Index.read(root)
        if not any(map(is_subject, root.iterdir())):  # as after a run that failed
            return
        if stored.model_sha256 != index.model_sha256:
            raise GrevyError(
                f"The subjects in {root} are of another model ({stored.model!r}) than this run's ({index.model!r}). "
                f"Add --model {root / MODEL}, or choose another --out."
            )
        for name in ("species", "texture_size"):
            if (was := getattr(stored, name)) != getattr(index, name):
                raise GrevyError(f"The subjects in {root} have --{name.replace('_', '-')} {was}. {ELSEWHERE}")


@contextmanager
def claim_folder(root: Path, index: Index, model: AnimalModel) -> Iterator[None]:
    """Hold `root` for one run, with its index and its model in place."""
    with holding(root):
        check_folder(root, index)
        empty = not any(map(is_subject, root.iterdir()))
        publish(root / INDEX, msgspec.json.format(msgspec.json.encode(index)) + b"\n", replace=empty)
        for leftover in root.glob(f".*{PARTIAL}"):
            leftover.unlink()
        save_model(model, content := io.BytesIO())
        publish(root / MODEL, content.getbuffer(), replace=empty)
        yield


def digest(animals: Sequence[Annotation], settings: object, photos: bool = True) -> str:
    """A SHA-256 of all that a subject is made from: labels, `photos`, and `settings`, which is a JSON value."""
    parts: list[Any] = [settings]
    for animal in animals:
        photo = file_hash(animal.photo.path) if photos else None
        mask = hashlib.sha256(np.packbits(animal.mask()).data).hexdigest() if animal.has_mask else None
        convention = animal.category.convention
        parts.append([animal.id, photo, animal.box, animal.keypoints, convention and convention.landmarks, mask])
    return hashlib.sha256(_json(parts).encode()).hexdigest()


def file_hash(path: Path) -> str | None:
    """Its SHA-256, or None if it cannot be read, which is for its reader to report."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def save_capture(
    path: Path, index: Index, animals: Sequence[Annotation], found: Capture, inputs: str, problems: list[str]
) -> None:
    """Write the subject of `animals`, whose `digest` is `inputs`, with its fits and the `problems` that it had."""
    names = [field.name for field in dataclasses.fields(Fit) if field.name not in ("model", "betas", "offsets")]
    fits = [{name: getattr(found.fits[one], name) for name in names} if one in found.fits else None for one in animals]
    notes = {
        "individual_id": animals[0].individual,
        "annotations": [animal.id for animal in animals],
        "fits": fits,
        "problems": problems,
        "seen": round(float(found.trust.mean()), 3),
    }
    about = {"model": index.model, "model_sha256": index.model_sha256, "inputs_sha256": inputs}
    save_subject(path, found.subject, **about, capture=_json(notes))


def earlier_fits(
    path: Path, model: AnimalModel, animals: Sequence[Annotation], inputs: str, problems: list[str]
) -> dict[Annotation, Fit] | None:
    """The fits that `save_capture` wrote, or None if there is no such file. Its problems are added to `problems`."""
    if not os.path.lexists(path):
        return None
    attributes = read_notes(path)
    if attributes.get("inputs_sha256") != inputs:
        raise GrevyError(f"{path} was captured from other labels, photos or options. Delete it to capture it again.")
    notes, subject = json.loads(attributes["capture"]), load_subject(path, small=True)
    problems += notes["problems"]
    return {
        animal: Fit(
            model=model,
            betas=subject.betas,
            offsets=subject.offsets,
            **{name: np.array(value) if isinstance(value, list) else value for name, value in fields.items()},  # type: ignore[arg-type]
        )
        for animal, fields in zip(animals, notes["fits"], strict=True)
        if fields
    }


def _json(value: object) -> str:
    return json.dumps(value, default=lambda array: array.tolist(), separators=(",", ":"))

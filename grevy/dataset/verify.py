"""Checking a dataset: that its files are whole, and that its labels agree with one another."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import cv2
import msgspec
import numpy as np
from joblib import Parallel, cpu_count, delayed

from grevy.dataset.checked import forget_checked
from grevy.dataset.format import (
    ANIMAL_FIELDS,
    BACKGROUNDS,
    FLOW_SIZE,
    MODEL,
    Span,
    missing_spans,
    split_of,
    subject_path,
)
from grevy.dataset.reader import Dataset, Sample, open_dataset
from grevy.dataset.residuals import STRAY_PIXELS, residuals
from grevy.dataset.sealed import REPAIR, is_intact, reading
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.frame import Frame
from grevy.model.atlas import atlas
from grevy.model.storage import fingerprint
from grevy.visibility import label_keypoints, occlusion, submerged

STRAY_KEYPOINTS = 1
"""Keypoints that may graze an edge so closely that another machine finds the other visibility."""

STRAY_SHARE = 0.005
"""Of an animal's area, likewise."""

SAMPLES_PER_WORKER = 200
"""Below this, starting a process costs more than it saves."""


@dataclass(frozen=True)
class Report:
    """What `verify` found. The dataset is complete and right if there are no `problems`."""

    samples: int
    shards: int
    problems: list[str]


def verify(
    path: str | os.PathLike[str],
    workers: int | None = None,
    progress: Callable[[int], None] = lambda done: None,
    found: Callable[[str], None] = lambda problem: None,
) -> Report:
    """Check every file and every sample of the dataset, or of the one shard, at `path`.

    Meanwhile `progress` is told how many samples are done, and `found` each problem.
    """
    dataset, problems = open_dataset(path), []
    for problem in _problems(dataset, user_path(path).is_dir(), workers or cpu_count(), progress):
        problems.append(problem)
        found(problem)
    return Report(len(dataset), len(dataset.spans), problems)


def background_count(root: Path) -> int:
    """How many the dataset's record lists."""
    with reading(record := root / BACKGROUNDS):
        return len(msgspec.json.decode(record.read_bytes(), type=list[dict]))


def _problems(dataset: Dataset, whole: bool, workers: int, progress: Callable[[int], None]) -> Iterator[str]:
    if whole:
        yield from _folder_problems(dataset)
    backgrounds, usable = None, False
    try:
        backgrounds = background_count(dataset.root)
    except GrevyError as error:
        yield str(error)
    try:
        if not (usable := fingerprint(dataset.model) == dataset.manifest.sources.get("model")):
            yield f"{dataset.root / MODEL} is not the model that made the dataset. {REPAIR}"
    except GrevyError as error:
        yield f"{error}. {REPAIR}"
    broken = set()
    for subject in sorted({span.subject for span in dataset.spans}):
        for problem in _file_problems(dataset.root, subject_path(dataset.root, subject)):
            broken.add(subject)
            yield problem
    bounds = list(pairwise([0, *accumulate(span.size for span in dataset.spans)]))
    results = Parallel(min(workers, len(dataset) // SAMPLES_PER_WORKER + 1), return_as="generator")(
        delayed(_shard_problems)(dataset.root, span, start, usable and span.subject not in broken, backgrounds)
        for span, (start, _) in zip(dataset.spans, bounds, strict=True)
    )
    for (_, done), problems in zip(bounds, results, strict=True):
        yield from problems
        progress(done)


def _folder_problems(dataset: Dataset) -> Iterator[str]:
    manifest, root = dataset.manifest, dataset.root
    if missing := sum(span.size for span in missing_spans(dataset.spans, manifest.subjects, manifest.per_subject)):
        total = manifest.subjects * manifest.per_subject
        yield f"{root} lacks {missing:,} of its {total:,} samples. Run the command that made it again to finish it."
    for before, span in pairwise(dataset.spans):
        if span.subject == before.subject and span.start < before.stop:
            yield f"{span.path(root)} repeats samples of {before.path(root).name}."
    for span in dataset.spans:
        if span.subject >= manifest.subjects or span.stop > manifest.per_subject:
            yield f"{span.path(root)} does not belong to this dataset."


def _file_problems(root: Path, path: Path) -> Iterator[str]:
    try:
        if not is_intact(path):
            forget_checked(root)
            yield f"{path} fails its checksum. {REPAIR}"
    except GrevyError as error:
        yield str(error)


def _shard_problems(root: Path, span: Span, first: int, labels: bool, backgrounds: int | None) -> list[str]:
    """`first` is the position of the shard's first sample in what is being checked; `backgrounds` counts those."""
    path = span.path(root)
    if (problems := list(_file_problems(root, path))) or not labels:
        return problems
    try:
        dataset = Dataset(root, [span], (), None)
        shard = dataset.locate(0)[0]
        subjects = {shard.value("subject", shard.animal_rows(row)[0]) for row in range(len(shard))}
        if subjects != {span.subject} or shard.columns["index"].tolist() != list(range(span.start, span.stop)):
            return [f"{path} does not hold the samples that its name says. {REPAIR}"]
        others = np.delete(shard.columns["subject"], [shard.animal_rows(row)[0] for row in range(len(shard))])
        if any(split_of(subject) == "val" for subject in others.tolist()):
            return [f"{path} shows a held-out subject among the other animals. {REPAIR}"]
        ids = shard.columns["background_id"]
        if ids.min() < -1 or (backgrounds is not None and ids.max() >= backgrounds):
            return [f"{path} names a background that {BACKGROUNDS} does not have. {REPAIR}"]
        faults = ((i, fault) for i in range(span.size) for fault in _sample_faults(dataset, i))
        return [f"{path}, sample {first + i}: {fault}." for i, fault in faults]
    except GrevyError as error:
        return [str(error)]


def _sample_faults(dataset: Dataset, i: int) -> Iterator[str]:
    frame = dataset.frame(i)
    shape = (frame.camera.height, frame.camera.width)
    image = dataset.sample(i, keys=["image"])["image"]
    if image is None or image.shape != (*shape, 3):
        yield "the image does not decode to the camera's size"
    if not np.allclose(frame.camera.R @ frame.camera.R.T, np.eye(3), atol=1e-5):
        yield "R is not a rotation"
    for animal in range(frame.count):
        labels = dataset.sample(i, animal, ANIMAL_FIELDS)
        for label, error, limit, unit in residuals(frame, animal, labels):
            if not error <= limit:
                yield f"{label}: {error:.3g} {unit} off the stored pose and shape"
        yield from _disagreements(frame, animal, labels)
        if labels["texture_id"] >= len(dataset.subject(labels["subject"]).textures):
            yield "its subject has no such texture"


def _disagreements(frame: Frame, animal: int, labels: Sample) -> Iterator[str]:
    seen, whole, visible = labels["silhouette"], labels["whole_silhouette"], labels["uv_visible"]
    if (seen != whole if frame.all_in_sight else seen & ~whole).any():
        yield "the silhouette disagrees with the whole silhouette"
    if frame.count > 1 and np.count_nonzero(seen & ~frame.silhouette(animal)) > STRAY_PIXELS:
        yield "the silhouette shows what another animal hides"
    if np.count_nonzero(seen[frame.window.slices] & submerged(frame)) > STRAY_PIXELS:
        yield "the silhouette shows what is under water"
    if not abs(labels["occlusion"] - occlusion(seen, whole)) < STRAY_SHARE:
        yield "the occlusion is not that of the silhouettes"
    if not abs(labels["truncation"] - frame.truncation(animal)) < STRAY_SHARE:
        yield "the truncation is not that of the stored pose and shape"
    if labels["box"].tolist() != list(cv2.boundingRect(seen.view(np.uint8))):
        yield "the box is not the silhouette's"
    keypoints = label_keypoints(frame, animal, frame.model.keypoints, () if frame.all_in_sight else (seen, whole))[0]
    if np.count_nonzero(keypoints[:, 2] != labels["keypoints"][:, 2]) > STRAY_KEYPOINTS:
        yield "the keypoints' visibility is not that of the stored pose and shape"
    if (visible & ~atlas(frame.model, FLOW_SIZE).mask).any():
        yield "a texel outside the atlas is marked as seen"
    flow = labels["uv_flow"].reshape(-1, 2).compress(visible.ravel(), axis=0)
    if np.count_nonzero(labels["uv_flow"]) != np.count_nonzero(flow):
        yield "a texel that is marked as hidden has uv-flow"
    column, row = np.floor(flow + 0.5).astype(int).T
    if not seen[row.clip(0, seen.shape[0] - 1), column.clip(0, seen.shape[1] - 1)].all():
        yield "uv-flow points outside the silhouette"

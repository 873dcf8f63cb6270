"""An export from start to end: check what was asked, share the samples out, and publish the folder."""

import os
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from joblib import Parallel, cpu_count, delayed

from grevy.console import progress_bar, say, warn
from grevy.dataset.format import MODEL, Span, finished_spans, missing_spans, split_of
from grevy.dataset.reader import Dataset, open_dataset
from grevy.dataset.sealed import REPAIR
from grevy.errors import GrevyError
from grevy.export.coco import COCO
from grevy.export.destination import filling
from grevy.export.glb import GLB
from grevy.export.keypoint_map import load_keypoint_map
from grevy.export.obj import OBJ
from grevy.export.plan import SPLITS, Format, Item, Whole
from grevy.export.selection import Samples, select
from grevy.export.smalst import SMALST
from grevy.export.yolo import YOLO
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights
from grevy.model.storage import fingerprint, load_model

FORMATS = {"coco": COCO, "yolo": YOLO, "smalst": SMALST, "glb": GLB, "obj": OBJ}

BATCHES_PER_WORKER = 8
"""Below this, starting a process costs more than it saves."""


class _Task(NamedTuple):
    span: Span
    first: int
    """The position of the shard's first sample in the dataset."""
    rows: np.ndarray


class _Order(NamedTuple):
    """What all tasks of an export share."""

    layout: Format
    root: Path
    folder: Path
    convention: Convention | None
    seen_only: bool


def export_dataset(
    dataset: str | os.PathLike[str] | Dataset,
    format: str,
    out: str | os.PathLike[str],
    *,
    keypoints: str | Convention | None = None,
    keypoint_map: str | os.PathLike[str] | None = None,
    seen_only: bool = False,
    samples: Samples | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Path:
    """Write a dataset's folder, one shard or an open dataset into the new or empty folder `out`, and return that.

    `format` is "coco", "yolo", "smalst", "glb" or "obj". The other arguments are those of `grevy export`; `samples`
    may be numbers, slices or text. docs/export.md describes the layouts.
    """
    started, folder = time.monotonic(), user_path(out)
    layout = _layout(format, keypoints, keypoint_map, seen_only)
    if workers is not None and workers < 1:
        raise GrevyError(f"--workers cannot be {workers}. Give 1 or more.")
    opened = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    if not opened.spans:
        raise GrevyError(f"{opened.root} has no finished shard to export. Let generate-dataset write one first.")
    if fingerprint(opened.model) != opened.manifest.sources["model"]:
        raise GrevyError(f"{opened.root / MODEL} is not the model that made the dataset. {REPAIR}")
    if keypoint_map is not None:
        keypoints = load_keypoint_map(user_path(keypoint_map), opened.model)
    source = Dataset(
        opened.root,
        opened.spans,
        (),
        find_convention(opened.convention if keypoints is None else keypoints, opened.model),
    )
    keypoint_weights(source.model, source.convention)  # fails now if the model lacks a landmark
    tasks = list(_tasks(source.spans, select(samples, len(source)), layout.batch))
    counts: Counter[str] = Counter()
    for task in tasks:
        counts[split_of(task.span.subject)] += len(task.rows)
    sources = {split: split if counts[split] else next(iter(counts)) for split in SPLITS}
    caveats = list(_caveats(source, layout, sources))  # now, since the dataset may be finished before the export is
    relabelled = None if source.convention == source.model.convention else source.convention
    jobs = min(workers or cpu_count(), counts.total() // (BATCHES_PER_WORKER * layout.batch) + 1)

    with filling(folder) as stage, progress_bar("Exporting", counts.total(), quiet=quiet) as show:
        order = _Order(layout, source.root, stage.absolute(), relabelled, seen_only)
        with closing(_records(order, tasks, jobs, show)) as records:
            if layout.finish:
                layout.finish(Whole(source, stage, sources), records)
            deque(records, maxlen=0)

    for line in caveats:
        warn(line)
    if not quiet:
        split = " and ".join(f"{counts[split]:,} {split}" for split in SPLITS)
        say(f"Exported {split} samples to {folder} as {format} in {time.monotonic() - started:.1f} s.")
    return folder


def _layout(format: str, keypoints: object, keypoint_map: object, seen_only: bool) -> Format:
    if format not in FORMATS:
        raise GrevyError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
    if keypoints is not None and keypoint_map is not None:
        raise GrevyError("--keypoints and --keypoint-map both choose the keypoints. Give only one.")
    if not FORMATS[format].has_keypoints and (keypoints is not None or keypoint_map is not None or seen_only):
        raise GrevyError(f"{format} files hold no keypoints. Leave out --keypoints, --keypoint-map and --seen-only.")
    return FORMATS[format]


def _caveats(dataset: Dataset, layout: Format, sources: dict[str, str]) -> Iterator[str]:
    subjects, each = dataset.manifest.subjects, dataset.manifest.per_subject
    if missing := sum(span.size for span in missing_spans(finished_spans(dataset.root), subjects, each)):
        yield f"{dataset.root} is unfinished: it lacks {missing:,} of its {subjects * each:,} samples."
    for split, source in sources.items():
        if layout.needs_both_splits and split != source:
            yield (
                f"There are no {split} samples, because the split is by subject and val is subjects 1, 11, 21 and so "
                f"on. So that tools start, {split} repeats {source}; validation scores will mean nothing."
            )


def _tasks(spans: list[Span], chosen: np.ndarray, batch: int) -> Iterator[_Task]:
    first = 0
    for span in spans:
        rows = chosen[slice(*np.searchsorted(chosen, [first, first + span.size]))] - first
        yield from (_Task(span, first, rows[start : start + batch]) for start in range(0, len(rows), batch))
        first += span.size


def _records(order: _Order, tasks: list[_Task], jobs: int, show: Callable[[int], None]) -> Generator[Any, None, None]:
    """Write the samples, and give their records in order. Closing this stops the workers."""
    pool = Parallel(jobs, return_as="generator", batch_size=1, initializer=_start_worker)
    results = pool(delayed(_run)(order, task) for task in tasks)
    done = 0
    try:
        for records in results:
            yield from records
            show(done := done + len(records))
    except BrokenExecutor as error:
        raise GrevyError("A worker died, so nothing was exported. If memory is short, give fewer --workers.") from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would list the tasks that it cancels
            results.close()


def _start_worker() -> None:
    cv2.setNumThreads(1)


def _run(order: _Order, task: _Task) -> list[Any]:
    shard = Dataset(order.root, [task.span], (), order.convention)
    shard.model = _model(order.root, shard.manifest.sources["model"])
    columns, (subject, start, stop) = shard.locate(0)[0].columns, task.span
    # The name decides the split, so a shard under another subject's name could put a val subject into train.
    if columns["index"].tolist() != list(range(start, stop)) or columns["subject"][0] != subject:
        raise GrevyError(f"{task.span.path(order.root)} does not hold the samples that its name says. {REPAIR}")
    items = (Item(shard, row, task.first + row, order.folder, order.seen_only) for row in task.rows.tolist())
    return [order.layout.write(item) for item in items]


@lru_cache(maxsize=1)
def _model(root: Path, digest: str) -> AnimalModel:
    """One model for all tasks of a process, since much is cached by model."""
    return load_model(root / MODEL)

"""The main job: plan the shards that a dataset lacks, and have the workers write them."""

import dataclasses
import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config

import grevy
from generator.backgrounds import Catalogue, find_backgrounds
from generator.coats import find_recipe, recipes_for
from generator.folder import check_folder, claim_folder
from generator.options import Options
from generator.places import on_a_stage
from generator.subjects import open_captured
from generator.worker import PREVIEW_SAMPLES, Run, start_worker, subject_of, warm_up, write_shards
from grevy.console import progress_bar, say, warn
from grevy.dataset.format import FORMAT_VERSION, POSE_PRIOR, PREVIEW, Span, finished_spans, missing_spans, subject_path
from grevy.dataset.manifest import Manifest
from grevy.dataset.reader import Dataset, open_dataset
from grevy.errors import GrevyError
from grevy.files import publish
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.prior_file import encode_prior, prior_fingerprint
from grevy.model.storage import chosen_model, encode_model, fingerprint
from grevy.model.subdivision import subdivided
from grevy.sheet import write_sheet
from pose_priors import PosePrior

SHARD_PIXELS = 256 * 640**2
"""The most that one shard holds: about 60 MB with JPEG."""

SLOW_SHARD = 8
"""Samples in a shard of the cycles renderer, so that an interruption costs minutes at most."""

WORKER_MEMORY = 2**30


def run_job(chosen: Options) -> Dataset:
    """Make or finish the dataset that the checked options describe, and return it opened."""
    report: Callable[[str], None] = (lambda line: None) if chosen.quiet else say
    started, root = time.monotonic(), chosen.root
    captured = open_captured(chosen)
    model = captured.model if captured else subdivided(chosen_model(chosen.model, chosen.species), chosen.subdivision)
    prior = pose_prior(model, chosen.pose_prior)
    check_names(chosen, model, prior)
    stored = check_folder(root)
    if stored and stored.sources.get("backgrounds") == "builtin":  # even if COCO has been downloaded since
        chosen = dataclasses.replace(chosen, backgrounds=chosen.backgrounds or "builtin")
    sources = {"model": fingerprint(model)} | ({"stage": _stage_hash(chosen.stage)} if chosen.stage else {})
    sources |= {"captured_subjects": captured.fingerprint} if captured else {}
    absolute = dataclasses.replace(chosen, out=root.absolute(), stage=chosen.stage and chosen.stage.absolute())
    if chosen.pose_prior:  # the workers read the dataset's copy, so the file may change while they run
        sources["pose_prior"] = prior_fingerprint(prior, model)
        absolute = dataclasses.replace(absolute, pose_prior=root.absolute() / POSE_PRIOR)
    run = Run(
        os.urandom(8).hex(), absolute, captured, encode_model(model) if chosen.model or chosen.subdivision else None
    )
    workers = min(chosen.workers or _default_workers(), chosen.subjects * chosen.per_subject)

    try:
        with parallel_config("loky", inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)):
            # joblib would run a single job in this process, where Blender could crash it or clear the caller's scene.
            pool = Parallel(max(workers, 2), return_as="generator", batch_size=1)
            warming = pool(delayed(warm_up)(run) for _ in range(workers))
            try:
                backgrounds = find_backgrounds(chosen.backgrounds, model.coco_classes, chosen.licences, warn)
            finally:
                list(warming)
            report(backgrounds.summary)
            sources["backgrounds"] = backgrounds.fingerprint
            settings = chosen.settings()
            manifest = Manifest(
                FORMAT_VERSION, grevy.__version__, chosen.subjects, chosen.per_subject, settings, sources
            )
            with claim_folder(root, manifest, model, backgrounds):
                if chosen.pose_prior:
                    publish(root / POSE_PRIOR, encode_prior(prior, model), replace=True)
                made = _fill(pool, run, backgrounds, workers, report)
                dataset = open_dataset(root)
                if made or not (root / PREVIEW).exists():
                    _write_preview(dataset)
    except BrokenExecutor as error:
        raise GrevyError(
            f"A worker died while writing {root}: Blender crashed, or memory ran out. Finished shards are safe. Run "
            f"the same command again to resume, with fewer --workers if memory is short."
        ) from error
    took = f"in {time.monotonic() - started:.1f} s" if made else "already, so there was nothing to do"
    report(f"{root} has all {len(dataset):,} samples {took}. Have a look at {root / PREVIEW}.")
    return dataset


def plan_shards(gaps: list[Span], workers: int, most: int) -> list[Span]:
    """Cut `gaps` into shards of at most `most` samples, small enough to keep all workers busy to the end.

    Subjects take turns, so that workers start on different ones and a dataset is varied long before it is complete.
    """
    share = -(-sum(gap.size for gap in gaps) // workers)
    rounds = max(-(-share // most), 1 if len(gaps) % workers == 0 or len(gaps) == 1 else 4)
    size = max(-(-share // rounds), 1)
    shards = []
    for gap in gaps:
        cuts = np.linspace(gap.start, gap.stop, -(-gap.size // size) + 1).round().astype(int).tolist()
        shards += [Span(gap.subject, start, stop) for start, stop in pairwise(cuts)]
    return sorted(shards, key=lambda span: (span.start, span.subject))


def _fill(pool: Parallel, run: Run, backgrounds: Catalogue, workers: int, report: Callable[[str], None]) -> int:
    """Write what the dataset lacks, and return how many samples that was."""
    options = run.options
    finished = finished_spans(options.root)
    for subject in {span.subject for span in finished}:
        if not subject_path(options.root, subject).exists():
            subject_of(run, subject)
    gaps = missing_spans(finished, options.subjects, options.per_subject)
    total, lacking = options.subjects * options.per_subject, sum(gap.size for gap in gaps)
    if not lacking:
        return 0
    if lacking < total:
        report(f"Resuming: {total - lacking:,} of {total:,} samples are there already.")
    slow = options.renderer == "cycles" and not options.unlit
    shards = plan_shards(gaps, workers, SLOW_SHARD if slow else min(SHARD_PIXELS // options.size**2, 1024))
    tasks = [[span] for span in shards] if workers > 1 else [shards]
    with (
        tempfile.TemporaryDirectory(prefix="grevy-") as scratch,
        progress_bar("Rendering", total, total - lacking, options.quiet) as show,
    ):
        tally = Path(scratch, "tally")
        tally.touch()
        results = pool(
            delayed(write_shards)(run, backgrounds, spans, tally, n == 0 and lacking == total)
            for n, spans in enumerate(tasks)
        )
        _wait(results, lambda: show(total - lacking + tally.stat().st_size))
    return lacking


def _wait(results: Iterable[None], tick: Callable[[], None]) -> None:
    """Wait for all `results`, calling `tick` a few times a second and at the end."""
    over = threading.Event()

    def keep_ticking() -> None:
        while not over.wait(0.25):
            tick()

    ticker = threading.Thread(target=keep_ticking, daemon=True)
    ticker.start()
    try:
        list(results)
    finally:
        over.set()
        ticker.join()
    tick()


def _write_preview(dataset: Dataset) -> None:
    """Replace the early preview, of one subject, by one of the whole dataset."""
    chosen = np.unique(np.linspace(0, len(dataset) - 1, PREVIEW_SAMPLES).astype(int))
    write_sheet(dataset.root / PREVIEW, [dataset.sample(i, keys=["image"])["image"] for i in chosen])


def _default_workers() -> int:
    return max(1, min(cpu_count(), psutil.virtual_memory().available // WORKER_MEMORY))


def check_names(options: Options, model: AnimalModel, prior: PosePrior) -> None:
    """Refuse activities and coats that do not exist."""
    for flag, given, known in (
        ("--activities", options.activities, prior.activities),
        ("--coat", [options.coat], recipes_for(model)),
    ):
        for name in given:
            if name is not None and name not in known:
                raise GrevyError(f"{flag} cannot be {name!r}. Choose from: {', '.join(known)}.")
    if options.stage:
        on_a_stage(prior, options.activities)
    for kind in model.only(options.species).species[options.species].kinds:
        find_recipe(model, options.coat or kind.coat)


def _stage_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise GrevyError(f"Cannot read the stage {path}: {error.strerror}. Give a .blend file.") from error

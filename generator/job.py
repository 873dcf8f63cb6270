"""The main job: plan the shards that a dataset lacks, and have the workers write them."""

import dataclasses
import hashlib
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path

import numpy as np

import grevy
from generator.backgrounds import Catalogue, find_backgrounds
from generator.coats import find_recipe, recipes_for
from generator.crew import Crew, local_crew
from generator.folder import check_folder, claim_folder, furnish
from generator.options import WHOLE, Options
from generator.places import on_a_stage
from generator.plan import Needs, plan_shards, survey
from generator.subjects import open_captured
from generator.worker import PREVIEW_SAMPLES, Run, Task
from grevy.console import progress_bar, say, warn
from grevy.dataset.checked import note_checked
from grevy.dataset.format import FORMAT_VERSION, POSE_PRIOR, PREVIEW, Span, missing_spans, subject_path
from grevy.dataset.manifest import Manifest
from grevy.dataset.reader import Dataset, open_dataset
from grevy.errors import GrevyError
from grevy.files import make_folder
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.prior_file import prior_fingerprint
from grevy.model.storage import chosen_model, encode_model, fingerprint
from grevy.model.subdivision import subdivided
from grevy.sheet import encode_sheet
from pose_priors import PosePrior

SHARD_PIXELS = 256 * 640**2
"""The most that one shard holds: about 60 MB with JPEG."""

SLOW_SHARD = 8
"""Samples in a shard of the cycles renderer, so that an interruption costs minutes at most."""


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

    with _crew(chosen, report) as crew:
        with crew.warming(run):
            backgrounds = find_backgrounds(chosen.backgrounds, model.coco_classes, chosen.licences, warn)
        report(backgrounds.summary)
        sources["backgrounds"] = backgrounds.fingerprint
        counts = chosen.subjects, chosen.per_subject
        wanted = Manifest(FORMAT_VERSION, grevy.__version__, *counts, chosen.settings(), sources)
        with claim_folder(root, run, wanted, report) as manifest:
            furnish(run, model, prior, backgrounds)
            needs = survey(root, manifest, chosen.portion, chosen.quiet)
            _fill(crew, run, backgrounds, needs, report)
            dataset = open_dataset(root)
            if not (lacking := sum(gap.size for gap in missing_spans(dataset.spans, *counts))):
                run.renew(PREVIEW, _preview(dataset))
    made = needs.gaps or needs.damaged or needs.subjects
    took = f"in {time.monotonic() - started:.1f} s" if made else "already, so there was nothing to do"
    if chosen.portion == WHOLE:
        report(f"{root} has all {len(dataset):,} samples {took}. Have a look at {root / PREVIEW}.")
    else:
        rest = f"still lacks {lacking:,} of other parts" if lacking else f"is complete. Have a look at {root / PREVIEW}"
        report(f"Part {chosen.portion} has its {needs.total:,} samples {took}. {root} {rest}.")
    return dataset


def _crew(options: Options, report: Callable[[str], None]) -> AbstractContextManager[Crew]:
    if not options.cluster:
        return local_crew(options)
    from generator.cluster import cluster_crew  # Dask takes a while to import

    return cluster_crew(options.cluster, options.workers, report)


def _fill(crew: Crew, run: Run, backgrounds: Catalogue, needs: Needs, report: Callable[[str], None]) -> None:
    """Write what the run's part lacks."""
    options, root = run.options, run.options.root

    def write(tasks: list[Task], progress: Callable[[int], None]) -> None:
        make_folder(run.scratch)
        with closing(crew.write(run, backgrounds, tasks, progress)) as results:
            for task in results:
                subjects = {subject_path(root, span.subject) for span in task.spans}
                note_checked(root, [*subjects, *(span.path(root) for span in task.spans if span.size)])

    if needs.subjects:
        write([Task([Span(subject, 0, 0)]) for subject in needs.subjects], lambda made: None)
    if not (lacking := sum(span.size for span in needs.gaps + needs.damaged)):
        return
    total = max(needs.total, lacking)  # a damaged shard may reach into the next part
    if lacking < total:
        report(f"Resuming: {total - lacking:,} of {total:,} samples are there already.")
    slow = options.renderer == "cycles" and not options.unlit
    most = SLOW_SHARD if slow else min(SHARD_PIXELS // options.size**2, 1024)
    shards = needs.damaged + (plan_shards(needs.gaps, crew.size, most) if needs.gaps else [])
    with progress_bar("Rendering", total, total - lacking, options.quiet) as show:
        tasks = [Task([span], needs.fresh and span[:2] == (0, 0)) for span in shards]
        write(tasks, lambda made: show(total - lacking + made))


def _preview(dataset: Dataset) -> bytes:
    """One of the whole dataset, to replace the early one of its first subject."""
    chosen = np.unique(np.linspace(0, len(dataset) - 1, PREVIEW_SAMPLES).astype(int))
    return encode_sheet([dataset.sample(i, keys=["image"])["image"] for i in chosen])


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

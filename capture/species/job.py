"""A run of `grevy capture-species`: the species are shared out among the workers, and then joined."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from joblib import Parallel, cpu_count, delayed

import grevy
from capture.folder import digest
from capture.species.commands import CaptureSpeciesCommand, Settings
from capture.species.directions import directions_of
from capture.species.folder import FORMAT_VERSION, OVERVIEW, Index, claim_folder, mesh_file, species_files
from capture.species.likeness import chosen_kinds, likeness_lines, nearest_kind
from capture.species.record import FEWEST, Record
from capture.species.results import stage_lines, write_results
from capture.species.sheet import check_sheet
from capture.species.stages import capture_record
from generator.crew import processes
from grevy.allocator import keep_freed_memory
from grevy.annotations.categories import species_named
from grevy.annotations.records import Annotation, Coco
from grevy.console import say, status_bar
from grevy.errors import GrevyError
from grevy.files import publish, user_path
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import Fitter
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.prior_file import prior_fingerprint
from grevy.model.storage import fingerprint
from grevy.prediction.recording import nothing
from pose_priors import PosePrior

MOST_ANIMALS, MOST_IN_ALL = 200, 5000


def run(command: CaptureSpeciesCommand) -> None:
    """Capture all that can be, and then fail if an annotation or a species had to be left out."""
    model, root = command.load_model(command.coco, "bird").only(command.species), user_path(command.out)
    source, prior = command.read_labels(command.coco, model), pose_prior(model, command.pose_prior)
    if command.model is None and len(named := {species_named(a.category.name, model) for a in source.animals}) == 1:
        model = model.only(named.pop())
    groups = by_species(source, model)
    files, chosen = species_files(root, groups), chosen_kinds(command.like, list(groups), model)
    settings = [command.directions, float(command.freedom), prior_fingerprint(prior, model)]
    inputs = {name: digest(animals, settings, photos=False) for name, animals in groups.items()}
    with claim_folder(root, Index(FORMAT_VERSION, grevy.__version__, model.name, fingerprint(model)), files.values()):
        records = {name: Record.read(path, inputs[name]) for name, path in files.items() if os.path.lexists(path)}
        if records and not command.quiet:
            say(f"Keeping {len(records):,} of {len(groups):,} species from an earlier run.")
        lacking = sorted(groups.keys() - records.keys(), key=lambda name: (-len(groups[name]), name))
        tasks = (
            delayed(_capture)(name, groups[name], model, prior, command, files[name], inputs[name]) for name in lacking
        )
        workers = max(min(command.workers or cpu_count(), len(lacking)), 1)
        with processes("A worker died; memory may have run out. Finished species are safe."):
            pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            _gather(pool(tasks), groups, records, source.problems, command.quiet or not lacking)
        if not records:
            raise nothing("captured", source.problems)
        records = {name: records[name] for name in groups if name in records}
        likes = {name: chosen.get(name) or nearest_kind(model, record.mean) for name, record in records.items()}
        write_results(root, source, model, prior, groups, records, likes)
    if not command.quiet:
        say("\n".join([*stage_lines(records), *likeness_lines(likes, model)]))
        say(f"Look at {root / OVERVIEW}, and at the check sheets in {files[next(iter(records))].parent}.")
    source.conclude()


def by_species(source: Coco, model: AnimalModel) -> dict[str, list[Annotation]]:
    """The animals that can be fitted, under their categories' names, in order of those. The rest are problems."""
    if len(source.animals) > MOST_IN_ALL:
        raise GrevyError(
            f"{source.path} has {len(source.animals):,} animals, and at most {MOST_IN_ALL:,} can be captured. Choose "
            "species with --category."
        )
    groups: dict[str, list[Annotation]] = {}
    for animal in source.animals:
        name = " ".join("".join(c if c.isprintable() else " " for c in animal.category.name).split())
        own = groups.setdefault(name or str(animal.category.id), [])
        try:
            Evidence.of(animal).check(model)
            own.append(animal)
        except GrevyError as error:
            source.problems.append(f"Annotation {animal.id!r}: {error}")
    for name, animals in list(groups.items()):
        if not FEWEST <= len(animals) <= MOST_ANIMALS:
            count = len(groups.pop(name))
            source.problems.append(f"Species {name!r}: it needs {FEWEST} to {MOST_ANIMALS} animals, and has {count:,}.")
    if not groups:
        raise nothing("captured", source.problems)
    return dict(sorted(groups.items()))


def _gather(
    results: Iterator[tuple[str, Record | str]],
    groups: Mapping[str, Sequence[Annotation]],
    records: dict[str, Record],
    problems: list[str],
    quiet: bool,
) -> None:
    done, total = sum(len(groups[name]) for name in records), sum(map(len, groups.values()))
    with status_bar("Capturing", quiet) as show:
        for name, result in results:
            if isinstance(result, Record):
                records[name] = result
            else:
                problems.append(f"Species {name!r}: {result}")
            done += len(groups[name])
            show(done / total, f"{len(records):,}/{len(groups):,} species")


def _capture(
    name: str,
    animals: list[Annotation],
    model: AnimalModel,
    prior: PosePrior,
    settings: Settings,
    path: Path,
    inputs: str,
) -> tuple[str, Record | str]:
    """In a worker: write one species' files, or say why it cannot be captured."""
    keep_freed_memory()
    torch.set_num_threads(1)  # the matrices are too small to share
    evidences = [Evidence.of(animal) for animal in animals]
    try:
        record = capture_record(Fitter(model, None, prior), directions_of(model), evidences, settings)
    except GrevyError as error:
        return name, str(error)
    publish(path.with_suffix(".obj"), mesh_file(model, model.template + record.mean), replace=True)
    publish(path.with_suffix(".jpg"), check_sheet(model, record, animals), replace=True)
    publish(path, record.encoded(inputs))
    return name, record

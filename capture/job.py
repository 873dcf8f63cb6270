"""A run of `grevy capture`."""

from collections.abc import Sequence
from itertools import count

import numpy as np

import grevy
from capture.commands import CaptureCommand
from capture.folder import check_folder, claim_folder, digest, earlier_fits, file_hash, save_capture
from capture.individual import Studio
from capture.sculpting import Sculptor
from capture.sheet import check_sheet
from capture.starting import Starter
from grevy.annotations.categories import species_named
from grevy.annotations.records import Annotation, Coco
from grevy.console import say, status_bar, warn
from grevy.dataset.captured import FORMAT_VERSION, Index
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.fitting.evidence import FEWEST_POINTS
from grevy.fitting.records import fit_info, fit_keys
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.prior_file import prior_fingerprint
from grevy.model.storage import fingerprint
from grevy.prediction.folder import safe_name
from grevy.prediction.recording import recording
from pose_priors import PosePrior

WELL_SEEN = 0.4
"""If the photos show less of a coat than this, the user is told."""


def run(command: CaptureCommand) -> None:
    """Capture all that can be, and then fail if an annotation had to be left out."""
    model, root = command.load_model(command.coco), user_path(command.out)
    source, prior = command.read_labels(command.coco, model, photos=True), pose_prior(model, command.pose_prior)
    species = command.species or _species(source, model)
    fitter, weights = _starter(command, model, species, prior, source)
    index = Index(FORMAT_VERSION, grevy.__version__, model.name, fingerprint(model), species, command.texture_size)
    check_folder(root, index)
    studio = Studio(fitter, Sculptor(model, species, prior), command.texture_size, command.keep_light)
    settings = [command.keep_light, prior_fingerprint(prior, model), weights]
    named, made, kept = individuals(source), 0, 0
    with (
        claim_folder(root, index, model),
        recording(root, source, "captured", **fit_info(model)) as record,
        status_bar("Capturing", command.quiet) as show,
    ):
        for number, (name, animals) in enumerate(named.items(), 1):
            path, inputs = root / f"{name}.h5", digest(animals, settings)
            try:
                fits = earlier_fits(path, model, animals, inputs, source.problems)
            except GrevyError as error:
                source.problems.append(f"Annotation {animals[0].id!r}: {error}")
                continue
            kept += fits is not None
            if fits is None:
                problems: list[str] = []
                found = studio.capture(animals, problems)
                source.problems.extend(problems)
                if found is None:
                    continue
                fits, made = found.fits, made + 1
                record.folder.save(name, name, {".jpg": check_sheet(found)})
                save_capture(path, index, animals, found, inputs, problems)
                if (seen := found.trust.mean()) < WELL_SEEN:
                    warn(f"The photos show only {seen:.0%} of {name}'s coat. Add one from the side, if you have it.")
            for animal, fit in ((animal, fits[animal]) for animal in animals if animal in fits):
                record.add(animal, fit.prediction(size=animal.photo.size), None, subject=path.name, **fit_keys(fit))
            show(number / len(named), f"{number:,}/{len(named):,}")
    if not command.quiet:
        earlier = f", and kept {kept:,} from an earlier run" * bool(kept)
        say(f"Captured {made:,} subject{'s' * (made != 1)}{earlier}. The check sheets are the .jpg files in {root}.")
    source.conclude()


def individuals(source: Coco) -> dict[str, list[Annotation]]:
    """The annotations of each individual, under a name for its files. One without an `individual_id` stands alone."""
    groups: dict[tuple[bool, object], list[Annotation]] = {}
    for animal in source.animals:
        key = (False, animal.id) if animal.individual in (None, "") else (True, str(animal.individual))
        groups.setdefault(key, []).append(animal)
    named: dict[str, list[Annotation]] = {}
    numbers: dict[str, count[int]] = {}
    taken = set()
    for (has_id, id), animals in groups.items():
        name = base = safe_name(str(id) if has_id else f"{animals[0].photo.path.stem[:60]}_{id}")
        while name.casefold() in taken:  # some file systems ignore letter case
            name = f"{base}-{next(numbers.setdefault(base.casefold(), count(2)))}"
        taken.add(name.casefold())
        if usable := _once_a_photo(animals, source.problems):
            named[name] = usable
    return named


def _once_a_photo(animals: Sequence[Annotation], problems: list[str]) -> list[Annotation]:
    """Two animals in one photo are not one individual, and there is no telling which of them is."""
    by_photo: dict[object, list[Annotation]] = {}
    for animal in animals:
        by_photo.setdefault(animal.photo.id, []).append(animal)
    for both in by_photo.values():
        if len(both) > 1:
            problems.append(
                f"Annotations {', '.join(repr(animal.id) for animal in both)} are in one photo, and have the same "
                f"individual_id {both[0].individual!r}. Give each animal its own."
            )
    return [own[0] for own in by_photo.values() if len(own) == 1]


def _starter(
    command: CaptureCommand, model: AnimalModel, species: str, prior: PosePrior, source: Coco
) -> tuple[Starter, str | None]:
    """With the hash of its network's file, if it has one."""
    counts = (0 if one.keypoints is None else np.count_nonzero(one.keypoints[:, 2] > 0) for one in source.animals)
    if command.no_network or (command.checkpoint is None and min(counts, default=0) >= FEWEST_POINTS):
        return Starter(model, species, prior), None
    from grevy.networks.storage import SHIPPED, network_file, read_network  # timm takes seconds to import
    from grevy.prediction.predictor import Predictor

    stored = read_network(weights := network_file(command.checkpoint or SHIPPED))
    if command.checkpoint is None and fingerprint(stored.model) != fingerprint(model):
        return Starter(model, species, prior), None
    return Starter(model, species, prior, Predictor(stored.network().eval())), file_hash(weights)


def _species(source: Coco, model: AnimalModel) -> str:
    """The one that the categories' names say, or the model's only one."""
    named = {species_named(name, model) for name in {animal.category.name for animal in source.animals}}
    for species, *others in (named, model.species or [None]):
        if species and not others:
            return species
    raise GrevyError(
        f"Subjects are of one species, and the categories in {source.path} do not say which. Give --species, one of: "
        f"{', '.join(model.species)}."
    )

"""Taking charge of the output folder: start a dataset there, or make sure that it holds the same one."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from generator.backgrounds import Catalogue
from generator.claims import claiming, require_alone
from generator.options import PATHS
from generator.worker import Run
from grevy.dataset.captured import Captured
from grevy.dataset.format import (
    BACKGROUNDS,
    MANIFEST,
    MODEL,
    POSE_PRIOR,
    SHARDS,
    SUBJECTS,
    finished_spans,
    subject_path,
)
from grevy.dataset.manifest import Manifest, load_manifest
from grevy.dataset.verify import background_count
from grevy.errors import GrevyError
from grevy.files import PARTIAL, make_folder, publishing
from grevy.folders import ELSEWHERE, check_destination
from grevy.model.animal import AnimalModel
from grevy.model.prior_file import encode_prior
from grevy.model.storage import encode_model, fingerprint, load_model
from pose_priors import PosePrior

COUNTS = ("subjects", "per_subject")


def check_folder(root: Path) -> Manifest | None:
    """The manifest of the dataset at `root`, if there is one. A folder that holds something else, or that plainly
    cannot be written, is refused. This changes nothing."""
    check_destination(root, MANIFEST, "dataset")
    try:
        return load_manifest(root) if (root / MANIFEST).exists() else None
    except GrevyError as error:
        raise GrevyError(f"{error} {ELSEWHERE}") from error


@contextmanager
def claim_folder(root: Path, run: Run, wanted: Manifest, report: Callable[[str], None]) -> Iterator[Manifest]:
    """Hold the run's part of the dataset at `root`, which is started or resized if need be, and give its manifest."""
    with ExitStack() as held:
        with claiming(root, run.options.portion, held):
            if not (root / MANIFEST).exists():
                wanted.save(root)
            stored = load_manifest(root)
            _require_same(root, stored, wanted, run.captured)
            if stored.counts != wanted.counts:
                require_alone(root, run.options.portion)
                _resize(root, stored, wanted)
                report(
                    "Resizing from {:,} subjects × {:,} samples to {:,} × {:,}.".format(*stored.counts, *wanted.counts)
                )
            for leftover in root.glob(f".{MANIFEST}.*{PARTIAL}"):
                leftover.unlink()
            manifest = load_manifest(root)
        yield manifest


def furnish(run: Run, model: AnimalModel, prior: PosePrior, backgrounds: Catalogue) -> None:
    """Put the dataset's fixed files in place, where they are missing or damaged."""
    root = run.options.root
    for folder in (SHARDS, SUBJECTS):
        make_folder(root / folder)
    if not _holds(lambda: fingerprint(load_model(root / MODEL)) == fingerprint(model)):
        run.renew(MODEL, encode_model(model))
    if not _holds(lambda: background_count(root) == len(backgrounds)):
        with publishing(root / BACKGROUNDS, True, make_folder(run.scratch)) as temporary:
            backgrounds.save(temporary)
    if run.options.pose_prior:
        run.renew(POSE_PRIOR, encode_prior(prior, model))


def _holds(check: Callable[[], bool]) -> bool:
    with suppress(GrevyError):
        return check()
    return False


def _require_same(root: Path, stored: Manifest, wanted: Manifest, captured: Captured | None) -> None:
    if captured and stored.subjects != wanted.subjects:  # the fingerprint is of those that the dataset uses
        used = Captured.open(captured.root, stored.subjects).fingerprint
        wanted = dataclasses.replace(wanted, sources=wanted.sources | {"captured_subjects": used})
    if differences := _differences(stored, wanted):
        resume = f"To resume it, repeat the settings in its {MANIFEST}"
        raise GrevyError(
            f"{root} holds a dataset that was made differently: {'; '.join(differences)}. Nothing was changed. "
            f"{resume if finished_spans(root) else 'It has no samples yet, so delete it'}, or choose another --out."
        )


def _resize(root: Path, stored: Manifest, wanted: Manifest) -> None:
    """A count may fall, as long as no sample that has been made is left out."""
    if any(span.subject >= wanted.subjects or span.stop > wanted.per_subject for span in finished_spans(root)):
        subjects, each = map(max, stored.counts, wanted.counts)
        raise GrevyError(
            f"{root} has samples beyond --subjects {wanted.subjects} --per-subject {wanted.per_subject}, and none is "
            f"ever dropped. Nothing was changed. Give --subjects {subjects} --per-subject {each}, or another --out."
        )
    for subject in range(wanted.subjects, stored.subjects):  # a captured one might take its number later
        subject_path(root, subject).unlink(missing_ok=True)
    dataclasses.replace(wanted, resized_from=stored.counts).save(root)


def _differences(stored: Manifest, wanted: Manifest) -> list[str]:
    """Files are compared by content, so that they may move."""
    found = [
        f"--{name.replace('_', '-')} was {stored.settings.get(name)}, not {value}"
        for name, value in wanted.settings.items()
        if name not in PATHS + COUNTS and stored.settings.get(name) != value
    ]
    for name in sorted(stored.sources.keys() | wanted.sources.keys()):
        if stored.sources.get(name) != wanted.sources.get(name):
            was = stored.settings.get(name)
            other = f"{'other' if name.endswith('s') else 'another'} {name.replace('_', ' ')}"
            found.append(f"it had {other}" + (f" ({was})" if was else ""))
    if stored.grevy_version != wanted.grevy_version:
        found.append(f"Grevy was version {stored.grevy_version}, not {wanted.grevy_version}")
    return found

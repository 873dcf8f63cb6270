"""What is written once all species are there: the model, the fits, and the tables of traits and scores."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from capture.species.folder import OVERVIEW, SCORES, TRAITS
from capture.species.record import STAGES, Record
from capture.species.sheet import overview
from capture.species.space import shape_space, traits
from grevy.annotations.records import Annotation, Coco
from grevy.dataset.format import MODEL
from grevy.files import publish, publishing
from grevy.fitting.evidence import Evidence
from grevy.fitting.records import fit_info, fit_keys
from grevy.metrics import HEADLINE, METRICS
from grevy.model.animal import AnimalModel, Kind
from grevy.model.storage import encode_model
from grevy.prediction.recording import recording
from grevy.spreadsheets import write_table
from pose_priors import PosePrior


def write_results(
    root: Path,
    source: Coco,
    model: AnimalModel,
    prior: PosePrior,
    groups: Mapping[str, Sequence[Annotation]],
    records: Mapping[str, Record],
    likes: Mapping[str, Kind],
) -> None:
    """Of the species that have `records`, captured with `model` and `prior` from those `groups` of animals."""
    space = shape_space(model, prior, records, likes)
    everyone = [(name, one, row, animal) for name, one in records.items() for row, animal in enumerate(groups[name])]
    with recording(root, source, "captured", **fit_info(space.model)) as fits:
        for name, record, row, animal in everyone:
            fit = space.moved_in(record.fit(row, model), name, row).judged(Evidence.of(animal))
            fit = fit if record.aligned[row] else replace(fit, failure="its alignment failed")
            if (found := fit.prediction(size=animal.size)).sound:
                fits.add(animal, found, None, species=name, aligned=bool(record.aligned[row]), **fit_keys(fit))
    publish(root / MODEL, encode_model(space.model), replace=True)
    publish(root / OVERVIEW, overview(model, records), replace=True)

    named = [(animal.id, name) for name, record, row, animal in everyone if record.aligned[row]]
    values = traits(model, records).round(7)
    columns = (f"shape_{k + 1}" for k in range(values.shape[1]))
    rows = ((*who, *own) for who, own in zip(named, values.tolist(), strict=True))
    with publishing(root / TRAITS, replace=True) as temporary:
        write_table(temporary, ("id", "species", *columns), rows)
    scores = (
        (animal.id, name, int(record.aligned[row]), stage, *(None if np.isnan(v) else round(v, 6) for v in own))
        for name, record, row, animal in everyone
        for stage, own in zip(STAGES, record.scores[:, row].tolist(), strict=True)
    )
    with publishing(root / SCORES, replace=True) as temporary:
        write_table(temporary, ("id", "species", "aligned", "stage", *HEADLINE), scores)


def stage_lines(records: Mapping[str, Record]) -> list[str]:
    """A table of each stage's scores: the mean over species of the mean over all their animals."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a species may lack masks or keypoints
        means = np.nanmean([np.nanmean(record.scores, axis=1) for record in records.values()], axis=0)
    lines = [f"{'stage':14}" + "".join(f"{METRICS[name].label:>10}" for name in HEADLINE)]
    for stage, row in zip(STAGES, means, strict=True):
        cells = ("-" if np.isnan(value) else METRICS[key].text(value) for key, value in zip(HEADLINE, row, strict=True))
        lines.append(f"{stage:14}" + "".join(f"{cell:>10}" for cell in cells))
    aligned = np.concatenate([record.aligned for record in records.values()])
    failed = f" The alignments of {np.count_nonzero(~aligned):,} failed: they are scored, but shape nothing."
    return [*lines, f"Captured {len(records):,} species from {len(aligned):,} animals." + failed * (not aligned.all())]

"""One evaluation, from its options to its table and its files."""

import dataclasses
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grevy.annotations import read_coco
from grevy.annotations.choosing import model_for_labels
from grevy.console import progress_bar, say
from grevy.errors import GrevyError
from grevy.export.destination import filling
from grevy.files import user_path
from grevy.model.storage import fingerprint
from grevy.scoring.report import REPORT, Row, Scores, write_report
from grevy.scoring.samples import recipe_of
from grevy.scoring.stored import ShapeLayer, StoredPredictions
from train.evaluation.cases import CocoCases, ReportedCases, ShardCases, shard_cases
from train.evaluation.commands import Evaluate
from train.evaluation.recording import recorded
from train.evaluation.scoring import score_stored, scored

if TYPE_CHECKING:
    from grevy.networks.network import Network
    from grevy.prediction.predictor import Predictor


def run(command: Evaluate) -> Scores:
    """Print the table, and fill `command.out`. A COCO file's problems are raised last, when the rest is scored."""
    with filling(user_path(command.out)) if command.out else nullcontext() as folder:
        if command.predictions:
            cases, scores = _score_predictions(command, command.predictions)
        else:
            cases, scores = _score_checkpoint(command, folder)
        for line in (_headline(command, scores), "", *scores.table(), *cases.notes):
            say(line)
        if folder:
            problems = cases.coco.problems if isinstance(cases, CocoCases) else []
            write_report(folder / REPORT, scores, _settings(command, cases), problems)
    if command.out:
        say(f"Wrote {command.out}." + " `grevy view` shows it with --predictions." * (not command.on_coco))
    if isinstance(cases, CocoCases):
        cases.coco.conclude()
    return scores


def _score_predictions(command: Evaluate, path: Path) -> tuple[ReportedCases, Scores]:
    model = model_for_labels(command.source, command.model, command.species, command.category)
    coco = read_coco(
        command.source,
        model.only(command.species),
        keypoint_map=command.keypoint_map,
        categories=command.category,
        photos=False,
    )
    for note in coco.notes:
        say(note)
    cases = CocoCases(coco, model, command.limit)
    return cases, score_stored(StoredPredictions(path), cases)


def _score_checkpoint(command: Evaluate, folder: Path | None) -> tuple[ReportedCases, Scores]:
    refinement = command.refinement
    shards = None if command.on_coco else shard_cases(command.source, command.split or "val", command.limit)
    from grevy.networks.devices import pick_device
    from grevy.networks.storage import SHIPPED, load_network, require_same_model
    from grevy.prediction.predictor import Predictor

    checkpoint = command.checkpoint or SHIPPED
    network = load_network(checkpoint, pick_device(command.device))
    model = network.body.model
    cases: ReportedCases = shards or CocoCases(command.read(command.source, model), model, command.limit)
    require_same_model(network, cases.model, checkpoint, command.source)
    sides = (False, True)[: 1 + command.mirror]
    predictors = [Predictor(network, batch=command.batch, mirrored=side, refinement=refinement) for side in sides]
    return cases, _predict(predictors, cases, command.seed if command.noisy_boxes else None, folder)


def _predict(predictors: list["Predictor"], cases: ReportedCases, seed: int | None, folder: Path | None) -> Scores:
    results = (result for predictor in predictors for result in scored(predictor, cases, seed))
    rows: list[Row] = []
    with progress_bar("Scoring", len(cases) * len(predictors)) as show:
        for row, _, _ in recorded(results, folder, cases, _shape_layer(predictors[0].network)) if folder else results:
            rows.append(row)
            show(len(rows))
    if not rows:
        causes = cases.coco.problems[:5] if isinstance(cases, CocoCases) else cases.notes
        raise GrevyError("\n".join(["No animal could be scored.", *causes]))
    return Scores(rows)


def _shape_layer(network: "Network") -> ShapeLayer:
    """The layer is linear, so its answers to zero and to each feature alone say all about it."""
    count = network.heads.shape.out_features
    moved = network.deform(network.body.template.new_tensor(np.eye(count + 1, count))).numpy(force=True)
    return ShapeLayer(moved[-1], moved[:-1] - moved[-1])


def _headline(command: Evaluate, scores: Scores) -> str:
    count, how = sum(not row.mirrored for row in scores.rows), command.refinement
    what = "animal" if command.on_coco else f"{command.split or 'val'} sample".removeprefix("all ")
    scored_one = command.checkpoint or command.predictions or "The shipped network"
    parts = [
        f"{scored_one} on {count:,} {what}{'s' * (count != 1)} of {command.source}",
        "plus mirror images" * command.mirror,
        "from noisy boxes" * command.noisy_boxes,
        f"refined over {how.over} for {how.steps} steps ({how.background} background)" if how else "",
    ]
    return ", ".join(filter(None, parts))


def _settings(command: Evaluate, cases: ReportedCases) -> dict[str, Any]:
    names = ("checkpoint", "predictions", "limit", "mirror", "noisy_boxes", "seed", "category", "keypoint_map")
    model, how = cases.model, command.refinement
    settings = {"data": command.source} | {name: getattr(command, name) for name in names}
    settings |= {"refinement": how and dataclasses.asdict(how), "pck_scale": model.pck_scale}
    settings |= {"model": model.name, "model_fingerprint": fingerprint(model)}
    if isinstance(cases, ShardCases):
        settings |= {"split": command.split or "val", "recipe": recipe_of(cases.dataset.manifest)}
    return settings

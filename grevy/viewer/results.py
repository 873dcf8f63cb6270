"""Predictions of a dataset's samples, with their scores."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from grevy.console import progress_bar
from grevy.dataset.format import Span
from grevy.dataset.shard import Shard
from grevy.dataset.summary import Measure
from grevy.errors import GrevyError
from grevy.metrics import HEADLINE, METRICS, Answer, score
from grevy.prediction.result import Prediction
from grevy.scoring.report import REPORT, Row, read_report
from grevy.scoring.samples import Key, key_of, recipe_of, sample_named, stored_truth
from grevy.scoring.stored import SHAPE_LAYER, Entry, ShapeLayer, StoredPredictions
from grevy.viewer.source import Source

SCORES = {
    name: Measure(METRICS[name].label, METRICS[name].unit, METRICS[name].digits, METRICS[name].description)
    for name in (*HEADLINE, "keypoint_error", "joint_mm", "vertex_mm")
}
"""The metrics that the viewer shows, filters and sorts by, in the units that people see."""


class Results:
    """The predictions in the folder or file `path`. Those of another dataset than `source` are refused."""

    def __init__(self, path: Path, source: Source) -> None:
        self.source, self._model, manifest = source, source.model(), source.manifest()
        assert manifest is not None  # a shard alone has no model either
        self.recipe, self._stored = recipe_of(manifest), StoredPredictions(path)
        self.path, self.pck_scale = self._stored.path, self._model.pck_scale
        self.scores: dict[Key, dict[str, float]] = {}
        self.entries: dict[Key, Entry] = {}
        self.layer = None
        rows: list[Row] = []
        settings: dict[str, Any] = {}
        if "evaluation" in self._stored.info:
            report, layer = self.path.with_name(REPORT), self.path.with_name(SHAPE_LAYER)
            rows, settings = read_report(report) if report.exists() else (rows, settings)
            self.layer = ShapeLayer.load(layer) if layer.exists() else None
        if "recipe" not in settings:
            self._score()
        elif settings["recipe"] != self.recipe:
            raise self._refusal(f"it is of {settings.get('data')}, which was generated with other settings")
        for row in (row for row in rows if row.sample and not row.mirrored):
            assert row.sample is not None
            self.scores[row.sample] = row.scores
            if entry := self._stored.entries.get(str(row.id)):
                self.entries[row.sample] = entry
        if not any(keys for _, keys in self._by_shard(self.scores)):
            raise self._refusal("it has none of its samples")
        self.measures = {name: SCORES[name] for name in SCORES if any(name in own for own in self.scores.values())}

    def answer(self, shard: Shard, row: int) -> Answer:
        """A sample's predicted keypoints and mask."""
        if (entry := self.entries.get(key_of(shard, row))) is None:
            return Answer()
        return self._stored.answer(entry, self._model.convention.names, (shard.size[0], shard.size[1]))

    def mesh(self, key: Key) -> Prediction:
        """A sample's predicted animal, without a photo."""
        entry = self.entries.get(key)
        if entry is None or self.layer is None:
            raise GrevyError("There is no predicted mesh here.")
        try:
            K, pose, translation = (np.array(value, np.float32) for value in (entry.K, entry.pose, entry.translation))
            added = np.tensordot(np.array(entry.added_betas, np.float32), self._model.shape_dirs, 1)
            deformation, nothing = self.layer.deform(np.array(entry.shape)) + added, np.empty(0)
            found = Prediction(self._model, nothing, nothing, K.reshape(3, 3), pose, translation, deformation)
            if not found.sound:
                raise ValueError("it is not finite, or lies behind the camera")
        except (IndexError, TypeError, ValueError) as error:
            raise GrevyError(f"{self.path}, annotation {entry.id!r}: its parameters give no mesh ({error}).") from error
        return found

    def _refusal(self, cause: str) -> GrevyError:
        return GrevyError(
            f"{self.path} does not belong to {self.source.path}: {cause}. View the dataset that it was predicted from."
        )

    def _by_shard(self, keys: Container[Key]) -> Iterator[tuple[Span, list[Key]]]:
        for span in self.source.spans():
            yield span, [key for index in range(span.start, span.stop) if (key := (span.subject, index)) in keys]

    def _score(self) -> None:
        """For predictions from an export. Its images are named after their samples, and boxes tell the animals."""
        named: dict[Key, list[Entry]] = {}
        for entry in self._stored.entries.values():
            if (key := sample_named(name := self._stored.file_name(entry))) is None:
                raise self._refusal(f"it has {name!r}, which is not an image of an export")
            named.setdefault(key, []).append(entry)
        with progress_bar("Scoring", len(named), quiet=len(named) < 500) as show:
            for span, keys in self._by_shard(named):
                for key in keys:
                    self._score_sample(span, key, named[key])
                    show(len(self.scores))

    def _score_sample(self, span: Span, key: Key, entries: list[Entry]) -> None:
        try:
            shard, row = self.source.shard(span), key[1] - span.start
            truth = stored_truth(shard, row)
        except GrevyError:
            return  # the viewer names a damaged shard, and shows the rest
        boxes = [tuple(shard.value("box", own).tolist()) for own in shard.animal_rows(row)]
        for entry in entries:
            if (box := entry.true_bbox or entry.input_bbox) not in boxes:
                raise self._refusal(f"its annotation {entry.id!r} has another box than sample {key[0]}/{key[1]}")
            if box == boxes[0]:
                self.entries[key] = entry
                self.scores[key] = score(truth, self.answer(shard, row), self.pck_scale)

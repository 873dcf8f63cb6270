"""`grevy evaluate`, with a predictor that knows the answers and with a real network."""

import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from evaluating import evaluated, exported, know, worse_by_index
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from grevy.annotations import read_coco
from grevy.errors import GrevyError
from grevy.model.storage import save_model
from grevy.networks.storage import load_network
from grevy.prediction.predictor import Predictor
from grevy.prediction.result import Prediction
from grevy.scoring.report import Row, Scores
from grevy.scoring.stored import ShapeLayer
from train.evaluation.cases import CocoCases, evenly, noisy_box, shard_cases
from train.evaluation.commands import evaluate
from train.evaluation.extremes import Extremes
from train.evaluation.scoring import scored
from train.evaluation.shape_space import widest_features


@pytest.fixture(scope="module")
def labels(small, tmp_path_factory):
    return exported(small, tmp_path_factory.mktemp("labels"))


@pytest.fixture(scope="module")
def spoilt(small, checkpoint, labels, tmp_path_factory):
    """The folder and report of imperfect answers to the COCO file."""
    with pytest.MonkeyPatch.context() as patch:
        know(patch, small, worse_by_index)
        out = tmp_path_factory.mktemp("spoilt")
        return out, evaluated(out, "--coco", labels, "--checkpoint", checkpoint)


def means(report):
    return {name: value["mean"] for name, value in report["summary"].items()}


def changed(labels, change):
    content = json.loads(labels.read_text())
    change(content)
    (path := labels.with_name("changed.json")).write_text(json.dumps(content))
    return path


def test_the_truth_scores_perfectly_when_mirrored_and_from_noisy_boxes(
    small, checkpoint, monkeypatch, tmp_path, capsys
):
    asked = know(monkeypatch, small)
    report = evaluated(tmp_path, small.root, "--checkpoint", checkpoint, "--mirror", "--noisy-boxes")
    scores = means(report)
    assert scores["pck05"] == scores["pck10"] == scores["pck05_seen"] == 1
    assert scores["iou"] > 0.999 and scores["vertex_mm"] < 0.1 and scores["joint_mm"] < 0.1
    held_out = [((1, index), mirrored) for mirrored in (False, True) for index in range(6)]
    assert [(tuple(row["sample"]), row["mirrored"]) for row in report["animals"]] == held_out
    assert [question[:2] for question in asked] == held_out
    assert all((box != small[6 + key[1]]["box"]).all() for key, _, box in asked)
    assert "100.0% to 100.0%" in capsys.readouterr().out
    for name in ("worst_and_best.png", "shape_space.png"):
        assert np.asarray(Image.open(tmp_path / name)).std() > 20


def test_a_predictor_that_ignores_the_mirror_loses_only_there(small, checkpoint, monkeypatch, tmp_path):
    mirror, calls = Prediction.mirrored, iter(range(99))
    know(monkeypatch, small)
    monkeypatch.setattr(Prediction, "mirrored", lambda self: mirror(self) if next(calls) % 2 else self)
    plain, mirrored = evaluated(tmp_path, small.root, "--checkpoint", checkpoint, "--mirror", "--limit", 1)["animals"]
    assert plain["scores"]["pck05"] == 1 and mirrored["scores"]["pck05"] < 0.7


def test_the_size_is_the_true_boxs_and_hidden_keypoints_count(small, checkpoint, monkeypatch, tmp_path):
    def shifted(found, key):
        reach = 0.05 * max(small[6 + key[1]]["box"][2:]) * 256 / 246 * (1.001 if key[1] % 2 else 0.999)
        return dataclasses.replace(found, K=found.K + np.array([[0, 0, reach], [0, 0, 0], [0, 0, 0]]))

    know(monkeypatch, small, shifted)
    rows = evaluated(tmp_path, small.root, "--checkpoint", checkpoint, "--noisy-boxes")["animals"]
    assert [row["scores"]["pck05"] for row in rows] == [1, 0] * 3
    flags = np.array([case.truth.keypoints[:, 2] for case in shard_cases(small.root)])
    assert set(flags.ravel()) == {1, 2}


def test_scores_are_those_of_the_written_predictions(labels, spoilt):
    out, report = spoilt
    truth, found = COCO(labels), COCO(out / "predictions.json")
    assert [row["failed"] for row in report["animals"]] == [False] * 5 + [True] and len(found.anns) == 5
    for row in report["animals"][:5]:
        true, guess = truth.anns[row["id"]], found.anns[row["id"]]
        a, b = (np.reshape(one["keypoints"], (-1, 3)) for one in (true, guess))
        errors = np.hypot(*(a - b)[a[:, 2] > 0, :2].T) / (max(true["bbox"][2:]) * 256 / 246)
        assert row["scores"]["pck05"] == np.mean(errors < 0.05)
        assert row["scores"]["iou"] == pytest.approx(
            rle.iou([guess["segmentation"]], [true["segmentation"]], [0]).item()
        )
    assert means(report)["iou"] == pytest.approx(sum(row["scores"]["iou"] for row in report["animals"][:5]) / 6)


def test_stored_predictions_score_alike_without_torch_or_photos(labels, spoilt, tmp_path):
    shutil.copy(labels, tmp_path / "LABELS.JSON")
    (tmp_path / "train.py").write_text("raise SystemExit('not this one')")
    code = "import sys; from grevy.cli import main; main(); assert 'torch' not in sys.modules"
    args = ["evaluate", "LABELS.JSON", "--predictions", spoilt[0], "--out", "again"]
    done = subprocess.run(
        [sys.executable, "-c", code, *args], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert "No usable prediction for 1 of 6" in done.stdout
    assert means(json.loads((tmp_path / "again/evaluation.json").read_text())) == pytest.approx(means(spoilt[1]), 1e-3)


def test_stored_keypoints_are_matched_by_name(labels, spoilt, tmp_path):
    def reverse(content):
        content["categories"][0]["keypoints"].reverse()
        for entry in content["annotations"]:
            entry["keypoints"] = np.reshape(entry["keypoints"], (-1, 3))[::-1].ravel().tolist()

    report = evaluated(tmp_path, changed(labels, reverse), "--predictions", spoilt[0] / "predictions.json")
    assert means(report) == pytest.approx(means(spoilt[1]), 1e-3)


def test_another_tools_empty_masks_score_zero(labels, spoilt, tmp_path):
    content = json.loads((spoilt[0] / "predictions.json").read_text())
    size = content["annotations"][0]["segmentation"]["size"]
    packed = rle.encode(np.zeros(size, np.uint8, order="F"))["counts"].decode()
    empty = [{"size": size, "counts": packed}, {"size": size, "counts": [size[0] * size[1]]}, [[5, 5] * 3], [[5, 5]]]
    for entry, segmentation in zip(content["annotations"], empty, strict=False):
        entry["segmentation"] = segmentation
        del entry["area"]
    (tmp_path / "other.json").write_text(json.dumps(content))
    rows = evaluated(tmp_path / "out", labels, "--predictions", tmp_path / "other.json")["animals"]
    assert [row["scores"]["iou"] for row in rows[:4]] == [0] * 4 and rows[4]["scores"]["iou"] > 0
    assert rows[0]["scores"]["pck10"] == spoilt[1]["animals"][0]["scores"]["pck10"] > 0


def test_stored_predictions_are_scored_with_the_model_and_the_species_given(labels, spoilt, small, tmp_path):
    def one_horse(content):
        content["categories"].append(content["categories"][0] | {"id": 99, "name": "horse"})
        content["annotations"][0]["category_id"] = 99

    save_model(dataclasses.replace(small.model, pck_scale=2 * small.model.pck_scale), tmp_path / "lax.npz")
    options = "--predictions", spoilt[0], "--model", tmp_path / "lax.npz", "--species", "zebra"
    rows = evaluated(tmp_path / "out", changed(labels, one_horse), *options)["animals"]
    assert len(rows) == 5
    for row, usual in zip(rows[:4], spoilt[1]["animals"][1:], strict=False):
        assert row["scores"]["pck05"] == usual["scores"]["pck10"]


@pytest.mark.parametrize(("table", "key", "value"), [("images", "file_name", "x.jpg"), ("annotations", "id", None)])
def test_predictions_of_another_file_are_refused(labels, spoilt, table, key, value):
    def change(content):
        for entry in content[table]:
            entry[key] = value or entry[key] + 500

    with pytest.raises(GrevyError, match=r"predictions\.json was not predicted from .*changed\.json"):
        evaluate("", [str(changed(labels, change)), "--predictions", str(spoilt[0])])


def test_a_bad_annotation_is_named_and_the_rest_is_scored(labels, spoilt, tmp_path, capsys):
    def spoil(content):
        content["annotations"][0]["keypoints"] = [1, 2, 2]
        del content["annotations"][1]["keypoints"], content["annotations"][1]["segmentation"]

    with pytest.raises(GrevyError, match="1 problem"):
        evaluated(tmp_path, changed(labels, spoil), "--predictions", spoilt[0])
    report = json.loads((tmp_path / "evaluation.json").read_text())
    assert len(report["animals"]) == 4 and len(report["problems"]) == 1
    assert "Left out 1 with neither" in capsys.readouterr().out


def score_network(network, cases):
    return Scores([row for row, _, _ in scored(Predictor(network), cases)])


def test_validation_and_the_command_agree_on_a_real_network(small, checkpoint, labels, tmp_path):
    network = load_network(checkpoint).train()
    scores = score_network(network, shard_cases(small.root, limit=3))
    report = evaluated(tmp_path, small.root, "--checkpoint", checkpoint, "--limit", 3)
    assert network.training and scores.means == pytest.approx(means(report))
    photos = CocoCases(read_coco(labels, small.model), small.model, limit=3)
    assert score_network(network, photos).merit == pytest.approx(scores.merit, abs=0.02)
    shape = np.random.default_rng(0).normal(size=(2, 40)).astype(np.float32)
    expected = network.deform(torch.tensor(shape)).detach()
    np.testing.assert_allclose(ShapeLayer.load(tmp_path / "shape_layer.npz").deform(shape), expected, atol=1e-5)
    with torch.no_grad():
        for weights in network.parameters():
            weights.fill_(np.nan)
    broken = score_network(network, shard_cases(small.root, limit=3))
    assert broken.merit == 0 and [row.failed for row in broken.rows] == [True] * 3


def test_another_model_is_refused_by_name(small, checkpoint, tmp_path):
    shutil.copytree(small.root, tmp_path / "okapis")
    save_model(dataclasses.replace(small.model, name="okapi"), tmp_path / "okapis/model.npz")
    with pytest.raises(GrevyError, match=rf"'{small.model.name}'.*okapis is of the model 'okapi'"):
        evaluated(tmp_path / "out", tmp_path / "okapis", "--checkpoint", checkpoint)
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten(small, checkpoint, tmp_path):
    (tmp_path / "predictions.json").write_text("mine")
    with pytest.raises(GrevyError, match="is not empty"):
        evaluated(tmp_path, small.root, "--checkpoint", checkpoint)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--checkpoint r", "Give one dataset"),
        ("d --coco a.json --checkpoint r", "Give one dataset"),
        ("d.json --checkpoint r --predictions p", "either --checkpoint"),
        ("d --checkpoint r --limit 0", "--limit cannot"),
        ("d --checkpoint r --seed 3", "--seed goes only"),
        ("d --checkpoint r", "not a Grevy dataset"),
        ("d --predictions p", "--predictions goes only with a COCO file"),
        ("a.json --checkpoint r --split all", "--split goes only"),
        ("a.json --predictions p --refine-steps 3", "--refine goes only"),
        ("a.json --checkpoint c --model m", "--model goes only with --predictions"),
        ("a.json --predictions p", "cannot be read"),
    ],
)
def test_bad_options(args, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GrevyError, match=message):
        evaluate("", args.split())


def test_box_noise_is_the_papers_and_belongs_to_the_animal(small):
    (case,) = shard_cases(small.root, limit=1)
    boxes = np.array([noisy_box(case, seed, False) for seed in range(300)])
    moves = (boxes - case.truth.box) / np.tile(case.truth.box[2:], 2)
    sides = np.hstack([moves[:, :2], moves[:, :2] + moves[:, 2:]])
    assert (sides.max(axis=0) > 0.09).all() and (sides.min(axis=0) < -0.09).all() and np.abs(sides).max() <= 0.1
    assert np.abs(np.corrcoef(sides.T) - np.eye(4)).max() < 0.2
    again = next(other for other in shard_cases(small.root, "all") if other.sample == case.sample)
    assert (noisy_box(again, 0, False) == boxes[0]).all() and (noisy_box(case, 0, True) != boxes[0]).all()


@given(st.integers(1, 500), st.integers(1, 600))
def test_a_limit_is_spread_evenly(count, limit):
    chosen = evenly(count, limit)
    assert len(set(chosen)) == min(count, limit) and 0 <= chosen[0] <= chosen[-1] < count
    assert np.diff([0, *chosen, count - 1]).max() <= -(-count // limit)


def test_the_sheet_keeps_the_extremes_and_no_photos(model):
    extremes, found = Extremes(), Prediction(model, np.ones((9, 9, 3)), *[None] * 5)
    for number in np.random.default_rng(0).permutation(100).tolist():
        extremes.add(Row(number, "", None, False, False, {"iou": number / 100}), found)
    assert [row.id for row, _ in extremes._kept] == [*range(12), *range(88, 100)]
    assert not any(kept.photo.size for _, kept in extremes._kept)


def test_the_shape_sheet_takes_the_widest_features_to_three_sigma():
    shapes = 5 + np.array([[1.0], [-1]]) * [1, 6, 2, 99, 9, 4]
    directions = np.ones((6, 7, 3))
    directions[3] = 0.001
    chosen, ends = widest_features(shapes, ShapeLayer(np.zeros((7, 3)), directions))
    assert chosen.tolist() == [4, 1, 5, 2]
    assert ends[0].tolist() == [[5, 5, 5, 5, 5 - 27, 5], [5, 5, 5, 5, 5 + 27, 5]]

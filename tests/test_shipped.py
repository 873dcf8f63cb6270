"""The network that comes with Grevy. The full tests download its transformer and the detector."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import generator
import grevy
from grevy.model.storage import fingerprint
from grevy.networks.storage import SHIPPED, network_file, read_network
from train.presets import PRESETS


def test_it_is_small_and_is_the_default_preset_on_the_built_in_model(model):
    stored = read_network("shipped")
    assert network_file("shipped") == SHIPPED and SHIPPED.stat().st_size < 25e6 and stored.borrowed
    assert stored.design == PRESETS["dino"].design and fingerprint(stored.model) == fingerprint(model)
    assert all(weight.isfinite().all() for weight in stored.weights.values())


@pytest.fixture(scope="module", params=["zebra", "horse"])
def unseen(request, tmp_path_factory):
    """Clean animals of a seed that it was not trained on."""
    options = {"subjects": 4, "per_subject": 3, "seed": 77, "renderer": "raster", "backgrounds": "builtin"}
    out = tmp_path_factory.mktemp(request.param)
    return generator.generate(out=out, species=request.param, preset="paper", workers=1, quiet=True, **options)


@pytest.mark.full
def test_it_recovers_new_subjects(unseen, run, tmp_path):
    done = run("grevy", "evaluate", unseen.root, "--split", "all", "--out", "scores")
    assert done.returncode == 0, done.stderr
    rows = [row["scores"] for row in json.loads((tmp_path / "scores" / "evaluation.json").read_text())["animals"]]
    assert len(rows) == 12
    assert np.mean([row["iou"] for row in rows]) > 0.85 and np.mean([row["pck10"] for row in rows]) > 0.95


@pytest.mark.full
def test_predict_needs_nothing_but_a_photo(unseen, run, tmp_path):
    sample = max(unseen, key=lambda one: one["box"][2])
    Image.fromarray(sample["image"]).save(tmp_path / "photo.jpg", quality=95)
    done = run("grevy", "predict", "photo.jpg")
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("Predicting") for line in done.stderr.splitlines()), done.stderr
    with (tmp_path / "outputs/predictions/predictions.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    found = np.array([[float(row[f"{name}_{axis}"]) for axis in "xy"] for name in unseen.keypoint_names])
    assert np.median(np.linalg.norm(found - sample["keypoints"][:, :2], axis=1)) < 0.03 * sample["box"][2]
    assert row["species"] == unseen.manifest.settings["species"] and 0.8 < float(row["height_to_length"]) < 1.4
    assert grevy.Predictor().find(np.full((200, 300, 3), 90, np.uint8)) == []

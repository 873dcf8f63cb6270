"""The predictor and its results. A stand-in network that knows the truth shows that the geometry is exact."""

import dataclasses
import json
import subprocess
import weakref

import numpy as np
import pytest
import torch
from exports import Glb, z_up
from oracles import BOX, DESIGN, GRASS, K, Oracle
from PIL import Image
from test_export_referees import VALIDATOR, referees  # noqa: F401

import grevy
from grevy import GrevyError, Predictor, Refinement
from grevy.model.body import Variables
from grevy.model.keypoints import CONVENTIONS
from grevy.networks.network import Network
from grevy.prediction import predictor as predicting
from grevy.prediction.drawing import LEFT, TRUTH, draw_animal, draw_overlay
from grevy.prediction.files import animal_files


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_truth_comes_back_in_the_photos_frame(truth, mirrored):
    found = Predictor(Oracle(truth, strict=True), mirrored=mirrored)(truth.photo, BOX)
    model = truth.model
    assert np.abs(grevy.project(found.vertices, found.K) - grevy.project(truth.vertices, K)).max() < 0.01
    assert np.abs(found.joints - truth.joints).max() < 1e-4 and np.abs(found.pose - truth.pose).max() < 1e-4
    assert np.array_equal(found.box, BOX) and np.array_equal(found.photo, truth.photo)
    assert (found.mask != (truth.photo != GRASS).any(axis=-1)).sum() <= 3
    points = dict(zip(CONVENTIONS["awa-pose"].names, found.keypoints("awa-pose"), strict=True))
    expected = grevy.project(grevy.keypoint_weights(model, "awa-pose") @ truth.vertices, K)
    assert np.abs(np.array([*points.values()])[:, :2] - expected).max() < 0.01
    assert (points["body_middle_left"][2], points["body_middle_right"][2]) == (2, 1)


def test_an_animal_that_leaves_the_photo_keeps_all_its_points(truth):
    cut = dataclasses.replace(truth, photo=truth.photo[:200, :300])
    outside = (truth.pixels() >= (299.5, 199.5)).any(axis=1)
    assert outside.any() and np.array_equal(cut.pixels(), truth.pixels())
    assert np.array_equal(cut.keypoints()[:, 2], np.where(outside, 1, truth.keypoints()[:, 2]))
    assert np.array_equal(cut.mask, truth.mask[:200, :300])
    assert (cut.texture[..., 1] < 75).all()


def test_photos_are_read_once_and_not_held(truth, tmp_path, monkeypatch):
    Image.fromarray(truth.photo).save(path := tmp_path / "a.png")
    reads, alive, oracle = [], [], Oracle(truth)
    monkeypatch.setattr(predicting, "read_image", lambda path: reads.append(path) or truth.photo)
    assert len(list(Predictor(oracle, batch=2).predict([(path, BOX)] * 5))) == 5
    assert reads == [path] and oracle.batches == [2, 2, 1]

    def pairs():
        for _ in range(40):
            alive.append(weakref.ref(photo := truth.photo.copy()))
            yield photo, None

    monkeypatch.setattr(predicting, "HELD_PIXELS", 2.5 * 520 * 330)
    assert max(sum(ref() is not None for ref in alive) for _ in Predictor(oracle).predict(pairs())) <= 4


@pytest.mark.parametrize(("field", "value"), [("turns", np.nan), ("focal", -1), ("translation", -1)])
def test_a_failed_answer_is_marked_and_draws_nothing(truth, field, value):
    oracle = Oracle(truth)
    getattr(oracle.answers[0], field).mul_(value)
    found = Predictor(oracle, mirrored=True, texture_size=64)(truth.photo, BOX)
    assert not found.sound and not found.mask.any() and np.isnan(found.keypoints()[:, :2]).all()
    assert not (draw_overlay(found, size=64) == LEFT).all(axis=-1).any() and (found.texture == 128).all()


def test_pictures_show_the_animal_where_it_is(truth):
    grey = dataclasses.replace(truth, photo=np.zeros_like(truth.photo))
    picture = draw_overlay(grey, size=361)  # the square is 360.76 pixels wide
    drawn = picture[60:290, 5:-5, 2] > 25
    expected = np.pad(truth.mask, 200)[200 + 62 : 200 + 292, 200 + 111 : 200 + 462]
    assert (drawn & expected).sum() / (drawn | expected).sum() > 0.9
    marked = draw_overlay(grey, truth=truth.keypoints() + np.array([9, 0, 0]), mask=truth.mask)
    assert (marked == TRUTH).all(axis=-1).any() and not (picture == TRUTH).all(axis=-1).any()
    red = np.full((8, 8, 3), (255, 0, 0), np.uint8)
    shown = draw_animal(truth.model, truth.model.template, 90, 0, 200, red, extent=4)[..., 1] < 100
    assert np.ptp(np.flatnonzero(shown.any(axis=0))) == pytest.approx(200 * truth.model.length / 4, abs=4)


def test_the_glb_and_the_parameters_hold_the_mesh(truth, tmp_path):
    for end, content in animal_files(dataclasses.replace(truth, texture_size=64)).items():
        (tmp_path / f"a{end}").write_bytes(content)
    model, saved, glb = truth.model, np.load(tmp_path / "a.parameters.npz"), Glb(tmp_path / "a.glb")
    vertices, _ = model.posed(model.shaped(saved["betas"], saved["offsets"]), saved["pose"], saved["translation"])
    assert np.abs(grevy.project(vertices, saved["K"]) - grevy.project(truth.vertices, K)).max() < 1e-3
    (node,) = glb.meshes
    world, source = z_up(glb.skinned(node)), glb.attributes(node)["_VERTEX"].ravel().astype(int)
    assert np.abs(world @ saved["R"].T + saved["t"] - vertices[source]).max() < 1e-4
    assert abs(world[:, 2].min()) < 1e-4
    for axis in (0, 2):  # it heads along x, and stands upright
        assert np.corrcoef(world[:, axis], model.template[source, axis])[0, 1] > 0.97
    assert np.array_equal(glb.texture(node), Image.open(tmp_path / "a.texture.png"))


@pytest.mark.full
def test_the_khronos_validator_finds_no_fault(truth, referees, tmp_path):  # noqa: F811
    (tmp_path / "a.glb").write_bytes(animal_files(truth)[".glb"])
    done = subprocess.run(["node", "-e", VALIDATOR, tmp_path / "a.glb"], cwd=referees, capture_output=True, check=True)
    report = json.loads(done.stdout)
    assert report["issues"]["numErrors"] == report["issues"]["numWarnings"] == 0, report["issues"]["messages"]
    assert report["info"]["hasSkins"] and report["info"]["hasTextures"]


@pytest.mark.parametrize(("over", "flow"), [("features", 0), ("variables", 16)])
def test_refinement_moves_the_answer(truth, over, flow):
    torch.manual_seed(0)
    network = Network(truth.model, dataclasses.replace(DESIGN, size=64, flow_channels=flow, flow_size=64))
    network.calibrate(Variables(*map(torch.cat, zip(*Oracle(truth).answers, strict=True))))
    first = Predictor(network)(truth.photo, BOX)
    refined = Predictor(network, refinement=Refinement(over, "mean", 4, None))(truth.photo, BOX)
    assert refined.sound and 0 < np.abs(refined.pixels() - first.pixels()).max() < 50
    assert np.array_equal(refined.deformation, first.deformation) == (over == "variables")


def test_a_full_gpu_is_a_message(checkpoint, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Network, "predict", full)
    with pytest.raises(GrevyError, match="too little memory for --batch 16"):
        grevy.Predictor(checkpoint, "cpu")(np.zeros((64, 64, 3), np.uint8))

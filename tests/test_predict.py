"""The predictor and `grevy predict`. A stand-in network that knows the truth shows that the geometry is exact."""

import dataclasses
import json
import shutil
import subprocess
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from exports import Glb, z_up
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage
from test_export_referees import VALIDATOR, referees  # noqa: F401

import grevy
from grevy import GrevyError, Prediction, Predictor, Refinement
from grevy.annotations import records
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.geometry.rotation import rotation_matrix
from grevy.model.atlas import atlas
from grevy.model.body import Body, Variables
from grevy.model.keypoints import CONVENTIONS
from grevy.networks.design import Design
from grevy.networks.network import Network, Output
from grevy.prediction import predictor as predicting
from grevy.prediction.commands import parse
from grevy.prediction.drawing import LEFT, TRUTH, draw_animal, draw_overlay
from grevy.prediction.files import animal_files
from grevy.prediction.job import run as run_job
from grevy.texturing.projection import View, look, texture_from_views

BOX = np.array([131.0, 62, 311, 240])
DESIGN = Design("flat", "test_resnet", size=128, margin=0.1, width=16, features=32)
SIDE = 311 * 1.2
K = np.array([[900, 0, 131 + 311 / 2 - 0.5], [0, 900, 62 + 240 / 2 - 0.5], [0, 0, 1]])
GRASS = (40, 160, 30)
ENDS = (".glb", ".overlay.jpg", ".parameters.npz", ".texture.png")


def colour_of(points):
    """A smooth coat, the same on both sides, from (N, 3) places on the template."""
    return np.column_stack(
        [150 + 90 * np.sin(9 * points[:, 0]), 60 + 0 * points[:, 1], 150 + 90 * np.sin(7 * points[:, 2])]
    )


@pytest.fixture(scope="module")
def truth(model):
    """A lopsided animal in that coat on green, in a 520 × 330 photo whose camera looks at the centre of `BOX`."""
    rng = np.random.default_rng(0)
    pose = rng.normal(0, 0.07, (len(model.joints), 3))
    view = Camera.looking_at(np.array([0, 0, 0.8]), 1.2, 0.15, 7, 900, 100)
    pose[0] = cv2.Rodrigues(view.R)[0].ravel()
    offsets = 0.04 * np.sin(3 * model.template[:, [1, 2, 0]] + 1)
    translation = view.from_world(model.joints[0]) - model.joints[0]
    blank = Prediction(model, np.zeros((330, 520, 3), np.uint8), BOX, K, pose, translation, offsets)
    frame = Frame(model, Camera(K, np.eye(3), np.zeros(3), 520, 330), [blank.vertices])
    photo = np.full((330, 520, 3), GRASS, np.uint8)
    colours = colour_of(model.template[model.faces].mean(axis=1))
    photo[frame.window.slices][frame.face >= 0] = colours[frame.face[frame.face >= 0]]
    return dataclasses.replace(blank, photo=photo)


class Oracle:
    """Answers with the truth or with its mirror image. If `strict`, it checks that the crop shows just that."""

    def __init__(self, truth, strict=False, flow=False):
        self.design, self.body, self.strict, self.flow, self.batches = DESIGN, Body(truth.model), strict, flow, []
        model, x, y = truth.model, np.diag([-1, 1, 1]), np.diag([1, -1, 1])
        turns, pivot = rotation_matrix(truth.pose), truth.rest.joints[0]
        other = y @ turns[model.joint_mirror] @ y
        other[0] = x @ turns[0] @ y
        self.answers = [
            Variables(*(torch.tensor(np.array([value]), dtype=torch.float32) for value in (*values, 1800 / SIDE)))
            for values in [
                (truth.deformation, turns, truth.translation),
                (truth.deformation[model.mirror] @ y, other, x @ (pivot + truth.translation) - y @ pivot),
            ]
        ]

    def predict(self, images):
        self.batches.append(len(images))
        answers = [self._matching(image) if self.strict else self.answers[0] for image in images]
        variables = Variables(*map(torch.cat, zip(*answers, strict=True)))
        flow = None
        if self.flow:
            texels, flow = atlas(self.body.model, 128), torch.full((len(images), 128, 128, 2), -1.0)
            for own, places in zip(flow, variables.project(self.body(variables)[0]), strict=True):
                own[torch.tensor(texels.mask)] = torch.tensor(texels.sample(places.numpy()))
        return Output(torch.zeros(len(images), 32), variables, flow, torch.ones(len(images), 40))

    def _matching(self, image):
        cover = ((GRASS[1] - 255 * image[1].numpy()) / 100).clip(0, 1)
        cover[:10] = cover[-20:] = cover[:, :3] = 0  # beyond the photo
        errors = []
        for answer in self.answers:
            camera = Camera(answer.intrinsics(128)[0].numpy(), np.eye(3), np.zeros(3), 128, 128)
            frame = Frame(self.body.model, camera, [self.body(answer)[0][0].numpy()])
            centre = (np.array(ndimage.center_of_mass(frame.samples.face >= 0)) - 1) / 3 + frame.window[1::-1]
            errors.append(np.abs(centre - ndimage.center_of_mass(cover)).max())
        assert min(errors) < 0.05 and max(errors) > 1
        return self.answers[np.argmin(errors)]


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


def errors_of(texture, model):
    texels = atlas(model, len(texture))
    return np.abs(texture[texels.mask] - colour_of(texels.sample(model.template))).max(axis=1)


def test_projection_recovers_both_sides_without_background(truth):
    model, view = truth.model, View(truth.photo, truth.vertices, K)
    texture = texture_from_views(model, [view], 256)
    errors = errors_of(texture, model)
    own, other = (np.bincount(layer.texels, layer.trust, len(errors)) for layer in look(model, view, 256))
    assert (own == 1).mean() > 0.15 and errors[own == 1].mean() < 6
    assert ((own == 0) & (other == 1)).mean() > 0.15 and errors[(own == 0) & (other == 1)].mean() < 6
    assert errors[own + other == 0].mean() < 25  # the coat's mean colour would score 70
    assert texture[..., 1].max() < 70
    assert np.abs(texture_from_views(model, [view, view], 256).astype(int) - texture).mean() < 2


def test_a_mesh_that_misses_the_outline_takes_no_background(truth):
    texture = dataclasses.replace(truth, K=K + np.array([[0, 0, 6], [0, 0, -6], [0, 0, 0]]), texture_size=256).texture
    assert (texture[..., 1] > 110).mean() < 0.005


def test_a_seen_side_keeps_its_own_marks(truth):
    model, photo = truth.model, truth.photo.copy()
    photo[truth.mask] = 255, 255, 255
    view = View(photo, truth.vertices, K)
    mirror = dataclasses.replace(truth, photo=np.where(truth.mask[..., None], np.uint8(0), truth.photo)).mirrored()
    texture = texture_from_views(model, [view, View(mirror.photo, mirror.vertices, mirror.K)], 128)
    texels = atlas(model, 128)
    side, shade = texels.sample(model.template)[:, 1], texture[texels.mask][:, 0]
    assert np.median(shade[side > 0.2]) == 255 and np.median(shade[side < -0.2]) == 0


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_flow_samples_the_photo(truth, mirrored):
    ramps = np.dstack([*np.mgrid[:330, :520] * np.array([0.7, 0.45])[:, None, None], np.zeros((330, 520))]).round()
    found = Predictor(Oracle(truth, strict=True, flow=True), mirrored=mirrored, texture_size=256)(truth.photo, BOX)
    texture = dataclasses.replace(found, photo=ramps.astype(np.uint8)).texture
    texels = atlas(truth.model, 256)
    errors = texture[texels.mask][:, 1::-1] / (0.45, 0.7) - texels.sample(grevy.project(truth.vertices, K))
    assert np.abs(errors.mean(axis=0)).max() < 0.15 and np.percentile(np.abs(errors), 99) < 4
    assert texture[..., :2].min() > 30  # nothing comes from the flow of texels off the mesh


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


@pytest.fixture
def predict(truth, tmp_path, monkeypatch):
    """Runs the command with the oracle, in a folder that has a.png, and gives the predictions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("grevy.prediction.files.draw_summary", lambda found, _: draw_overlay(found, size=32))
    Image.fromarray(truth.photo).save("a.png", compress_level=1)

    def predict(*args, out="out"):
        command = parse("predict", [*args, "--checkpoint", "unused", "--out", out])
        run_job(command, Predictor(Oracle(truth), texture_size=64))
        return json.loads(Path(out, "predictions.json").read_text("ascii"))

    return predict


def write_coco(annotations, keypoints=(), path="labels.json"):
    entries = [{"image_id": 40, "category_id": 24, "bbox": BOX.tolist()} | entry for entry in annotations]
    kinds = [{"id": 24, "name": "zebra", "keypoints": keypoints}]
    Path(path).write_text(
        json.dumps({"images": [{"id": 40, "file_name": "a.png"}], "annotations": entries, "categories": kinds})
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_predictions_are_a_coco_file_in_the_inputs_terms(predict, truth, monkeypatch):
    write_coco([{"id": 900, "segmentation": "ignored", "keypoints": [1]}, {"id": 5}], ["R_Eye", "Nose", "l eye"])
    reads = []
    monkeypatch.setattr(records, "read_image", lambda path: reads.append(path) or truth.photo)
    written = predict("--coco", "labels.json", "--no-pictures")
    assert list(contents("out")) == ["predictions.json"] and len(reads) == 1
    assert "Model-labelled" in written["info"]["description"]
    coco = COCO("out/predictions.json")
    assert list(coco.anns) == [900, 5] and coco.cats[24]["keypoints"] == ["R_Eye", "Nose", "l eye"]
    one = coco.anns[900]
    assert (one["image_id"], one["category_id"], one["input_bbox"]) == (40, 24, BOX.tolist()) and 0.5 < one["score"] < 1
    assert (coco.annToMask(one) != truth.mask).sum() <= 3
    assert tuple(one["bbox"]) == cv2.boundingRect(truth.mask.view(np.uint8))
    assert np.abs(np.reshape(one["keypoints"], (3, 3)) - truth.keypoints("ap10k")[[1, 2, 0]]).max() < 0.01
    assert len(coco.loadRes(written["annotations"]).anns) == 2
    assert len(grevy.read_coco("out/predictions.json", truth.model, images=".").animals) == 2


def test_a_bad_annotation_fails_the_run_after_the_others_are_written(predict, capsys):
    write_coco([{"id": 31, "bbox": [0, 0, 0, 5]}, {"id": "../../x"}, {"id": "..\\..\\x"}])
    with pytest.raises(GrevyError, match="1 problem"):
        predict("--coco", "labels.json")
    assert "Annotation 31" in capsys.readouterr().err
    written = json.loads(Path("out/predictions.json").read_text())
    assert written["categories"][0]["keypoints"] == list(CONVENTIONS["smalst"].names)
    names = {name for one in written["annotations"] for name in one["files"]}
    assert len(names) == 8 and names | {"predictions.json", ".grevy-predict"} == set(contents("out"))
    assert {path.name for path in Path().iterdir()} == {"a.png", "labels.json", "out"}


def test_folders_and_odd_names_give_an_animal_each(predict, truth):
    Path("herd/deep").mkdir(parents=True)
    for name in ("herd/A.PNG", "herd/deep/a.png", "herd/" + "é" * 120 + ".png", "herd/._a.png", "herd/notes.txt"):
        shutil.copy("a.png", name)
    written = predict("herd", "a.png", "./a.png", "--keypoints", "ap10k")
    assert [one["files"][2] for one in written["annotations"]] == ["A.glb", "é" * 60 + ".glb", "a-2.glb", "a-3.glb"]
    assert written["annotations"][0]["input_bbox"] == [0, 0, 520, 330]
    assert len(grevy.read_coco("out/predictions.json", truth.model).animals[3].keypoints) == 17


def test_a_rerun_replaces_its_own_results_and_nothing_else(predict):
    predict("a.png", out=".")
    first = set(contents("."))
    assert first == {"a.png", "predictions.json", ".grevy-predict", *(f"a{end}" for end in ENDS)}
    assert len(predict(".", out=".")["annotations"]) == 1 and set(contents(".")) == first

    before = contents(".")
    other = predict("a.png", "--box", "131", "62", "311", "240", out=".")
    after = contents(".")
    assert (
        other["annotations"][0]["files"][2] == "a-2.glb" and after["predictions-1.json"] == before["predictions.json"]
    )
    assert all(after[f"a{end}"] == before[f"a{end}"] for end in ENDS)

    Path("a.glb").write_text("edited")
    assert predict("a.png", out=".")["annotations"][0]["files"][2] == "a-3.glb"
    assert Path("a.glb").read_text() == "edited"
    assert predict("a.png", "a-3.overlay.jpg", out=".")["annotations"][0]["files"][2] == "a-4.glb"


def test_inputs_and_edited_predictions_are_never_overwritten(predict):
    predict("a.png", "--no-pictures")
    with pytest.raises(GrevyError, match="input"):
        predict("--coco", "out/predictions.json")
    Path("out/evaluation.json").write_text("{}")
    with pytest.raises(GrevyError, match=r"belongs to the evaluation\.json"):
        predict("a.png")
    Path("out/evaluation.json").unlink()
    path = Path("out/predictions.json")
    path.write_text(edited := path.read_text().replace('"iscrowd":0', '"iscrowd":1'))
    with pytest.raises(GrevyError, match="changed since"):
        predict("a.png")
    assert contents("out") == {"predictions.json": edited.encode()}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "either photos"),
        (["a.png", "--coco", "x.json"], "either photos"),
        (["--coco", "x.json", "--box", "1", "1", "5", "5"], "--box does not go"),
        (["absent.jpg"], "no photo or folder"),
        (["a.png", "--box", "900", "1", "5", "5"], "outside the photo"),
        (["a.png", "--keypoints", "cub"], "no keypoint convention"),
    ],
)
def test_bad_commands_write_nothing(predict, args, cause):
    with pytest.raises(GrevyError, match=cause):
        predict(*args)
    assert not Path("out").exists()


def test_refine_is_a_flag_that_its_options_imply():
    def refinement(*args):
        return parse("predict", ["--checkpoint", "run", "--out", "out", *args]).refinement

    assert refinement("a.png") is None and refinement("--refine", "a.png") == Refinement("variables", "mean", 60)
    assert refinement("a.png", "--refine-over", "features", "--refine-steps", "5") == Refinement("features", steps=5)


def test_the_command_runs_from_a_checkpoint(run, checkpoint, photos, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    done = run("grevy", "predict", photos / "0.jpg", "bad.jpg", "--checkpoint", checkpoint, "--out", "out")
    assert done.returncode == 1 and "bad.jpg is not a photo" in done.stderr and "Traceback" not in done.stderr
    assert set(contents(tmp_path / "out")) == {"predictions.json", ".grevy-predict", *(f"0{end}" for end in ENDS)}
    assert Image.open(tmp_path / "out" / "0.overlay.jpg").size == (1280, 640)


def test_a_full_gpu_is_a_message(checkpoint, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Network, "predict", full)
    with pytest.raises(GrevyError, match="too little memory for --batch 16"):
        grevy.Predictor(checkpoint, "cpu")(np.zeros((64, 64, 3), np.uint8))

"""Every command, on a model that is no equid."""

import ast
import csv
import json
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from creature import SPECIES, creature
from scipy.spatial.transform import Rotation
from test_render import in_blender
from trainings import train

import generator
import grevy
from generator.options import Options, make_options
from grevy.cli import COMMANDS
from grevy.dataset.crops import CropDataset
from grevy.dataset.summary import read_layout
from grevy.errors import GrevyError
from grevy.model.poses import pose_prior
from grevy.model.storage import fingerprint, save_model

OPTIONS = {"subjects": 2, "per_subject": 4, "size": 160, "texture_size": 256, "workers": 1, "quiet": True}
OPTIONS |= {"renderer": "raster", "backgrounds": "builtin", "herd_share": 0.4, "truncation_share": 0}


def command(name, *args):
    getattr(import_module(COMMANDS[name][0]), name.replace("-", "_"))(name, list(map(str, args)))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A dataset from a TOML file, whose model's file has gone since."""
    folder = tmp_path_factory.mktemp("creature")
    save_model(creature(), folder / "wee.npz")
    (folder / "recipe.toml").write_text('model = "wee.npz"')
    dataset = generator.generate(config=folder / "recipe.toml", out=folder / "made", **OPTIONS)
    (folder / "wee.npz").unlink()
    return dataset


@pytest.fixture(scope="module")
def labels(made):
    return grevy.export_dataset(made, "coco", made.root.parent / "coco", workers=1, quiet=True) / "annotations/val.json"


def test_its_labels_are_right(made, capsys):
    model = made.model
    assert fingerprint(model) == fingerprint(creature()) and made.manifest.settings["species"] == SPECIES
    assert made.manifest.settings.keys() == Options().settings().keys()
    for sample in made:
        vertices = model.posed(model.shaped(sample["betas"], sample["offsets"]), sample["pose"], sample["translation"])
        pixels = grevy.project(model.landmark_weights @ vertices.vertices, sample["K"])
        assert np.abs(pixels - sample["keypoints"][:, :2]).max() < 0.01 and sample["silhouette"].sum() > 100
    assert read_layout(made.spans[0].path(made.root)).keypoint_sides == [0, 0, 0, 0, 1, -1, 1, 1, -1, -1]
    command("verify", made.root)
    command("info", made.root)
    assert "strut" in capsys.readouterr().out


def test_options_follow_the_model(made, tmp_path):
    options = make_options({"model": made.root})
    assert options.species == SPECIES and options.root.parent == Path("outputs")
    for given, cause in (
        ({"model": tmp_path / "gone.npz"}, "Cannot read the model .*gone.npz"),
        ({"species": "zebra"}, "no species 'zebra'"),
        ({"coat": "brown"}, "Choose from: own, generic"),
        ({"activities": ["graze"]}, "Choose from: strut, hop"),
    ):
        with pytest.raises(GrevyError, match=cause):
            generator.generate(out=tmp_path / "out", **OPTIONS | {"model": made.root} | given)
    assert not (tmp_path / "out").exists()


def test_only_the_same_model_resumes(made, tmp_path):
    root = shutil.copytree(made.root, tmp_path / "copy")
    next((root / "shards").iterdir()).unlink()
    save_model(replace(made.model, pck_scale=2.0), tmp_path / "wee.npz")
    with pytest.raises(GrevyError, match=r"it had another model \(wee.npz\)"):
        generator.generate(out=root, model=tmp_path / "wee.npz", **OPTIONS)
    resumed = generator.generate(out=root, model=root, **OPTIONS)
    assert all(np.array_equal(one["image"], other["image"]) for one, other in zip(made, resumed, strict=True))


def test_names_stay_text_in_exports(made, labels, tmp_path):
    names = list(made.model.landmark_names)
    (category,) = json.loads(labels.read_text())["categories"]
    assert (category["name"], category["keypoints"]) == (SPECIES, names)
    info = ast.literal_eval((labels.parents[1] / "mmpose_metainfo.py").read_text().partition("=")[2].strip())
    assert [point["name"] for point in info["keypoint_info"].values()] == names
    for layout in ("yolo", "smalst", "obj"):
        command("export", made.root, "--format", layout, "--out", tmp_path / layout, "--samples", 0, "--workers", 1)
    lines = (tmp_path / "yolo/data.yaml").read_text("utf-8").splitlines()
    assert [json.loads(line[4:]) for line in lines if line.startswith("  0:")] == [SPECIES, names]
    with pytest.raises(GrevyError, match="lacks landmarks"):
        grevy.export_dataset(made, "coco", tmp_path / "ap10k", keypoints="ap10k")


def test_mirrored_crops_have_true_labels(made):
    crops, model, sides = CropDataset(made.root, size=64, mirror=True, textures=False), made.model, set()
    for seed in range(6):
        item = crops.item(0, np.random.default_rng(seed), 64)
        pose = Rotation.from_matrix(item["turns"]).as_rotvec()
        vertices = model.posed(model.shaped(np.zeros(3), item["deformation"]), pose, item["translation"]).vertices
        assert (
            np.abs(grevy.project(model.landmark_weights @ vertices, item["K"]) - item["keypoints"][:, :2]).max() < 0.1
        )
        sides.add(np.sign(item["turns"][0, 0, 0]))
    assert len(sides) == 2


def posed_in_blender(blend, glb):
    import bpy

    def posed(name):
        mesh = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
        return np.array([mesh.matrix_world @ vertex.co for vertex in mesh.data.vertices])

    bpy.ops.wm.open_mainfile(filepath=str(blend))
    first = posed("subject 0")
    bpy.ops.import_scene.gltf(filepath=str(glb))
    return first, posed("animal_0")


@pytest.mark.full
def test_blender_shows_the_same_pose(made, run, tmp_path):
    scene, model = made.scene(0), made.model
    animal = scene.animals[0]
    due = scene.camera.to_world(animal.posed(model, made.subject(animal.subject)).vertices)
    assert run("grevy", "blend", made.root, 0).returncode == 0
    grevy.export_dataset(made, "glb", tmp_path / "glb", samples=[0], workers=1, quiet=True)
    for found in in_blender(posed_in_blender, tmp_path / "sample-0.blend", next(tmp_path.rglob("*.glb"))):
        assert np.linalg.norm(found[:, None] - due, axis=-1).min(axis=0).max() < 1e-5


@pytest.mark.full
@pytest.mark.parametrize(
    ("renderer", "options"), [("hybrid", {"legs": False, "scale": 0.1}), ("cycles", {"lopsided": True, "scale": 50})]
)
def test_blender_renders_the_tiny_and_the_huge(renderer, options, tmp_path):
    save_model(creature(**options), tmp_path / "odd.npz")
    given = OPTIONS | {"model": tmp_path / "odd.npz", "subjects": 1, "per_subject": 2, "preset": "paper"}
    plain = generator.generate(out=tmp_path / "plain", **given)
    traced = generator.generate(out=tmp_path / "traced", **given | {"renderer": renderer, "cycles_samples": 8})
    command("verify", traced.root)
    for one, other in zip(plain, traced, strict=True):
        assert np.array_equal(one["silhouette"], other["silhouette"])
        assert np.abs(one["image"].astype(int) - other["image"])[one["silhouette"]].mean() < 12
    assert CropDataset(plain.root, mirror=True).framing.mirror != options.get("lopsided", False)


@pytest.mark.full
@pytest.mark.parametrize("preset", ["points", "flat"])
def test_it_trains_evaluates_and_predicts(made, labels, tiny, preset, tmp_path):
    images = ("--images", labels.parents[1] / "images")
    train(tmp_path / "run", made.root, "--epochs", 1, "--coco", labels, *images, preset=preset)
    command("evaluate", made.root, "--checkpoint", tmp_path / "run", "--mirror", "--out", tmp_path / "scores")
    photo = next(images[1].iterdir())
    command("predict", photo, "--whole", "--checkpoint", tmp_path / "run", "--out", tmp_path / "found")
    found = json.loads((tmp_path / "found/predictions.json").read_text())
    assert found["categories"][0]["keypoints"] == list(made.model.landmark_names)
    assert len(found["annotations"][0]["pose"]) == 10
    with (tmp_path / "found/predictions.csv").open(encoding="utf-8-sig") as file:
        assert "'=tail: 'tip'_x" in next(csv.reader(file))


@pytest.mark.full
def test_a_stream_resumes_without_its_models_file(tiny, tmp_path):
    save_model(creature(lopsided=True), file := tmp_path / "odd.npz")
    (tmp_path / "few.toml").write_text('subjects = 1\nper_subject = 4\ntexture_size = 256\nbackgrounds = "builtin"')
    options = ("--stream", "--stream-config", tmp_path / "few.toml", "--workers", 0)
    assert train(tmp_path / "run", *options, "--model", file, "--epochs", 1)["done"]["steps"] == 1
    save_model(creature(), file)
    with pytest.raises(GrevyError, match="creature"):
        train(tmp_path / "run", *options, "--model", file, "--epochs", 2)
    file.unlink()
    assert train(tmp_path / "run", *options, "--epochs", 2)["done"]["steps"] == 2


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"legs": False, "lopsided": True}])
def test_it_is_fitted_captured_and_generated_again(options, tmp_path):
    save_model(model := creature(**options), file := tmp_path / "wee.npz")
    plain = OPTIONS | {"subjects": 1, "per_subject": 3, "preset": "paper", "herd_share": 0, "size": 256}
    made = generator.generate(out=tmp_path / "made", model=file, **plain)
    coco = grevy.export_dataset(made, "coco", tmp_path / "coco", workers=1, quiet=True)
    labels, given = coco / "annotations/train.json", ("--images", coco / "images", "--model", file)
    command("fit", "--coco", labels, *given, "--out", tmp_path / "fits")
    fits = json.loads((tmp_path / "fits/predictions.json").read_text())["annotations"]
    assert len(fits) == 3 and all(fit["fit"]["iou"] > 0.85 and not fit["failed"] for fit in fits)
    command("evaluate", labels, "--predictions", tmp_path / "fits", "--model", file)
    command("capture", "--coco", labels, *given, "--texture-size", 256, "--out", tmp_path / "subjects")
    file.unlink()
    command("learn-prior", tmp_path / "subjects", "--out", prior := tmp_path / "prior.npz")
    assert any(pose_prior(model, prior).fitted)
    again = generator.generate(out=tmp_path / "again", subjects_from=tmp_path / "subjects", pose_prior=prior, **plain)
    assert fingerprint(again.model) == fingerprint(model) and again.subject(0).kind == "captured"
    with pytest.raises(GrevyError, match="Leave out --model"):
        save_model(creature(scale=2), file)
        generator.generate(out=tmp_path / "no", subjects_from=tmp_path / "subjects", model=file, **plain)

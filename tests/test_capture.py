"""Capturing subjects from photos, and generating datasets from them."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle
from scipy.spatial.transform import Rotation

import generator
import grevy
from capture import individual
from capture.agreement import Agreement
from capture.commands import parse
from capture.exact import ExactEnergy, coverage
from capture.job import individuals
from capture.job import run as run_capture
from capture.offsets import arap, broad_modes, offset_modes, unfolded
from capture.polishing import EXACT
from capture.starting import Starter
from generator.options import make_options
from generator.subjects import open_captured
from grevy.annotations import Annotation, Category, Coco, Photo
from grevy.dataset.captured import Captured, read_notes
from grevy.dataset.subjects import load_subject, save_subject
from grevy.errors import GrevyError
from grevy.fitting.cameras import ACROSS, DOWN, Cameras
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import Fitter
from grevy.geometry.mesh import face_areas
from grevy.metrics import aligned_error
from grevy.model.atlas import atlas
from grevy.model.keypoints import CONVENTIONS
from grevy.model.storage import fingerprint, save_model
from grevy.texturing.projection import View

RENDER = {"per_subject": 2, "renderer": "raster", "backgrounds": "builtin", "size": 128, "workers": 1, "quiet": True}


def annotation(id, image, sample, **more):
    mask = rle.encode(np.asfortranarray(sample["silhouette"].astype(np.uint8)))
    points = np.column_stack([sample["keypoints"][:, :2], 1 + sample["keypoints"][:, 2]]).ravel().tolist()
    labels = {"keypoints": points, "segmentation": mask | {"counts": mask["counts"].decode()}}
    return {"id": id, "image_id": image, "category_id": 1, "bbox": sample["box"].tolist(), **labels, **more}


def capture(labels, out, *more):
    run_capture(parse("", ["--coco", str(labels), "--out", str(out), "--texture-size", "256", "--no-network", *more]))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def labels(small, tmp_path_factory):
    """Three photos of "Zed", one with keypoints alone of another animal, and two annotations that are of no use."""
    folder, images = tmp_path_factory.mktemp("labels"), []
    for i in (0, 1, 2, 6):
        Image.fromarray(small[i]["image"]).save(folder / f"{i}.png")
        images.append({"id": i, "file_name": f"{i}.png", "width": 640, "height": 640})
    animals = [annotation(10 + i, i, small[i], individual_id="Zed") for i in range(3)]
    animals.append(annotation(16, 6, small[6], segmentation=[]))
    animals.append(annotation(17, 6, small[6], segmentation=[], keypoints=[300, 300, 2] * 3 + [0] * 75))
    scattered = np.column_stack([np.random.default_rng(0).uniform(50, 600, (28, 2)), np.full(28, 2)])
    animals.append(annotation(18, 6, small[6], segmentation=[], keypoints=scattered.ravel().tolist()))
    categories = [{"id": 1, "name": "zebra", "keypoints": CONVENTIONS["smalst"].names}]
    (folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": animals, "categories": categories})
    )
    return folder / "labels.json"


@pytest.fixture(scope="module")
def subjects(labels, tmp_path_factory):
    """Captured from `labels`, with two of Zed's photos for its shape. Copy it before changing it."""
    out = tmp_path_factory.mktemp("captured") / "subjects"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(GrevyError, match="has 2 problems"):
        patch.setattr(individual, "MOST_VIEWS", 2)
        capture(labels, out)
    return out


@pytest.fixture
def copy(subjects, tmp_path):
    return Path(shutil.copytree(subjects, tmp_path / "subjects"))


@pytest.fixture(scope="module")
def modes(model):
    return offset_modes(model)


def test_offsets_are_symmetric_and_leave_the_soles(model, modes):
    for each in (modes, broad_modes(model)):
        assert np.abs(each[:, model.mirror] * (1, -1, 1) - each).max() < 1e-6
        assert not each[:, model.contacts].any() and 0.001 < np.sqrt(np.square(each).sum(axis=0)).mean() < 0.02


def test_exact_labels_pull_a_view_back_from_a_third_of_a_pixel(small, model):
    fitter, sample = Fitter(model, "zebra"), small[0]
    fit = fitter(Evidence(np.pad(sample["keypoints"][:, :2], ((0, 0), (0, 1)), constant_values=1)))
    seen = fit.prediction(size=(640, 640))
    evidence = Evidence(np.pad(seen.pixels(), ((0, 0), (0, 1)), constant_values=1), mask=seen.mask, box=fit.box)
    usual = fitter.energy_of(fitter.figure, [fitter.target_of(evidence)], EXACT)
    energy, values = ExactEnergy(**vars(usual), masks=[coverage(evidence)]), fitter.values_of([evidence], [fit])
    slip, half = np.array([0.3, -0.2]), evidence.square[1]
    values["camera"][0, [ACROSS, DOWN]] += torch.tensor(slip / half).float()
    cameras = Cameras(values["camera"], fitter.figure.middle)
    pulled = energy.pulled(fitter.figure.bones(values), values["betas"], cameras)
    is_outline = (pulled.points[0] < len(model.template)).numpy()
    for part in (is_outline, ~is_outline):
        slopes, errors = pulled.directions[0].numpy()[..., part].reshape(2, -1).T, pulled.errors[0].numpy()[:, part]
        assert np.linalg.lstsq(slopes, errors.ravel(), rcond=None)[0] * half == pytest.approx(slip, abs=0.08)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.1, 60))
def test_no_face_turns_over(model, modes, seed, times):
    offsets = np.tensordot(times * np.random.default_rng(seed).standard_normal(len(modes)), modes, 1).astype("f4")
    kept = unfolded(model, np.zeros(len(model.shape_dirs)), offsets)
    assert ((face_areas(model.template + kept, model.faces) * face_areas(model.template, model.faces)).sum(1) > 0).all()
    assert times > 0.5 or np.array_equal(kept, offsets)


def test_arap_agrees_with_the_best_rotations(model):
    matrix, points = arap(model, 1.0 * (np.arange(len(model.template)) == 700)), model.template.astype(float)
    offsets = 1e-4 * np.sin(5 * points[:, [1, 2, 0]])
    ring = np.setdiff1d(model.faces[(model.faces == 700).any(axis=1)], 700)
    before, after = (one[ring] - one[700] for one in (points, points + offsets))
    left = np.square(after - Rotation.align_vectors(after, before)[0].apply(before)).sum() / 2
    assert offsets.ravel() @ matrix @ offsets.ravel() == pytest.approx(left, rel=0.01)


def test_photos_agree_best_where_the_animal_is(small, model):
    views = []
    for sample in (small[i] for i in range(4)):
        posed = model.posed(model.shaped(sample["betas"], sample["offsets"]), sample["pose"], sample["translation"])
        views.append(View(sample["image"], posed.vertices, sample["K"], sample["silhouette"] > 0))
    agreement = Agreement(model, views, np.arange(len(model.template)), 0.003)
    pixels, slip = np.array([grevy.project(view.vertices, view.K) for view in views]), np.zeros((4, 1, 2))
    slip[0] = 1.0, 0.5
    assert agreement.energy(pixels) < agreement.energy(pixels + slip) < agreement.energy(pixels + 3 * slip)
    pull = sum(
        2 * np.einsum("vx,vxep,ep->", slip[list(link.views), 0], link.directions, link.errors)
        for link in agreement.links(pixels + slip)
    )
    slope = (agreement.energy(pixels + 1.25 * slip) - agreement.energy(pixels + 0.75 * slip)) / 0.5
    assert pull == pytest.approx(slope, rel=0.3)


def test_a_subject_has_the_individuals_shape_and_coat(small, subjects, model):
    captured = Captured.open(subjects)
    assert list(captured.seals) == ["6_16.h5", "Zed.h5"] and fingerprint(captured.model) == fingerprint(model)
    found, true = captured.subject(1), small.subject(0)
    error = aligned_error(*(model.shaped(one.betas, one.offsets).vertices for one in (found, true)))
    assert error < 0.01 * model.length and found.offsets.any() and found.textures.shape == (2, 256, 256, 3)
    mask = atlas(model, 256).mask
    assert np.corrcoef(found.textures[0][mask, 1], true.textures[0][mask, 1])[0, 1] > 0.25
    assert Image.open(subjects / "Zed.jpg").size == (1600, 1200)


def test_a_networks_guess_settles_which_way_a_mask_faces(small, model):
    sample = small[1]
    mask, points = sample["silhouette"] > 0, sample["keypoints"][:, :2]
    swapped = points[list(CONVENTIONS["smalst"].flip)]
    starter, evidence = Starter(model, "zebra"), Evidence(mask=mask)

    def start(pixels):
        starter.network = lambda photo, box: SimpleNamespace(sound=True, model=model, pixels=lambda: pixels)
        return starter.start(evidence, sample["image"])

    right, other = (np.abs(start(guess).prediction().pixels() - points).mean() for guess in (points, swapped))
    assert right < 6 and right < other
    nonsense = np.random.default_rng(0).uniform(0, 640, points.shape)
    assert start(nonsense).iou > starter(evidence).iou - 0.03


def test_the_fits_are_written_for_learning(subjects):
    fits = {one["id"]: one for one in json.loads((subjects / "predictions.json").read_text())["annotations"]}
    assert sorted(fits) == [10, 11, 12, 16] and fits[10]["betas"] == fits[11]["betas"] == fits[12]["betas"]
    assert all(fits[id]["subject"] == "Zed.h5" and fits[id]["fit"]["iou"] > 0.93 for id in (10, 11, 12))
    assert np.shape(fits[16]["posture"]) == (35, 3) and not fits[16]["failed"]


def test_a_second_run_changes_nothing_and_names_the_bad_annotations(labels, copy, capsys):
    (copy / "notes.txt").write_text("mine")
    before = contents(copy)
    with pytest.raises(GrevyError, match="has 2 problems"):
        capture(labels, copy)
    printed, after = capsys.readouterr(), contents(copy)
    assert "kept 2" in printed.out and "Annotation 17: it has 3" in printed.err
    assert "Annotation 18: its fit failed" in printed.err
    assert before.keys() == after.keys()
    assert all(before[name] == after[name] for name in before if name != "predictions.json")
    earlier, later = (json.loads(one["predictions.json"])["annotations"] for one in (before, after))
    assert np.allclose([one["keypoints"] for one in earlier], [one["keypoints"] for one in later], atol=0.01)
    with pytest.raises(GrevyError, match=r"Zed\.h5 was captured from other"):
        capture(labels, copy, "--keep-light")
    assert contents(copy) == after


def test_folders_of_other_things_are_refused(labels, copy, tmp_path, model):
    before = contents(copy)
    save_model(dataclasses.replace(model, name="okapi"), tmp_path / "okapi.npz")
    for out, more, cause in (
        (tmp_path, (), "not empty"),
        (copy, ("--texture-size", "512"), "--texture-size 256"),
        (copy, ("--texture-size", "5"), "256 to 2048"),
        (copy, ("--model", str(tmp_path / "okapi.npz")), "'equid'.*'okapi'"),
    ):
        with pytest.raises(GrevyError, match=cause):
            capture(labels, out, *more)
    assert contents(copy) == before


@given(st.lists(st.tuples(st.sampled_from([None, 0, "0", "a", "A", "a-2", "../a", "?"]), st.integers(0, 5))))
def test_each_annotation_has_one_individual_or_a_problem(entries):
    animals = [
        Annotation(id, Photo(photo, "a.png", Path("a.png"), None), Category(1, "zebra"), np.ones(4), individual=name)
        for id, (name, photo) in enumerate(entries)
    ]
    named = individuals(source := Coco(Path(), animals))
    assert len({name.casefold() for name in named}) == len(named) and not any("/" in name for name in named)
    for animal in animals:
        rivals = [one for one in animals if str(one.individual) == str(animal.individual) and one.photo == animal.photo]
        homes = [own for own in named.values() if animal in own]
        assert len(homes) == (animal.individual is None or len(rivals) == 1) and (homes or source.problems)
        assert all(str(one.individual) == str(animal.individual) for own in homes for one in own)


def test_the_folder_sets_the_defaults(subjects, tmp_path):
    options = make_options({"subjects_from": subjects})
    assert (options.subjects, options.species, options.texture_size) == (2, "zebra", 256)
    assert make_options({"subjects_from": subjects, "subjects": 10}).subjects == 10
    (config := subjects.parent / "recipe.toml").write_text('subjects_from = "subjects"\ntexture_size = 512')
    assert make_options({}, config) == dataclasses.replace(options, texture_size=512)
    for values, cause in (({"species": "horse"}, "Leave out --species"), ({"coat": "brown"}, "keep their own")):
        with pytest.raises(GrevyError, match=cause):
            open_captured(make_options({"subjects_from": subjects} | values))
    with pytest.raises(GrevyError, match=r"no subjects\.json"):
        make_options({"subjects_from": tmp_path})


def test_damaged_and_foreign_files_are_named(copy, model):
    captured, notes = Captured.open(copy), read_notes(copy / "Zed.h5")
    (copy / "._Zed.h5").write_bytes(b"resource fork")
    assert Captured.open(copy).fingerprint == captured.fingerprint != Captured.open(copy, 1).fingerprint
    save_subject(copy / "other.h5", load_subject(copy / "Zed.h5"), **notes | {"model": "okapi", "model_sha256": "0"})
    with pytest.raises(GrevyError, match=r"other\.h5 was captured with another model, 'okapi'"):
        Captured.open(copy)
    (copy / "other.h5").write_bytes((copy / "Zed.h5").read_bytes()[:-9])
    with pytest.raises(GrevyError, match=r"other\.h5 is damaged"):
        Captured.open(copy)
    (copy / "6_16.h5").replace(copy / "Zed.h5")
    with pytest.raises(GrevyError, match="changed during this run"):
        captured.subject(1)
    save_model(dataclasses.replace(model, name="okapi"), copy / "model.npz")
    with pytest.raises(GrevyError, match="holds the model 'okapi'"):
        Captured.open(copy.rename(copy.with_name("moved")))


def test_captured_subjects_come_before_procedural_ones(small, subjects, tmp_path):
    dataset = generator.generate(out=tmp_path / "mixed", subjects_from=subjects, subjects=3, **RENDER)
    for number in (0, 1):
        stored, own = dataset.subject(number, small=False), Captured.open(subjects).subject(number)
        assert stored.kind == "captured" and np.array_equal(stored.textures, own.textures)
        assert np.array_equal(dataset[2 * number]["offsets"], own.offsets)
    assert np.array_equal(dataset.subject(2).betas, small.subject(2).betas)
    assert dataset.manifest.sources["captured_subjects"] == Captured.open(subjects).fingerprint
    assert {sample["subject"] for sample in grevy.open_dataset(dataset.root, split="val")} == {1}


@pytest.mark.full
def test_a_captured_dataset_resumes_without_torch_and_serves_every_command(copy, tmp_path, run):
    (hidden := tmp_path / "hidden").mkdir()
    (hidden / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")

    def generate(folder):
        args = "--per-subject 2 --renderer raster --backgrounds builtin --size 128 --workers 1 --texture-size 512"
        return run(
            "generate-dataset", "--subjects-from", folder, "--out", "d", *args.split(), env={"PYTHONPATH": "hidden"}
        )

    assert generate(copy).returncode == 0
    images = [sample["image"] for sample in grevy.open_dataset(tmp_path / "d")]
    for path in (tmp_path / "d").glob("*/000001*.h5"):
        path.unlink()
    moved = copy.rename(tmp_path / "moved")
    assert generate(moved).returncode == 0
    assert len(images) == 4 and np.array_equal([one["image"] for one in grevy.open_dataset(tmp_path / "d")], images)
    for command in ("verify d", "info d", "export d --format coco --out e", "blend d 0", "view d --sheet sheet.png"):
        result = run("grevy", *command.split())
        assert result.returncode == 0, result.stderr
    (moved / "Zed.h5").rename(moved / "0.h5")
    assert "other captured subjects" in generate(moved).stderr


@pytest.mark.full
def test_five_renders_give_the_surface_within_a_hundredth():
    script = Path(__file__).parent.parent / "benchmarks" / "capture.py"
    words = subprocess.check_output([sys.executable, script, "--subjects", "1"], text=True).splitlines()[-1].split()
    assert float(words[words.index("%") + 1]) < 1 and float(words[words.index("point") + 2]) > 18

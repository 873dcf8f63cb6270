"""Capturing species, on renders of a small creature in shapes that its model lacks."""

import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from creature import creature
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle
from scipy.spatial.distance import pdist

import generator
import grevy
from capture.sheet import as_jpeg
from capture.species import job
from capture.species.commands import Settings, parse
from capture.species.directions import directions_of
from capture.species.folder import species_files
from capture.species.likeness import chosen_kinds
from capture.species.modes import species_modes
from capture.species.record import STAGES, Record
from capture.species.space import components, shape_space
from capture.species.stages import capture_record
from grevy.annotations.aves import NAMES
from grevy.annotations.categories import species_named
from grevy.annotations.labels import read_labels
from grevy.errors import GrevyError
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import Fitter
from grevy.fitting.priors import shape_moments
from grevy.geometry.camera import Camera, project
from grevy.geometry.rasteriser import rasterise
from grevy.metrics import aligned, aligned_error
from grevy.model.animal import Kind, Species
from grevy.model.keypoints import own_convention
from grevy.model.poses import pose_prior
from grevy.model.storage import chosen_model, fingerprint, save_model

SIZE, EACH = 160, 6
LONG, PLUMP = "=Long tail", "017.Plump/bird"


@pytest.fixture(scope="module")
def bird():
    """The creature, with a bone and a part scale."""
    model = creature()
    tail = np.isin(range(len(model.template)), model.faces[model.face_parts == model.part_names.index("tail")])
    stretch = np.outer(0.1 * tail * (model.template[:, 0] - model.template[tail, 0].max()), [1, 0, 0])
    return replace(
        model,
        shape_names=("size", "girth", "bone_head", "tail_length"),
        shape_dirs=np.float32([*model.shape_dirs, stretch]),
        species={"bird": Species("bird", (Kind("adult", 1.0, (0.0,) * 4, (1.0,) * 4, ""),))},
    )


def true_change(model, species):
    """Twice the tail and a hump, or a belly that hangs."""
    x, _, z = model.template.T
    body = np.isin(range(len(x)), model.faces[model.face_parts == 0]) * np.exp(-((x / 0.03) ** 2))
    if species == LONG:
        return 10 * model.shape_dirs[3] + np.outer(0.4 * body * (z - 0.09).clip(0), [0, 0, 1])
    return np.outer(0.6 * body * (z - 0.09).clip(max=0), [0, 0, 1])


def labels_of(model, change, rng):
    """(K, 3) keypoints and a mask."""
    prior = model.own_prior
    rest = model.shaped(rng.normal(0, 0.5, len(model.shape_dirs)) * (np.array(model.shape_names) != "size"), change)
    vertices = model.posed(rest, prior.draw(rng, prior.choose(rng, ["strut"]))).vertices
    azimuth = rng.choice([-1, 1]) * rng.uniform(1, 2.1)
    camera = Camera.looking_at(vertices.mean(axis=0), azimuth, rng.uniform(0, 0.3), 1, 2.5 * SIZE, SIZE)
    pixels = project(seen := camera.from_world(vertices), camera.K)
    mask = rasterise(np.column_stack([pixels, 1 / seen[:, 2]]), model.faces, (SIZE, SIZE)).face >= 0
    return np.pad(project(model.landmark_weights @ seen, camera.K), ((0, 0), (0, 1)), constant_values=2), mask


@pytest.fixture(scope="module")
def inputs(bird, tmp_path_factory):
    """Two species without photos. The last animal of the first has its keypoints in the wrong order."""
    folder, rng, animals = tmp_path_factory.mktemp("species"), np.random.default_rng(0), []
    for id in range(2 * EACH):
        points, mask = labels_of(bird, true_change(bird, LONG if id < EACH else PLUMP), rng)
        points = rng.permutation(points) if id == EACH - 1 else points
        runs = rle.encode(np.asfortranarray(mask, np.uint8))
        labels = {"keypoints": points.ravel().tolist(), "segmentation": runs | {"counts": runs["counts"].decode()}}
        animals.append({"id": id, "image_id": id, "category_id": id // EACH, **labels})
    coco = {
        "images": [{"id": id, "file_name": f"{id}.jpg", "width": SIZE, "height": SIZE} for id in range(2 * EACH)],
        "annotations": animals,
        "categories": [{"id": k, "name": n, "keypoints": bird.convention.names} for k, n in enumerate((LONG, PLUMP))],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    save_model(bird, folder / "bird.npz")
    return folder


def arguments(inputs, out, *more, labels="labels.json"):
    return [*map(str, ("--coco", inputs / labels, "--model", inputs / "bird.npz", "--out", out, *more))]


def capture(inputs, out, *more, labels="labels.json"):
    job.run(parse("", arguments(inputs, out, "--workers", 1, *more, labels=labels)))


@pytest.fixture(scope="module")
def out(inputs):
    capture(inputs, inputs / "out")
    return inputs / "out"


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def mean_of(model, species):
    return model.shaped(model.species[species].kinds[0].betas_mean).vertices


def proportions(model, vertices):
    """The body's depth and the tail's length, over the body's length."""
    body, tail = (np.ptp(vertices[model.faces[model.face_parts == part]], axis=(0, 1)) for part in (0, 2))
    return np.array([body[2], tail[0]]) / body[0]


def test_each_species_shape_is_found(bird, out):
    model = chosen_model(out, None)
    assert list(model.species) == ["bird", PLUMP, LONG] and len(model.species["bird"].kinds) == 2
    for species, file in species_files(out, [LONG, PLUMP]).items():
        true, before = (proportions(bird, bird.template + one) for one in (true_change(bird, species), 0))
        assert proportions(bird, mean_of(model, species)) == pytest.approx(true, rel=0.1)
        assert before[0] < 0.85 * true[0]
        lines = file.with_suffix(".obj").read_text().splitlines()
        mesh = np.array([line.split()[1:] for line in lines if line[0] == "v"], float)
        assert aligned_error(mesh, mean_of(model, species)) < 1e-5 and file.with_suffix(".jpg").stat().st_size


def test_the_stages_help_and_a_failed_alignment_is_scored_but_shapes_nothing(out):
    rows = table(out / "scores.csv")
    assert len(rows) == 2 * EACH * len(STAGES)
    assert {row["id"] for row in rows if row["aligned"] == "0"} == {str(EACH - 1)}
    overlap = [np.mean([float(r["iou"]) for r in rows if r["stage"] == s and r["aligned"] == "1"]) for s in STAGES]
    assert overlap[0] < overlap[1] < overlap[3] and overlap[4] > max(0.93, overlap[3] - 0.003)
    assert str(EACH - 1) not in [row["id"] for row in table(out / "traits.csv")]


def test_the_fits_are_of_the_new_model(out):
    model, file = chosen_model(out, None), json.loads((out / "predictions.json").read_text())
    assert file["info"]["model_sha256"] == fingerprint(model) and model.symmetric
    scores = {row["id"]: float(row["iou"]) for row in table(out / "scores.csv") if row["stage"] == STAGES[-1]}
    for fit in file["annotations"]:
        vertices = model.posed(model.shaped(fit["betas"]), np.array(fit["pose"]), fit["translation"]).vertices
        pixels = project(model.landmark_weights @ vertices, np.array(fit["K"]))
        assert np.abs(pixels - np.reshape(fit["keypoints"], (-1, 3))[:, :2]).max() < 0.05
        assert fit["fit"]["iou"] == pytest.approx(scores[str(fit["id"])], abs=2e-3)
        assert fit["failed"] == (fit["id"] == EACH - 1)


def test_traits_keep_the_distances_between_shapes(out):
    model, rows = chosen_model(out, None), table(out / "traits.csv")
    assert {row["species"] for row in rows} == {"'" + LONG, PLUMP}
    betas = {str(one["id"]): one["betas"] for one in json.loads((out / "predictions.json").read_text())["annotations"]}
    rests = np.array([model.shaped(betas[row["id"]]).vertices for row in rows])
    rests = np.array([aligned(rest, rests.mean(axis=0)).ravel() for rest in rests])
    values = np.array([list(row.values())[2:] for row in rows], float)
    assert np.allclose(pdist(values) * creature().length, pdist(rests) / len(model.template) ** 0.5, atol=1e-5)


def test_a_run_resumes_and_refuses_other_inputs(bird, inputs, out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    kept, lost = species_files(copy, [LONG, PLUMP]).values()
    lost.unlink(), (copy / "model.npz").unlink()
    before = kept.stat().st_mtime_ns
    capture(inputs, copy)
    assert kept.stat().st_mtime_ns == before and (copy / "traits.csv").read_bytes() == (out / "traits.csv").read_bytes()
    save_model(replace(bird, name="other"), tmp_path / "other.npz")
    for more, message in (
        (["--directions", 1], "other labels or options"),
        (["--category", PLUMP], "a species that this run lacks"),
        (["--model", tmp_path / "other.npz"], "another model"),
        (["--freedom", 2], "other labels or options"),
        (["--freedom", "nan"], "cannot be nan"),
        (["--directions", 0], "cannot be 0"),
    ):
        with pytest.raises(GrevyError, match=message):
            capture(inputs, copy, *more)
    assert fingerprint(chosen_model(copy, None)) == fingerprint(chosen_model(out, None))
    kept.write_bytes(kept.read_bytes()[:999])
    with pytest.raises(GrevyError, match="is damaged"):
        capture(inputs, copy)
    with pytest.raises(GrevyError, match="not empty"):
        capture(inputs, inputs)


def test_a_species_takes_the_coats_and_habits_of_the_kind_that_is_named():
    model, names = grevy.built_in_model("bird"), ["029.American_Crow", "=Jay", "Jay", "jay"]
    chosen = chosen_kinds(["crow=Corvid", "=Jay=finch", "jay=long tailed"], names, model)
    assert {name: kind.name for name, kind in chosen.items()} == {
        "029.American_Crow": "corvid",
        "=Jay": "finch",
        "jay": "long_tailed",
    }
    for pairs, message in (
        (["crow"], "Give SPECIES=KIND"),
        (["rook=corvid"], "none of the species"),
        (["JAY=corvid"], "several of the species"),
        (["crow="], "none of the kinds"),
        (["crow=dove", "029=duck"], "two kinds"),
    ):
        with pytest.raises(GrevyError, match=message):
            chosen_kinds(pairs, names, model)
    still = np.zeros((1, *model.template.shape), np.float32)
    record = Record(still[0], still, np.zeros((3, 1), np.float32), np.ones(3, bool), np.zeros((5, 3, 3)), {})
    prior = pose_prior(model)
    made = shape_space(model, prior, dict.fromkeys(names, record), dict.fromkeys(names, chosen[names[0]])).model
    assert made.species["jay"].kinds[0].coat == "plumage_corvid" and len(made.kinds) == len(names)
    assert made.own_prior.habits["jay"] == pytest.approx(prior.habits["corvid"])
    assert [species_named(name, made) for name in names] == names


@pytest.mark.parametrize(("name", "species"), [("Plains zebra", ["zebra"]), ("Zebra finch", ["bird"])])
def test_the_categories_say_which_built_in_species_to_start_from(inputs, tmp_path, monkeypatch, name, species):
    coco = json.loads((inputs / "labels.json").read_text())
    coco["categories"] = [{"id": 0, "name": name}]
    coco["annotations"] = [one | {"keypoints": []} for one in coco["annotations"][:3]]
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    monkeypatch.setattr(job, "_capture", lambda name, animals, model, *_: (name, f"from {list(model.species)}"))
    with pytest.raises(GrevyError, match=re.escape(f"from {species}")):
        job.run(parse("", ["--coco", str(tmp_path / "labels.json"), "--out", str(tmp_path / "out"), "--workers", "1"]))


def test_captions_keep_letters_that_have_accents():
    accented, bare = (as_jpeg([(np.zeros((96, 96, 3), np.uint8), text)], 1) for text in ("Mésange", "Mesange"))
    assert accented == bare


def test_a_species_of_too_few_animals_is_reported_and_the_rest_go_on(inputs, out, tmp_path, capsys):
    coco = json.loads((inputs / "labels.json").read_text())
    (tmp_path / "few.json").write_text(json.dumps(coco | {"annotations": coco["annotations"][EACH - 2 :]}))
    copy = shutil.copytree(out, tmp_path / "out")
    species_files(copy, [LONG])[LONG].unlink()
    with pytest.raises(GrevyError, match="1 problem"):
        capture(inputs, copy, labels=tmp_path / "few.json")
    assert f"Species {LONG!r}: it needs 3 to" in capsys.readouterr().err
    assert list(chosen_model(copy, PLUMP).species) == ["bird", PLUMP]


def test_a_model_without_bones_or_scales_is_captured_from_keypoints_alone():
    model, rng = creature(), np.random.default_rng(1)
    change = 4 * model.shape_dirs[2]
    evidences = [Evidence(labels_of(model, change, rng)[0]) for _ in range(4)]
    record = capture_record(Fitter(model), directions_of(model), evidences, Settings())
    assert np.isnan(record.scores[..., 2]).all() and record.scores[-1, :, 0].mean() == 1
    assert aligned_error(model.template + record.mean, model.template + change) < aligned_error(
        model.template, model.template + change
    )


def test_directions_keep_the_prior_and_a_scale_is_the_part_s_length(bird):
    found = directions_of(bird)
    tail = np.abs(bird.shape_dirs[3]).max(axis=1) > 0
    assert np.abs(found.scales[0]).max() == pytest.approx(0.07, rel=0.15) and not found.scales[0][~tail].any()
    amounts = np.linalg.lstsq(
        bird.shape_dirs.reshape(4, -1).T, np.vstack([found.bones, found.shapes]).reshape(3, -1).T, rcond=None
    )[0]
    assert np.allclose(amounts[[0, 1, 3], 0], 0, atol=1e-5)
    variances, before = np.square(amounts).sum(axis=1), np.diag(shape_moments(bird, None)[1])
    assert np.allclose(variances[1:3], before[1:3], rtol=0.1) and variances[0] < 0.3 * before[0]


def test_modes_are_symmetric_and_hold_no_change_of_pose_or_of_the_model_s_shapes(bird):
    modes, rest = species_modes(bird, 0 * bird.template), bird.shaped(np.zeros(4))
    assert np.allclose(modes[:, bird.mirror] * [1, -1, 1], modes, atol=1e-6)
    stiff = replace(bird, pose_dirs=None)
    turns = np.random.default_rng(0).normal(0, 1e-3, bird.joints.shape)
    ways = np.array([stiff.posed(rest, turns).vertices - rest.vertices, *bird.shape_dirs])
    modes, ways = (one / np.linalg.norm(one, axis=(1, 2), keepdims=True) for one in (modes[:50], ways))
    assert np.abs(np.tensordot(ways, modes, ((1, 2), (1, 2)))).max() < 0.01


def test_the_fence_and_the_pull_to_the_side_have_their_energies_gradients(bird):
    ranges, rng = directions_of(bird).ranges, torch.Generator().manual_seed(0)
    assert torch.allclose(ranges.betas(bird.shape_dirs), torch.eye(4), atol=1e-4)
    assert ranges.term(torch.tensor([[1.9, -1.9, 0, 50]]), torch.eye(4))[0] == 0
    slopes, priors = torch.randn(7, 4, generator=rng), Fitter(bird).priors.side_on(25)
    for term in (lambda values: ranges.term(values @ slopes, slopes), priors.camera_term):
        energy, half, _ = term(values := torch.randn(5, 7, generator=rng).requires_grad_())
        assert energy.max() > 1 and torch.allclose(torch.autograd.grad(energy.sum(), values)[0], 2 * half, atol=1e-2)


@given(st.integers(1, 8), st.integers(1, 12), st.integers(0, 99))
def test_components_are_those_of_the_covariance(count, size, seed):
    rows = np.random.default_rng(seed).standard_normal((count, size))
    axes, amounts = components(rows := rows - rows.mean(axis=0), 20)
    assert len(axes) == min(count - 1, size) and np.allclose(amounts @ axes, rows)
    assert np.allclose(amounts.T @ amounts / count, np.eye(len(axes)))
    assert np.allclose(np.square(axes).sum(axis=1), np.linalg.eigvalsh(rows.T @ rows / count)[::-1][: len(axes)])


def test_the_aves_release_s_labels_are_read_as_they_are(bird, tmp_path):
    convention = own_convention(NAMES, np.zeros((18, 3)), [], range(18))
    model = replace(bird, landmark_names=NAMES, conventions={"aves": convention}, keypoints="aves")
    masks, points = (
        np.zeros((2, 40, 50), bool),
        np.random.default_rng(0).integers(1, 40, (2, 18, 3)).clip(0, [40, 40, 1]),
    )
    masks[:, 5:21, 10:41], points[0, 3] = True, 0
    for kind, array in (("Keypoints", points), ("segmentations", masks)):
        (folder := tmp_path / "data" / "CUB" / kind).mkdir(parents=True)
        for name in ("017.Cardinal", "b", "c", "d"):
            np.save(folder / f"{name}.npy", array)
    np.save(folder / "b.npy", np.array([{}]), allow_pickle=True)
    np.save(folder / "c.npy", masks[:1])
    (folder / "d.npy").unlink()
    for top in (tmp_path, tmp_path / "data" / "CUB"):
        coco = read_labels(top, model)
        assert [animal.id for animal in coco.animals] == ["017.Cardinal/1", "017.Cardinal/2"]
    first = coco.animals[0]
    assert first.category.name == "017.Cardinal" and first.box[2:].tolist() == [30, 15]
    assert np.array_equal(first.mask(), masks[0]) and np.array_equal(first.keypoints, points[0] * [1, 1, 2])
    for problem, cause in zip(coco.problems, ("b.npy cannot be read", "must be (1, 18, 3)", "no file in"), strict=True):
        assert cause in problem


@pytest.mark.full
def test_workers_agree_and_the_model_serves_the_other_commands(inputs, out, run, tmp_path):
    done = run("grevy", "capture-species", *arguments(inputs, "two", "--workers", 2))
    assert done.returncode == 0 and "individuals" in done.stdout, done.stderr
    for species in (LONG, PLUMP):
        means = (mean_of(chosen_model(folder, None), species) for folder in (out, tmp_path / "two"))
        assert aligned_error(*means) < 1e-3
    options = {"renderer": "raster", "backgrounds": "builtin", "size": 96, "texture_size": 256, "workers": 1}
    dataset = generator.generate(out=tmp_path / "set", model=out, species=PLUMP, subjects=1, per_subject=2, **options)
    assert dataset.subject(0).kind == PLUMP and len(dataset) == 2
    model = chosen_model(out, PLUMP)
    animal = grevy.read_labels(inputs / "labels.json", model.only(PLUMP)).animals[0]
    assert animal.category.name == PLUMP and Fitter(model, PLUMP)(Evidence.of(animal)).iou > 0.9

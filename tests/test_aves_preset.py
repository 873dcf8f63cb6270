"""The bird regressor: its heads, its five losses, its recipe, and the commands with it."""

import json
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from test_any_model_commands import command
from torch.utils.data import default_collate
from trainings import LAST, after_steps, same_tensors, train

import generator
import grevy
from grevy import GrevyError
from grevy.dataset.crops import CropDataset, Framing
from grevy.model.poses import pose_prior
from grevy.model.roles import shape_roles
from grevy.model.storage import save_model
from grevy.networks.layers import Attention
from grevy.networks.network import Network
from grevy.networks.storage import read_network
from grevy.prediction.options import Refinement
from train import echoes
from train.losses import true_variables
from train.optimiser import make_optimiser, set_rate
from train.presets import PRESETS
from train.regressor_losses import RegressorObjective, bone_stretches
from train.sampling import for_losses

FIVE = {"keypoints": 1, "silhouette": 2, "beta_prior": 0.001, "pose_prior": 0.05, "bone_prior": 0.1}
NAMES = ("aves", "aves-small")
SIZES = {"backbone": "test_resnet", "size": 64, "width": 32, "features": 32}
TINY = {name: replace(PRESETS[name], design=replace(PRESETS[name].design, **SIZES), batch_size=2) for name in NAMES}


@pytest.fixture
def presets(tiny, monkeypatch):
    for name, preset in TINY.items():
        monkeypatch.setitem(PRESETS, name, preset)


@pytest.fixture(scope="module")
def bird():
    return grevy.built_in_model("bird")


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    options = {"subjects": 2, "per_subject": 4, "size": 128, "texture_size": 256, "workers": 1, "quiet": True}
    options |= {"species": "bird", "preset": "paper", "renderer": "raster", "backgrounds": "builtin"}
    return generator.generate(out=tmp_path_factory.mktemp("birds") / "made", **options)


@pytest.fixture(scope="module")
def coco(birds):
    """The options for photos whose categories are species, as CUB's are."""
    folder = grevy.export_dataset(birds, "coco", birds.root.parent / "coco", workers=1, quiet=True)
    labels = json.loads((folder / "annotations/train.json").read_text())
    species = enumerate(("017.Cardinal", "087.Mallard"))
    labels["categories"] = [labels["categories"][0] | {"id": i, "name": n, "supercategory": "bird"} for i, n in species]
    for number, annotation in enumerate(labels["annotations"]):
        annotation["category_id"] = number % 2
    (folder / "images/labels.json").write_text(json.dumps(labels))
    return "--coco", folder / "images/labels.json"


@pytest.fixture(scope="module")
def batch(birds):
    crops, rng = CropDataset(birds.root, size=64, roll=0.3, mirror=True, textures=False), np.random.default_rng(0)
    return default_collate([for_losses(birds.model, crops.item(i, rng, 64)) for i in (0, 2, 5, 7)])


def untrained(model, name="aves"):
    torch.manual_seed(0)
    return Network(model, TINY[name].design)


def test_the_recipe_is_the_papers(bird):
    preset = PRESETS["aves"]
    assert preset.design.backbone.startswith("resnet50") and (preset.design.size, preset.batch_size) == (256, 64)
    crop = Framing(preset.design.margin, noise=False).crop(np.array([0, 0, 200, 90]), 256, np.random.default_rng(0))
    assert crop.shrinkage * 256 == pytest.approx(1.1 * 200)
    network, twin = untrained(bird), untrained(bird)
    ours, adam = make_optimiser(network, preset), torch.optim.Adam(twin.parameters(), 1e-4, weight_decay=1e-4)
    for progress in (0, 0.9):
        set_rate(ours, preset, progress)
        for one, other in zip(network.parameters(), twin.parameters(), strict=True):
            one.grad = 1e-5 * torch.randn_like(one)
            other.grad = one.grad.clone()
        ours.step(), adam.step()
    torch.testing.assert_close(network.state_dict(), twin.state_dict(), rtol=0, atol=1e-6)


def test_it_starts_from_the_priors_mean(bird):
    prior, output = pose_prior(bird), untrained(bird)(torch.rand(2, 3, 64, 64))
    mean = Rotation.from_rotvec(np.average(prior.means, axis=0, weights=prior.weights)).as_matrix()
    np.testing.assert_allclose(output.variables.turns[0, 1:].detach(), mean[1:], atol=1e-5)
    assert not output.shape.any() and not output.variables.deformation.any()


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_any_answer_is_rotations_and_a_shape_of_the_model(bird, seed):
    heads, dice = untrained(bird).heads.requires_grad_(False), torch.Generator().manual_seed(seed)
    for weight in heads.parameters():
        weight.normal_(0, 0.2, generator=dice)
    (deformation, turns, translation, _), betas = heads(torch.randn(1, 32, generator=dice))
    torch.testing.assert_close(turns @ turns.mT, torch.eye(3).expand_as(turns), atol=1e-4, rtol=0)
    assert (turns.det() > 0).all() and translation[0, 2] > 0
    np.testing.assert_allclose(
        bird.template + deformation[0].numpy(), bird.shaped(betas[0].numpy()).vertices, atol=1e-6
    )


def test_the_priors_are_on_betas_rodrigues_vectors_and_bone_factors(bird, batch):
    network, roles, rng = untrained(bird), shape_roles(bird), np.random.default_rng(0)
    output, mean = network(batch["image"] / 255), network.heads.mean_pose.numpy()
    betas, away = rng.normal(0, 0.2, len(bird.shape_dirs)), rng.normal(0, 0.2, mean.shape)
    turns = torch.tensor(Rotation.from_rotvec(mean + away).as_matrix()).float().expand(4, -1, -1, -1)
    output = output._replace(shape=torch.tensor(betas).float().expand(4, -1))
    terms = RegressorObjective(network)(output._replace(variables=output.variables._replace(turns=turns)), batch)

    def lengths(amounts):
        joints = bird.shaped(amounts).joints
        return np.linalg.norm(joints[1:] - joints[list(bird.parents[1:])], axis=1)

    real = lengths(0 * betas) > 1e-3 * bird.length
    change = (lengths(betas * np.isin(np.arange(len(betas)), roles.bones)) - lengths(0 * betas))[real]
    stretch = np.square(change / lengths(0 * betas)[real]).sum() / len(real)
    expected = {"beta_prior": np.mean(betas[roles.shapes + roles.scales] ** 2), "pose_prior": np.mean(away[1:] ** 2)}
    for name, value in (expected | {"bone_prior": stretch}).items():
        assert terms[name].item() == pytest.approx(FIVE[name] * value, rel=0.1 if name == "bone_prior" else 1e-3)
    assert stretch > 0 and not bone_stretches(bird)[roles.shapes].any()


def test_the_truth_satisfies_the_losses_and_a_shift_costs_its_l1_distance(bird, batch):
    network, truth = untrained(bird), true_variables(batch)
    objective, output = RegressorObjective(network), network(batch["image"] / 255)._replace(variables=truth)
    photos = batch | {"has_3d": ~batch["has_3d"]}
    for labels in (batch, photos):
        terms = objective(output, labels)
        assert set(terms) == {*FIVE, "pose", "shape"} and terms["silhouette"] < 0.01
        assert all(terms[name] < 1e-4 for name in ("keypoints", "pose", "shape"))
    photos["landmarks"] = batch["landmarks"] + torch.tensor([3.2, -6.4, 0])
    photos["mask"] = torch.full_like(batch["mask"], 255)
    terms = objective(output, photos)
    assert terms["keypoints"].item() == pytest.approx(0.15, abs=1e-3)
    assert terms["silhouette"].item() == pytest.approx(2 * (1 - batch["mask"] / 255).square().mean().item(), rel=0.02)


@pytest.mark.parametrize("name", NAMES)
def test_2d_labels_alone_teach_it(bird, batch, name):
    network, photos = untrained(bird, name), batch | {"has_3d": ~batch["has_3d"]}
    objective, history = RegressorObjective(network), []
    optimiser = make_optimiser(network, replace(TINY[name], learning_rate=1e-2))
    for _ in range(20):
        terms = objective(network(photos["image"] / 255), photos)
        optimiser.zero_grad()
        sum(terms.values()).backward()
        optimiser.step()
        history.append(terms["keypoints"].item())
    assert history[-1] < 0.8 * history[0] and terms["pose"] == terms["shape"] == 0


def test_jittered_crops_keep_exact_labels(birds):
    plain, jittered = (CropDataset(birds.root, noise=False, jitter=share, textures=False) for share in (0, 0.2))
    items = [jittered.item(0, np.random.default_rng(seed), 64) for seed in range(20)]
    zooms = [plain[0]["focal"].item() / item["focal"] for item in items]
    assert 0.79 < min(zooms) < 0.9 and 1.1 < max(zooms) < 1.21
    for item in items:
        np.testing.assert_allclose(grevy.project(item["keypoints_3d"], item["K"]), item["keypoints"][:, :2], atol=0.01)


def test_attention_in_16_bits_is_the_same_with_a_gradient():
    torch.manual_seed(0)
    block, tokens = Attention(64), 3 * torch.randn(2, 9, 64)
    block.answer.reset_parameters()
    with torch.autocast("cpu", torch.bfloat16):
        learning = block(tokens)
    assert (learning - block(tokens)).abs().max() < 0.02 < (learning - tokens).abs().mean()


def test_photos_alone_train_the_built_in_bird_or_another_model(presets, coco, bird, model, tmp_path):
    assert train(tmp_path / "a", *coco, "--epochs", 1, preset="aves")["done"]["samples"] == 4
    assert read_network(tmp_path / "a").model.name == "bird"
    save_model(replace(bird, name="other"), file := tmp_path / "other.npz")
    train(tmp_path / "b", *coco, "--model", file, "--epochs", 0.5, preset="aves")
    assert read_network(tmp_path / "b").model.name == "other"
    with pytest.raises(GrevyError, match="same model"):
        train(tmp_path / "a", *coco, "--model", file, "--epochs", 2, preset="aves")
    with pytest.raises(GrevyError, match="--preset aves"):
        train(tmp_path / "c", *coco)


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_it_resumes_exactly_and_serves_every_command(presets, birds, coco, tmp_path, monkeypatch, name):
    monkeypatch.setattr(echoes, "KEPT", 4)
    monkeypatch.chdir(tmp_path)
    args, run = (birds.root, *coco, "--epochs", 1), tmp_path / "whole"
    train(run, *args, preset=name)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        after_steps(patch, 2, lambda: signal.raise_signal(signal.SIGINT))
        train(tmp_path / "cut", *args, preset=name)
    train(tmp_path / "cut", *args, preset=name)
    assert same_tensors(tmp_path / "cut" / LAST, run / LAST)
    assert train(tmp_path / "tuned", *coco, "--init", run, "--epochs", 1)["settings"]["preset"] == name
    command("evaluate", birds.root, "--checkpoint", run, "--mirror", "--out", "scores")
    assert json.loads((tmp_path / "scores/evaluation.json").read_text())["failed"] == 0
    assert len(np.load("scores/shape_layer.npz")["directions"]) == len(birds.model.shape_dirs)
    command("predict", *coco, "--checkpoint", run, "--out", "found")
    assert len(json.loads((tmp_path / "found/predictions.json").read_text())["annotations"]) == 4
    photo, box = birds[0]["image"], birds[0]["box"]
    refined = grevy.Predictor(run, refinement=Refinement("features", "mean", 3, None))(photo, box)
    assert refined.sound and np.abs(refined.pixels() - grevy.Predictor(run)(photo, box).pixels()).max() > 0


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_it_learns_any_model(presets, small, tmp_path, name):
    state = train(tmp_path, small.root, "--epochs", 0.3, preset=name)
    assert state["finished"] and state["best"]["scores"]["iou"] > 0.1

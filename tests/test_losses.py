"""The losses: each is least at the truth, ignores what is not labelled, and can be learned from."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from test_networks import FLAT, POINTS
from torch.utils.data import default_collate

from grevy.dataset.crops import CropDataset
from grevy.fitting.points import marker_points
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import blend
from grevy.networks.network import Network
from grevy.networks.perceptual import Perceptual
from train.losses import DISTANCE_SIZE, ROOT_SHARE, WEIGHTS, Objective, distance_to, true_variables
from train.optimiser import make_optimiser, set_rate
from train.presets import PRESETS
from train.sampling import for_losses

PAPER = {"mask", "keypoints", "camera", "image", "pose", "translation", "shape", "uv_flow", "texture", "distance"}
NEED_3D = {"camera", "pose", "translation", "shape", "uv_flow", "texture", "depths"}


def set_up(model, design):
    torch.manual_seed(0)
    network = Network(model, design)
    return network, Objective(network, Perceptual(None))


@pytest.fixture(scope="module")
def batch(small, model):
    crops, rng = CropDataset(small.root, size=64, roll=0.1, mirror=True), np.random.default_rng(0)
    return default_collate([for_losses(model, crops.item(i, rng, 64)) for i in (0, 5, 7, 16)])


def perfect(network, batch):
    """What a network that knew the labels would give."""
    output, truth = network(batch["image"] / 255), true_variables(batch)
    if output.located is not None:
        points = marker_points(truth, blend(network.encoder.marker_weights, network.body(truth)[0]))
        return output._replace(variables=truth, located=output.located._replace(points=points))
    flow = torch.nn.functional.avg_pool2d(batch["uv_flow"].permute(0, 3, 1, 2), 4).permute(0, 2, 3, 1)
    return output._replace(variables=truth, flow=flow)


def unweighted(terms):
    return {name: term.item() / WEIGHTS[name] for name, term in terms.items()}


def test_the_paper_network_has_the_ten_losses_and_the_truth_satisfies_them(model, batch):
    network, objective = set_up(model, FLAT)
    untrained = unweighted(objective(network(batch["image"] / 255), batch))
    best = unweighted(objective(perfect(network, batch), batch))
    assert set(best) == PAPER
    assert all(best[name] < 1e-5 for name in ("keypoints", "camera", "pose", "translation", "shape", "uv_flow"))
    assert best["mask"] < 0.015 < 0.1 < untrained["mask"]
    assert best["image"] < untrained["image"]


def test_the_truth_satisfies_the_marker_losses(model, batch):
    network, objective = set_up(model, POINTS)
    best = unweighted(objective(perfect(network, batch), batch))
    assert best["markers"] < 2e-4 and best["depths"] < 1e-5


def test_the_pose_loss_is_the_geodesic_angle(model, batch):
    network, objective = set_up(model, FLAT)
    output = perfect(network, batch)
    noise = np.random.default_rng(0).normal(0, 0.7, output.variables.turns.shape[:-1])
    turned = output.variables._replace(turns=output.variables.turns @ rotation_matrix(torch.tensor(noise).float()))
    angles = Rotation.from_rotvec(noise.reshape(-1, 3)).magnitude().reshape(4, -1)
    expected = ROOT_SHARE * angles[:, 0].mean() + (1 - ROOT_SHARE) * angles[:, 1:].mean()
    assert unweighted(objective(output._replace(variables=turned), batch))["pose"] == pytest.approx(expected, rel=1e-4)


def test_distances_to_the_mask_agree_with_scipy():
    masks = np.random.default_rng(0).random((2, DISTANCE_SIZE, DISTANCE_SIZE)) < 0.003
    expected = [ndimage.distance_transform_edt(~mask) * 2 / DISTANCE_SIZE for mask in masks]
    np.testing.assert_allclose(distance_to(torch.tensor(masks).float()), expected, atol=1e-5)


@pytest.mark.parametrize("design", [FLAT, POINTS], ids=["flat", "points"])
def test_labels_that_a_photo_lacks_have_no_say(model, batch, design):
    network, objective = set_up(model, design)
    output = network(batch["image"] / 255)
    photos = batch | {"has_3d": torch.zeros(4, dtype=torch.bool), "landmarks": batch["landmarks"].clone()}
    photos["landmarks"][:, ::2, 2] = 0
    others = photos | {name: batch[name].roll(1, 0) for name in ("turns", "translation", "uv_flow", "texture")}
    others["landmarks"] = photos["landmarks"].clone()
    others["landmarks"][:, ::2, :2] = 1000
    covariance, terms = network.pose_covariance.clone(), unweighted(objective(output, photos))
    assert terms == unweighted(objective(output, others))
    assert {name for name, value in terms.items() if value == 0} == NEED_3D & set(terms)
    assert torch.equal(covariance, network.pose_covariance)
    nothing = photos | {"has_mask": photos["has_3d"], "landmarks": torch.zeros_like(batch["landmarks"])}
    assert not any(unweighted(objective(output, nothing)).values())


@pytest.mark.parametrize(("design", "name"), [(FLAT, "keypoints"), (POINTS, "markers")], ids=["flat", "points"])
def test_every_weight_gets_a_gradient_and_one_batch_is_learned(model, batch, design, name):
    network, objective = set_up(model, design)
    network.calibrate(true_variables(batch))
    optimiser, history = make_optimiser(network, PRESETS["compact"]), []
    for _ in range(25):
        terms = objective(network(batch["image"] / 255), batch)
        optimiser.zero_grad()
        sum(terms.values()).backward()
        optimiser.step()
        history.append(terms[name].item())
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []
    assert history[-1] < 0.6 * history[0]


def test_the_rate_warms_up_holds_and_decays_but_the_papers_stays(model):
    network = Network(model, POINTS)

    def rates(preset):
        optimiser, found = make_optimiser(network, preset), []
        for progress in (0, 0.2, 0.7, 1):
            set_rate(optimiser, preset, progress)
            found.append(max(group["lr"] for group in optimiser.param_groups) / preset.learning_rate)
        return found

    assert rates(PRESETS["smalst"]) == [1] * 4
    assert rates(PRESETS["compact"]) == pytest.approx([0.1, 1, 0.5, 0], abs=0.01)

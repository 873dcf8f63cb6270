"""The networks' parts: the torch body, the heads, the markers and the fit to them, and the backbones."""

import dataclasses
import json

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation

from grevy.errors import GrevyError
from grevy.fitting.points import fit_points, marker_points
from grevy.geometry.camera import project
from grevy.geometry.rotation import rodrigues_vector, rotation_matrix
from grevy.model.body import Body, Variables, blend
from grevy.model.markers import spread_markers
from grevy.networks.backbone import check_backbone, load_backbone
from grevy.networks.design import Design
from grevy.networks.flow import sample_texture
from grevy.networks.heads import FACING, ShapeLayer
from grevy.networks.network import Network
from grevy.networks.storage import BEST, load_network
from train.presets import PRESETS

FLAT = Design("flat", "test_resnet", 64, 0.1, width=16, features=32, flow_channels=16, flow_size=64)
POINTS = Design("points", "test_convnext", 64, 0.06, width=32, features=32)


def animals(model, count, seed=0, bend=0.15):
    """Random variables, and their betas and Rodrigues vectors."""
    rng = np.random.default_rng(seed)
    betas = rng.normal(0, 0.5, (count, len(model.shape_dirs))).astype(np.float32)
    pose = rng.normal(0, bend, (count, len(model.joints), 3))
    pose[:, 0] = (Rotation.from_matrix(FACING) * Rotation.from_euler("z", rng.uniform(-3, 3, (count, 1)))).as_rotvec()
    values = np.tensordot(betas, model.shape_dirs, 1), rotation_matrix(pose), rng.normal((0, 0, 12), 0.2, (count, 3))
    return Variables(*(torch.tensor(x).float() for x in (*values, rng.uniform(6, 8, count)))), betas, pose


def test_the_body_agrees_with_the_numpy_model_and_camera(model):
    variables, betas, pose = animals(model, 2)
    vertices, joints = Body(model)(variables)
    for i in range(2):
        posed = model.posed(model.shaped(betas[i]), pose[i], variables.translation[i].numpy())
        np.testing.assert_allclose(vertices[i], posed.vertices, atol=1e-5)
        np.testing.assert_allclose(joints[i], posed.joints, atol=1e-5)
    pixels = (variables.project(vertices) + 1) * 50 - 0.5
    np.testing.assert_allclose(project(vertices, variables.intrinsics(100)), pixels, atol=1e-3)


@given(st.integers(0, 10**6), st.sampled_from([0, 1e-6, 0.3, 1.5, 3.1]))
def test_rodrigues_vectors_agree_with_scipy_and_have_gradients(seed, angle):
    vector = Rotation.random(random_state=seed).apply([angle, 0, 0])
    matrix = torch.tensor(Rotation.from_rotvec(vector).as_matrix(), requires_grad=True)
    found = rodrigues_vector(matrix)
    np.testing.assert_allclose(found.detach(), vector, atol=1e-8)
    assert torch.autograd.grad(found.norm(), matrix)[0].isfinite().all()


def test_mirror_partners_of_joints_and_markers_lie_across_the_midline(model):
    markers = spread_markers(model, 84)
    np.testing.assert_array_equal(markers.weights[: len(model.landmark_names)], model.landmark_weights)
    assert len(markers.weights) in (84, 85)
    for places, partners in ((markers.weights @ model.template, markers.mirror), (model.joints, model.joint_mirror)):
        np.testing.assert_allclose(places[partners] * [1, -1, 1], places, atol=1e-5)
        np.testing.assert_array_equal(partners[partners], np.arange(len(partners)))


def test_the_shape_layer_starts_as_the_model_and_stays_symmetric(model):
    layer = ShapeLayer(model, 40)
    count = len(model.shape_dirs)
    np.testing.assert_allclose(layer(torch.eye(40)).detach()[:count], model.shape_dirs, atol=1e-7)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    shapes = layer(torch.randn(2, 40)).detach().numpy()
    np.testing.assert_array_equal(shapes[:, model.mirror] * [1, -1, 1], shapes)


@pytest.mark.parametrize("design", [FLAT, POINTS], ids=["flat", "points"])
def test_an_untrained_network_puts_an_upright_animal_where_the_data_has_them(model, design):
    torch.manual_seed(0)
    network, truth = Network(model, design), animals(model, 9)[0]
    network.calibrate(truth)
    variables = network(torch.rand(2, 3, 64, 64)).variables.detach()
    vertices = network.body(variables._replace(deformation=torch.zeros_like(variables.deformation)))[0]
    np.testing.assert_allclose(vertices.mean(dim=1), [[0, 0, 12]] * 2, atol=0.8)
    np.testing.assert_allclose(variables.focal, truth.focal.median().expand(2), rtol=1e-6)
    ear, hoof, nose, tail = (
        blend(network.body.landmark_weights, vertices)[0, model.landmark_names.index(name)]
        for name in ("leftEar", "frontLeftFoot", "noseTip", "tailStart")
    )
    assert ear[1] < hoof[1] and nose[2] < tail[2] and hoof[0] > 0


@pytest.mark.parametrize("design", [FLAT, POINTS], ids=["flat", "points"])
def test_predictions_are_rotations_in_float32_whatever_the_batch_or_precision(model, design):
    torch.manual_seed(0)
    network, images = Network(model, design), torch.rand(3, 3, 64, 64)
    for parameter in network.heads.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    together, alone = network.predict(images).variables, network.predict(images[:1]).variables
    assert network.training
    for ours, theirs in zip(together, alone, strict=True):
        torch.testing.assert_close(ours[:1], theirs, atol=2e-3, rtol=1e-3)
    with torch.autocast("cpu", torch.bfloat16):
        halved = network.predict(images).variables
    assert all(value.dtype == torch.float32 for value in halved)
    torch.testing.assert_close(halved.turns @ halved.turns.mT, torch.eye(3).expand_as(halved.turns), atol=1e-4, rtol=0)
    assert (torch.linalg.det(halved.turns) > 0).all()


def test_averaged_markers_mirror_with_the_image(model):
    torch.manual_seed(0)
    encoder, images = Network(model, POINTS).eval().encoder, torch.rand(1, 3, 64, 64)
    torch.nn.init.normal_(encoder.settle.weight, std=0.1)
    with torch.no_grad():
        one, other = encoder.locate_twice(images), encoder.locate_twice(images.flip(-1))
    torch.testing.assert_close(one.points[:, encoder.marker_mirror] * torch.tensor([-1, 1, 1]), other.points)


def test_the_fit_recovers_an_animal_from_its_markers_and_ignores_a_wild_one(model):
    body, weights = Body(model), torch.tensor(spread_markers(model, 84).weights)
    truth, off = animals(model, 3, bend=0.08)[0], animals(model, 3, seed=1, bend=0.08)[0]
    vertices = body(truth)[0]
    points = marker_points(truth, blend(weights, vertices))
    spreads = torch.full_like(points, 0.005)
    points[:, 60, 0] += 0.1
    turns = torch.cat([truth.turns[:, :1] @ off.turns[:, 1:2], off.turns[:, 1:]], dim=1)
    start = Variables(off.deformation, turns, off.translation, truth.focal)
    fitted = fit_points(body, start, weights, points, spreads, 0.15**2 * torch.eye(3 * len(model.joints)))
    before, after = (
        (marker_points(one, body(one)[0]) - marker_points(truth, vertices)).norm(dim=-1).mean()
        for one in (start, fitted)
    )
    assert before > 0.1 and after < 0.012


def test_the_paper_preset_has_the_papers_parts(model):
    with torch.device("meta"):
        network = Network(model, PRESETS["smalst"].design)
    regions = [(bottom - top, right - left) for left, top, right, bottom in network.flow.windows]
    assert regions == [(96, 224), (160, 128), (160, 96), (256, 32)]
    assert network.heads.pose.weight.shape == (105, 1024) and network.heads.shape.weight.shape == (40, 1024)
    assert 200e6 < sum(parameter.numel() for parameter in network.parameters()) < 235e6


def test_texture_sampling_takes_pixel_centres_and_survives_nan():
    images = torch.arange(16.0).reshape(1, 1, 4, 4)
    flow = torch.tensor([[[[-0.75, -0.75], [0.25, 0.75], [torch.nan, 0]]]], requires_grad=True)
    texture = sample_texture(images, flow)
    texture.sum().backward()
    assert texture.flatten()[:2].tolist() == [0, 14] and flow.grad.isfinite().all()


def test_a_backbone_takes_a_local_file_and_refuses_a_wrong_one(tmp_path):
    reference = timm.create_model("test_resnet").eval()
    save_file(reference.state_dict(), tmp_path / "own.safetensors")
    backbone, images = (
        load_backbone("test_resnet", tmp_path / "own.safetensors", (-1,)).eval(),
        torch.rand(1, 3, 64, 64),
    )
    torch.testing.assert_close(backbone(images)[0], reference.forward_features((images - backbone.mean) / backbone.std))
    (tmp_path / "text.safetensors").write_text("no weights")
    for name, file, cause in (
        ("test_convnext", "own", "own.safetensors does not hold the weights of test_convnext"),
        ("test_resnet", "text", "text.safetensors is not a readable"),
        ("test_resnet", "missing", "missing.safetensors is not a readable"),
        ("hf-hub:timm/resnet18", "own", "no backbone"),
    ):
        with pytest.raises(GrevyError, match=cause):
            load_backbone(name, tmp_path / f"{file}.safetensors", (-1,))


def test_a_weights_file_may_start_with_a_tilde_and_a_pickle_is_not_opened(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    weights = timm.create_model("test_resnet").state_dict()
    save_file(weights, tmp_path / "own.safetensors")
    assert torch.equal(load_backbone("test_resnet", "~/own.safetensors", (-1,)).stages.bn1.bias, weights["bn1.bias"])
    torch.save(weights, tmp_path / "own.pth")
    with pytest.raises(GrevyError, match=r"own\.pth is not.*safetensors\.torch\.save_file"):
        load_backbone("test_resnet", tmp_path / "own.pth", (-1,))


def test_pretrained_weights_come_from_the_hubs_cache_without_asking_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(GrevyError, match=r"Cannot download the weights of test_resnet .*fetch timm/test_resnet"):
        load_backbone("test_resnet", "pretrained", (-1,))
    repository = tmp_path / ("models/" + timm.get_pretrained_cfg("test_resnet").hf_hub_id).replace("/", "--")
    (snapshot := repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    save_file(weights := timm.create_model("test_resnet").state_dict(), snapshot / "model.safetensors")
    monkeypatch.delattr("grevy.hub.hf_hub_download")
    assert torch.equal(
        load_backbone("test_resnet", "pretrained", (-1,)).stages.conv1[0].weight, weights["conv1.0.weight"]
    )
    (snapshot / "model.safetensors").write_text("cut")
    with pytest.raises(GrevyError, match=r"model\.safetensors does not hold the weights of test_resnet"):
        load_backbone("test_resnet", "pretrained", (-1,))


def test_backbones_of_one_size_or_with_their_channels_last_are_refused():
    check_backbone("test_efficientnet")
    for name in ("vit_tiny_patch16_224", "test_mambaout"):
        with pytest.raises(GrevyError, match=f"{name} does not give plain feature maps"):
            check_backbone(name)


@pytest.mark.parametrize(
    "change",
    [
        {"size": 10**6},
        {"size": 0},
        {"margin": -0.5},
        {"features": -1},
        {"flow_size": 0},
        {"flow_channels": 20},
        {"size": 1024, "width": 2**14, "features": 2**14},  # 275 GB
        {"backbone": "hf-hub:timm/resnet18"},
    ],
)
def test_a_checkpoint_whose_design_is_absurd_is_refused_by_name(checkpoint, tmp_path, change):
    with safe_open(checkpoint / BEST, "pt") as file:
        header = json.loads(file.metadata()["grevy"])
    header["design"] |= change
    save_file(load_file(checkpoint / BEST), tmp_path / "odd.safetensors", {"grevy": json.dumps(header)})
    with pytest.raises(GrevyError, match=r"odd\.safetensors (is not a readable|do not fit its design)"):
        load_network(tmp_path / "odd.safetensors")


def test_a_lean_backbone_computes_nearly_the_same_and_learns_only_its_later_dense_layers(model):
    torch.manual_seed(0)
    plain = Network(model, POINTS).encoder.backbone
    lean = Network(model, dataclasses.replace(POINTS, lean=True)).encoder.backbone
    lean.load_state_dict(plain.state_dict())
    images = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(lean(images)[-1], plain(images)[-1], atol=0.02, rtol=0)
    for name, parameter in lean.named_parameters():
        assert parameter.requires_grad != any(part in name for part in ("stem", "stages_0", "conv_dw")), name

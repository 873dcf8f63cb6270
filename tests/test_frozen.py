"""The network on frozen features: its parts, how it is trained, its files, and the fit to its outline."""

import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from test_networks import animals
from trainings import LAST, TINY, after_steps, same_tensors, train

from grevy import GrevyError, Predictor
from grevy.differentiable import rasterise_batch
from grevy.fitting.points import fit_points, marker_points, outline_of
from grevy.model.body import Body, blend
from grevy.model.markers import spread_markers
from grevy.networks import frozen
from grevy.networks.network import QUICK, THOROUGH, Network
from grevy.networks.storage import load_network, read_network, save_network
from train import echoes
from train.data import open_data
from train.optimiser import make_optimiser, orthogonalised
from train.options import Options
from train.sampling import Request

pytestmark = pytest.mark.usefixtures("tiny")
PRESET = TINY["frozen"]


def silhouettes(body, variables, size):
    return rasterise_batch(body(variables)[0], body.faces, variables.intrinsics(size), size, cull=True).face >= 0


def overlaps_after_fits(model, shift):
    """By markers alone, quickly and thoroughly, from a start that is off by `shift`. The third has no outline."""
    body, weights = Body(model), torch.tensor(spread_markers(model, 84).weights)
    truth, off = animals(model, 3, bend=0.04)[0], animals(model, 3, seed=1, bend=0.04)[0]
    start = truth._replace(deformation=off.deformation, translation=truth.translation + torch.tensor(shift))
    points, true = marker_points(start, blend(weights, body(start)[0])), silhouettes(body, truth, 224)
    chances = torch.nn.functional.avg_pool2d(true.float(), 4).numpy()
    outlines = [outline_of(one, 0.5) for one in (*chances[:2], 0 * chances[2])]
    shared = body, start, weights, points, torch.full_like(points, 0.05), 0.1**2 * torch.eye(3 * len(model.joints))
    ious = []
    for rounds in ((), QUICK, THOROUGH):
        found = silhouettes(body, fit_points(*shared, outlines, rounds), 224)
        ious.append((found & true).sum((1, 2)) / (found | true).sum((1, 2)))
    assert outlines[2] is None
    return ious


def test_the_outline_corrects_markers_that_are_all_off(model):
    alone, quick, thorough = overlaps_after_fits(model, [0.06, 0.04, 0])
    assert (alone < 0.82).all() and (quick[:2] > 0.93).all() and (thorough[:2] > 0.93).all()
    assert abs(thorough[2] - alone[2]) < 0.002


def test_the_thorough_fit_gains_where_the_quick_one_runs_out_of_steps(model):
    _, quick, thorough = overlaps_after_fits(model, [0.18, 0.12, 0])
    assert (thorough[:2] > quick[:2]).all()


def test_an_outline_may_be_a_whole_number_of_spacings_long():
    for side in range(4, 150, 3):
        assert outline_of(np.pad(np.ones((side, side), np.float32), (20, 220 - side)), 0.5).points.size


def test_the_averaged_maps_mirror_with_the_image(model):
    torch.manual_seed(0)
    encoder, images = Network(model, PRESET.design).eval().encoder, torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        one, other = encoder.locate_twice(images), encoder.locate_twice(images.flip(-1))
    names = ["background", *model.part_names]
    swapped = [name.replace("left", "?").replace("right", "left").replace("?", "right") for name in names]
    torch.testing.assert_close(one.parts[:, list(map(names.index, swapped))].flip(-1), other.parts)
    torch.testing.assert_close(one.in_sight.flip(-1), other.in_sight)


def test_what_the_network_sees_as_covered_lends_the_texture_no_colour(model, truth):
    photo = np.full_like(truth.photo, 200)
    (x, y), side = np.rint(truth.K[:2, 2]).astype(int), 4 * max(photo.shape)
    photo[:, :x] = 255, 0, 0
    cover = np.zeros((side, side), np.float32)
    cover[:, : side // 2 + 3] = 1
    plain = replace(truth, photo=photo, flow=None, texture_size=64)
    covered = replace(plain, cover=(cover, side))
    assert plain.texture[..., 1].min() < 20 and covered.texture[..., 1].min() > 190
    assert covered.hidden[y, x] and not covered.hidden[y, x + 5]
    assert np.mean(covered.mirrored().hidden == covered.hidden[:, ::-1]) > 0.999


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([(32, 96), (96, 32), (48, 200)]), st.sampled_from([1e-4, 1, 1e4]))
def test_orthogonalising_comes_near_the_polar_factor(seed, shape, scale):
    matrix = scale * torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrix) - left @ right, 2) < 0.6


def test_a_halted_step_changes_no_weight(model):
    network = Network(model, PRESET.design)
    optimiser, before = make_optimiser(network, PRESET), [one.clone() for one in network.parameters()]
    assert any(group["orthogonal"] for group in optimiser.param_groups)
    for halted, gradient in ((1.0, torch.nan), (0.0, 1.0)):
        for weight in network.parameters():
            weight.grad = gradient * torch.randn_like(weight) if weight.requires_grad else None
        optimiser.found_inf = torch.tensor(halted)
        optimiser.step()
        for weight, old in zip(network.parameters(), before, strict=True):
            assert weight.isfinite().all() and torch.equal(weight, old) == bool(halted or not weight.requires_grad)


def test_echoes_are_whole_recent_samples_drawn_evenly(monkeypatch):
    monkeypatch.setattr(echoes, "KEPT", 6)
    torch.manual_seed(0)
    kept = echoes.Echoes(300, 2, 64)
    for step in range(5):
        numbers = torch.tensor([2 * step, 2 * step + 1])
        batch = kept.added_to({"mask": numbers, "other": -numbers[:, None]})
    assert batch["mask"][:2].tolist() == [8, 9] and torch.equal(batch["other"][:, 0], -batch["mask"])
    counts = batch["mask"][2:].bincount()
    assert counts[:4].sum() == 0 and counts[4:].min() > 70


def test_larger_echoes_take_no_more_memory():
    assert [3 * echoes.Echoes(6, 3, size).steps for size in (96, 224, 448, 896)] == [6144, 6144, 1536, 384]


def test_a_resume_recalls_the_echoes_exactly_and_the_frozen_part_stays(wild, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(echoes, "KEPT", 4)
    args = wild.root, "--epochs", 0.65
    train(tmp_path / "whole", *args, preset="frozen")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        after_steps(patch, 3, lambda: signal.raise_signal(signal.SIGINT))
        train(tmp_path / "cut", *args, preset="frozen")
    early = read_network(tmp_path / "cut" / LAST).weights
    train(tmp_path / "cut", *args, preset="frozen")
    assert "the last 4 samples again" in capsys.readouterr().out
    assert same_tensors(tmp_path / "cut" / LAST, tmp_path / "whole" / LAST)
    late = read_network(tmp_path / "cut" / LAST).weights
    moved = {name for name in late if not torch.equal(late[name], early[name])}
    assert "encoder.neck.places" in moved and not any(".backbone." in name for name in moved)
    assert Predictor(tmp_path / "cut", "cpu")(wild[0]["image"], wild[0]["box"]).sound


@pytest.mark.full
@pytest.mark.parametrize("switch", [("--precision", "bf16"), ("--compile", "on"), ("--stream",)])
def test_echoes_go_with_other_precisions_compiling_and_streams(wild, tmp_path, switch):
    if "on" in switch and not shutil.which("g++"):
        pytest.skip("There is no C++ compiler.")
    epochs = 0.0005 if "--stream" in switch else 0.3
    assert train(tmp_path, wild.root, "--epochs", epochs, *switch, preset="frozen")["finished"]
    assert Predictor(tmp_path, "cpu")(wild[0]["image"], wild[0]["box"]).sound


def test_a_borrowed_transformer_comes_back_or_is_refused(model, tmp_path, monkeypatch):
    network, build = Network(model, PRESET.design).eval(), frozen.timm_network
    save_network(tmp_path / "whole.safetensors", network)
    save_network(slim := tmp_path / "slim.safetensors", network, borrow=True)
    assert not any(".transformer." in name for name in read_network(slim).weights)
    hub = network.encoder.backbone.transformer.state_dict()

    def served(name, weights, **settings):
        transformer = build(name, None, **settings)
        transformer.load_state_dict(hub if weights else {}, strict=False)
        return transformer

    monkeypatch.setattr(frozen, "timm_network", served)
    images = torch.rand(2, 3, 64, 64)
    for path in (slim, tmp_path / "whole.safetensors"):
        assert torch.equal(load_network(path)(images).located.heat, network(images).located.heat)
    hub = hub | {"blocks.0.mlp.fc1.bias": hub["blocks.0.mlp.fc1.bias"] + 1}
    with pytest.raises(GrevyError, match=r"not those that .*slim.safetensors was trained with"):
        load_network(slim)


@pytest.mark.parametrize("change", [{"transformer": "test_resnet"}, {"blocks": (99,)}, {"transformer": "hf-hub:a/b"}])
def test_a_design_with_no_such_transformer_is_refused(model, change):
    with pytest.raises(GrevyError, match=r"no plain vision transformer|has no backbone"):
        Network(model, replace(PRESET.design, **change))


def test_several_datasets_are_one_epoch_and_all_are_validated_on(small, wild, tmp_path):
    data = open_data(Options(datasets=(small.root, wild.root)), PRESET, None, 1)
    mixture, sizes = data.mixture(0, None), [len(crops) for crops in data.rendered.datasets]
    items = mixture.items(Request(0, 0, range(30), 64))
    shapes = {round(float(np.abs(item["deformation"]).sum()), 1) for item in items}
    assert sizes == [12, 18] and mixture.epoch == 30 and len(shapes) == 18  # the first 12 are in both
    assert [case.photo.shape[0] for case in data.cases(4)] == [640, 640, 192, 192]
    with pytest.raises(GrevyError, match="hold the same samples"):
        train(tmp_path / "run", small.root, small.root)

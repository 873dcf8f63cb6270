"""The descent engine, the perceptual distance, and per-instance optimisation."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from grevy import GrevyError
from grevy.differentiable import render_textured
from grevy.fitting.engine import Stage, descend
from grevy.fitting.refine import SAVANNA, refine
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Variables
from grevy.networks.flow import sample_texture
from grevy.networks.perceptual import Perceptual
from grevy.networks.storage import load_network

SIZE = 64


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def test_descent_finds_the_weighted_minimum_and_moves_only_what_is_free():
    aims = noise(3, 2)

    def terms(values):
        x = values["x"]
        return {"aim": (x - aims).square().sum(1), "pull": x.square().sum(1), "y": (values["y"] - x[:, 0]).square()}

    start = {"x": torch.zeros(3, 2), "y": torch.ones(3)}
    stages = [Stage(terms, {"aim": 3, "pull": 1}, {"x": 0.05}, 150), Stage(terms, {"y": 1}, {"y": 0.05}, 150)]
    with torch.inference_mode():
        first, both = descend(start, stages[:1]), descend(start, stages)
    assert torch.allclose(first.values["x"], 0.75 * aims, atol=2e-3) and (first.values["y"] == 1).all()
    assert torch.equal(both.values["x"], first.values["x"])
    assert torch.allclose(both.values["y"], 0.75 * aims[:, 0], atol=3e-3)
    assert not start["x"].any()


@given(st.integers(0, 2**31), st.integers(0, 12), st.floats(0.01, 3))
@settings(max_examples=15)
def test_each_problem_keeps_its_own_best_iterate_whatever_the_others_do(seed, steps, rate):
    start, judged = noise(3, 2, seed=seed).double() * 4, []
    start[1] = torch.nan

    def terms(values):
        judged.append((3 * values["x"]).sin().sum(1))
        return {"waves": judged[-1], "root": values["x"].abs().sqrt().sum(1)}

    stages = [Stage(terms, {"waves": 1, "root": 0.5}, {"x": rate}, steps, judge="waves")]
    found = descend({"x": start}, stages)
    assert torch.equal(found.score[::2], torch.stack(judged).amin(0)[::2]) and found.score[1] == torch.inf
    assert torch.allclose(terms(found.values)["waves"][::2], found.score[::2])
    assert torch.allclose(descend({"x": start[2:]}, stages).values["x"], found.values["x"][2:])


@pytest.fixture(scope="module")
def perceptual():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Perceptual(None)


def test_the_perceptual_distance_follows_its_definition_and_stays_frozen(perceptual):
    a, b = noise(3, 3, 32, 32).requires_grad_(), noise(3, 3, 32, 32, seed=1)
    before = {name: value.clone() for name, value in perceptual.state_dict().items()}
    distance = torch.nn.Sequential(perceptual).train()[0](a, b)
    pairs = zip(perceptual.backbone(a), perceptual.backbone(b), strict=True)
    assert torch.allclose(distance, sum(2 - 2 * torch.cosine_similarity(*p).mean((1, 2)) for p in pairs), atol=1e-4)
    assert torch.allclose(perceptual(b[:1], a[:1]), distance[:1], atol=1e-5) and not perceptual(b, b).any()
    distance.sum().backward()
    assert a.grad.any() and not any(weight.requires_grad for weight in perceptual.parameters())
    assert all(torch.equal(value, before[name]) for name, value in perceptual.state_dict().items())


@pytest.mark.full
def test_pretrained_features_mind_blur_more_than_a_change_of_light():
    """The squared difference of the pixels says the opposite."""
    spots = functional.interpolate(noise(1, 1, 24, 24).round().repeat(1, 3, 1, 1), 96) * 0.7
    lighter, blurred = spots + 0.3, functional.avg_pool2d(spots, 7, 1, 3, count_include_pad=False)
    perceptual = Perceptual()
    assert (spots - lighter).square().mean() > (spots - blurred).square().mean()
    assert perceptual(spots, lighter) < 0.5 * perceptual(spots, blurred)


@pytest.fixture(scope="module")
def network(checkpoint):
    """Untrained, but with heads that answer to the features."""
    network = load_network(checkpoint)
    with torch.no_grad():
        for seed, head in enumerate([network.heads.pose, network.heads.place]):
            head.weight.copy_((noise(*head.weight.shape, seed=seed) - 0.5) * (0.02, 2)[seed])
    return network


def picture(network, variables, texture, behind):
    body, K = network.body, variables.intrinsics(SIZE)
    return render_textured(body(variables)[0], body.faces, K, SIZE, body.uv, body.uv_faces, texture, behind)[0]


def scene(network, behind=SAVANNA):
    """Two photos, their true variables, a prediction that is a little off and is not the heads' own, and the coat."""
    with torch.no_grad():
        first = network.decode(torch.zeros(2, network.design.features))
    bends = (noise(*first.variables.turns.shape[:-1]) - 0.5) * 0.02
    bends[:, 0] = torch.tensor([[0, 1.3, 0], [0, -1.0, 0]])
    start = first.variables._replace(turns=rotation_matrix(bends) @ first.variables.turns)
    truth = start._replace(translation=start.translation + torch.tensor([[0.03, 0.02, 0], [-0.02, 0.03, 0]]))
    texture = functional.interpolate(noise(2, 3, 12, 12), 64, mode="bilinear")
    images = picture(network, truth, texture, torch.tensor(behind)[:, None, None])
    return images, truth, first._replace(variables=start), texture


def error(network, variables, truth):
    """(N,) mean distance in the crop from the true vertices."""
    ours, true = (v.project(network.body(v)[0]) for v in (variables, truth))
    return (ours - true).norm(dim=-1).mean(1)


@pytest.mark.parametrize(
    ("over", "background", "behind", "left"),
    [
        ("variables", "constant", SAVANNA, 0.7),
        ("variables", "image", (0.1, 0.2, 0.9), 0.9),
        ("features", "mean", (0.1, 0.2, 0.9), 0.2),
    ],
)
def test_refinement_moves_the_animal_towards_the_truth(network, perceptual, over, background, behind, left):
    images, truth, first, texture = scene(network, behind)
    first = first._replace(flow=None)  # these decoders have learned nothing, so the coat is given
    found = refine(network, perceptual, images, first, texture, over, background, steps=30)
    assert (error(network, found.variables, truth) < left * error(network, first.variables, truth)).all()
    turns = found.variables.turns
    assert torch.allclose(turns @ turns.mT, torch.eye(3), atol=1e-5) and not turns.requires_grad
    assert torch.equal(found.features, first.features) == (over == "variables")
    assert torch.allclose(found.variables.deformation, network.deform(found.shape), atol=1e-5)


@pytest.mark.parametrize("background", ["constant", "mean", "image"])
def test_the_animal_is_drawn_over_the_background_model(network, perceptual, background):
    _, _, first, texture = scene(network)
    images, shown = noise(2, 3, SIZE, SIZE) * noise(2, 3, 1, 1), []
    outside = picture(network, first.variables, texture * 0, torch.ones(1))
    images += outside == 0  # what the animal hides must not count towards the mean
    behind = {
        "constant": torch.tensor(SAVANNA)[:, None, None],
        "mean": (images * outside).sum((2, 3), keepdim=True) / outside.sum((2, 3), keepdim=True),
        "image": images,
    }
    with perceptual.backbone.register_forward_pre_hook(lambda _, given: shown.append(given[0])):
        refine(network, perceptual, images, first, texture, "variables", background, steps=0)
    assert torch.allclose(shown[0], images)
    assert torch.allclose(shown[1], picture(network, first.variables, texture, behind[background]), atol=2e-3)


def test_the_texture_follows_the_flow_and_the_network_stays_as_it_was(network, perceptual):
    images, _, first, texture = scene(network)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    with torch.inference_mode():
        first = first._replace(features=first.features + 0, variables=Variables(*(v + 0 for v in first.variables)))
        found = refine(network.train(), perceptual, images + 0, first, texture * torch.nan, steps=5)
        assert network.training
        assert torch.allclose(found.flow, network.eval().decode(found.features).flow)
        behind = torch.tensor(SAVANNA)[:, None, None]
        drawn = [picture(network, o.variables, sample_texture(images, o.flow), behind) for o in (found, first)]
        assert (perceptual(drawn[0], images) < perceptual(drawn[1], images)).all()
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())
    assert all(weight.grad is None for weight in network.parameters())


@pytest.mark.parametrize("over", ["features", "variables"])
def test_no_steps_change_nothing_and_a_lost_animal_spoils_no_other(network, perceptual, over):
    images, _, first, texture = scene(network)
    same = refine(network, perceptual, images, first, texture, over, steps=0, side=32)
    assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(same.variables, first.variables, strict=True))
    both = refine(network, perceptual, images, first, texture, over, "mean", steps=3)
    first.features[0] = first.variables.translation[0] = torch.nan
    spoilt = refine(network, perceptual, images, first, texture, over, "mean", steps=3)
    assert all(torch.equal(a[1], b[1]) for a, b in zip(both.variables, spoilt.variables, strict=True))
    assert not torch.equal(both.variables.translation[1], first.variables.translation[1])


@pytest.mark.parametrize("wrong", [{"over": "pose"}, {"background": "white"}, {"steps": -1}])
def test_unknown_choices_are_refused(network, perceptual, wrong):
    images, _, first, texture = scene(network)
    with pytest.raises(GrevyError, match="Cannot refine"):
        refine(network, perceptual, images, first, texture, **wrong)

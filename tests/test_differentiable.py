"""The differentiable renderer, against finite differences, supersampling and ray casting."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from torch.nn import functional

import grevy
from grevy.differentiable import rasterise_batch, render_silhouette, render_textured
from grevy.fitting.engine import Stage, descend
from grevy.geometry.camera import Camera
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body, Variables

QUAD = torch.tensor([[0, 1, 2], [0, 2, 3]])
SQUARE = torch.tensor([[0, 0], [0, 1], [1, 1], [1, 0]], dtype=torch.float64)
PLAIN = torch.eye(3, dtype=torch.float64)[None]
"""With this K, a point at depth 1 is seen at its own x and y."""
seeds = st.integers(0, 2**31)


def flat(pixels, depth=1.0):
    """(1, V, 3) points that `PLAIN` shows at the (V, 2) pixels."""
    return (functional.pad(torch.as_tensor(pixels, dtype=torch.float64), (0, 1), value=1) * depth)[None]


def ball(rng, centre, radius, count=14):
    """A closed, convex mesh with outward normals."""
    points = rng.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    hull = ConvexHull(points)
    faces, (a, b, c) = hull.simplices, points[hull.simplices.T]
    inwards = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    return torch.tensor(points * radius + centre), torch.tensor(np.where(inwards[:, None], faces[:, ::-1], faces))


def standing(model, azimuth, size, dtype=torch.float64):
    """The template's variables, in a view that it fills."""
    camera = Camera.looking_at(np.array([0, 0, 0.8]), azimuth, 0.15, 8, 2.6 * size, size)
    turns = torch.eye(3, dtype=dtype).repeat(1, len(model.joints), 1, 1)
    turns[0, 0] = torch.tensor(camera.R)
    translation = torch.tensor(camera.from_world(model.joints[:1]) - model.joints[:1], dtype=dtype)
    return Variables(torch.zeros(1, *model.template.shape, dtype=dtype), turns, translation, turns.new_tensor([5.2]))


def finer(K, times):
    """The camera with `times` × `times` pixels in place of each."""
    shift = (times - 1) / 2
    return K.new_tensor([[times, 0, shift], [0, times, shift], [0, 0, 1]]) @ K


@pytest.fixture(scope="module")
def body(model):
    return Body(model).double()


def test_the_renderers_are_public():
    assert (grevy.render_silhouette, grevy.render_textured) == (render_silhouette, render_textured)


@pytest.mark.parametrize("left", [2.0, 2.25, 2.5, 2.9, -0.3, -5.0])
@pytest.mark.parametrize("faces", [QUAD, QUAD.flip(1), torch.tensor([[0, 1, 2], [3, 2, 0]])])
def test_a_rectangle_covers_its_exact_share_of_the_pixels_along_its_sides(left, faces):
    silhouette = render_silhouette(flat(SQUARE * 7 + SQUARE.new_tensor([left, left])), faces, PLAIN, (12, 14))[0]
    centres = torch.arange(14, dtype=torch.float64)
    shares = ((centres + 0.5).clamp(max=left + 7) - (centres - 0.5).clamp(min=left)).clamp(min=0)
    middle = int(left + 6)
    assert torch.allclose(silhouette[middle], shares) and torch.allclose(silhouette[:, middle], shares[:12])


@given(seeds)
@settings(max_examples=25)
def test_a_convex_shape_has_its_area_and_the_derivative_of_its_area(seed):
    vertices, faces = ball(np.random.default_rng(seed), [0, 0, 4], 1, count=60)
    focal = torch.tensor(80.0, dtype=torch.float64, requires_grad=True)
    K = torch.diag(torch.stack([focal, focal, focal * 0])) + PLAIN.new_tensor([[0, 0, 27.3], [0, 0, 24.1], [0, 0, 1]])
    area = render_silhouette(vertices[None], faces, K[None], (50, 56)).sum()
    exact = ConvexHull(grevy.project(vertices, K).detach()).volume
    assert area.item() == pytest.approx(exact, rel=0.002)
    assert torch.autograd.grad(area, focal)[0].item() == pytest.approx(2 * exact / 80, rel=0.04)


@pytest.mark.parametrize(("azimuth", "size"), [(1.1, 128), (0.2, 64), (4.0, 96)])
def test_the_animal_matches_a_supersampled_picture(model, body, azimuth, size):
    variables = standing(model, azimuth, size)
    vertices, K = body(variables)[0], variables.intrinsics(size)
    fine = rasterise_batch(vertices, body.faces, finer(K, 12), 12 * size).face >= 0
    reference = functional.avg_pool2d(fine.double(), 12)
    hard = rasterise_batch(vertices, body.faces, K, size).face >= 0
    soft = render_silhouette(vertices, body.faces, K, size)
    assert soft.sum().item() == pytest.approx(reference.sum().item(), rel=0.01)
    assert (soft - reference).abs().sum() < 0.3 * (hard.double() - reference).abs().sum()
    assert torch.allclose(render_silhouette(vertices, body.faces, K, size, cull=True), soft)


@pytest.mark.parametrize("cull", [False, True])
def test_every_gradient_agrees_with_finite_differences(cull):
    rng = np.random.default_rng(3)
    (far, far_faces), (near, near_faces) = ball(rng, [0, 0, 5], 1.2), ball(rng, [0.4, 0.2, 3], 0.5)
    vertices, faces = torch.cat([far, near])[None], torch.cat([far_faces, near_faces + len(far)])
    K = PLAIN.new_tensor([[[25, 0.5, 6.6], [0, 22, 5.3], [0, 0, 1]]])
    uv, texture, behind = (torch.tensor(rng.random(shape)) for shape in [(28, 2), (1, 2, 3, 4), (2, 1, 1)])
    probes = torch.tensor(rng.normal(size=(3 * 12 * 14, 4)))

    def draw(vertices, K, uv, texture, behind):
        image, silhouette = render_textured(vertices, faces, K, (12, 14), uv, faces, texture, behind, cull)
        return torch.cat([image.flatten(), silhouette.flatten()]) @ probes

    assert torch.autograd.gradcheck(draw, [x.requires_grad_() for x in (vertices, K, uv, texture, behind)])
    assert torch.autograd.gradcheck(
        lambda *a: render_silhouette(a[0], faces, a[1], 12, cull), [vertices, K], fast_mode=True
    )


def test_an_occlusion_edge_has_the_gradient_of_the_area_that_it_hides():
    angles = torch.arange(200, dtype=torch.float64) * (2 * np.pi / 200)  # each edge is a quarter of a pixel long
    fan = torch.tensor([[4, 4 + i, 5 + i] for i in range(1, 199)])
    radius = torch.tensor(8.0, dtype=torch.float64, requires_grad=True)
    disc = flat(radius * torch.stack([angles.cos(), angles.sin()], 1) + 15.2)
    uv, uv_faces = PLAIN.new_tensor([[0.25, 0.5], [0.75, 0.5]]), torch.tensor([[0] * 3] * 2 + [[1] * 3] * 198)
    faces, texture = torch.cat([QUAD, fan]), PLAIN.new_tensor([[[[0, 1]]]])
    for wall_depth, area, slope in [(2, np.pi * 64, np.pi * 16), (0.5, 0, 0)]:
        vertices = torch.cat([flat(SQUARE * 40 - 5, wall_depth), disc], 1)
        image, silhouette = render_textured(vertices, faces, PLAIN, 32, uv, uv_faces, texture)
        assert (silhouette == 1).all() and image.sum().item() == pytest.approx(area, rel=0.01)
        assert torch.autograd.grad(image.sum(), radius, retain_graph=True)[0].item() == pytest.approx(slope, rel=0.05)


def test_gradients_on_the_animal_predict_what_whole_steps_do(model, body):
    """A step that crosses many pixel centres changes the image by the integral of its gradient."""
    size, first = 128, standing(model, 0.9, 128)
    legs = model.weights[:, [j for j in range(len(model.joints)) if model.joints[j, 1] > 0.05 and j]].sum(1)
    white = torch.tensor((legs > 0.5) & (model.template[:, 2] < 0.7))  # the near legs, partly before the far ones
    uv = torch.stack([0.25 + 0.5 * white.double(), torch.full(white.shape, 0.5)], 1)
    ramp = torch.linspace(-1, 1, size, dtype=torch.float64)

    def measures(t):
        vertices = body(first)[0] + t * white[:, None] * ramp.new_tensor([0.1, 0.02, 0])
        K = first._replace(focal=first.focal * (1 + 0.03 * t)).intrinsics(size)
        texture = ramp.new_tensor([[[[1, 0]], [[0, 1]]]])
        image, silhouette = render_textured(vertices, body.faces, K, size, uv, body.faces, texture, cull=True)
        return torch.stack([silhouette.sum(), (image[0, 1] * ramp).sum(), (image[0, 0] * (1 + ramp[:, None])).sum()])

    slopes = [torch.autograd.functional.jacobian(measures, t) for t in (torch.arange(30.0).double() + 0.5) / 30]
    assert torch.allclose(torch.stack(slopes).mean(0), measures(1.0) - measures(0.0), rtol=0.1)


def test_a_grazing_edge_has_no_wild_gradient():
    needle = flat([[1.2, 3.0004], [1.2, 2.9996], [8.3, 3.0001]]).requires_grad_()
    gradient = torch.autograd.grad(render_silhouette(needle, QUAD[:1], PLAIN, 12).sum(), needle)[0]
    assert 0 < gradient[..., :2].abs().max() < 7  # its length; the tip runs along its row 10,000 times as fast


def test_a_texture_is_seen_in_perspective():
    corner, across, down = PLAIN.new_tensor([[-1, -1, 2], [3, 0, 3], [0, 2, 0.5]])
    vertices = (corner + SQUARE[:, :1] * across + SQUARE[:, 1:] * down)[None]
    K = PLAIN.new_tensor([[[30, 0, 19.5], [0, 30, 15.5], [0, 0, 1]]])
    rows, columns = torch.meshgrid(torch.arange(20.0), torch.arange(50.0), indexing="ij")
    texture = torch.stack([(columns + 0.5) / 50, (rows + 0.5) / 20])[None]
    image, silhouette = render_textured(vertices, QUAD, K, (32, 40), SQUARE, QUAD, texture)
    row, column = (silhouette[0] == 1).nonzero().T
    rays = torch.stack([column, row, row * 0 + 1]).double()
    hits = torch.linalg.solve(K[0] @ torch.stack([across, down, corner], 1), rays)
    limits = PLAIN.new_tensor([[0.5 / 50], [0.5 / 20]])
    assert len(row) > 200
    assert torch.allclose(image[0, :, row, column], (hits[:2] / hits[2]).clamp(limits, 1 - limits), atol=1e-6)
    assert torch.allclose(rasterise_batch(vertices, QUAD, K, (32, 40)).nearness[0, row, column], hits[2].float())


@given(seeds, st.booleans())
@settings(max_examples=25)
def test_laws_hold_for_any_heap_of_triangles(seed, cull):
    rng = np.random.default_rng(seed)
    vertices = torch.tensor(rng.normal([0, 0, 2], 1, (3, 12, 3)), dtype=torch.float32)
    vertices[0] = (vertices[0] * 2).round() / 2  # corners on pixel centres, and on the camera's plane
    vertices[1, rng.integers(12), rng.integers(3)] = rng.choice([np.nan, np.inf, -np.inf, 1e30, 1e-30, 1e5])
    faces, uv = torch.tensor(rng.integers(12, size=(10, 3))), torch.tensor(rng.uniform(-0.2, 1.2, (12, 2)))
    K = torch.tensor([[8.0, 0, 8], [0, 8, 6], [0, 0, 1]]).repeat(3, 1, 1).requires_grad_()
    texture = torch.tensor(rng.random((3, 2, 4, 4)), dtype=torch.float32)
    texture[:, 0] = 1
    behind = torch.tensor([0, 0.5])[:, None, None]

    image, silhouette = render_textured(vertices.requires_grad_(), faces, K, (13, 17), uv, faces, texture, behind, cull)
    assert image.min() > -1e-5 and image.max() < 1 + 1e-5
    assert torch.allclose(image[:, 0], silhouette, atol=1e-5)
    assert torch.allclose(silhouette, render_silhouette(vertices, faces, K, (13, 17), cull), atol=1e-5)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(image.square().sum(), [vertices, K]))
    alone, _ = render_textured(vertices[2:], faces, K[2:], (13, 17), uv, faces, texture[2:], behind, cull)
    assert torch.allclose(alone, image[2:], atol=1e-5)


@pytest.mark.parametrize(
    ("count", "faces", "shift"),
    [(2, QUAD, [99, 0, 0]), (2, QUAD, [0, 0, -2]), (2, QUAD, [np.nan] * 3), (2, QUAD[:0], [0] * 3), (0, QUAD, [0] * 3)],
)
def test_nothing_in_view_gives_the_background_and_a_gradient_of_zero(count, faces, shift):
    vertices = (flat(SQUARE * 4) + torch.tensor(shift)).repeat(count, 1, 1).requires_grad_()
    texture, behind = torch.ones(count, 3, 2, 2, requires_grad=True), torch.rand(count, 3, 8, 8)
    image, silhouette = render_textured(vertices, faces, PLAIN.repeat(count, 1, 1), 8, SQUARE, faces, texture, behind)
    assert (image == behind).all() and silhouette.shape == (count, 8, 8) and not silhouette.any()
    assert not any(gradient.any() for gradient in torch.autograd.grad(image.sum(), [vertices, texture]))


def test_autocast_and_inference_mode_change_nothing(model):
    body, variables = Body(model), standing(model, 2.0, 64, torch.float32)
    vertices, K, texture = body(variables)[0], variables.intrinsics(64), torch.rand(1, 3, 16, 16)
    faces = body.faces.roll(1, 0)  # a mesh that the renderer has not met yet
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        first, _ = render_textured(vertices, faces, K, 64, body.uv, body.uv_faces.roll(1, 0), texture)
    again, _ = render_textured(vertices.requires_grad_(), faces, K, 64, body.uv, body.uv_faces.roll(1, 0), texture)
    again.sum().backward()
    assert torch.equal(first, again) and vertices.grad.any()


def test_faces_are_fetched_from_another_device_only_when_they_have_changed():
    copies = []

    class Remote(torch.Tensor):
        is_cpu = False

        def to(self, *args):
            copies.append(args)
            return super().to(*args)

    def seen(faces):
        return rasterise_batch(flat(8 * SQUARE - 0.5), faces, PLAIN, 8).face[0, 6, 1].item()

    faces = QUAD.clone().as_subclass(Remote)
    assert [seen(faces), seen(faces), len(copies)] == [0, 0, 1]
    faces[:] = QUAD.flip(0)
    assert [seen(faces), seen(faces), len(copies)] == [1, 1, 2]
    with torch.inference_mode():
        unversioned = QUAD.clone().as_subclass(Remote)
        assert seen(unversioned) == 0 and seen(unversioned.copy_(QUAD.flip(0))) == 1
    shared = QUAD.clone()
    assert seen(shared) == 0
    shared.numpy()[:] = QUAD.flip(0).numpy()
    assert seen(shared) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"faces": QUAD + 1}, "vertices 1 to 4, but there are 4"),
        ({"faces": QUAD - 1}, "vertices -1 to 2"),
        ({"faces": QUAD.float()}, "integers"),
        ({"K": PLAIN[0]}, r"K\[None\]"),
        ({"size": 0}, "at least one pixel"),
        ({"texture": torch.zeros(1, 3, 2, 2, dtype=torch.uint8)}, "floats"),
        ({"uv_faces": QUAD[:1]}, "uv_faces"),
    ],
)
def test_bad_arguments_are_named(change, message):
    good = {"vertices": flat(SQUARE), "faces": QUAD, "K": PLAIN, "size": 4, "uv": SQUARE, "uv_faces": QUAD}
    with pytest.raises(grevy.GrevyError, match=message):
        render_textured(**good | {"texture": torch.zeros(1, 3, 2, 2)} | change)


def test_a_known_pose_is_recovered_from_its_silhouette(model):
    size, body, truth = 96, Body(model), standing(model, 1.1, 96, torch.float32)
    chain = [j for j in range(1, len(model.joints)) if model.weights[:, j].sum() > 100]
    bends = torch.zeros(1, len(model.joints), 3)
    bends[0, chain, 1] = torch.tensor(np.random.default_rng(0).normal(0, 0.06, len(chain)), dtype=torch.float32)
    free = (bends != 0).float()
    bends[0, 0], free[0, 0] = torch.tensor([0.03, 0.05, -0.1]), 1

    def posed(values):
        turns = truth.turns @ rotation_matrix(values["bends"] * free)
        return body(truth._replace(turns=turns, translation=truth.translation + values["shift"]))[0]

    def drawn(values):
        return render_silhouette(posed(values), body.faces, truth.intrinsics(size), size, cull=True)

    known = {"bends": bends, "shift": torch.tensor([[0.05, -0.04, 0.2]])}
    start, target = {name: value * 0 for name, value in known.items()}, drawn(known)

    def terms(values):
        wrong = drawn(values) - target
        blurred = (functional.avg_pool2d(wrong, side, side // 4, side // 2) for side in (8, 16))
        return {"sharp": wrong.square().mean((1, 2)), "blurred": sum(b.square().mean((1, 2)) for b in blurred)}

    coarse = Stage(terms, {"blurred": 1}, {"bends": 0.01, "shift": 0.03}, 80)
    fine = Stage(terms, {"blurred": 1, "sharp": 1}, {"bends": 0.005, "shift": 0.02}, 120)
    found = descend(start, [coarse, fine]).values
    before, after = ((posed(values) - posed(known)).norm(dim=-1).mean() for values in (start, found))
    silhouette = drawn(found)
    assert torch.minimum(silhouette, target).sum() / torch.maximum(silhouette, target).sum() > 0.98
    assert before > 0.15 and after < 0.02

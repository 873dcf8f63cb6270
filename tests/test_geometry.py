"""The rasteriser against a slow, obvious twin; rotations, cameras and skinning against other libraries and laws."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from grevy.colour import colour_matrix, to_linear, to_srgb
from grevy.geometry.camera import Camera, project
from grevy.geometry.mesh import barycentric, is_closed, vertex_areas
from grevy.geometry.rasteriser import nearness_at, rasterise
from grevy.geometry.rotation import rotation_matrix
from grevy.model.skinning import joint_transforms, skin

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def slow_nearness(points, faces, places):
    """(F, N) nearness of every face at every place, 0 where it misses."""
    out = np.zeros((len(faces), len(places)))
    for f, corners in enumerate(points[faces]):
        weights = np.linalg.solve(
            np.vstack([corners[:, :2].T, np.ones(3)]), np.vstack([places.T, np.ones(len(places))])
        )
        out[f] = np.where((weights >= 0).all(axis=0), corners[:, 2] @ weights, 0)
    return out


def soup(rng):
    return rng.uniform([-10, -10, 0.5], [40, 30, 2], (36, 3)), np.arange(36).reshape(12, 3)


@given(seeds)
def test_rasteriser_finds_the_nearest_face(rng):
    points, faces = soup(rng)
    slow = slow_nearness(points, faces, np.argwhere(np.ones((20, 30)))[:, ::-1])
    face, nearness = rasterise(points, faces, (20, 30))
    np.testing.assert_allclose(nearness.ravel(), slow.max(axis=0), atol=1e-5)
    np.testing.assert_array_equal(face.ravel(), np.where(slow.any(axis=0), slow.argmax(axis=0), -1))


@given(seeds)
def test_probing_agrees_with_the_twin(rng):
    points, faces = soup(rng)
    places = rng.uniform(-5, 35, (70, 2))
    np.testing.assert_allclose(
        nearness_at(points, faces, places), slow_nearness(points, faces, places).max(0), atol=1e-5
    )


@given(seeds)
def test_every_pixel_of_a_tiling_belongs_to_exactly_one_face(rng):
    """The corners lie on pixel centres, so many edges run right through others."""
    corners = np.unique(np.vstack([rng.integers(0, 16, (12, 2)), [[-1, -1], [16, -1], [-1, 16], [16, 16]]]), axis=0)
    points = np.column_stack([corners, np.ones(len(corners))])
    covers = sum(rasterise(points, face[None], (16, 16)).face + 1 for face in Delaunay(corners).simplices)
    assert (covers == 1).all()


def test_rasteriser_skips_what_it_cannot_draw():
    points = np.array([[0, 0, 1], [9, 9, 1], [4, 4, 1], [np.nan, 2, 1], [1e30, -1e30, 1], [1e30, 5, 1]])
    assert (rasterise(points, np.array([[0, 1, 2], [0, 1, 3]]), (10, 10)).face == -1).all()
    assert rasterise(points, np.array([[0, 4, 5]]), (0, 0)).face.shape == (0, 0)


@pytest.mark.parametrize("azimuth", [0.3, 1.7, 4.0])
def test_culling_changes_nothing_for_a_closed_mesh(model, azimuth):
    camera = Camera.looking_at(np.array([0, 0, 0.8]), azimuth, 0.3, 15, 1500, 256)
    seen = camera.from_world(model.template)
    points = np.column_stack([project(seen, camera.K), 1 / seen[:, 2]])
    assert model.closed and not is_closed(model.faces[1:])
    culled, whole = (rasterise(points, model.faces, (256, 256), cull).nearness for cull in (True, False))
    np.testing.assert_allclose(culled, whole, atol=1e-7)
    np.testing.assert_allclose(vertex_areas(model.template, model.faces).sum(axis=0), 0, atol=1e-4)


@given(seeds, st.sampled_from([0, 1e-9, 1e-3, 1, 5]))
def test_rotation_matrices_are_scipys(rng, scale):
    vectors = rng.normal(size=(4, 3)) * scale
    np.testing.assert_allclose(rotation_matrix(vectors), Rotation.from_rotvec(vectors).as_matrix(), atol=1e-9)


@given(seeds)
def test_camera_is_opencvs(rng):
    target = rng.uniform(0.5, 1, 3)
    camera = Camera.looking_at(target, rng.uniform(0, 7), rng.uniform(0, 1.5), 12, 4000, 640)
    points = np.vstack([target, target + np.array([0, 0, 0.1]), rng.normal(size=(5, 3)) * [1, 1, 0]])
    pixels = project(camera.from_world(points), camera.K)
    theirs = cv2.projectPoints(points, Rotation.from_matrix(camera.R).as_rotvec(), camera.t, camera.K, None)[0][:, 0]
    np.testing.assert_allclose(pixels, theirs, atol=1e-6)
    np.testing.assert_allclose(pixels[0], 319.5)
    assert pixels[1, 1] < pixels[0, 1], "up in the world is up in the image"
    ground = np.column_stack([pixels[2:], np.ones(5)]) @ camera.ground_from_pixel.T
    np.testing.assert_allclose(ground[:, :2] / ground[:, 2:], points[2:, :2], atol=1e-6)


@given(seeds)
def test_barycentric_weights_give_the_point_back(rng):
    corners, weights = rng.normal(size=(5, 3, 2)), rng.dirichlet(np.ones(3), 5)
    np.testing.assert_allclose(barycentric(corners, np.einsum("nc,nck->nk", weights, corners)), weights, atol=1e-6)


@given(seeds)
def test_skinning_turns_each_part_about_its_ancestors(rng):
    parents = (-1, 0, 1, 1, 0)
    joints, pose, vertices = rng.normal(size=(2, 5, 3)), rng.normal(size=(2, 5, 3)), rng.normal(size=(2, 7, 3))
    weights = rng.dirichlet(np.ones(5), 7)
    expected = np.zeros_like(vertices)
    for batch in range(2):
        for own in range(5):
            moved, j = vertices[batch], own
            while j >= 0:
                moved = Rotation.from_rotvec(pose[batch, j]).apply(moved - joints[batch, j]) + joints[batch, j]
                j = parents[j]
            expected[batch] += weights[:, own, None] * moved
    np.testing.assert_allclose(skin(vertices, weights, joint_transforms(joints, parents, pose)), expected, atol=1e-9)


def test_srgb_round_trip_and_known_values():
    values = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(to_srgb(to_linear(values)), values)
    assert to_srgb(np.array([-1, 0.18, 0.5, 7])).tolist() == [0, 118, 188, 255]


def test_colour_changes():
    np.testing.assert_allclose(colour_matrix(1, 0, 1), np.eye(3), atol=1e-12)
    np.testing.assert_allclose(colour_matrix(2, 0.7, 0.3) @ np.ones(3), 2)
    np.testing.assert_allclose(colour_matrix(1, 2 * np.pi / 3, 1) @ [1, 0, 0], [0, 1, 0], atol=1e-12)
    np.testing.assert_allclose(colour_matrix(1, 0, 0) @ [0.9, 0, 0], 0.3)


def test_skinning_and_projection_take_torch_tensors_with_gradients():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    joints, vertices, weights = rng.normal(size=(3, 3)), rng.normal(size=(4, 3)), rng.dirichlet(np.ones(3), 4)
    K, pose = np.array([[9, 0, 2], [0, 9, 2], [0, 0, 1.0]]), np.vstack([rng.normal(size=(2, 3)), np.zeros(3)])

    def pixels(pose, wrap=torch.from_numpy):
        return project(
            skin(wrap(vertices), wrap(weights), joint_transforms(wrap(joints), (-1, 0, 1), pose)) + 9, wrap(K)
        )

    np.testing.assert_allclose(pixels(torch.from_numpy(pose)), pixels(pose, np.asarray))
    assert torch.autograd.gradcheck(pixels, torch.tensor(pose, requires_grad=True))

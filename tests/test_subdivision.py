"""Loop subdivision, of meshes and of whole models."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay

import grevy
from generator import generate
from generator.options import make_options
from grevy.errors import GrevyError
from grevy.geometry.mesh import face_areas, normalised
from grevy.model import subdivision
from grevy.model.animal import AnimalModel
from grevy.model.checks import check_model
from grevy.model.rims import rim_faces
from grevy.model.storage import fingerprint
from grevy.model.subdivision import loop_matrix, split, subdivided


def looped(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return loop_matrix(vertices, faces, split(faces, len(vertices)), np.zeros(0, int)) @ vertices


def hull(points: np.ndarray) -> np.ndarray:
    faces = ConvexHull(points).simplices
    return np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1])


def textbook_loop(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Loop's masks on a smooth mesh, one vertex at a time."""
    facing: dict[tuple[int, ...], list[int]] = {}
    for face in faces.tolist():
        for corner in face:
            facing.setdefault(tuple(sorted(set(face) - {corner})), []).append(corner)
    points = []
    for number, vertex in enumerate(vertices):
        edges = [edge for edge in facing if number in edge]
        border = [edge for edge in edges if len(facing[edge]) == 1]
        ring = vertices[[sum(edge) - number for edge in border or edges]]
        own = 3 / 4 if border else 3 / 8 + (3 + 2 * np.cos(2 * np.pi / len(ring))) ** 2 / 64
        points.append(own * vertex + (1 - own) * ring.mean(axis=0))
    for edge, across in sorted(facing.items()):
        middle = vertices[list(edge)].mean(axis=0)
        points.append(middle if len(across) == 1 else (3 * middle + vertices[across].mean(axis=0)) / 4)
    return np.array(points)


@pytest.fixture(scope="module", params=["bird", "zebra"])
def levels(request: pytest.FixtureRequest) -> tuple[AnimalModel, AnimalModel]:
    return (model := grevy.built_in_model(request.param)), grevy.subdivided(model)


@pytest.mark.parametrize("seed", range(3))
def test_smooth_meshes_follow_the_textbook(seed: int) -> None:
    ball = normalised(np.random.default_rng(seed).standard_normal((150, 3)))
    sheet = ball * (1, 1, 0)
    for vertices, faces in ((ball, hull(ball)), (sheet, Delaunay(sheet[:, :2]).simplices)):
        assert np.allclose(looped(vertices, faces), textbook_loop(vertices, faces), atol=1e-12)


def test_creases_stay() -> None:
    box = np.array(list(product((-3, 3), (-2, 2), (-0.1, 0.1))))
    assert ConvexHull(looped(box, hull(box))).volume == pytest.approx(ConvexHull(box).volume)


def test_level_one_is_a_sound_model_that_stands(levels: tuple[AnimalModel, AnimalModel]) -> None:
    coarse, fine = levels
    check_model(fine)
    assert subdivided(coarse, 0) is coarse and len(fine.faces) == 4 * len(coarse.faces)
    assert fine.closed and fine.symmetric
    assert fine.template[:, 2].min() == 0 and not fine.template[fine.contacts, 2].any()
    assert not fine.shape_dirs[:, fine.contacts, 2].any()


def test_level_one_takes_the_same_shapes_poses_and_textures(levels: tuple[AnimalModel, AnimalModel]) -> None:
    coarse, fine = levels
    rng = np.random.default_rng(0)
    betas, pose = rng.standard_normal(len(coarse.shape_names)), rng.normal(0, 0.2, coarse.joints.shape)
    one, other = (model.posed(model.shaped(betas), pose) for model in levels)
    assert np.abs(one.joints - other.joints).max() < 0.002 * coarse.length
    marks = coarse.landmark_weights @ one.vertices - fine.landmark_weights @ other.vertices
    assert np.abs(marks).max() < 0.006 * coarse.length
    centres = one.vertices[coarse.faces].mean(axis=1) - other.vertices[fine.faces[3::4]].mean(axis=1)
    assert np.abs(centres).max() < 0.012 * coarse.length
    assert np.allclose(fine.uv[fine.uv_faces[3::4]].mean(axis=1), coarse.uv[coarse.uv_faces].mean(axis=1), atol=1e-6)
    areas = [np.bincount(m.face_parts, np.linalg.norm(face_areas(m.template, m.faces), axis=1)) for m in levels]
    assert areas[1] == pytest.approx(areas[0], rel=0.15)


def test_pose_blend_shapes_and_a_rough_mirror_are_carried() -> None:
    bird = grevy.built_in_model("bird")
    mirror = bird.mirror.copy()
    mirror[100:2000:50] = 0  # far from their true partners
    fine = subdivided(replace(bird, mirror=mirror, pose_dirs=bird.shape_dirs[:2]))
    new = slice(len(mirror), None)
    assert np.allclose(fine.template[fine.mirror[new]], fine.template[new] * (1, -1, 1), atol=1e-6)
    assert np.array_equal(fine.pose_dirs, fine.shape_dirs[:2])


def test_a_feathers_rim_is_still_known_for_one() -> None:
    bird = grevy.built_in_model("bird")
    rims = np.intersect1d(rim_faces(bird), np.flatnonzero(bird.attributes["rectrix"][bird.faces[:, 0]]))
    assert len(rims) > 200 and np.isin(4 * rims[:, None] + np.arange(4), rim_faces(subdivided(bird))).mean() > 0.95


def test_refusals(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(GrevyError, match="0 or 1"):
        subdivided(grevy.built_in_model(), 2)
    with pytest.raises(GrevyError, match="--subdivision"):
        make_options({"subdivision": 2})
    monkeypatch.setattr(subdivision, "MOST_BYTES", 2**20)
    with pytest.raises(GrevyError, match="level 0"):
        subdivided(grevy.built_in_model())


@pytest.mark.full
def test_a_dataset_carries_its_subdivided_model(tmp_path: Path) -> None:
    options = {"species": "bird", "subjects": 1, "per_subject": 2, "size": 128, "texture_size": 256, "workers": 1}
    options |= {"renderer": "raster", "backgrounds": "builtin", "out": tmp_path, "quiet": True}
    dataset = generate(**options, subdivision=1)
    assert fingerprint(dataset.model) == fingerprint(subdivided(grevy.built_in_model("bird")))
    with pytest.raises(GrevyError, match="model"):
        generate(**options)
    assert len(generate(**options | {"model": tmp_path})) == 2

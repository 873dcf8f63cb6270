"""Laws of the built-in equid and of the keypoint tables."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from grevy.errors import GrevyError
from grevy.geometry.mesh import directed_edges, face_areas, normalised
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.keypoints import CONVENTIONS, keypoint_weights
from grevy.model.storage import built_in_model, load_model

FLIP = np.array([1, -1, 1], np.float32)
KINDS = ("grevys_zebra", "plains_zebra", "grevys_foal", "plains_foal", "riding_horse", "pony", "draught_horse")


@pytest.fixture(scope="module")
def equid() -> AnimalModel:
    return built_in_model("zebra")


def kind_betas(equid: AnimalModel, name: str, deviations: np.ndarray | float = 0.0) -> np.ndarray:
    kind = next(kind for species in equid.species.values() for kind in species.kinds if kind.name == name)
    return np.array(kind.betas_mean) + np.array(kind.betas_std) * deviations


def landmarks(equid: AnimalModel, vertices: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(equid.landmark_names, equid.landmark_weights @ vertices, strict=True))


def part_vertices(equid: AnimalModel, word: str) -> np.ndarray:
    return np.unique(equid.faces[np.array([word in name for name in equid.part_names])[equid.face_parts]])


def pieces(faces: np.ndarray) -> tuple[int, np.ndarray]:
    a, b = directed_edges(faces).T
    return connected_components(sparse.coo_array((np.ones(len(a)), (a, b))), directed=False)


def volume(vertices: np.ndarray, faces: np.ndarray) -> float:
    return float(np.linalg.det(vertices[faces]).sum() / 6)


def bent(equid: AnimalModel, **degrees: float | tuple[float, float, float]) -> np.ndarray:
    """The template with joints turned by Rodrigues vectors, or by plain angles about y."""
    pose = np.zeros((35, 3))
    for name, turn in degrees.items():
        pose[equid.joint_names.index(name)] = np.radians(turn if isinstance(turn, tuple) else (0, turn, 0))
    return equid.posed(equid.shaped(np.zeros(20)), pose).vertices


def test_mesh_is_one_closed_surface_without_handles(equid: AnimalModel) -> None:
    edges = directed_edges(equid.faces)
    assert 4000 <= len(equid.template) <= 8000
    assert equid.closed and len(np.unique(edges, axis=0)) == len(edges)
    assert pieces(equid.faces)[0] == 1
    assert len(equid.template) - len(edges) // 2 + len(equid.faces) == 2


def test_mesh_faces_outwards_and_is_as_heavy_as_a_zebra(equid: AnimalModel) -> None:
    assert 300 < 1000 * volume(equid.template, equid.faces) < 450


def test_triangles_are_small_and_even(equid: AnimalModel) -> None:
    corners = equid.template[equid.faces]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    heights = 2 * np.linalg.norm(face_areas(equid.template, equid.faces), axis=1) / longest
    assert longest.max() < 0.06
    assert (longest / heights).max() < 6


def test_everything_mirrors(equid: AnimalModel) -> None:
    mirror = equid.mirror
    twins = [equid.joint_names.index({"L": "R", "R": "L"}.get(n[0], n[0]) + n[1:]) for n in equid.joint_names]
    assert np.array_equal(mirror[mirror], np.arange(len(mirror)))
    assert np.array_equal(equid.template[mirror], equid.template * FLIP)
    assert {frozenset(face) for face in mirror[equid.faces].tolist()} == set(map(frozenset, equid.faces.tolist()))
    assert np.array_equal(equid.shape_dirs[:, mirror], equid.shape_dirs * FLIP)
    assert np.array_equal(equid.weights[mirror], equid.weights[:, twins])
    assert np.array_equal(equid.joints[twins], equid.joints * FLIP)
    assert np.allclose(equid.joint_regressor[twins], equid.joint_regressor[:, mirror], atol=1e-6)
    assert np.array_equal(mirror[equid.contacts[::2]], equid.contacts[1::2])
    for field in equid.attributes.values():
        assert np.array_equal(field[mirror], field) and field.min() == 0 and 0.95 < field.max() <= 1


def test_skin_weights_suit_gltf_and_use_every_joint(equid: AnimalModel) -> None:
    assert len(equid.joint_names) == 35
    assert equid.weights.min() == 0 and np.array_equal(equid.weights.sum(axis=1), np.ones(len(equid.template)))
    assert np.count_nonzero(equid.weights, axis=1).max() <= 4
    assert equid.weights.max(axis=0).min() > 0.5


def test_regressor_gives_the_joints(equid: AnimalModel) -> None:
    assert np.allclose(equid.joint_regressor.sum(axis=1), 1, atol=1e-5)
    assert np.allclose(equid.joint_regressor @ equid.template, equid.joints, atol=1e-5)


@pytest.mark.parametrize(
    ("joint", "part"),
    [("LLeg1", "front_left"), ("RLegBack1", "back_right"), ("Tail1", "tail"), ("LEar", "left_ear"), ("Mouth", "head")],
)
def test_a_joint_leaves_other_extremities_still(equid: AnimalModel, joint: str, part: str) -> None:
    moved = np.linalg.norm(bent(equid, **{joint: 30}) - equid.template, axis=1)
    assert moved[part_vertices(equid, part)].max() > 0.05
    for other in ("front_left_lower", "front_right", "back_left", "back_right_lower", "right_ear"):
        assert other.startswith(part) or moved[part_vertices(equid, other)].max() < 1e-5


def test_muzzle_reaches_the_ground(equid: AnimalModel) -> None:
    assert landmarks(equid, bent(equid, spine2=3, spine3=3, Neck=85, Head=-60))["upperLip"][2] < 0.02


@pytest.mark.parametrize(
    "pose",
    [
        {"Neck": 80, "Head": -60},
        {"Neck": (0, 0, 55), "Head": (0, 0, 45)},
        {"LLeg1": -25, "LLeg2": -60, "LLeg3": 100, "LLegBack1": 35, "RLegBack1": -35, "RLegBack2": 35},
        {"LLeg2": -75, "LLeg3": 155, "LLegBack1": -50, "LLegBack2": 75, "LLegBack3": -105},
    ],
    ids=["graze", "look round", "gallop", "lie"],
)
def test_hard_poses_keep_the_volume(equid: AnimalModel, pose: dict) -> None:
    assert volume(bent(equid, **pose), equid.faces) == pytest.approx(volume(equid.template, equid.faces), rel=0.06)


def test_twenty_independent_shape_directions(equid: AnimalModel) -> None:
    assert len(set(equid.shape_names)) == len(equid.shape_dirs) == 20
    assert np.linalg.cond(normalised(equid.shape_dirs.reshape(20, -1))) < 50


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(deviations=st.lists(st.floats(-2.5, 2.5), min_size=20, max_size=20), seed=st.integers(0, 999))
def test_shapes_stand_on_the_ground_and_do_not_fold(equid: AnimalModel, kind: str, deviations: list, seed: int) -> None:
    betas = kind_betas(equid, kind, np.array(deviations)) + np.random.default_rng(seed).normal(0, 0.25, 20)
    vertices = equid.shaped(betas).vertices
    assert vertices[:, 2].min() == 0 and not vertices[equid.contacts, 2].any()
    assert (face_areas(vertices, equid.faces) * face_areas(equid.template, equid.faces)).sum(axis=1).min() > 0
    assert (vertices[equid.template[:, 1] > 0, 1] > 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_tail_hangs_clear_of_the_legs(equid: AnimalModel, kind: str) -> None:
    vertices = equid.shaped(kind_betas(equid, kind)).vertices
    gaps = KDTree(vertices[part_vertices(equid, "back")]).query(vertices[part_vertices(equid, "tail")])[0]
    assert gaps.min() > 0.03


def test_kinds_differ_as_the_animals_do(equid: AnimalModel) -> None:
    height, ear, leg = {}, {}, {}
    for kind in KINDS:
        at = landmarks(equid, equid.shaped(kind_betas(equid, kind)).vertices)
        height[kind] = at["withers"][2]
        ear[kind] = np.linalg.norm(at["leftEar"] - at["leftEarBase"])
        leg[kind] = at["bellyBottom"][2] / height[kind]
    assert height["plains_foal"] < 1.1 < height["plains_zebra"] < 1.35 < height["grevys_zebra"] < height["riding_horse"]
    assert ear["riding_horse"] < ear["plains_zebra"] < ear["grevys_zebra"]
    assert leg["grevys_foal"] > leg["riding_horse"] > leg["plains_zebra"]


def test_atlas_keeps_each_face_inside_one_region(equid: AnimalModel) -> None:
    corners, regions = 256 * equid.uv[equid.uv_faces][:, None], 256 * equid.uv_regions[:, None]
    assert regions[:, 0].tolist() == [[0, 0, 224, 96], [0, 96, 128, 256], [128, 96, 224, 256], [224, 0, 256, 256]]
    inside = ((corners >= regions[..., :2] + 1) & (corners <= regions[..., 2:] - 1)).all(axis=(2, 3))
    assert (inside.sum(axis=1) == 1).all()


def test_atlas_is_dense_and_even_and_does_not_overlap(equid: AnimalModel) -> None:
    corners = equid.uv[equid.uv_faces].astype(float)
    areas = -np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2  # v runs downwards
    assert areas.min() > 0 and areas.sum() > 0.58
    assert atlas(equid, 1024).mask.mean() == pytest.approx(areas.sum(), rel=5e-4)
    density = np.sqrt(areas / np.linalg.norm(face_areas(equid.template, equid.faces), axis=1))
    assert density.max() / density.min() < 3


def test_islands_lie_two_texels_apart(equid: AnimalModel) -> None:
    count, island = pieces(equid.uv_faces)
    texels = atlas(equid, 1024)
    image = np.full((1024, 1024), -1)
    image[texels.mask] = island[equid.uv_faces[texels.face, 0]]
    disc = np.hypot(*np.mgrid[-8:9, -8:9]) <= 8
    assert count == 20
    assert np.array_equal(ndimage.maximum_filter(image, footprint=disc)[texels.mask], image[texels.mask])


def test_face_landmarks_lie_on_their_features(equid: AnimalModel) -> None:
    def at(attribute: str, landmark: str) -> float:
        return landmarks(equid, equid.attributes[attribute])[landmark].item()

    assert min(at("muzzle", name) for name in ("nostrilLeft", "chin", "noseTip", "upperLip")) > 0.5
    assert at("muzzle", "leftEye") == at("ear", "leftEye") == 0
    assert at("ear_height", "leftEar") > 0.9 and at("tuft", "TailTip") > 0.9 and at("hoof", "backLeftFoot") > 0.5


@pytest.mark.parametrize(("name", "count"), [("smalst", 28), ("ap10k", 17), ("animal-pose", 20), ("awa-pose", 35)])
def test_flipping_keypoints_is_mirroring_the_animal(equid: AnimalModel, name: str, count: int) -> None:
    convention, weights = CONVENTIONS[name], keypoint_weights(equid, name)
    assert len(set(convention.names)) == len(set(convention.landmarks)) == len(weights) == count
    assert np.allclose(weights.sum(axis=1), 1, atol=1e-5)
    assert np.array_equal(weights[list(convention.flip)], weights[:, equid.mirror])
    for point, y in zip(convention.names, weights @ equid.template[:, 1], strict=True):
        assert (y > 0.01) == ("left" in point.lower() or point.startswith("L_"))
    assert pieces(np.array(convention.skeleton)[:, [0, 1, 1]])[0] == 1
    assert np.unique(convention.skeleton).tolist() == list(range(count))


def test_smalst_flips_as_in_the_authors_code() -> None:
    published = "1 0 2 4 3 6 5 7 9 8 11 10 13 12 15 14 17 16 18 19 21 20 23 22 25 24 27 26"
    assert CONVENTIONS["smalst"].flip == tuple(map(int, published.split()))


def test_unknown_convention_and_missing_landmark_are_named(equid: AnimalModel) -> None:
    with pytest.raises(GrevyError, match=r"'coco'.*smalst"):
        keypoint_weights(equid, "coco")
    renamed = tuple(name.replace("chin", "beak") for name in equid.landmark_names)
    with pytest.raises(GrevyError, match="chin"):
        keypoint_weights(dataclasses.replace(equid, landmark_names=renamed), "smalst")


@pytest.mark.full
def test_script_rebuilds_the_shipped_model(equid: AnimalModel, tmp_path: Path) -> None:
    pytest.importorskip("bpy")
    subprocess.run([sys.executable, "-m", "blender_scenes.equid", tmp_path / "equid.npz"], check=True)
    np.testing.assert_equal(dataclasses.asdict(load_model(tmp_path / "equid.npz")), dataclasses.asdict(equid))

"""Laws of the built-in bird, and of how commands come to use it."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from test_equid import FLIP, landmarks, part_vertices, pieces

from generator.priors.fits import fitted_species
from grevy.annotations.choosing import model_for_labels
from grevy.geometry.mesh import directed_edges, face_areas, normalised
from grevy.geometry.rasteriser import rasterise
from grevy.model import storage
from grevy.model.animal import AnimalModel, Posed
from grevy.model.atlas import atlas
from grevy.model.keypoints import BIRD_CONVENTIONS, keypoint_weights
from grevy.model.roles import shape_roles
from grevy.model.storage import BUILT_IN, BUILT_IN_SPECIES, built_in_model, load_model
from pose_priors.bird.wings import TRUNK, tail_turns, wing_turns

FORMS = 26


@pytest.fixture(scope="module")
def bird() -> AnimalModel:
    return built_in_model("bird")


def usual(bird: AnimalModel, kind: str) -> np.ndarray:
    return np.array(next(one for one in bird.species["bird"].kinds if one.name == kind).betas_mean)


def unit(bird: AnimalModel, shape: str) -> np.ndarray:
    return np.eye(len(bird.shape_names))[bird.shape_names.index(shape)]


def turned(bird: AnimalModel, betas: np.ndarray, turns: dict) -> Posed:
    pose = np.zeros(bird.joints.shape)
    for name, turn in turns.items():
        pose[bird.joint_names.index(name)] = turn
    return bird.posed(bird.shaped(betas), pose)


def flying(bird: AnimalModel, betas: np.ndarray, **angles: float) -> np.ndarray:
    """The vertices, with wings and tail open, in the trunk's frame."""
    turns = wing_turns("left", 1, **angles) | wing_turns("right", 1, **angles) | tail_turns(1)
    return turned(bird, betas, turns).vertices @ TRUNK.T


def seen(bird: AnimalModel, view: np.ndarray) -> np.ndarray:
    """The face at each square millimetre, looking down the last axis of the (V, 3) `view`."""
    points = 1000 * (view - view.min(axis=0)) + 2
    return rasterise(points, bird.faces, tuple(points.max(axis=0)[1::-1].astype(int) + 3)).face


def test_mesh_is_closed_shells_that_face_outwards(bird: AnimalModel) -> None:
    edges = directed_edges(bird.faces)
    count, shell = pieces(bird.faces)
    assert bird.closed and len(np.unique(edges, axis=0)) == len(edges)
    assert len(bird.template) - len(edges) // 2 + len(bird.faces) == 2 * count
    assert np.bincount(shell[bird.faces[:, 0]], np.linalg.det(bird.template[bird.faces].astype(float))).min() > 0
    assert bird.length == pytest.approx(0.25, abs=0.01)


def test_everything_mirrors(bird: AnimalModel) -> None:
    assert bird.symmetric
    assert np.array_equal(bird.template[bird.mirror], bird.template * FLIP)
    assert np.array_equal(bird.shape_dirs[:, bird.mirror], bird.shape_dirs * FLIP)
    assert np.array_equal(bird.weights[bird.mirror], bird.weights[:, bird.joint_mirror])
    for field in bird.attributes.values():
        assert np.array_equal(field[bird.mirror], field) and field.min() in (0, -1) and field.max() == 1


def test_rig_suits_gltf_and_its_regressor_gives_the_joints(bird: AnimalModel) -> None:
    assert bird.weights.min() == 0 and np.count_nonzero(bird.weights, axis=1).max() <= 4
    assert bird.carried.max(axis=0).min() > 0.5
    assert np.allclose(bird.joint_regressor @ bird.template, bird.joints, atol=1e-6)
    assert np.abs(bird.joint_regressor).sum(axis=1).max() < 1.5  # so noise on the skin is not magnified


def test_shape_directions_are_independent(bird: AnimalModel) -> None:
    assert np.linalg.cond(normalised(bird.shape_dirs.reshape(len(bird.shape_dirs), -1))) < 500
    assert len(bird.species["bird"].kinds) == FORMS


def test_each_bone_direction_lengthens_its_bone(bird: AnimalModel) -> None:
    def lengths(betas: np.ndarray) -> np.ndarray:
        joints = bird.shaped(betas).joints
        return np.linalg.norm(joints - joints[list(bird.parents)], axis=1)

    bones = [bird.shape_names[number] for number in shape_roles(bird).bones]
    assert bones == [name for name in bird.shape_names if name.startswith("bone_")] and len(bones) == 10
    for name in bones:
        gain = lengths(unit(bird, name)) - lengths(0 * unit(bird, name))
        own = [joint.removeprefix("left_") == name.removeprefix("bone_") for joint in bird.joint_names]
        assert gain[own][0] > 0.0008, name


@pytest.mark.parametrize(("shape", "beta", "field"), [("beak_length", 5, "bill"), ("tail_length", 1 / 0.15, "rectrix")])
def test_part_scales_stretch_one_part_lengthwise(bird: AnimalModel, shape: str, beta: float, field: str) -> None:
    vertices, part = bird.shaped(beta * unit(bird, shape)).vertices, bird.attributes[field] >= 0.5
    assert np.ptp(vertices[part], axis=0)[:2] / np.ptp(bird.template[part], axis=0)[:2] == pytest.approx([2, 1], 0.03)
    for other in ("head", "wing", "leg"):
        assert np.array_equal(vertices[part_vertices(bird, other)], bird.template[part_vertices(bird, other)])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(form=st.integers(0, FORMS - 1), seed=st.integers(0, 9999))
def test_shapes_stand_on_the_ground_and_do_not_fold(bird: AnimalModel, form: int, seed: int) -> None:
    kind = bird.species["bird"].kinds[form]
    deviations = np.random.default_rng(seed).standard_normal(len(kind.betas_std)).clip(-2, 2)
    vertices = bird.shaped(kind.betas_mean + np.hypot(kind.betas_std, 0.2) * deviations).vertices
    assert not vertices[bird.contacts, 2].any() and vertices[bird.attributes["rectrix"] == 0, 2].min() == 0
    broad = np.ptp(bird.attributes["underside"][bird.faces], axis=1) == 0  # a feather's rim is a hair's breadth
    facing = (face_areas(vertices, bird.faces) * face_areas(bird.template, bird.faces)).sum(axis=1)
    assert facing[broad].min() > 0


def test_kinds_differ_as_the_birds_do(bird: AnimalModel) -> None:
    bill, leg, tail, span = {}, {}, {}, {}
    for kind in {one.name for one in bird.species["bird"].kinds}:
        at = landmarks(bird, bird.shaped(usual(bird, kind)).vertices)
        bill[kind] = np.linalg.norm(at["bill_tip"] - at["bill_base"])
        tail[kind] = np.linalg.norm(at["tail_tip"] - at["tail_base"])
        leg[kind], span[kind] = at["left_shin"][2], np.ptp(flying(bird, usual(bird, kind))[:, 1])
    assert bill["finch"] < bill["corvid"] < bill["woodpecker"] < bill["kingfisher"]
    assert leg["hummingbird"] < leg["duck"] < leg["corvid"] < leg["wader"]
    assert tail["duck"] < tail["songbird"] < tail["corvid"] < tail["long_tailed"]
    assert span["songbird"] < span["corvid"] < span["raptor"] < span["gull"]


@pytest.mark.parametrize("form", range(FORMS))
def test_wings_fold_on_the_body_and_open_flat_without_holes(bird: AnimalModel, form: int) -> None:
    betas, wing = np.array(bird.species["bird"].kinds[form].betas_mean), bird.attributes["wing"] > 0
    folded, spread = bird.shaped(betas).vertices, flying(bird, betas)
    assert 1 < np.ptp(folded[wing, 1]) / np.ptp(folded[part_vertices(bird, "torso"), 1]) < 1.25
    span = np.ptp(spread[wing, 1])
    assert span > 5 * np.ptp(folded[:, 1]) and np.ptp(spread[wing, 2]) < 0.08 * span
    covered = seen(bird, spread) >= 0
    assert (ndimage.binary_fill_holes(covered) & ~covered).sum() < 0.002 * covered.sum()
    for view in (spread, folded[:, [2, 0, 1]]):  # from above, and from the left
        face = seen(bird, view)
        assert bird.attributes["underside"][bird.faces[face[face >= 0]]].min(axis=1).mean() < 0.02


def test_wing_controls_do_what_they_say(bird: AnimalModel) -> None:
    def tips(**angles: float) -> np.ndarray:
        at = landmarks(bird, flying(bird, usual(bird, "gull"), **angles))
        assert np.allclose(at["left_wingtip"] * FLIP, at["right_wingtip"], atol=1e-5)
        return at["left_wingtip"]

    assert not np.any(list(wing_turns("left", 0).values()))
    assert tips(flap=0.5)[2] > tips()[2] + 0.1 and tips(flex=0.5)[2] < tips()[2] - 0.05
    assert tips(sweep=0.3)[0] > tips()[0] + 0.05
    trailing = (bird.attributes["secondary"] > 0) & (bird.attributes["feather_along"] == 1)
    level, pitched = (flying(bird, usual(bird, "gull"), twist=twist)[trailing, 2].mean() for twist in (0, 0.3))
    assert pitched < level - 0.01
    assert wing_turns("right", np.zeros((2, 5)), flap=0.1)["right_wrist"].shape == (2, 5, 3)


def test_tail_fans_and_the_bill_opens(bird: AnimalModel) -> None:
    betas, tail = usual(bird, "songbird"), bird.attributes["rectrix"] > 0
    assert np.ptp(flying(bird, betas)[tail, 1]) > 4 * np.ptp(bird.shaped(betas).vertices[tail, 1])
    drop = (bird.shaped(betas).vertices - turned(bird, betas, {"jaw": (0, 0.4, 0)}).vertices)[:, 2]
    tips, lower = bird.attributes["bill_along"] > 0.9, bird.attributes["lower_bill"] > 0.5
    assert drop[tips & lower].min() > 0.008 and np.abs(drop[tips & ~lower]).max() < 1e-6


def test_atlas_neither_overlaps_nor_crosses_regions_and_favours_the_head(bird: AnimalModel) -> None:
    corners = bird.uv[bird.uv_faces].astype(float)
    areas = -np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2  # v runs downwards
    assert areas.min() > 0 and areas.sum() > 0.6
    assert atlas(bird, 1024).mask.mean() == pytest.approx(areas.sum(), rel=2e-3)
    regions = bird.uv_regions[:, None]
    inside = ((corners[:, None] > regions[..., :2]) & (corners[:, None] < regions[..., 2:])).all(axis=(2, 3))
    assert (inside.sum(axis=1) == 1).all() and np.prod(regions[..., 2:] - regions[..., :2], axis=-1).sum() == 1
    density = areas / np.linalg.norm(face_areas(bird.template, bird.faces), axis=1)
    head, torso = (np.median(density[bird.face_parts == bird.part_names.index(part)]) for part in ("head", "torso"))
    assert head > 3.5 * torso


@pytest.mark.parametrize("name", BIRD_CONVENTIONS)
def test_flipping_keypoints_is_mirroring_the_bird(bird: AnimalModel, name: str) -> None:
    convention, weights = bird.conventions[name], keypoint_weights(bird, name)
    assert np.array_equal(weights[list(convention.flip)], weights[:, bird.mirror])
    assert [y > 0.005 for y in weights @ bird.template[:, 1]] == ["left" in point for point in convention.names]


def test_landmarks_lie_on_their_features(bird: AnimalModel) -> None:
    on = {"bill": "bill_tip beak", "rectrix": "tail tail_tip", "primary": "left_wingtip", "wing": "left_wing"}
    for attribute, names in (on | {"bare_leg": "left_shin left_leg left_foot"}).items():
        assert all(landmarks(bird, bird.attributes[attribute])[name] > 0.99 for name in names.split())
    along = landmarks(bird, bird.attributes["along"])
    assert (
        np.diff([along[name] for name in ("tail_base", "back", "nape", "crown", "forehead", "bill_base")]) > 0
    ).all()


def test_the_table_of_species_matches_the_assets_and_opens_only_one(monkeypatch: pytest.MonkeyPatch) -> None:
    held = {species: path.stem for path in BUILT_IN.glob("*.npz") for species in load_model(path).species}
    assert held == BUILT_IN_SPECIES and all(built_in_model(name).name == held[name] for name in held)
    monkeypatch.setattr(storage, "_asset", (opened := []).append)
    built_in_model("zebra")
    assert opened == ["equid"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("categories", "wanted", "model"),
    [
        ([{"name": "Birds"}], (), "bird"),
        ([{"name": "017.Cardinal", "supercategory": "bird"}], (), "bird"),
        ([{"name": "zebra finch", "keypoints": ["Bill Tip", "crown"]}], (), "bird"),
        ([{"name": "bird"}, {"name": "zebra"}], (), "equid"),
        ([{"name": "bird"}, {"name": "zebra"}], ("BIRD",), "bird"),
        ([{"name": "bird"}, {"name": "zebra"}], ("0",), "bird"),
        ([{"name": "bird"}, {"name": "zebra", "id": "unused"}], (), "bird"),
        ([{"name": "animal", "keypoints": ["left_eye", "right_eye"]}], (), "equid"),
        ([{"name": None}], (), "equid"),
    ],
)
def test_labels_choose_the_model(tmp_path: Path, categories: list, wanted: tuple, model: str, encoding: str) -> None:
    content = {
        "categories": [{"id": number} | one for number, one in enumerate(categories)],
        "annotations": [{"category_id": float(number)} for number in range(len(categories))],
    }
    (path := tmp_path / "labels.json").write_text(json.dumps(content), encoding)
    assert model_for_labels(path, None, None, wanted).name == model
    assert model_for_labels(path, None, "horse", wanted).name == "equid"


@pytest.mark.parametrize("content", [b"", b"[1]", b"\xff\xfe{", b'{"categories": 3}', b"[" * 100_000])
def test_broken_files_are_left_to_their_readers(tmp_path: Path, content: bytes) -> None:
    (path := tmp_path / "labels.json").write_bytes(content)
    for file in (path, tmp_path, tmp_path / "absent.json"):
        assert model_for_labels(file, None, None, ()).name == "equid" and fitted_species([file]) is None


def test_fits_name_their_model(tmp_path: Path) -> None:
    (tmp_path / "predictions.json").write_text(json.dumps({"info": {"format_version": 1, "model": "bird"}}))
    assert fitted_species([tmp_path]) == "bird"


@pytest.mark.full
def test_script_rebuilds_the_shipped_model(bird: AnimalModel, tmp_path: Path) -> None:
    pytest.importorskip("bpy")
    subprocess.run([sys.executable, "-m", "blender_scenes.bird", tmp_path / "bird.npz"], check=True)
    np.testing.assert_equal(dataclasses.asdict(load_model(tmp_path / "bird.npz")), dataclasses.asdict(bird))

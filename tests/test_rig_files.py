"""Importing rigs that Blender writes here, against Blender's own meshes from before they were saved."""

import importlib.util
import json
import os

import numpy as np
import pytest
from beast import FRAMES, LENGTH
from rigging import BLUE, LOOKS_ALONG_MINUS_Y, RED, open_trusting, workshop
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from blender_scenes.rigs import reader
from grevy.colour import to_linear
from grevy.errors import GrevyError
from grevy.model.animal import Posed
from grevy.model.atlas import atlas
from grevy.model.checks import check_model
from grevy.model.storage import load_model
from importing.options import ImportModel
from importing.rigs.blender import blender
from importing.rigs.build import import_rig
from importing.unwrap import overlap

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs bpy")
full = pytest.mark.full
Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
UPSIDE_DOWN = np.diag([-1, 1, -1])


@pytest.fixture(scope="module")
def write():
    with workshop() as function:
        yield function


@pytest.fixture(autouse=True)
def small_texture(monkeypatch):
    monkeypatch.setattr("importing.rigs.painting.TEXTURE_SIZE", 128)


def imported(path, **options):
    found = import_rig(path, ImportModel(file=path, out=path, **{"subdivide": 0} | options))
    check_model(found.model)
    return found


def worst_error(found, rest, frames):
    """In lengths, over all vertices and frames."""
    model, linkage, turn, shift = found.model, found.linkage, found.frame[:, :3], found.frame[:, 3]
    gaps, same = KDTree(model.template).query(rest @ turn.T + shift)
    assert gaps.max() < 1e-4 * model.length
    assert len(linkage.poses) == FRAMES + 1
    posed = [
        model.posed(Posed(model.template, model.joints), pose, translation).vertices[same]
        for pose, translation in zip(linkage.poses[:FRAMES], linkage.translations, strict=False)
    ]
    return np.linalg.norm(posed - (frames @ turn.T + shift), axis=-1).max() / model.length


def assert_stands_like_the_beast(model):
    marks = dict(zip(model.landmark_names, model.landmark_weights @ model.template / model.length, strict=True))
    assert marks["noseTip"][0] > 0.4 and marks["noseTip"][2] > 0.45 and marks["TailTip"][0] < -0.35
    assert marks["frontLeftFoot"][:2].min() > 0.03 and marks["backRightFoot"][:2].max() < -0.03
    assert model.contacts.shape[0] == 4
    np.testing.assert_allclose(model.template[model.contacts, 2].min(axis=1), 0, atol=0.004 * model.length)


def colours_by_height(model):
    texels = atlas(model, len(model.texture))
    colours, heights = to_linear(model.texture[texels.mask]), texels.sample(model.template)[:, 2] / model.length
    return colours[heights > 0.22], colours[heights < 0.17]


def assert_red_with_blue_socks(model):
    for colours, due in zip(colours_by_height(model), (RED, BLUE), strict=True):
        assert (np.abs(colours - due).max(axis=1) < 0.03).mean() > 0.97
    assert overlap(model.uv, model.uv_faces) < 0.002


@full
def test_a_cluttered_blend_with_ik_feet_and_scripts(write, tmp_path, capfd):
    path = tmp_path / "My Wolf.BLEND"
    rest, frames = write(path, "ik_feet", "clutter", "horn", "shape_key", "scripts")
    assert not (tmp_path / "ran").exists()
    found = imported(path, subdivide=1)
    model, said = found.model, capfd.readouterr()
    assert not (tmp_path / "ran").exists()
    assert worst_error(found, rest, frames) == pytest.approx(found.errors.max(), abs=1e-4)
    assert found.errors.max() < 0.005 and "worst vertex" in said.out
    assert "Read blend" not in said.out and not said.err
    assert "Plane" in said.out and "Spare" in said.out and "control" not in model.joint_names
    assert model.length == pytest.approx(LENGTH, rel=0.03) and model.coco_classes == ["dog"]
    assert len(found.errors[0]) == len(rest) + 8  # with the horn
    foot = model.joint_names.index("foot.L")
    assert model.carried[model.weights[:, foot] == 1, model.joint_names.index("shin.L")].min() == 1
    hump = model.shape_dirs[model.shape_names.index("key_hump")]
    assert hump[:, 2].max() == pytest.approx(0.03, rel=0.01)
    assert model.own_prior.activities == ("walk",)
    assert_stands_like_the_beast(model)
    assert np.abs(colours_by_height(model)[1] - BLUE).max() < 0.03


@full
def test_a_nameless_glb_that_lies_on_its_side_in_centimetres(write, tmp_path):
    rest, frames = write(tmp_path / "a.glb", "palette", style="nameless", turn=Y_UP, scale=100)
    found = imported(tmp_path / "a.glb")
    assert worst_error(found, rest, frames) < 1e-4
    assert len(found.model.template) == len(rest) and found.model.closed  # glTF splits every corner
    assert found.model.length == pytest.approx(1.5)
    assert_stands_like_the_beast(found.model)
    assert_red_with_blue_socks(found.model)


@full
@pytest.mark.parametrize(
    ("name", "tweaks", "options"),
    [
        ("a.FBX", ["ik_feet"], {"style": "plain", "scale": 0.001}),
        ("a.fbx", ["palette"], {"style": "mixamo", "turn": UPSIDE_DOWN}),
        ("a.gltf", ["ik_feet", "horn", "placed"], {}),
        ("a.GLB", ["painted"], {"style": "engine", "stretch": (2, 0.5, 3)}),
        ("a.blend", ["painted", "placed"], {"style": "rigify", "stretch": (-2, 0.5, 3)}),
        ("a.blend", ["half"], {}),
        ("a.blend", ["volume", "ik_feet"], {}),
        ("a.blend", ["bendy"], {}),
        ("a.blend", ["stretchy"], {}),
        ("a.blend", ["uneven"], {}),
        ("a.glb", [], {"turn": Rotation.from_euler("z", 0.5).as_matrix() @ LOOKS_ALONG_MINUS_Y}),
    ],
)
def test_skinning_matches_blender(write, tmp_path, name, tweaks, options):
    rest, frames = write(tmp_path / name, *tweaks, **options)
    found = imported(tmp_path / name)
    assert worst_error(found, rest, frames) < 0.005
    assert_stands_like_the_beast(found.model)
    if not {"horn", "uneven"} & set(tweaks):
        assert_red_with_blue_socks(found.model)


@full
def test_nodes_that_rest_in_another_pose_than_the_skin_was_bound_in(write, tmp_path):
    rest, frames = write(path := tmp_path / "a.gltf")
    document = json.loads(path.read_text())
    for joint in document["skins"][0]["joints"][1:]:
        document["nodes"][joint]["rotation"] = Rotation.from_rotvec([0.3, 0.5, 0.1 * joint]).as_quat().tolist()
    path.write_text(json.dumps(document))
    assert worst_error(imported(path), rest, frames) < 1e-4


@full
def test_the_scripts_would_run_in_a_trusting_blender(write, tmp_path):
    write(tmp_path / "a.blend", "scripts")
    with blender() as call:
        call(open_trusting, tmp_path / "a.blend")
        (tmp_path / "ran").unlink()
        call(reader.read, tmp_path / "a.blend")
    assert not (tmp_path / "ran").exists()


@full
def test_procedural_nodes_are_baked(write, tmp_path):
    write(tmp_path / "a.blend", "procedural")
    body = colours_by_height(imported(tmp_path / "a.blend").model)[0]
    assert all(0.25 < (np.abs(body - due).max(axis=1) < 0.03).mean() < 0.65 for due in (RED, (0, 1, 0)))


@full
def test_a_missing_image_is_named(write, tmp_path, capsys):
    write(tmp_path / "a.blend", "palette")
    (tmp_path / "palette.png").unlink()
    assert np.abs(colours_by_height(imported(tmp_path / "a.blend").model)[0] - RED).max() < 0.03
    assert "palette.png is missing" in capsys.readouterr().out


@full
@pytest.mark.parametrize("name", ["a.blend", "a.fbx", "a.gltf"])
def test_images_are_found_where_a_download_has_them(write, tmp_path, name):
    for folder in ("source", "textures"):
        (tmp_path / folder).mkdir()
    write(path := tmp_path / "source" / name, "palette")
    path.with_name("palette.png").rename(tmp_path / "textures/Palette.PNG")
    assert_red_with_blue_socks(imported(path).model)


@full
def test_vertices_without_weights_are_not_left_behind(write, tmp_path, capsys):
    write(tmp_path / "a.glb", "unweighted")
    assert "neutral_bone" not in imported(tmp_path / "a.glb").model.joint_names
    assert "2 vertices have no skin weights" in capsys.readouterr().out


@full
def test_a_heavy_mesh_is_decimated(write, tmp_path):
    write(tmp_path / "a.blend", "heavy", "shape_key")
    found = imported(tmp_path / "a.blend")
    assert 18_000 < len(found.model.faces) <= 20_000 and found.errors.max() < 0.005


@full
def test_from_a_rig_without_animation_to_a_dataset_in_two_commands(write, run, tmp_path):
    write(tmp_path / "beast.glb", "still")
    done = run("grevy", "import-model", "beast.glb", "--out", "beast.npz", "--height", 0.4, "--coco-class", "Cat")
    assert done.returncode == 0 and not done.stderr, done.stderr
    model = load_model(tmp_path / "beast.npz")
    assert np.ptp(model.template[:, 2]) == pytest.approx(0.4, rel=0.03) and model.coco_classes == ["cat"]
    assert (tmp_path / "beast.check.png").exists()
    small = (
        "--subjects 2 --per-subject 2 --size 96 --texture-size 256 --renderer raster --backgrounds builtin --workers 1"
    )
    assert run("grevy", "generate", "--model", "beast.npz", "--out", "data", *small.split()).returncode == 0
    assert run("grevy", "verify", "data").returncode == 0


@pytest.mark.parametrize(
    ("name", "tweak", "cause"),
    [
        ("a.blend", "no_armature", "has no armature"),
        ("a.blend", "no_weights", "has no skin weights"),
        pytest.param("a.fbx", "no_weights", "has no skin weights", marks=full),
        pytest.param("a.glb", "no_weights", "has no skin weights", marks=full),
        pytest.param("a.glb", "no_armature", "has no armature", marks=full),
        pytest.param("a.blend", "too_heavy", "the limit is 400,000", marks=full),
    ],
)
def test_a_file_that_is_no_rig(write, tmp_path, name, tweak, cause):
    write(tmp_path / name, tweak)
    with pytest.raises(GrevyError, match=f"{name} .*{cause}"):
        imported(tmp_path / name)


@full
@pytest.mark.parametrize("name", ["a.blend", "a.fbx", "a.glb"])
def test_a_file_that_is_cut_short(write, tmp_path, name):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(GrevyError, match=name) as caught:
        imported(path)
    assert "Traceback" not in str(caught.value) and "\n" not in str(caught.value)


@full
def test_a_crash_is_a_message():
    with pytest.raises(Exception, match="made Blender crash"), blender() as call:
        call(os._exit, 11)

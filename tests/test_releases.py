"""Importing SMAL and AVES, from toys in their layouts."""

import json

import numpy as np
import pytest
import releases
from releases import Chumpy, aves_forward, covariance, python2, smal_forward, toy_smal, write_aves, write_smal
from scipy.spatial.transform import Rotation

from grevy.errors import GrevyError
from grevy.model.checks import check_model
from grevy.model.keypoints import keypoint_weights
from grevy.model.storage import load_model
from importing.job import run
from importing.options import ImportModel
from importing.releases import aves_shapes
from importing.releases.aves import TURN, read_aves
from importing.releases.smal import read_smal

Y_UP = Rotation.from_euler("xy", [-90, -90], degrees=True).as_matrix().round()


def imported(path, reader=read_smal, **options):
    check_model(model := reader(path, ImportModel(file=path, out=path.parent / "out.npz", **options)))
    return model


def centred(vertices):
    return vertices - vertices.mean(axis=0)


def prior_covariance(model):
    return model.own_prior.factors[0] @ model.own_prior.factors[0].T


@pytest.fixture
def smal(tmp_path, model):
    return write_smal(tmp_path / "smal_toy.pkl", toy_smal(model))


@pytest.mark.parametrize(("count", "turn", "length"), [(33, np.eye(3), None), (35, np.eye(3), None), (35, Y_UP, 0.5)])
def test_smal_moves_as_its_own_forward_model_does(tmp_path, model, count, turn, length):
    table, rng = toy_smal(model, count, turn), np.random.default_rng(0)
    ours = imported(write_smal(tmp_path / "smal.pkl", table, 2 * (count == 35)), length=length)
    scale = length / np.ptp(table["v_template"] @ turn[:, 0]) if length else 1
    shift = (ours.template - scale * table["v_template"] @ turn).mean(axis=0)
    for _ in range(3):
        betas, pose = rng.standard_normal(7), rng.normal(0, 0.5, (count, 3))
        due = scale * smal_forward(table, betas, pose) @ turn + shift
        assert np.abs(ours.posed(ours.shaped(betas), pose @ turn).vertices - due).max() < 1e-5
    assert ours.joint_names == model.joint_names[:count]
    assert abs(ours.template[:, 2].min()) < 1e-6
    assert np.allclose(ours.template[ours.mirror] * [1, -1, 1], ours.template, atol=1e-5)
    assert (ours.template[ours.contacts, 2] < 0.05 * ours.length).all() and len(ours.contacts) == 4
    assert set(ours.part_names) <= set(model.part_names) and ("left_ear" in ours.part_names) == (count == 35)


def test_smal_s_sides_are_named_by_where_they_lie(tmp_path, model):
    table = toy_smal(model, turn=np.diag([1, -1, 1]))
    del table["posedirs"]
    ours = imported(write_smal(tmp_path / "smal.pkl", table))
    places = dict(zip(ours.convention.names, keypoint_weights(ours, "smal") @ ours.template, strict=True))
    assert ours.pose_dirs is None
    assert np.allclose(places["frontLeftAnkle"], ours.joints[ours.joint_names.index("LLeg3")], atol=1e-5)
    for name, partner in zip(places, ours.convention.flip, strict=True):
        assert (places[name][1] > 0.01) == ("left" in name.lower())
        assert np.allclose(places[name] * [1, -1, 1], places[ours.convention.names[partner]], atol=1e-4)


def test_smal_s_families(smal, model, capsys):
    with pytest.raises(GrevyError, match="--shape-data"):
        imported(smal, family="horse")
    rng, table = np.random.default_rng(0), toy_smal(model)
    means, covariances = rng.standard_normal((5, 7)), [covariance(rng, 7, 0.5) for _ in range(5)]
    smal.with_name("smal_other_data.pkl").write_bytes(b"of another model")
    smal.with_name("SMAL_toy_data.pkl").write_bytes(python2({"cluster_means": means, "cluster_cov": covariances}))
    every, horse = imported(smal), imported(smal, family="horse")
    assert "SMAL_toy_data.pkl" in capsys.readouterr().out
    assert list(every.species) == ["cat", "dog", "horse", "cow", "hippo"] and horse.coco_classes == ["horse"]
    assert np.allclose(every.species["cow"].kinds[0].betas_mean, means[3])
    assert np.allclose(np.square(every.species["cow"].kinds[0].betas_std), np.diag(covariances[3]), atol=1e-4)
    assert np.allclose(centred(horse.template), centred(table["v_template"] + table["shapedirs"] @ means[2]), atol=1e-5)
    ours, theirs = horse.shape_dirs.reshape(7, -1), table["shapedirs"].reshape(-1, 7)
    assert np.allclose(ours.T @ ours, theirs @ covariances[2] @ theirs.T, atol=1e-9)


@pytest.mark.parametrize(
    ("count", "key", "size"), [(35, "cov", 102), (33, "pic", 102), (35, "pic", 99), (35, None, 105)]
)
def test_smal_s_pose_prior(tmp_path, model, count, key, size):
    rng, root = np.random.default_rng(0), 3 * (size in (99, 105))
    mean, matrix = rng.normal(0, 0.1, size), covariance(rng, size, 0.2)
    if key:
        stored = {"cov": matrix, "pic": Chumpy(np.linalg.cholesky(np.linalg.inv(matrix)))}[key]
        (tmp_path / "walking_pose_prior_35parts.pkl").write_bytes(python2({"mean_pose": mean, key: stored}))
    else:
        np.savez(tmp_path / "walking_35parts_mean_pose.npz", mean_pose=mean)
    ours = imported(write_smal(tmp_path / "smal.pkl", toy_smal(model, count)))
    shared = min(size - root, 3 * count - 3)
    here, there = slice(3, 3 + shared), slice(root, root + shared)
    assert np.allclose(ours.own_prior.means[0].ravel()[here], mean[there]) and not ours.own_prior.means[0, 0].any()
    assert not key or np.allclose(prior_covariance(ours)[here, here], matrix[there, there], atol=1e-3)


def test_smal_s_texture_coordinates_mirror_map_and_keypoints(smal, model):
    plain, table = imported(smal), toy_smal(model)
    vt, ft, order = plain.uv * [1, -1] + [0, 1], plain.uv_faces, np.random.default_rng(0).permutation(210)
    lines = [f"vt {u} {v}" for u, v in vt]
    lines += ["f {}/{} {}/{} {}/{}".format(*row) for row in np.dstack([order[table["f"]], ft]).reshape(-1, 6) + 1]
    (obj := smal.with_name("mine.OBJ")).write_text("\r\n".join(lines), "utf-8-sig")
    assert np.allclose(imported(smal, uv=obj).uv, plain.uv, atol=1e-6)
    smal.with_name("smal_template_w_tex_uv_001.pkl").write_bytes(python2({"vt": vt[:, ::-1], "ft": ft}))
    smal.with_name("symIdx.pkl").write_bytes(python2(plain.mirror.astype(np.int64)))
    smal.with_name("verts2kp.pkl").write_bytes(python2(np.eye(28, 210)))
    ours = imported(smal)
    assert np.allclose(ours.uv, 1 - plain.uv[:, ::-1], atol=1e-6) and np.array_equal(ours.mirror, plain.mirror)
    assert ours.keypoints == "smalst" and np.array_equal(keypoint_weights(ours, "smalst"), np.eye(28, 210))
    other = smal.with_name("other.pkl")
    for option, content, cause in [
        ("uv", {"vt": vt, "ft": ft % 50}, "not in the same order"),
        ("symmetry", np.arange(210)[::-1], "does not pair"),
        ("pose_prior", {"mean_pose": np.zeros(69)}, "33 or 35 joints"),
        ("shape_data", {"cluster_means": np.zeros((5, 41)), "cluster_cov": [np.eye(41)] * 5}, "shape"),
    ]:
        other.write_bytes(python2(content))
        with pytest.raises(GrevyError, match=rf"other\.pkl.*{cause}.*--{option.replace('_', '-')}"):
            imported(smal, **{option: other})


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("weights", np.zeros_like, "skin weights"),
        ("kintree_table", lambda tree: tree[:, ::-1], "joint tree is broken"),
        ("kintree_table", lambda tree: tree[:, :24], "24 joints"),
        ("f", lambda faces: faces + 1, "from 0 to 209"),
        ("v_template", np.zeros_like, "flat"),
        ("posedirs", lambda array: array[..., :9], "posedirs"),
    ],
)
def test_an_unsound_smal_is_refused_with_the_cause(tmp_path, model, key, change, cause):
    table = toy_smal(model)
    file = write_smal(tmp_path / "smal.pkl", table | {key: change(table[key])})
    with pytest.raises(GrevyError, match=rf"smal\.pkl.*{cause}"):
        run(ImportModel(file=file, out=tmp_path / "out.npz"))
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture(scope="module")
def aves(tmp_path_factory):
    table, lists = releases.toy_aves()
    folder = write_aves(tmp_path_factory.mktemp("aves"), table, lists)
    return table, lists, folder, imported(folder, read_aves)


def bone_factors(model, betas):
    def lengths(joints):
        return np.linalg.norm(joints[1:] - joints[list(model.parents[1:])], axis=1)

    return lengths(model.shaped(betas).joints) / lengths(model.joints)


@pytest.mark.parametrize(
    ("names", "tolerance"),
    [("shape_ beak_length tail_length", 1e-5), ("shape_ tail_spread", 1e-5), ("bone_ shape_ beak tail", 3e-3)],
)
def test_aves_moves_as_its_own_forward_model_does(aves, names, tolerance):
    table, lists, _, ours = aves
    rng, scale = np.random.default_rng(0), ours.length / np.ptp(table["V"][:, 1])
    betas = rng.standard_normal(len(ours.shape_names)) * [n.startswith(tuple(names.split())) for n in ours.shape_names]
    kappa, spread = 1 + betas[-3:-1] * [aves_shapes.BEAK, aves_shapes.TAIL], 1 + betas[-1] * aves_shapes.SPREAD
    pose = rng.normal(0, 0.2, (25, 3))
    due = aves_forward(table, lists, betas[:3] / np.sqrt(17), bone_factors(ours, betas), pose, kappa, spread)
    found = ours.posed(ours.shaped(betas), pose @ TURN.T).vertices - ours.joints[0]
    assert np.abs(found - scale * due @ TURN.T).max() < tolerance * ours.length


def test_aves_keeps_its_priors(aves):
    table, _, _, ours = aves
    mean = np.array(ours.species["bird"].kinds[0].betas_mean)
    assert np.allclose(bone_factors(ours, mean), table["bone_mean"], atol=1e-3)
    slopes = np.array([bone_factors(ours, unit) - 1 for unit in np.eye(len(mean))])
    assert np.allclose(slopes[:, 6], slopes[:, 22], atol=1e-4)
    assert np.allclose((slopes.T @ slopes)[np.ix_([1, 13], [1, 13])], table["bone_cov"][1:14:12, 1:14:12], atol=1e-4)
    turns = np.kron(np.eye(24), TURN)
    assert np.allclose(ours.own_prior.means[0, 1:].ravel(), turns @ table["pose_mean"], atol=1e-6)
    assert np.allclose(prior_covariance(ours)[3:, 3:], turns @ table["pose_cov"] @ turns.T, atol=6e-4)


def test_aves_is_a_bird_in_grevy_s_frame(aves, tmp_path):
    table, _, folder, ours = aves
    places = dict(zip(ours.landmark_names, ours.landmark_weights @ ours.template, strict=True))
    assert places["bill_tip"][0] > places["tail_tip"][0] and places["left_foot"][1] > 0 > places["right_foot"][1]
    assert np.isclose(ours.length, 0.25) and ours.coco_classes == ["bird"] and ours.pck_scale == 1
    assert np.allclose(ours.template[ours.mirror] * [1, -1, 1], ours.template, atol=1e-6)
    assert np.allclose(keypoint_weights(ours, "cub"), table["vert2kpt_cub"])
    assert ours.convention.flip == (1, 0, *range(2, 10), 12, 13, 10, 11, 14, 15, 17, 16)
    alone = imported(write_aves(tmp_path, table, zipped=True) / "models" / "aves.pt", read_aves, height=2.0)
    assert alone.shape_names == ours.shape_names[:-3] and np.array_equal(alone.mirror[:90], ours.mirror[:90])
    assert np.isclose(alone.template[:, 2].max(), 2)
    with pytest.raises(GrevyError, match="--family does not apply"):
        run(ImportModel(file=folder, out=tmp_path / "out.npz", family="cat"))
    (tmp_path / "models" / "bird_template.json").write_text(json.dumps({"V": table["V"].tolist()}))
    with pytest.raises(GrevyError, match=r"bird_template\.json"):
        imported(tmp_path, read_aves)


def test_the_template_of_aves_has_its_bones_and_scales_and_no_species(aves, tmp_path):
    table, lists, _, whole = aves
    ours = imported(file := releases.write_aves_template(tmp_path, table, lists), read_aves)
    assert ours.shape_names == whole.shape_names[3:] and len(ours.species["bird"].kinds) == 1
    rng, scale = np.random.default_rng(0), ours.length / np.ptp(table["V"][:, 1])
    betas, pose = rng.standard_normal(len(ours.shape_names)) * ([1] * 5 + [0]), rng.normal(0, 0.2, (25, 3))
    kappa = 1 + betas[-3:-1] * [aves_shapes.BEAK, aves_shapes.TAIL]
    due = aves_forward(table, lists, np.zeros(3), bone_factors(ours, betas), pose, kappa)
    found = ours.posed(ours.shaped(betas), pose @ TURN.T).vertices - ours.joints[0]
    assert np.abs(found - scale * due @ TURN.T).max() < 3e-3 * ours.length
    assert np.allclose(ours.own_prior.means, whole.own_prior.means)
    file.with_name("pose_bone_prior.pth").unlink()
    with pytest.raises(GrevyError, match=r"pose_bone_prior\.pth"):
        imported(file, read_aves)


def test_a_landmark_file_and_a_class_are_taken(smal, model):
    vertex = toy_smal(model)["v_template"][6 * model.joint_names.index("LEar") + 2]
    (file := smal.with_name("marks.csv")).write_text("leftEye, {}, {}, {}\nchin, Mouth\n".format(*vertex))
    ours = imported(smal, landmarks=file, coco_class="sheep", length=1.0)
    assert ours.convention.names == ("leftEye", "rightEye", "chin") and ours.coco_classes == ["sheep"]
    due = ours.template[6 * model.joint_names.index("LEar") + 2]
    assert np.allclose((keypoint_weights(ours, ours.keypoints) @ ours.template)[:2], [due, due * [1, -1, 1]], atol=2e-3)
    assert len(keypoint_weights(ours, "smal")) == 29


def test_the_command_writes_a_model_and_its_sheet_and_replaces_nothing_else(smal, tmp_path):
    options, sheet = ImportModel(file=smal, out=tmp_path / "out.npz"), tmp_path / "out.check.png"
    assert load_model(run(options)).pose_dirs.shape == (306, 210, 3)
    assert sheet.read_bytes().startswith(b"\x89PNG")
    sheet.write_bytes(b"mine")
    with pytest.raises(GrevyError, match="not a check sheet"):
        run(options)
    assert sheet.read_bytes() == b"mine"

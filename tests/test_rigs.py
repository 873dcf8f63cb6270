"""The importer's NumPy half, on rigs as plain data, and its checks of files."""

import json
from dataclasses import replace

import numpy as np
import pytest
from beast import BIPED, BIRD, FRAMES, LENGTH, beast, plain_rig
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_scenes.rigs import reader
from blender_scenes.rigs.data import Clip
from grevy.dataset.format import MANIFEST, MODEL
from grevy.errors import GrevyError
from grevy.geometry.mesh import is_closed
from grevy.model.checks import check_model
from grevy.model.keypoints import CONVENTIONS, conventions_of
from grevy.model.skinning import joint_transforms, skin
from grevy.model.storage import save_model
from importing.anatomy import find_anatomy
from importing.job import run
from importing.landmark_file import file_landmarks
from importing.mirror import mirror_map
from importing.options import ImportModel
from importing.rigs import axes, build, mesh
from importing.rigs.activities import activity_names
from importing.rigs.links import SLIP, link_up
from importing.rigs.painting import choose_layout
from importing.rigs.size import guess_class, settle_length
from importing.rigs.skeleton import joint_tree
from importing.unwrap import Layout

seeds = st.integers(0, 2**32 - 1)
NAMES = beast().names


def tree_of(rig):
    return joint_tree(rig, mirror_map(rig.vertices, rig.faces))[:2]


def nameless(rig):
    return replace(rig, bone_names=tuple(f"Bone.{k:03}" for k in range(len(rig.bone_names))))


def turned(rig, turn, clips_too=True):
    """In another frame. Without `clips_too`, only the rest pose lies so, and the clips stand it up again."""
    back = np.eye(4)
    back[:3, :3] = turn.T
    after = turn if clips_too else np.eye(3)
    clips = [Clip(name, after @ transforms @ back, vertices @ after.T) for name, transforms, vertices in rig.clips]
    return replace(rig, vertices=rig.vertices @ turn.T, heads=rig.heads @ turn.T, clips=clips)


@pytest.fixture
def model_of(monkeypatch, tmp_path):
    """All of the import but Blender and the unwrap."""
    layout = lambda rig: Layout(np.zeros((1, 2), np.float32), 0 * rig.faces, np.float32([[0, 0, 1, 1]]))  # noqa: E731
    monkeypatch.setattr(build.painting, "choose_layout", lambda rig: (layout(rig), ""))

    def model_of(rig, file="beast.glb", **options):
        def call(function, *_):
            return rig if function is reader.read else (np.ones((4, 4, 4)), [])

        path = tmp_path / file
        found = build.import_with(call, path, ImportModel(file=path, out=path, **{"subdivide": 0} | options))
        check_model(found.model)
        assert found.errors.max(initial=0) < 0.005
        return found.model

    return model_of


@settings(max_examples=12)
@given(seeds)
def test_any_sliding_of_bones_is_matched_by_rotations_alone(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([0, 0.002, 0.02], len(NAMES), p=[0.6, 0.2, 0.2])
    rig = plain_rig(rng.normal(size=(FRAMES, len(NAMES), 3)) * sizes[:, None])
    figure, motion = tree_of(rig)
    linkage = link_up(figure, motion)
    transforms = joint_transforms(np.broadcast_to(linkage.joints, linkage.poses.shape), linkage.parents, linkage.poses)
    posed = skin(figure.vertices, figure.weights[:, linkage.serves] * ~linkage.is_link, transforms)
    posed += linkage.translations[:, None]
    assert np.linalg.norm(posed[:-1] - rig.clips[0].vertices, axis=-1).max() < 0.005 * LENGTH
    np.testing.assert_allclose(linkage.poses[-1], 0, atol=1e-6)  # the rest pose
    images = linkage.joints * [1, -1, 1]
    assert np.linalg.norm(linkage.joints[:, None] - images, axis=-1).min(axis=1).max() < 5 * SLIP


@pytest.mark.parametrize("animated", [True, False])
def test_loose_bones_find_their_parents(animated):
    rig = plain_rig()
    loose = replace(rig, parents=(-1,) * len(NAMES), clips=rig.clips if animated else [])
    figure, motion = tree_of(loose)
    bones = {frozenset((figure.names[j], figure.names[p])) for j, p in enumerate(figure.parents) if p >= 0}
    assert bones == {frozenset((NAMES[j], NAMES[p])) for j, p in enumerate(rig.parents) if p >= 0}
    assert not link_up(figure, motion).is_link.any()


def test_a_pivot_moves_to_where_the_bone_really_turns():
    rig = plain_rig()
    heads = rig.heads + 0.02 * (np.array(NAMES) == "tailEnd")[:, None] * [1, 0, 1]
    figure, motion = tree_of(replace(rig, heads=heads))
    linkage = link_up(figure, motion)
    assert not linkage.is_link.any()
    np.testing.assert_allclose(
        linkage.joints[figure.names.index("tailEnd")], rig.heads[NAMES.index("tailEnd")], atol=0.002
    )


@pytest.mark.parametrize("rig", [plain_rig(), nameless(plain_rig())], ids=["named", "nameless"])
def test_axes_are_found_however_it_lies(rig):
    tipped = Rotation.from_rotvec([[0, 0, 0.7], [0, 0.3, 0], [0.2, -0.3, 2]])
    for turn in (*Rotation.create_group("O").as_matrix(), *tipped.as_matrix()):
        heading = axes.find_heading(turned(rig, turn), None, None)
        np.testing.assert_allclose([heading.forward, heading.up], turn.T[[0, 2]], atol=0.03)


@pytest.mark.parametrize("naming", [replace, nameless])
@pytest.mark.parametrize("tubes", [BIPED, BIRD], ids=["biped", "bird"])
def test_axes_of_animals_on_two_legs(tubes, naming):
    rig = naming(plain_rig(tubes=tubes))
    for turn in Rotation.from_euler(
        "zx", [[0, 0], [180, 0], [-90, 0], [-90, -90 * (tubes is BIPED)]], degrees=True
    ).as_matrix():
        heading = axes.find_heading(turned(rig, turn), None, None)
        np.testing.assert_allclose([heading.forward, heading.up], turn.T[[0, 2]], atol=0.03)


def test_an_upright_animal_is_sized_by_its_height(model_of):
    rig = plain_rig(tubes=BIPED)
    heights = [np.ptp(model_of(replace(rig, metres=metres)).template[:, 2]) for metres in (1, 10)]
    np.testing.assert_allclose(heights, [1.8, 1.5], rtol=0.01)


@pytest.mark.parametrize(("tail", "head"), [(0.8, 0.5), (1.5, 0), (-0.5, 0.5), (0, 1)])
def test_a_curled_tail_or_a_turned_head_leaves_the_legs_paired(model_of, tail, head):
    def bent(points):
        return points + np.outer(tail * (-points[:, 0] - 0.35).clip(0) + head * (points[:, 0] - 0.4).clip(0), [0, 1, 0])

    rig = plain_rig()
    model = model_of(replace(rig, vertices=bent(rig.vertices), heads=bent(rig.heads), clips=[]))
    places = dict(zip(model.landmark_names, model.landmark_weights @ model.template, strict=True))
    feet = [places[name][1] for name in ("frontLeftFoot", "frontRightFoot", "backLeftFoot", "backRightFoot")]
    np.testing.assert_allclose(feet, [0.1, -0.1, 0.1, -0.1], atol=0.002)
    assert places["noseTip"][0] > 0.7 and not model.symmetric


def test_given_axes_win():
    rig = plain_rig()
    for forward, up, due in (("-x", None, ([-1, 0, 0], [0, 0, 1])), ("y", "-z", ([0, 1, 0], [0, 0, -1]))):
        np.testing.assert_allclose(axes.find_heading(rig, forward, up)[:2], due, atol=1e-9)
    with pytest.raises(GrevyError, match="one axis"):
        axes.find_heading(rig, "x", "-x")


def test_clips_that_stand_up_a_lying_mesh_give_upright_poses(model_of):
    rig = turned(plain_rig(), Rotation.from_euler("x", np.pi / 2).as_matrix(), clips_too=False)
    (clip,) = rig.clips
    larger = replace(rig, clips=[Clip("Walk", 100 * clip.transforms, 100 * clip.vertices)])
    prior = model_of(larger).own_prior
    assert prior.activities == ("walk",) and np.abs(prior.means[:, 0]).max() < 0.15


def test_welding_undoes_splitting_doubling_and_turning_inside_out():
    rig = plain_rig()
    corners = np.vstack([rig.faces[:, ::-1], rig.faces[:3, ::-1], [[0, 0, 1]]]).ravel()
    faces = np.arange(len(corners)).reshape(-1, 3)
    soup = replace(rig, vertices=rig.vertices[corners], weights=rig.weights[corners], faces=faces, clips=[])
    whole, places = mesh.welded(replace(soup, uv=np.zeros((len(faces), 3, 2))))
    assert len(whole.vertices) == len(rig.vertices) and len(whole.faces) == len(rig.faces) and is_closed(whole.faces)
    np.testing.assert_array_equal(whole.vertices[whole.faces], soup.vertices[places])
    assert np.linalg.det(whole.vertices[whole.faces]).sum() > 0


def test_uvs_are_kept_only_if_each_texel_is_one_point():
    rig = plain_rig()
    fresh = choose_layout(rig)[0]
    own = fresh.uv[fresh.uv_faces] * [1, -1] + [0, 1]
    layout, note = choose_layout(replace(rig, uv=own))
    np.testing.assert_allclose(layout.uv[layout.uv_faces], fresh.uv[fresh.uv_faces], atol=1e-6)
    assert note == "Kept its UVs."
    for uv, fault in ((own[np.arange(len(own)) // 2], "overlap"), (3 * own, "tiled"), (own / 10, "too few texels")):
        assert fault in choose_layout(replace(rig, uv=uv))[1]


def test_parts_need_no_names():
    parts = [find_anatomy(tree_of(rig)[0]).joint_parts for rig in (plain_rig(), nameless(plain_rig()))]
    assert parts[0] == parts[1]
    by_name = dict(zip(tree_of(plain_rig())[0].names, parts[0], strict=True))
    assert [by_name[name] for name in ("chest", "neck", "head", "tailEnd", "arm.L", "foot.R")] == [
        *("torso", "neck", "head", "tail", "front_left_upper_leg", "back_right_lower_leg")
    ]


def test_a_smoothed_model_is_symmetric_and_its_shapes_stay_on_the_ground(model_of):
    rig = plain_rig()
    model = model_of(rig, subdivide=2)
    assert model.symmetric and model.closed
    assert model.texture is None and model.species["beast"].kinds[0].coat == "generic"  # it is plain white
    shift = model.template[0] - rig.vertices[0]
    np.testing.assert_allclose(model.template[: len(rig.vertices)], rig.vertices + shift, atol=1e-6)
    sizes = np.linalg.norm(model.shape_dirs, axis=-1).max(axis=1) / model.length
    assert len(sizes) == 13 and sizes.min() > 0.001 and sizes.max() < 0.08
    for betas in np.random.default_rng(0).uniform(-2, 2, (20, len(sizes))):
        rest = model.shaped(betas)
        assert np.abs(rest.vertices[model.contacts, 2].min(axis=1)).max() < 0.003 * model.length
    knee = model.joint_names.index("shin.L")
    ring = np.linalg.norm(model.template[: len(rig.vertices)] - model.joints[knee], axis=1).argsort()[:4]
    assert np.linalg.norm(rest.joints[knee] - rest.vertices[ring].mean(axis=0)) < 0.01


@pytest.mark.parametrize("kept", ["hips", "hips chest", "hips chest neck head tail tailEnd thigh shin foot"])
def test_other_body_plans(model_of, kept):
    rig = plain_rig()
    bones = np.array([name.split(".")[0] in kept.split() for name in NAMES])
    faces = rig.faces[(rig.weights[:, ~bones].sum(axis=1) == 0)[rig.faces].all(axis=1)]
    model = model_of(replace(rig, faces=faces, uv=rig.uv[: len(faces)]))
    assert len(model.joint_names) == bones.sum() and len(model.contacts) == 2 * ("foot" in kept)
    assert model.landmark_names and model.template[:, 2].min() == 0


def test_a_clip_in_which_it_falls_is_learned_only_on_request(model_of):
    rig = plain_rig()
    (walk,) = rig.clips
    roll = Rotation.from_euler("x", 1.4).as_matrix()
    rig = replace(
        rig, clips=[walk, walk, Clip("Rig|Rig|Knocked Out|Base Layer", roll @ walk.transforms, walk.vertices @ roll.T)]
    )
    assert activity_names(rig.clips) == ["walk", "walk_2", "knocked_out"]
    assert model_of(rig).own_prior.activities == ("walk", "walk_2")
    assert model_of(rig, clips=("Knocked_Out",)).own_prior.activities == ("knocked_out",)
    with pytest.raises(Exception, match="choose from: walk, walk_2, knocked_out"):
        model_of(rig, clips=("trot",))


def test_one_take_with_a_fall_at_its_end_keeps_its_other_frames(model_of):
    rig = plain_rig()
    (walk,) = rig.clips
    rolls = Rotation.from_euler("x", [[0]] * (FRAMES - 3) + [[0.6], [1.2], [1.5]]).as_matrix()
    take = Clip("Take 001", rolls[:, None] @ walk.transforms, walk.vertices @ rolls.swapaxes(1, 2))
    prior = model_of(replace(rig, clips=[take])).own_prior
    assert prior.activities == ("take_001",) and np.abs(prior.keys[:, :, 0]).max() < 0.3


def test_a_rig_too_heavy_for_all_its_blend_shapes_and_activities_still_imports(monkeypatch, tmp_path, capsys):
    rig = plain_rig()
    (walk,) = rig.clips
    swollen = walk._replace(vertices=walk.vertices * [1, 1.2, 1])
    monkeypatch.setattr("importing.rigs.correctives.MOST_NUMBERS", 1000)
    monkeypatch.setattr("importing.rigs.activities.MOST_NUMBERS", 2 * 2 * (3 * len(NAMES)) ** 2)
    rig, path = replace(rig, clips=[swollen] * 3), tmp_path / "a.glb"
    options = ImportModel(file=path, out=path, subdivide=0)
    model = build.import_with(lambda f, *_: rig if f is reader.read else (np.ones((4, 4, 4)), []), path, options).model
    assert model.pose_dirs is None and model.own_prior.activities == ("walk", "walk_2")
    assert "That is over 0.5%" in "".join(capsys.readouterr())


def test_size_and_class_from_the_name(model_of):
    download = model_of(plain_rig(), "grey_wolf/scene.gltf")
    assert download.name == "grey_wolf" and download.coco_classes == ["dog"]
    assert [guess_class(name) for name in ("FarmHorse", "red_fox-v2", "Catfish")] == ["horse", "dog", ""]
    lengths = [settle_length(*case)[0] for case in ((2.2, "horse"), (9, "horse"), (0.1, ""), (155, ""))]
    assert lengths == [2.2, 2.5, 0.1, 1.5]


LANDMARKS = "leftEye, 0.7, 0.05, 0.9\ntailStart, tail\nnoseTip, head, tip\nknee_L, shin.L\n"


@pytest.mark.parametrize(
    "text",
    [
        LANDMARKS,
        "\ufeff# mine\r\nName,Place\r\n\r\n" + LANDMARKS.replace("\n", ",,\r\n").replace("leftEye", '"LeftEye"'),
        LANDMARKS.replace(",", ";").replace("0.", "0,").replace("head", "HEAD"),
        LANDMARKS.replace(", ", "\t").replace("0.7", "0.7 m"),
    ],
)
def test_a_landmark_file(tmp_path, text):
    figure = tree_of(plain_rig())[0]
    (path := tmp_path / "marks.csv").write_bytes(text.encode())
    found = {name: mark.weights @ figure.vertices for name, mark in file_landmarks(path, figure).items()}
    assert list(found) == ["leftEye", "rightEye", "tailStart", "noseTip", "knee_L", "knee_R"]
    due = [(0.7, 0.05, 0.9), (0.7, -0.05, 0.9), (-0.36, 0, 0.68), (0.8, 0, 0.86), (-0.24, 0.1, 0.3), (-0.24, -0.1, 0.3)]
    np.testing.assert_allclose(list(found.values()), due, atol=0.012)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a, wing", "no bone 'wing'"),
        ("a, 1, 2, nan", "not a number"),
        ("a, 0, 0, 3", "outside the mesh"),
        ("a, 0.1, 0.2", "no place"),
        ("tailstart, hips", "used twice"),
    ],
)
def test_a_bad_landmark(tmp_path, line, cause):
    (path := tmp_path / "marks.csv").write_text(LANDMARKS + line)
    with pytest.raises(GrevyError, match=f"marks.csv, line 5: .*{cause}"):
        file_landmarks(path, tree_of(plain_rig())[0])


def test_only_whole_words_name_a_side_and_columns_cannot_be_swapped(tmp_path):
    (path := tmp_path / "marks.csv").write_text("cleft, head\nRâble, hips\nLEFT_PAW, hand.L", "utf-8")
    assert list(file_landmarks(path, tree_of(plain_rig())[0])) == ["cleft", "Râble", "LEFT_PAW", "RIGHT_PAW"]
    path.write_text("name,y,x,z\nback,0,0.1,0.7")
    with pytest.raises(GrevyError, match="in that order"):
        file_landmarks(path, tree_of(plain_rig())[0])


def test_standard_landmarks_bring_their_convention(model_of, tmp_path):
    bones = ["head", "head", "neck", "tail", "arm.L", "forearm.L", "hand.L", "thigh.L", "shin.L", "foot.L"]
    names = [name for name in CONVENTIONS["ap10k"].landmarks if "right" not in name.lower()]
    lines = [f"{name}, {bone}" for name, bone in zip(names, bones, strict=True)]
    (path := tmp_path / "marks.csv").write_text("\n".join(["leftEye, 0.7, 0.05, 0.9", *lines[1:]]))
    model = model_of(plain_rig(), landmarks=path)
    assert "ap10k" in conventions_of(model)
    assert model.convention.names[model.convention.flip[0]] == "rightEye"


SOUND = {
    "asset": {"version": "2.0"},
    "nodes": [{"name": "hip", "children": [1]}, {"name": "tail"}, {"mesh": 0, "skin": 0}],
    "skins": [{"joints": [0, 1]}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}}]}],
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"nodes": [{"name": "hip", "children": [1]}, {"children": [0]}]},
            "broken joint tree: 'hip' is its own ancestor",
        ),
        ({"nodes": [{"children": [2]}, {"children": [2]}, {}]}, "broken joint tree: node 2 has two parents"),
        ({"nodes": [{"children": [7]}, {}]}, "broken joint tree: .* child 7, which is missing"),
        ({"skins": [{"joints": [0, 9]}]}, "broken joint tree: .* joint 9, which is missing"),
        ({"skins": [], "nodes": [{"mesh": 0}]}, "has no armature"),
        ({"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}]}, "has no skin weights"),
        ({"buffers": [{"uri": "HTTPS://example.invalid/a.bin"}]}, "nothing is fetched"),
        ({"images": [{"uri": "%5C%5Cexample.invalid%5Ca.png"}]}, "nothing is fetched"),
        ({"buffers": [{"uri": "a%20b.bin"}]}, "needs the file a b.bin"),
        ({"accessors": [{"count": 10**9}]}, "the limit"),
        ({"nodes": 3}, "is damaged"),
    ],
)
def test_a_faulty_gltf_is_refused_before_blender_starts(tmp_path, monkeypatch, change, cause):
    monkeypatch.delattr(build, "blender")
    (path := tmp_path / "a.GLTF").write_text(json.dumps(SOUND | change))
    with pytest.raises(GrevyError, match=f"a.GLTF .*{cause}"):
        run(ImportModel(file=path, out=tmp_path / "a.npz"))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": 1, "height": 1}, "Give one of them"),
        ({"length": float("nan")}, "in metres"),
        ({"subdivide": 9}, "from 0 to 4"),
        ({"coco_class": "fox"}, "COCO has no animal"),
        ({}, "is there already, and is not a model"),
    ],
)
def test_bad_options_lose_nothing(tmp_path, options, cause):
    (path := tmp_path / "a.glb").write_text("mine")
    with pytest.raises(GrevyError, match=cause):
        run(ImportModel(file=path, out=path, **options))
    assert path.read_text() == "mine"


def test_a_datasets_model_is_not_replaced(model_of, tmp_path):
    save_model(model_of(plain_rig()), out := tmp_path / MODEL)
    for path in (tmp_path / MANIFEST, rig := tmp_path / "a.glb"):
        path.write_text("{}")
    with pytest.raises(GrevyError, match="a dataset's labels"):
        run(ImportModel(file=rig, out=out))

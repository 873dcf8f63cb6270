"""Learning a pose prior from fits, its file, and generating from it."""

import codecs
import dataclasses
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import generator
from generator.collision import collides, cut_patches
from generator.grounding import Grounder
from generator.posing import sample_pose
from generator.priors import clips, job
from generator.priors.commands import learn_prior as command
from generator.priors.examples import OTHER, examples
from generator.priors.fits import NETWORK_SUPPORT, Fits, read_fits
from grevy.errors import GrevyError
from grevy.images import read_image
from grevy.model.animal import Posed
from grevy.model.poses import pose_prior
from grevy.model.prior_file import encode_prior, load_prior, prior_fingerprint
from grevy.prediction.result import Prediction
from grevy.prediction.writer import writing_predictions
from pose_priors import Footing
from pose_priors.clip_files import load_clips, save_clips
from pose_priors.learning import Activity, Clip, Joints
from pose_priors.skeleton import mirrored

PAWING = {"LLeg1": -35, "LLeg2": -55, "LLeg3": 95}
"""Degrees about y: a raised foreleg, which no standing animal of the built-in prior has."""


@pytest.fixture(scope="module")
def rest(model):
    return Posed(model.template, model.joints)


def drawn(model, count, *activities, prior=None, source="prior"):
    rng, rest = np.random.default_rng(0), Posed(model.template, model.joints)
    return [sample_pose(model, rest, rng, source, activities, prior) for _ in range(count)]


def photographed(poses):
    """Before cameras at any angle."""
    poses = np.array(poses)
    poses[:, 0] = Rotation.from_quat(np.random.default_rng(1).normal(size=(len(poses), 4))).as_rotvec()
    return poses


def pawing(model, activity="stand"):
    prior = pose_prior(model)
    pose = prior.means[prior.labels.index(activity)].copy()
    for name, degrees in PAWING.items():
        pose[model.joint_names.index(name)] = [0, np.radians(degrees), 0]
    return pose


def write_fits(folder, model, poses, info=None, **keys):
    """With the writer that the commands use."""
    folder.mkdir()
    photo, K = np.zeros((16, 16, 3), np.uint8), np.array([[50.0, 0, 8], [0, 50, 8], [0, 0, 1]])
    with writing_predictions(folder / "predictions.json", **{"model": model.name} | (info or {})) as writer:
        for k, pose in enumerate(photographed(poses)):
            found = Prediction(model, photo, np.array([0, 0, 16, 16]), K, pose, np.array([0, 0, 9]), 0 * model.template)
            writer.add(found, k, k, f"{k}.jpg", **{name: values[k] for name, values in keys.items()})
    return folder


def learn(*args):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "DRAWS", 2)
        command("grevy learn-prior", list(map(str, args)))


@pytest.fixture(scope="module")
def learned(tmp_path_factory, model):
    """From five pawing animals and a failed fit of a galloping one, with nothing of the model's own prior."""
    folder = tmp_path_factory.mktemp("learned")
    poses = [pawing(model)] * 5 + [drawn(model, 1, "gallop")[0].pose]
    fits = write_fits(folder / "fits", model, poses, failed=[False] * 5 + [True], support=[[0.9] * 35] * 6)
    learn(fits, "--out", folder / "new" / "prior.npz", "--share", 1)
    return folder / "new" / "prior.npz"


def test_the_ground_is_found_whatever_the_camera(model):
    stances, base = drawn(model, 60), pose_prior(model)
    poses = np.array([stance.pose for stance in stances])
    found = examples(Grounder.of(model, base), photographed(poses), np.ones((60, 35)), np.random.default_rng(0))
    tilts = np.degrees(np.abs([one.pose[0] for one in found] - poses[:, 0])).max(axis=1)
    assert np.percentile(tilts, 90) < 2.5
    assert np.mean([one.activity == stance.activity for one, stance in zip(found, stances, strict=True)]) > 0.8
    grazing = [one.footing.parts for one, stance in zip(found, stances, strict=True) if stance.activity == "graze"]
    assert set(grazing) == {("head",)}


def test_a_footing_that_the_base_lacks_is_kept(model):
    grounder, rng = Grounder.of(model, pose_prior(model)), np.random.default_rng(0)
    (one,) = examples(grounder, photographed([pawing(model, "graze")]), np.ones((1, 35)), rng)
    assert (one.footing, one.activity) == (Footing((False, True, True, True), ("head",)), OTHER)


def test_draws_do_as_the_fits_did_on_either_side_and_are_sound(model, rest, learned):
    prior, patches, raised = pose_prior(model, learned), cut_patches(model), []
    assert all(prior.fitted) and "gallop" not in prior.activities
    for stance in drawn(model, 30, prior=prior) + drawn(model, 10, prior=prior, source="key"):
        vertices = model.posed(rest, stance.pose, stance.translation).vertices
        heights = vertices[model.contacts, 2].min(axis=1)
        assert abs(vertices[:, 2].min()) < 1e-4 and np.sort(heights)[2] < 0.014 and heights.max() > 0.15
        assert not collides(patches, vertices)
        raised.append(heights.argmax())
    assert set(raised) == {0, 1}
    poses = prior.keys[:, 0]
    np.testing.assert_allclose(prior.log_density(mirrored(poses, model.joint_mirror)), prior.log_density(poses), 1e-3)
    assert read_image(learned.with_name("prior.draws.png")).std() > 10


def test_joints_without_support_keep_their_variety(model):
    base, stances = pose_prior(model), drawn(model, 60, "stand")
    loose = [k for k, name in enumerate(model.joint_names) if "Ear" in name or "Tail" in name]
    pose = base.means[base.labels.index("stand")].copy()
    pose[loose] = np.mean([stance.pose[loose] for stance in stances], axis=0)
    spreads = []
    for trust in (0.0, 1.0):
        support = np.ones((4, 35))
        support[:, loose] = trust
        activities, _ = clips.learn_clips(model, base, Fits(np.array([pose] * 4), support))
        keys = np.concatenate([clip.poses for one in activities.values() for clip in one.clips])
        spreads.append(np.linalg.norm(keys[:, loose].std(axis=0)))
    natural = np.linalg.norm(np.std([stance.pose[loose] for stance in stances], axis=0))
    assert spreads[0] > 0.7 * natural > 1.4 * spreads[1]


def test_many_fits_are_sampled_into_few_clips(model, monkeypatch):
    monkeypatch.setattr(clips, "MOST_FITS", 40)
    monkeypatch.setattr(clips, "_CLIPS", 2)
    poses = np.repeat([pawing(model), drawn(model, 1, "graze")[0].pose], 25_000, axis=0)
    activities, unsound = clips.learn_clips(model, pose_prior(model), Fits(poses, np.ones((50_000, 35))))
    assert sum(one.share for one in activities.values()) + unsound == 40 and 12 < activities["graze"].share < 28
    assert sum(len(one.clips) for one in activities.values()) <= 5


def test_the_fits_get_their_share_beside_the_models_own(model, tmp_path):
    learn(write_fits(tmp_path / "fits", model, [pawing(model)]), "--out", tmp_path / "p.npz", "--share", 0.25)
    base, mixed = pose_prior(model), pose_prior(model, tmp_path / "p.npz")
    np.testing.assert_allclose(mixed.weights, [*0.75 * base.weights, 0.125, 0.125], 1e-6)
    np.testing.assert_allclose(mixed.factors[:-2], base.factors, atol=1e-7)


def test_fits_are_read_once_from_folders_and_files(model, tmp_path):
    folder = write_fits(tmp_path / "fits", model, [pawing(model)] * 2)
    (tmp_path / "bom.json").write_bytes(codecs.BOM_UTF8 + (folder / "predictions.json").read_bytes())
    fits = read_fits([folder, folder / "predictions.json", tmp_path / "bom.json"], model)
    np.testing.assert_allclose(fits.poses[:, 1:], [pawing(model)[1:]] * 4, atol=1e-6)
    assert (fits.support == NETWORK_SUPPORT).all()


def test_a_deleted_subjects_poses_are_left_out(model, tmp_path):
    poses = [pawing(model, "graze"), pawing(model), pawing(model, "graze")]
    folder = write_fits(tmp_path / "subjects", model, poses, subject=["bad.h5", "good.h5", "bad.h5"])
    assert len(read_fits([folder], model).poses) == 3  # a copy of the file alone says nothing of the subjects
    for name in ("subjects.json", "good.h5"):
        (folder / name).touch()
    for given_path in (folder, folder / "predictions.json"):
        fits = read_fits([given_path], model)
        np.testing.assert_allclose(fits.poses[:, 1:], [poses[1][1:]], atol=1e-6)
        assert (fits.flagged, fits.deleted) == (0, 2)
    (folder / "good.h5").unlink()
    with pytest.raises(GrevyError, match="3 are of deleted subjects"):
        read_fits([folder], model)


def test_a_photo_whose_name_is_not_utf8_does_not_spoil_the_fits(model, tmp_path):
    folder = write_fits(tmp_path / "fits", model, [pawing(model)], files=[["z\udce8bre.glb"]])
    assert len(read_fits([folder], model).poses) == 1


def test_bad_fits_and_options_are_explained_and_nothing_is_written(model, tmp_path, learned):
    pose, out = [pawing(model)], tmp_path / "p.npz"
    crossed = pose[0].copy()
    crossed[[7, 11, 17, 21], 0] = [-1, 1, -1, 1]
    (tmp_path / "coco.json").write_text(json.dumps({"info": {}, "annotations": []}))
    good = write_fits(tmp_path / "good", model, pose)
    for args, message in (
        ([write_fits(tmp_path / "a", model, pose, {"model": "fox"})], "'fox'.*'equid'"),
        ([write_fits(tmp_path / "b", model, pose, {"joint_names": ["root"]})], "skeleton"),
        ([write_fits(tmp_path / "c", model, pose, failed=[True])], "no good fit.*1 are flagged"),
        ([write_fits(tmp_path / "d", model, pose, support=[[1]])], "annotation 0 does not have the 35 joints"),
        ([write_fits(tmp_path / "e", model, [crossed], support=[[1] * 35])], "passing through itself"),
        ([write_fits(tmp_path / "f", model, pose, {"format_version": 2})], "newer Grevy"),
        ([write_fits(tmp_path / "g", model, pose, support=[[np.nan] * 35])], "does not hold Grevy's fits"),
        ([write_fits(tmp_path / "h", model, [pose[0] * np.nan])], "does not hold Grevy's fits"),
        ([good, tmp_path / "coco.json"], "coco.json does not hold Grevy's fits"),
        ([tmp_path], "Cannot read .*predictions.json"),
        ([], "no good fit"),
        ([good, "--share", "nan"], "--share"),
        ([good, "--share", 0], "--share"),
    ):
        with pytest.raises(GrevyError, match=message):
            learn(*args, "--out", out)
    assert not list(tmp_path.glob("p.*"))
    before = learned.read_bytes()
    with pytest.raises(GrevyError, match="is there already"):
        learn(good, "--out", learned)
    assert learned.read_bytes() == before
    with pytest.raises(GrevyError, match="is a folder"):
        learn(good, "--out", tmp_path)


def test_a_prior_survives_its_file(model, learned, tmp_path):
    prior = load_prior(learned, model)
    (tmp_path / "again").write_bytes(encode_prior(prior, model))
    again = load_prior(tmp_path / "again", model)
    np.testing.assert_equal(dataclasses.asdict(again), dataclasses.asdict(prior))
    assert prior_fingerprint(again, model) == prior_fingerprint(prior, model)
    assert prior_fingerprint(dataclasses.replace(prior, means=-prior.means), model) != prior_fingerprint(prior, model)
    with pytest.raises(GrevyError, match=r"'equid'.*'okapi'"):
        load_prior(learned, dataclasses.replace(model, name="okapi", joint_names=(*model.joint_names[:-1], "horn")))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("means", lambda a: a * np.nan, "not finite"),
        ("means", lambda a: a.astype(object), "not a readable"),
        ("keys", lambda a: a[:, :0], "empty"),
        ("give", lambda a: a[..., :2], "shape"),
        ("weights", lambda a: 2 * a, "sum to one"),
        ("factors", lambda a: a.transpose(0, 2, 1), "triangular"),
        ("lower", lambda a: a + 9, "limit"),
        ("header", lambda a: a.tobytes().replace(b'version":1', b'version":2'), "newer Grevy"),
        ("header", lambda a: a.tobytes().replace(b'"parts":[]', b'"parts":["wing"]'), "parts that the model lacks"),
    ],
)
def test_a_spoiled_prior_is_refused(model, learned, tmp_path, name, spoil, message):
    with np.load(learned) as file:
        np.savez(tmp_path / "bad.npz", **dict(file) | {name: spoil(file[name])})
    with pytest.raises(GrevyError, match=rf"bad\.npz.*{message}"):
        pose_prior(model, tmp_path / "bad.npz")


@settings(max_examples=30)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_file_gives_a_message_or_the_same_prior(model, learned, place, cut):
    content = bytearray(learned.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0xFF
    (damaged := learned.with_name("damaged")).write_bytes(content[:at] if cut else content)
    try:
        assert prior_fingerprint(load_prior(damaged, model), model) == prior_fingerprint(
            pose_prior(model, learned), model
        )
    except GrevyError as error:
        assert "damaged" in str(error)


def test_other_files_are_no_prior(model, tmp_path):
    np.savez(content := io.BytesIO(), header=np.frombuffer(b'{"format_version":1}', np.uint8))
    (tmp_path / "model.npz").write_bytes(content.getvalue())
    for path in (tmp_path / "model.npz", tmp_path / "absent.npz", tmp_path):
        with pytest.raises(GrevyError, match="grevy learn-prior"):
            pose_prior(model, path)


def test_clips_survive_their_file_in_any_order_of_joints(tmp_path):
    poses = np.random.default_rng(0).uniform(-3, 3, (2, 5, 2, 3))
    own = [
        Clip(poses[0], Footing((True, False), ("head", "tail")), 2),
        Clip(poses[1], Footing((False, False), (), 0.1)),
    ]
    save_clips(tmp_path / "clips.npz", {"hop": Activity(9, own)}, ("a", "b"))
    share, loaded = load_clips(tmp_path / "clips.npz", ("b", "c", "a"))["hop"]
    assert share == 3 and [clip[1:] for clip in loaded] == [clip[1:] for clip in own]
    np.testing.assert_allclose([clip.poses for clip in loaded], np.insert(poses[:, :, ::-1], 1, 0, axis=2), atol=0.002)


def test_a_prior_tells_which_joints_move_together(model):
    groups = dict(zip(model.joint_names, Joints.of(pose_prior(model)).groups, strict=True))
    assert len(set(groups.values())) == 4
    assert groups["LFoot"] == groups["pelvis"] != groups["Tail7"] == groups["Tail1"] != groups["LEar"] == groups["REar"]


def test_a_dataset_uses_records_and_keeps_its_prior(model, learned, tmp_path):
    prior, file = pose_prior(model, learned), shutil.copy(learned, tmp_path / "mine.npz")
    options = {"out": tmp_path / "set", "subjects": 1, "per_subject": 4, "size": 64, "texture_size": 256, "workers": 1}
    options |= {"renderer": "raster", "backgrounds": "builtin", "quiet": True, "activities": prior.activities[:1]}
    with pytest.raises(GrevyError, match="--activities cannot be 'lie'"):
        generator.generate(**options | {"activities": ["lie"]}, pose_prior=file)
    dataset = generator.generate(**options, pose_prior=file)
    carpi = [model.joint_names.index(name) for name in ("LLeg3", "RLeg3")]
    for sample in dataset:
        assert sample["activity"] == prior.activities[0] and np.degrees(sample["pose"][carpi, 1].max()) > 80
    assert dataset.manifest.sources["pose_prior"] == prior_fingerprint(prior, model)

    assert len(generator.generate(**options, pose_prior=tmp_path / "set" / "pose_prior.npz")) == 4
    file.write_bytes(encode_prior(dataclasses.replace(prior, means=0.9 * prior.means), model))
    for other in (file, None):
        with pytest.raises(GrevyError, match=r"another pose prior \(mine\.npz\)"):
            generator.generate(**options, pose_prior=other)
    assert dataset.manifest.sources["pose_prior"] == prior_fingerprint(
        load_prior(tmp_path / "set/pose_prior.npz", model), model
    )


@pytest.mark.full
def test_the_command_needs_no_torch(model, run, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    write_fits(tmp_path / "fits", model, [pawing(model)])
    done = run("grevy", "learn-prior", "fits", "--out", "p.npz", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 0 and "p.draws.png" in done.stdout and (tmp_path / "p.npz").exists(), done.stderr

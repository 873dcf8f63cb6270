"""The viewer without a server: summaries, outliers, selections, `grevy info` and contact sheets."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from viewing import add_companions, altering, copy_of, indexed

import grevy
from grevy.dataset.format import Span
from grevy.dataset.summary import FAULTS, MEASURES, Layout
from grevy.geometry.camera import Camera, direction
from grevy.sheet import TILE
from grevy.viewer.commands import has_desktop
from grevy.viewer.distributions import bin_edges, facets
from grevy.viewer.outliers import THRESHOLD, Outliers
from grevy.viewer.selection import Selection, parse_selection, select
from grevy.viewer.table import Table

LAYOUT = Layout("toy", [64, 64], ["root", "neck", "tail"], ["height"], ["nose"], [0], [])


def summary(rng, count):
    """Of `count` ordinary samples."""
    activity = rng.choice([b"walk", b"graze"], count)
    return {name: rng.uniform(100, 200, count).astype(np.float32) for name in MEASURES} | {
        "azimuth": rng.uniform(-180, 180, count).astype(np.float32),
        "activity": activity,
        "pose_source": rng.choice([b"prior", b"key"], count),
        "betas": rng.uniform(-0.5, 0.5, (count, 1)).astype(np.float32),
        "angles": (rng.uniform(0, 20, (count, 2)) + [70, 0] * (activity == b"graze")[:, None]).astype(np.float16),
        "seen": np.ones((count, 1), bool),
        "faults": np.zeros((count, len(FAULTS)), bool),
    }


def toy(spans=(Span(0, 0, 200), Span(0, 300, 400), Span(12, 0, 200)), unread=()):  # noqa: B008
    summaries = {s: summary(np.random.default_rng(s), s.size) for s in spans if s not in unread}
    return Table(list(spans), summaries, {}, LAYOUT)


def test_measures_match_the_samples(small):
    table = indexed(small.root).table
    for row, sample in enumerate(grevy.open_dataset(small.root)):
        assert (table.subject[row], table.index[row]) == (sample["subject"], sample["index"])
        assert table.columns["size"][row] == max(np.ptp(np.argwhere(sample["silhouette"]), axis=0)) + 1
        assert table.columns["focal"][row] == sample["K"][0, 0]
        assert table.columns["keypoints"][row] == sample["keypoints"][:, 2].sum()
        assert table.word("activity", row) == sample["activity"]


@pytest.mark.parametrize(("azimuth", "heading"), [(0, 0), (90, 0), (20, 140), (-100, 130)])
def test_angles_count_from_the_animals_nose_towards_its_left(small, tmp_path, azimuth, heading):
    root, shards = copy_of(small.root, tmp_path / "set")
    camera = Camera.looking_at(np.zeros(3), np.radians(azimuth + heading), np.radians(12), 9, 4000, 640)
    with altering(shards[0]) as file:
        file["images/R"][0] = camera.R
        file["images/light_direction"][0] = direction(np.radians(azimuth + heading - 50), np.radians(33))
        file["animals/pose"][0, 0] = (
            Rotation.from_matrix(camera.R) * Rotation.from_euler("z", heading, True)
        ).as_rotvec()
        file["animals/keypoints_3d"][0] = camera.t
    columns = indexed(root).table.columns
    found = [columns[name][0] for name in ("azimuth", "elevation", "distance", "sun_side", "sun_elevation")]
    np.testing.assert_allclose(found, [azimuth, 12, 9, 50, 33], atol=1e-3)


def test_several_animals_are_summarised_by_the_first(small, tmp_path):
    root, _ = copy_of(small.root, tmp_path / "set")
    add_companions(root)
    np.testing.assert_array_equal(*(indexed(path).table.columns["distance"] for path in (root, small.root)))


def test_outliers_come_first_and_say_why():
    table = toy()
    walker = int(np.flatnonzero(table.columns["activity"] == b"walk")[5])
    table.columns["angles"][walker, 0] = 80  # ordinary for a grazing animal
    table.columns["focal"][470] = 90_000
    table.columns["betas"][333] = -4
    table.columns["faults"][444, 2] = True
    outliers = Outliers(table)
    assert set(np.flatnonzero(outliers.scores >= THRESHOLD)) == {walker, 333, 444, 470}
    assert select(table, Selection(order="outliers"))[:2].tolist() == [444, 470]
    assert outliers.reasons(444) == ["The animal touches the image's edge, yet is not marked as truncated"]
    assert outliers.reasons(470)[0].startswith("Focal length 90,000 px, usually 10")
    assert outliers.reasons(walker)[0].startswith("neck bent 80°") and outliers.reasons(walker)[0].endswith("for walk")
    assert outliers.reasons(333)[0].endswith("for subject 12")
    assert outliers.reasons(499) == [] and len(outliers.reasons(499, at_least_one=True)) == 1


def test_few_samples_are_ranked_but_not_called_outliers():
    few, many = toy([Span(0, 0, 6)]), toy()
    few.columns["focal"][4] = 900
    many.columns["activity"][7], many.columns["angles"][7, 1] = b"lie", 150
    for table, odd in ((few, 4), (many, 7)):
        assert select(table, Selection(order="outliers"))[0] == odd
        assert not len(select(table, Selection(only_outliers=True)))


@given(
    st.sets(st.sampled_from(["0", "12", "7"])),
    st.tuples(st.integers(-180, 180), st.integers(-180, 180)),
    st.integers(90, 210),
    st.sampled_from(["size", "-size", "-focal"]),
)
def test_selection_is_a_plain_filter_and_sort(subjects, turn, least, order):
    table = toy()
    pairs = [("azimuth", "{}..{}".format(*turn)), ("size", f"{least}.."), ("sort", order)]
    selection = parse_selection(pairs + [("subject", subject) for subject in subjects])
    columns = {name: values.tolist() for name, values in table.columns.items()}
    expected = [
        row
        for row in range(len(table))
        if (not subjects or str(table.subject[row]) in subjects)
        and (columns["azimuth"][row] - turn[0]) % 360 <= (turn[1] - turn[0] + 360 * (turn[1] < turn[0]))
        and columns["size"][row] >= least
    ]
    expected.sort(key=columns[order.lstrip("-")].__getitem__, reverse=order.startswith("-"))
    assert select(table, selection).tolist() == expected
    assert sum(facets(table, selection)["measures"]["focal"]["counts"]) == len(expected)


@given(st.sampled_from(sorted(set(MEASURES) - {"azimuth"})), st.lists(st.floats(-1e6, 1e6, width=32), min_size=1))
def test_bins_are_few_and_hold_every_value(name, values):
    values = np.array(values, np.float32)
    edges = bin_edges(name, values)
    assert len(edges) <= 28 and np.histogram(values, edges)[0].sum() == len(values)


def test_shuffled_order_survives_growth():
    def keys(table):
        rows = select(table, Selection(order="shuffled"))
        return list(zip(table.subject[rows].tolist(), table.index[rows].tolist(), strict=True))

    before, after = keys(toy([Span(0, 0, 200), Span(12, 0, 200)])), keys(toy())
    assert [key for key in after if key[1] < 300] == before != sorted(before)


def test_unread_shards_are_listed_but_pass_no_range():
    table = toy(unread=[Span(0, 300, 400)])
    assert len(select(table, Selection())) == 500 and table.find(0, 310) == 210 and table.find(0, 250) is None
    assert len(select(table, parse_selection([("size", "0..")]))) == 400
    assert select(table, Selection(order="size"))[-100:].tolist() == list(range(200, 300))


def test_index_follows_new_damaged_and_rebuilt_shards(small, tmp_path):
    root, shards = copy_of(small.root, tmp_path / "set")
    for shard in shards:
        shard.rename(tmp_path / shard.name)
    index = indexed(root)
    assert len(index.table) == 0 and not index.problems
    for shard in shards:
        shutil.copy(tmp_path / shard.name, shard)
    shards[0].write_bytes(shards[0].read_bytes()[:5000])
    index.update()
    assert len(index.table) == 18 - index.listed[0].size
    assert [shards[0].name in problem for problem in index.problems] == [True]
    (tmp_path / shards[0].name).replace(shards[0])
    index.update()
    assert len(index.table) == 18 and index.table.complete and not index.problems


def test_info_prints_json_and_text(small, tmp_path, run):
    root, shards = copy_of(small.root, tmp_path / "set\x1b[2J")
    samples = list(grevy.open_dataset(root, keys=["keypoints", "K"]))
    facts = json.loads(run("grevy", "info", root, "--json").stdout)
    assert (facts["samples"], facts["subjects"], facts["settings"]["renderer"]) == (18, 3, "raster")
    seen = np.mean([sample["keypoints"][:, 2] for sample in samples], axis=0)
    np.testing.assert_allclose(list(facts["statistics"]["keypoint_visibility"].values()), seen, atol=1e-4)
    median = np.median([sample["K"][0, 0] for sample in samples])
    assert facts["statistics"]["measures"]["focal"]["spread"]["median"] == pytest.approx(median)

    shards[-1].write_bytes(b"")
    result = run("grevy", "info", root)
    assert " of 18 planned" in result.stdout and "\x1b" not in result.stdout and shards[-1].name in result.stderr


def test_sheet_shows_the_selection(small, tmp_path, run):
    arguments = ["--where", "subject=000001", "--where", "size=1..", "--sort=-size", "--count", 2, "--no-labels"]
    result = run("grevy", "view", small.root, "--sheet", "out.png", *arguments)
    assert result.returncode == 0, result.stderr
    sheet = np.asarray(Image.open(tmp_path / "out.png"), float)
    largest = max((s for s in grevy.open_dataset(small.root) if s["subject"] == 1), key=lambda s: s["box"][2:].max())
    expected = np.asarray(Image.fromarray(largest["image"]).resize((TILE, TILE), Image.Resampling.BOX))
    assert sheet.shape == (TILE, 2 * TILE, 3) and np.abs(sheet[:250, :TILE] - expected[:250]).mean() < 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no such folder"),
        (["~no-such-user"], "no such folder"),
        (["{}/dataset.json"], "not a readable Grevy shard"),
        (["{}", "--port", "70000"], "--port cannot be"),
        (["{}", "--where", "colour=red"], "no filter 'colour'"),
        (["{}", "--where", "size=big"], "Give a range"),
        (["{}", "--sheet", "a.png", "--where", "subject=9"], "none has subject=9. They have: 0, 1, 2"),
        (["{}", "--sheet", "a.png", "--where", "size=..2"], r"none has size from -inf to 2. They have size=\d+\.\.\d+"),
        (["{}", "--sheet", "a.png", "--where", "subject=0", "--where", "split=val"], "none passes the filters"),
        (["{}", "--where", "activity", "walk"], "activity has no value"),
        (["{}", "--sheet", "nowhere/a.png"], "Cannot write"),
    ],
)
def test_bad_input_is_explained(small, tmp_path, monkeypatch, arguments, message):
    from grevy.viewer.commands import view

    monkeypatch.chdir(tmp_path)
    with pytest.raises(grevy.GrevyError, match=message):
        view("grevy view", [argument.format(small.root) for argument in arguments])


def test_a_browser_opens_only_on_a_local_desktop():
    assert has_desktop({"DISPLAY": ":0"}, "linux") and has_desktop({}, "darwin")
    assert not has_desktop({}, "linux") and not has_desktop({"DISPLAY": ":10", "SSH_CONNECTION": "x"}, "linux")

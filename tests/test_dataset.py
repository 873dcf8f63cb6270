"""Reading and verifying datasets."""

import io
import json
import multiprocessing
import pickle
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import grevy
from grevy import GrevyError
from grevy.dataset.format import Span, missing_spans
from grevy.dataset.sealed import writing


@pytest.fixture
def copy(small, tmp_path):
    return grevy.open_dataset(shutil.copytree(small.root, tmp_path / "moved here"))


def assert_same(one, other):
    assert one.keys() == other.keys()
    for key in one:
        np.testing.assert_array_equal(one[key], other[key], key)


def test_a_sample_has_the_documented_arrays(small):
    sample, count = small[np.int64(7)], len(small.model.template)
    expected = {
        "image": ((640, 640, 3), np.uint8),
        "silhouette": ((640, 640), bool),
        "uv_flow": ((256, 256, 2), np.float32),
        "uv_visible": ((256, 256), bool),
        "texture": ((256, 256, 3), np.uint8),
        "keypoints": ((28, 3), np.float32),
        "keypoints_3d": ((28, 3), np.float32),
        "pose": ((35, 3), np.float32),
        "betas": ((20,), np.float32),
        "offsets": ((count, 3), np.float32),
        "K": ((3, 3), np.float32),
    }
    assert {key: (sample[key].shape, sample[key].dtype) for key in expected} == expected
    assert (sample["subject"], sample["index"]) == (1, 1)
    assert sum(span.path(small.root).stat().st_size for span in small.spans) / len(small) < 250_000


def test_it_is_a_sequence(small):
    assert len(small) == len(list(small)) == 18
    assert_same(small[-1], small[17])
    assert [sample["index"] for sample in small[4:8]] == [4, 5, 0, 1]
    with pytest.raises(IndexError, match="18 samples"):
        small[18]
    before = small[0]
    for value in small[0].values():
        if isinstance(value, np.ndarray):
            value[...] = 0
    assert_same(small[0], before)


def test_splits_keys_and_single_shards(small):
    sides = {side: grevy.open_dataset(small.root, split=side, keys=["subject"]) for side in ("train", "val")}
    assert {side: {s["subject"] for s in samples} for side, samples in sides.items()} == {"train": {0, 2}, "val": {1}}
    assert list(sides["val"][0]) == ["subject"]
    last = grevy.open_dataset(small.spans[-1].path(small.root))
    assert len(last) == small.spans[-1].size
    assert_same(last[-1], small[-1])
    for wrong in ({"split": "test"}, {"extras": ["deep"]}, {"convention": "coco"}):
        with pytest.raises(GrevyError, match="Choose"):
            grevy.open_dataset(small.root, **wrong)


def test_plain_h5py_reads_a_shard(small):
    with h5py.File(small.spans[0].path(small.root)) as file:
        assert list(file.attrs["keypoint_names"]) == list(small.keypoint_names)
        assert all(column.attrs["description"] for table in file.values() for column in table.values())
        image = np.asarray(Image.open(io.BytesIO(file["images/image"][1].tobytes())))
        flow = file["animals/uv_flow"]
        np.testing.assert_array_equal(np.moveaxis(flow[1], 0, -1) * flow.attrs["scale_factor"], small[1]["uv_flow"])
    assert np.abs(image.astype(int) - small[1]["image"]).mean() < 1


def _total(dataset, results):
    results.put(sum(int(sample["image"].sum()) for sample in dataset))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_an_open_dataset_crosses_into_other_processes(small, method):
    expected = sum(int(sample["image"].sum()) for sample in small)
    context = multiprocessing.get_context(method)
    results = context.Queue()
    readers = [context.Process(target=_total, args=(small, results)) for _ in range(2)]
    for reader in readers:
        reader.start()
    assert [results.get(timeout=120) for _ in readers] == [expected] * 2
    assert len(pickle.dumps(small)) < 10_000


def test_a_dataset_needs_nothing_else_and_names_no_path(small, copy):
    assert_same(copy[5], small[5])
    assert grevy.verify(copy.root).problems == []
    assert str(small.root.parent) not in (copy.root / "dataset.json").read_text()


@pytest.mark.parametrize("where", [0.3, 0.6, 0.9])
def test_a_flipped_bit_is_found_and_never_read_as_data(small, copy, where):
    path = copy.spans[0].path(copy.root)
    content = bytearray(path.read_bytes())
    content[int(len(content) * where)] ^= 4
    path.write_bytes(content)
    assert [path.name in problem and "checksum" in problem for problem in grevy.verify(copy.root).problems] == [True]
    for i in range(copy.spans[0].size):
        try:
            assert_same(copy[i], small[i])
        except GrevyError as error:
            assert path.name in str(error)


@pytest.mark.parametrize(
    ("column", "change", "fault"),
    [
        ("keypoints", lambda x: x + np.array([0.02, 0, 0]), "2D keypoints"),
        ("keypoints_3d", lambda x: x + 0.001, "3D keypoints"),
        ("keypoints", lambda x: np.abs(x - np.array([0, 0, 1])), "visibility"),
        ("uv_visible", lambda x: 0 * x, "marked as hidden"),
        ("texture_id", lambda x: 7, "no such texture"),
        ("box", lambda x: x + 1, "box"),
        ("translation", lambda x: x + 0.005, "Silhouette: "),
        ("silhouette", lambda x: np.roll(x, 1, axis=1), "silhouette disagrees"),
        ("uv_flow", lambda x: x + 1, "uv-flow"),
    ],
)
def test_verify_finds_labels_that_disagree_under_a_good_checksum(copy, column, change, fault):
    path = copy.spans[0].path(copy.root)
    with h5py.File(io.BytesIO(path.read_bytes())) as old:
        path.unlink()
        with writing(path) as new:
            new.attrs.update(old.attrs)
            for table in old:
                old.copy(table, new)
            new["animals"][column][1] = change(old["animals"][column][1])
    problems = grevy.verify(copy.root).problems
    assert any(fault in problem for problem in problems) and all("sample 1:" in problem for problem in problems)


def test_verify_command(run, small, copy):
    assert "is sound: 18 samples" in run("grevy", "verify", small.root).stdout
    cut, gone = (span.path(copy.root) for span in copy.spans[:2])
    cut.write_bytes(cut.read_bytes()[:50_000])
    gone.unlink()
    (copy.root / "subjects" / "000002.h5").unlink()
    result = run("grevy", "verify", copy.root)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert all(word in result.stderr for word in (cut.name, "lacks", "000002.h5", "3 problems"))


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', json.dumps({"format_version": 99})])
def test_a_bad_manifest_is_named(tmp_path, text):
    with pytest.raises(GrevyError, match="not a Grevy dataset"):
        grevy.open_dataset(tmp_path)
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(GrevyError, match=r"dataset\.json"):
        grevy.open_dataset(tmp_path)


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 9))))
def test_missing_spans_are_the_complement(present):
    gaps = missing_spans([Span(subject, index, index + 1) for subject, index in sorted(present)], 3, 10)
    missing = [(gap.subject, index) for gap in gaps for index in range(gap.start, gap.stop)]
    assert sorted([*missing, *present]) == [(subject, index) for subject in range(3) for index in range(10)]


def test_a_file_that_may_not_be_read_is_not_called_damaged(copy, monkeypatch):
    def refuse(*args, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(h5py, "File", refuse)
    with pytest.raises(GrevyError, match=r"^Cannot read .*\.h5: Permission denied\.$"):
        copy[0]


def test_verify_names_a_bad_model_and_background_record(copy):
    (copy.root / "model.npz").unlink()
    (copy.root / "backgrounds.json").write_text("{")
    first, second = grevy.verify(copy.root).problems
    assert "backgrounds.json is damaged" in first and "model.npz" in second

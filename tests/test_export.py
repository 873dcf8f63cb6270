"""The export command: choosing samples and keypoints, and failing cleanly."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grevy import GrevyError, export_dataset
from grevy.export import job
from grevy.export.destination import UNFINISHED
from grevy.export.keypoint_map import load_keypoint_map
from grevy.export.selection import select
from grevy.model.keypoints import CONVENTIONS
from grevy.model.storage import save_model

MAP = """skeleton = [["œil gauche", "nose"]]

[keypoints]
nose = "noseTip"
"œil gauche" = "leftEye"
hoof = "frontLeftFoot"
"œil droit" = "rightEye"
"""


@pytest.fixture
def root(small):
    return small.root


@pytest.fixture
def copy(root, tmp_path):
    return shutil.copytree(root, tmp_path / "copy")


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def annotations(out, split="train"):
    return json.loads((out / "annotations" / f"{split}.json").read_text("ascii"))


def test_the_command_exports_chosen_samples(root, run, tmp_path):
    done = run(
        "grevy",
        "export",
        root,
        "--format",
        "yolo",
        "--out",
        "a/b",
        "--samples",
        "1",
        "6",
        "--samples",
        "7:8",
        "--seen-only",
    )
    assert done.returncode == 0, done.stderr
    assert "1 train and 2 val samples" in done.stdout and "3/3" in done.stderr
    stems = ["train/000000_00000001", "val/000001_00000000", "val/000001_00000001"]
    expected = ["data.yaml", *(f"images/{stem}.jpg" for stem in stems), *(f"labels/{stem}.txt" for stem in stems)]
    assert sorted(contents(tmp_path / "a" / "b")) == expected
    assert sorted(path.name for path in (tmp_path / "a" / "b").iterdir()) == ["data.yaml", "images", "labels"]
    again = run("grevy", "export", root, "--format", "coco", "--out", "a/b")
    assert again.returncode == 1 and again.stderr.startswith("error: a/b is not empty")


def test_workers_and_batches_do_not_change_the_files(root, tmp_path, monkeypatch):
    alone = contents(export_dataset(root, "coco", tmp_path / "alone", workers=1))
    monkeypatch.setitem(job.FORMATS, "coco", job.FORMATS["coco"]._replace(batch=2))
    assert contents(export_dataset(root, "coco", tmp_path / "shared", workers=2)) == alone


def test_one_subject_serves_as_both_splits_with_a_warning(root, tmp_path, capsys):
    shard = min((root / "shards").iterdir())
    out = export_dataset(shard, "coco", tmp_path / "coco", quiet=True)
    assert annotations(out, "val")["images"] == annotations(out)["images"] != []
    assert (
        "val: images/train" in (export_dataset(shard, "yolo", tmp_path / "yolo", quiet=True) / "data.yaml").read_text()
    )
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("There are no val samples") == 2


def test_an_unfinished_dataset_is_exported_with_a_warning(copy, tmp_path, capsys):
    for shard in (copy / "shards").glob("000002_*"):
        shard.unlink()
    assert len(annotations(export_dataset(copy, "coco", tmp_path / "out"))["images"]) == 6
    assert "lacks 6 of its 18 samples" in capsys.readouterr().err
    shutil.rmtree(copy / "shards")
    with pytest.raises(GrevyError, match="no finished shard"):
        export_dataset(copy, "coco", tmp_path / "none")


def test_a_dataset_that_is_finished_meanwhile_still_gets_the_warning(copy, tmp_path, capsys, monkeypatch):
    last, coco = max((copy / "shards").iterdir()), job.FORMATS["coco"]
    content = last.read_bytes()
    last.unlink()

    def write(item):
        last.write_bytes(content)
        return coco.write(item)

    monkeypatch.setitem(job.FORMATS, "coco", coco._replace(write=write))
    export_dataset(copy, "coco", tmp_path / "out")
    assert "is unfinished" in capsys.readouterr().err


def test_another_model_gives_no_labels(copy, small, tmp_path):
    (copy / "model.npz").unlink()
    save_model(dataclasses.replace(small.model, template=small.model.template * np.float32(1.1)), copy / "model.npz")
    with pytest.raises(GrevyError, match="is not the model that made the dataset"):
        export_dataset(copy, "coco", tmp_path / "out", keypoints="ap10k")


def test_a_val_shard_under_a_train_name_does_not_leak(copy, tmp_path):
    held_out = min((copy / "shards").glob("000001_*"))
    shutil.copy(held_out, held_out.with_name(f"000002{held_out.name[6:]}"))
    with pytest.raises(GrevyError, match="does not hold the samples that its name says"):
        export_dataset(copy, "yolo", tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "voc"}, "no format 'voc'. Choose from: coco, yolo"),
        ({"keypoints": "coco17"}, "no keypoint convention 'coco17'.*ap10k"),
        ({"keypoints": "ap10k", "keypoint_map": "map.toml"}, "only one"),
        ({"keypoint_map": "absent.toml"}, "absent.toml: No such file"),
        ({"format": "glb", "keypoints": "ap10k"}, "hold no keypoints"),
        ({"keypoint_map": "~absent.toml"}, "~absent.toml: No such file"),
        ({"samples": 18}, "no sample 18"),
        ({"samples": "3-5"}, "cannot be '3-5'"),
        ({"samples": "::0"}, "cannot be '::0'"),
        ({"samples": "20:30"}, "picks none"),
        ({"workers": 0}, "cannot be 0"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(root, tmp_path, options, message):
    with pytest.raises(GrevyError, match=message):
        export_dataset(root, **{"format": "coco", "out": tmp_path / "out"} | options)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("out", "message"),
    [("mine", "is not empty"), ("mine/notes", "is a file"), ("mine/notes/a", "Cannot write"), ("killed", "was killed")],
)
def test_nothing_is_overwritten(root, tmp_path, out, message):
    (tmp_path / "killed" / UNFINISHED).mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes").write_text("mine")
    with pytest.raises(GrevyError, match=message):
        export_dataset(root, "coco", tmp_path / out)
    assert contents(tmp_path) == {"mine/notes": b"mine"} and (tmp_path / "killed" / UNFINISHED).is_dir()


@pytest.mark.parametrize("damage", ["truncated", "image", "swapped"])
def test_a_damaged_shard_is_named_and_leaves_nothing(copy, tmp_path, damage):
    first, *_, last = sorted((copy / "shards").iterdir())
    content = bytearray(last.read_bytes())
    if damage == "image":
        content[content.index(b"JFIF") + 5000] ^= 1
    last.write_bytes(content[: len(content) // 2] if damage == "truncated" else content)
    if damage == "swapped":
        last = first.rename(last.with_name("000002_00000010-00000019.h5"))
    with pytest.raises(GrevyError, match=last.name):
        export_dataset(copy, "coco", tmp_path / "new" / "out")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt(),) * 2, (OSError(28, "No space"), GrevyError())])
def test_a_stopped_export_leaves_its_folder_empty(root, tmp_path, monkeypatch, fault, raised):
    coco = job.FORMATS["coco"]

    def write(item):
        if item.number == 10:
            assert [path.name for path in tmp_path.iterdir()] == [UNFINISHED]
            raise fault
        return coco.write(item)

    monkeypatch.setitem(job.FORMATS, "coco", coco._replace(write=write))
    with pytest.raises(type(raised)):
        export_dataset(root, "coco", tmp_path)
    assert not any(tmp_path.iterdir())


bounds = st.none() | st.integers(-40, 40)


@given(st.lists(st.builds(slice, bounds, bounds, st.none() | st.integers(1, 9))), st.integers(-30, 29))
def test_samples_are_chosen_as_python_would(slices, single):
    expected = sorted({range(30)[single], *(i for part in slices for i in range(30)[part])})
    words = [":".join("" if n is None else str(n) for n in (s.start, s.stop, s.step)) for s in slices]
    assert select([*slices, np.int64(single)], 30).tolist() == expected
    assert select(", ".join([*words, str(single)]), 30).tolist() == expected


def test_a_keypoint_map_gives_the_same_labels_as_a_built_in_convention(root, tmp_path):
    (tmp_path / "map.toml").write_text(MAP, "utf-8-sig", newline="\r\n")
    own = annotations(export_dataset(root, "coco", tmp_path / "own", keypoint_map=tmp_path / "map.toml"))
    stored = annotations(export_dataset(root, "coco", tmp_path / "stored"))
    assert own["categories"][0]["keypoints"] == ["nose", "œil gauche", "hoof", "œil droit"]
    assert own["categories"][0]["skeleton"] == [[2, 1]]
    ours, theirs = (np.reshape([a["keypoints"] for a in file["annotations"]], (12, -1, 3)) for file in (own, stored))
    assert np.allclose(ours[:, 1:], theirs[:, [0, 3, 1]], atol=0.002, rtol=0)


@pytest.mark.parametrize("convention", CONVENTIONS.values(), ids=list(CONVENTIONS))
def test_a_keypoint_map_finds_mirror_partners(model, tmp_path, convention):
    rows = [f'"{name}" = "{mark}"' for name, mark in zip(convention.names, convention.landmarks, strict=True)]
    (tmp_path / "map.toml").write_text("\n".join(["[keypoints]", *rows]))
    assert load_keypoint_map(tmp_path / "map.toml", model).flip == convention.flip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAP.replace("noseTip", "beak"), "'beak', which is no landmark.*noseTip"),
        (MAP.replace("rightEye", "leftEye"), "'leftEye' twice"),
        (MAP.replace("nose =", "snout ="), "'nose' in its skeleton"),
        (MAP.replace("skeleton", "bones"), "unknown field `bones`"),
        ("[keypoints]", "no keypoints"),
        ("nose,noseTip", "must be TOML"),
    ],
)
def test_a_bad_keypoint_map_is_explained(model, tmp_path, text, message):
    (tmp_path / "map.toml").write_text(text, "utf-8")
    with pytest.raises(GrevyError, match=f"map.toml.*{message}"):
        load_keypoint_map(tmp_path / "map.toml", model)

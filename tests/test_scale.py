"""Growing a dataset, making it in parts, and mending it."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from generating import assert_equal_datasets, flags, make, snapshot
from hypothesis import given
from hypothesis import strategies as st

import grevy
from generator import plan
from generator.claims import claiming, require_alone, scratch_folder
from generator.options import WHOLE, Part, make_options
from generator.plan import samples_of
from generator.worker import Run
from grevy import GrevyError
from grevy.dataset.captured import Index
from grevy.dataset.checked import note_checked
from grevy.dataset.manifest import Manifest
from grevy.dataset.subjects import save_subject
from grevy.files import make_folder
from grevy.model.storage import fingerprint
from grevy.scoring.samples import recipe_of
from grevy.viewer.index import Index as ViewerIndex
from grevy.viewer.source import Source


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return make(tmp_path_factory.mktemp("whole") / "set")


@pytest.fixture
def root(whole, tmp_path):
    return Path(shutil.copytree(whole.root, tmp_path / "set"))


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 4
    path.write_bytes(content)


def test_a_dataset_grows_in_parts_and_its_old_files_stay(whole, tmp_path, capsys):
    first = make(root := tmp_path / "set", subjects=2, per_subject=3)
    before = {path: stamp for path, stamp in snapshot(root).items() if path.suffix == ".h5"}
    assert len(make(root, part="2/2")) == 9
    assert len(make(root, part="2/2")) == 9 and "nothing to do" in capsys.readouterr().out
    assert ["lacks 3 of its 12" in problem for problem in grevy.verify(root).problems] == [True]
    grown = make(root, part="1/2")
    assert "is complete" in capsys.readouterr().out and before.items() <= snapshot(root).items()
    assert_equal_datasets(root, whole)
    assert len(first) == 6 and recipe_of(first.manifest) == recipe_of(grown.manifest)


def test_counts_fall_only_where_no_sample_is_lost(whole, root):
    before = snapshot(root)
    with pytest.raises(GrevyError, match="Give --subjects 5 --per-subject 4,"):
        make(root, subjects=5, per_subject=3)
    with pytest.raises(GrevyError, match="--seed was 0"):
        make(root, subjects=5, seed=1)
    assert snapshot(root) == before
    with pytest.raises(GrevyError, match="samples beyond --subjects 2"):
        make(root, subjects=2)
    Manifest(**vars(whole.manifest) | {"subjects": 30}).save(root)  # as a growth leaves it that was stopped at once
    shutil.copy(root / "subjects" / "000002.h5", root / "subjects" / "000003.h5")
    make(root)
    assert_equal_datasets(root, whole)


@pytest.mark.full
def test_a_dataset_grows_by_captured_subjects_that_come_after_its_own(whole, tmp_path):
    (folder := tmp_path / "captured").mkdir()
    model, root = fingerprint(whole.model), tmp_path / "set"
    shutil.copy(whole.root / "model.npz", folder)
    (folder / "subjects.json").write_text(json.dumps(vars(Index(1, "", whole.model.name, model, "zebra", 256))))

    def capture(name, number):
        save_subject(folder / name, whole.subject(number, small=False), model_sha256=model)

    capture("b.h5", 2)
    make(root, subjects_from=folder, subjects=1, per_subject=1)
    capture("a.h5", 1)
    with pytest.raises(GrevyError, match="other captured subjects"):
        make(root, subjects_from=folder, subjects=2, per_subject=1)
    (folder / "a.h5").rename(folder / "c.h5")
    for _ in range(2):
        grown = make(root, subjects_from=folder, subjects=3, per_subject=1)
    assert [grown.subject(n).betas.tolist() for n in range(3)] == [whole.subject(n).betas.tolist() for n in (2, 1, 2)]
    capture("d.h5", 0)  # it would take the procedural one's number
    with pytest.raises(GrevyError, match="other captured subjects"):
        make(root, subjects_from=folder, subjects=4, per_subject=1)


@pytest.mark.full
def test_training_and_the_viewer_take_in_a_grown_dataset(root, tmp_path, tiny, capsys):
    from trainings import train

    train(tmp_path / "run", root, "--epochs", 1)
    (index := ViewerIndex(Source(root))).update()
    make(root, subjects=4, per_subject=5)
    index.update()
    assert sum(span.size for span in index.table.spans) == 20
    assert train(tmp_path / "run", root, "--epochs", 2)["finished"] and "Data: 15 samples" in capsys.readouterr().out


counts = st.tuples(st.integers(1, 9), st.integers(1, 20))


@given(counts, st.none() | counts, st.integers(1, 30))
def test_parts_share_out_every_sample_once_and_what_was_added_evenly(size, earlier, count):
    manifest = Manifest(1, "", *size, {}, {}, earlier)
    parts = [
        [(span.subject, i) for span in samples_of(Part(n, count), manifest) for i in range(span.start, span.stop)]
        for n in range(1, count + 1)
    ]
    assert sorted(key for part in parts for key in part) == [(s, i) for s in range(size[0]) for i in range(size[1])]
    added = [sum(not earlier or s >= earlier[0] or i >= earlier[1] for s, i in part) for part in parts]
    assert max(added) - min(added) <= 1


@pytest.mark.parametrize("part", ["0/4", "5/4", "3", "1/0", "-1/4", "a/b", "", "/4", "1/13", "1/" + "9" * 5000])
def test_a_bad_part_is_refused(part):
    with pytest.raises(GrevyError, match="--part"):
        make_options({"subjects": 3, "per_subject": 4, "part": part})


def claim(root, part, held):
    with claiming(root, part, held):
        return make_folder(scratch_folder(root, part, "run"))


def test_only_other_parts_of_the_same_count_run_beside_a_part(tmp_path):
    with ExitStack() as held:
        scratch = claim(tmp_path, Part(1, 3), held)
        for rival in (Part(1, 3), Part(2, 4), WHOLE):
            with pytest.raises(GrevyError, match="Another run is writing part 1/3"), ExitStack() as other:
                claim(tmp_path, rival, other)
        with ExitStack() as other:
            claim(tmp_path, Part(2, 3), other)
            with pytest.raises(GrevyError, match="another --subjects"):
                require_alone(tmp_path, Part(2, 3))
        assert scratch.is_dir()
    with ExitStack() as held:
        claim(tmp_path, WHOLE, held)
        with pytest.raises(GrevyError, match="Another run is writing all"), ExitStack() as other:
            claim(tmp_path, Part(1, 3), other)
    assert {path.name for path in tmp_path.iterdir()} <= {".gate", ".lock"}


@pytest.mark.parametrize(("later", "shut_out"), [(Part(1, 3), True), (Part(1, 2), True), (Part(2, 3), False)])
def test_a_worker_that_outlives_its_run_cannot_write_what_a_later_run_might(tmp_path, later, shut_out):
    killed = Run("killed", make_options({"out": tmp_path, "part": "1/3"}))
    make_folder(killed.scratch)
    with ExitStack() as held:
        claim(tmp_path, later, held)
        if shut_out:
            with pytest.raises(GrevyError, match="Cannot write"):
                killed.store(tmp_path / "shard.h5", memoryview(b"late"))
        else:
            killed.store(tmp_path / "shard.h5", memoryview(b"late"))
    assert (tmp_path / "shard.h5").exists() != shut_out


def test_damaged_files_are_named_refused_and_made_again(whole, root, capsys):
    cut, flipped = (span.path(root) for span in whole.spans[1:3])
    for path in (cut, root / "backgrounds.json", root / "preview.png"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for path in (flipped, root / "subjects" / "000000.h5", root / "model.npz"):
        flip(path)
    problems = " ".join(grevy.verify(root).problems)
    assert all(name in problems for name in (cut.name, flipped.name, "000000.h5", "model.npz", "backgrounds.json"))
    with pytest.raises(GrevyError, match=cut.name):
        grevy.open_dataset(cut, keys=["image"])[0]
    sound = {path: stamp for path, stamp in snapshot(root / "shards").items() if path not in (cut, flipped)}
    make(root)
    assert cut.name in capsys.readouterr().err and sound.items() <= snapshot(root).items()
    assert_equal_datasets(root, whole)


def test_resuming_reads_only_what_has_changed_or_what_verify_doubts(whole, root, monkeypatch):
    read, is_intact, shard = [], plan.is_intact, whole.spans[0].path(root)
    monkeypatch.setattr(plan, "is_intact", lambda path: read.append(path) or is_intact(path))

    def damaged(place=root):
        read.clear()
        return plan.survey(place, whole.manifest, WHOLE, True).damaged

    assert damaged(whole.root) == read == []
    assert damaged() == [] and sorted(read) == sorted(root.glob("*/*.h5"))  # a copy is read once
    assert damaged() == read == []
    times = shard.stat()
    flip(shard)
    os.utime(shard, ns=(times.st_atime_ns, times.st_mtime_ns + (os.name == "nt") * 10**9))
    assert damaged() == whole.spans[:1] and read == [shard]
    note_checked(root, [shard])  # as if the disk had done it
    assert damaged() == [] and grevy.verify(shard).problems and damaged() == whole.spans[:1]


def test_a_shard_that_cannot_be_read_for_now_is_kept(whole, root, monkeypatch):
    shard, before, opened = whole.spans[0].path(root), snapshot(root), Path.open

    def failing(path, *args, **kwargs):
        if path == shard:
            raise OSError(errno.EIO, "")
        return opened(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", failing)
    with pytest.raises(GrevyError, match=f"Cannot read .*{shard.name}"):
        make(root)
    monkeypatch.undo()
    make(root)
    assert snapshot(root) == before


@pytest.mark.full
def test_parts_that_start_together_leave_one_complete_dataset(whole, tmp_path):
    command = [Path(sys.executable).with_name("generate-dataset"), "--out", tmp_path / "set", *flags(workers=1)]
    runs = [subprocess.Popen([*command, "--part", f"{n}/2"], stdout=subprocess.PIPE, text=True) for n in (1, 2)]
    assert any("is complete" in said for said in [run.communicate(timeout=300)[0] for run in runs])
    assert [run.returncode for run in runs] == [0, 0]
    assert_equal_datasets(tmp_path / "set", whole)

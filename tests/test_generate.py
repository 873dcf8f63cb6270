"""The main job as users run it: options, resuming, repeatability and bad input."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import SMALL
from filelock import FileLock
from generating import snapshot
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_dataset import assert_same

import generator
import grevy
from generator.options import make_options
from generator.plan import plan_shards
from grevy import GrevyError
from grevy.dataset.format import Span

QUICK = ["--subjects", 1, "--per-subject", 3, "--size", 128, "--texture-size", 256]


def test_the_default_command_says_little_and_leaves_a_sound_dataset(run, tmp_path):
    (tmp_path / "train.py").write_text("raise SystemExit('a user has scripts of their own here')")
    result = run("generate-dataset", *QUICK)
    assert result.returncode == 0
    assert len(result.stdout.splitlines()) == 2 and "--backgrounds coco" in result.stdout
    assert all(line.startswith(("Rendering", "Compiling")) for line in result.stderr.splitlines()), result.stderr
    assert "samples/s" in result.stderr and "left" in result.stderr
    root = tmp_path / "outputs" / "zebra"
    assert Image.open(root / "preview.png").size == (960, 320)
    assert grevy.verify(root).problems == [] and grevy.open_dataset(root).manifest.settings["renderer"] == "hybrid"


def test_counts_and_workers_do_not_change_a_sample(small, tmp_path):
    other = generator.generate(out=tmp_path / "a", **SMALL | {"subjects": 2, "per_subject": 3, "workers": 1})
    for i, sample in enumerate(other):
        assert_same(sample, small[i // 3 * 6 + i % 3])
    reseeded = generator.generate(out=tmp_path / "b", **SMALL | {"subjects": 1, "per_subject": 1, "seed": 1})[0]
    assert not any(np.array_equal(reseeded[key], small[0][key]) for key in ("pose", "betas", "K", "texture", "image"))


def test_renderers_share_their_labels_and_repeat_their_pixels(tmp_path, photos):
    def make(renderer, workers):
        options = {"subjects": 1, "per_subject": 4, "size": 160, "texture_size": 256, "cycles_samples": 2}
        out = tmp_path / f"{renderer}{workers}"
        return generator.generate(out=out, renderer=renderer, workers=workers, backgrounds=photos, **options)

    raster = make("raster", 1)
    for renderer in ("hybrid", "cycles"):
        for plain, one, two in zip(raster, make(renderer, 1), make(renderer, 2), strict=True):
            assert_same(one, two)
            assert not np.array_equal(one["image"], plain["image"])
            assert_same(one | {"image": 0}, plain | {"image": 0})


def test_running_again_fills_the_gaps_and_touches_nothing_else(small, tmp_path, capsys):
    root = Path(shutil.copytree(small.root, tmp_path / "set"))
    before = snapshot(root)
    generator.generate(out=root, **SMALL)
    assert snapshot(root) == before and "nothing to do" in capsys.readouterr().out
    gone = [small.spans[1].path(root), root / "subjects" / "000002.h5", root / "model.npz", root / "preview.png"]
    for path in gone:
        path.unlink()
        del before[path]
    for old, new in zip(small, generator.generate(out=root, **SMALL | {"workers": 1}), strict=True):
        assert_same(old, new)
    assert before.items() <= snapshot(root).items() and "Resuming" in capsys.readouterr().out
    assert grevy.verify(root).problems == []


def test_other_settings_and_other_folders_are_refused(small, tmp_path, photos):
    root = Path(shutil.copytree(small.root, tmp_path / "set"))
    before = snapshot(root)
    for change, message in [({"seed": 5}, "--seed was 0, not 5"), ({"backgrounds": photos}, "other backgrounds")]:
        with pytest.raises(GrevyError, match=message):
            generator.generate(out=root, **SMALL | change)
    with FileLock(root / ".lock"), pytest.raises(GrevyError, match="Another run"):
        generator.generate(out=root, **SMALL)
    with pytest.raises(GrevyError, match="not empty"):
        generator.generate(out=tmp_path, **SMALL)
    assert snapshot(root) == before and list(tmp_path.iterdir()) == [root]


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["ctrl-c", "kill parent", "kill worker"])
def test_an_interrupted_run_leaves_no_process_and_resumes(tmp_path, how):
    options = {"subjects": 8, "per_subject": 12, "size": 96, "texture_size": 256, "renderer": "raster", "workers": 2}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [Path(sys.executable).with_name("generate-dataset"), "--out", tmp_path / "set", *flags]
    process = psutil.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )
    while not list(tmp_path.glob("set/shards/*.h5")):
        assert process.poll() is None
        time.sleep(0.02)
    children = process.children(recursive=True)
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        (process if how == "kill parent" else max(children, key=lambda child: child.memory_info().rss)).kill()
    errors = process.communicate(timeout=120)[1]  # ends only when all that share the pipe have gone
    assert process.returncode != 0 and "Traceback" not in errors
    assert how == "kill parent" or "again to resume" in errors
    assert all("lacks" in problem for problem in grevy.verify(tmp_path / "set").problems)
    assert len(generator.generate(out=tmp_path / "set", **options)) == 96
    assert grevy.verify(tmp_path / "set").problems == []


def test_one_corrupt_background_is_reported_and_skipped(run, tmp_path, photos):
    folder = Path(shutil.copytree(photos, tmp_path / "photos"))
    (folder / "torn.jpg").write_bytes((folder / "0.jpg").read_bytes()[:1500])
    result = run("grevy", "generate", *QUICK, "--renderer", "raster", "--backgrounds", "photos", "--out", "set")
    assert result.returncode == 0 and "torn.jpg" in result.stderr and "3 photos" in result.stdout
    assert "torn" not in (tmp_path / "set" / "backgrounds.json").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--subjects", 0], "--subjects cannot be 0"),
        (["--size", 99999], "<= 2048"),
        (["--focal", "nan"], "--focal"),
        (["--backgrounds", "nowhere"], "nowhere"),
        (["--backgrounds", "empty"], "empty"),
        (["--out", "file/set"], "file is not a folder"),
        (["--species", "okapi"], "zebra"),
        (["--activities", "fly"], "graze"),
        (["--coat", "tartan"], "plains_zebra"),
        (["--config", "none.toml"], "none.toml"),
        (["--stage", "none.blend"], "none.blend"),
        (["--stage", "file"], "cannot open the stage"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(run, tmp_path, args, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").write_text("text")
    result = run("generate-dataset", "--workers", 1, "--per-subject", 1, *args)
    assert result.returncode == 1 and message in result.stderr and len(result.stderr.splitlines()) == 1, result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "file"]


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        ("ModuleNotFoundError(\"No module named 'bpy'\")", "pip install"),
        ("ImportError('libXi.so.6: cannot open shared object file')", "libXi.so.6 is missing"),
    ],
)
def test_without_blender_the_message_has_the_remedy_and_raster_works(run, tmp_path, failure, remedy):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "bpy.py").write_text(f"raise {failure}")
    env = {"PYTHONPATH": str(tmp_path / "broken")}
    result = run("generate-dataset", *QUICK, env=env)
    assert result.returncode == 1 and remedy in result.stderr and "--renderer raster" in result.stderr
    assert "Traceback" not in result.stderr
    assert run("generate-dataset", *QUICK, "--renderer", "raster", env=env).returncode == 0


def test_a_config_file_as_people_type_it(run, tmp_path):
    (tmp_path / "recipes").mkdir()
    text = (
        'Subjects = 2\r\nper-subject = 5\r\n\r\nout = "set"\r\nsize = "64"\r\nrenderer = "raster"\r\nelevation = [5, 6]'
    )
    (tmp_path / "recipes" / "mine.toml").write_text(text, encoding="utf-8-sig", newline="")
    assert run("generate-dataset", "--per-subject", 1, "--config", "recipes/mine.toml").returncode == 0
    dataset = grevy.open_dataset(tmp_path / "recipes" / "set")
    assert len(dataset) == 2 and dataset[0]["image"].shape == (64, 64, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subjets = 2", "Did you mean 'subjects'"),
        ("subjects = 2.5", "subjects cannot be 2.5"),
        ("renderer = 'eevee'", "renderer cannot be 'eevee'"),
        ("seed = ", "not valid TOML"),
        ("out = 3", "out cannot be 3"),
        ("per_subject = 1\nper-subject = 2", "twice"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(GrevyError, match=r"bad\.toml") as error:
        make_options({}, tmp_path / "bad.toml")
    assert message in str(error.value)


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=12), st.integers(1, 64), st.integers(1, 300))
def test_planned_shards_cover_each_gap_once(sizes, workers, most):
    shards = plan_shards([Span(subject, 7, 7 + size) for subject, size in enumerate(sizes)], workers, most)
    assert all(0 < shard.size <= most for shard in shards)
    covered = sorted((shard.subject, i) for shard in shards for i in range(shard.start, shard.stop))
    assert covered == [(subject, 7 + i) for subject, size in enumerate(sizes) for i in range(size)]


def test_a_dataset_among_its_own_backgrounds_resumes(tmp_path, photos):
    folder = Path(shutil.copytree(photos, tmp_path / "photos"))
    options = SMALL | {"subjects": 1, "per_subject": 1, "size": 64, "backgrounds": folder, "out": folder / "set"}
    assert len(generator.generate(**options)) == len(generator.generate(**options)) == 1
    assert "preview" not in (folder / "set" / "backgrounds.json").read_text()


def test_a_program_that_uses_blender_itself_keeps_its_scene(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import bpy, generator\n"
        "bpy.data.objects['Cube'].name = 'Mine'\n"
        "dataset = generator.generate(subjects=1, per_subject=1, size=64, texture_size=256, quiet=True)\n"
        "print(len(dataset), 'Mine' in bpy.data.objects)\n"
    )
    result = run("python", "mine.py")
    assert (result.returncode, result.stdout.strip()) == (0, "1 True"), result.stderr

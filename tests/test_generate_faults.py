"""Generating on a bad day. test_generate.py has Ctrl-C and two runs on one folder, and test_scale.py damaged files."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from generating import assert_equal_datasets, flags, make

import grevy
from grevy import GrevyError

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="forks, signals and mounts")]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return make(tmp_path_factory.mktemp("whole") / "set")


def test_a_run_killed_at_any_moment_resumes_to_the_same_dataset(whole, run, tmp_path):
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(tmp_path)}
    result = run("python", Path(__file__).with_name("killing.py"), tmp_path, 20, env=one_thread)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == ["parent -9 0", "worker 1 0", "parent -9 0", "orphan -9 0"] * 5
    for seed in range(20):
        assert_equal_datasets(tmp_path / f"killed {seed}", whole)


def test_a_full_disk_stops_the_run_and_it_resumes_when_there_is_room(whole, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("cannot mount a small disk of its own")
    size = sum(path.stat().st_size for path in whole.root.rglob("*")) - (whole.root / "preview.png").stat().st_size
    script = f'mkdir disk && mount -t tmpfs -o size={size} none disk && "$@"; echo status $?; cp -a disk/set .'
    command = [Path(sys.executable).with_name("generate-dataset"), "--quiet", "--out", "disk/set", *flags()]
    result = subprocess.run(
        [*private, "sh", "-c", script, "sh", *command], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert result.stdout == "status 1\n" and len(result.stderr.splitlines()) == 1, result.stderr
    assert "No space left on device. Make room" in result.stderr
    assert ["lacks" in problem for problem in grevy.verify(tmp_path / "set").problems] == [True]
    assert not list(tmp_path.glob("set/**/*.partial"))
    make(tmp_path / "set")
    assert_equal_datasets(tmp_path / "set", whole)


def test_blender_crashing_in_one_worker_stops_the_run_and_it_resumes(tmp_path):
    options = {"renderer": "hybrid", "subjects": 2, "per_subject": 12, "workers": 2}

    def crash():
        while not list(tmp_path.glob("set/subjects/*.h5")) and not over.is_set():
            time.sleep(0.01)
        workers = (child for child in psutil.Process().children() if "LokyProcess" in " ".join(child.cmdline()))
        with_blender = (one for one in workers if any("/bpy/" in part.path for part in one.memory_maps()))
        next(with_blender).send_signal(signal.SIGSEGV)

    expected, over = make(tmp_path / "expected", **options), threading.Event()
    threading.Thread(target=crash).start()
    try:
        with pytest.raises(GrevyError, match=r"Blender crashed.*again to resume"):
            make(tmp_path / "set", **options)
    finally:
        over.set()
    make(tmp_path / "set", **options)
    assert_equal_datasets(tmp_path / "set", expected)

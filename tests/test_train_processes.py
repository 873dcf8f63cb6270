"""`grevy train` as a program of its own: under torchrun, under signals, and without torch."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from trainings import LAST, OFFLINE, record, same_tensors

pytestmark = pytest.mark.usefixtures("tiny")


def command(small, out, *args):
    sizes = "--backbone", "test_resnet", "--backbone-weights", "random", "--size", 64, "--batch-size", 2
    return list(map(str, ("train", small.root, "--out", out, *sizes, *OFFLINE, *args)))


@pytest.mark.full
def test_torchrun_from_a_folder_with_a_train_py(small, tmp_path, run):
    (tmp_path / "train.py").write_text("raise SystemExit('This is the user\\'s own.')")

    def launch(out, *args):
        group = "--nnodes=1", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
        loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        result = run(
            "torchrun", *group, "--local-addr=127.0.0.1", "-m", "grevy", *command(small, out, *args), env=loopback
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert launch("a", "--epochs", 1).count("finished after 3 steps (12 samples") == 1
    assert "used up its minutes" in launch("b", "--epochs", 1, "--max-minutes", 1e-6)
    launch("b", "--epochs", 1)
    assert same_tensors(tmp_path / "a" / LAST, tmp_path / "b" / LAST)
    assert "finished" in launch("c", "--max-minutes", 0.3)


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_survives_a_signal_to_all_of_its_processes(small, tmp_path, run, number):
    args = command(small, tmp_path / "run", "--workers", 1)
    program = [Path(sys.executable).with_name("grevy"), *args, "--epochs", "1e6"]
    with subprocess.Popen(program, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stderr.readline().startswith("Training")
        (os.killpg if number == signal.SIGTERM else os.kill)(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert (tmp_path / "run" / LAST).exists() == (number == signal.SIGTERM)
    assert run("grevy", *args, "--epochs", 0.1).returncode == 0 and record(tmp_path / "run")["finished"]


def test_without_torch_the_command_says_what_to_install(run, tmp_path):
    code = "import sys; sys.modules['torch'] = None; sys.argv[1:] = ['train', 'x']; import grevy.cli as c; c.main()"
    (tmp_path / "train.py").write_text("raise SystemExit('This is the user\\'s own.')")
    result = run("python", "-c", code)
    assert result.returncode == 1 and 'pip install "grevy[train]"' in result.stderr and "Traceback" not in result.stderr

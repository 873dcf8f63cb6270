"""Stopping and resuming `grevy train`, and its budget."""

import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trainings import BEST, LAST, after_steps, record, same_tensors, train

from grevy import GrevyError
from grevy.networks.storage import load_network, read_network
from train.presets import PRESETS
from train.step import Stepper

pytestmark = pytest.mark.usefixtures("tiny")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_resume_is_exact_with_any_workers(finished, small, tmp_path, capsys, number):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        after_steps(patch, 2, lambda: signal.raise_signal(number))
        train(tmp_path, small.root, "--epochs", 2, "--workers", 2 * (number == signal.SIGINT))
    assert stop.value.code == 128 + number and record(tmp_path)["done"]["steps"] == 2
    assert "same command again" in capsys.readouterr().out and load_network(tmp_path)
    train(tmp_path, small.root, "--epochs", 2, "--workers", 1 * (number == signal.SIGTERM))
    assert same_tensors(tmp_path / LAST, finished / LAST)
    assert (tmp_path / BEST).read_bytes() == (finished / BEST).read_bytes()


def test_minutes_only_pause_a_run_of_epochs(small, tmp_path, capsys):
    """On the paper's kind of network, with all ten losses."""
    args = small.root, "--epochs", 1
    assert not train(tmp_path / "a", *args, "--max-minutes", 1e-6, preset="flat")["finished"]
    assert train(tmp_path / "a", *args, "--max-minutes", 1e-6, preset="flat")["done"]["steps"] == 1
    assert "Raise --max-minutes" in capsys.readouterr().out.splitlines()[-1]
    assert train(tmp_path / "a", *args, "--max-minutes", 99, preset="flat")["finished"]
    train(tmp_path / "b", *args, preset="flat")
    assert same_tensors(tmp_path / "a" / LAST, tmp_path / "b" / LAST)
    tags = EventAccumulator(str(tmp_path / "b/tensorboard")).Reload().Tags()
    assert sum(tag.startswith("loss/") for tag in tags["scalars"]) == 10 + 1 and "validation/textures" in tags["images"]


def test_a_resume_without_a_budget_keeps_the_runs_own(finished, small, tmp_path, capsys):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        after_steps(patch, 2, lambda: signal.raise_signal(signal.SIGINT))
        train(tmp_path, small.root, "--epochs", 2)
    state = train(tmp_path, small.root)
    assert state["budget"] == record(finished)["budget"] and same_tensors(tmp_path / LAST, finished / LAST)
    assert train(tmp_path, small.root) == state and "Nothing to do" in capsys.readouterr().out


def test_a_run_on_the_presets_budget_goes_on_following_it(small, tmp_path, monkeypatch):
    for epochs in (1, 2):
        monkeypatch.setitem(PRESETS, "points", replace(PRESETS["points"], epochs=epochs, minutes=None))
        assert train(tmp_path, small.root)["done"]["steps"] == 3 * epochs


def test_the_schedule_follows_the_clock_over_resumes(small, tmp_path, monkeypatch):
    now, seen, step = [time.monotonic()], [], Stepper.step
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slow(self, batch, progress):
        now[0] += 6
        seen.append(progress)
        step(self, batch, progress)

    monkeypatch.setattr(Stepper, "step", slow)
    state = train(tmp_path, small.root, "--max-minutes", 0.75)
    assert state["finished"] and state["done"]["minutes"] == pytest.approx(0.8)
    assert seen == sorted(seen) and seen[0] == 0 and 0.85 < seen[-1] < 1
    assert train(tmp_path, small.root, "--max-minutes", 0.75) == state
    later = train(tmp_path, small.root, "--max-minutes", 1.05)
    assert later["done"]["steps"] == 11 and later["finished"] and seen[8] < seen[7]


def test_a_finished_run_says_so_and_a_higher_budget_goes_on(finished, small, tmp_path, capsys):
    run, moved = shutil.copytree(finished, tmp_path / "run"), shutil.copytree(small.root, tmp_path / "moved")
    before = contents(run)
    train(run, moved, "--epochs", 2)
    assert "Nothing to do" in capsys.readouterr().out and contents(run) == before
    assert train(run, moved, "--epochs", 2.3)["done"]["steps"] == 7


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("--seed", 1), "--seed was 0, not 1"),
        (("--batch-size", 2), "--batch-size was 4, not 2"),
        (("--learning-rate", 1), "--learning-rate was"),
        (("--size", 64), "--size was 96"),
        (("--preset", "flat"), "--preset was points, not flat"),
    ],
)
def test_changed_settings_are_refused_by_name(finished, small, change, named):
    before = contents(finished)
    with pytest.raises(GrevyError, match=named):
        train(finished, small.root, "--epochs", 3, *change)
    assert contents(finished) == before


def test_a_lost_or_damaged_checkpoint_costs_no_weights(finished, small, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    os.truncate(run / LAST, 5000)
    with pytest.raises(GrevyError, match=r"cannot be resumed.*last\.safetensors"):
        train(run, small.root, "--epochs", 3)
    (run / LAST).unlink()
    with pytest.raises(GrevyError, match="--init"):
        train(run, small.root, "--epochs", 3)
    assert same_tensors(run / BEST, finished / BEST)
    save_file({"a": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(GrevyError, match="not those of a Grevy network"):
        load_network(tmp_path / "other.safetensors")


def test_one_unfinished_subject_with_fewer_samples_than_a_batch(small, tmp_path, capsys):
    data = shutil.copytree(small.root, tmp_path / "data")
    for shard in sorted((data / "shards").iterdir())[1:]:
        shard.rename(tmp_path / shard.name)
    args = tmp_path / "run", data, "--epochs", 1, "--batch-size", 7
    assert train(*args)["best"] is None
    assert "last weights count as the best" in capsys.readouterr().out
    best, last = read_network(args[0]).weights, read_network(args[0] / LAST).weights
    assert all(torch.equal(best[name], last[name]) for name in best)
    for shard in tmp_path.glob("*.h5"):
        shard.rename(data / "shards" / shard.name)
    assert train(*args)["best"]["step"] == 2


@pytest.mark.full
def test_a_stream_resumes_exactly_with_any_workers_and_writes_only_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text("subjects = 1\nper_subject = 12\ntexture_size = 256\nbackgrounds = 'builtin'")
    args = "--stream", "--stream-config", "s.toml", "--epochs", 1
    train(Path("a"), *args, preset="flat")
    train(Path("b"), *args, "--workers", 3, "--max-minutes", 1e-6, preset="flat")
    assert "fresh held-out" in train(Path("b"), *args, "--workers", 2, preset="flat")["best"]["cases"]
    assert same_tensors("a/" + LAST, "b/" + LAST) and sorted(os.listdir()) == ["a", "b", "s.toml"]  # noqa: PTH208

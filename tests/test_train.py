"""`grevy train` as users meet it, on tiny networks."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trainings import OFFLINE, TINY, record, same_tensors, train

import grevy
from grevy import GrevyError
from grevy.folders import holding
from grevy.networks.network import Network
from grevy.networks.storage import load_network, read_network, save_network
from train import loop, validation
from train.losses import Objective
from train.presets import PRESETS
from train.step import Stepper

LAST, BEST = "last.safetensors", "best.safetensors"


@pytest.fixture(scope="module", autouse=True)
def tiny():
    threads = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setattr(validation, "CASES", (2, 2))
        for name, preset in TINY.items():
            patch.setitem(PRESETS, name, preset)
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def finished(small, tmp_path_factory, tiny):
    """Six steps. Copy it before changing it."""
    out = tmp_path_factory.mktemp("finished") / "run"
    train(out, small.root, "--epochs", 2)
    return out


@pytest.fixture(scope="module")
def coco(small, tmp_path_factory):
    """Three photos: one with a mask, one with keypoints and one with both."""
    folder = tmp_path_factory.mktemp("coco")
    images, annotations = [], []
    for i, sample in enumerate(small[:3]):
        images.append({"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 640})
        (folder / f"{i}.jpg").write_bytes(small.locate(i)[0].value("image", small.locate(i)[1]).tobytes())
        x, y, w, h = sample["box"].tolist()
        labels = {"segmentation": [[x, y, x + w, y, x + w, y + h]]} if i != 1 else {}
        labels |= {"keypoints": (sample["keypoints"] * [1, 1, 2]).ravel().tolist()} if i else {}
        annotations.append({"id": i, "image_id": i, "category_id": 1, "bbox": [x, y, w, h], **labels})
    categories = [{"id": 1, "name": "zebra", "keypoints": small.keypoint_names}]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return folder / "a.json"


def after_steps(patch, count, action):
    """Do `action` once `count` more steps have been taken."""
    step, taken = Stepper.step, []

    def counted(*args):
        step(*args)
        taken.append(None)
        if len(taken) == count:
            action()

    patch.setattr(Stepper, "step", counted)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_leaves_weights_a_record_and_curves(finished, small):
    state = record(finished)
    assert state["finished"] and (state["done"]["steps"], state["done"]["samples"]) == (6, 24)
    assert state["done"]["minutes"] > 0 and "held-out" in state["best"]["cases"]
    assert grevy.Predictor(finished, "cpu")(small[0]["image"], small[0]["box"]).sound
    curves = EventAccumulator(str(finished / "tensorboard")).Reload()
    assert curves.Scalars("validation/iou")[-1].value == pytest.approx(state["best"]["scores"]["iou"])
    assert curves.Scalars("loss/total")[-1].value > 0 and curves.Images("validation/meshes")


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


def test_the_best_weights_outlast_worse_ones(small, tmp_path, monkeypatch):
    merits, score = iter([0.2, 0.9, 0.5]), validation.Validator.__call__

    def judged(*args):
        verdict = score(*args)
        return verdict._replace(result=replace(verdict.result, merit=next(merits)))

    monkeypatch.setattr(validation.Validator, "__call__", judged)
    monkeypatch.setattr(validation, "SAMPLES_A_CASE", 2)
    assert train(tmp_path, small.root, "--epochs", 1)["best"]["step"] == 2
    best, last = read_network(tmp_path), read_network(tmp_path / LAST)
    assert best.notes["best"]["step"] == 2 and not torch.equal(
        *(one.weights["heads.pose.bias"] for one in (best, last))
    )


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


@pytest.mark.parametrize(
    "bad",
    [
        ("--epochs", 0),
        ("--max-minutes", "nan"),
        ("--learning-rate", "inf"),
        ("--batch-size", 1),
        ("--size", 100),
        ("--workers", -1),
        ("--seed", -1),
        ("--preset", "huge"),
        ("--device", "gpu"),
        ("--device", "cuda:99"),
        ("--precision", "fp16"),
        ("--stream-config", "a.toml"),
        ("--coco-share", 0.5),
        ("--backbone", "no_such_net"),
        ("--backbone", "test_mambaout"),
        ("--backbone-weights", "none.safetensors"),
        ("--val", "none.json"),
        ("--init", "none.safetensors"),
    ],
)
def test_bad_values_are_named_and_leave_nothing(small, tmp_path, bad):
    with pytest.raises(GrevyError, match=f"{bad[0]}|{bad[1]}"):
        train(tmp_path / "run", small.root, *bad)
    assert not list(tmp_path.iterdir())


def test_other_peoples_folders_are_refused(finished, small, tmp_path):
    with pytest.raises(GrevyError, match="is no training run"):
        train(small.root, small.root)
    (tmp_path / "run.json").write_text('{"mine": 1}')
    with pytest.raises(GrevyError, match="something else than a Grevy run"):
        train(tmp_path, small.root)
    assert (tmp_path / "run.json").read_text() == '{"mine": 1}'
    with holding(finished), pytest.raises(GrevyError, match="Another run is writing"):
        train(finished, small.root, "--epochs", 2)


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


def test_another_model_is_refused_by_name(small, model, tmp_path):
    save_network(tmp_path / "okapi.safetensors", Network(replace(model, name="okapi"), TINY["points"].design))
    with pytest.raises(GrevyError, match=f"okapi.safetensors is for the model 'okapi'.*{model.name!r}"):
        train(tmp_path / "run", small.root, "--init", tmp_path / "okapi.safetensors")


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda term: term * torch.nan, "The loss term 'pose' is not finite at step 3"),
        (lambda term: (term - term.detach()).abs().sqrt(), "The gradient of the loss term 'pose' is not finite"),
    ],
)
def test_a_non_finite_term_is_named_and_the_last_good_checkpoint_stays(small, finished, tmp_path, spoil, named):
    forward = Objective.forward

    def spoiled(*args):
        terms = forward(*args)
        return terms | {"pose": spoil(terms["pose"])}

    with pytest.MonkeyPatch.context() as patch, pytest.raises(GrevyError, match=f"{named}.*of step 2, is kept"):
        patch.setattr(loop, "SAVE_MINUTES", 0)
        patch.setattr(loop, "SAVE_SHARE", torch.inf)
        after_steps(patch, 2, lambda: patch.setattr(Objective, "forward", spoiled))
        train(tmp_path, small.root, "--epochs", 2)
    train(tmp_path, small.root, "--epochs", 2)
    assert same_tensors(tmp_path / LAST, finished / LAST)


def test_a_late_review_finds_the_first_bad_step_with_the_weights_unharmed(small, tmp_path, monkeypatch):
    """As on a GPU, where figures are fetched only now and then."""
    forward, steppers = Objective.forward, []

    def spoiled(*args):
        monkeypatch.setattr(Objective, "forward", forward)
        return {name: term * (torch.inf if name == "depths" else 1) for name, term in forward(*args).items()}

    monkeypatch.setattr(Stepper, "review_due", property(lambda self: steppers.append(self)))
    after_steps(monkeypatch, 1, lambda: monkeypatch.setattr(Objective, "forward", spoiled))
    with pytest.raises(GrevyError, match=r"'depths' is not finite at step 2.*no checkpoint yet"):
        train(tmp_path, small.root, "--epochs", 1.3)
    assert len(steppers) == 4 and all(one.isfinite().all() for one in steppers[0].network.parameters())
    assert {int(state["step"]) for state in steppers[0].optimiser.state.values()} == {1}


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


def test_a_workers_error_has_no_traceback(small, tmp_path, monkeypatch):
    def damaged(*_):
        raise GrevyError("a.h5 is damaged.")

    monkeypatch.setattr(loop.Loop, "requests", lambda self, requests=loop.Loop.requests: broken(requests(self)))

    def broken(requests):
        monkeypatch.setattr(grevy.CropDataset, "item", damaged)
        return requests

    with pytest.raises(GrevyError, match=r"^a\.h5 is damaged\.$"):
        train(tmp_path, small.root, "--workers", 1)


@pytest.mark.parametrize("preset", TINY)
def test_photos_mix_in_and_pick_the_checkpoint(small, coco, tmp_path, capsys, preset):
    args = "--coco", coco, "--coco-share", 0.5, "--val", coco, "--epochs", 0.3
    state = train(tmp_path, small.root, *args, preset=preset)
    assert "50% photos" in capsys.readouterr().out and state["done"]["steps"] == 2
    assert "in photos" in state["best"]["cases"] and "joint_mm" not in state["best"]["scores"]


def test_photos_alone_fine_tune(finished, coco, tmp_path):
    with pytest.raises(GrevyError, match="--init"):
        train(tmp_path, "--coco", coco)
    with pytest.raises(GrevyError, match="--backbone would change"):
        train(tmp_path, "--coco", coco, "--init", finished, "--backbone", "resnet18")
    state = train(tmp_path, "--coco", coco, "--init", finished, "--epochs", 2)
    assert state["settings"]["preset"] == "points" and state["done"]["steps"] == 2
    before, after = (load_file(run / BEST)["network.encoder.heat.weight"] for run in (finished, tmp_path))
    assert 0 < (after - before).abs().max() < 3 * state["settings"]["learning_rate"]


def test_fine_tuning_that_does_harm_keeps_the_first_weights(finished, coco, tmp_path, monkeypatch):
    score = validation.Validator.__call__

    def judged(self, network, step):
        verdict = score(self, network, step)
        return verdict._replace(result=replace(verdict.result, merit=1 / (1 + step)))

    monkeypatch.setattr(validation.Validator, "__call__", judged)
    with pytest.raises(GrevyError, match="a COCO file with --coco"):
        train(tmp_path, coco, "--init", finished)
    assert train(tmp_path, "--coco", coco, "--val", coco, "--init", finished, "--epochs", 1)["best"]["step"] == 0
    assert same_tensors(tmp_path / BEST, finished / BEST)


@pytest.mark.full
def test_a_stream_resumes_exactly_with_any_workers_and_writes_only_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text("subjects = 1\nper_subject = 12\ntexture_size = 256\nbackgrounds = 'builtin'")
    args = "--stream", "--stream-config", "s.toml", "--epochs", 1
    train(Path("a"), *args, preset="flat")
    train(Path("b"), *args, "--workers", 3, "--max-minutes", 1e-6, preset="flat")
    assert "fresh held-out" in train(Path("b"), *args, "--workers", 2, preset="flat")["best"]["cases"]
    assert same_tensors("a/" + LAST, "b/" + LAST) and sorted(os.listdir()) == ["a", "b", "s.toml"]  # noqa: PTH208


@pytest.mark.full
@pytest.mark.parametrize("switch", [("--precision", "bf16"), ("--compile", "on")])
def test_other_precisions_and_compiling_keep_the_weights_names(small, tmp_path, switch):
    if "on" in switch and not shutil.which("g++"):
        pytest.skip("There is no C++ compiler.")
    assert train(tmp_path, small.root, "--epochs", 0.6, *switch, preset="flat")["finished"]
    assert grevy.Predictor(tmp_path, "cpu")(small[0]["image"]).sound


@pytest.mark.full
def test_the_loss_falls(small, tmp_path):
    train(tmp_path, small.root, "--epochs", 40)
    errors = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss/markers")
    assert errors[-1].value < 0.8 * errors[0].value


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
    assert result.returncode == 1 and 'pip install ".[train]"' in result.stderr and "Traceback" not in result.stderr

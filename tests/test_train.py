"""A run of `grevy train` on tiny networks: what it leaves, and how it meets bad input and bad steps."""

import shutil
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trainings import LAST, TINY, after_steps, record, same_tensors, train

import grevy
from grevy import GrevyError
from grevy.folders import holding
from grevy.networks.network import Network
from grevy.networks.storage import read_network, save_network
from train import loop, validation
from train.losses import Objective
from train.step import Stepper

pytestmark = pytest.mark.usefixtures("tiny")


def test_a_run_leaves_weights_a_record_and_curves(finished, small):
    state = record(finished)
    assert state["finished"] and (state["done"]["steps"], state["done"]["samples"]) == (6, 24)
    assert state["done"]["minutes"] > 0 and "held-out" in state["best"]["cases"]
    assert grevy.Predictor(finished, "cpu")(small[0]["image"], small[0]["box"]).sound
    curves = EventAccumulator(str(finished / "tensorboard")).Reload()
    assert curves.Scalars("validation/iou")[-1].value == pytest.approx(state["best"]["scores"]["iou"])
    assert curves.Scalars("loss/total")[-1].value > 0 and curves.Images("validation/meshes")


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


def test_a_workers_error_has_no_traceback(small, tmp_path, monkeypatch):
    def damaged(*_):
        raise GrevyError("a.h5 is damaged.")

    monkeypatch.setattr(loop.Loop, "requests", lambda self, requests=loop.Loop.requests: broken(requests(self)))

    def broken(requests):
        monkeypatch.setattr(grevy.CropDataset, "item", damaged)
        return requests

    with pytest.raises(GrevyError, match=r"^a\.h5 is damaged\.$"):
        train(tmp_path, small.root, "--workers", 1)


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

"""What the tests of `grevy train` share: tiny presets, and ways to look at a run."""

import json
from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from threadpoolctl import threadpool_limits

from grevy.networks.design import Design
from train import commands, validation
from train.presets import PRESETS
from train.step import Stepper

TINY = {
    "points": replace(
        PRESETS["compact"],
        design=Design("points", "test_resnet", 96, 0.06, width=32, features=32),
        batch_size=4,
        growth=((0.5, 2 / 3),),
    ),
    "frozen": replace(
        PRESETS["dino"],
        design=Design(
            "points", "test_convnext", 64, 0.06, width=32, features=32, transformer="test_vit", blocks=(0, 2)
        ),
        batch_size=2,
        echoes=2,
    ),
    "flat": replace(
        PRESETS["smalst-small"], design=Design("flat", "test_resnet", 64, 0.1, 16, 32, 16, 32), batch_size=4
    ),
}
OFFLINE = ("--perceptual-weights", "random", "--device", "cpu")
LAST, BEST = "last.safetensors", "best.safetensors"


@contextmanager
def tiny_presets():
    threads = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1, "blas"):  # as in the processes that it starts
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setattr(validation, "CASES", (2, 2))
        for name, preset in TINY.items():
            patch.setitem(PRESETS, name, preset)
        yield
    torch.set_num_threads(threads)


def train(out, *args, preset="points"):
    """Run the command in this process, and return the run's record."""
    fresh = () if "--init" in args else ("--preset", preset, "--backbone-weights", "random")
    fresh += ("--transformer-weights", "random") if fresh and preset == "frozen" else ()
    commands.train("grevy train", list(map(str, ("--out", out, *fresh, *OFFLINE, *args))))
    return record(out)


def record(out):
    return json.loads((out / "run.json").read_text())


def same_tensors(one, other):
    one, other = load_file(one), load_file(other)
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def after_steps(patch, count, action):
    """Do `action` once `count` more steps have been taken."""
    step, taken = Stepper.step, []

    def counted(*args):
        step(*args)
        taken.append(None)
        if len(taken) == count:
            action()

    patch.setattr(Stepper, "step", counted)

"""What the tests of `grevy train` share: tiny presets, and ways to look at a run."""

import json
from dataclasses import replace

import torch
from safetensors.torch import load_file

from grevy.networks.design import Design
from train import commands
from train.presets import PRESETS

TINY = {
    "points": replace(
        PRESETS["compact"],
        design=Design("points", "test_resnet", 96, 0.06, width=32, features=32),
        batch_size=4,
        growth=((0.5, 2 / 3),),
    ),
    "flat": replace(
        PRESETS["smalst-small"], design=Design("flat", "test_resnet", 64, 0.1, 16, 32, 16, 32), batch_size=4
    ),
}
OFFLINE = ("--perceptual-weights", "random", "--device", "cpu")


def train(out, *args, preset="points"):
    """Run the command in this process, and return the run's record."""
    fresh = () if "--init" in args else ("--preset", preset, "--backbone-weights", "random")
    commands.train("grevy train", list(map(str, ("--out", out, *fresh, *OFFLINE, *args))))
    return record(out)


def record(out):
    return json.loads((out / "run.json").read_text())


def same_tensors(one, other):
    one, other = load_file(one), load_file(other)
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)

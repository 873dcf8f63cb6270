"""Fixtures that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from PIL import Image

import generator
import grevy

settings.register_profile("grevy", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("grevy")

SMALL = {"subjects": 3, "per_subject": 6, "renderer": "raster", "backgrounds": "builtin", "workers": 2}
SMALL |= {"preset": "paper"}
WILD = SMALL | {"preset": "wild", "subjects": 4, "size": 192, "texture_size": 256, "workers": 1}
WILD |= {"herd_share": 0.75, "truncation_share": 0.3}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep the tests away from the user's cache."""
    os.environ["GREVY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def model():
    return grevy.built_in_model("zebra")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A dataset made with `SMALL`: each sample has one clean, whole animal. Copy it before changing it."""
    return made_once(tmp_path_factory, "small", SMALL)


@pytest.fixture(scope="session")
def wild(tmp_path_factory):
    """Likewise with `WILD`: herds, foliage and cuts."""
    return made_once(tmp_path_factory, "wild", WILD)


def made_once(tmp_path_factory, name, options):
    """For all test processes."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / f"{name}.lock"):
        return generator.generate(out=base / name, quiet=True, **options)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory, model):
    """A run's folder with a tiny untrained network that has decoders."""
    import torch

    from grevy.networks.design import Design
    from grevy.networks.network import Network
    from grevy.networks.storage import BEST, save_network

    folder = tmp_path_factory.mktemp("checkpoint")
    design = Design("flat", "test_resnet", size=64, margin=0.1, width=16, features=32, flow_channels=16, flow_size=64)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_network(folder / BEST, Network(model, design))
    return folder


@pytest.fixture(scope="module")
def tiny():
    """Tiny presets for `grevy train`."""
    from trainings import tiny_presets

    with tiny_presets():
        yield


@pytest.fixture(scope="session")
def finished(small, tmp_path_factory):
    """A training run of six steps. Copy it before changing it."""
    from trainings import tiny_presets, train

    out = tmp_path_factory.mktemp("finished") / "run"
    with tiny_presets():
        train(out, small.root, "--epochs", 2)
    return out


@pytest.fixture(scope="module")
def truth(model):
    """A known animal in its photo."""
    from oracles import lopsided

    return lopsided(model)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of three smooth pictures."""
    folder = tmp_path_factory.mktemp("photos")
    for i, coarse in enumerate(np.random.default_rng(0).integers(60, 220, (3, 4, 5, 3), np.uint8)):
        Image.fromarray(coarse).resize((400, 320), Image.Resampling.BICUBIC).save(folder / f"{i}.jpg")
    return folder


@pytest.fixture
def run(tmp_path):
    """Run one of the installed programs in an empty folder, as a user would."""

    def run(program, *args, env=None):
        command = [Path(sys.executable).with_name(program), *map(str, args)]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | (env or {}), capture_output=True, text=True, timeout=600
        )

    return run

"""The built package in fresh environments, and what other systems do differently. The full tests download packages."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import generator
import grevy
from blender_scenes.session import how_to_get_blender, wheels
from grevy.prediction.folder import safe_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
SOURCES = {
    path.relative_to(ROOT).as_posix()
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.*")
    if "__pycache__" not in path.parts
}
BPY_WHEELS = {
    ("Linux", "x86_64"): {"3.11": "4.5", "3.13": "5.2"},
    ("Linux", "aarch64"): {},
    ("Darwin", "arm64"): {"3.11": "4.5", "3.13": "5.2"},
    ("Darwin", "x86_64"): {"3.11": "4.5"},
    ("Windows", "AMD64"): {"3.11": "4.5", "3.13": "5.2"},
    ("Windows", "ARM64"): {"3.11": "4.5", "3.13": "5.2"},
}
"""As PyPI lists them."""
TINY = {"subjects": 1, "per_subject": 2, "size": 128, "texture_size": 256, "workers": 1, "backgrounds": "builtin"}


@pytest.mark.parametrize(("system", "machine"), BPY_WHEELS)
def test_bpy_is_required_and_advised_just_where_it_has_a_wheel(system, machine):
    releases = BPY_WHEELS[system, machine]
    requirements = [one for one in map(Requirement, PROJECT["project"]["dependencies"]) if one.name == "bpy"]
    assert wheels(system, machine) == releases
    for python in ("3.11", "3.12", "3.13", "3.14"):
        place = {"python_version": python, "platform_system": system, "platform_machine": machine}
        asked = [one.specifier for one in requirements if one.marker.evaluate(place)]
        advice = how_to_get_blender(python, system, machine)
        if python in releases:
            assert len(asked) == 1 and releases[python] in asked[0] and f"bpy=={releases[python]}.*" in advice
        else:
            assert not asked and "pip install" not in advice and all(other in advice for other in releases)


def test_file_names_suit_windows_and_macos():
    assert len({name.casefold() for name in SOURCES}) == len(SOURCES)
    for stem in ("Aux", "nul", "COM1", "a:b?", "end. "):
        assert re.fullmatch(r"(?i)(?!(aux|nul|com1)$)\w+", safe_name(stem))


@pytest.mark.full
def test_a_pipe_in_windows_encoding_takes_any_name(small, run, tmp_path):
    shutil.copytree(small.root, tmp_path / "斑马")
    result = run("grevy", "view", "斑马", "--sheet", "斑马.png", env={"PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0 and r"\u6591\u9a6c.png" in result.stdout, result.stderr


@pytest.mark.full
@pytest.mark.parametrize("args", [("--epochs", 0.5), ("--stream", "--epochs", 0.0005)], ids=["shards", "stream"])
def test_training_needs_no_fork(small, tiny, tmp_path, monkeypatch, args):
    from torch.utils.data import DataLoader
    from trainings import LAST, same_tensors, train

    args = args if "--stream" in args else (small.root, *args)
    train(tmp_path / "alone", *args, "--workers", 0)
    monkeypatch.setattr("train.loader.DataLoader", partial(DataLoader, multiprocessing_context="spawn"))
    train(tmp_path / "spawned", *args, "--workers", 1)
    assert same_tensors(tmp_path / "alone" / LAST, tmp_path / "spawned" / LAST)


def call(*command, cwd, succeeds=True, **variables):
    """Without this checkout on the path."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | variables
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=1200)
    assert (result.returncode == 0) == succeeds and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that pip makes of it."""
    out = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "pip", "install", "--no-compile", "--target", "tools", "hatchling", cwd=out)
    call(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", out, cwd=ROOT, PYTHONPATH=str(out / "tools"))
    (sdist,) = out.glob("*.tar.gz")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=out)
    (wheel,) = out.glob("*.whl")
    return sdist, wheel


@pytest.mark.full
def test_the_wheel_has_the_packages_with_their_assets_and_nothing_else(built):
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        tops, names = {name.split("/")[1] for name in sdist.getnames()}, set(wheel.namelist())
    own = {name for name in names if ".dist-info/" not in name}
    assert own == SOURCES and any(name.endswith("/LICENSE") for name in names)
    assets = {"equid.npz", "bird.npz", "fitted.npz", "equid.safetensors", "guide.toml", "index.html", "main.js"}
    assert assets <= {Path(name).name for name in own}
    assert {Path(name).suffix for name in own} <= {
        ".py",
        ".npz",
        ".safetensors",
        ".toml",
        ".html",
        ".css",
        ".js",
        ".svg",
    }
    beside = {"benchmarks", "docs", "tests", ".gitignore", "LICENSE", "Makefile", "PKG-INFO", "README.md"}
    assert tops == {*PACKAGES, *beside, "pyproject.toml"}
    assert max(file.stat().st_size for file in built) < 50e6


def interpreter(version):
    """On the path, or one of pyenv's."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for python in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        if python and not subprocess.run([python, "-c", ""], capture_output=True).returncode:
            return python
    pytest.skip(f"needs Python {version}")


@pytest.mark.full
@pytest.mark.parametrize(("version", "source"), [("3.11", "wheel"), ("3.12", "wheel"), ("3.13", "git")])
def test_a_fresh_install_generates_beside_a_users_own_files(built, tmp_path, version, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    home, programs = tmp_path / "Zoë's project", tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    home.mkdir()
    for name in ("train", "generator", "capture"):
        (home / f"{name}.py").write_text("raise SystemExit('This is the user\\'s own.')")
    call(interpreter(version), "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    pip = sys.executable, "-m", "pip", "--python", programs.parent
    call(*pip, "install", "--no-compile", built[1] if source == "wheel" else f"git+{ROOT.as_uri()}", cwd=tmp_path)

    generate = [programs / "generate-dataset", *(f"--{name.replace('_', '-')}={TINY[name]}" for name in TINY)]
    if version == "3.12":
        refusal = call(*generate, cwd=home, succeeds=False).stderr
        assert "Python 3.11 or 3.13" in refusal and "--renderer raster" in refusal and not (home / "outputs").exists()
        generate.append("--renderer=raster")
    for species in ("zebra", "bird"):
        said = call(*generate, "--species", species, "--out", species, cwd=home, PYTHONWARNINGS="default")
        assert len(said.stdout.splitlines()) == 2 and "warning" not in (said.stdout + said.stderr).lower(), said
        call(programs / "grevy", "verify", species, cwd=home)
    assert 'pip install "grevy[train]"' in call(programs / "grevy", "train", "zebra", cwd=home, succeeds=False).stderr
    call(programs / "python", "-m", "grevy", "export", "bird", "--format", "coco", "--out", "coco", cwd=home)

    ours = generator.generate(out=tmp_path / "ours", renderer="raster", quiet=True, **TINY)
    for theirs, due in zip(grevy.open_dataset(home / "zebra"), ours, strict=True):
        assert (theirs["silhouette"] != due["silhouette"]).mean() < 1e-3
        np.testing.assert_allclose(theirs["keypoints"], due["keypoints"], atol=1e-3)
    shutil.rmtree(programs.parent)  # over a gigabyte

"""What each feature of the wild is worth on real photos: a dataset and a short run for each, scored on COCO files.

Run it again to go on. Rows share their subjects, poses, first weights and order of samples, as far as they can.
"""

import math
import os
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro

from generator.options import WILD
from grevy.annotations import read_coco
from grevy.prediction.predictor import Predictor
from train.evaluation.cases import CocoCases
from train.evaluation.scoring import scored

SUBJECTS = {"zebra": 22, "horse": 22}
MOST_PER_SUBJECT = 60
SAMPLES_A_MINUTE = {"smalst-small": 600, "compact": 1550, "dino": 240}
"""On one Zen 3 core. Runs are set in samples, so that they repeat; the table gives the time that each really took."""


@dataclass(frozen=True)
class Benchmark:
    """Each run takes one core."""

    out: tyro.conf.Positional[Path]
    backgrounds: str
    photos: tuple[Path, ...] = ()
    """COCO files with masks. Without any, nothing is scored yet."""
    minutes: float = 3
    """Of training, for each row."""


class Row(NamedTuple):
    """One network on one recipe."""

    preset: str
    recipe: str
    """paper, wild, or one feature over paper."""
    seed: int = 0


ROWS = [
    Row("smalst-small", "paper"),
    Row("dino", "paper"),
    *(Row("dino", feature) for feature in WILD),
    Row("dino", "wild"),
    Row("dino", "paper", seed=1),
    Row("compact", "wild"),
]


def run(command: str, *args: object) -> float:
    """Run one of Grevy's commands on one thread, and return its minutes on the CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program = Path(sys.executable).with_name(command)
    subprocess.run([program, *map(str, args)], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=sys.stderr)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])) / 60


def trained(chosen: Benchmark, row: Row) -> Path:
    """The row's run."""
    folder, samples = chosen.out / "-".join(map(str, row)), chosen.minutes * SAMPLES_A_MINUTE[row.preset]
    if (folder / "minutes").exists():
        return folder
    training_subjects = 0.9 * sum(SUBJECTS.values())
    each = min(math.ceil(samples / training_subjects), MOST_PER_SUBJECT)
    recipe = ["--preset", "wild" if row.recipe == "wild" else "paper"]
    recipe += [f"--{row.recipe.replace('_', '-')}-share", str(WILD[row.recipe])] if row.recipe in WILD else []
    for number, (species, subjects) in enumerate(SUBJECTS.items()):
        run(
            "generate-dataset",
            *("--out", folder / species, "--species", species, "--subjects", subjects, "--per-subject", each, *recipe),
            *("--seed", 2 * row.seed + number, "--backgrounds", chosen.backgrounds, "--renderer", "raster"),
            *("--size", 384, "--texture-size", 512, "--workers", 1, "--quiet"),
        )
    options = ("--preset", row.preset, "--seed", row.seed, "--epochs", samples / (each * training_subjects))
    minutes = run("grevy", "train", *(folder / species for species in SUBJECTS), "--out", folder / "run", *options)
    (folder / "minutes").write_text(f"{minutes:.1f}")
    return folder


def main(chosen: Benchmark) -> None:
    """Print the table: mean IoU on each file."""
    for row in ROWS:
        folder, means = trained(chosen, row), []
        for path in chosen.photos:
            predictor = Predictor(folder / "run" / "last.safetensors")
            cases = CocoCases(read_coco(path, predictor.model), predictor.model)
            means.append(np.mean([result.scores["iou"] for result, _, _ in scored(predictor, cases)]))
        print("|", " | ".join([*map(str, row), (folder / "minutes").read_text(), *(f"{m:.3f}" for m in means)]), "|")


if __name__ == "__main__":
    main(tyro.cli(Benchmark))

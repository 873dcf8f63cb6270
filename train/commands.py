"""`grevy train`. It imports the heavy parts late, so that --help is quick."""

import os
import time

import tyro

from train.options import Options, checked


def train(prog: str, args: list[str]) -> None:
    """`grevy train`."""
    began = time.monotonic()
    options = checked(tyro.cli(Options, prog=prog, args=args))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin on the cores that torch needs
    from train.job import run_job

    run_job(options, began)

"""The core's commands."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from grevy.errors import GrevyError

SHOWN_PROBLEMS = 30


@dataclass(frozen=True)
class Verify:
    """Check a dataset's checksums, and that its labels agree with one another."""

    dataset: tyro.conf.Positional[Path]
    """The dataset's folder."""
    workers: int | None = None
    """Processes. Without it, one a core."""


def verify(prog: str, args: list[str]) -> None:
    """`grevy verify`."""
    command = tyro.cli(Verify, prog=prog, args=args)
    from grevy.console import progress_bar, say, warn
    from grevy.dataset.reader import open_dataset
    from grevy.dataset.verify import verify

    if command.workers is not None and command.workers < 1:
        raise GrevyError(f"--workers cannot be {command.workers}. Give 1 or more.")
    with progress_bar("Checking", len(open_dataset(command.dataset))) as show:
        report = verify(command.dataset, command.workers, show)
    for problem in report.problems[:SHOWN_PROBLEMS]:
        warn(problem)
    if count := len(report.problems):
        raise GrevyError(f"{command.dataset} has {count:,} problem{'s' * (count > 1)}.")
    say(f"{command.dataset} is sound: {report.samples:,} samples in {report.shards:,} shards.")

"""The worker processes of this machine. `generator.cluster` has a crew of the same form on Dask."""

import os
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from joblib import Parallel, delayed, parallel_config

from generator.backgrounds import Catalogue
from generator.limits import default_workers
from generator.options import Options
from generator.worker import Run, Task, start_worker, warm_up, write_shards
from grevy.errors import GrevyError

Progress = Callable[[int], None]
Results = Generator[Task, None, None]


class Crew(Protocol):
    """Workers that write shards."""

    size: int

    def warming(self, run: Run) -> AbstractContextManager[None]:
        """Find out meanwhile what they lack, before anything is written."""

    def write(self, run: Run, backgrounds: Catalogue, tasks: list[Task], progress: Progress) -> Results:
        """Give each task when it is done, and tell `progress` how many samples are."""


@contextmanager
def local_crew(options: Options) -> Iterator[Crew]:
    """As many as the options ask for, or as fit."""
    size = min(
        options.workers or default_workers(), -(-options.subjects * options.per_subject // options.portion.count)
    )
    with processes(
        f"A worker died while writing {options.root}: Blender crashed, or memory ran out. Finished shards are safe."
    ):
        yield _Local(size)


@contextmanager
def processes(on_death: str) -> Iterator[None]:
    """Have joblib use worker processes of one thread, which end with this one. `on_death` is said if one dies."""
    try:
        with parallel_config("loky", inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)):
            yield
    except BrokenExecutor as error:
        raise GrevyError(
            f"{on_death} Run the same command again to resume, with fewer --workers if memory is short."
        ) from error


class _Local:
    def __init__(self, size: int) -> None:
        # joblib would run a single job in this process, where Blender could crash it or clear the caller's scene.
        self.size, self._pool = size, Parallel(max(size, 2), return_as="generator", batch_size=1)

    @contextmanager
    def warming(self, run: Run) -> Iterator[None]:
        warming = self._pool(delayed(warm_up)(run) for _ in range(self.size))
        try:
            yield
        finally:
            list(warming)

    def write(self, run: Run, backgrounds: Catalogue, tasks: list[Task], progress: Progress) -> Results:
        if self.size == 1:
            tasks = [Task([span for task in tasks for span in task.spans], tasks[0].preview)]
        with tempfile.TemporaryDirectory(prefix="grevy-") as scratch:
            tally = Path(scratch, "tally")
            tally.touch()
            with _ticking(lambda: progress(tally.stat().st_size)):
                yield from self._pool(delayed(write_shards)(run, backgrounds, task, tally) for task in tasks)


@contextmanager
def _ticking(tick: Callable[[], None]) -> Iterator[None]:
    """Call `tick` a few times a second, and at the end."""
    over = threading.Event()

    def keep_ticking() -> None:
        while not over.wait(0.25):
            tick()

    ticker = threading.Thread(target=keep_ticking, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        over.set()
        ticker.join()
    tick()

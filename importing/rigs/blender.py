"""Blender in a process of its own, so that its chatter and its crashes stay there."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from blender_scenes.rigs import reader
from blender_scenes.rigs.data import UnfitRig
from generator.worker import start_worker
from grevy.errors import GrevyError


@contextmanager
def blender() -> Iterator[Callable[..., Any]]:
    """Give a function that calls a function with its arguments there."""
    with tempfile.TemporaryDirectory(prefix="grevy-", ignore_cleanup_errors=True) as scratch:
        pool = ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(), scratch))

        def call(function: Callable[..., Any], *args: Any) -> Any:
            try:
                return pool.submit(function, *args).result()
            except (GrevyError, UnfitRig):
                raise
            except BrokenExecutor:
                raise UnfitRig("made Blender crash, or run out of memory. If it is damaged, export it again.") from None
            except Exception as error:  # Blender's importers raise whatever a damaged file leads them to
                raise UnfitRig(f"cannot be read by Blender: {error!r}. Export it again.") from error

        try:
            yield call
        finally:
            pool.shutdown(kill_workers=True)


def _start(parent: int, scratch: str) -> None:
    reader.start(scratch)
    start_worker(parent)

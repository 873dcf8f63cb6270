"""What a Dask worker does with a task: each of its threads hands them to a process of its own.

That gives Blender a scene and a main thread to itself and BLAS one thread, however the worker was started, and keeps
a crash away from the worker.
"""

import dataclasses
import multiprocessing
import os
import pickle
from concurrent.futures import BrokenExecutor
from contextlib import suppress

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import LokyBackend

from generator.backgrounds import Catalogue
from generator.worker import Run, Task, start_worker, write_shards
from grevy.dataset.format import MODEL
from grevy.dataset.sealed import reading
from grevy.errors import GrevyError

PHOTOS = "photos.npy"
"""The catalogue's table, in the run's scratch folder."""
ATTEMPTS = 3
IDLE_SECONDS = 60
"""After which a process ends by itself, as when its run was killed."""

_idle: list[ProcessPoolExecutor] = []


def serve(parcel: bytes) -> None:
    """Do the task in it. If the process dies, another tries."""
    run, backgrounds, task = pickle.loads(parcel)
    options = run.options
    for name, path in (
        ("the dataset's folder", run.scratch),
        ("the photos in", None if backgrounds.fingerprint == "builtin" else backgrounds.root),
        ("the stage", options.stage),
        ("the captured subjects in", run.captured and run.captured.root),
    ):
        if path and not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a folder that is closed to us)
            shown = options.root if path == run.scratch else path
            raise GrevyError(f"It cannot see {name} {shown}. Every machine needs that shared, under the same path.")
    for _ in range(ATTEMPTS):
        process = _take_process()
        try:
            process.submit(_write, run, backgrounds, task).result()
        except BrokenExecutor:
            continue
        except BaseException:
            process.shutdown(kill_workers=True)
            raise
        _idle.append(process)
        return
    raise GrevyError(
        f"Its renderer died {ATTEMPTS} times over {task.spans[0].path(options.root)}: Blender crashed, or memory ran "
        f"out. Finished shards are safe. Run the same command again to resume, with fewer threads if memory is short."
    )


def release() -> None:
    """End the processes that have nothing to do."""
    with suppress(IndexError):
        while True:
            _idle.pop().shutdown(wait=False, kill_workers=True)


def _take_process() -> ProcessPoolExecutor:
    with suppress(IndexError):
        return _idle.pop()
    # Dask's workers are daemons, which may have no children lest those outlive them. Ours watch their parent.
    multiprocessing.current_process().daemon = False
    one_thread = dict.fromkeys(LokyBackend.MAX_NUM_THREADS_VARS, "1")
    return ProcessPoolExecutor(
        1, timeout=IDLE_SECONDS, initializer=start_worker, initargs=(os.getpid(),), env=one_thread
    )


def _write(run: Run, backgrounds: Catalogue, task: Task) -> None:
    with reading(model := run.options.root / MODEL):
        run = dataclasses.replace(run, model_file=model.read_bytes())
    if backgrounds.fingerprint != "builtin":
        backgrounds = dataclasses.replace(backgrounds, photos=np.load(run.scratch / PHOTOS, mmap_mode="r"))
    write_shards(run, backgrounds, task)

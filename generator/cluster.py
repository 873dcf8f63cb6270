"""A crew on a Dask cluster, through joblib's backend. `generator.remote` is the workers' side."""

import dataclasses
import io
import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend

import grevy
from generator.backgrounds import Catalogue
from generator.crew import Crew, Progress, Results
from generator.remote import PHOTOS, release
from generator.worker import Run, Task
from grevy.errors import GrevyError
from grevy.files import publish

AHEAD = 2048
"""Tasks that the scheduler is given beyond the crew's needs, for workers that join later."""
RESUME = "Finished shards are safe. Run the same command again to resume."


@contextmanager
def cluster_crew(address: str, workers: int | None, report: Callable[[str], None]) -> Iterator[Crew]:
    """The threads of the scheduler at `address`. Shards are cut for `workers`, or for those that it has at first."""
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise GrevyError('--cluster needs Dask. Run: pip install "grevy[cluster]"') from error
    with ExitStack() as stack:
        log = logging.getLogger("distributed")  # it prints tracebacks for what is reported here
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise GrevyError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Give --cluster the address that "
                f"`dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        if not client.nthreads():
            report(f"Waiting for a worker to join {address}.")
            client.wait_for_workers(1)
        threads = sum(client.nthreads().values())
        report(f"Cluster: {threads:,} thread{'s' * (threads > 1)} at {address}.")
        yield _Cluster(client, workers or max(threads, 1))
        with suppress(OSError):
            client.run(release, on_error="ignore")


def _courier() -> Callable[[str, bytes | None], str | None]:
    """What a worker runs. It returns a complaint, or None. Being nested, it travels by value, and so can speak where
    Grevy is missing. The scheduler needs no Grevy either, as long as the parcel is bytes."""

    def deliver(version: str, parcel: bytes | None) -> str | None:
        import socket

        worker = f"The Dask worker on {socket.gethostname()}"
        try:
            import grevy

            if grevy.__version__ != version:
                return f"{worker} has Grevy {grevy.__version__}. Install {version} there, and restart it."
            from generator.remote import serve
        except ImportError as error:
            return f"{worker} cannot import Grevy ({error}). Install Grevy {version} there, and restart it."
        try:
            if parcel:
                serve(parcel)
        except grevy.GrevyError as error:
            return f"{worker} reports: {error}"
        return None

    return deliver


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one, joblib would run the tasks in this process."""
        return max(n_jobs, 2)

    def submit(self, func: Any, callback: Any = None) -> Future:
        """joblib would wait for ever for a task that the scheduler has given up."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        """A task that was given up or cancelled has an exception for its result."""
        if isinstance(out, BaseException):
            cause = str(out).partition("\n")[0].partition(". ")[0].rstrip(".")
            raise GrevyError(f"The cluster could not finish a shard ({type(out).__name__}: {cause}). {RESUME}")
        results = super().retrieve_result_callback(out)
        for _, complaint in results:
            if complaint:
                raise GrevyError(complaint)
        return results


class _Cluster:
    def __init__(self, client: Any, size: int) -> None:
        self._client, self.size = client, size

    @contextmanager
    def warming(self, run: Run) -> Iterator[None]:
        # A worker that fails to answer may be leaving. If it stays, its first task tells.
        for complaint in self._client.run(_courier(), grevy.__version__, None, on_error="ignore").values():
            if complaint:
                raise GrevyError(complaint)
        yield

    def write(self, run: Run, backgrounds: Catalogue, tasks: list[Task], progress: Progress) -> Results:
        # What is large goes through the folder. Dask would send it with each task, or lose it with a worker.
        if backgrounds.photos is not None:
            np.save(table := io.BytesIO(), backgrounds.photos)
            publish(run.scratch / PHOTOS, table.getbuffer())
        light = dataclasses.replace(run, model_file=None), dataclasses.replace(backgrounds, photos=None)
        deliver, version = _courier(), grevy.__version__

        def write_shard(number: int, parcel: bytes) -> tuple[int, str | None]:
            return number, deliver(version, parcel)

        backend, ahead = _Backend(client=self._client), 2 * self.size + AHEAD
        pool = Parallel(self.size, backend, "generator_unordered", batch_size=1, pre_dispatch=ahead)
        made = 0
        for number, _ in pool(delayed(write_shard)(n, pickle.dumps((*light, task))) for n, task in enumerate(tasks)):
            progress(made := made + sum(span.size for span in tasks[number].spans))
            yield tasks[number]

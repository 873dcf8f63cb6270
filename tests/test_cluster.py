"""--cluster, on a Dask scheduler and workers that the tests start on the loopback interface."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from generating import assert_equal_datasets, make

from grevy import GrevyError

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

QUIET = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
QUIET |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


@contextmanager
def cluster_of(workers, **settings):
    with (
        dask.config.set({"distributed.worker.profile.enabled": False} | settings),
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **QUIET) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def wait_for(condition, running):
    while not condition():
        assert not running.done(), running.result()
        time.sleep(0.01)


def busy_worker(client):
    address = next(address for address, tasks in client.processing().items() if tasks)
    return psutil.Process(client.run(os.getpid, workers=[address])[address])


@pytest.mark.full
def test_a_cluster_that_loses_a_worker_and_a_renderer_makes_the_same_samples(tmp_path, photos):
    options = {"renderer": "hybrid", "backgrounds": photos, "subjects": 3, "per_subject": 8}
    expected = make(tmp_path / "expected", **options | {"workers": 1})
    with cluster_of(1) as (cluster, client), ThreadPoolExecutor() as threads:
        cluster.new_spec["options"]["nthreads"] = 2
        cluster.scale(2)
        client.wait_for_workers(2)
        running = threads.submit(make, tmp_path / "set", cluster=cluster.scheduler_address, **options)
        wait_for(lambda: list(tmp_path.glob("set/shards/*.h5")), running)
        lost = busy_worker(client)
        other = next(psutil.Process(pid) for pid in client.run(os.getpid).values() if pid != lost.pid)
        next(child for child in other.children() if "LokyProcess" in " ".join(child.cmdline())).kill()
        lost.kill()
        assert not running.done()
        running.result(300)
    assert_equal_datasets(tmp_path / "set", expected)


@pytest.mark.full
def test_what_a_worker_lacks_is_named_and_a_lost_cluster_is_reported(tmp_path, photos):
    def change(version=None, missing=None, hidden=None):
        """Run on the worker."""
        import os
        import sys

        import grevy

        grevy.__dict__.setdefault("real", (grevy.__version__, os.path.exists))
        grevy.__version__ = version or grevy.real[0]
        os.path.exists = lambda path: not (hidden and str(path).startswith(hidden)) and grevy.real[1](path)
        if missing or sys.modules.get("generator.remote", 0) is None:
            sys.modules.update({missing: None}) if missing else sys.modules.pop("generator.remote")

    root, settings = tmp_path / "set", {"distributed.scheduler.allowed-failures": 0}
    with cluster_of(1, **settings) as (cluster, client), ThreadPoolExecutor() as threads:
        options = {"cluster": cluster.scheduler_address, "backgrounds": photos, "per_subject": 500}
        for fault, message, early in [
            ({"missing": "generator.remote"}, "cannot import Grevy", True),
            ({"version": "0.0.0"}, "has Grevy 0.0.0", True),
            ({"hidden": str(root)}, "cannot see the dataset's folder", False),
            ({"hidden": str(photos.resolve())}, "cannot see the photos", False),
        ]:
            client.run(change, **fault)
            with pytest.raises(GrevyError, match=f"The Dask worker on {socket.gethostname()} .*{message}"):
                make(root, **options)
            assert root.exists() != early
        client.run(change)
        for end, message in [(lambda: busy_worker(client).kill(), "KilledWorker"), (cluster.close, "again to resume")]:
            running = threads.submit(make, root, **options)
            wait_for(lambda: list(root.glob(".runs/*/photos.npy")) and any(client.processing().values()), running)
            end()
            with pytest.raises(GrevyError, match=message):
                running.result(120)


@pytest.mark.full
def test_no_scheduler_and_no_dask_get_messages(tmp_path, monkeypatch):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "pigeon://127.0.0.1:x"):
            with pytest.raises(GrevyError, match="Cannot reach a Dask scheduler"):
                make(tmp_path / "set", cluster=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(GrevyError, match=r"\[cluster\]"):
        make(tmp_path / "set", cluster=address)
    assert not list(tmp_path.iterdir())

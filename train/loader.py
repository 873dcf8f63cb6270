"""Batches on the device, made by worker processes or by this one."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, tee
from types import TracebackType

import cv2
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from grevy.errors import GrevyError
from train.losses import Batch
from train.sampling import Mixture, Request


@dataclass
class _Batches(Dataset):
    mixture: Mixture

    def __getitem__(self, request: Request) -> Batch | GrevyError:
        try:
            return default_collate(self.mixture.items(request))
        except GrevyError as error:
            return error  # torch would put a traceback into the message of one that a worker raises


def load_batch(mixture: Mixture, request: Request, device: torch.device) -> Batch:
    """One batch, made in this process."""
    return _joined([_Batches(mixture)[request]], device)


@contextmanager
def loading(
    mixture: Mixture, requests: Iterable[Request], device: torch.device, workers: int, parts: int = 1
) -> Iterator[Iterator[tuple[Request, Batch]]]:
    """Give each of the `requests` with its batch, in order. Workers read ahead.

    Each batch is made in `parts`. With as many as `workers`, a position always goes to the same worker.
    """
    ahead, behind = tee(requests)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # on more workers than cores
        loader = DataLoader(
            _Batches(mixture),
            batch_size=None,
            sampler=(part for request in ahead for part in _cut(request, parts)),
            num_workers=workers,
            pin_memory=device.type == "cuda",
            worker_init_fn=_start_worker,
        )
        loaded = iter(loader)
    try:
        yield ((request, _joined([next(loaded) for _ in range(parts)], device)) for request in behind)
    finally:
        if workers:  # they ignore the SIGTERM with which Python would end them at exit
            loaded._shutdown_workers()  # type: ignore[attr-defined]


def _cut(request: Request, parts: int) -> Iterator[Request]:
    cuts = (len(request.positions) * part // parts for part in range(parts + 1))
    return (request._replace(positions=request.positions[start:stop]) for start, stop in pairwise(cuts))


def _joined(parts: list[Batch | GrevyError], device: torch.device) -> Batch:
    moved = []
    for part in parts:
        if isinstance(part, GrevyError):
            raise part
        moved.append({name: tensor.to(device, non_blocking=True) for name, tensor in part.items()})
    return moved[0] if len(moved) == 1 else {name: torch.cat([part[name] for part in moved]) for name in moved[0]}


def _start_worker(_: int) -> None:
    """Terminals and schedulers signal every process. The trainer needs its workers until it has saved, and no longer:
    a forked one shares its lock on the run's folder."""
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.excepthook = _unless_cut_off

    def follow() -> None:
        if trainer := multiprocessing.parent_process():
            trainer.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _unless_cut_off(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """multiprocessing would print a traceback if the trainer is killed while it takes over a batch."""
    if not isinstance(error, ConnectionError | EOFError):
        sys.__excepthook__(kind, error, trace)

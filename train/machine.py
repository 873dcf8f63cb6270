"""What suits the machine: threads, loader workers, precision and compilation."""

import os
import shutil
from dataclasses import dataclass
from typing import Literal

import cv2
import torch
from joblib import cpu_count

from grevy.differentiable.screen import triton_runs
from grevy.errors import GrevyError
from grevy.networks.devices import fast_dtype
from train.budget import Budget
from train.options import Options
from train.presets import Preset
from train.ranks import Ranks

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
COMPILE_FROM_MINUTES = 8
"""On a GPU, shorter runs do not win back the time that compiling takes. On a CPU it gains only a few per cent."""
SAMPLES_A_MINUTE = {"cpu": 4_000, "cuda": 60_000}
"""Rough speeds, only to tell long runs from short ones before they start."""
MOST_READERS = 12
"""Workers that read shards for one GPU. More would only hold more memory."""


@dataclass(frozen=True)
class Machine:
    """How one process runs."""

    device: torch.device
    dtype: torch.dtype
    threads: int
    workers: int
    compiled: bool

    @classmethod
    def of(cls, options: Options, ranks: Ranks, budget: Budget, preset: Preset) -> "Machine":
        """As the options say, and else as suits."""
        device, kind = ranks.device, ranks.device.type
        if options.precision == "fp16" and kind == "cpu":
            raise GrevyError("--precision fp16 is for GPUs. On a CPU choose auto, fp32 or bf16.")
        cores = max(cpu_count(only_physical_cores=kind == "cpu") // ranks.on_host, 1)
        threads, workers = share_cores(cores, kind == "cuda", options.stream)
        if not options.stream and os.path.isdir("/dev/shm"):  # noqa: PTH112
            # Workers hand their batches over there, up to three each, and containers give it only 64 MB.
            workers = min(workers, shutil.disk_usage("/dev/shm").free // (4 * _batch_bytes(preset) * ranks.on_host))
        # The number of threads changes how sums are rounded, so --workers must not change it.
        asked = os.environ.get("OMP_NUM_THREADS", "")
        threads = max(int(asked), 1) if asked.isascii() and asked.isdigit() else threads
        workers = workers if options.workers is None else options.workers
        dtype = fast_dtype(device) if options.precision == "auto" else PRECISIONS[options.precision]
        return cls(device, dtype, threads, workers, _compiles(options.compile, device, budget))

    def __str__(self) -> str:
        precision = next(name for name, dtype in PRECISIONS.items() if dtype == self.dtype)
        place = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        place = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else place
        loader = f", {self.workers} loader worker{'s' * (self.workers > 1)}" * bool(self.workers)
        return f"{place}, {precision}{', compiled' * self.compiled}{loader}"

    def prepare(self) -> None:
        """Set this process up."""
        torch.set_num_threads(self.threads)
        cv2.setNumThreads(1)
        if self.device.type == "cuda":
            torch.backends.cudnn.benchmark = True


def share_cores(cores: int, gpu: bool, rendering: bool) -> tuple[int, int]:
    """Threads for torch, and loader workers. Together they never outnumber two or more cores: an OpenMP thread that
    has lost its core keeps all the others spinning."""
    if gpu:
        workers = max(cores - 1, 1) if rendering else min(max(cores - 2, 1), MOST_READERS)
        return 1, workers
    workers = cores // 2 if rendering else cores // 6
    return cores - workers, workers


def _batch_bytes(preset: Preset) -> int:
    """Roughly."""
    return preset.batch_size * (4 * preset.design.size**2 + 100_000 + 800_000 * bool(preset.design.flow_channels))


def _compiles(choice: Literal["auto", "on", "off"], device: torch.device, budget: Budget) -> bool:
    possible = shutil.which(os.environ.get("CXX", "g++")) is not None
    if device.type == "cuda":
        possible &= triton_runs() and torch.cuda.get_device_capability(device) >= (8, 0)
    if choice == "on" and not possible:
        raise GrevyError(
            "--compile on needs g++ or the compiler that CXX names. A GPU also needs Triton and Python's headers, and "
            "must be no older than Ampere."
        )
    long = device.type == "cuda" and budget.lasts(COMPILE_FROM_MINUTES, SAMPLES_A_MINUTE["cuda"])
    return choice == "on" or (choice == "auto" and possible and long)

"""The processes that torchrun starts, one for each device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from grevy.errors import GrevyError
from grevy.networks.devices import pick_device


@dataclass(frozen=True)
class Ranks:
    """This process among all that train together. Only the first one prints and writes."""

    device: torch.device
    rank: int = 0
    count: int = 1
    on_host: int = 1
    """How many of them share this machine's cores."""

    @property
    def first(self) -> bool:
        """Whether this is the one that prints and writes."""
        return self.rank == 0

    def greatest(self, *values: float) -> list[float]:
        """The greatest of each value over all processes. Whatever a clock or a signal decides must go through here,
        or one process would wait for ever for another. It does not wait for the GPU."""
        if self.count == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `values` over all processes, on the CPU."""
        values = values.cpu() / self.count
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def wait(self) -> None:
        """Go on once all processes are here."""
        self.greatest(0)


@contextmanager
def joined(device_name: str | None) -> Iterator[Ranks]:
    """Join the others if torchrun started this process, and take a device."""
    device = pick_device(device_name)
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if not launched or (count := int(os.environ["WORLD_SIZE"])) == 1:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        yield Ranks(device)
        return
    on_host = int(os.environ["LOCAL_WORLD_SIZE"])
    if device.type == "cuda":
        if ":" in (device_name or "") or on_host > torch.cuda.device_count():
            raise GrevyError(
                f"Each of torchrun's {on_host} processes takes a GPU of its own, and torch sees "
                f"{torch.cuda.device_count()}. Choose them with CUDA_VISIBLE_DEVICES, and not with --device."
            )
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    yield Ranks(device, distributed.get_rank(), count, on_host)
    distributed.destroy_process_group()  # not after an error: it could wait for the others, which torchrun then ends

"""The speed of training: the loader, a step against its networks alone, and the whole loop.

python benchmarks/training.py DATASET [--parts loader step loop] [--preset smalst] [--batch-size 64] [--device cuda]
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Literal

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as `grevy train` does, before NumPy is imported

import torch
import tyro

from grevy import CropDataset
from grevy.allocator import keep_freed_memory
from grevy.networks.network import Network
from grevy.networks.perceptual import Perceptual
from train.budget import Budget
from train.data import open_data
from train.loader import load_batch, loading
from train.losses import Batch, true_variables
from train.machine import Machine
from train.options import Options, checked, chosen_preset
from train.ranks import joined
from train.sampling import Mixture, Request
from train.step import Stepper


@dataclass(frozen=True)
class Benchmark:
    """The networks have random weights, which are as fast as any."""

    dataset: tyro.conf.Positional[Path]
    parts: tuple[Literal["loader", "step", "loop"], ...] = ("loader", "step", "loop")
    preset: str = "smalst"
    batch_size: int | None = None
    device: str | None = None
    workers: int | None = None
    compile: Literal["auto", "on", "off"] = "auto"
    samples: int = 2000
    """For the loader, after as many to warm up."""
    steps: int | None = None
    """For the other parts. Without it, 5 on a CPU and 100 on a GPU."""


def time_loader(path: Path, samples: int) -> None:
    """One worker's rate at 256², on samples in random order that it has not read before."""
    for label, textures in (("all targets", True), ("without textures", False)):
        crops = CropDataset(path, size=256, textures=textures)
        order = iter(torch.randperm(len(crops), generator=torch.Generator().manual_seed(0)).tolist())
        each = min(samples, len(crops) // 2)
        for _ in range(2):
            wall, cpu = time.perf_counter(), time.process_time()
            for i in islice(order, each):
                crops[i]
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        shards = len(crops.samples.spans)
        print(f"loader, {label}, {shards} shards: {each / wall:.0f} samples/s ({each / cpu:.0f} a CPU second)")


def time_step(stepper: Stepper, perceptual: Perceptual | None, batch: Batch, steps: int) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    network, images, device = stepper.network, batch["image"] / 255, stepper.ranks.device

    def bare() -> None:
        with torch.autocast(device.type, stepper.dtype, enabled=stepper.dtype != torch.float32):
            output = network(images)
            results = [*output.variables, *(output.located or ()), *([] if output.flow is None else [output.flow])]
            if perceptual is not None:  # as in the loss: one image with a gradient, and one without
                results.append(perceptual(images.clone().requires_grad_(), images))
        torch.stack([result.float().mean() for result in results]).sum().backward()
        network.zero_grad()

    def timed(work: Callable[[], None]) -> float:
        started = time.perf_counter()
        work()
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - started

    times = [(timed(bare), timed(lambda: stepper.step(batch, 0.5))) for _ in range(2 + steps)][2:]
    alone, whole = (1000 * median(column) for column in zip(*times, strict=True))
    terms = len(stepper.review()[-1]) - 1
    print(f"networks alone, forward and backward: {alone:.0f} ms")
    print(f"step with {terms} losses and the optimiser: {whole:.0f} ms, {whole / alone:.2f} times that")


def time_loop(stepper: Stepper, mixture: Mixture, machine: Machine, steps: int) -> None:
    """Loading and steps, as in a run. The first third, which also drains what was read ahead, does not count."""
    size, side, warm = stepper.preset.batch_size, stepper.preset.design.size, max(steps // 2, 1)
    requests = (Request(step, step * size, range(size), side) for step in count())
    with loading(mixture, requests, machine.device, machine.workers) as batches:
        for stretch in (warm, steps):
            started = time.perf_counter()
            for _, batch in islice(batches, stretch):
                stepper.step(batch, 0.5)
                if stepper.review_due:
                    stepper.review()
            torch.get_device_module(machine.device).synchronize()
            seconds = time.perf_counter() - started
    print(f"loop, loading included: {steps * size / seconds:,.1f} images/s")


def main(chosen: Benchmark) -> None:
    """Print the figures."""
    keep_freed_memory()
    shared = {
        name: value for name, value in vars(chosen).items() if name not in ("dataset", "parts", "samples", "steps")
    }
    options = checked(Options(datasets=(chosen.dataset,), **shared))
    preset = chosen_preset(options, chosen.preset)
    with joined(options.device) as ranks:
        data = open_data(options, preset, None, 1)
        mixture = data.mixture(0, None)
        machine = Machine.of(options, ranks, Budget.of(None, None, preset, mixture.epoch), preset)
        if "loader" in chosen.parts:
            replace(machine, threads=1).prepare()
            time_loader(chosen.dataset, chosen.samples)
        if not {"step", "loop"} & set(chosen.parts):
            return
        machine.prepare()
        print(f"{chosen.preset}, batches of {preset.batch_size}, on {machine}")
        batch = load_batch(mixture, Request(0, 0, range(preset.batch_size), preset.design.size), machine.device)
        network = Network(data.model, preset.design)
        network.calibrate(true_variables(batch))
        perceptual = Perceptual(None) if preset.design.flow_channels else None
        stepper = Stepper(network, perceptual, preset, machine, ranks)
        steps = chosen.steps or (100 if machine.device.type == "cuda" else 5)
        if "step" in chosen.parts:
            time_step(stepper, perceptual, batch, steps)
        if "loop" in chosen.parts:
            time_loop(stepper, mixture, machine, steps)


if __name__ == "__main__":
    main(tyro.cli(Benchmark))

"""Minimising a batch of independent problems, in stages of Adam or of Gauss-Newton. What is minimised is the caller's
business."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]
"""Named tensors whose first axis runs over the N problems."""

BOLDER, WARIER = 0.4, 8.0
"""What a kept step and an undone one multiply Gauss-Newton's damping by."""
STUCK = 1e9


@dataclass(frozen=True)
class Stage:
    """A run of Adam."""

    terms: Callable[[Tensors], Tensors]
    """From all the values to named (N,) losses. A problem's losses must depend on its own values alone."""
    weights: Mapping[str, float]
    """The terms that count in this stage."""
    rates: Mapping[str, float]
    """The values that are free in this stage, each with about how far one step may move an element of it."""
    steps: int
    judge: str | None = None
    """The term whose lowest value picks the iterate to keep. With none, the weighted sum does."""
    last_share: float = 0.1
    """The rates fall along a half cosine to this share of themselves."""


class Quadratic(NamedTuple):
    """Each problem's energy, a sum of squares or the like, round some values."""

    energy: Tensor
    """(N,)."""
    system: Callable[[], tuple[Tensor, Tensor]]
    """Works out half its (N, X) gradient and half its (N, X, X) curvature, by the free values side by side."""


@dataclass(frozen=True)
class NewtonStage:
    """A run of Gauss-Newton. Free values are (N, n) each."""

    expand: Callable[[Tensors, int], Quadratic]
    """From all the values, and the number of the step."""
    free: tuple[str, ...]
    steps: int
    damping: Tensor | None = None
    """(X,) added to the curvature at first. It grows when a step is undone for raising the energy, and shrinks
    otherwise. With none, every step stands, and the last one is not scored."""
    bounds: Mapping[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    """The (n,) lowest and highest values of those that have any."""
    shared: str | None = None
    """A free value without bounds that all problems start with and keep alike. That makes them one problem."""


class Descent(NamedTuple):
    """Each problem's kept iterate."""

    values: dict[str, Tensor]
    score: Tensor
    """(N,) what the last stage's judge made of it: infinite for a problem that never had a finite loss."""


@torch.inference_mode(False)
def descend(start: Tensors, stages: Sequence[Stage | NewtonStage]) -> Descent:
    """Run one or more `stages`, each from what the one before has kept.

    A stage's start is among its candidates, so no score gets worse. No problem affects another, even by diverging,
    and nothing but the free values gets a gradient.
    """
    for stage in stages:
        result = _adam(start, stage) if isinstance(stage, Stage) else _newton(start, stage)
        start = result.values
    return result


@torch.enable_grad()
def _adam(start: Tensors, stage: Stage) -> Descent:
    best = {name: value.detach().clone() for name, value in start.items()}
    values = {name: value.clone().requires_grad_(name in stage.rates) for name, value in best.items()}
    free = [values[name] for name in stage.rates]
    lowest = free[0].new_full((len(free[0]),), torch.inf)
    # Adam scales each element by its own history, so summing the problems' losses does not couple them.
    optimiser = torch.optim.Adam([{"params": [value]} for value in free], betas=(0.9, 0.99))
    for step in range(stage.steps + 1):
        terms = stage.terms(values)
        loss = torch.stack([weight * terms[name] for name, weight in stage.weights.items()]).sum(0)
        with torch.no_grad():
            score = loss if stage.judge is None else terms[stage.judge]
            better = (score < lowest) & loss.isfinite()
            lowest = torch.where(better, score, lowest)
            for name in stage.rates:
                best[name] = torch.where(better.view(-1, *[1] * (best[name].ndim - 1)), values[name], best[name])
        if step == stage.steps:
            break
        share = stage.last_share + (1 - stage.last_share) * (1 + math.cos(math.pi * step / stage.steps)) / 2
        gradients = torch.autograd.grad(loss.sum(), free, materialize_grads=True)
        for group, rate, gradient in zip(optimiser.param_groups, stage.rates.values(), gradients, strict=True):
            group["lr"], group["params"][0].grad = rate * share, gradient.nan_to_num(0, 0, 0)
        optimiser.step()
    return Descent(best, lowest)


@torch.no_grad()
def _newton(start: Tensors, stage: NewtonStage) -> Descent:
    sizes = [start[name].shape[1] for name in stage.free]
    best = torch.cat([start[name] for name in stage.free], dim=1)
    limits = best.new_tensor([[-torch.inf], [torch.inf]]).repeat(1, best.shape[1])
    tied = None
    for name, part, first in zip(stage.free, limits.split(sizes, dim=1), accumulate(sizes, initial=0), strict=False):
        if name in stage.bounds:
            part.copy_(torch.stack(stage.bounds[name]))
        if name == stage.shared:
            tied = slice(first, first + part.shape[1])

    def named(free: Tensor) -> dict[str, Tensor]:
        return {**start, **dict(zip(stage.free, free.split(sizes, dim=1), strict=True))}

    best = best.clamp(*limits)
    if stage.damping is None:
        for step in range(stage.steps):
            gradient, curvature = stage.expand(named(best), step).system()
            best = (best + _step(gradient, curvature, tied)).clamp(*limits)
        return Descent(named(best), best.new_full((len(best),), torch.nan))

    here = stage.expand(named(best), 0)
    lowest, caution = here.energy.nan_to_num(torch.inf, torch.inf), best.new_ones((len(best), 1))
    gradient, curvature = here.system() if stage.steps else (best, best)
    for step in range(1, stage.steps + 1):
        # A value that presses against its bound is left out of the step, or the others would count on its moving.
        pressing = torch.where(gradient > 0, best <= limits[0], best >= limits[1])
        damped = curvature.clone()
        damped.diagonal(dim1=1, dim2=2).add_(stage.damping * caution + STUCK * pressing)
        trial = (best + _step(gradient, damped, tied).nan_to_num(0, 0, 0)).clamp(*limits)
        here = stage.expand(named(trial), step)
        better = here.energy < lowest if tied is None else (here.energy.sum() < lowest.sum()).expand(len(best))
        best, lowest = torch.where(better[:, None], trial, best), torch.where(better, here.energy, lowest)
        caution = caution * torch.where(better, BOLDER, WARIER)[:, None]
        if step < stage.steps and better.any():
            for old, new in zip((gradient, curvature), here.system(), strict=True):
                old[better] = new[better]
    return Descent(named(best), lowest)


def _step(gradient: Tensor, curvature: Tensor, tied: slice | None) -> Tensor:
    """(N, X) the way to each quadratic's lowest point, or to that of their sum if the `tied` part must be one."""
    factor = torch.linalg.cholesky_ex(curvature).L
    step = -torch.cholesky_solve(gradient[..., None], factor)
    if tied is not None:
        yielding = torch.cholesky_inverse(factor.double())[..., tied]
        firmness, wished = torch.linalg.inv(yielding[:, tied]), step[:, tied].double()
        agreed = torch.linalg.solve(firmness.sum(dim=0), (firmness @ wished).sum(dim=0))
        step += (yielding @ firmness @ (agreed - wished)).to(step)
        step[:, tied] = agreed.to(step)
    return step[..., 0]

"""Gradient descent on a batch of independent problems, in stages. What is minimised is the caller's business."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]
"""Named tensors whose first axis runs over the N problems."""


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


class Descent(NamedTuple):
    """Each problem's kept iterate."""

    values: dict[str, Tensor]
    score: Tensor
    """(N,) what the last stage's judge made of it: infinite for a problem that never had a finite loss."""


@torch.inference_mode(False)
def descend(start: Tensors, stages: Sequence[Stage]) -> Descent:
    """Run one or more `stages`, each from what the one before has kept.

    A stage's start is among its candidates, so no score gets worse. No problem affects another, even by diverging,
    and nothing but the free values gets a gradient.
    """
    result = _run(start, stages[0])
    for stage in stages[1:]:
        result = _run(result.values, stage)
    return result


@torch.enable_grad()
def _run(start: Tensors, stage: Stage) -> Descent:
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

"""Layers that several parts of the network share."""

from itertools import pairwise

from torch import nn

SLOPE = 0.2
"""Of every leaky ReLU, below zero."""


def dense(*sizes: int) -> nn.Sequential:
    """Fully connected blocks from each size to the next: linear, batch normalisation, leaky ReLU."""
    blocks: list[nn.Module] = []
    for before, after in pairwise(sizes):
        blocks += [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.LeakyReLU(SLOPE)]
    return nn.Sequential(*blocks)


def quiet_linear(before: int, after: int) -> nn.Linear:
    """A linear layer whose output starts at zero."""
    layer = nn.Linear(before, after)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer

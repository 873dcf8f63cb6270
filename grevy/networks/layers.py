"""Layers that several parts of the network share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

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


def _thought(width: int, inner: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), quiet_linear(inner, width))


class Residual(nn.Module):
    """A linear layer, and two blocks that each add to its output."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.first, self.blocks = nn.Linear(before, after), nn.ModuleList(_thought(after, after) for _ in range(2))

    def forward(self, values: Tensor) -> Tensor:
        """(N, before) to (N, after)."""
        values = self.first(values).float()
        for block in self.blocks:
            values = values + block(values)
        return values


class Attention(nn.Module):
    """One transformer block. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answer = quiet_linear(width, width)
        self.think = _thought(width, 2 * width)

    def forward(self, tokens: Tensor) -> Tensor:
        """(N, T, width), changed."""
        query, key, value = self.ask(tokens).unflatten(2, (3, -1, 32)).permute(2, 0, 3, 1, 4)
        if query.requires_grad and query.is_cpu and query.dtype == torch.bfloat16:
            # The fused kernel's gradient takes four times as long there.
            heard = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(dim=-1) @ value
        else:
            heard = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.answer(heard.transpose(1, 2).flatten(2))
        return tokens + self.think(tokens)


def convolution(before: int, after: int, side: int) -> nn.Sequential:
    """One that keeps the map's size, and batch normalisation."""
    return nn.Sequential(nn.Conv2d(before, after, side, padding=side // 2, bias=False), nn.BatchNorm2d(after))

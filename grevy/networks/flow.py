"""uv-flow: for each texel, the place in the crop that gives it its colour."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.networks.layers import SLOPE, dense

CELLS = 8
"""A decoder starts from its region's part of a grid with this many cells along each side of the atlas."""


class FlowDecoders(nn.Module):
    """One decoder for each of the atlas' (R, 4) `regions`, since a single one blurs the flow across their borders."""

    def __init__(self, regions: np.ndarray, features: int, channels: int, size: int) -> None:
        super().__init__()
        self.size, self.windows = size, np.rint(regions * size).astype(int).tolist()
        cells = np.rint((regions[:, 2:] - regions[:, :2]) * CELLS).clip(1).astype(int).tolist()
        rounds = round(math.log2(size / CELLS))
        self.decoders = nn.ModuleList(_decoder(features, channels, rows, columns, rounds) for columns, rows in cells)

    def forward(self, features: Tensor) -> Tensor:
        """(N, size, size, 2) places."""
        flow = features.new_zeros((len(features), self.size, self.size, 2), dtype=torch.float32)
        for decoder, (left, top, right, bottom) in zip(self.decoders, self.windows, strict=True):
            part = decoder(features).float().tanh()
            if part.shape[2:] != (bottom - top, right - left):
                part = functional.interpolate(part, (bottom - top, right - left), mode="bilinear")
            flow[:, top:bottom, left:right] = part.permute(0, 2, 3, 1)
        return flow


class _Grid(nn.Module):
    """A vector as a channels-last map."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.shape = rows, columns, -1

    def forward(self, vector: Tensor) -> Tensor:
        return vector.unflatten(1, self.shape).permute(0, 3, 1, 2)


def _decoder(features: int, channels: int, rows: int, columns: int, rounds: int) -> nn.Sequential:
    layers = [dense(features, *[channels * rows * columns] * 2), _Grid(rows, columns)]
    for _ in range(rounds):
        fewer = max(channels // 2, 8)
        layers += [
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(channels, fewer, 3, padding=1, padding_mode="reflect"),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(fewer, fewer, 3, padding=1),
            nn.GroupNorm(8, fewer),
            nn.LeakyReLU(SLOPE),
        ]
        channels = fewer
    return nn.Sequential(*layers, nn.Conv2d(channels, 2, 3, padding=1))


def sample_texture(images: Tensor, flow: Tensor) -> Tensor:
    """(N, C, T, T) values of (N, C, S, S) `images` at the places of (N, T, T, 2) `flow`."""
    # On a CPU, the backward pass of grid_sample crashes the process on a NaN place.
    return functional.grid_sample(images, flow.nan_to_num(), padding_mode="border", align_corners=False)

"""The encoder that finds the body's markers in the crop, in 3D, and says how sure it is of each."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.model.animal import AnimalModel
from grevy.model.markers import spread_markers
from grevy.networks.backbone import load_backbone
from grevy.networks.design import Design
from grevy.networks.layers import dense, quiet_linear

MARKERS = 84
USUAL_ERROR = 0.05
"""In places: what the spreads start at."""


class Located(NamedTuple):
    """What the encoder finds of P markers."""

    points: Tensor
    """(N, P, 3) places, and depth behind the markers' mean in the same unit."""
    spreads: Tensor
    """(N, P, 2) expected errors: across the crop, and in depth."""
    heat: Tensor
    """(N, P, h, w) logarithms of heatmaps that sum to one."""
    parts: Tensor
    """(N, 1 + parts, 2h, 2w) logits of the background and of each body part."""
    looks: Tensor
    """(N, width) what else it saw."""


class _Attention(nn.Module):
    """One transformer block. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answer = quiet_linear(width, width)
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), quiet_linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.ask(tokens).unflatten(2, (3, -1, 32)).permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.answer(heard.transpose(1, 2).flatten(2))
        return tokens + self.think(tokens)


def _convolution(before: int, after: int, side: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, after, side, padding=side // 2, bias=False), nn.BatchNorm2d(after))


class PointEncoder(nn.Module):
    """Heatmaps give each marker a first place. The markers then compare notes, and settle on places and depths."""

    marker_weights: Tensor
    marker_mirror: Tensor

    def __init__(self, model: AnimalModel, design: Design, weights: str | Path | None) -> None:
        super().__init__()
        markers, width = spread_markers(model, MARKERS), design.width
        self.register_buffer("marker_weights", torch.tensor(markers.weights), persistent=False)
        self.register_buffer("marker_mirror", torch.tensor(markers.mirror), persistent=False)
        count = len(markers.mirror)
        self.backbone = load_backbone(design.backbone, weights, (-3, -2, -1))
        self.lateral = nn.ModuleList(_convolution(channels, width, 1) for channels in self.backbone.channels)
        self.whole = nn.Linear(width, width)
        self.merge = nn.ModuleList(_convolution(width, width, 3) for _ in range(2))
        self.heat = nn.Linear(width, count)
        self.parts = nn.Conv2d(width, 4 * (1 + len(model.part_names)), 1)
        self.identity = nn.Parameter(0.5 * torch.randn(count, width))
        self.where = nn.Linear(4, width)
        self.discuss = nn.Sequential(_Attention(width), _Attention(width), nn.LayerNorm(width))
        self.settle = quiet_linear(width, 5)
        self.dense = dense(3 * count + width, design.features, design.features)

    def forward(self, images: Tensor) -> tuple[Tensor, Located]:
        """(N, features), and the markers."""
        located = self.locate(images)
        return self.summarise(located), located

    def locate(self, images: Tensor) -> Located:
        """Find the markers."""
        *finer, maps = (lateral(one) for lateral, one in zip(self.lateral, self.backbone(images), strict=True))
        # Which leg is the left one depends on where the head is, so every cell hears of the whole crop.
        maps = maps + self.whole(maps.mean((2, 3)))[..., None, None]
        for merge, fine in zip(self.merge, reversed(finer), strict=True):
            maps = fine + functional.interpolate(maps, fine.shape[2:], mode="bilinear")
            maps = maps + merge(functional.relu(maps))
        maps = functional.relu(maps)
        cells = maps.flatten(2).mT
        heat = self.heat(cells).mT.float().log_softmax(dim=-1)
        with torch.autocast(images.device.type, enabled=False):  # 16 bits would round places by a pixel
            chances, grid = heat.exp(), cell_places(maps.shape[2], heat.device)
            grid = torch.cartesian_prod(grid, grid).flip(1)
            first, squares = (chances @ torch.cat([grid, grid**2], dim=1)).split(2, dim=-1)
            width = ((squares - first**2).clamp(min=0) + 1e-4).sqrt()
        tokens = chances @ cells + self.identity + self.where(torch.cat([3 * first, 10 * width], dim=-1).detach())
        tokens = self.discuss(tokens)
        shift, depth, spreads = self.settle(tokens).float().split((2, 1, 2), dim=-1)
        points = torch.cat([first + 0.1 * shift, 0.3 * (depth - depth.mean(dim=1, keepdim=True))], dim=-1)
        parts = functional.pixel_shuffle(self.parts(maps), 2)
        heat = heat.unflatten(2, maps.shape[2:])
        return Located(points, USUAL_ERROR * spreads.clamp(-4, 4).exp(), heat, parts, tokens.mean(dim=1))

    def summarise(self, located: Located) -> Tensor:
        """The (N, features) that the heads read."""
        return self.dense(torch.cat([3 * located.points.detach().flatten(1), located.looks], dim=1))

    def locate_twice(self, images: Tensor) -> Located:
        """`locate`, averaged with its answer for the mirror image, each weighted by how sure it is."""
        one, other = self.locate(images), self.locate(images.flip(-1))
        points = other.points[:, self.marker_mirror] * other.points.new_tensor([-1, 1, 1])
        trust, other_trust = one.spreads**-2, other.spreads[:, self.marker_mirror] ** -2
        share = (other_trust / (trust + other_trust))[..., [0, 0, 1]]
        return one._replace(points=one.points.lerp(points, share), spreads=((trust + other_trust) / 2) ** -0.5)


def cell_places(count: int, device: torch.device) -> Tensor:
    """(count,) the places that a heatmap's columns, or rows, stand for."""
    return (torch.arange(count, device=device) + 0.5) * (2 / count) - 1

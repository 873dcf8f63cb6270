"""From a backbone's maps to one map at an eighth of the crop's size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.networks.layers import Attention, convolution

DROPPED = 0.05
"""The share of the tokens' channels that training leaves out, since it sees the very same tokens several times."""


class Pyramid(nn.Module):
    """Merges three maps with those `channels`, finest first."""

    def __init__(self, channels: list[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(convolution(count, width, 1) for count in channels)
        self.whole = nn.Linear(width, width)
        self.merge = nn.ModuleList(convolution(width, width, 3) for _ in channels[1:])

    def forward(self, seen: list[Tensor]) -> Tensor:
        """(N, width, h, w)."""
        *finer, maps = (lateral(one) for lateral, one in zip(self.lateral, seen, strict=True))
        # Which leg is the left one depends on where the head is, so every cell hears of the whole crop.
        maps = maps + self.whole(maps.mean((2, 3)))[..., None, None]
        for merge, fine in zip(self.merge, reversed(finer), strict=True):
            maps = fine + functional.interpolate(maps, fine.shape[2:], mode="bilinear")
            maps = maps + merge(functional.relu(maps))
        return functional.relu(maps)


class TokenReader(nn.Module):
    """Reads what `Frozen` gives: the tokens of `cells` × `cells` compare notes, and each then fills four finer ones."""

    def __init__(self, channels: tuple[int, int], cells: int, width: int) -> None:
        super().__init__()
        inner = (4 * width // 3 + 31) // 32 * 32
        # A few of a transformer's channels are twenty times the size of the rest, and would drown them.
        self.read = nn.Sequential(
            nn.BatchNorm2d(channels[0], affine=False), nn.Dropout2d(DROPPED), nn.Conv2d(channels[0], inner, 1)
        )
        self.places = nn.Parameter(0.1 * torch.randn(cells**2, inner))
        self.mix = nn.Sequential(Attention(inner), Attention(inner), nn.LayerNorm(inner), nn.Linear(inner, 4 * width))
        self.detail = nn.Sequential(nn.BatchNorm2d(channels[1], affine=False), nn.Conv2d(channels[1], width, 1))
        self.even = nn.BatchNorm2d(width)
        self.merge = nn.Sequential(
            nn.ReLU(), convolution(width, width // 2, 3), nn.ReLU(), convolution(width // 2, width, 1)
        )

    def forward(self, seen: list[Tensor]) -> Tensor:
        """(N, width, 2 cells, 2 cells)."""
        grid, detail = (maps.to(torch.float32, memory_format=torch.channels_last) for maps in seen)
        count, _, cells, _ = grid.shape
        tokens = self.mix(self.read(grid).flatten(2).mT + self.places)
        finer = tokens.view(count, cells, cells, 2, -1).transpose(2, 3).reshape(count, 2 * cells, 2 * cells, -1)
        maps = self.even(finer.permute(0, 3, 1, 2) + self.detail(detail))
        return functional.relu(maps + self.merge(maps))

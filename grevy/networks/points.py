"""The encoder that finds the body's markers in the crop, in 3D, and says how sure it is of each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.model.animal import AnimalModel
from grevy.model.markers import spread_markers
from grevy.networks.backbone import Backbone, load_backbone
from grevy.networks.design import Design
from grevy.networks.frozen import Frozen, FrozenStages
from grevy.networks.layers import Attention, Residual, dense, quiet_linear
from grevy.networks.necks import Pyramid, TokenReader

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
    """(N, 1 + parts, 2h, 2w) logits of the background and of each body part, as if nothing hid the animal."""
    in_sight: Tensor
    """(N, 2h, 2w) logits of where the animal is really seen."""
    looks: Tensor
    """(N, width) what else it saw."""

    @property
    def whole(self) -> Tensor:
        """(N, 2h, 2w) chances that the animal is there, seen or not."""
        return 1 - self.parts.float().softmax(dim=1)[:, 0]


class PointEncoder(nn.Module):
    """Heatmaps give each marker a first place. The markers then compare notes, and settle on places and depths."""

    marker_weights: Tensor
    marker_mirror: Tensor
    part_mirror: Tensor
    backbone: Backbone | Frozen | FrozenStages

    def __init__(
        self, model: AnimalModel, design: Design, weights: str | Path | None, transformer_weights: str | Path | None
    ) -> None:
        super().__init__()
        markers, width = spread_markers(model, MARKERS), design.width
        self.register_buffer("marker_weights", torch.tensor(markers.weights), persistent=False)
        self.register_buffer("marker_mirror", torch.tensor(markers.mirror), persistent=False)
        self.register_buffer("part_mirror", torch.tensor([0, *1 + _part_mirror(model)]), persistent=False)
        count = len(markers.mirror)
        if design.fixed_features:
            self.backbone = (
                Frozen(design, weights, transformer_weights) if design.transformer else FrozenStages(design, weights)
            )
            self.neck: nn.Module = TokenReader(self.backbone.channels, self.backbone.cells, width)
        else:
            self.backbone = load_backbone(design.backbone, weights, (-3, -2, -1))
            self.neck = Pyramid(self.backbone.channels, width)
        self.heat = nn.Linear(width, count)
        self.parts = nn.Conv2d(width, 4 * (2 + len(model.part_names)), 1)
        self.identity = nn.Parameter(0.5 * torch.randn(count, width))
        self.where = nn.Linear(4, width)
        self.discuss = nn.Sequential(Attention(width), Attention(width), nn.LayerNorm(width))
        self.settle = quiet_linear(width, 5)
        # A regressor's mesh is not fitted afterwards. With Muon's steps, residual blocks halve its error.
        sizes = 3 * count + width, design.features
        self.dense = Residual(*sizes) if design.regressor else dense(*sizes, design.features)

    def forward(self, seen: list[Tensor]) -> tuple[Tensor, Located]:
        """(N, features) and the markers, from the backbone's maps."""
        located = self.locate(seen)
        return self.summarise(located), located

    def locate(self, seen: list[Tensor]) -> Located:
        """Find the markers."""
        maps = self.neck(seen)
        cells = maps.flatten(2).mT
        heat = self.heat(cells).mT.float().log_softmax(dim=-1)
        with torch.autocast(maps.device.type, enabled=False):  # 16 bits would round places by a pixel
            chances, grid = heat.exp(), cell_places(maps.shape[2], heat.device)
            grid = torch.cartesian_prod(grid, grid).flip(1)
            first, squares = (chances @ torch.cat([grid, grid**2], dim=1)).split(2, dim=-1)
            width = ((squares - first**2).clamp(min=0) + 1e-4).sqrt()
        tokens = chances @ cells + self.identity + self.where(torch.cat([3 * first, 10 * width], dim=-1).detach())
        tokens = self.discuss(tokens)
        shift, depth, spreads = self.settle(tokens).float().split((2, 1, 2), dim=-1)
        points = torch.cat([first + 0.1 * shift, 0.3 * (depth - depth.mean(dim=1, keepdim=True))], dim=-1)
        spreads, heat = USUAL_ERROR * spreads.clamp(-4, 4).exp(), heat.unflatten(2, maps.shape[2:])
        in_sight, parts = functional.pixel_shuffle(self.parts(maps), 2).tensor_split([1], dim=1)
        return Located(points, spreads, heat, parts, in_sight[:, 0], tokens.mean(dim=1))

    def summarise(self, located: Located) -> Tensor:
        """The (N, features) that the heads read."""
        return self.dense(torch.cat([3 * located.points.detach().flatten(1), located.looks], dim=1))

    def locate_twice(self, images: Tensor) -> Located:
        """`locate`, averaged with its answer for the mirror image, each weighted by how sure it is."""
        one, other = (self.locate(self.backbone(view)) for view in (images, images.flip(-1)))
        points = other.points[:, self.marker_mirror] * other.points.new_tensor([-1, 1, 1])
        trust, other_trust = one.spreads**-2, other.spreads[:, self.marker_mirror] ** -2
        share = (other_trust / (trust + other_trust))[..., [0, 0, 1]]
        return one._replace(
            points=one.points.lerp(points, share),
            spreads=((trust + other_trust) / 2) ** -0.5,
            parts=(one.parts.log_softmax(1) + other.parts.log_softmax(1)[:, self.part_mirror].flip(-1)) / 2,
            in_sight=(one.in_sight + other.in_sight.flip(-1)) / 2,
        )


def _part_mirror(model: AnimalModel) -> np.ndarray:
    """(parts,) the part that most of each part's mirror image belongs to."""
    on_vertices = np.zeros(len(model.template), np.int64)
    on_vertices[model.faces] = model.face_parts[:, None]
    votes = np.eye(len(model.part_names)) / 2
    np.add.at(votes, (on_vertices, on_vertices[model.mirror]), 1)
    return votes.argmax(axis=1)


def cell_places(count: int, device: torch.device) -> Tensor:
    """(count,) the places that a heatmap's columns, or rows, stand for."""
    return (torch.arange(count, device=device) + 0.5) * (2 / count) - 1

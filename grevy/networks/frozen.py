"""Pretrained features that are never trained. Renders cannot pull them away from what they learned of real photos."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.errors import GrevyError
from grevy.networks.backbone import load_backbone, timm_network
from grevy.networks.design import Design

CELL = 16
"""Pixels of the crop along each side of a token."""
DETAIL = 96
"""Channels of a convolutional backbone's finer map that are read. All of a ResNet-50's would triple an echo's size."""


class Frozen(nn.Module):
    """A vision transformer tells what each cell shows. A convolutional backbone's early layers tell where edges are."""

    mean: Tensor
    std: Tensor

    def __init__(self, design: Design, weights: str | Path | None, transformer_weights: str | Path | None) -> None:
        super().__init__()
        self.cells, self.blocks = design.size // CELL, list(design.blocks)
        self.transformer = load_transformer(design, transformer_weights)
        self.detail = load_backbone(design.backbone, weights, (-3,))
        if self.detail.strides != [CELL // 2]:
            raise GrevyError(f"The backbone {design.backbone} has no map at an eighth of the crop's size to lend.")
        self.channels = len(self.blocks) * self.transformer.embed_dim, self.detail.channels[0]
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(self.transformer.pretrained_cfg[name])[:, None, None])
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Frozen":
        """It stays in eval mode."""
        return super().train(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> list[Tensor]:
        """(N, C, S/16, S/16) tokens and an (N, D, S/8, S/8) map, in float16, as training keeps them."""
        fitted = functional.interpolate(images, self.transformer.patch_embed.img_size, mode="bilinear", antialias=True)
        tokens = self.transformer.forward_intermediates(
            (fitted - self.mean) / self.std, self.blocks, norm=True, output_fmt="NLC", intermediates_only=True
        )
        grid = torch.cat(tokens, dim=-1).unflatten(1, (self.cells, self.cells)).permute(0, 3, 1, 2)
        return [grid.half(), self.detail(images)[0].half()]


class FrozenStages(nn.Module):
    """A convolutional backbone alone, as a stand-in for `Frozen`."""

    def __init__(self, design: Design, weights: str | Path | None) -> None:
        super().__init__()
        self.cells, self.stages = design.size // CELL, load_backbone(design.backbone, weights, (-3, -2))
        if self.stages.strides != [CELL // 2, CELL]:
            raise GrevyError(f"The backbone {design.backbone} has no maps at an eighth and a sixteenth of the size.")
        self.channels = self.stages.channels[1], min(self.stages.channels[0], DETAIL)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "FrozenStages":
        """It stays in eval mode."""
        return super().train(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> list[Tensor]:
        """(N, C, S/16, S/16) and (N, D, S/8, S/8) maps, in float16."""
        detail, grid = self.stages(images)
        return [grid.half(), detail[:, :DETAIL].half()]


def load_transformer(design: Design, weights: str | Path | None) -> Any:
    """The design's timm VisionTransformer, with a patch for each cell and no blocks beyond those that are read."""
    assert design.transformer is not None
    name, depth = design.transformer, max(design.blocks) + 1
    transformer = timm_network(name, weights, img_size=design.size // CELL * _patch_side(name, depth), num_classes=0)
    transformer.blocks = transformer.blocks[:depth]
    return transformer


@cache
def _patch_side(name: str, depth: int) -> int:
    with torch.device("meta"):
        outline = timm_network(name, None)
    if type(outline).__name__ != "VisionTransformer" or depth > len(outline.blocks):
        raise GrevyError(f"{name} is no plain vision transformer of {depth} blocks or more.")
    return outline.patch_embed.patch_size[0]


def transformer_digest(transformer: Any) -> str:
    """A SHA-256 of its blocks' weights. The positions' are resampled, which rounds differently on each machine."""
    digest = hashlib.sha256()
    for _, weight in sorted(transformer.blocks.state_dict().items()):
        digest.update(weight.cpu().contiguous().numpy())
    return digest.hexdigest()

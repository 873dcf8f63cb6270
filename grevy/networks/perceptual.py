"""A perceptual distance between images: LPIPS (Zhang et al. 2018) with equal weights, on a ResNet-18's early stages."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from grevy.networks.backbone import load_backbone

BACKBONE = "resnet18.a1_in1k"
STAGES = (0, 1)
"""The stem and the first stage. Later maps cost more, and place an outline less exactly."""


class Perceptual(nn.Module):
    """Frozen, and always in eval mode. `weights` is "pretrained", a file of the backbone's weights, or None: random."""

    def __init__(self, weights: str | Path | None = "pretrained") -> None:
        super().__init__()
        self.backbone = load_backbone(BACKBONE, weights, STAGES).requires_grad_(False)
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Stay in eval mode, or batch normalisation would mix the images and drift from its pretrained statistics."""
        return super().train(False)

    def features(self, images: Tensor) -> list[Tensor]:
        """Maps of unit vectors, one for each stage, of (N, 3, H, W) RGB `images` in [0, 1]."""
        maps = (stage.float() for stage in self.backbone(images))
        return [stage * ((stage * stage).sum(1, keepdim=True) + 1e-6).rsqrt() for stage in maps]

    def distance(self, images: Tensor, features: list[Tensor]) -> Tensor:
        """(N,) from `images` to those that gave `features`: the mean squared difference, summed over the stages."""
        apart = (ours - theirs for ours, theirs in zip(self.features(images), features, strict=True))
        return torch.stack([(stage * stage).sum(1).mean((1, 2)) for stage in apart]).sum(0)

    def forward(self, images: Tensor, others: Tensor) -> Tensor:
        """(N,) distances between two batches of (N, 3, H, W) RGB images in [0, 1]."""
        return self.distance(images, self.features(others))

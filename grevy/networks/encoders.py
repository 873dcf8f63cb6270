"""The paper's encoder."""

from pathlib import Path

from torch import Tensor, nn

from grevy.networks.backbone import load_backbone
from grevy.networks.design import Design
from grevy.networks.layers import SLOPE, dense


class FlatEncoder(nn.Module):
    """The backbone's last map, halved by one more convolution, flattened, and passed through two dense blocks."""

    def __init__(self, design: Design, weights: str | Path | None) -> None:
        super().__init__()
        self.backbone = load_backbone(design.backbone, weights, (-1,))
        side = design.size // self.backbone.strides[0] // 2
        self.halve = nn.Sequential(
            nn.Conv2d(self.backbone.channels[0], design.width, 4, stride=2, padding=1),
            nn.GroupNorm(max(design.width // 16, 1), design.width),
            nn.LeakyReLU(SLOPE),
        )
        self.dense = dense(design.width * side**2, design.features, design.features)

    def forward(self, seen: list[Tensor]) -> tuple[Tensor, None]:
        """(N, features) from the backbone's map, and no spatial outputs."""
        return self.dense(self.halve(seen[0]).flatten(1)), None

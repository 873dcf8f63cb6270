"""What a network is made of. A checkpoint stores this beside the weights."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Design:
    """The sizes and parts of a network."""

    encoder: Literal["flat", "points"]
    """flat: the paper's, which flattens the backbone's last map. points: finds points of the body in the crop."""
    backbone: str
    """A timm model's name."""
    size: int
    """Pixels along each side of a crop, a multiple of 32."""
    margin: float
    """The share of a box's width or height that a crop adds on each side."""
    width: int
    """Channels of the layers that follow the backbone."""
    features: int
    """Length of the vector that all heads read."""
    flow_channels: int = 0
    """Channels with which each uv-flow decoder starts. With none, there are no decoders."""
    flow_size: int = 256
    """Texels along each side of the uv-flow that the decoders give."""
    shape_features: int = 40
    lean: bool = False
    """Whether the backbone is trimmed for training on a CPU; see `Backbone.make_lean`."""

"""What a network is made of. A checkpoint stores this beside the weights."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

SIZES = range(64, 1025, 32)
"""The sides that crops may have."""

_Count = Annotated[int, Meta(ge=1, le=2**14)]


@dataclass(frozen=True)
class Design:
    """The sizes and parts of a network. The limits are checked when a file is read."""

    encoder: Literal["flat", "points", "pooled"]
    """flat: the paper's, which flattens the backbone's last map. points: finds points of the body in the crop.
    pooled: HMR's, which takes that map's mean."""
    backbone: str
    """A timm model's name."""
    size: Annotated[int, Meta(ge=SIZES[0], le=SIZES[-1], multiple_of=SIZES.step)]
    """Pixels along each side of a crop, a multiple of 32."""
    margin: Annotated[float, Meta(ge=0, le=1)]
    """The share of a box's width or height that a crop adds on each side."""
    width: _Count
    """Channels of the layers that follow the backbone."""
    features: _Count
    """Length of the vector that all heads read."""
    flow_channels: Annotated[int, Meta(ge=0, le=2**14)] = 0
    """Channels with which each uv-flow decoder starts. With none, there are no decoders."""
    flow_size: Annotated[int, Meta(ge=8, le=2048)] = 256
    """Texels along each side of the uv-flow that the decoders give."""
    shape_features: _Count = 40
    lean: bool = False
    """Whether the backbone is trimmed for training on a CPU; see `Backbone.make_lean`."""
    transformer: str | None = None
    """A timm vision transformer's name. With one, it and the backbone's early layers are frozen; see `Frozen`."""
    blocks: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1, max_length=64)] = (5, 9)
    """The transformer's blocks whose tokens are read, counting from 0."""
    frozen: bool = False
    """Whether a marker encoder without a transformer reads its backbone frozen; see `FrozenStages`."""
    regressor: bool = False
    """Whether the heads are those of the bird paper, whose answer is the prediction; see `Regressor`."""

    @property
    def fixed_features(self) -> bool:
        """Whether training leaves all that looks at the crop as it is."""
        return self.frozen or self.transformer is not None

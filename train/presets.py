"""The presets: a network, and how to train it."""

from dataclasses import dataclass, replace
from typing import Literal

from grevy.networks.design import Design


@dataclass(frozen=True)
class Preset:
    """The command's options override single fields."""

    design: Design
    batch_size: int
    """New samples a step, on each device."""
    learning_rate: float
    epochs: int
    """The budget, unless the user gives one."""
    minutes: float | None = None
    """With no budget from the user, the run ends after this long if the epochs have not ended it."""
    schedule: Literal["constant", "decay"] = "decay"
    backbone_rate: float = 1
    """The backbone's learning rate, as a share of the others'."""
    weight_decay: float = 0
    plain_adam: bool = False
    """Whether the weight decay is part of every weight's gradient, as in Adam, and not a step apart, as in AdamW."""
    clip: float | None = None
    """The greatest norm of the gradient."""
    roll: float = 0
    """Standard deviation of a crop's turn, in radians."""
    mirror: bool = False
    """Whether half of the crops are mirrored."""
    jitter: float = 0
    """The greatest share by which a crop is rescaled. It is shifted by up to a quarter as much."""
    recolour: bool = False
    """Whether the network's input has its colours changed, even without `augment`."""
    augment: bool = False
    """Whether the network's input has its colours changed, and is blurred, speckled and partly covered."""
    growth: tuple[tuple[float, float], ...] = ()
    """Pairs of a share of the run, and the share of the design's size at which crops are made until then."""

    orthogonal: bool = False
    """Whether the encoder's own matrices take Muon's steps, and not Adam's."""
    echoes: int = 0
    """For each new sample, how many recent ones a step learns from again. Their frozen features are kept."""
    species: str | None = None
    """That of the built-in model to learn, where nothing else names a model."""

    def size_at(self, progress: float) -> int:
        """The crops' side, when `progress` of the run is done."""
        share = next((share for until, share in self.growth if progress < until), 1)
        return max(round(self.design.size * share / 32), 2) * 32


DINO = "vit_small_patch14_reg4_dinov2.lvd142m"

_SMALST = Preset(
    Design("flat", "resnet50.a1_in1k", 256, margin=0.1, width=2048, features=1024, flow_channels=256),
    batch_size=8,
    learning_rate=1e-4,
    epochs=200,
    schedule="constant",
)
_COMPACT = Preset(
    Design("points", "convnext_atto.d2_in1k", 192, margin=0.06, width=96, features=512, lean=True),
    batch_size=16,
    learning_rate=1.5e-3,
    epochs=60,
    minutes=20,
    backbone_rate=0.3,
    weight_decay=0.02,
    clip=20,
    roll=0.08,
    mirror=True,
    augment=True,
    growth=((0.45, 2 / 3), (0.7, 5 / 6)),
)
_DINO = Preset(
    Design("points", "convnext_atto.d2_in1k", 224, margin=0.06, width=96, features=512, transformer=DINO),
    batch_size=3,
    learning_rate=3e-3,
    epochs=20,
    minutes=20,
    weight_decay=0.08,
    clip=20,
    roll=0.08,
    mirror=True,
    augment=True,
    orthogonal=True,
    echoes=6,
)
_AVES = Preset(
    Design("pooled", "resnet50.a1_in1k", 256, margin=0.05, width=1024, features=1024, regressor=True),
    batch_size=64,
    learning_rate=1e-4,
    epochs=500,
    schedule="constant",
    weight_decay=1e-4,
    plain_adam=True,
    roll=0.3,
    mirror=True,
    jitter=0.2,
    recolour=True,
    species="bird",
)
_AVES_SMALL = replace(
    _DINO,
    design=Design("points", "resnet50.a1_in1k", 192, margin=0.05, width=96, features=192, frozen=True, regressor=True),
    batch_size=4,
    clip=2,
    roll=0.2,
    jitter=0.08,
    echoes=5,
    species="bird",
)

PRESETS = {
    "dino": _DINO,
    "smalst": _SMALST,
    "smalst-small": replace(
        _SMALST,
        design=Design("flat", "resnet18.a1_in1k", 128, 0.1, width=256, features=512, flow_channels=64, flow_size=128),
        batch_size=16,
        learning_rate=5e-4,
        schedule="decay",
    ),
    "aves": _AVES,
    "aves-small": _AVES_SMALL,
    "compact": _COMPACT,
    "large": replace(
        _DINO,
        design=replace(_DINO.design, size=288, width=192, features=1024),
        batch_size=64,
        epochs=60,
        minutes=None,
        echoes=0,
    ),
}

"""The presets: a network, and how to train it."""

from dataclasses import dataclass, replace
from typing import Literal

from grevy.networks.design import Design


@dataclass(frozen=True)
class Preset:
    """The command's options override single fields."""

    design: Design
    batch_size: int
    """Samples a step, on each device."""
    learning_rate: float
    epochs: int
    """The budget, unless the user gives one."""
    minutes: float | None = None
    """With no budget from the user, the run ends after this long if the epochs have not ended it."""
    schedule: Literal["constant", "decay"] = "decay"
    backbone_rate: float = 1
    """The backbone's learning rate, as a share of the others'."""
    weight_decay: float = 0
    clip: float | None = None
    """The greatest norm of the gradient."""
    roll: float = 0
    """Standard deviation of a crop's turn, in radians."""
    mirror: bool = False
    """Whether half of the crops are mirrored."""
    augment: bool = False
    """Whether the network's input has its colours changed, and is blurred, speckled and partly covered."""
    growth: tuple[tuple[float, float], ...] = ()
    """Pairs of a share of the run, and the share of the design's size at which crops are made until then."""

    def size_at(self, progress: float) -> int:
        """The crops' side, when `progress` of the run is done."""
        share = next((share for until, share in self.growth if progress < until), 1)
        return max(round(self.design.size * share / 32), 2) * 32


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

PRESETS = {
    "smalst": _SMALST,
    "smalst-small": replace(
        _SMALST,
        design=Design("flat", "resnet18.a1_in1k", 128, 0.1, width=256, features=512, flow_channels=64, flow_size=128),
        batch_size=16,
        learning_rate=5e-4,
        schedule="decay",
    ),
    "compact": _COMPACT,
    "large": replace(
        _COMPACT,
        design=Design("points", "resnet50.a1_in1k", 256, margin=0.06, width=192, features=1024),
        batch_size=64,
        minutes=None,
        growth=(),
    ),
}

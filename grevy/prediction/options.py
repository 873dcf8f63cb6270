"""The options of prediction that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from grevy.errors import GrevyError

TEXTURE_SIZE, TEXTURE_SIZES = 512, range(64, 2049)
MAX_STEPS = 100_000


def check_texture_size(size: int) -> None:
    """Refuse one that is out of range."""
    if size not in TEXTURE_SIZES:
        raise GrevyError(f"--texture-size cannot be {size}. Give {TEXTURE_SIZES[0]} to {TEXTURE_SIZES[-1]}.")


@dataclass(frozen=True)
class Refinement:
    """How to optimise each answer until its render looks like the photo."""

    over: Literal["features", "variables"] = "variables"
    background: Literal["constant", "mean", "image"] = "mean"
    steps: int = 60
    weights: str | Path | None = "pretrained"
    """The perceptual network's: "pretrained", a file, or None for random ones."""

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= MAX_STEPS:
            raise GrevyError(f"--refine-steps cannot be {self.steps}. Give 1 to {MAX_STEPS:,}.")


@dataclass(frozen=True, kw_only=True)
class RefineOptions:
    """Whether and how to refine."""

    refine: tyro.conf.FlagCreatePairsOff[bool] = False
    """Optimise each animal until its render looks like the photo. Each of the next options implies this."""
    refine_over: Literal["features", "variables"] | None = None
    """variables, the default: pose, translation and focal length. features: the network's features."""
    refine_background: Literal["constant", "mean", "image"] | None = None
    """What lies behind the render. mean, the default: the photo's mean. constant: one colour. image: the photo."""
    refine_steps: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Steps of gradient descent. Without it, 60."""
    refine_weights: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A local file with the perceptual network's weights, in place of the download."""

    @property
    def refinement(self) -> Refinement | None:
        """What the options ask for."""
        values = {name: getattr(self, f"refine_{name}") for name in ("over", "background", "steps", "weights")}
        given = {name: value for name, value in values.items() if value is not None}
        return Refinement(**given) if self.refine or given else None

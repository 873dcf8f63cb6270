"""The optimiser, and its learning rate over a run."""

import torch

from grevy.networks.network import Network
from train.presets import Preset

WARM_UP = 0.02
"""The share of a run in which a decaying rate first rises."""
HOLD = 0.4
"""The share after which it falls, in a straight line, to nothing."""
SHAPE_RATE = 1e-5
"""In body lengths a step. Each vertex has weights of its own, and larger steps would roughen the skin."""


def make_optimiser(network: Network, preset: Preset) -> torch.optim.Optimizer:
    """AdamW over all of `network`, which is on its device already."""
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        rate = preset.learning_rate * (preset.backbone_rate if ".backbone." in name else 1)
        decay = preset.weight_decay * (parameter.ndim > 1)
        if ".shape_layer." in name:
            rate, decay = SHAPE_RATE * network.body.model.length, 0
        groups.setdefault((rate, decay), []).append(parameter)
    settings = [
        {"params": group, "lr": rate, "peak": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.999 if preset.schedule == "constant" else 0.99), fused=True)


def set_rate(optimiser: torch.optim.Optimizer, preset: Preset, progress: float) -> None:
    """Set the rate for a step that starts when `progress` of the run is done."""
    share = 1.0
    if preset.schedule == "decay":
        share = max(min(0.1 + progress / WARM_UP, 1, (1 - progress) / (1 - HOLD)), 0.005)
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * share

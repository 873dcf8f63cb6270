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
MOMENTUM = 0.9
QUINTICS = ((8.157, -22.483, 15.879), (4.043, -2.809, 0.5), (3.892, -2.772, 0.506), (3.286, -2.368, 0.464))
"""The first four polynomials of the Polar Express (Amsel et al. 2025)."""


class _Optimiser(torch.optim.AdamW):
    """AdamW, but for the groups that are `orthogonal`. Those take Muon's steps (Jordan et al. 2024), scaled to the size
    of Adam's. torch's own Muon computes in bfloat16, which many CPUs only emulate, and takes no convolutions."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Like a fused step, it changes nothing if `found_inf` is set, and does not wait for the device to know."""
        for group in (group for group in self.param_groups if group["orthogonal"]):
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                goes = 1 - getattr(self, "found_inf", weight.new_zeros(())).clamp(max=1)
                gradient, weight.grad = weight.grad.nan_to_num(0, 0, 0), None
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                ahead = gradient.lerp_(momentum.lerp_(gradient, (1 - MOMENTUM) * goes), MOMENTUM).flatten(1)
                change = orthogonalised(ahead).view(weight.shape) * (0.2 * max(ahead.shape) ** 0.5)
                weight.sub_(change.add_(weight, alpha=group["weight_decay"]).nan_to_num_(0) * (group["lr"] * goes))
        super().step()


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """`matrix` with its singular values moved to about 1, by Newton-Schulz steps. Tiny ones stay small."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-9)
    for a, b, c in QUINTICS:
        square = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(square, square, square, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimiser(network: Network, preset: Preset) -> torch.optim.Optimizer:
    """For all of `network`, which is on its device already."""
    others = ("backbone",) if network.design.regressor else ("backbone", "dense")
    inner = [layer for name, layer in network.encoder.named_children() if name not in others]
    matrices = {
        module.weight
        for layer in inner * preset.orthogonal
        for module in layer.modules()
        if isinstance(module, torch.nn.Linear | torch.nn.Conv2d) and min(module.weight.shape[:2]) >= 32
    }
    groups: dict[tuple[float, float, bool], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        rate = preset.learning_rate * (preset.backbone_rate if ".backbone." in name else 1)
        decay = preset.weight_decay * (parameter.ndim > 1 or preset.plain_adam)
        if ".shape_layer." in name:
            rate, decay = SHAPE_RATE * network.body.model.length, 0
        groups.setdefault((rate, decay, parameter in matrices), []).append(parameter)
    settings = [
        {"params": group, "lr": rate, "peak": rate, "weight_decay": decay, "orthogonal": orthogonal}
        for (rate, decay, orthogonal), group in groups.items()
    ]
    for one in settings:
        one["decoupled_weight_decay"] = not preset.plain_adam
    return _Optimiser(settings, betas=(0.9, 0.999 if preset.schedule == "constant" else 0.99), fused=True)


def set_rate(optimiser: torch.optim.Optimizer, preset: Preset, progress: float) -> None:
    """Set the rate for a step that starts when `progress` of the run is done."""
    share = 1.0
    if preset.schedule == "decay":
        share = max(min(0.1 + progress / WARM_UP, 1, (1 - progress) / (1 - HOLD)), 0.005)
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * share

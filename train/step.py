"""One training step, and the watch for numbers that are not finite."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from grevy.networks.network import Network
from grevy.networks.perceptual import Perceptual
from train.augmentation import augment, jitter_colours
from train.echoes import Echoes
from train.losses import Batch, Objective, Terms
from train.machine import Machine
from train.optimiser import make_optimiser, set_rate
from train.presets import Preset
from train.ranks import Ranks
from train.regressor_losses import RegressorObjective

GRADIENT = "gradient"
"""Stands beside the loss terms in a step's figures: the gradient's norm, before clipping."""
FEATURES = ("tokens", "detail")
REVIEW_STEPS = 20
"""A GPU's figures are fetched only this often, since that waits for it."""


class NonFinite(Exception):
    """The figure `name` was the first that was NaN or infinite, `steps_ago` steps before the last one."""

    def __init__(self, name: str, steps_ago: int) -> None:
        self.name, self.steps_ago = name, steps_ago


class _Graded(nn.Module):
    """From a batch to its loss terms. DistributedDataParallel must see all of that as one forward pass."""

    def __init__(self, network: Network, objective: Objective, preset: Preset, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.objective, self.preset, self.dtype = network, objective, preset, dtype

    def forward(self, batch: Batch) -> Terms:
        with self._autocast(batch):
            seen = [batch[name] for name in FEATURES] if FEATURES[0] in batch else self._seen(batch)
            return self.objective(self.network.read(seen), batch)

    def with_features(self, batch: Batch) -> Batch:
        """`batch`, with the frozen backbone's maps in place of its images. It shares no memory with a loader's."""
        with self._autocast(batch):
            features = dict(zip(FEATURES, self._seen(batch), strict=True))
        labels = {name: values.clone() for name, values in batch.items() if name != "image"}
        return self.objective.with_targets(labels, 2 * features["detail"].shape[-1]) | features

    def _seen(self, batch: Batch) -> list[Tensor]:
        with torch.autocast(batch["image"].device.type, enabled=False):
            if self.preset.augment:
                images = augment(batch["image"], batch["mask"], batch["dice"])
            else:
                images = jitter_colours(batch["image"], batch["dice"]) if self.preset.recolour else batch["image"] / 255
        return self.network.encoder.backbone(images)

    def _autocast(self, batch: Batch) -> torch.autocast:
        return torch.autocast(batch["mask"].device.type, self.dtype, enabled=self.dtype != torch.float32)


class Stepper:
    """Trains `network`, which it moves to the machine's device."""

    def __init__(
        self, network: Network, perceptual: Perceptual | None, preset: Preset, machine: Machine, ranks: Ranks
    ) -> None:
        self.network, self.preset, self.ranks = network.to(machine.device), preset, ranks
        self.dtype = machine.dtype
        objective = RegressorObjective(network) if network.design.regressor else Objective(network, perceptual)
        self._graded = _Graded(network, objective, preset, machine.dtype).train()
        self._graded.to(machine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if machine.compiled:
            compile_dense_parts(network, perceptual)
        self._forward: Callable[[Batch], Terms] = self._graded
        if ranks.count > 1:
            self._forward = DistributedDataParallel(self._graded, gradient_as_bucket_view=True)
        self.optimiser = make_optimiser(network, preset)
        self.scaler = torch.amp.GradScaler(machine.device.type, enabled=machine.dtype == torch.float16)
        self.echoes = Echoes(preset.echoes, preset.batch_size, preset.design.size) if preset.echoes else None
        self._halted = torch.zeros((), device=machine.device)
        self._names: list[str] = []
        self._figures: list[Tensor] = []

    def step(self, batch: Batch, progress: float) -> None:
        """Learn from `batch`, at the rate for `progress`. From the first gradient on that is not finite, the weights
        stay as they are; `review` then tells."""
        set_rate(self.optimiser, self.preset, progress)
        terms = self._forward(self.echoes.added_to(self._graded.with_features(batch)) if self.echoes else batch)
        values = torch.stack(list(terms.values()))
        self.scaler.scale(values.sum()).backward()
        self.scaler.unscale_(self.optimiser)
        norm = self._gradient_norm()
        if self.preset.clip:
            nn.utils.clip_grads_with_norm_(self.network.parameters(), self.preset.clip, norm)
        if self.scaler.is_enabled():  # it skips a step whose gradient overflows, as some must
            norm = norm.nan_to_num(0, 0)
        else:
            self._halted = torch.maximum(self._halted, (~norm.isfinite()).float())
            self.optimiser.found_inf = self._halted  # type: ignore[attr-defined]  # as the scaler tells a fused one
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self._names = [*terms, GRADIENT]
        self._figures.append(torch.cat([values.detach(), norm[None]]))

    def recall(self, batch: Batch) -> None:
        """After a resume, take an earlier step's `batch` among the echoes again."""
        assert self.echoes is not None
        self.echoes.keep(self._graded.with_features(batch))

    @property
    def review_due(self) -> bool:
        """Whether it is time for `review`."""
        return len(self._figures) >= (1 if self.ranks.device.type == "cpu" else REVIEW_STEPS)

    def review(self) -> list[dict[str, float]]:
        """The figures of each step since the last call, averaged over all processes. Raises `NonFinite`."""
        rows = self.ranks.mean(torch.stack(self._figures)).tolist() if self._figures else []
        self._figures.clear()
        steps = [dict(zip(self._names, row, strict=True)) for row in rows]
        for number, figures in enumerate(steps, 1):
            for name, value in figures.items():
                if not math.isfinite(value):
                    raise NonFinite(name, len(steps) - number)
        if self.scaler.get_scale() < 2**-16:  # no scale has helped
            raise NonFinite(GRADIENT, 0)
        return steps

    def blame(self, batch: Batch) -> str | None:
        """The first term whose own gradient on `batch` is not finite, in any process."""
        culprits = []
        with torch.compiler.set_stance("force_eager"):  # a compiled graph can be run backwards only once
            terms, weights = self._graded(batch), [one for one in self.network.parameters() if one.requires_grad]
            for term in terms.values():
                gradients = torch.autograd.grad(term, weights, retain_graph=True, allow_unused=True)
                culprits.append(any(not one.isfinite().all() for one in gradients if one is not None))
        return next((name for name, bad in zip(terms, self.ranks.greatest(*culprits), strict=True) if bad), None)

    def _gradient_norm(self) -> Tensor:
        return nn.utils.get_total_norm([one.grad for one in self.network.parameters() if one.grad is not None])


def compile_dense_parts(network: Network, perceptual: Perceptual | None) -> None:
    """Compile in place, so that the weights keep their names. The renderer's shapes depend on the data, so the losses
    stay as they are."""
    for part in (network.encoder.backbone, network.encoder, network.flow, perceptual):
        if part is not None:
            part.compile(dynamic=False)

"""Recent samples, kept with their frozen features so that they can be learned from again at little cost."""

import torch

from train.losses import Batch

KEPT = 6144
"""Samples, of about 0.55 MB each at 224²."""


class Echoes:
    """Adds `times` kept samples to a batch for each new one. Batches all have `batch_size` new ones."""

    def __init__(self, times: int, batch_size: int) -> None:
        self.times, self.steps = times, max(KEPT // batch_size, 1)
        """A sample stays for this many steps."""
        self._kept: list[Batch] = []

    def keep(self, batch: Batch) -> None:
        """In place of the oldest batch, once there are `steps`."""
        self._kept = [*self._kept, batch][-self.steps :]

    def added_to(self, batch: Batch) -> Batch:
        """`batch`, and samples drawn evenly from those kept, by torch's generator."""
        self.keep(batch)
        size = len(batch["mask"])
        picks = [divmod(pick, size) for pick in torch.randint(size * len(self._kept), (size * self.times,)).tolist()]
        return {
            name: torch.cat([new, *(self._kept[step][name][row : row + 1] for step, row in picks)])
            for name, new in batch.items()
        }

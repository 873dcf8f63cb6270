"""Recent samples, kept with their frozen features so that they can be learned from again at little cost."""

import torch

from train.losses import Batch

KEPT, SIZE = 6144, 224
"""So many samples are kept, of about 0.55 MB each at that size. Of larger ones, as many as fit in the same memory."""


class Echoes:
    """Adds `times` kept samples to a batch for each new one. Batches have `batch_size` new crops of that `size`."""

    def __init__(self, times: int, batch_size: int, size: int) -> None:
        self.times, self.steps = times, max(KEPT * SIZE**2 // max(size, SIZE) ** 2 // batch_size, 1)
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

"""How long a run may go on, and how far it has come."""

import math
from dataclasses import dataclass

from train.presets import Preset


@dataclass
class Tally:
    """What a run has done, over all resumes."""

    steps: int = 0
    samples: int = 0
    minutes: float = 0
    """On the clock: start-up, validation and checkpoints too."""
    stepping_minutes: float = 0
    """In steps alone, without those that compile."""
    validation_minutes: float = 0


@dataclass(frozen=True)
class Budget:
    """A run ends with its samples or with its minutes, whichever come first."""

    samples: int
    minutes: float | None
    by_clock: bool
    """Whether the schedule is squeezed into the minutes. If not, they only pause the run."""
    from_preset: bool = False
    """Whether the user gave none."""

    @classmethod
    def of(cls, epochs: float | None, max_minutes: float | None, preset: Preset, epoch: int) -> "Budget":
        """From the user's options, for data with `epoch` samples."""
        if epochs:
            return cls(math.ceil(epochs * epoch), max_minutes, False)
        minutes = max_minutes or preset.minutes
        return cls(preset.epochs * epoch, minutes, minutes is not None, not max_minutes)

    def minutes_left(self, tally: Tally, reserve: float = 0) -> float:
        """For steps, if ending the run takes `reserve` minutes."""
        return max((self.minutes or math.inf) - tally.minutes - reserve, 0)

    def progress(self, tally: Tally, reserve: float = 0) -> float:
        """The share of the schedule that is done, from 0 to 1.

        Time spent on anything but steps shortens what is to come, and skips no part of the schedule.
        """
        share = min(tally.samples / self.samples, 1)
        if not self.by_clock or not tally.steps:
            return share
        left = self.minutes_left(tally, reserve)
        return max(share, tally.stepping_minutes / (tally.stepping_minutes + left) if left else 1)

    def lasts(self, minutes: float, samples_a_minute: float) -> bool:
        """Whether the schedule is likely to take at least `minutes`. Unless it follows the clock, the answer does not
        change with --max-minutes."""
        return self.samples >= minutes * samples_a_minute and not (self.by_clock and (self.minutes or 0) < minutes)

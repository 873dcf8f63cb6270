"""What a run shows: a progress bar, lines of news, and TensorBoard's curves and pictures."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from grevy.console import say, status_bar
from grevy.metrics import score_line
from train.budget import Budget, Tally
from train.run_folder import CURVES
from train.step import GRADIENT, REVIEW_STEPS
from train.validation import Verdict

RATE_STEPS = 50
"""The speed that is shown is that of so many last steps."""


class Reporter:
    """A point of a curve is the mean over `REVIEW_STEPS` steps. Its x is the step."""

    def __init__(self, show: Callable[[float, str], None], curves: SummaryWriter, budget: Budget, epoch: int) -> None:
        self._show, self._curves, self._budget, self._epoch = show, curves, budget, epoch
        self._waiting: list[dict[str, float]] = []
        self._marks: deque[tuple[float, int]] = deque(maxlen=RATE_STEPS)
        self._losses: deque[float] = deque(maxlen=REVIEW_STEPS)

    def stepped(self, tally: Tally, progress: float, rate: float, figures: list[dict[str, float]]) -> None:
        """After a step at the learning `rate`, with whatever `figures` have been reviewed since the last one."""
        self._marks.append((time.monotonic(), tally.samples))
        (then, before), (now, _) = self._marks[0], self._marks[-1]
        speed = (tally.samples - before) / max(now - then, 1e-9)
        self._waiting += figures
        self._losses.extend(sum(step.values()) - step[GRADIENT] for step in figures)
        if len(self._waiting) >= REVIEW_STEPS or (self._waiting and progress == 1):
            means = {name: fmean(step[name] for step in self._waiting) for name in self._waiting[0]}
            run = {"gradient_norm": means.pop(GRADIENT), "learning_rate": rate, "samples_per_second": speed}
            for group, values in (("loss", means | {"total": sum(means.values())}), ("run", run)):
                for name, value in values.items():
                    self._curves.add_scalar(f"{group}/{name}", value, tally.steps)
            self._waiting.clear()
        parts = [f"{progress:.0%}", f"epoch {tally.samples / self._epoch:,.1f}"]
        parts += [f"loss {fmean(self._losses):.3f}"] if self._losses else []
        if speed:
            left = min(60 * self._budget.minutes_left(tally), (self._budget.samples - tally.samples) / speed)
            left = math.ceil(min(left, 1e9)) if progress < 1 else 0
            parts += [f"{speed:,.{int(speed < 100)}f} samples/s", f"{timedelta(seconds=left)} left"]
        self._show(progress, ", ".join(parts))

    def recalled(self, share: float, progress: float) -> None:
        """Before a resume's first step, when that `share` of the echoes is back."""
        self._show(progress, f"{progress:.0%}, features of earlier samples {share:.0%}")

    def validated(self, verdict: Verdict, tally: Tally, best: bool) -> None:
        """After a validation."""
        for name, value in verdict.result.scores.items():
            self._curves.add_scalar(f"validation/{name}", value, tally.steps)
        for name, picture in verdict.pictures.items():
            self._curves.add_image(f"validation/{name}", picture, tally.steps, dataformats="HWC")
        self._curves.flush()
        when = f"Step {tally.steps:,}, {tally.minutes:.1f} min"
        say(f"{when}: {score_line(verdict.result.scores, ', ')}{' (best)' * best}")


@contextmanager
def reporting(root: Path, budget: Budget, epoch: int, steps: int) -> Iterator[Reporter]:
    """Report on the run at `root`, from `steps` on. TensorBoard hides what a killed run logged beyond that."""
    with (
        SummaryWriter(str(root / CURVES), purge_step=steps + 1, flush_secs=30) as curves,
        status_bar("Training") as show,
    ):
        yield Reporter(show, curves, budget, epoch)

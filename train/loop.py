"""The training loop."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import torch

from grevy.errors import GrevyError
from train.loader import load_batch
from train.losses import Batch
from train.reporting import Reporter
from train.run_folder import LAST, Record, save_best, save_last
from train.sampling import Aspect, Mixture, Request, random_numbers
from train.step import GRADIENT, REVIEW_STEPS, NonFinite, Stepper
from train.validation import Validator

SAVE_MINUTES = 1
"""The least time between checkpoints."""
SAVE_SHARE = 0.015
"""Those of a large network come more rarely, so that they take at most this share of the time."""


class Loop:
    """Takes the run in `record` on. Its minutes also count from the moment `began`, on the monotonic clock.

    Every process has one, but only the first has a `validator`, and writes.
    """

    def __init__(
        self, root: Path, record: Record, stepper: Stepper, mixture: Mixture, validator: Validator | None, began: float
    ) -> None:
        self.root, self.record, self.stepper, self.mixture, self.validator = root, record, stepper, mixture, validator
        self.ranks, self.tally, self.budget = stepper.ranks, record.done, record.budget
        self._origin = began - 60 * self.tally.minutes
        self._saved_step, self._saved_at = self.tally.steps, time.monotonic()
        self._saving = self._validating = 0.0
        """Minutes that each last took."""
        self._recent: list[Request] = []
        self.recalled = min(stepper.echoes.steps, self.tally.steps) if stepper.echoes else 0
        """Earlier steps whose samples are read again before the first new step. That time is not the run's."""

    def requests(self) -> Iterator[Request]:
        """This process's part of each batch to come. A loader may ask ahead of the steps."""
        own, first = self.record.preset.batch_size, replace(self.tally)
        positions = range(self.ranks.rank * own, (self.ranks.rank + 1) * own)
        each = own * self.ranks.count
        for step in count(first.steps - self.recalled):
            before = max(first.samples + (step - first.steps) * each, 0)
            progress = self.budget.progress(replace(self.tally, samples=before))
            yield Request(step, before, positions, self.record.preset.size_at(progress))

    def run(
        self, batches: Iterable[tuple[Request, Batch]], reporter: Reporter | None, signal: Callable[[], int]
    ) -> int:
        """Step until the schedule ends, the minutes run out or there is a `signal`, whose number is returned."""
        started, batches = time.monotonic(), iter(batches)
        for number, (_, batch) in enumerate(islice(batches, self.recalled), 1):
            self.stepper.recall(batch)
            if reporter:
                reporter.recalled(number / self.recalled, self.budget.progress(self.tally))
            if signalled := int(self.ranks.greatest(signal())[0]):
                return signalled
        self._origin += time.monotonic() - started
        try:
            progress, signalled = self._steps(batches, reporter, signal)
            self.stepper.review()
        except NonFinite as error:
            raise GrevyError(self._diagnosis(error)) from error
        self.record.finished = progress == 1
        if self.record.finished:
            self._validate(reporter)
        self._save()
        return signalled

    def _steps(
        self, batches: Iterator[tuple[Request, Batch]], reporter: Reporter | None, signal: Callable[[], int]
    ) -> tuple[float, int]:
        tally, stepper, size = self.tally, self.stepper, 0
        (progress,), signalled, paused = self.ranks.greatest(self.budget.progress(tally)), 0.0, 0.0
        while progress < 1 and not (signalled or paused):
            started = time.monotonic()
            request, batch = next(batches)
            self._seed(request)
            stepper.step(batch, progress)
            self._recent = [*self._recent[-REVIEW_STEPS:], request]
            tally.steps, tally.samples = request.step + 1, request.before + len(request.positions) * self.ranks.count
            if request.size == size:  # the first step at each size may compile
                tally.stepping_minutes += (time.monotonic() - started) / 60
            size, tally.minutes = request.size, (time.monotonic() - self._origin) / 60

            reserve = self._saving + self._validating * self.budget.by_clock
            progress, signalled, paused, validate, save = self.ranks.greatest(
                self.budget.progress(tally, reserve),
                signal(),
                not self.budget.minutes_left(tally, reserve),
                self.validator is not None and self.validator.due(request.before, tally),
                (time.monotonic() - self._saved_at) / 60 > max(SAVE_MINUTES, self._saving / SAVE_SHARE),
            )
            figures = stepper.review() if stepper.review_due or validate or save or progress == 1 else []
            if reporter:
                reporter.stepped(tally, progress, max(group["lr"] for group in stepper.optimiser.param_groups), figures)
            if validate and progress < 1:
                self._validate(reporter)
            if save and progress < 1:
                self._save()
        return progress, int(signalled)

    def _seed(self, request: Request) -> None:
        """For backbones with dropout."""
        seed = int(random_numbers(self.mixture.seed, Aspect.STEP, request.step, self.ranks.rank).integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self.ranks.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _validate(self, reporter: Reporter | None) -> None:
        if self.validator is None or reporter is None:
            return
        started, record = time.monotonic(), self.record
        verdict = self.validator(self.stepper.network, self.tally.steps)
        if better := record.best is None or verdict.result.merit >= record.best.merit:
            record.best = verdict.result
            save_best(self.root, self.stepper.network, record)
        reporter.validated(verdict, self.tally, better)
        self._validating = (time.monotonic() - started) / 60
        self.tally.validation_minutes += self._validating

    def _save(self) -> None:
        started = time.monotonic()
        self.tally.minutes = (started - self._origin) / 60
        if self.ranks.first:
            save_last(self.root, self.stepper, self.record)
        self._saved_step, self._saved_at = self.tally.steps, time.monotonic()
        self._saving = (self._saved_at - started) / 60

    def _diagnosis(self, error: NonFinite) -> str:
        request, what = self._recent[-1 - error.steps_ago], f"The loss term {error.name!r}"
        if error.name == GRADIENT:
            self._seed(request)
            term = self.stepper.blame(load_batch(self.mixture, request, self.ranks.device))
            what = f"The gradient of the loss term {term!r}" if term else "The gradient of the loss"
        remedy = "a lower --learning-rate" + " or --precision fp32" * (self.stepper.dtype != torch.float32)
        cause = f"{what} is not finite at step {request.step + 1:,}, so training has stopped."
        if not self._saved_step:
            return f"{cause} There was no checkpoint yet. Try {remedy}."
        return (
            f"{cause} The last good checkpoint, of step {self._saved_step:,}, is kept. To go on from it with {remedy}, "
            f"give --init {self.root / LAST} and another --out."
        )

"""The main job: start the run that the options describe, or take it on from its last checkpoint."""

import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from grevy.console import say
from grevy.errors import GrevyError
from grevy.metrics import score_line
from grevy.networks.backbone import check_backbone
from grevy.networks.network import Network
from grevy.networks.perceptual import Perceptual
from grevy.networks.storage import Stored, read_network
from train.budget import Budget
from train.data import Data, open_data
from train.loader import load_batch, loading
from train.loop import Loop
from train.losses import true_variables
from train.machine import Machine
from train.options import Options, chosen_preset, weights_of
from train.presets import PRESETS, Preset
from train.ranks import Ranks, joined
from train.reporting import reporting
from train.run_folder import Record, claim_run, open_run, read_best, read_run, restore_optimiser, save_best
from train.sampling import Mixture, Request
from train.signals import deferred_signals
from train.step import Stepper
from train.validation import Validator

CALIBRATION_SAMPLES = 64


def run_job(options: Options, began: float) -> None:
    """Train as the checked `options` say. The run's minutes count from `began`, on the monotonic clock."""
    with joined(options.device) as ranks, claim_run(options.out) if ranks.first else nullcontext():
        ranks.wait()
        report: Callable[[str], None] = say if ranks.first else lambda line: None
        stored, start = read_run(options.out) or (None, read_network(options.init) if options.init else None)
        name = _preset_name(options, start, ranks.device)
        preset = chosen_preset(options, name, start.design if start and options.init else None)
        data = open_data(options, preset, start, ranks.count)
        mixture = data.mixture(options.seed, options.coco_share)
        budget = Budget.of(options.epochs, options.max_minutes, preset, mixture.epoch)
        record = Record(settings=_settings(options, name, preset), sources=data.sources, preset=preset, budget=budget)
        if stored:
            record = _resumed(stored, record, options.out)
            budget = record.budget
        spent = record.finished or (not budget.minutes_left(record.done) and budget.progress(record.done) < 1)
        if ranks.greatest(spent)[0]:
            if ranks.first:
                record.write(options.out)  # in case the run was killed between its checkpoint and this
            report(f"Nothing to do. {_outcome(options, record)}")
            return

        machine = Machine.of(options, ranks, budget, preset)
        machine.prepare()
        for line in [*data.lines, _plan(name, record, mixture, machine, ranks)]:
            report(line)
        stepper = _stepper(options, record, data, start, machine, ranks)
        del start  # a second copy of the weights
        validator = Validator(data, budget, ranks.device) if data.cases and ranks.first else None
        if ranks.first:
            open_run(options.out, record)
            _recall_best(options.out, record, validator, ranks.device)
            report(f"Validating on {validator.name}." if validator else _NO_VALIDATION)
            # Held-out renders would favour the first weights over any that have adapted to photos, so only with --val.
            if validator and options.init and options.val and not record.done.steps:
                record.best = validator(stepper.network, 0).result
                save_best(options.out, stepper.network, record)
                report(f"Before fine-tuning: {score_line(record.best.scores, ', ')}")
        loop = Loop(options.out, record, stepper, mixture, validator, began)
        if loop.recalled:
            report(f"First working out the features of the last {loop.recalled * preset.batch_size:,} samples again.")
        signalled = _train(loop, machine, options.stream)
        ranks.wait()  # torchrun ends all processes as soon as one has failed, and a signal counts as that
        report(_outcome(options, record, signalled))
    if signalled:
        sys.exit(128 + signalled)
    for coco in data.files if ranks.first else ():
        coco.conclude()


_NO_VALIDATION = "There are no held-out subjects to validate on, and no --val, so the last weights count as the best."


def _train(loop: Loop, machine: Machine, rendering: bool) -> int:
    ranks, batch_size = loop.ranks, loop.record.preset.batch_size
    workers = min(machine.workers, batch_size) if rendering else machine.workers
    parts = max(workers, 1) if rendering else 1  # so that each worker paints only its own subjects
    shown = reporting(loop.root, loop.budget, loop.mixture.epoch, loop.tally.steps) if ranks.first else nullcontext()
    # Workers are forked before the report starts its threads.
    with (
        deferred_signals() as signal,
        loading(loop.mixture, loop.requests(), machine.device, workers, parts) as batches,
        shown as reporter,
    ):
        try:
            return loop.run(batches, reporter, signal)
        except torch.OutOfMemoryError as error:
            raise GrevyError(f"The GPU has too little memory for --batch-size {batch_size}. Lower it.") from error


def _preset_name(options: Options, start: Stored | None, device: torch.device) -> str:
    """A run keeps its preset on another machine, and hands it on to those that fine-tune it."""
    inherited = start.notes.get("settings", {}).get("preset") if start else None
    return options.preset or (inherited if inherited in PRESETS else "large" if device.type == "cuda" else "dino")


def _settings(options: Options, name: str, preset: Preset) -> dict[str, Any]:
    design, files = preset.design, ("init", "backbone_weights", "transformer_weights", "perceptual_weights")
    return {
        "preset": name,
        "backbone": design.backbone,
        "size": design.size,
        "texture": bool(design.flow_channels),
        "batch_size": preset.batch_size,
        "learning_rate": preset.learning_rate,
        **{option: getattr(options, option) for option in ("seed", "stream", "coco_share", "category")},
        **{option: (path := getattr(options, option)) and ascii(Path(path).absolute().name)[1:-1] for option in files},
    }


def _resumed(stored: Record, wanted: Record, root: Path) -> Record:
    if differences := stored.differences(wanted):
        raise GrevyError(
            f"{root} holds a run that was set up differently: {'; '.join(differences)}. Nothing was changed. To resume "
            f"it, repeat the settings in its run.json, or choose another --out."
        )
    # The preset's budget is worked out afresh, since it counts epochs and the data may have grown.
    budget = stored.budget if wanted.budget.from_preset and not stored.budget.from_preset else wanted.budget
    unchanged = (budget.samples, budget.minutes) == (stored.budget.samples, stored.budget.minutes)
    finished = stored.finished and (unchanged or budget.progress(stored.done) == 1)
    return replace(stored, budget=stored.budget if finished else budget, finished=finished)


def _stepper(
    options: Options, record: Record, data: Data, start: Stored | None, machine: Machine, ranks: Ranks
) -> Stepper:
    design = record.preset.design
    if options.backbone and not start:
        check_backbone(options.backbone)
    torch.manual_seed(options.seed)
    if start:
        network = start.network(design)
    else:
        network = Network(data.model, design, *map(weights_of, (options.backbone_weights, options.transformer_weights)))
    if not (start or design.regressor):
        assert data.rendered is not None
        # One position, many times over, so that a stream paints a single subject for this.
        requests = (Request(0, number, range(1), 64) for number in range(CALIBRATION_SAMPLES))
        batches = [load_batch(Mixture(options.seed, data.rendered), one, torch.device("cpu")) for one in requests]
        network.calibrate(true_variables({name: torch.cat([one[name] for one in batches]) for name in batches[0]}))
    torch.manual_seed(options.seed)  # a random perceptual network must be the same after a resume
    perceptual = Perceptual(weights_of(options.perceptual_weights)) if design.flow_channels else None
    stepper = Stepper(network, perceptual, record.preset, machine, ranks)
    if start and record.done.steps:
        restore_optimiser(stepper, start)
    return stepper


def _recall_best(root: Path, record: Record, validator: Validator | None, device: torch.device) -> None:
    """The best weights so far are scored again if a longer budget or more data has changed the cases."""
    record.best, stored = read_best(root) or (None, None)
    if record.best and stored and validator and record.best.cases != validator.name:
        network = stored.network().to(device)
        record.best = validator(network, record.best.step).result
        save_best(root, network, record)


def _plan(name: str, record: Record, mixture: Mixture, machine: Machine, ranks: Ranks) -> str:
    budget, done = record.budget, record.done
    limits = [f"{budget.samples / mixture.epoch:,.4g} epochs"]
    limits += [f"{budget.minutes:g} minutes"] if budget.minutes else []
    verb = f"Resuming {name} at step {done.steps:,}" if done.steps else f"Training {name}"
    photos = f", with {mixture.share:.0%} photos" * bool(mixture.share)
    return f"{verb}, for up to {' or '.join(limits)}{photos}, on {f'{ranks.count} × ' * (ranks.count > 1)}{machine}."


def _outcome(options: Options, record: Record, signalled: int = 0) -> str:
    done, best, run = record.done, record.best, shlex.quote(options.out.as_posix())
    state = "finished" if record.finished else "stopped" if signalled else "has used up its minutes"
    steps = f"{done.steps:,} step{'s' * (done.steps != 1)}"
    line = f"{options.out} {state} after {steps} ({done.samples:,} samples, {done.minutes:.1f} min)."
    line += f" Best, at step {best.step:,}: {score_line(best.scores, ', ')}." if best else ""
    if not record.finished:
        return f"{line} {'Run the same command again' if signalled else 'Raise --max-minutes'} to go on."
    limit = "--epochs" if done.samples >= record.budget.samples else "--max-minutes"
    return f"{line} A higher {limit} goes on. Next: grevy predict PHOTO --checkpoint {run} --out outputs/predictions"

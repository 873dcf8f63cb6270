"""A run's folder: its record, its last checkpoint and its best weights. docs/training.md describes it for users."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from grevy import __version__
from grevy.errors import GrevyError
from grevy.files import PARTIAL, publish
from grevy.folders import ELSEWHERE, LOCK, check_destination, holding
from grevy.networks.network import Network
from grevy.networks.storage import BEST, Stored, read_network, save_network
from train.budget import Budget, Tally
from train.options import flag
from train.presets import Preset
from train.step import Stepper

FORMAT_VERSION = 1
RECORD = "run.json"
LAST = "last.safetensors"
CURVES = "tensorboard"


@dataclass(frozen=True)
class Best:
    """The validation of the best weights."""

    step: int
    merit: float
    scores: dict[str, float]
    cases: str
    """What they were scored on, in words. Scores on other cases cannot be compared with these."""


@dataclass(kw_only=True)
class Record:
    """What a run is, and how far it has come. The last checkpoint carries it, and `RECORD` is a copy."""

    format_version: int = FORMAT_VERSION
    grevy_version: str = __version__
    settings: dict[str, Any]
    """The options that bear on the weights, with the preset's values filled in. Files are given by name."""
    sources: dict[str, str]
    """Fingerprints of the data, so that it may move."""
    preset: Preset
    budget: Budget
    done: Tally = field(default_factory=Tally)
    finished: bool = False
    best: Best | None = None

    def write(self, root: Path) -> None:
        """Write the copy."""
        typed = msgspec.convert(msgspec.to_builtins(self), Record)  # 20 becomes 20.0, as it does on a resume
        publish(root / RECORD, msgspec.json.format(msgspec.json.encode(typed)) + b"\n", replace=True)

    def differences(self, wanted: "Record") -> list[str]:
        """What `wanted` would do differently, beyond its budget."""
        settings, theirs = msgspec.json.decode(msgspec.json.encode([self.settings, wanted.settings]))
        found = [
            f"{flag(name)} was {_shown(settings.get(name))}, not {_shown(value)}"
            for name, value in theirs.items()
            if settings.get(name) != value
        ]
        for name in sorted(self.sources.keys() | wanted.sources.keys()):
            if self.sources.get(name) != wanted.sources.get(name):
                had = "no" if name not in self.sources else "a" if name not in wanted.sources else "another"
                found.append(f"it had {had} {'dataset' if name == 'datasets' else flag(name)}")
        return found or [  # a newer Grevy may have changed the preset
            f"the preset's {name} was {was}, not {value}"
            for name, value in asdict(wanted.preset).items()
            if name not in ("epochs", "minutes") and (was := asdict(self.preset)[name]) != value
        ]


def _shown(value: Any) -> str:
    return ("off", "on")[value] if isinstance(value, bool) else "unset" if value in (None, []) else str(value)


def _record(root: Path, values: Any) -> Record:
    try:
        if (version := values["format_version"]) != FORMAT_VERSION:
            raise GrevyError(f"{root} is a run of format {version}; this Grevy reads {FORMAT_VERSION}. Upgrade Grevy.")
        return msgspec.convert(values, Record)
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        raise GrevyError(f"{root} holds something else than a Grevy run. {ELSEWHERE}") from error


@contextmanager
def claim_run(root: Path) -> Iterator[None]:
    """Hold `root`. A new folder is removed again if the run never starts."""
    check_destination(root, RECORD, "training run")
    new = not root.exists()
    with holding(root):
        try:
            yield
        finally:
            if new and not (root / RECORD).exists():
                with suppress(OSError):
                    (root / LOCK).unlink()
                    root.rmdir()


def read_run(root: Path) -> tuple[Record, Stored] | None:
    """The record and the last checkpoint, if the run at `root` has come as far as one."""
    if (root / LAST).exists():
        try:
            last = read_network(root / LAST, extras=True)
        except GrevyError as error:
            raise GrevyError(f"The run {root} cannot be resumed: {error}") from error
        return _record(root, last.notes), last
    if (root / RECORD).exists():
        values = None
        with suppress(ValueError):
            values = msgspec.json.decode((root / RECORD).read_text("utf-8-sig"))
        if _record(root, values).done.steps:
            raise GrevyError(
                f"The run {root} has lost its {LAST}, so it cannot go on. To train its best weights further, give it "
                f"as --init, with another --out."
            )
    return None


def open_run(root: Path, record: Record) -> None:
    """Before the first step: write the record, and clear what a killed run has left."""
    record.write(root)
    for leftover in root.glob(f".*{PARTIAL}"):
        leftover.unlink()
    if not record.done.steps:
        (root / BEST).unlink(missing_ok=True)


def save_best(root: Path, network: Network, record: Record) -> None:
    """Write the weights that users get."""
    save_network(root / BEST, network, {"settings": record.settings, "best": record.best})


def read_best(root: Path) -> tuple[Best, Stored] | None:
    """The best weights, if they have been validated. A killed run's may be newer than its last checkpoint."""
    stored = read_network(root) if (root / BEST).exists() else None
    return (msgspec.convert(stored.notes["best"], Best), stored) if stored and stored.notes.get("best") else None


def save_last(root: Path, stepper: Stepper, record: Record) -> None:
    """Write all that resuming needs, as one file. Until weights have been validated, they also count as the best."""
    if record.best is None:
        save_best(root, stepper.network, record)
    extras = {
        f"{name}/{part}": value
        for name, weight in stepper.network.named_parameters()
        for part, value in stepper.optimiser.state.get(weight, {}).items()
    }
    notes = msgspec.to_builtins(record) | {"scaler": stepper.scaler.state_dict()}
    save_network(root / LAST, stepper.network, notes, extras)
    record.write(root)


def restore_optimiser(stepper: Stepper, last: Stored) -> None:
    """Take over the state that `save_last` wrote."""
    weights: dict[str, Tensor] = dict(stepper.network.named_parameters())
    for key in list(last.extras):
        name, part = key.split("/")
        weight, value = weights[name], last.extras.pop(key)
        # A fused optimiser walks a weight and its moments in step through memory, so their layouts must be the same.
        like = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value.to(weight.device)
        stepper.optimiser.state[weight][part] = like
    if last.notes["scaler"]:
        stepper.scaler.load_state_dict(last.notes["scaler"])

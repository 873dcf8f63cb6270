"""Network files: one safetensors file with the weights, the design and the animal model."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from grevy.errors import GrevyError
from grevy.files import publish, user_path
from grevy.model.animal import AnimalModel
from grevy.model.storage import fingerprint, load_model, save_model
from grevy.networks.backbone import PRETRAINED
from grevy.networks.design import Design
from grevy.networks.frozen import transformer_digest
from grevy.networks.network import Network

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "assets" / "equid.safetensors"
"""The network that comes with Grevy, for zebras and horses."""
BEST = "best.safetensors"
"""The file that stands for a run's folder."""

_MODEL, _WEIGHTS, _EXTRA = "model.npz", "network.", "extra."
_TRANSFORMER = "encoder.backbone.transformer"
_REMEDY = "Give the --out of `grevy train`, or a .safetensors file in it."


class Stored(NamedTuple):
    """What a network file holds."""

    path: Path
    design: Design
    model: AnimalModel
    weights: dict[str, Tensor]
    notes: dict[str, Any]
    extras: dict[str, Tensor]
    borrowed: str | None = None
    """If the file leaves its transformer to the hub, the digest of the one that it was trained with."""

    def network(self, design: Design | None = None) -> Network:
        """With these weights, and perhaps another `design` that they suit."""
        network = Network(self.model, design or self.design, None, PRETRAINED if self.borrowed else None)
        if self.borrowed and transformer_digest(network.get_submodule(_TRANSFORMER)) != self.borrowed:
            raise GrevyError(
                f"The weights of {self.design.transformer} from the Hugging Face hub are not those that {self.path} "
                f"was trained with. Delete that model from the hub's cache (~/.cache/huggingface), and try again."
            )
        self.fill(network)
        return network

    def fill(self, network: Network, assign: bool = False) -> None:
        """Put the weights into `network`, which brings those that are borrowed."""
        lent = {name: value for name, value in network.state_dict().items() if name.startswith(_TRANSFORMER)}
        network.load_state_dict((lent if self.borrowed else {}) | self.weights, assign=assign)


def save_network(
    path: str | os.PathLike[str],
    network: Network,
    notes: Mapping[str, Any] | None = None,
    extras: Mapping[str, Tensor] | None = None,
    borrow: bool = False,
) -> None:
    """Write `network` to the file `path`, whole or not at all. `notes`, which are JSON values, and the tensors in
    `extras` go with it. With `borrow`, the frozen transformer is left out, and comes from the hub on loading."""
    save_model(network.body.model, model := io.BytesIO())
    tensors = {_MODEL: torch.frombuffer(model.getbuffer(), dtype=torch.uint8)}
    header = {"format_version": FORMAT_VERSION, "design": network.design, "notes": notes or {}}
    weights = network.state_dict()
    if borrow:
        header["borrowed"] = transformer_digest(network.get_submodule(_TRANSFORMER))
        weights = {name: value for name, value in weights.items() if not name.startswith(_TRANSFORMER)}
    for prefix, group in ((_WEIGHTS, weights), (_EXTRA, extras or {})):
        tensors |= {prefix + name: tensor.cpu().contiguous() for name, tensor in group.items()}
    content = safetensors.torch.save(tensors, {"grevy": msgspec.json.encode(header).decode()})
    publish(user_path(path), content, replace=True)


def network_file(path: str | os.PathLike[str]) -> Path:
    """The file that `path` means: itself, or the best weights in a run's folder. The word `shipped` means
    `SHIPPED`, unless there is a file or folder of that name."""
    place = user_path(path)
    if place == Path("shipped") and not place.exists():
        return SHIPPED
    if place.is_dir() and not (place / BEST).is_file():
        raise GrevyError(f"{place} holds no trained network: it has no {BEST}. {_REMEDY}")
    if not place.exists():
        raise GrevyError(f"There is no checkpoint {place}. {_REMEDY}")
    return place / BEST if place.is_dir() else place


def read_network(path: str | os.PathLike[str], extras: bool = False) -> Stored:
    """Read a network file, with its `extras` if they are wanted. Nothing in it is run."""
    place = network_file(path)
    try:
        with safetensors.safe_open(place, "pt") as file:
            if "grevy" not in (file.metadata() or {}):
                raise GrevyError(f"{place} holds weights, but not those of a Grevy network. {_REMEDY}")
            header = msgspec.json.decode(file.metadata()["grevy"])
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise GrevyError(f"{place} is a network of format {version}, which needs a newer Grevy.")

            def group(prefix: str) -> dict[str, Tensor]:
                names = (name for name in file.keys() if name.startswith(prefix))  # noqa: SIM118
                return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}

            model = load_model(place, file.get_tensor(_MODEL).numpy().tobytes())
            design, notes = msgspec.convert(header["design"], Design), dict(header["notes"])
            borrowed = msgspec.convert(header.get("borrowed"), str | None) if design.transformer else None
            stored = Stored(place, design, model, group(_WEIGHTS), notes, group(_EXTRA) if extras else {}, borrowed)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise GrevyError(f"{place} is not a readable Grevy network ({error}). {_REMEDY}") from error
    _check_fit(stored)
    return stored


def _check_fit(stored: Stored) -> None:
    """On a network without memory: a design may ask for far more than its file holds."""
    try:
        with torch.device("meta"):
            stored.fill(Network(stored.model, stored.design), assign=True)
    except (GrevyError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise GrevyError(
            f"The weights in {stored.path} do not fit its design ({cause}). Use the versions of Grevy and timm that "
            f"wrote it."
        ) from error


def load_network(path: str | os.PathLike[str] = SHIPPED, device: str | torch.device = "cpu") -> Network:
    """The network in a file, or the best one of a run's folder, in eval mode. A run's files need no download."""
    return read_network(path).network().to(device).eval()


def require_same_model(
    network: Network | Stored,
    model: AnimalModel,
    checkpoint_path: str | os.PathLike[str],
    dataset_path: str | os.PathLike[str],
) -> None:
    """Refuse a `network` that was made for another animal model than the dataset's `model`."""
    models = network.model if isinstance(network, Stored) else network.body.model, model
    own, other = (f"{one.name!r} ({fingerprint(one)[:8]})" for one in models)
    if own != other:
        raise GrevyError(
            f"The checkpoint {checkpoint_path} is for the model {own}, but {dataset_path} is of the model {other}. "
            f"Use a checkpoint and data of the same model."
        )

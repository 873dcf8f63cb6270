"""Pretrained backbones, from timm or from a file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.hub import brief, hub_file
from grevy.networks.design import SIZES

PRETRAINED = "pretrained"


class Backbone(nn.Module):
    """(N, 3, H, W) RGB in [0, 1] to a list of feature maps."""

    mean: Tensor
    std: Tensor

    def __init__(self, stages: Any, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.stages = stages
        info = stages.feature_info
        self.channels: list[int] = info.channels()
        self.strides: list[int] = info.reduction()
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("std", torch.tensor(std)[:, None, None])

    def forward(self, images: Tensor) -> list[Tensor]:
        """The maps, finest first."""
        return self.stages(((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last))

    def make_lean(self) -> None:
        """Drop what costs a CPU most for the least gain: learning in the layers at a quarter of the image's size or
        more, learning in depthwise convolutions, and GELU's error function."""
        early = self.stages.feature_info.info
        last = [stage["module"].replace(".", "_") for stage in early if stage["reduction"] <= 4][-1:]
        children = [name for name, _ in self.stages.named_children()]
        for name in children[: children.index(last[0]) + 1 if set(last) & set(children) else 0]:
            self.stages.get_submodule(name).requires_grad_(False)
        for name, module in list(self.stages.named_modules()):
            if isinstance(module, nn.Conv2d) and module.groups == module.in_channels > 1:
                module.requires_grad_(False)
            elif isinstance(module, nn.GELU | timm.layers.GELU):
                self.stages.set_submodule(name, _NearlyGELU())


class _NearlyGELU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.hardswish(1.9 * x) / 1.9


def load_backbone(name: str, weights: str | Path | None, stages: tuple[int, ...]) -> Backbone:
    """The `stages` of the timm model `name`, with random `weights` (None), timm's ("pretrained"), or a file's."""
    try:
        network = timm_network(name, weights, features_only=True, out_indices=stages)
    except (RuntimeError, AssertionError, IndexError) as error:
        raise GrevyError(
            f"timm cannot give the feature maps of {name}: {error} Choose a ResNet or ConvNeXt."
        ) from error
    return Backbone(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


def timm_network(name: str, weights: str | Path | None, **settings: Any) -> Any:
    """The timm model `name`, built with those `settings`. `weights` are as for `load_backbone`."""
    # timm would also take "hf-hub:" and "local-dir:" names, and a checkpoint must not be able to make us fetch those.
    if ":" in name or not timm.is_model(name):
        raise GrevyError(f"timm has no backbone {name!r}. Give a name such as resnet50.a1_in1k.")
    if weights is None:
        return timm.create_model(name, **settings)
    overlay: dict[str, Any]
    if weights == PRETRAINED:
        weights = _published(name)
        overlay = {"file": str(weights), "custom_load": False}
    else:
        overlay = {"state_dict": _read(user_path(str(weights)))}
    try:
        return timm.create_model(name, True, None, overlay, **settings)
    except Exception as error:  # timm's loaders raise many kinds
        timm.create_model(name, **settings)  # raises if the weights were not the trouble
        raise GrevyError(f"{weights} does not hold the weights of {name} ({brief(error)}). Replace it.") from error


def _published(name: str) -> Path:
    """timm's weights. timm itself would ask the hub each time, and would fall back on a pickle."""
    config = timm.get_pretrained_cfg(name)
    if config is None or not (repository := config.hf_hub_id) or config.hf_hub_filename:
        raise GrevyError(f"timm has no model.safetensors for {name}. Give a local file of its weights.")
    try:
        return hub_file(repository, "model.safetensors")
    except Exception as error:  # the hub's client raises many kinds
        raise GrevyError(
            f"Cannot download the weights of {name} ({brief(error)}). Check the connection, or fetch {repository} from "
            f"the Hugging Face hub on another machine and copy the hub's cache (~/.cache/huggingface) here. Where "
            f"there is an option for a local weights file, its model.safetensors will do."
        ) from error


@torch.no_grad()
def check_backbone(name: str) -> None:
    """Refuse a backbone unless it takes crops of any size and gives three channels-first maps. Most transformers are
    made for one size, and some give their channels last."""
    backbone, size = load_backbone(name, None, (-3, -2, -1)).eval(), SIZES[1]
    wanted = [(1, c, size / s, size / s) for c, s in zip(backbone.channels, backbone.strides, strict=True)]
    with suppress(RuntimeError, AssertionError, ValueError):
        if [tuple(maps.shape) for maps in backbone(torch.zeros(1, 3, size, size))] == wanted:
            return
    raise GrevyError(
        f"The backbone {name} does not give plain feature maps of crops of any size. Choose a convolutional one, such "
        f"as a ResNet, ConvNeXt or EfficientNet."
    )


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise GrevyError(
            f"{path} is not a readable .safetensors file of weights ({error}). Give one as timm publishes them. A .pth "
            f"or .bin file may hold code, so it is not opened: save its state dict with safetensors.torch.save_file."
        ) from error

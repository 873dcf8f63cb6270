"""The options of `grevy train`, and the preset that they leave."""

import dataclasses
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import tyro
from tyro.conf import arg

from grevy.annotations.options import CocoOptions
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.networks.design import SIZES, Design
from train.presets import PRESETS, Preset

FINE_TUNING_RATE = 0.1
"""With --init, the learning rate as a share of the preset's."""

_WHOLE = {"size": (SIZES[0], SIZES[-1]), "batch_size": (2, 4096), "workers": (0, 256), "seed": (0, 2**63 - 1)}
_POSITIVE = {"epochs": 1e9, "max_minutes": 1e9, "learning_rate": math.inf, "coco_share": 0.9}


@dataclass(frozen=True, kw_only=True)
class Options(CocoOptions):
    """Train a network that recovers pose, shape and texture from a photo. Run it again to resume."""

    datasets: Annotated[tyro.conf.Positional[tuple[Path, ...]], arg(metavar="DIR")] = ()
    """The folders of one or more datasets of the same model. --stream and --coco need none."""
    out: Annotated[Path, arg(metavar="RUN")] = Path("outputs/run")
    """The run's folder."""
    preset: Annotated[str | None, arg(metavar="{" + ",".join(PRESETS) + "}")] = None
    """The network and how to train it; smalst and aves are the papers'. Without it, dino on a CPU, else large."""
    epochs: Annotated[float | None, arg(metavar="N")] = None
    """Passes over the data. The learning rate then follows the steps alone, and the run is repeatable."""
    max_minutes: Annotated[float | None, arg(metavar="M")] = None
    """Minutes in all, over resumes. Without --epochs, the learning rate follows the clock."""
    texture: bool = True
    """Whether to keep the preset's uv-flow decoders and texture losses."""
    backbone: Annotated[str | None, arg(metavar="NAME")] = None
    """A timm model in place of the preset's, such as resnet18.a1_in1k."""
    backbone_weights: Annotated[str | None, arg(metavar="FILE|random")] = None
    """A .safetensors file of the backbone's weights. Without it, timm downloads them once."""
    transformer_weights: Annotated[str | None, arg(metavar="FILE|random")] = None
    """The same for the frozen vision transformer of dino and large."""
    perceptual_weights: Annotated[str | None, arg(metavar="FILE|random")] = None
    """The same for the perceptual loss, which uses resnet18.a1_in1k."""
    size: Annotated[int | None, arg(metavar="PIXELS")] = None
    """The crops' side in place of the preset's: a multiple of 32."""
    batch_size: Annotated[int | None, arg(metavar="N")] = None
    """New samples a step on each device, in place of the preset's."""
    learning_rate: Annotated[float | None, arg(metavar="RATE")] = None
    """The peak rate. Without it, the preset's, or a tenth of that with --init."""
    init: Annotated[Path | None, arg(metavar="CHECKPOINT")] = None
    """Fine-tune this network: another run's folder, a .safetensors file in it, or `shipped` for Grevy's own."""
    stream: bool = False
    """Render fresh samples in the loader. DIR, if given, then serves for validation only."""
    stream_config: Annotated[Path | None, arg(metavar="FILE")] = None
    """A TOML file with options of generate-dataset, for --stream."""
    model: Annotated[Path | None, arg(metavar="FILE")] = None
    """For --stream or --coco alone, a model's file. Without it, the model of DIR, --init, the run or the preset."""
    coco: Annotated[Path | None, arg(metavar="FILE")] = None
    """Add real photos with keypoints, masks or both. With --init or --preset aves, they may be all the data."""
    coco_share: Annotated[float | None, arg(metavar="SHARE")] = None
    """Their share of each batch. Without it, it grows with their number, up to a half."""
    val: Annotated[Path | None, arg(metavar="FILE")] = None
    """Pick the best checkpoint on the photos of this COCO file, and not on the held-out subjects."""
    seed: int = 0
    """Sets the first weights, the samples' order and the augmentation."""
    device: Annotated[str | None, arg(metavar="NAME")] = None
    """cpu, cuda or cuda:N. Without it, a GPU if there is one."""
    workers: Annotated[int | None, arg(metavar="N")] = None
    """Loader processes for each device; with 0 the trainer loads. Without it, what suits the machine."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """auto: 16 bits where the hardware computes in them."""
    compile: Literal["auto", "on", "off"] = "auto"
    """torch.compile. auto: on a GPU, if there is a C++ compiler and the run is long enough to repay it."""


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "DIR" if name == "datasets" else "--" + name.replace("_", "-")


def checked(options: Options) -> Options:
    """`options` with ~ expanded, unless a value or a combination makes no sense."""
    for name, (low, high) in _WHOLE.items():
        if (value := getattr(options, name)) is not None and not low <= value <= high:
            raise GrevyError(f"{flag(name)} cannot be {value}. Give a number from {low} to {high}.")
    for name, most in _POSITIVE.items():
        if (value := getattr(options, name)) is not None and not (0 < value <= most and math.isfinite(value)):
            limit = f", and at most {most:g}" * (most < math.inf)
            raise GrevyError(f"{flag(name)} cannot be {value:g}. Give a number above 0{limit}.")
    if options.size and (excess := options.size % SIZES.step):
        raise GrevyError(
            f"--size cannot be {options.size}. Give a multiple of {SIZES.step}, such as {options.size - excess}."
        )
    if options.preset not in (None, *PRESETS):
        raise GrevyError(f"--preset cannot be {options.preset!r}. Choose from: {', '.join(PRESETS)}.")
    datasets = tuple(map(user_path, options.datasets))
    for path in datasets:
        if path.suffix.lower() == ".json" and path.is_file():
            raise GrevyError(f"{path} is a file. Give a dataset's folder as DIR, and a COCO file with --coco.")
    rendered = datasets or options.stream
    if not (rendered or options.coco):
        raise GrevyError("There is nothing to train on. Give the --out of generate-dataset, or --stream.")
    if not (rendered or options.init or (options.preset and PRESETS[options.preset].design.regressor)):
        raise GrevyError(
            "2D labels alone cannot teach this new network 3D. Add a dataset, --stream or --init CHECKPOINT, or choose "
            "--preset aves, which has priors."
        )
    if options.stream_config and not options.stream:
        raise GrevyError("--stream-config is for --stream. Add that, or leave it out.")
    if options.model and datasets and not options.stream:
        raise GrevyError("--model is for --stream, or for --coco alone: datasets carry their own. Leave it out.")
    if options.coco_share and not (options.coco and rendered):
        raise GrevyError("--coco-share mixes --coco with a dataset or --stream. Give both, or leave it out.")
    for field in dataclasses.fields(CocoOptions):
        if getattr(options, field.name) and not (options.coco or options.val):
            raise GrevyError(f"{flag(field.name)} is for --coco and --val. Give one of them, or leave it out.")
    for name in ("backbone_weights", "transformer_weights") if options.init else ():
        if getattr(options, name):
            raise GrevyError(f"--init brings all the network's weights with it. Leave out {flag(name)}.")
    paths = {name: user_path(value) for name, value in vars(options).items() if isinstance(value, Path)}
    return replace(options, datasets=datasets, **paths)  # type: ignore[arg-type]


def chosen_preset(options: Options, name: str, initial: Design | None = None) -> Preset:
    """The preset `name` as the options change it. To fine-tune, give the `initial` network's design."""
    preset = PRESETS[name]
    base = initial or preset.design
    design = replace(
        base,
        backbone=options.backbone or base.backbone,
        size=options.size or base.size,
        flow_channels=base.flow_channels * options.texture,
        lean=base.lean and options.backbone_weights != "random",  # frozen layers must have learned something
    )
    if options.transformer_weights and not design.transformer:
        raise GrevyError(f"The preset {name} has no transformer. Leave out --transformer-weights.")
    if initial:
        fixed = {"backbone": "--backbone", "flow_channels": "--no-texture"}
        for field, option in (
            fixed | ({"size": "--size"} if base.encoder == "flat" or base.fixed_features else {})
        ).items():
            if getattr(design, field) != getattr(base, field):
                raise GrevyError(f"{option} would change the network that --init {options.init} holds. Leave it out.")
    return replace(
        preset,
        design=design,
        batch_size=options.batch_size or preset.batch_size,
        learning_rate=options.learning_rate or preset.learning_rate * (FINE_TUNING_RATE if initial else 1),
        growth=() if initial or design.encoder != "points" else preset.growth,
        echoes=preset.echoes if design.fixed_features else 0,
    )


def weights_of(option: str | None) -> str | Path | None:
    """The value of --backbone-weights and its like, as the networks take it."""
    return "pretrained" if option is None else None if option == "random" else user_path(option)

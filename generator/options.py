"""The generator's options. This one class gives the command line, the TOML file and the stored settings."""

import dataclasses
import difflib
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from grevy.errors import GrevyError
from grevy.files import user_path

MAX_SAMPLES = 100_000_000

WILD = {"herd": 0.3, "truncation": 0.12, "viewpoint": 0.5, "foliage": 0.4, "matched_light": 0.7, "degradation": 0.6}
"""The share of samples that have each feature of the wild, under that preset. Under the paper's, none has."""

Share = Annotated[float, Meta(ge=0, le=1)]


class Part(NamedTuple):
    """One of `count` shares of a dataset's samples, numbered from 1."""

    number: int
    count: int  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


WHOLE = Part(1, 1)


@dataclass(frozen=True)
class Options:
    """Render posed animals into HDF5 shards with exact labels. Run it again to resume."""

    out: Path | None = None
    """The dataset's folder. Without it, outputs/SPECIES."""
    subjects: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    """How many individuals, each with its own shape and coat. Raise it, or --per-subject, to grow a dataset."""
    subjects_from: Path | None = None
    """A folder from `grevy capture`. Its subjects come first, and set the defaults of --subjects, --species and
    --texture-size. A larger --subjects adds procedural ones."""
    per_subject: Annotated[int, Meta(ge=1, le=10_000_000)] = 1285
    """Samples of each."""
    model: Path | None = None
    """A file from `grevy import-model`, or a dataset's folder, in place of the built-in model."""
    species: str = "zebra"
    """zebra, horse or bird. With --model, one of that model's: its first, unless this is given."""
    subdivision: Annotated[int, Meta(ge=0, le=1)] = 0
    """1 smooths the model by Loop subdivision, to four times the faces."""
    preset: Literal["wild", "paper"] = "wild"
    """wild: herds, foliage, and cameras and light as in real photos. paper: one clean, whole animal. It only gives the
    next six options their defaults, which are all 0 under paper."""
    herd_share: Share | None = None
    """The share of samples with one to three other animals."""
    truncation_share: Share | None = None
    """The share in which the frame cuts the subject."""
    viewpoint_share: Share | None = None
    """The share seen from near or far, high or low. The others follow --focal, --fill and --elevation."""
    foliage_share: Share | None = None
    """The share with grass or branches in front of the animals."""
    matched_light_share: Share | None = None
    """The share whose light is made to suit the background."""
    degradation_share: Share | None = None
    """The share with blur, noise, haze or compression."""
    backgrounds: str | None = None
    """A folder of photos, a COCO root or a COCO annotation file; 'coco' downloads val2017 once; 'builtin' draws
    backdrops. Without it, the downloaded COCO if it is there, else the backdrops."""
    licences: tuple[str, ...] = ()
    """Keep only COCO photos under these licences, such as: by by-sa."""
    renderer: Literal["hybrid", "cycles", "raster"] = "hybrid"
    """hybrid: Cycles' light on rasterised coats. cycles: every pixel traced, slowly. raster: no Blender."""
    stage: Path | None = None
    """A .blend file to render in, with the cycles renderer. The animal stands at its origin."""
    seed: Annotated[int, Meta(ge=0)] = 0
    """The same seed gives the same samples."""
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None
    """Processes. Without it, one a core, as far as memory allows. With --cluster, how many threads to plan for."""
    part: str | None = None
    """I/N, such as 3/8: make only the I-th of N shares. Parts can run side by side on a shared folder."""
    cluster: str | None = None
    """A Dask scheduler's address, such as tcp://HOST:8786. Its workers render, and must see the same folders."""
    size: Annotated[int, Meta(ge=64, le=2048)] = 640
    """Pixels along each side of an image."""
    image_format: Literal["jpeg", "png"] = "jpeg"
    """How images are stored."""
    jpeg_quality: Annotated[int, Meta(ge=1, le=100)] = 95
    """From 1 to 100."""
    texture_size: Annotated[int, Meta(ge=256, le=2048)] = 1024
    """Texels along each side of a coat."""
    cycles_samples: Annotated[int, Meta(ge=1, le=65536)] = 64
    """Paths a pixel, for the cycles renderer."""
    unlit: bool = False
    """Show the texture's own colours, with no light, shadow or degradation."""
    coat: str | None = None
    """Give all procedural subjects this coat recipe, such as plains_zebra, brown, own, spotted or generic."""
    pose_prior: Path | None = None
    """A file from `grevy learn-prior`, to draw poses from in place of the model's own prior."""
    activities: tuple[str, ...] = ()
    """Keep only these gaits and postures, such as: stand walk graze."""
    key_pose_share: Share = 285 / 1285
    """The share of poses that are noise round a key pose. The rest are drawn from the prior."""
    shape_noise: Annotated[float, Meta(ge=0, le=0.5)] = 0.2
    """Standard deviation of each sample's betas round its subject's."""
    focal: Annotated[float, Meta(ge=600, le=20_000)] = 4000
    """Mean focal length, in pixels of a 640-pixel image."""
    focal_noise: Annotated[float, Meta(ge=0, le=0.5)] = 0.06
    """Its standard deviation, as a fraction."""
    fill: Annotated[float, Meta(ge=0.1, le=1)] = 0.72
    """How much of the image's width the animal's length spans, on average."""
    translation_noise: Annotated[float, Meta(ge=0, le=0.3)] = 0.05
    """Standard deviation of its place, as a fraction of the image across, and of its distance in depth."""
    elevation: tuple[Annotated[float, Meta(ge=0, le=89)], Annotated[float, Meta(ge=0, le=89)]] = (0, 25)
    """Lowest and highest camera, in degrees above the animal's centre. Low ones are more common."""
    brightness_noise: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    """Standard deviation, as a fraction."""
    hue_noise: Annotated[float, Meta(ge=0, le=180)] = 4
    """Standard deviation, in degrees."""
    saturation_noise: Annotated[float, Meta(ge=0, le=1)] = 0.15
    """Standard deviation, as a fraction."""
    quiet: bool = False
    """Print only warnings and errors."""

    @property
    def root(self) -> Path:
        """The dataset's folder."""
        return self.out or Path("outputs", re.sub(r"[^\w-]+", "_", self.species)[:60] or "dataset")

    @property
    def portion(self) -> Part:
        """What `part` says."""
        found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", "1/1" if self.part is None else self.part)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise GrevyError(
                f"--part cannot be {self.part!r}. Give I/N with I from 1 to N, such as 3/8, and N below a million."
            )
        return Part(int(found[1]), int(found[2]))

    def share(self, feature: str) -> float:
        """The share of samples that have one feature of the `WILD`: as it was given, or else the preset's."""
        given = getattr(self, f"{feature}_share")
        return given if given is not None else WILD[feature] if self.preset == "wild" else 0.0

    def settings(self) -> dict[str, Any]:
        """What the dataset stores: all that bears on its samples, as plain JSON values and with no paths."""
        values = {name: value for name, value in _plain(self).items() if name not in _RUNNING}
        if not self.subdivision:  # a dataset's model is stored as subdivided, and may then be given as --model
            del values["subdivision"]
        values |= {f"{feature}_share": self.share(feature) for feature in WILD}
        return values | {name: _text(Path(values[name]).name) for name in PATHS if values.get(name)}


PATHS = ("out", "model", "pose_prior", "subjects_from", "stage", "backgrounds")
_RUNNING = ("out", "workers", "part", "cluster", "quiet")
_NAMES = [field.name for field in dataclasses.fields(Options)]


def make_options(values: dict[str, Any], config: str | os.PathLike[str] | None = None) -> Options:
    """Checked options: the defaults, overridden by the TOML file `config`, overridden by `values`."""
    options = _convert(_plain(default_options(config, values)) | _plain(values), "")
    if options.subjects * options.per_subject > MAX_SAMPLES:
        raise GrevyError(f"A dataset holds at most {MAX_SAMPLES:,} samples. Lower --subjects or --per-subject.")
    if options.portion.count > options.subjects * options.per_subject:
        raise GrevyError(f"--part {options.part} asks for more parts than there are samples. Lower N.")
    if options.cluster is not None and not options.cluster.strip():
        raise GrevyError("--cluster is empty. Give a Dask scheduler's address, such as tcp://HOST:8786.")
    if options.elevation[0] > options.elevation[1]:
        raise GrevyError("--elevation takes the lowest angle first, and then the highest.")
    if options.subdivision and options.subjects_from:
        raise GrevyError("Captured subjects keep the mesh that they were captured with. Leave out --subdivision.")
    if options.stage and (options.renderer == "raster" or options.unlit):
        raise GrevyError("Only the cycles renderer can draw a --stage. Leave out --renderer raster and --unlit.")
    return dataclasses.replace(options, renderer="cycles") if options.stage else options


def default_options(config: str | os.PathLike[str] | None, values: dict[str, Any]) -> Options:
    """What holds unless it is among the `values`: the TOML file's options, over those that suit the captured subjects
    or the model."""
    options = read_config(config) if config else Options()
    given = _convert(_plain({name: values.get(name) for name in ("subjects_from", "model")}), "")
    own: dict[str, Any] = {}
    if folder := given.subjects_from or options.subjects_from:
        from grevy.dataset.captured import Index, subject_files  # h5py would slow --help down

        index = Index.read(folder)
        own = {"subjects": len(subject_files(folder)), "species": index.species, "texture_size": index.texture_size}
    elif file := given.model or options.model:
        from grevy.model.storage import chosen_model

        own = {"species": next(iter(chosen_model(file, None).species))}
    return read_config(config, own) if config else _convert(own, "")


def read_config(config: str | os.PathLike[str], defaults: dict[str, Any] | None = None) -> Options:
    """The options in a TOML file, over other `defaults`. Its relative paths start from its own folder."""
    path = Path(config)
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise GrevyError(f"Cannot read the config file {path}: {error.strerror}.") from error
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise GrevyError(f"{path} is not valid TOML in UTF-8: {error}") from error
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise GrevyError(f"{path} gives one option twice, in two spellings. Keep one.")
    for name in PATHS:
        if (value := values.get(name)) == "":
            raise GrevyError(f"{path}: {name} is empty. Give a path, or leave the line out.")
        if isinstance(value, str) and not (name == "backgrounds" and value in ("coco", "builtin")):
            values[name] = str(path.absolute().parent / user_path(value))
    return _convert((defaults or {}) | values, f"{path}: ")


def _text(name: str) -> str:
    """A file's name as valid Unicode, whatever its bytes."""
    return os.fsencode(name).decode(errors="replace")


def _plain(values: Options | dict[str, Any]) -> dict[str, Any]:
    """Paths and NumPy's numbers as Python's own values."""

    def encode(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.tolist() if hasattr(value, "tolist") else repr(value)  # the check then names the option

    plain = msgspec.to_builtins(values, enc_hook=encode)
    return {name: list(value) if isinstance(value, tuple) else value for name, value in plain.items()}


def _convert(values: dict[str, Any], where: str) -> Options:
    for name in values.keys() - set(_NAMES):
        near = difflib.get_close_matches(name, _NAMES, 1)
        advice = f"Did you mean {near[0]!r}?" if near else "`generate-dataset --help` lists them."
        raise GrevyError(f"{where}There is no option {name!r}. {advice}")
    if isinstance(values.get("licences"), list):
        values["licences"] = [str(licence) for licence in values["licences"]]  # COCO's ids are numbers
    try:
        options = msgspec.convert(values, Options, strict=False, dec_hook=lambda _, value: user_path(value))
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        name = place.rstrip("`").partition("[")[0]
        flag = name if where else "--" + name.replace("_", "-")
        choices = get_args(Options.__annotations__[name]) if "enum" in cause else ()
        cause = f"Choose from: {', '.join(choices)}" if choices else cause.replace("`", "")
        raise GrevyError(f"{where}{flag} cannot be {values[name]!r}. {cause}.") from error
    return dataclasses.replace(options)  # msgspec leaves the defaults on the class, and would not store them

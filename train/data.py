"""From the options to what a run trains and validates on."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grevy.annotations import Coco, read_coco
from grevy.dataset.crops import CropDataset, Framing
from grevy.dataset.reader import OPEN_SHARDS, open_dataset
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.prior_file import prior_fingerprint
from grevy.model.storage import built_in_model, chosen_model, fingerprint
from grevy.networks.storage import Stored, require_same_model
from grevy.scoring.samples import recipe_of
from train.evaluation.cases import Cases, CocoCases, JoinedCases, shard_cases
from train.options import Options
from train.photos import Photos
from train.presets import Preset
from train.sampling import Mixture, Shards, Source, photo_share


@dataclass
class Data:
    """It is filled in one source at a time."""

    model: AnimalModel
    rendered: Source | None = None
    photos: Source | None = None
    cases: Callable[[int], Cases] | None = None
    """Gives up to that many animals to validate on."""
    validated_on: str = ""
    """What those are drawn from, in words that change if that does."""
    sources: dict[str, str] = field(default_factory=dict)
    """Fingerprints, by the option's name."""
    files: list[Coco] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """For the user."""

    def mixture(self, seed: int, share: float | None) -> Mixture:
        """All training samples, with that `share` of photos or the usual one."""
        if self.rendered is not None and self.photos is not None:
            return Mixture(seed, self.rendered, self.photos, share or photo_share(len(self.photos), len(self.rendered)))
        alone = self.rendered or self.photos
        assert alone is not None
        return Mixture(seed, alone)


def open_data(options: Options, preset: Preset, start: Stored | None, devices: int) -> Data:
    """Open all that the options name. It must be of the same model as the network to `start` from."""
    data = _shards(options.datasets, preset, options.stream, start) if options.datasets else None
    if options.stream:
        data = _stream(options, preset, devices, data, start)
        if start:
            require_same_model(start, data.model, start.path, "--stream")
    if data is None:
        data = Data(_model_of_photos(options, preset, start))
    model = data.model
    if preset.mirror and not model.symmetric:
        data.lines.append(f"The model {model.name} is not symmetric, so no sample is mirrored.")
    if options.coco:
        data.photos = Photos(_read(options, "coco", data), model, preset.design, _framing(preset, model))
        data.lines.append(f"Photos: {len(data.photos):,} labelled animals from {options.coco}.")
    if options.val:
        coco = _read(options, "val", data)
        data.validated_on = f"{len(CocoCases(coco, model)):,} animals in photos"
        data.cases = lambda limit: CocoCases(coco, model, limit)
    if options.keypoint_map:
        data.sources["keypoint_map"] = _digest(options.keypoint_map.read_bytes())
    return data


def _model_of_photos(options: Options, preset: Preset, start: Stored | None) -> AnimalModel:
    if start and not options.model:
        return start.model
    model = chosen_model(options.model, None, preset.species)
    if start:
        require_same_model(start, model, start.path, "--model")
    return model


def _framing(preset: Preset, model: AnimalModel) -> Framing:
    return Framing(
        preset.design.margin, roll=preset.roll, mirror=preset.mirror and model.symmetric, jitter=preset.jitter
    )


def _shards(paths: Sequence[Path], preset: Preset, for_validation: bool, start: Stored | None) -> Data:
    held_out = {path: open_dataset(path, split="val") for path in paths}
    data, recipes = Data(held_out[paths[0]].model), dict[str, Path]()
    for path in paths:
        model, manifest = held_out[path].model, held_out[path].manifest
        if start:
            require_same_model(start, model, start.path, path)
        if fingerprint(model) != fingerprint(data.model):
            raise GrevyError(
                f"{paths[0]} and {path} are of different models, {data.model.name!r} and {model.name!r}, and a network "
                f"learns one. Train on them apart."
            )
        recipe = recipe_of(manifest)
        if recipe in recipes:
            raise GrevyError(f"{recipes[recipe]} and {path} hold the same samples. Generate one with another --seed.")
        recipes[recipe] = path
    data.sources["datasets"] = " ".join(recipes)
    if sizes := {path: len(samples) for path, samples in held_out.items() if len(samples)}:
        data.cases = lambda limit: JoinedCases.of([shard_cases(path, "val") for path in sizes], limit)
        data.validated_on = f"{sum(sizes.values()):,} samples of held-out subjects"
    if not for_validation:
        data.rendered = Shards([_crops(path, preset, len(held_out[path]), data.lines) for path in paths])
        for crops in data.rendered.datasets:
            crops.samples.open_shards = max(OPEN_SHARDS // len(paths), 1)
    return data


def _crops(path: Path, preset: Preset, held_out: int, lines: list[str]) -> CropDataset:
    crops = CropDataset(path, "train", textures=bool(preset.design.flow_channels))
    crops.framing = _framing(preset, crops.model)
    if not len(crops):
        raise GrevyError(f"{path} has no training samples yet. Run the command that made it again, to finish it.")
    manifest, subjects = crops.samples.manifest, len({span.subject for span in crops.samples.spans})
    lines.append(f"Data: {len(crops):,} samples of {subjects:,} subject{'s' * (subjects > 1)} from {path}.")
    if (present := len(crops) + held_out) < (meant := manifest.subjects * manifest.per_subject):
        lines.append(f"It is unfinished, with {present:,} of {meant:,} samples. A resume takes in any new ones.")
    return crops


def _stream(options: Options, preset: Preset, devices: int, stored: Data | None, start: Stored | None) -> Data:
    # The generator takes a while to import.
    from generator.backgrounds import find_backgrounds
    from generator.job import check_names
    from generator.options import read_config
    from train.streaming import Fresh, FreshCases, Studio, stream_options

    file = options.model or (read_config(options.stream_config).model if options.stream_config else None)
    carrier = stored or start
    model = carrier.model if carrier and not file else chosen_model(file, None, preset.species)
    chosen = stream_options(options.stream_config, preset.design, next(iter(model.species)))
    if not (file or carrier):
        model = built_in_model(chosen.species)
    prior = pose_prior(model, chosen.pose_prior)
    check_names(chosen, model, prior)
    data = stored or Data(model)
    if fingerprint(model) != fingerprint(data.model):
        raise GrevyError(
            f"{options.datasets[0]} is of the model {data.model.name!r}, and {file} holds another, {model.name!r}. "
            f"Leave one of them out."
        )
    backgrounds = find_backgrounds(chosen.backgrounds, model.coco_classes, chosen.licences, data.lines.append)
    studio, settings = Studio(chosen, model, backgrounds), chosen.settings() | {"backgrounds": backgrounds.fingerprint}
    settings |= {"pose_prior": prior_fingerprint(prior, model)} if chosen.pose_prior else {}
    data.sources["stream_config"] = _digest(msgspec.json.encode(settings, order="sorted"))
    data.rendered = Fresh(
        studio, _framing(preset, model), bool(preset.design.flow_channels), preset.batch_size, devices
    )
    data.lines += [f"Data: fresh {chosen.species} samples, {len(data.rendered):,} to an epoch.", backgrounds.summary]
    if data.cases is None:
        data.cases, data.validated_on = lambda limit: FreshCases(studio, model, limit), "fresh held-out subjects"
    return data


def _read(options: Options, name: str, data: Data) -> Coco:
    path = getattr(options, name)
    coco = read_coco(
        path, data.model, images=options.images, keypoint_map=options.keypoint_map, categories=options.category
    )
    data.sources[name] = _digest(path.read_bytes())
    data.files.append(coco)
    data.lines += coco.notes
    if coco.problems:
        data.lines.append(f"Parts of {path} cannot be used, and are listed at the end. The first: {coco.problems[0]}")
    return coco


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""Importing: choose the reader, and write the model and its check sheet."""

import io
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from grevy.console import say
from grevy.dataset.format import MANIFEST, MODEL
from grevy.errors import GrevyError
from grevy.files import publish, user_path
from grevy.model.animal import AnimalModel
from grevy.model.checks import check_model
from grevy.model.storage import load_model, save_model
from importing.options import ImportModel
from importing.rigs.size import CLASSES
from importing.sheet import sheet_path, write_check_sheet

RIG_SUFFIXES = (".blend", ".fbx", ".glb", ".gltf")
RIG_OPTIONS = ("forward", "up", "subdivide", "clips")
SMAL_OPTIONS = ("family", "shape_data", "uv", "symmetry", "pose_prior", "keypoint_vertices")

Reader = Callable[[Path, ImportModel], AnimalModel]
"""It says what it decides, line by line, with `grevy.console.say`."""


def run(options: ImportModel) -> Path:
    """Write the model, and give its path."""
    options = _checked(options)
    file, out = user_path(options.file), user_path(options.out)
    if not file.exists():
        raise GrevyError(f"There is no file {file}. Check the path.")
    reader = _reader(file, options)
    _check_destination(out)
    sheet = sheet_path(out)
    model = reader(file, options)
    try:
        check_model(model)
    except ValueError as error:
        raise GrevyError(f"{file} gives no sound model: {error}. Repair it where it was made.") from error
    if not model.symmetric:
        say("Its left and right differ, so training will not use mirror images of it.")
    save_model(model, content := io.BytesIO())
    out.parent.mkdir(parents=True, exist_ok=True)
    publish(out, content.getbuffer(), replace=True)
    write_check_sheet(model, sheet)
    say(f"Wrote {out}. Look at {sheet} to see whether it is right.")
    return out


def _checked(options: ImportModel) -> ImportModel:
    """With a COCO class in lower case, which is empty for none."""
    if options.length is not None and options.height is not None:
        raise GrevyError("--length and --height both set the size. Give one of them.")
    if not all(size is None or 1e-3 <= size <= 100 for size in (options.length, options.height)):
        raise GrevyError("--length and --height are in metres, from 0.001 to 100.")
    if options.subdivide is not None and not 0 <= options.subdivide <= 4:
        raise GrevyError(f"--subdivide must be from 0 to 4, not {options.subdivide}.")
    if options.name is not None and not (options.name.strip() and options.name.isprintable()):
        raise GrevyError(f"--name {options.name!r} is empty, or has a control character. Give a plain name.")
    if options.coco_class is None:
        return options
    if (coco_class := options.coco_class.lower()) not in (*CLASSES, "none"):
        raise GrevyError(f"COCO has no animal {options.coco_class!r}. Choose from: {', '.join(CLASSES)}, none.")
    return replace(options, coco_class="" if coco_class == "none" else coco_class)


def _reader(file: Path, options: ImportModel) -> Reader:
    suffix = file.suffix.lower()
    if file.is_dir() or suffix in (".pt", ".pth", ".json"):
        from importing.releases.aves import read_aves

        _refuse(options, RIG_OPTIONS + SMAL_OPTIONS, "AVES")
        return read_aves
    if suffix in (".pkl", ".pickle"):
        from importing.releases.smal import read_smal

        _refuse(options, RIG_OPTIONS, "SMAL")
        return read_smal
    if suffix in RIG_SUFFIXES:
        from importing.rigs.build import read_rig

        _refuse(options, SMAL_OPTIONS, "a rig")
        return read_rig
    raise GrevyError(
        f"{file} is not of a kind that can be imported. Give a rig ({', '.join(RIG_SUFFIXES)}), SMAL's .pkl, or the "
        "folder of AVES." + " Unpack it first." * (suffix in (".zip", ".rar", ".7z"))
    )


def _refuse(options: ImportModel, names: tuple[str, ...], kind: str) -> None:
    for name in names:
        if getattr(options, name) not in (None, ()):
            raise GrevyError(
                f"--{name.replace('_', '-')} does not apply to {kind}, such as {options.file}. Leave it out."
            )


def _check_destination(out: Path) -> None:
    if out.name == MODEL and out.with_name(MANIFEST).exists():
        raise GrevyError(f"{out} is the model that a dataset's labels belong to. Choose another place with --out.")
    if os.path.lexists(out):
        try:
            load_model(out)
        except GrevyError:
            raise GrevyError(f"{out} is there already, and is not a model. Choose another name with --out.") from None

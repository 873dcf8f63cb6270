"""The programs `grevy` and `generate-dataset`. Each stage declares its own commands; this file only finds them."""

import importlib
import io
import os
import sys
from pathlib import Path

from grevy import __version__
from grevy.allocator import keep_freed_memory
from grevy.errors import GrevyError

COMMANDS = {
    "generate": ("generator.commands", "Render posed animals into HDF5 shards with exact labels."),
    "view": ("grevy.viewer.commands", "Inspect a dataset in a web page, or write a contact sheet."),
    "info": ("grevy.viewer.commands", "Print what a dataset holds: counts, distributions and settings."),
    "verify": ("grevy.commands", "Check a dataset's checksums, and that its labels agree."),
    "export": ("grevy.export.commands", "Write a dataset as COCO, YOLO, SMALST, glTF or OBJ files."),
    "train": ("train.commands", "Train a network that recovers pose, shape and texture from a photo."),
    "predict": ("grevy.prediction.commands", "Find animals' 3D shape, pose and texture in photos and videos."),
    "evaluate": ("train.evaluation.commands", "Score a network on held-out subjects or labelled photos."),
    "learn-prior": ("generator.priors.commands", "Learn a pose prior from fitted animals, for --pose-prior."),
    "fit": ("grevy.fitting.commands", "Fit pose, shape and camera to keypoints and masks."),
    "capture": ("capture.commands", "Make subjects, with their shapes and coats, from labelled photos."),
    "capture-species": ("capture.species.commands", "Make a model of species' shapes from keypoints and masks."),
    "morphometrics": ("capture.morphometrics.commands", "Test shapes or traits against a phylogeny, and plot it."),
    "import-model": ("importing.commands", "Make a model for --model from a rig, or from SMAL's or AVES's files."),
    "blend": ("generator.commands", "Write one sample as a rigged, textured and lit .blend file."),
}
EXTRAS = {
    "train": ("av", "huggingface_hub", "safetensors", "tensorboard", "timm", "torch", "torchvision", "transformers"),
    "morphometrics": ("dendropy", "matplotlib", "sklearn", "umap"),
}


def main() -> None:
    """`grevy COMMAND ...`."""
    name, *args = sys.argv[1:] or ["--help"]
    if name == "--version":
        print(f"grevy {__version__}")
    elif name in ("-h", "--help"):
        lines = (f"  {command:17}{summary}" for command, (_, summary) in COMMANDS.items())
        print("usage: grevy COMMAND [--help] ...", "", *lines, sep="\n")
    elif name not in COMMANDS:
        sys.exit(f"error: There is no command {name!r}. Choose from: {', '.join(COMMANDS)}.")
    else:
        _run(name, f"grevy {name}", args)


def generate_dataset() -> None:
    """`generate-dataset ...`, the same as `grevy generate ...`."""
    _run("generate", "generate-dataset", sys.argv[1:])


def _unshadow() -> None:
    """Most users have a train.py of their own, which `python -m grevy` or PYTHONPATH would put before our package."""
    home = Path(__file__).resolve().parent.parent
    packages = ("train", "generator", "capture", "importing")
    rivals = [package + form for package in packages for form in (".py", "/__init__.py")]
    sys.path[:] = [
        entry
        for entry in sys.path
        if Path(entry).resolve() == home or not any(os.path.isfile(Path(entry, rival)) for rival in rivals)  # noqa: PTH113
    ]


def _run(name: str, prog: str, args: list[str]) -> None:
    _unshadow()
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most of Unicode
        sys.stdout.reconfigure(errors="backslashreplace")
    if name in ("train", "predict", "evaluate", "fit", "capture"):
        keep_freed_memory()
    try:
        getattr(importlib.import_module(COMMANDS[name][0]), name.replace("-", "_"))(prog, args)
    except BrokenPipeError:  # as under `| head`. Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (GrevyError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        missing = str(error.name).partition(".")[0]
        if not (extra := next((extra for extra, modules in EXTRAS.items() if missing in modules), None)):
            raise
        sys.exit(f'error: `{prog}` needs {missing}. Run: pip install "grevy[{extra}]"')
    except KeyboardInterrupt:
        resumes = name in ("generate", "train", "capture", "capture-species")
        print("Stopped." + " Run the same command again to resume." * resumes, file=sys.stderr)
        sys.exit(130)

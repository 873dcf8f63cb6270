"""The photos named on the command line, as if a COCO file listed them with one animal each."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from grevy.annotations.records import Annotation, Category, Photo
from grevy.annotations.shapes import read_box
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.images import SUFFIXES, read_size
from grevy.prediction.folder import results_in


def list_photos(
    paths: Sequence[Path], box: Sequence[float] | None, category: Category, out: Path, problems: list[str]
) -> list[Annotation]:
    """An animal for each photo in the files and folders `paths`. File names start from `out`, where the COCO file goes.

    What cannot be used adds to `problems`.
    """
    files: dict[str, Path] = {}
    for path in map(user_path, paths):
        found = list(_walk(path, problems)) if path.is_dir() else [path] * path.is_file()
        if not found:
            problems.append(f"{path} holds no photos." if path.exists() else f"There is no photo or folder {path}.")
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    if box is not None and len(files) > 1:
        raise GrevyError(f"--box is for one photo, and there are {len(files):,}. Give the boxes of many with --coco.")
    animals, start = [], os.path.realpath(out)
    for id, (real, file) in enumerate(files.items(), 1):
        try:
            size, _ = read_size(file)
        except GrevyError as error:
            problems.append(str(error))
            continue
        try:
            own = read_box(np.array([0, 0, *size]) if box is None else box, size)
        except GrevyError as error:
            problems.append(f"{file}: {error}")
            continue
        name = Path(os.path.relpath(real, start) if Path(real).drive == Path(start).drive else real).as_posix()
        animals.append(Annotation(id, Photo(id, name, file, size), category, own))
    return animals


def _walk(top: Path, problems: list[str]) -> Iterator[Path]:
    """In the order of their names, without hidden files and without earlier overlays and textures."""

    def report(error: OSError) -> None:
        problems.append(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    for folder, folders, names in os.walk(top, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(set(names) - results_in(Path(folder))):
            file = Path(folder, name)
            if not name.startswith(".") and file.suffix.lower() in SUFFIXES and file.is_file():
                yield file

"""The photos and videos that the command line names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from grevy.files import user_path
from grevy.images import SUFFIXES
from grevy.prediction.folder import results_in

VIDEOS = frozenset(f".{end}" for end in "3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv webm wmv".split())  # noqa: SIM905
"""The endings, in lower case, by which files count as videos."""
UNREADABLE = frozenset(f".{end}" for end in "arw cr2 cr3 dng heic heif hif nef orf pef raf rw2".split())  # noqa: SIM905
"""Those of photos that Pillow cannot develop."""


def list_inputs(paths: Sequence[Path], problems: list[str]) -> list[Path]:
    """Each file among `paths`, and each photo and video in their folders, once. What is amiss adds to `problems`."""
    files: dict[str, Path] = {}
    for path in map(user_path, paths):
        known = len(problems)
        found = list(_walk(path, problems)) if path.is_dir() else [path] * path.is_file()
        if not found and len(problems) == known:
            there = path.exists()
            problems.append(f"{path} holds no photos or videos." if there else f"There is no file or folder {path}.")
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def is_video(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in VIDEOS


def name_from(out: Path, path: Path) -> str:
    """The `file_name` of `path` in a COCO file in the folder `out`."""
    real, start = os.path.realpath(path), os.path.realpath(out)
    return Path(os.path.relpath(real, start) if Path(real).drive == Path(start).drive else real).as_posix()


def _walk(top: Path, problems: list[str]) -> Iterator[Path]:
    """In the order of their names, without hidden files and without earlier overlays and textures."""

    def report(error: OSError) -> None:
        problems.append(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    for folder, folders, names in os.walk(top, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(folder, name) for name in sorted(set(names) - results_in(Path(folder))) if name[0] != "."]
        usable = [file for file in files if (file.suffix.lower() in SUFFIXES or is_video(file)) and file.is_file()]
        developed = {file.stem for file in usable if not is_video(file)}
        if others := [file for file in files if file.suffix.lower() in UNREADABLE and file.stem not in developed]:
            more = f" and {len(others) - 1:,} more beside it" * (len(others) > 1)
            problems.append(f"HEIC and raw photos cannot be read: {others[0]}{more}. Save them as JPEG.")
        yield from usable

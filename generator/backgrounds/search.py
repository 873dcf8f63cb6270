"""From the value of `--backgrounds` to a catalogue."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from generator.backgrounds.annotations import licence_names, read_annotations
from generator.backgrounds.backdrops import HABITATS
from generator.backgrounds.cache import cache_folder
from generator.backgrounds.catalogue import Catalogue, Photo
from generator.backgrounds.checks import sound_photos
from generator.backgrounds.download import cached_coco, fetch_coco
from grevy.annotations.layout import photo_folder, split_folders
from grevy.dataset.format import MANIFEST, MODEL
from grevy.errors import GrevyError
from grevy.images import SUFFIXES

_CHOICES = "Give --backgrounds a folder of photos, a COCO folder or annotation file, `coco` or `builtin`."


def find_backgrounds(
    spec: str | None, classes: Sequence[str], licences: tuple[str, ...] = (), report: Callable[[str], None] = print
) -> Catalogue:
    """The backgrounds that `spec` names: a path, "coco", "builtin", or None for cached COCO or else the backdrops.

    Annotated photos that show any of `classes` are left out, and so are those under none of `licences`, if it names
    any. `report` is given a line for each photo that is skipped as unreadable. Only "coco" uses the network.
    """
    if spec == "coco":
        path = fetch_coco(report)
    elif spec is None and (cached := cached_coco()):
        path = cached
    elif spec in (None, "builtin"):
        _refuse_licences(licences, "the built-in backdrops have")
        how = "uses the copy already downloaded" if cached_coco() else "downloads COCO val2017 (1 GB) once"
        return Catalogue(f"Backgrounds: built-in ({', '.join(HABITATS)}). For photos, `--backgrounds coco` {how}.")
    else:
        path = Path(os.path.abspath(os.path.expanduser(spec)))  # noqa: PTH100, PTH111 (resolving links would lose the layout)
        if not spec or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a folder that is closed to us)
            raise GrevyError(f"There are no backgrounds at {spec!r}: no such file or folder. {_CHOICES}")
    try:
        return _catalogue(path, classes, licences, report)
    except OSError as error:
        raise GrevyError(f"{error.filename or path} cannot be read: {error.strerror}. {_CHOICES}") from error


def _catalogue(
    path: Path, classes: Sequence[str], licences: tuple[str, ...], report: Callable[[str], None]
) -> Catalogue:
    if files := _annotation_files(path):
        root, photos, remarks = _annotated_photos(path, files, classes, licences)
    else:
        _refuse_licences(licences, f"{path} has")
        root, photos = path, [Photo(name) for name in _photo_names(path, report)]
        remarks = [f"no annotations, so check that none shows a {' or '.join(classes)}"] if classes else []
        if not photos:
            raise GrevyError(f"{path} holds no photos ({', '.join(sorted(SUFFIXES))}). {_CHOICES}")
    sound = sound_photos(root, photos, report)
    if not sound:
        again = (
            "Delete it, and `--backgrounds coco` will fetch it again." if path.parent == cache_folder() else _CHOICES
        )
        raise GrevyError(f"None of the {len(photos):,} photos of {path} can be read. {again}")
    if len(sound) < len(photos):
        remarks.append(f"{len(photos) - len(sound):,} unreadable")
    summary = f"Backgrounds: {len(sound):,} photo{'s' * (len(sound) > 1)} from {path}"
    return Catalogue.of_photos(summary + (f" ({'; '.join(remarks)})." if remarks else "."), root, sound)


def _refuse_licences(licences: tuple[str, ...], subject: str) -> None:
    if licences:
        raise GrevyError(
            f"Filtering by licence needs COCO annotations, and {subject} none. "
            "Drop the filter, or give --backgrounds a COCO folder, an annotation file or `coco`."
        )


def _annotation_files(path: Path) -> list[Path]:
    """The instances files of `path`, which may be one itself, a COCO root, or a photo folder inside a COCO root."""
    if not path.is_dir():
        if path.suffix.lower() in SUFFIXES:
            raise GrevyError(f"{path} is a single photo. {_CHOICES}")
        return [path]
    for folder in (path, path.resolve()):
        for root in (folder, *folder.parents[:2]):
            files = sorted(root.glob("annotations/instances_*.json"))
            # COCO's annotations come for all splits at once. Those without their photos are not worth parsing.
            placed = [f for f in files if any(p.is_dir() and p.is_relative_to(folder) for p in split_folders(f))]
            if placed or (files and folder in (root, root / "images")):
                return placed or files
    return []


def _annotated_photos(
    path: Path, files: list[Path], classes: Sequence[str], licences: tuple[str, ...]
) -> tuple[Path, list[Photo], list[str]]:
    """The root folder, the photos that pass the filters, and remarks on the others."""
    wanted = {name.strip().lower().removeprefix("cc-") for name in licences}
    listed: dict[str, tuple[str, str]] = {}
    showing, unlicensed, known, labelled = set(), set(), set(), set()
    for file in files:
        annotations = read_annotations(file)
        if (folder := photo_folder(file, [photo.path for photo in annotations.photos])) is None:
            continue
        short = licence_names(annotations.licences)
        known |= {*short, *short.values()}
        paths = [os.path.normpath(os.path.join(folder, photo.path)) for photo in annotations.photos]  # noqa: PTH118
        labelled |= {name for name in classes if name.casefold() in annotations.showing}
        showing |= {paths[index] for name in classes for index in annotations.showing.get(name.casefold(), [])}
        for name, photo in zip(paths, annotations.photos, strict=True):
            listed[name] = annotations.licences.get(photo.licence, ""), photo.source
            if wanted and not wanted & {photo.licence, short.get(photo.licence)}:
                unlicensed.add(name)
    if not listed:
        raise GrevyError(
            f"None of the photos that {files[0]} lists was found. Put them in {split_folders(files[0])[0]}, "
            "beside the file, or in a folder `images` beside it."
        )
    if unknown := wanted - known:
        choices = f"Choose from: {', '.join(sorted(known))}." if known else "It lists none, so drop the filter."
        raise GrevyError(f"{files[0]} has no licence {min(unknown)!r}. {choices}")

    remarks = [f"left out {len(showing):,} with a {' or '.join(sorted(labelled))}"] if labelled else []
    if missing := [repr(name) for name in classes if name not in labelled]:
        remarks.append(f"the annotations have no class {' or '.join(missing)}, so check that none shows one")
    if wanted:
        remarks.append(f"left out {len(unlicensed - showing):,} under other licences")
    kept = sorted(listed.keys() - showing - unlicensed)
    if not kept:
        raise GrevyError(f"No photo of {path} remains: {'; '.join(remarks)}. Use other photos, or a wider filter.")
    root = Path(os.path.commonpath([Path(min(listed)).parent, max(listed)]))  # all other names sort between these
    start = len(str(root / "_")) - 1
    return root, [Photo(name[start:].replace(os.sep, "/"), "", *listed[name]) for name in kept], remarks


def _photo_names(root: Path, report: Callable[[str], None]) -> Iterator[str]:
    """The photos under `root`, through links, without hidden files and folders, and without datasets."""

    def unreadable(error: OSError) -> None:
        report(f"Skipping the folder {error.filename}: {error.strerror}.")

    seen = {root.resolve()}
    for folder, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        if MANIFEST in files and MODEL in files:  # one of our datasets, whose preview shows animals
            folders.clear()
            continue
        entered = []
        for name in sorted(folders):
            if not name.startswith(".") and (target := Path(folder, name).resolve()) not in seen:
                seen.add(target)
                entered.append(name)
        folders[:] = entered
        prefix = PurePosixPath(*Path(folder).relative_to(root).parts)
        for name in sorted(files):
            if not name.startswith(".") and (photo := prefix / name).suffix.lower() in SUFFIXES:
                yield str(photo)

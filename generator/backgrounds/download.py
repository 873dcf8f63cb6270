"""Fetching COCO val2017: the only code in generation that uses the network."""

import logging
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import pooch
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from generator.backgrounds.cache import cache_folder
from grevy.errors import GrevyError

COCO_URL = "http://images.cocodataset.org"
_INSTANCES = "annotations/instances_val2017.json"
_ARCHIVES = {"annotations/annotations_trainval2017.zip": _INSTANCES, "zips/val2017.zip": "val2017/*.jpg"}
"""Each archive, and what to keep of it."""


def cached_coco() -> Path | None:
    """The root of the downloaded COCO, if it is there."""
    root = cache_folder() / "coco"
    return root if os.access(root / _INSTANCES, os.R_OK) and (root / "val2017").is_dir() else None


def fetch_coco(report: Callable[[str], None]) -> Path:
    """The root of the cached COCO, downloaded first if need be. It appears whole or not at all."""
    if cached := cached_coco():
        return cached
    cache, url = cache_folder(), (os.environ.get("GREVY_COCO_URL") or COCO_URL).rstrip("/")
    root, partial = cache / "coco", cache / "coco.partial"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "coco.lock"):
            if cached_coco():  # another run fetched it while this one waited
                return root
            report(f"Downloading COCO val2017 (about 1 GB) from {url} to {root}.")
            try:
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                for archive, wanted in _ARCHIVES.items():
                    _fetch_archive(f"{url}/{archive}", wanted, partial)
                shutil.rmtree(root, ignore_errors=True)
                partial.rename(root)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise GrevyError(
            f"COCO cannot be stored in {cache}: {error.strerror}. Set GREVY_CACHE to a writable folder with 2 GB free."
        ) from error
    return root


def _fetch_archive(url: str, wanted: str, folder: Path) -> None:
    name = url.rpartition("/")[2]
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with _Bar(name) as bar:
            pooch.retrieve(url, None, name, folder, downloader=pooch.HTTPDownloader(bar, chunk_size=2**16))
        with zipfile.ZipFile(folder / name) as archive:
            members = [member for member in archive.namelist() if fnmatch(member, wanted)]
            if not members:
                raise zipfile.BadZipFile(f"it holds no {wanted}")
            archive.extractall(folder, members)  # checks each member's CRC
        (folder / name).unlink()
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        if getattr(error, "errno", None):  # the disk's doing: the errors of `requests` carry no number
            raise
        raise GrevyError(
            f"Downloading {url} failed: {error}. Try again, set GREVY_COCO_URL to a mirror, "
            "or give --backgrounds a folder of photos."
        ) from error
    finally:
        logger.setLevel(level)


class _Bar:
    """A rich progress bar with the methods that pooch expects of one."""

    def __init__(self, name: str) -> None:
        console = Console(stderr=True)
        columns = name, BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
        self._progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._progress.add_task(name)
        self.total = 0

    def __enter__(self) -> "_Bar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, size: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.live.stop()

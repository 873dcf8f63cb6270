"""Hashing and test-decoding photos before a run, so that a bad one cannot stop it half way."""

import hashlib
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib

from generator.backgrounds.cache import Stamp, recall, remember, stamp
from generator.backgrounds.catalogue import Photo
from grevy.errors import GrevyError
from grevy.images import read_image

MAX_REPORTS = 10
_WORTH_ANNOUNCING = 2000
_Notes = dict[bytes, tuple[Stamp, str]]


def sound_photos(root: Path, photos: Sequence[Photo], report: Callable[[str], None]) -> list[Photo]:
    """Those of `photos` that decode, with their hashes filled in. The others are reported."""
    notes = recall(root, _Notes) or {}
    hashes = {}
    for photo in photos:
        with suppress(KeyError, OSError):
            noted, sha256 = notes[os.fsencode(photo.name)]
            if noted == stamp(f"{root}/{photo.name}"):
                hashes[photo.name] = sha256
    new = [photo.name for photo in photos if photo.name not in hashes]
    if len(new) >= _WORTH_ANNOUNCING:
        report(f"Checking {len(new):,} background photos. Later runs will remember them.")

    problems = []
    # `read_image` swaps the process's warning filters, and threads that overlap restore each other's. Setting the same
    # filter round them all makes that harmless.
    with warnings.catch_warnings(action="ignore"):
        pool = ThreadPoolExecutor(min(joblib.cpu_count(), 16))
        try:
            for name, result in zip(new, pool.map(lambda name: _check(root / name), new), strict=True):
                if isinstance(result, str):
                    problems.append(result)
                else:
                    notes[os.fsencode(name)], hashes[name] = result, result[1]
        finally:  # an interrupted check keeps what it has learned
            pool.shutdown(cancel_futures=True)
            if len(new) > len(problems):
                remember(root, notes)

    for problem in problems[:MAX_REPORTS]:
        report(f"Skipping a background: {problem}")
    if len(problems) > MAX_REPORTS:
        report(f"Skipping {len(problems) - MAX_REPORTS:,} more that are missing or cannot be read.")
    return [Photo(name, hashes[name], licence, source) for name, _, licence, source in photos if name in hashes]


def _check(path: Path) -> tuple[Stamp, str] | str:
    """The photo's stamp and hash, or what is wrong with it."""
    try:
        if not path.is_file():
            return f"{path} is missing."
        before = stamp(path)
        read_image(path, at_least=1)  # the smallest size still runs through all of the file
        with path.open("rb") as file:
            return before, hashlib.file_digest(file, "sha256").hexdigest()
    except GrevyError as error:
        return str(error)
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}."

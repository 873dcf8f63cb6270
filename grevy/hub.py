"""Files from the Hugging Face hub."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache


def hub_file(repository: str, name: str) -> Path:
    """A file in the hub's cache. Once it is there the hub is not asked again, which would wait on a bad connection."""
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    with hushed():
        return Path(hf_hub_download(repository, name))


@contextmanager
def hushed() -> Iterator[None]:
    """Without the libraries' warnings. A download keeps its progress bar."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def brief(error: Exception) -> str:
    """The start of a library's message, on one line."""
    return " ".join(str(error).split())[:200].rstrip(".")

"""The dataset generator. `generate` is the Python form of `generate-dataset`."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grevy import Dataset


def generate(*, config: str | os.PathLike[str] | None = None, **options: Any) -> "Dataset":
    """Make a dataset, or finish it, and return it opened.

    `options` are those of `generate-dataset`, with underscores, such as `per_subject=100`. They override the TOML file
    `config`. Bad input raises `grevy.GrevyError`.
    """
    from generator.options import make_options

    chosen = make_options(options, config)
    from generator.job import run_job

    return run_job(chosen)

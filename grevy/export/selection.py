"""Which samples to export."""

import operator
import re
from collections.abc import Iterable

import numpy as np

from grevy.errors import GrevyError

Samples = int | str | slice | Iterable[int | str | slice]


def select(samples: Samples | None, total: int) -> np.ndarray:
    """The sorted, distinct positions below `total` that `samples` names.

    It is a number, a slice, text such as "7, 100:200, ::50", or several of these. Slices work as in Python.
    """
    if samples is None:
        return np.arange(total)
    chosen = np.zeros(total, np.bool_)
    for given in [samples] if isinstance(samples, str) or not isinstance(samples, Iterable) else samples:
        for part in map(_parse, given.replace(",", " ").split()) if isinstance(given, str) else [given]:
            if not isinstance(part, slice) and not -total <= operator.index(part) < total:
                raise GrevyError(f"The dataset has {total:,} samples, counted from 0, so there is no sample {part}.")
            chosen[part if isinstance(part, slice) else operator.index(part)] = True
    if not chosen.any():
        raise GrevyError(f"--samples picks none of the dataset's {total:,} samples, which are counted from 0.")
    return np.flatnonzero(chosen)


def _parse(word: str) -> int | slice:
    if not re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?", word):
        raise GrevyError(
            f"--samples cannot be {word!r}. Give numbers, and ranges such as 100:200 or ::50 (every 50th)."
        )
    return slice(*(int(bound) if bound else None for bound in word.split(":"))) if ":" in word else int(word)

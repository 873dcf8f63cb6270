"""What a run has to write: the samples of its part that the dataset lacks, and the files that are damaged."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from generator.options import Part
from grevy.console import progress_bar, warn
from grevy.dataset.checked import note_checked, unchecked
from grevy.dataset.format import Span, finished_spans, missing_spans, subject_path
from grevy.dataset.manifest import Manifest
from grevy.dataset.sealed import is_intact

CHECKING_THREADS = 8
QUICK_CHECK = 100
"""So many files are checked with no word."""


class Needs(NamedTuple):
    """What is to be done in one part."""

    total: int
    """How many samples it has when it is finished."""
    gaps: list[Span]
    damaged: list[Span]
    """Shards to make again under the same names. They stay until then."""
    subjects: list[int]
    """Those whose files are damaged or have been lost."""
    fresh: bool
    """Whether the whole dataset is still without a shard."""


def survey(root: Path, manifest: Manifest, part: Part, quiet: bool) -> Needs:
    """A shard counts to the part that has its first sample."""
    share, finished = defaultdict(list), finished_spans(root)
    for span in samples_of(part, manifest):
        share[span.subject].append(span)

    def within(spans: Iterable[Span]) -> list[Span]:
        pairs = ((span, own) for span in spans for own in share.get(span.subject, ()))
        cut = (Span(a.subject, max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
        return [span for span in cut if span.size > 0]

    shards = {span.path(root): span for span in finished if within([span._replace(stop=span.start + 1)])}
    subjects = {path: number for number in share if (path := subject_path(root, number)).exists()}
    damaged = _damaged(root, unchecked(root, [*subjects, *shards]), quiet)
    lost = {span.subject for span in shards.values()}.difference(subjects.values())
    return Needs(
        sum(span.size for spans in share.values() for span in spans),
        within(missing_spans(finished, *manifest.counts)),
        [shards[path] for path in damaged if path in shards],
        sorted(lost.union(subjects[path] for path in damaged if path in subjects)),
        not finished,
    )


def samples_of(part: Part, manifest: Manifest) -> list[Span]:
    """An even share, in order of subject and index, of what the dataset had before it grew, and one of the rest."""
    subjects, each = manifest.counts
    had, of_each = map(min, manifest.resized_from or (0, 0), manifest.counts)
    old = [Span(subject, 0, of_each) for subject in range(had)]
    new = [Span(subject, of_each if subject < had else 0, each) for subject in range(subjects)]
    share = []
    for spans in (old, new):
        total = sum(span.size for span in spans)
        first, last = (total * number // part.count for number in (part.number - 1, part.number))
        for span in spans:
            if max(first, 0) < min(last, span.size):
                share.append(Span(span.subject, span.start + max(first, 0), span.start + min(last, span.size)))
            first, last = first - span.size, last - span.size
    return share


def plan_shards(gaps: list[Span], workers: int, most: int) -> list[Span]:
    """Cut `gaps` into shards of at most `most` samples, small enough to keep all workers busy to the end.

    Subjects take turns, so that workers start on different ones and a dataset is varied long before it is complete.
    """
    share = -(-sum(gap.size for gap in gaps) // workers)
    rounds = max(-(-share // most), 1 if len(gaps) % workers == 0 or len(gaps) == 1 else 4)
    size = max(-(-share // rounds), 1)
    shards = []
    for gap in gaps:
        cuts = np.linspace(gap.start, gap.stop, -(-gap.size // size) + 1).round().astype(int).tolist()
        shards += [Span(gap.subject, start, stop) for start, stop in pairwise(cuts)]
    return sorted(shards, key=lambda span: (span.start, span.subject))


def _damaged(root: Path, paths: list[Path], quiet: bool) -> list[Path]:
    """Those that fail their checksums. One that cannot be read is an error, as it may well be whole."""
    found = []
    with (
        ThreadPoolExecutor(CHECKING_THREADS) as threads,
        progress_bar("Checking", len(paths), quiet=quiet or len(paths) <= QUICK_CHECK, unit="files") as show,
    ):
        try:
            for done, (path, intact) in enumerate(zip(paths, threads.map(is_intact, paths), strict=True), 1):
                if intact:
                    note_checked(root, [path])
                else:
                    warn(f"{path} fails its checksum, so it is made again.")
                    found.append(path)
                show(done)
        finally:
            threads.shutdown(cancel_futures=True)
    return found

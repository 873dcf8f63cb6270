"""What the commands print. Messages are plain text, whatever file names they hold."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LOG_SECONDS = 10
"""How often progress is printed where there is no terminal, as in a cluster's log."""


def say(line: str) -> None:
    """Print a line of news."""
    encoding = sys.stdout.encoding or "utf-8"  # a file's name may hold what the terminal cannot show
    print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def warn(line: str) -> None:
    """Print a line about something that went wrong."""
    print(line, file=sys.stderr, flush=True)


@contextmanager
def status_bar(title: str, quiet: bool = False) -> Iterator[Callable[[float, str], None]]:
    """Give a function that shows the share of a job that is done, and a line about it."""
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn(title), BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, disable=quiet or not live, refresh_per_second=4) as bar:
        task, logged = bar.add_task("starting", total=1), -math.inf

        def show(share: float, text: str) -> None:
            nonlocal logged
            bar.update(task, completed=share, description=text)
            now = time.monotonic()
            if logged == -math.inf:  # the first line comes early, but not before its rate means something
                logged = now - LOG_SECONDS + 2
            if not (live or quiet) and logged < math.inf and (now - logged >= LOG_SECONDS or share == 1):
                warn(f"{title} {text}")
                logged = math.inf if share == 1 else now

        yield show


@contextmanager
def progress_bar(
    title: str, total: int, done: int = 0, quiet: bool = False, unit: str = "samples", warm: bool = False
) -> Iterator[Callable[[int], None]]:
    """Give a function that takes how many of `total` samples are done, and shows that with the rate and time left.

    Unless the job starts `warm`, the rate leaves out the time before the first sample.
    """
    with status_bar(title, quiet) as status:
        started, start = time.monotonic(), done

        def show(now_done: int) -> None:
            nonlocal started, start
            now = time.monotonic()
            if start == done < now_done < total and not warm:
                started, start = now, now_done
            if now_done == start:
                return
            rate = (now_done - start) / max(now - started, 1e-6)
            left = timedelta(seconds=round((total - now_done) / rate))
            text = f"{now_done:,}/{total:,}, {rate:,.{(rate < 100) + (rate < 1)}f} {unit}/s, {left} left"
            status(now_done / total, text)

        yield show

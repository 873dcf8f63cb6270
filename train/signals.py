"""Stopping between two steps, so that nothing is lost."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

IMPATIENT_SECONDS = 1
"""A second Ctrl-C after this long stops at once. Sooner, it is probably the same one, passed on by a launcher."""


@contextmanager
def deferred_signals() -> Iterator[Callable[[], int]]:
    """Note Ctrl-C and SIGTERM instead of obeying them. Gives a function for the number of the first one, or 0."""
    caught: list[tuple[int, float]] = []

    def note(number: int, _: object) -> None:
        caught.append((number, time.monotonic()))
        if number == signal.SIGINT and caught[-1][1] - caught[0][1] > IMPATIENT_SECONDS:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: caught[0][0] if caught else 0
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

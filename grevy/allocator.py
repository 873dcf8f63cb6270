"""Settings of the C allocator and of the garbage collector, for commands that run networks."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and the next step then faults its pages in one by one.

    This lasts as long as the process, so only the command line calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


@contextmanager
def loading() -> Iterator[None]:
    """For large imports, through whose millions of lasting objects the collector would go again and again.

    What exists by then is never collected, so only the command line uses it.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

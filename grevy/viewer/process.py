"""Settings of the whole process, for a server that answers many small requests in short-lived threads."""

import ctypes
import platform
import signal
import sys

import cv2

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def prepare_process() -> None:
    """Call it before the first thread starts."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends it as cleanly as Ctrl-C
    cv2.setNumThreads(0)
    sys.setswitchinterval(0.001)  # or a request waits 5 ms for the indexer after each read and write
    if platform.libc_ver()[0] == "glibc":
        # By default each thread gets a heap of its own that keeps its peak size: a third more memory in all.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 2**20)

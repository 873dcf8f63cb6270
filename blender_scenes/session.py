"""Starting Blender and keeping it quiet. This module imports without bpy."""

import ctypes
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from grevy.errors import GrevyError

SYSTEM_PACKAGES = "libx11-6 libxi6 libxrender1 libxfixes3 libxkbcommon0 libsm6 libgl1"
"""What bpy links against, by Debian's names. A desktop has them all; a bare server or container may not."""


def require_blender(otherwise: str = "") -> None:
    """Import bpy for use on one thread, or say what to install. `otherwise` is a sentence on how to do without it."""
    try:
        with quiet(), _on_one_core():
            import bpy  # noqa: F401
    except ModuleNotFoundError as error:
        remedy = how_to_get_blender("{}.{}".format(*sys.version_info), platform.system(), platform.machine())
        raise GrevyError(f"This needs bpy, Blender's Python module. {remedy} {otherwise}".strip()) from error
    except ImportError as error:
        library = re.search(r"lib[\w+-]+\.so[\d.]*", str(error))
        cause = f"the system library {library[0]} is missing" if library else str(error)
        remedy = f"On Debian or Ubuntu, run `sudo apt-get install {SYSTEM_PACKAGES}`. " * (sys.platform == "linux")
        raise GrevyError(f"Blender's Python module cannot start: {cause}. {remedy}{otherwise}".strip()) from error


def how_to_get_blender(python: str, system: str, machine: str) -> str:
    """For the `python` version on a `system` and `machine` as `platform` names them."""
    releases = wheels(system, machine)
    if python in releases:
        return f'Run `pip install "bpy=={releases[python]}.*"`.'
    if not releases:
        return f"It has no wheel for {system} on {machine}."
    return f"It has no wheel for Python {python} here, so install Grevy under Python {' or '.join(releases)}."


def wheels(system: str, machine: str) -> dict[str, str]:
    """The long-term release of bpy for each Python that has one. pyproject.toml says the same."""
    if system == "Linux" and machine != "x86_64":
        return {}
    return {"3.11": "4.5"} | ({} if (system, machine) == ("Darwin", "x86_64") else {"3.13": "5.2"})


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Blender sizes its thread pool by the cores that it may use when it starts. With more than one, a second thread
    spins all through a one-thread render."""
    if sys.platform != "linux":
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[os.getpid() % len(cores)]})
    try:
        yield
    finally:
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


def forget_parents_blender() -> None:
    """Importing bpy puts Blender's script folders on `sys.path`. A worker inherits that, and would find the half of
    bpy that lies there before the real module."""
    sys.path[:] = [entry for entry in sys.path if not re.search(r"[\\/]bpy[\\/]\d+\.\d+[\\/]", entry)]


def leave(status: int) -> NoReturn:
    """End this process at once. While anything still refers to Blender's data, bpy hangs in a normal exit."""
    if "bpy" in sys.modules:
        shutil.rmtree(sys.modules["bpy"].app.tempdir, ignore_errors=True)
    os._exit(status)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop what is written to standard output meanwhile. Blender writes from C, past `sys.stdout`."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        sys.stdout.flush()
        (ctypes.cdll.ucrtbase if os.name == "nt" else ctypes.CDLL(None)).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)

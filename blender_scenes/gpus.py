"""Giving each process that runs Cycles one of the machine's GPUs. This module imports without bpy."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from blender_scenes.session import quiet

KINDS = ("OPTIX", "CUDA", "METAL", "HIP", "ONEAPI")
SEATS = 1024
"""At each GPU."""


def enable_one_gpu(preferences: Any, context: Any) -> bool:
    """Set Cycles' `preferences` to this process's GPU, and say whether there is one."""
    offered = [kind[0] for kind in preferences.get_device_types(context)]
    for kind in KINDS:
        with quiet():
            devices = preferences.get_devices_for_type(kind) if kind in offered else []
        if gpus := tuple(device.id for device in devices if device.type == kind):
            preferences.compute_device_type, own = kind, _take_seat(gpus)[0]
            for device in devices:
                device.use = device.type == kind and device.id == own
            return True
    return False


@cache
def _take_seat(gpus: tuple[str, ...]) -> tuple[str, BaseFileLock | None]:
    """The GPU with the fewest processes, and a lock that counts this one until it ends. So the workers of all runs on
    a machine spread out, whatever started them."""
    for seat in range(SEATS if len(gpus) > 1 else 0):
        for gpu in gpus:
            name = f"grevy-gpu-{hashlib.sha256(gpu.encode()).hexdigest()[:16]}-{seat}.lock"
            with suppress(OSError):  # it is taken, or another user's
                lock = FileLock(Path(tempfile.gettempdir(), name), timeout=0)
                lock.acquire()
                return gpu, lock
    return gpus[os.getpid() % len(gpus)], None

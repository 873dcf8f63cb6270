"""How many workers fit: the machine's cores and memory, within the limits of a container or a batch job."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

WORKER_MEMORY = 2**30


def default_workers(system: Path = Path("/")) -> int:
    """One a core, as far as memory allows. Linux's control groups are looked for under `system`."""
    cores, memory = cpu_count(), psutil.virtual_memory().available
    for group in _groups(system):
        # A group without a limit lacks these files, or has "max" or -1 in them. Each is named as in version 2 and 1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = _numbers(group, names)
                cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
        for names in (["memory.max", "memory.current"], ["memory.limit_in_bytes", "memory.usage_in_bytes"]):
            with suppress(OSError, ValueError):
                limit, used = _numbers(group, names)
                memory = min(memory, limit - used + _cached(group))
    return max(1, min(cores, memory // WORKER_MEMORY))


def _groups(system: Path) -> Iterator[Path]:
    """The folders of this process's groups and of all above them. In a container, only the topmost may exist."""
    with suppress(OSError, ValueError):
        for line in (system / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            yield from (system / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents))


def _numbers(group: Path, names: list[str]) -> list[int]:
    return [int(word) for name in names for word in (group / name).read_text("utf-8").split()]


def _cached(group: Path) -> int:
    """Files in memory count as used, but give way."""
    with suppress(OSError):
        stat = dict(line.split() for line in (group / "memory.stat").read_text("utf-8").splitlines())
        return sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in ("active_file", "inactive_file"))
    return 0

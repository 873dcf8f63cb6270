"""How workers share a machine: its control groups' limits, and its GPUs."""

import tempfile
from collections import Counter
from types import SimpleNamespace

import pytest

from blender_scenes import gpus
from generator import limits

GB = 2**30
V1 = "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 32),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max", "memory.current": GB}, 32),
        ("0::/\n", {"cpu.max": "250000 100000"}, 3),
        ("0::/job/step\n", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        ("0::/job/step\n", {"job/memory.max": 8 * GB, "job/memory.current": 2 * GB}, 6),
        ("0::/\n", {"memory.max": 8 * GB, "memory.current": 8 * GB, "memory.stat": f"inactive_file {5 * GB}"}, 5),
        ("0::/\n", {"memory.max": GB // 2, "memory.current": 0}, 1),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 32),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": 200000, "cpu,cpuacct/cpu.cfs_period_us": 100000}, 2),
        (V1, {"memory/job/memory.limit_in_bytes": 9 * GB, "memory/job/memory.usage_in_bytes": 2 * GB}, 7),
        (V1, {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": GB}, 32),
    ],
)
def test_workers_keep_within_the_control_groups_limits(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(limits, "cpu_count", lambda: 64)
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: SimpleNamespace(available=32 * GB))
    system = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (system | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}".strip() + "\n")
    assert limits.default_workers(tmp_path) == expected


class Preferences:
    """Cycles', on a machine whose GPUs only CUDA can drive."""

    def __init__(self, ids):
        self.devices = [SimpleNamespace(id=name, type="CUDA", use=True) for name in ids]
        self.devices.append(SimpleNamespace(id="CPU", type="CPU", use=True))

    def get_device_types(self, context):
        return [(kind,) for kind in ("NONE", "CUDA", "OPTIX")]

    def get_devices_for_type(self, kind):
        return [device for device in self.devices if device.type in (kind, "CPU")]


def test_each_process_takes_one_gpu_and_they_spread_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seats, take = [], gpus._take_seat.__wrapped__  # without its cache, each call is that of a new process
    monkeypatch.setattr(gpus, "_take_seat", lambda ids: seats.append(take(ids)) or seats[-1])

    def started(*ids):
        preferences = Preferences(ids)
        assert gpus.enable_one_gpu(preferences, None)
        (used,) = (device.id for device in preferences.devices if device.use)
        assert preferences.compute_device_type == "CUDA"
        return used

    assert Counter(started(*"abc") for _ in range(6)) == {"a": 2, "b": 2, "c": 2}
    seats[1][1].release()
    assert started(*"abc") == "b"
    assert [started(*"cd") for _ in range(3)] == ["d", "d", "c"]  # a job that sees other GPUs
    assert started("e") == "e" and not gpus.enable_one_gpu(Preferences([]), None)

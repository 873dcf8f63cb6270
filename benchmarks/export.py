"""Export speed, size and memory. Each is timed as the whole command, from its start to its exit.

Files go to the temporary folder and are deleted. Reading and writing them counts, so the disk bears on the result.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from scenes import machine

from grevy import open_dataset

CASES = {
    "coco": None,
    "coco --keypoints ap10k": None,
    "yolo": None,
    "yolo --keypoints ap10k": None,
    "smalst": 400,
    "glb": 200,
    "obj": 200,
}
"""Options, and the most samples to export with them."""


def whole_command(*args):
    """Seconds, and the peak resident MB of the largest process."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([Path(sys.executable).with_name("grevy"), "export", "--quiet", *args])
    while True:
        try:
            if process.wait(0.1):
                raise subprocess.CalledProcessError(process.returncode, process.args)
            return time.perf_counter() - started, peak / 1e6
        except psutil.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(one.memory_info().rss for one in [process, *process.children()]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--only", default="", help="time the cases that start with this, such as coco")
    args = parser.parse_args()
    total = len(open_dataset(args.dataset))
    print(f"{machine()}\n\n| format | samples | seconds | samples/s | kB a sample | peak MB a process |")
    print("|---" * 6 + "|")
    for case in (case for case in CASES if case.startswith(args.only)):
        count = min(CASES[case] or total, total)
        with tempfile.TemporaryDirectory(prefix="grevy-") as out:
            options = "--format", *case.split(), "--samples", f":{count}", "--out", out
            seconds, peak = whole_command(args.dataset, *options)
            size = sum(path.stat().st_size for path in Path(out).rglob("*") if path.is_file()) / count / 1e3
        print(
            f"| `{case}` | {count:,} | {seconds:.1f} | {count / seconds:,.0f} | {size:,.0f} | {peak:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()

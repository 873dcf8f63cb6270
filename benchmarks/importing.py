"""How long importing takes, and how closely our skinning follows Blender's.

    python -m benchmarks.importing FILES...

Each rig is imported by the command, in a new process with no compiled kernels, and then again here for its errors.
"""

import contextlib
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from importing.options import ImportModel
from importing.rigs.build import import_rig


def cold_seconds(file: Path) -> tuple[float, float]:
    """On the clock, and of CPU with Blender's process."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "grevy", "import-model", str(file), "--out", f"{folder}/model.npz"]
        before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"NUMBA_CACHE_DIR": folder})
        return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(files: list[Path]) -> None:
    """Print a table."""
    print("| File | Joints (links) | Frames | Worst vertex | Mean | Clock, s | CPU, s |\n" + "|---" * 7 + "|")
    for file in files:
        clock, cpu = cold_seconds(file)
        with contextlib.redirect_stdout(io.StringIO()):
            model, _, linkage, errors = import_rig(file, ImportModel(file=file, out=Path()))
        joints = f"{len(model.joint_names)} ({linkage.is_link.sum()})"
        worst, mean = errors.max(initial=0), errors.sum() / max(errors.size, 1)
        print(
            f"| {file.name} | {joints} | {len(errors)} | {worst:.4%} | {mean:.4%} | {clock:.1f} | {cpu:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])

"""Generation speed and memory of both presets, beside a tuned plain Cycles loop on the paper preset's scenes.

The baseline builds its scene once, sets vertices with foreach_set, keeps persistent data, traces only the rectangle
round the animal and its shadow, with one bounce, 16 paths a pixel, no light tree, no world importance map and no
denoiser, and hands the frame over uncompressed in memory. It runs as one process a core and makes images only. Its
start-up, first frame and scene sampling are not timed.

Grevy is timed as the whole command, from its start to its exit, with Numba's cache warm.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from joblib import Parallel, cpu_count, delayed
from scenes import machine, maker, parser

from blender_scenes.session import require_blender
from generator.maker import encode_image
from generator.options import Options
from generator.worker import start_worker
from grevy.dataset.format import finished_spans

BASELINE_PATHS = 16
SETTLED = 500
"""Samples a worker after which its memory should be flat."""


def baseline_loop(options, keys):
    """Seconds an image, in one process, over the scenes `keys`, each a subject and an index."""
    require_blender()
    from generator.render.cycles import Cycles

    first = maker(options, keys[0][0])
    renderer = Cycles(first.model, BASELINE_PATHS, gpu=False)
    renderer.draw(*next(first.views(options.per_subject)))
    views = [next(maker(options, number).views(index)) for number, index in keys]
    started = time.perf_counter()
    for view in views:
        renderer.draw(*view)
        encode_image(view[0], options)
    return (time.perf_counter() - started) / len(views)


def baseline(options, each):
    """Images a second on all cores."""
    cores = cpu_count()
    each = max(each, -(-2 * cores // options.subjects))
    keys = [(number, index) for number in range(options.subjects) for index in range(each)]
    shares = [keys[core * len(keys) // cores : (core + 1) * len(keys) // cores] for core in range(cores)]
    pool = Parallel(cores, initializer=start_worker, initargs=(os.getpid(),))
    return sum(1 / seconds for seconds in pool(delayed(baseline_loop)(options, share) for share in shares))


def whole_command(options, renderer, out):
    """Seconds in all, seconds to the first preview, and each worker's resident MB once it has settled."""
    command = [Path(sys.executable).with_name("generate-dataset"), "--quiet", "--out", out, "--renderer", renderer]
    for name in ("preset", "subjects", "per_subject", "seed", "backgrounds"):
        command += [f"--{name.replace('_', '-')}", str(getattr(options, name))]
    started, preview, memory = time.perf_counter(), None, defaultdict(list)
    process = psutil.Popen(command)
    while True:
        try:
            if process.wait(0.5 if preview else 0.05):
                raise subprocess.CalledProcessError(process.returncode, command)
            return time.perf_counter() - started, preview, [mb for mb in memory.values() if max(mb) > 100]
        except psutil.TimeoutExpired:
            if preview is None and (out / "preview.png").exists():
                preview = time.perf_counter() - started
            done = sum(span.size for span in finished_spans(out))
            if SETTLED * cpu_count() <= done < options.subjects * options.per_subject:
                for child in process.children():
                    memory[child.pid].append(child.memory_info().rss / 1e6)


def report(options, renderer, out, reference):
    """Run one command, print its figures, and return its seconds."""
    seconds, preview, memory = whole_command(options, renderer, out)
    count = options.subjects * options.per_subject
    rate, size = count / seconds, sum(path.stat().st_size for path in out.rglob("*")) / count / 1e3
    print(f"{renderer}, {options.preset}: {seconds:.1f} s, {rate:.1f} samples/s, {rate / reference:.1f}× the baseline")
    print(f"  first preview after {preview:.1f} s; {size:.0f} kB a sample", flush=True)
    for mb in memory:
        tenth = max(len(mb) // 10, 1)
        print(
            f"  a worker's peak MB: {max(mb[:tenth]):.0f} just after its {SETTLED}th sample, "
            f"{max(mb[-tenth:]):.0f} at the end, {max(mb):.0f} overall"
        )
    return seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--subjects", type=int, default=10)
    arguments.add_argument("--per-subject", type=int, default=1285)
    arguments.add_argument("--baseline-scenes", type=int, default=4, help="of each subject")
    arguments.add_argument("--keep", type=Path, help="leave the datasets in this folder")
    given = arguments.parse_args()
    shared = {name: getattr(given, name) for name in ("subjects", "per_subject", "seed", "backgrounds")}
    options = Options(preset="paper", **shared)
    count = options.subjects * options.per_subject
    print(f"{machine()}; {count} samples")
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = Options(subjects=2, per_subject=16, backgrounds=options.backgrounds)
        whole_command(warm_up, "hybrid", Path(scratch, "warm-up"))
        reference = baseline(options, given.baseline_scenes)
        print(f"baseline: {reference:.3f} images/s", flush=True)
        for renderer in ("hybrid", "raster"):
            folder = given.keep or Path(scratch)
            paper, wild = (
                report(Options(preset=preset, **shared), renderer, folder / f"{renderer}-{preset}", reference)
                for preset in ("paper", "wild")
            )
            print(f"{renderer}: wild takes {wild / paper:.2f}× the time of paper", flush=True)


if __name__ == "__main__":
    main()

"""A program that kills runs of the generator at seeded moments, and resumes them: killing.py FOLDER ROUNDS.

A moment is just before some process opens, moves, makes or deletes a file of the dataset. Runs and their workers are
forked from this process once it is warm, because starting each afresh would take several times as long.
"""

import mmap
import multiprocessing
import os
import random
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import cv2
from generating import TINY, make
from joblib.externals.loky import process_executor

from generator.backgrounds import find_backgrounds
from generator.maker import SampleMaker, make_renderer
from generator.options import make_options
from generator.subjects import procedural_subject
from grevy import GrevyError, built_in_model


def run(root, victim=None, moment=0, **changes):
    """Its exit status, and how many moments the `victim`'s kind of process has seen. That is "parent", "worker", or
    "orphan" for a worker that sees its parent killed and goes on."""
    seen = mmap.mmap(-1, 8)
    count = memoryview(seen).cast("q")
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), count[0]
    parent = os.getpid()

    def watch(event, args):
        touched = event in ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir") and str(root) in str(args[0])
        if touched and (os.getpid() == parent) == (victim == "parent"):
            count[0] += 1
            if count[0] >= moment > 0 and (victim != "orphan" or os.getppid() == parent):
                os.kill(parent if victim == "orphan" else os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        make(root, quiet=True, **changes)
    except GrevyError as error:
        os._exit(1 if "A worker died" in str(error) else print(error, flush=True) or 2)
    os._exit(0)


def main(folder, rounds):
    cv2.setNumThreads(1)
    options, model = make_options(TINY), built_in_model("zebra")
    subject_of = partial(procedural_subject, options, model)
    maker = SampleMaker(options, model, find_backgrounds("builtin", ()), 0, subject_of)
    for index in range(options.per_subject):
        maker.make(index, make_renderer(options, model))
    process_executor.get_context = partial(multiprocessing.get_context, "fork")

    def start(name, growing):
        return Path(shutil.copytree(folder / "smaller", folder / name)) if growing else folder / name

    assert run(folder / "smaller", subjects=2, per_subject=3)[0] == 0
    moments = {
        (victim, growing): run(start(f"unharmed {victim} {growing}", growing), victim)[1]
        for victim in ("parent", "worker")
        for growing in (False, True)
    }
    for seed in range(rounds):
        victim, growing = ("parent", "worker", "parent", "orphan")[seed % 4], seed % 3 == 0
        most = moments[victim.replace("orphan", "worker"), growing]
        root = start(f"killed {seed}", growing)
        # Workers race to make a companion, so their count varies a little.
        moment = random.Random(seed).randint(1, most if victim == "parent" else most * 3 // 4)
        print(victim, run(root, victim, moment)[0], run(root, workers=1 + seed % 2)[0], flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

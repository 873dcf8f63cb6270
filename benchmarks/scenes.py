"""What the benchmarks share: the generator's own scenes, and a description of the machine."""

import argparse
import platform
from functools import lru_cache, partial
from pathlib import Path

from joblib import cpu_count

from generator.backgrounds import find_backgrounds
from generator.maker import SampleMaker
from generator.options import Options
from generator.subjects import procedural_subject
from grevy import built_in_model


def parser(description):
    """A command line with the options that say which scenes."""
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--backgrounds", default="builtin", help="as for generate-dataset")
    made.add_argument("--seed", type=int, default=0)
    return made


@lru_cache(maxsize=1)
def maker(options: Options, number: int):
    """The maker of subject `number`'s samples, as `generate-dataset` sets it up."""
    model = built_in_model(options.species)
    backgrounds = find_backgrounds(options.backgrounds, model.coco_classes)
    return SampleMaker(options, model, backgrounds, number, partial(procedural_subject, options, model))


def machine():
    """One line on the hardware."""
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return f"{names[0].split(': ')[1] if names else platform.processor()}, {cpu_count()} cores"

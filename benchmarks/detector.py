"""Does a detector that was trained on real photos take our samples for the real thing?

It makes 200 samples of a preset, and 200 in a plain brown coat, which tests the shape alone. A sample passes if
facebook/detr-resnet-50 gives the wanted class a score of 0.9 or more, for a box that overlaps the animal's by half.
This needs the train extra.
"""

import tempfile
from collections import Counter
from pathlib import Path

from scenes import parser

import generator
import grevy
from grevy.detection.boxes import overlaps
from grevy.detection.detector import Detector
from grevy.sheet import write_sheet

THRESHOLD = 0.9


def judge(detector, dataset, wanted, sheet):
    failed, instead = [], Counter()
    for sample in dataset:
        found = [d for d in detector(sample["image"]) if overlaps([d.box], [sample["box"]]).item() >= 0.5]
        if not any(d.label == wanted and d.score >= THRESHOLD for d in found):
            failed.append(sample["image"])
            instead[max(found, key=lambda d: d.score).label if found else "nothing"] += 1
    passed = len(dataset) - len(failed)
    print(f"{wanted} ≥ {THRESHOLD} on {passed} of {len(dataset)}; the rest: {dict(instead)}", flush=True)
    if sheet and failed:
        write_sheet(sheet / f"not-{wanted}.png", failed, 6)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--subjects", type=int, default=20)
    arguments.add_argument("--per-subject", type=int, default=10)
    arguments.add_argument("--preset", choices=["paper", "wild"], default="paper")
    arguments.add_argument("--only", choices=["zebra", "horse"])
    arguments.add_argument("--keep", type=Path, help="leave the datasets and sheets of the failures in this folder")
    given = arguments.parse_args()
    detector = Detector(grevy.Search("facebook/detr-resnet-50", threshold=0.3, size=800))
    options = {name: getattr(given, name) for name in ("preset", "subjects", "per_subject", "seed", "backgrounds")}
    with tempfile.TemporaryDirectory() as scratch:
        for wanted, coat in (("zebra", None), ("horse", "brown")):
            if given.only in (None, wanted):
                out = (given.keep or Path(scratch)) / wanted
                generator.generate(out=out, coat=coat, quiet=True, **options)
                judge(detector, grevy.open_dataset(out, keys=["image", "box"]), wanted, given.keep)


if __name__ == "__main__":
    main()

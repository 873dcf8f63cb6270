"""Does a detector that was trained on real photos take our samples for the real thing?

It makes 200 default samples, and 200 in a plain brown coat, which tests the shape alone. A sample passes if
facebook/detr-resnet-50 gives the wanted class a score of 0.9 or more, for a box that overlaps the animal's by half.
This needs torch, torchvision, timm and transformers.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scenes import parser
from transformers import pipeline

import generator
import grevy
from grevy.sheet import write_sheet

THRESHOLD = 0.9


def overlap(found, box):
    low, high = np.array([found["xmin"], found["ymin"]]), np.array([found["xmax"], found["ymax"]])
    both = np.maximum(np.minimum(high, box[:2] + box[2:]) - np.maximum(low, box[:2]), 0).prod()
    return both / ((high - low).prod() + box[2:].prod() - both)


def judge(detector, dataset, wanted, sheet):
    failed, instead = [], Counter()
    for sample in dataset:
        found = [
            d
            for d in detector(Image.fromarray(sample["image"]), threshold=0.3)
            if overlap(d["box"], sample["box"]) >= 0.5
        ]
        if not any(d["label"] == wanted and d["score"] >= THRESHOLD for d in found):
            failed.append(sample["image"])
            instead[max(found, key=lambda d: d["score"])["label"] if found else "nothing"] += 1
    passed = len(dataset) - len(failed)
    print(f"{wanted} ≥ {THRESHOLD} on {passed} of {len(dataset)}; the rest: {dict(instead)}", flush=True)
    if sheet and failed:
        write_sheet(sheet / f"not-{wanted}.png", failed, 6)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--subjects", type=int, default=20)
    arguments.add_argument("--per-subject", type=int, default=10)
    arguments.add_argument("--only", choices=["zebra", "horse"])
    arguments.add_argument("--keep", type=Path, help="leave the datasets and sheets of the failures in this folder")
    given = arguments.parse_args()
    detector = pipeline("object-detection", "facebook/detr-resnet-50")
    options = {name: getattr(given, name) for name in ("subjects", "per_subject", "seed", "backgrounds")}
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for wanted, coat in (("zebra", None), ("horse", "brown")):
            if given.only in (None, wanted):
                out = (given.keep or Path(scratch)) / wanted
                generator.generate(out=out, coat=coat, quiet=True, **options)
                judge(detector, grevy.open_dataset(out, keys=["image", "box"]), wanted, given.keep)


if __name__ == "__main__":
    main()

"""How well and how fast the model is fitted: a row for each file or dataset that is given.

--labels runs the whole command, pictures included, and scores what it wrote against the same labels.
--hidden takes every fifth annotation, from the first, which the shipped pose prior was not learned from. It hides a
fifth of each one's points from the fit, and scores those.
--dataset fits to the masks and keypoints of generated samples. The vertex error is the mean distance after similarity
alignment, over the animal's own length at rest from nose to rump, without its tail.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scenes import machine

import grevy
from grevy.annotations.categories import species_named
from grevy.fitting.evidence import FEWEST_POINTS
from grevy.metrics import METRICS, Answer, Truth, aligned_error, score
from grevy.scoring.stored import StoredPredictions


def row(what, animals, flagged, scores):
    print(f"| {what} | {animals} | {flagged} | {scores} |", flush=True)


def means(scores, names):
    found = {name: [one[name] for one in scores if name in one] for name in names}
    return ", ".join(f"{METRICS[n].label} {METRICS[n].text(np.mean(values))}" for n, values in found.items() if values)


def whole_command(path, model):
    """An animal that the command could not fit scores as a miss."""
    with tempfile.TemporaryDirectory(prefix="grevy-") as out:
        started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "grevy", "fit", "--coco", path, "--out", out], stdout=subprocess.DEVNULL)
        seconds, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        stored = StoredPredictions(Path(out))
        flagged = sum(one["failed"] for one in json.loads(stored.path.read_bytes())["annotations"])
    scores = []
    for animal in grevy.read_coco(path, model, photos=False).animals:
        entry, named = stored.entries.get(str(animal.id)), animal.category.convention
        mask = animal.mask() if animal.has_mask else None
        size = None if mask is None else mask.shape[::-1]
        answer = stored.answer(entry, named.names if named else (), size) if entry else Answer()
        scores.append(score(Truth(animal.box, animal.keypoints, mask), answer, model.pck_scale))
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    times = f"{seconds / len(stored.entries):.2f} s an animal, {processor / len(stored.entries):.2f} s of processor"
    row(f"`{path.name}`", len(scores), flagged, f"{means(scores, ('iou', 'pck05', 'pck10'))}; {times}")


def hidden_points(path, model, repeats):
    """Animals that would keep too few points for a fit are left out."""
    held_out = {one["id"] for one in json.loads(path.read_bytes())["annotations"][::5]}
    animals = [animal for animal in grevy.read_coco(path, model, photos=False).animals if animal.id in held_out]
    fitter = grevy.Fitter(model, species_named(animals[0].category.name, model))
    rng, scores, flagged = np.random.default_rng(0), [], 0
    for animal in animals:
        whole = grevy.Evidence.of(animal)
        count, order = round(len(whole.labelled) / 5), rng.permutation(whole.labelled)
        for repeat in range(repeats if len(order) - count >= FEWEST_POINTS else 0):
            hidden = np.isin(np.arange(len(animal.keypoints)), np.roll(order, repeat * count)[:count])[:, None]
            # The box is the hidden points' too, so the fit does not get it.
            fit = fitter(replace(whole, keypoints=animal.keypoints * ~hidden, box=None))
            answer = Answer(fit.prediction().pixels(whole.convention))
            scores.append(score(Truth(animal.box, animal.keypoints * hidden), answer, model.pck_scale))
            flagged += fit.failure is not None
    counted = f"{len(scores) // repeats} of {len(animals)}, {repeats} × each"
    row(f"hidden points of `{path.name}`", counted, flagged, means(scores, ("pck10", "pck05")))


def generated(path, count, species):
    dataset = grevy.open_dataset(path)
    model, errors, overlaps, flagged = dataset.model, [], [], 0
    fitter = grevy.Fitter(model, species)
    tails = [k for k, name in enumerate(model.part_names) if name == "tail"]
    body = np.unique(model.faces[~np.isin(model.face_parts, tails)])
    for index in np.unique(np.linspace(0, len(dataset) - 1, count).astype(int)):
        sample = dataset[int(index)]
        keypoints = np.column_stack([sample["keypoints"][:, :2], np.ones(len(sample["keypoints"]))])
        keypoints[sample["keypoints"][:, 2] == 0] = 0  # a person labels only what is seen
        fit = fitter(grevy.Evidence(keypoints, mask=sample["silhouette"]))
        rest = model.shaped(sample["betas"], sample["offsets"])
        truth = model.posed(rest, sample["pose"], sample["translation"]).vertices
        errors.append(aligned_error(fit.vertices, truth) / np.ptp(rest.vertices[body, 0]))
        overlaps.append(fit.iou)
        flagged += fit.failure is not None
    scores = f"3D vertex error {np.mean(errors):.2%} of length, worst {max(errors):.2%}; IoU {np.mean(overlaps):.3f}"
    row("generated masks and seen keypoints", len(errors), flagged, scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=Path, nargs="+", default=[], help="COCO files with masks or keypoints")
    parser.add_argument("--hidden", type=Path, nargs="+", default=[], help="COCO files with keypoints")
    parser.add_argument("--repeats", type=int, default=5, help="how many different fifths to hide in turn")
    parser.add_argument("--dataset", type=Path)
    parser.add_argument("--samples", type=int, default=100, help="of the dataset, spread evenly")
    parser.add_argument("--species", default="zebra", help="of the dataset")
    args = parser.parse_args()
    torch.set_num_threads(1)
    model = grevy.built_in_model(args.species)
    print(f"{machine()}\n\n| fitted to | animals | flagged | scores |\n{'|---' * 4}|")
    for path in args.labels:
        whole_command(path, model)
    for path in args.hidden:
        hidden_points(path, model, args.repeats)
    if args.dataset:
        generated(args.dataset, args.samples, args.species)


if __name__ == "__main__":
    main()

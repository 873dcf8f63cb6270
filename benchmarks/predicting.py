"""How far a network's confidences and body proportions can be trusted, and how long an animal takes.

DIR is a dataset whose held-out subjects the network has not seen. Boxes are the true ones. With --photos, the detector
is also scored on the boxes of COCO files. Times are by the clock, so keep the machine idle.
"""

import argparse
import time
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import torch
from scenes import machine
from scipy.optimize import linear_sum_assignment

import grevy
from grevy.annotations import with_photos
from grevy.detection.boxes import overlaps
from grevy.metrics import keypoint_errors, pck_size
from grevy.model.proportions import Proportions, measure
from grevy.prediction.files import animal_files
from grevy.prediction.result import NEAR_ENOUGH
from train.evaluation.cases import shard_cases

BINS = 0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1.001
SIDE_ON = 30
"""Degrees."""


def true_proportions(dataset, case):
    shard, row = dataset.locate(case.annotation.id - 1)
    animal = shard.animal(shard.animal_rows(row)[0])
    rest = dataset.model.shaped(animal.betas, dataset.subject(animal.subject).offsets)
    return animal.subject, measure(dataset.model, rest.vertices).proportions


def accuracy(predictor, cases):
    chances, hits, rows = [], [], []
    convention = cases.category.convention
    for case, found in predictor.predict_tagged((case, case.photo, case.truth.box) for case in cases):
        if not found.sound:
            continue
        if found.errors is not None:
            labelled = case.truth.keypoints[:, 2] > 0
            errors = keypoint_errors(found.pixels(convention), case.truth.keypoints[:, :2])
            chances += found.confidences(convention)[labelled].tolist()
            hits += (errors[labelled] < NEAR_ENOUGH * pck_size(found.box, found.model.pck_scale)).tolist()
        good = abs(abs(found.azimuth_deg) - 90) < SIDE_ON and not found.at_edge
        rows.append((*true_proportions(cases.dataset, case), found.proportions, good))
    if chances:
        calibration(np.array(chances), np.array(hits))
    subjects, true, guess, good = map(np.array, zip(*rows, strict=True))
    print(f"\nProportions of {len(set(subjects))} subjects: mean error, as a share of the truth (and correlation)")
    print("| from", *Proportions._fields, sep=" | ")
    print("| always their mean", *(f"{e:.1%}" for e in np.abs(true.mean(axis=0) / true - 1).mean(axis=0)), sep=" | ")
    proportions(f"one photo ({len(true)})", guess, true)
    if good.sum() > 2:
        proportions(f"one photo, side on and not at the edge ({good.sum()})", guess[good], true[good])
        own = [good & (subjects == subject) for subject in set(subjects[good])]
        medians = (np.array([np.median(values[one], axis=0) for one in own]) for values in (guess, true))
        proportions(f"the median of a subject's such photos ({len(own)})", *medians)


def calibration(chances, hits):
    print(f"\nConfidences of {len(hits):,} keypoints\n| confidence | keypoints | their mean | within 5%")
    gap = 0
    for low, high in pairwise(BINS):
        if (own := (low <= chances) & (chances < high)).any():
            print(f"| {low:.2f} to {high:.2f} | {own.sum():,} | {chances[own].mean():.3f} | {hits[own].mean():.3f}")
            gap += own.mean() * abs(chances[own].mean() - hits[own].mean())
    brier = np.mean((chances - hits) ** 2)
    print(f"Mean gap {gap:.3f}. Brier score {brier:.3f}; always answering {hits.mean():.3f} has {hits.var():.3f}.")


def proportions(title, guess, true):
    errors = np.abs(guess / true - 1).mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = [np.corrcoef(a, b)[0, 1] for a, b in zip(guess.T, true.T, strict=True)]
    print(f"| {title}", *(f"{e:.1%} ({r:.2f})" for e, r in zip(errors, agreement, strict=True)), sep=" | ")


def timed(title, work, items):
    """After one item to warm up."""
    work(items[:1])
    start, used = time.perf_counter(), time.process_time()
    work(items)
    clock, cpu = (time.perf_counter() - start) / len(items), (time.process_time() - used) / len(items)
    print(f"| {title} | {clock:.3f} | {cpu:.3f}", flush=True)


def speed(predictor, pairs, refined):
    print(f"\nSeconds, on {machine()}, with {torch.get_num_threads()} threads\n| for each | clock | CPU")
    for title, refinement, some in (("one pass", None, pairs), ("refined", grevy.Refinement(), pairs[:refined])):
        for batch in (1, 16) if some else ():
            own = grevy.Predictor(predictor.network, batch=batch, refinement=refinement)
            title_of = f"animal, {title}, {min(batch, len(some))} at once"
            timed(title_of, lambda items, own=own: [found.pixels() for found in own.predict(items)], some)
    timed("animal, one pass and its files", lambda items: [*map(animal_files, predictor.predict(items))], pairs[:8])
    timed("photo, the detector alone", lambda items: [predictor.detect(photo) for photo, _ in items], pairs[:4])


def detection(predictor, path):
    labelled, others, matched = 0, 0, []
    animals = grevy.read_coco(path, predictor.model, labels=False).animals
    for _, group in groupby(with_photos(animals, []), lambda pair: pair[0].photo):
        own, photos = zip(*group, strict=True)
        shared = overlaps([animal.box for animal in own], [one.box for one in predictor.detect(photos[0])])
        paired = shared[linear_sum_assignment(shared, maximize=True)]
        matched += paired[paired >= 0.5].tolist()
        labelled, others = labelled + len(own), others + shared.shape[1] - np.sum(paired >= 0.5)
    print(f"{path}: {len(matched)} of {labelled} found, mean IoU {np.mean(matched):.2f}; {others} other boxes")


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("dataset", metavar="DIR", type=Path)
    arguments.add_argument("--checkpoint", type=Path, help="without it, the network that ships with Grevy")
    arguments.add_argument("--limit", type=int, default=400, help="samples to score")
    arguments.add_argument("--timed", type=int, default=16, help="animals to time; 0 for none")
    arguments.add_argument("--refined", type=int, default=4, help="of those, how many to time refined")
    arguments.add_argument("--photos", type=Path, nargs="+", default=[], metavar="FILE")
    arguments.add_argument("--detector-size", type=int, default=grevy.Search.size)
    given = arguments.parse_args()
    predictor = grevy.Predictor(given.checkpoint, search=grevy.Search(size=given.detector_size))
    if given.limit:
        accuracy(predictor, shard_cases(given.dataset, limit=given.limit))
    if given.timed:
        pairs = [(case.photo, case.truth.box) for case in shard_cases(given.dataset, limit=given.timed)]
        speed(predictor, pairs, given.refined)
    for path in given.photos:
        detection(predictor, path)


if __name__ == "__main__":
    main()

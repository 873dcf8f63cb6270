"""How well a predicted animal agrees with its labels, and how sure a mean over animals is. See docs/evaluating.md."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grevy.model.animal import Posed

RESAMPLES = 2000
CONFIDENCE = 0.95


class Metric(NamedTuple):
    """One score of an animal. People see it times `scale`, with `digits` decimals and its `unit`."""

    label: str
    unit: str
    digits: int
    scale: int
    description: str

    def text(self, value: float) -> str:
        """A value as people see it."""
        return f"{value * self.scale:,.{self.digits}f}{self.unit}"


METRICS = {
    "pck05": Metric("PCK@0.05", "%", 1, 100, "Labelled keypoints within 0.05 of the animal's size."),
    "pck10": Metric("PCK@0.1", "%", 1, 100, "Labelled keypoints within 0.1 of the animal's size."),
    "iou": Metric("IoU", "", 3, 1, "Intersection over union of the mesh's silhouette and the true mask."),
    "keypoint_error": Metric("Keypoint error", "%", 1, 100, "Mean distance over the size; 100% at most for each."),
    "joint_mm": Metric("3D joint error", " mm", 1, 1, "Mean distance after similarity alignment."),
    "joint_share": Metric("3D joint error / length", "%", 2, 100, "As a share of the animal's length."),
    "vertex_mm": Metric("3D vertex error", " mm", 1, 1, "Mean distance after similarity alignment."),
    "vertex_share": Metric("3D vertex error / length", "%", 2, 100, "As a share of the animal's length."),
    "pck05_seen": Metric("PCK@0.05, seen only", "%", 1, 100, "Without the hidden keypoints."),
    "pck10_seen": Metric("PCK@0.1, seen only", "%", 1, 100, "Without the hidden keypoints."),
    "paper_overlap": Metric("Paper's I/(A+B)", "", 3, 1, "What the paper's Table 1 prints as IoU. At most 0.5."),
}
HEADLINE = ("pck05", "pck10", "iou")


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known of one animal in an image."""

    box: np.ndarray
    """(4,) left, top, width and height."""
    keypoints: np.ndarray | None = None
    """(K, 3) pixels, and COCO's flag: 0 not labelled, 1 hidden, 2 seen."""
    mask: np.ndarray | None = None
    """(H, W) bool."""
    posed: Posed | None = None
    """In the camera frame."""
    length: float = np.nan
    """Its greatest extent at rest, in metres."""


class Answer(NamedTuple):
    """What was predicted for one animal, in the terms of its `Truth`. What it lacks is a miss."""

    keypoints: np.ndarray | None = None
    """(K, 2) pixels."""
    mask: np.ndarray | None = None
    posed: Posed | None = None


def score(truth: Truth, answer: Answer, pck_scale: float) -> dict[str, float]:
    """Those of the `METRICS` that `truth` has labels for."""
    scores: dict[str, float] = {}
    if truth.keypoints is not None:
        errors = keypoint_errors(answer.keypoints, truth.keypoints[:, :2]) / pck_size(truth.box, pck_scale)
        labelled, seen = errors[truth.keypoints[:, 2] > 0], errors[truth.keypoints[:, 2] > 1]
        if len(labelled):
            scores |= {"pck05": pck(labelled, 0.05), "pck10": pck(labelled, 0.1)}
            scores["keypoint_error"] = float(np.minimum(labelled, 1).mean())
        if len(seen):
            scores |= {"pck05_seen": pck(seen, 0.05), "pck10_seen": pck(seen, 0.1)}
    if truth.mask is not None:
        true_iou = 0.0 if answer.mask is None else iou(answer.mask, truth.mask)
        scores |= {"iou": true_iou, "paper_overlap": true_iou / (1 + true_iou)}
    if truth.posed is not None:
        for name, true, guess in zip(("vertex", "joint"), truth.posed, answer.posed or (None, None), strict=True):
            metres = aligned_error(guess, true)
            scores |= {f"{name}_mm": 1000 * metres, f"{name}_share": metres / truth.length}
    return {name: scores[name] for name in METRICS if name in scores}


def merit(scores: dict[str, float]) -> float:
    """One number to rank animals or networks by, from 0 to 1: the mean of their `HEADLINE` scores."""
    return float(np.mean([scores[name] for name in HEADLINE if name in scores]))


def standing(scores: dict[str, float]) -> float:
    """Sorts animals from the worst to the best: by `merit`, and where that is level, by keypoint error."""
    return merit(scores) - 1e-6 * scores.get("keypoint_error", 0)


def score_line(scores: dict[str, float], gap: str = "  ") -> str:
    """The `HEADLINE` scores, for a caption or a line of news."""
    return gap.join(f"{METRICS[name].label} {METRICS[name].text(scores[name])}" for name in HEADLINE if name in scores)


def pck_size(box: np.ndarray, pck_scale: float) -> float:
    """The pixels that PCK's thresholds are shares of."""
    return float(max(box[2:])) * pck_scale


def keypoint_errors(predicted: np.ndarray | None, true: np.ndarray) -> np.ndarray:
    """(K,) distances between (K, 2) points. A point that is missing or not finite is infinitely far."""
    if predicted is None:
        return np.full(len(true), np.inf)
    distances = np.hypot(*(np.asarray(predicted, np.float64) - true).T)
    return np.where(np.isnan(distances), np.inf, distances)


def pck(errors: np.ndarray, threshold: float) -> float:
    """The share of `errors` that lie strictly below `threshold`."""
    return float(np.mean(errors < threshold))


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union of two bool masks; 0 if both are empty."""
    return np.count_nonzero(a & b) / max(np.count_nonzero(a | b), 1)


def aligned(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(N, 3) `points` turned, scaled and moved to lie nearest to `target` by least squares. They are never mirrored,
    which SciPy's `procrustes` allows."""
    points, target = np.asarray(points, np.float64), np.asarray(target, np.float64)
    centred, middle = points - points.mean(axis=0), target.mean(axis=0)
    u, strengths, vt = np.linalg.svd(centred.T @ (target - middle))
    signs = np.array([1, 1, np.sign(np.linalg.det(u @ vt))])
    scale = strengths @ signs / max(np.vdot(centred, centred), np.finfo(np.float64).tiny)
    return centred @ (scale * (u * signs) @ vt) + middle


def aligned_error(points: np.ndarray | None, target: np.ndarray) -> float:
    """The mean distance after alignment. Missing or non-finite `points` count as a guess that has no shape at all."""
    if points is None or not np.isfinite(points).all():
        points = np.zeros_like(target)
    return float(np.linalg.norm(aligned(points, target) - target, axis=1).mean())


class Estimate(NamedTuple):
    """A mean over `scored` values, and its confidence interval. One group of scores gives no interval."""

    mean: float
    low: float | None
    high: float | None
    scored: int


def estimate(values: Sequence[float], groups: Sequence[Hashable], seed: int = 0) -> Estimate:
    """The mean with its percentile bootstrap interval. Values of one group are drawn together."""
    numbers: dict[Hashable, int] = {}
    codes = [numbers.setdefault(group, len(numbers)) for group in groups]
    sums, sizes, mean = np.bincount(codes, values), np.bincount(codes), float(np.mean(values))
    if len(sums) == 1:
        return Estimate(mean, None, None, len(values))
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    means = [sums[drawn].sum() / sizes[drawn].sum() for drawn in draws]
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Estimate(mean, low, high, len(values))

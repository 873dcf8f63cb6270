"""Toucan-like birds of known shape, made by bending a model's mesh in ways that none of its shape directions do."""

from typing import NamedTuple

import numpy as np

from grevy.curves import smoothstep
from grevy.fitting.evidence import Evidence
from grevy.geometry.camera import Camera, project
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import keypoint_weights
from grevy.model.poses import pose_prior

SIZE = 256


class Toucan(NamedTuple):
    """One instance, upright."""

    offsets: np.ndarray
    """(V, 3) from the model's template."""
    vertices: np.ndarray
    """(V, 3) in its pose."""
    length: float
    """From the tip of its bill to that of its tail, at rest."""


def landmark(model: AnimalModel, vertices: np.ndarray, name: str) -> np.ndarray:
    """(3,) its place on the (V, 3) `vertices`."""
    return model.landmark_weights[model.landmark_names.index(name)] @ vertices


def toucan(model: AnimalModel, rng: np.random.Generator) -> Toucan:
    """With a long, deep and drooping bill, a hump, a belly and a longer tail, all of random sizes, in a random pose."""
    rest, length = model.template.astype(np.float64), model.length
    base, tip, eye, back, rump = (
        landmark(model, rest, n) for n in ("bill_base", "bill_tip", "left_eye", "back", "tail_base")
    )
    span, eye = np.linalg.norm(tip - base), eye * [1, 0, 1]
    axis, up, side = (tip - base) / span, np.cross((tip - base) / span, [0, 1, 0]), np.array([0, 1.0, 0])

    def near(place: np.ndarray, reach: float) -> np.ndarray:
        return np.exp(-np.square(rest - place).sum(axis=1, keepdims=True) / (2 * (reach * length) ** 2))

    along = ((rest - base) @ axis / span)[:, None]
    head = smoothstep(0.3, 0.8, model.carried[:, [model.joint_names.index("head")]])
    bill = model.shape_dirs[model.shape_names.index("beak_length")].any(axis=1, keepdims=True)
    out = along.clip(0) * bill
    grown, heights = smoothstep(-0.3, 0.5, along) * head, np.outer((rest - base) @ up, up)
    deeper = rng.uniform(0.07, 0.11) * length / np.ptp(heights[out[:, 0] > 0.4] @ up) - 1
    offsets = axis * out * (rng.uniform(0.3, 0.42) * length - span) - up * out**2.5 * rng.uniform(0.02, 0.05) * length
    offsets += grown * deeper * (heights + rng.uniform(0.2, 0.4) * rest * side)
    offsets += near(eye, 0.07) * (rest - eye) * rng.uniform(-0.15, 0.5)
    offsets += near(back, 0.1) * [0, 0, rng.uniform(-0.02, 0.05) * length]
    middle = (back + landmark(model, rest, "left_shin") * [1, 0, 1]) / 2
    offsets += near(middle, 0.16) * (rest - middle) * [0, 1, 1] * rng.uniform(-0.4, 0.5)
    offsets += (rump[0] - rest[:, :1]).clip(0) * np.array([-rng.uniform(0.2, 0.6), 0, -rng.uniform(0, 0.2)])

    shaped, prior = model.shaped(np.zeros(len(model.shape_dirs)), offsets.astype(np.float32)), pose_prior(model)
    vertices = model.posed(shaped, prior.draw_near_key(rng, prior.choose(rng, ["perch"]))).vertices
    ends = [landmark(model, shaped.vertices, name) for name in ("bill_tip", "tail_tip")]
    return Toucan(offsets, vertices, float(np.linalg.norm(ends[0] - ends[1])))


def labelled(model: AnimalModel, bird: Toucan, rng: np.random.Generator) -> tuple[Evidence, np.ndarray]:
    """Its mask and all 18 keypoints, and its (V, 3) vertices in the camera's frame. The view is random, but at least
    40° from its front and its back."""
    azimuth, elevation = np.radians([rng.choice([-1, 1]) * rng.uniform(40, 140), rng.uniform(-10, 25)])
    middle, distance = (bird.vertices.min(axis=0) + bird.vertices.max(axis=0)) / 2, rng.uniform(3, 8) * bird.length
    camera = Camera.looking_at(middle, azimuth, elevation, distance, 0.9 * SIZE * distance / bird.length, SIZE)
    seen = camera.from_world(bird.vertices)
    mask = rasterise(np.column_stack([project(seen, camera.K), 1 / seen[:, 2]]), model.faces, (SIZE, SIZE)).face >= 0
    points = project(keypoint_weights(model, "aves") @ seen, camera.K).round()
    return Evidence(np.pad(points, ((0, 0), (0, 1)), constant_values=2), "aves", mask), seen

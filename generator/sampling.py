"""Drawing a scene. Each part of it is a pure function of the options, the seed, the subject and the index."""

import math
from enum import IntEnum
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from generator.options import Options
from generator.posing import sample_pose
from grevy.geometry.camera import Camera, direction, project
from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel, Posed
from grevy.model.subject import Subject
from grevy.scene import Animal, Light
from pose_priors import PosePrior

REFERENCE_SIZE = 640
"""The image size at which `Options.focal` is given."""

EDGE = 0.01
"""The share of the image that stays free on each side of the animal."""

OVERCAST_SHARE = 0.25
SUN_BEHIND_CAMERA_SHARE = 0.5
MAX_EXPOSURE = 1.6


class Stream(IntEnum):
    """Each aspect has random numbers of its own, so that an option changes only what it is about."""

    SUBJECT = 0
    SHAPE = 1
    POSE = 2
    COLOUR = 3
    CAMERA = 4
    LIGHT = 5
    BACKGROUND = 6


def stream(seed: int, aspect: Stream, *key: int) -> np.random.Generator:
    """The random numbers for one aspect of the subject, or the sample, that `key` names."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(aspect, *key))))


def pose_source(index: int, share: float) -> Literal["prior", "key"]:
    """Key poses are spread evenly, so that any first n samples of a subject have their `share` of them."""
    return "key" if math.floor((index + 1) * share + 1e-9) > math.floor(index * share + 1e-9) else "prior"


def draw_animal(
    options: Options, model: AnimalModel, subject: Subject, key: tuple[int, int], prior: PosePrior | None = None
) -> tuple[Animal, Posed]:
    """The animal of sample `key` = (subject, index), posed in the *world* frame, and its shape at rest."""
    noise = _bounded(stream(options.seed, Stream.SHAPE, *key), len(subject.betas))
    betas = (subject.betas + options.shape_noise * noise).astype(np.float32)
    rest = model.shaped(betas, subject.offsets)
    source = pose_source(key[1], options.key_pose_share)
    stance = sample_pose(model, rest, stream(options.seed, Stream.POSE, *key), source, options.activities, prior)

    rng = stream(options.seed, Stream.COLOUR, *key)
    spread = [options.brightness_noise, math.radians(options.hue_noise), options.saturation_noise]
    brightness, hue, saturation = _bounded(rng, 3) * spread
    change = np.array([math.exp(brightness), hue, math.exp(saturation)], np.float32)
    texture = int(rng.integers(len(subject.textures)))
    return Animal(key[0], betas, stance.pose, stance.translation, texture, change, source, stance.activity), rest


def draw_camera(options: Options, rng: np.random.Generator, vertices: np.ndarray, length: float) -> Camera:
    """A camera on any side of the (V, 3) world `vertices` of an animal `length` long, with all of them in view."""
    low, high = options.elevation
    azimuth, elevation = rng.uniform(0, 2 * np.pi), math.radians(low + (high - low) * rng.random() ** 1.6)
    size, noise = options.size, _bounded(rng, 4)
    mean_focal = options.focal * size / REFERENCE_SIZE
    focal = mean_focal * math.exp(options.focal_noise * noise[0])
    distance = mean_focal * length / (options.fill * size) * math.exp(options.translation_noise * noise[1])
    distance = max(distance, length)
    columns = np.ascontiguousarray(vertices.T)
    centre = (columns.min(axis=1) + columns.max(axis=1)) / 2
    shift = options.translation_noise * noise[2:] * size / focal * distance
    while True:
        aimed = Camera.looking_at(centre, azimuth, elevation, distance, focal, size)
        # Sliding it up or down would put a low camera under the ground, so it is turned instead.
        turn = rotation_matrix(np.array([-shift[1], shift[0], 0]) / distance)
        K, R, t = (np.asarray(x, np.float32) for x in (aimed.K, turn @ aimed.R, turn @ aimed.t))
        camera = Camera(K, R, t, size, size)
        pixels = project(camera.from_world(vertices), K)
        if pixels.min() >= EDGE * size and pixels.max() <= (1 - EDGE) * size - 1:
            return camera
        distance, shift = distance * 1.03, shift * 0.7


def into_camera_frame(
    pose: np.ndarray, translation: np.ndarray, root: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """Pose and translation, as they will be stored, of an animal posed in the world that turns about `root`."""
    pose = np.array(pose, np.float32)
    pose[0] = Rotation.from_matrix(camera.R @ rotation_matrix(pose[0].astype(np.float64))).as_rotvec()
    return pose, (camera.from_world(root.astype(np.float64) + translation) - root).astype(np.float32)


def draw_light(rng: np.random.Generator, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The direction, sun and sky of a `Light`, exposed so that a white coat is near the image's white."""
    x, y, _ = camera.position
    behind = rng.random() < SUN_BEHIND_CAMERA_SHARE  # as photographers like it
    azimuth = math.atan2(y, x) + (rng.normal(0, 0.9) if behind else rng.uniform(-np.pi, np.pi))
    elevation = math.radians(rng.uniform(15, 80))
    if rng.random() < OVERCAST_SHARE:
        sun, sky, blue = rng.uniform(0, 0.35), rng.uniform(1.0, 1.45), rng.uniform(-0.03, 0.1)
    else:
        sun, sky, blue = rng.uniform(1.0, 1.7), rng.uniform(0.22, 0.55), rng.uniform(0.03, 0.25)
    warmth = rng.uniform(0.02, 0.12) + rng.uniform(0, 0.3) * (1 - math.sin(elevation)) ** 2
    towards, tilt = direction(azimuth, elevation), np.array([1, 0, -1.4])
    # As a camera does, open up when the side of the animal that it sees is in shade.
    on_near_side = 0.5 * sky + 0.1 * (sky + sun * towards[2]) + 0.8 * sun * max(0.15 - towards @ camera.R[2], 0.1)
    exposure = min(max(1 / on_near_side, 1) ** rng.uniform(0.3, 0.8), MAX_EXPOSURE)
    return towards, exposure * sun * np.exp(warmth * tilt), exposure * sky * np.exp(-blue * tilt)


def light_over(ground: np.ndarray, towards: np.ndarray, sun: np.ndarray, sky: np.ndarray) -> Light:
    """The light, as it will be stored, over ground that looks as bright in it as the (3,) linear colour `ground`."""
    albedo = np.clip(ground / (sun * towards[2] + sky), 0.03, 0.6)
    return Light(*(x.astype(np.float32) for x in (towards, sun, sky, albedo)))


def _bounded(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.clip(rng.standard_normal(count), -2.5, 2.5)

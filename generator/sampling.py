"""Drawing a scene. Each part of it is a pure function of the options, the seed, the subject and the index."""

import math
from enum import IntEnum
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from generator.options import Options
from generator.places import angles_for
from generator.posing import sample_pose
from grevy.geometry.camera import Camera, project
from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel, Posed
from grevy.model.subject import Subject
from grevy.scene import Animal
from pose_priors import Place, PosePrior

REFERENCE_SIZE = 640
"""The image size at which `Options.focal` is given."""

EDGE = 0.01
"""The share of the image that stays free on each side of the animal."""


class Stream(IntEnum):
    """Each aspect has random numbers of its own, so that an option changes only what it is about."""

    SUBJECT = 0
    SHAPE = 1
    POSE = 2
    COLOUR = 3
    CAMERA = 4
    LIGHT = 5
    BACKGROUND = 6
    HERD = 7
    TRUNCATION = 8
    VIEWPOINT = 9
    FOLIAGE = 10
    MATCHED_LIGHT = 11
    DEGRADATION = 12
    SURROUNDINGS = 13


def stream(seed: int, aspect: Stream, *key: int) -> np.random.Generator:
    """The random numbers for one aspect of the subject, or the sample, that `key` names."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(aspect, *key))))


def feature(options: Options, aspect: Stream, key: tuple[int, int]) -> np.random.Generator | None:
    """The random numbers for a feature of the wild, if sample `key` has it. A larger share only adds samples."""
    if not (share := options.share(aspect.name.lower())):
        return None
    rng = stream(options.seed, aspect, *key)
    return rng if rng.random() < share else None


def pose_source(index: int, share: float) -> Literal["prior", "key"]:
    """Key poses are spread evenly, so that any first n samples of a subject have their `share` of them."""
    return "key" if math.floor((index + 1) * share + 1e-9) > math.floor(index * share + 1e-9) else "prior"


def draw_animal(
    options: Options, model: AnimalModel, subject: Subject, key: tuple[int, ...], prior: PosePrior | None = None
) -> tuple[Animal, Posed]:
    """The animal of sample `key` = (subject, index), posed in the *world* frame, and its shape at rest.

    The other animals of a herd add their place in it to the key."""
    noise = _bounded(stream(options.seed, Stream.SHAPE, *key), len(subject.betas))
    betas = (subject.betas + options.shape_noise * noise).astype(np.float32)
    rest = model.shaped(betas, subject.offsets)
    source = pose_source(key[1], options.key_pose_share)
    rng = stream(options.seed, Stream.POSE, *key)
    stance = sample_pose(model, rest, rng, source, options.activities, prior, subject.kind)

    rng = stream(options.seed, Stream.COLOUR, *key)
    spread = [options.brightness_noise, math.radians(options.hue_noise), options.saturation_noise]
    brightness, hue, saturation = _bounded(rng, 3) * spread
    change = np.array([math.exp(brightness), hue, math.exp(saturation)], np.float32)
    texture = int(rng.integers(len(subject.textures)))
    return Animal(key[0], betas, stance.pose, stance.translation, texture, change, source, stance.activity), rest


def draw_camera(
    options: Options, rng: np.random.Generator, vertices: np.ndarray, length: float, place: Place = "ground"
) -> Camera:
    """A camera on any side of the (V, 3) world `vertices` of an animal `length` long, with all of them in view."""
    low, high = options.elevation
    azimuth, elevation = rng.uniform(0, 2 * np.pi), math.radians(low + (high - low) * rng.random() ** 1.6)
    size, noise = options.size, _bounded(rng, 4)
    mean_focal = options.focal * size / REFERENCE_SIZE
    focal = mean_focal * math.exp(options.focal_noise * noise[0])
    distance = mean_focal * length / (options.fill * size) * math.exp(options.translation_noise * noise[1])
    distance = max(distance, length)
    centre = middle(vertices)
    if place != "ground":
        azimuth, elevation = angles_for(rng, place, azimuth, elevation, centre[2] / length, distance / length)
    shift = options.translation_noise * noise[2:] * size / focal * distance
    while True:
        # Sliding it up or down would put a low camera under the ground, so it is turned instead.
        turn = np.array([-shift[1], shift[0], 0]) / distance
        camera = aimed_camera(centre, azimuth, elevation, distance, focal, size, turn)
        if in_view(camera, vertices):
            return camera
        distance, shift = distance * 1.03, shift * 0.7
        if elevation < 0:  # backing off must not take it under the ground
            elevation = math.asin(math.sin(elevation) / 1.03)


def middle(vertices: np.ndarray) -> np.ndarray:
    """(3,) the centre of the box round (V, 3) `vertices`."""
    columns = np.ascontiguousarray(vertices.T)
    return (columns.min(axis=1) + columns.max(axis=1)) / 2


def aimed_camera(
    target: np.ndarray, azimuth: float, elevation: float, distance: float, focal: float, size: int, turn: np.ndarray
) -> Camera:
    """`Camera.looking_at`, then turned by the (3,) Rodrigues vector `turn` in its own frame, as it will be stored."""
    aimed, matrix = Camera.looking_at(target, azimuth, elevation, distance, focal, size), rotation_matrix(turn)
    K, R, t = (np.asarray(x, np.float32) for x in (aimed.K, matrix @ aimed.R, matrix @ aimed.t))
    return Camera(K, R, t, size, size)


def in_view(camera: Camera, vertices: np.ndarray) -> bool:
    """Whether all the (V, 3) world `vertices` lie in the square image, clear of its edges."""
    pixels = project(camera.from_world(vertices), camera.K)
    return pixels.min() >= EDGE * camera.width and pixels.max() <= (1 - EDGE) * camera.width - 1


def into_camera_frame(
    pose: np.ndarray, translation: np.ndarray, root: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """Pose and translation, as they will be stored, of an animal posed in the world that turns about `root`."""
    pose = np.array(pose, np.float32)
    pose[0] = Rotation.from_matrix(camera.R @ rotation_matrix(pose[0].astype(np.float64))).as_rotvec()
    return pose, (camera.from_world(root.astype(np.float64) + translation) - root).astype(np.float32)


def _bounded(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.clip(rng.standard_normal(count), -2.5, 2.5)

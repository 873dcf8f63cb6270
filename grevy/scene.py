"""A scene as plain data. Shards store all of it, so any sample can be set up again."""

from dataclasses import dataclass

import numpy as np

from grevy.colour import ENCODE_STEPS, colour_matrix, decode_table, encode_table
from grevy.geometry.camera import Camera
from grevy.kernels import kernel
from grevy.model.animal import AnimalModel, Posed
from grevy.model.subject import Subject


@dataclass(frozen=True, eq=False)
class Light:
    """A sun and an even sky over flat ground. Colours are (3,) linear RGB, where 1 is the image's white."""

    direction: np.ndarray
    """(3,) unit vector towards the sun, in the world frame."""
    sun: np.ndarray
    """How bright the sun alone makes a white surface that faces it."""
    sky: np.ndarray
    """How bright the sky alone makes a white surface that faces up."""
    ground: np.ndarray
    """The ground's albedo."""

    @property
    def on_open_ground(self) -> np.ndarray:
        """(3,) how bright sun and sky make white ground that nothing shades."""
        return self.sun * self.direction[2] + self.sky


@dataclass(frozen=True, eq=False)
class Animal:
    """One animal in a scene. Its root rotation and translation take it from the model's frame to the camera's."""

    subject: int
    betas: np.ndarray
    pose: np.ndarray
    translation: np.ndarray
    texture_id: int
    """Which of its subject's textures it wears."""
    colour_change: np.ndarray
    """(3,) brightness, hue and saturation, as `colour_matrix` takes them."""
    pose_source: str
    activity: str

    @property
    def tint(self) -> np.ndarray:
        """(3, 3) matrix that takes its subject's linear texture to its own."""
        return colour_matrix(*self.colour_change.tolist())

    def texture(self, subject: Subject) -> np.ndarray:
        """Its own (S, S, 3) uint8 sRGB texture, from its subject's bank."""
        coat, matrix = subject.textures[self.texture_id], (self.tint * ENCODE_STEPS).astype(np.float32)
        return _tinted(np.ascontiguousarray(coat).ravel(), decode_table(), matrix, encode_table()).reshape(coat.shape)

    def posed(self, model: AnimalModel, subject: Subject) -> Posed:
        """Its vertices and joints in the camera frame."""
        return model.posed(model.shaped(self.betas, subject.offsets), self.pose, self.translation)


@dataclass(frozen=True, eq=False)
class Scene:
    """What one image shows. The first animal is its subject."""

    camera: Camera
    light: Light
    animals: tuple[Animal, ...]
    background_id: int


@kernel()
def _tinted(srgb: np.ndarray, decode: np.ndarray, matrix: np.ndarray, encode: np.ndarray) -> np.ndarray:
    """Flat RGB triples through `decode`, `matrix` and `encode`. Short runs let the middle step use vectors."""
    run, top = 256, np.float32(len(encode) - 1)
    tinted, linear, steps = np.empty_like(srgb), np.zeros((3, run), np.float32), np.empty((3, run), np.uint16)
    for start in range(0, len(srgb), 3 * run):
        source, target = srgb[start : start + 3 * run], tinted[start : start + 3 * run]
        for i in range(len(source) // 3):
            for c in range(3):
                linear[c, i] = decode[source[np.uint64(3 * i + c)]]
        for c in range(3):
            red, green, blue = matrix[c, 0], matrix[c, 1], matrix[c, 2]
            for i in range(run):
                value = red * linear[0, i] + green * linear[1, i] + blue * linear[2, i] + np.float32(0.5)
                steps[c, i] = np.int32(min(value if value > 0 else np.float32(0), top))
        for i in range(len(source) // 3):
            for c in range(3):
                target[np.uint64(3 * i + c)] = encode[steps[c, i]]
    return tinted

"""Built-in backdrops."""

import numpy as np

from grevy.geometry.camera import Camera

HABITATS = ("savanna", "bush", "paddock", "zoo")


def paint_backdrop(habitat: str, camera: Camera, rng: np.random.Generator, sun: np.ndarray) -> np.ndarray:
    ground = camera.ground_from_pixel[2] @ [[camera.width / 2], [0], [1]] + camera.ground_from_pixel[2, 1] * np.arange(camera.height) > 0
    rows = np.where(ground[:, None], rng.integers(90, 150, 3), [170, 195, 230]).astype(np.uint8)
    return np.repeat(rows[:, None], camera.width, 1)

"""A shaded mesh, painted over a picture."""

import numpy as np

from grevy.colour import encode_table, to_linear
from grevy.geometry.camera import project
from grevy.geometry.mesh import normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.kernels import kernel
from grevy.model.animal import AnimalModel


def painted(
    image: np.ndarray,
    model: AnimalModel,
    vertices: np.ndarray,
    K: np.ndarray,
    coat: np.ndarray | tuple[int, ...],
    opacity: float = 1,
) -> np.ndarray:
    """A copy of (H, W, 3) `image` as uint8, with the mesh in one colour or in a texture, lit from above the camera's
    left, with four samples a pixel. The (V, 3) `vertices` are in the camera frame."""
    height, width = image.shape[:2]
    points = np.column_stack([project(vertices.astype(np.float64), K) * 2 + 0.5, 1 / vertices[:, 2]])
    face = rasterise(points, model.faces, (2 * height, 2 * width), model.closed).face
    normals = vertex_normals(vertices, model.faces)
    facing = -np.einsum("ij,ij->i", normals, normalised(vertices))
    key = np.maximum(normals @ np.array([-0.4, -0.7, -0.6]) * (1 if model.closed else np.sign(facing)), 0)
    light = 0.04 + 0.3 * facing**2 + 0.8 * key**2
    if isinstance(coat, np.ndarray):
        light = 0.6 + 0.5 * light  # a photo's texture brings its own shading
    texture = to_linear(np.array(coat, np.uint8, ndmin=3))
    texels = (model.uv.astype(np.float64) * len(texture) - 0.5).clip(0, len(texture) - 1)
    picture = np.array(image, np.uint8, order="C")
    _paint(picture, face, points, model.faces, light, texture, texels, model.uv_faces, encode_table(), float(opacity))
    return picture


@kernel(error_model="numpy")
def _paint(
    picture: np.ndarray,
    face: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    light: np.ndarray,
    texture: np.ndarray,
    texels: np.ndarray,
    uv_faces: np.ndarray,
    encode: np.ndarray,
    opacity: float,
) -> None:
    change, last, steps = np.empty(3), len(texture) - 1, len(encode) - 1
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            change[0] = change[1] = change[2] = 0
            for sample in range(4):
                y, x = 2 * row + sample // 2, 2 * column + sample % 2
                f = face[y, x]
                if f < 0:
                    continue
                total = lit = u = v = 0.0
                for corner in range(3):
                    a, b, c = faces[f, corner], faces[f, (corner + 1) % 3], faces[f, (corner + 2) % 3]
                    area = (points[b, 0] - x) * (points[c, 1] - y) - (points[c, 0] - x) * (points[b, 1] - y)
                    weight = abs(area) * points[a, 2] + 1e-30
                    total, lit = total + weight, lit + weight * light[a]
                    u, v = u + weight * texels[uv_faces[f, corner], 0], v + weight * texels[uv_faces[f, corner], 1]
                lit, u, v = lit / total, u / total, v / total
                left, top = min(max(int(u), 0), last), min(max(int(v), 0), last)
                right, bottom, u, v = min(left + 1, last), min(top + 1, last), u - left, v - top
                for k in range(3):
                    above = (1 - u) * texture[top, left, k] + u * texture[top, right, k]
                    below = (1 - u) * texture[bottom, left, k] + u * texture[bottom, right, k]
                    step = int(((1 - v) * above + v * below) * lit * steps + 0.5)
                    change[k] += np.float64(encode[min(max(step, 0), steps)]) - picture[row, column, k]
            for k in range(3):
                picture[row, column, k] = int(picture[row, column, k] + opacity * change[k] / 4 + 0.5)

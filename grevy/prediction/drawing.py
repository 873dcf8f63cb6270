"""Pictures of meshes: over photos, and on their own. All are (H, W, 3) uint8 RGB."""

from typing import NamedTuple

import cv2
import numpy as np

from grevy.colour import to_linear, to_srgb
from grevy.frame import Frame
from grevy.geometry.camera import Camera, project
from grevy.geometry.crop import Crop, square_round
from grevy.geometry.mesh import barycentric, interpolate, normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights
from grevy.prediction.result import CLAY, Prediction, is_sound
from grevy.visibility import label_keypoints

MESH, STUDIO, BEYOND = (150, 195, 240), (236, 237, 240), (32, 32, 32)
LEFT, RIGHT, MIDDLE, TRUTH = (255, 140, 20), (20, 90, 235), (255, 255, 255), (50, 235, 90)
WARNING = (190, 30, 30)
OPACITY = 0.8


class _Layer(NamedTuple):
    colour: np.ndarray
    """(H, W, 3) float32 sRGB, multiplied by `cover`."""
    cover: np.ndarray
    """(H, W, 1) float32."""

    def over(self, image: np.ndarray, opacity: float = 1) -> np.ndarray:
        return np.rint(opacity * self.colour + (1 - opacity * self.cover) * image).astype(np.uint8)


def draw_over(
    image: np.ndarray,
    model: AnimalModel,
    vertices: np.ndarray,
    K: np.ndarray,
    convention: str | Convention | None = None,
) -> np.ndarray:
    """The shaded mesh and its keypoints over `image`, from (V, 3) `vertices` in the camera frame.

    Left points are orange, right ones blue and the others white. Hidden ones are rings.
    """
    if not is_sound(vertices, K):
        return np.array(image)
    picture = _render(model, vertices, K, image.shape[:2], MESH).over(image, OPACITY)
    named = find_convention(convention or model.keypoints)
    frame = Frame(model, Camera(K, np.eye(3), np.zeros(3), *image.shape[1::-1]), [vertices])
    sides = keypoint_weights(model, named) @ model.template[:, 1] / model.length
    for (x, y, seen), side in sorted(zip(label_keypoints(frame, 0, named)[0], sides, strict=True), key=_seen):
        _dot(picture, (x, y), LEFT if side > 1e-3 else RIGHT if side < -1e-3 else MIDDLE, bool(seen))
    return picture


def draw_overlay(
    prediction: Prediction,
    convention: str | Convention | None = None,
    size: int = 512,
    truth: np.ndarray | None = None,
    mask: np.ndarray | None = None,
) -> np.ndarray:
    """`draw_over`, in the square round the animal's box. In green come the outline of the true (H, W) `mask`, and the
    labelled ones of the true (K, 3) keypoints, each with a line to its prediction."""
    crop = _crop(prediction, size)
    K = crop.homography @ prediction.K
    picture = draw_over(_cut(prediction, size), prediction.model, prediction.vertices, K, convention)
    if mask is not None:
        soft = crop.cut(mask.astype(np.uint8) * 255, (0,))
        outlines = cv2.findContours((soft > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)[0]
        cv2.polylines(picture, outlines, True, TRUTH, max(size // 400, 1), cv2.LINE_AA)
    if truth is not None and (labelled := truth[:, 2] > 0).any():
        found = crop.pixels(prediction.pixels(convention)[labelled])
        for true, guess in zip(crop.pixels(truth[labelled, :2]), found, strict=True):
            if prediction.sound:
                cv2.line(picture, _fixed(true), _fixed(guess), TRUTH, max(size // 400, 1), cv2.LINE_AA, 4)
            _dot(picture, true, TRUTH, True, 0.7)
    return picture


def draw_animal(
    model: AnimalModel,
    vertices: np.ndarray,
    azimuth_deg: float = 90,
    elevation_deg: float = 10,
    size: int = 512,
    texture: np.ndarray | None = None,
    extent: float | None = None,
) -> np.ndarray:
    """The animal on a plain floor, in clay or in its `texture`, from (V, 3) `vertices` in a frame whose z is up.

    An azimuth of 0 looks at its front and 90 at its left. The picture spans `extent` metres, or just the animal.
    """
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    distance = 4 * (extent or float((high - low).max()))
    angles = np.radians([azimuth_deg, elevation_deg])
    camera = Camera.looking_at((low + high) / 2, *angles, distance, 1, size)  # type: ignore[call-arg]
    seen = camera.from_world(vertices)
    K = camera.K.copy()
    K[0, 0] = K[1, 1] = size * (distance / extent if extent else 0.45 / np.abs(seen[:, :2] / seen[:, 2:]).max())
    flat = camera.from_world(np.column_stack([vertices[:, :2], np.full(len(vertices), low[2])]))
    shadow = rasterise(np.column_stack([project(flat, K), 1 / flat[:, 2]]), model.faces, (size, size)).face >= 0
    floor = np.array(STUDIO) * (1 - 0.3 * cv2.GaussianBlur(shadow.astype(np.float32), (0, 0), size / 70))[..., None]
    return _render(model, seen, K, (size, size), CLAY if texture is None else texture).over(floor)


def draw_summary(
    prediction: Prediction,
    convention: str | Convention | None = None,
    size: int = 640,
    truth: np.ndarray | None = None,
    mask: np.ndarray | None = None,
    warning: str | None = None,
) -> np.ndarray:
    """`draw_overlay`, with any `warning` on it, beside the photo, the textured animal from two other sides, and the
    bare mesh side on."""
    camera, half = prediction.camera, size // 2
    x, y, _ = camera.position
    azimuth, world = float(np.degrees(np.arctan2(y, x))), camera.to_world(prediction.vertices)
    # Turning towards the head, unless it already faces the camera, shows the most that the photo does not.
    turn = -50 * np.copysign(1, azimuth) * (1 if abs(azimuth) > 65 else -1)
    model, texture = prediction.model, prediction.texture if prediction.has_photo else None
    photo = _cut(prediction, half) if prediction.has_photo else draw_animal(model, world, azimuth, 80, half)
    above = [photo, draw_animal(model, world, azimuth + turn, 12, half, texture)]
    below = [
        draw_animal(model, world, np.copysign(90, azimuth), 5, half),
        draw_animal(model, world, azimuth + 180, 12, half, texture),
    ]
    overlay = draw_overlay(prediction, convention, 2 * half, truth, mask)
    if warning:
        overlay[: size // 22] = WARNING
        cv2.putText(
            overlay, warning, (size // 80, size // 32), cv2.FONT_HERSHEY_SIMPLEX, size / 1400, MIDDLE, 1, cv2.LINE_AA
        )
    return np.hstack([overlay, np.vstack([np.hstack(above), np.hstack(below)])])


def _crop(prediction: Prediction, size: int) -> Crop:
    return Crop.of(*square_round(prediction.box, 0.08), size)


def _cut(prediction: Prediction, size: int) -> np.ndarray:
    if not prediction.has_photo:
        return np.full((size, size, 3), BEYOND, np.uint8)
    return _crop(prediction, size).cut(prediction.photo, BEYOND)


def _render(
    model: AnimalModel, vertices: np.ndarray, K: np.ndarray, shape: tuple[int, ...], coat: np.ndarray | tuple[int, ...]
) -> _Layer:
    """The mesh in one colour or in a texture, lit from above the camera's left, with four samples a pixel."""
    height, width = shape
    pixels, nearness = project(vertices.astype(np.float64), K) * 2 + 0.5, 1 / vertices[:, 2]
    face = rasterise(np.column_stack([pixels, nearness]), model.faces, (2 * height, 2 * width), model.closed).face
    covered = face >= 0
    corners = model.faces[face[covered]]
    weights = barycentric(pixels[corners], np.argwhere(covered)[:, ::-1]) * nearness[corners]
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    normals = vertex_normals(vertices, model.faces)
    facing = -np.einsum("ij,ij->i", normals, normalised(vertices))
    key = np.maximum(normals @ np.array([-0.4, -0.7, -0.6]) * (1 if model.closed else np.sign(facing)), 0)
    light = interpolate((0.04 + 0.3 * facing**2 + 0.8 * key**2)[:, None], corners, weights)
    if isinstance(coat, np.ndarray):
        uv = np.zeros((*face.shape, 2), np.float32)
        uv[covered] = interpolate(model.uv * len(coat) - 0.5, model.uv_faces[face[covered]], weights)
        sampled = cv2.remap(coat, uv[..., 0], uv[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        linear = to_linear(sampled[covered]) * (0.6 + 0.5 * light)  # a photo's texture brings its own shading
    else:
        linear = to_linear(np.array(coat, np.uint8)) * light
    samples = np.zeros((*face.shape, 4), np.float32)
    samples[covered] = np.column_stack([to_srgb(linear), np.ones(len(linear), np.uint8)])
    means = cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)
    return _Layer(means[..., :3], means[..., 3:])


def _seen(point: tuple[np.ndarray, float]) -> float:
    return point[0][2]


def _fixed(pixel: np.ndarray | tuple[float, float]) -> list[int]:
    """In sixteenths of a pixel, as OpenCV draws them."""
    return np.rint(np.clip(pixel, -1e4, 1e4) * 16).astype(int).tolist()


def _dot(
    picture: np.ndarray, pixel: np.ndarray | tuple[float, float], colour: tuple[int, ...], full: bool, scale: float = 1
) -> None:
    radius = round(16 * scale * max(max(picture.shape) / 150, 1.5))
    if full:
        cv2.circle(picture, _fixed(pixel), radius + 14, (20, 20, 20), -1, cv2.LINE_AA, 4)
    cv2.circle(picture, _fixed(pixel), radius, colour, -1 if full else 1, cv2.LINE_AA, 4)

"""Pictures of meshes: over photos, and on their own. All are (H, W, 3) uint8 RGB."""

import cv2
import numpy as np

from grevy.frame import Frame
from grevy.geometry.camera import Camera, project
from grevy.geometry.crop import Crop, square_round
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import Convention, find_convention, keypoint_weights
from grevy.prediction.painting import painted
from grevy.prediction.result import CLAY, Prediction, is_sound
from grevy.visibility import label_keypoints

MESH, STUDIO, BEYOND = (150, 195, 240), (236, 237, 240), (32, 32, 32)
LEFT, RIGHT, MIDDLE, TRUTH = (255, 140, 20), (20, 90, 235), (255, 255, 255), (50, 235, 90)
WARNING = (190, 30, 30)
OPACITY = 0.8


def draw_over(
    image: np.ndarray,
    model: AnimalModel,
    vertices: np.ndarray,
    K: np.ndarray,
    convention: str | Convention | None = None,
    colour: tuple[int, ...] = MESH,
) -> np.ndarray:
    """The shaded mesh and its keypoints over `image`, from (V, 3) `vertices` in the camera frame.

    Left points are orange, right ones blue and the others white. Hidden ones are rings.
    """
    if not is_sound(vertices, K):
        return np.array(image)
    picture = painted(image, model, vertices, K, colour, OPACITY)
    named = find_convention(convention or model.keypoints, model)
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
    return painted(np.rint(floor), model, seen, K, CLAY if texture is None else texture)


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
    azimuth, world = prediction.azimuth_deg, camera.to_world(prediction.vertices)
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

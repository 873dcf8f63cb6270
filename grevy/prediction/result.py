"""One animal as it was found in a photo. What takes time is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from grevy.annotations.masks import encode_window
from grevy.frame import Frame, near
from grevy.geometry.camera import Camera, project
from grevy.geometry.rasteriser import rasterise
from grevy.metrics import pck_size
from grevy.model.animal import AnimalModel, Posed
from grevy.model.keypoints import Convention, find_convention
from grevy.model.markers import spread_markers
from grevy.model.proportions import Proportions, measure
from grevy.prediction.options import TEXTURE_SIZE, TEXTURE_SIZES
from grevy.texturing.flow import mirrored_flow, texture_from_flow
from grevy.texturing.projection import View, texture_from_views
from grevy.visibility import label_keypoints, landmarks

CLAY = (205, 195, 182)
"""The colour of an animal without a texture."""
COVERED = 0.4
"""The chance of being hidden from which a pixel lends the texture no colour."""
NEAR_ENOUGH = 0.05
"""The share of the animal's size within which a keypoint counts as right, for its confidence."""


def is_sound(vertices: np.ndarray, K: np.ndarray) -> bool:
    """Whether a camera with the intrinsics `K` can draw the (V, 3) `vertices` of its frame."""
    if not (np.isfinite(vertices).all() and np.isfinite(K).all() and K[0, 0] > 0):
        return False
    return bool(vertices[:, 2].min() > near(float(np.ptp(vertices, axis=0).max())))


@dataclass(frozen=True, eq=False)
class Prediction:
    """All of it is in the photo's pixels and in its camera's frame. Arrays are NumPy's."""

    model: AnimalModel
    photo: np.ndarray
    """(H, W, 3) uint8."""
    box: np.ndarray
    """(4,) the COCO box that was given."""
    K: np.ndarray
    """(3, 3). The principal point is the box's centre."""
    pose: np.ndarray
    """(J, 3) Rodrigues vectors."""
    translation: np.ndarray
    """(3,)."""
    deformation: np.ndarray
    """(V, 3) metres, added to the template."""
    shape: np.ndarray | None = None
    """The network's shape features."""
    flow: np.ndarray | None = None
    """(T, T, 2) the pixel that each texel takes its colour from, if the network has uv-flow decoders."""
    texture_size: int = TEXTURE_SIZE
    betas: np.ndarray | None = None
    """(B,) of a fit. `deformation` includes what they add."""
    has_photo: bool = True
    """If not, `photo` is a blank that stands in for it."""
    has_size: bool = True
    """If not, that blank's size is a guess, so there is no true mask."""
    errors: np.ndarray | None = None
    """(L,) pixels by which the network expects to miss each of the model's landmarks, if it says."""
    species: str | None = None
    """The model's species of the detector's class, if one found the box."""
    detector_score: float | None = None
    cover: tuple[np.ndarray, float] | None = None
    """The network's (n, n) chances that something stands before the animal, over a square round the principal point,
    and that square's side."""

    @cached_property
    def rest(self) -> Posed:
        """The animal at rest, in the model frame."""
        return self.model.shaped(np.zeros(len(self.model.shape_dirs)), self.deformation)

    @cached_property
    def _posed(self) -> Posed:
        return self.model.posed(self.rest, self.pose, self.translation)

    @property
    def vertices(self) -> np.ndarray:
        """(V, 3)."""
        return self._posed.vertices

    @property
    def joints(self) -> np.ndarray:
        """(J, 3)."""
        return self._posed.joints

    @cached_property
    def sound(self) -> bool:
        """Whether it is finite and before the camera. If not, its mask is empty and its keypoints are NaN."""
        return is_sound(self.vertices, self.K)

    def pixels(self, convention: str | Convention | None = None) -> np.ndarray:
        """(K, 2) keypoints, in the model's own convention unless another is given."""
        weights, _ = landmarks(self.model, convention or self.model.keypoints)
        return project(weights @ self.vertices, self.K) if self.sound else np.full((weights.shape[0], 2), np.nan)

    def keypoints(self, convention: str | Convention | None = None) -> np.ndarray:
        """(K, 3) `pixels`, and 2 where the point is seen, or 1 where the body hides it or it is outside the photo."""
        pixels = self.pixels(convention)
        seen = label_keypoints(self._frame, 0, convention or self.model.keypoints)[0][:, 2] if self.sound else 0
        return np.column_stack([pixels, np.ones(len(pixels)) + seen])

    def confidences(self, convention: str | Convention | None = None) -> np.ndarray | None:
        """(K,) the chance that each keypoint lies within 5% of the animal's size of the true one, as PCK@0.05 asks."""
        if self.errors is None:
            return None
        marks = find_convention(convention or self.model.keypoints, self.model).landmarks
        errors = self.errors[[self.model.landmark_names.index(mark) for mark in marks]]
        # A miss whose density falls off exponentially in the plane has a distance that is gamma-distributed, shape 2.
        reach = 2 * NEAR_ENOUGH * pck_size(self.box, self.model.pck_scale) / errors.astype(np.float64)
        return 1 - (1 + reach) * np.exp(-reach)

    @cached_property
    def proportions(self) -> Proportions:
        """Girth, height and volume relative to length, of the animal at rest."""
        return measure(self.model, self.rest.vertices).proportions

    @property
    def at_edge(self) -> bool:
        """Whether the box comes within 1% of its size of the photo's edge, so that the animal may be cut off."""
        gaps = np.concatenate([self.box[:2], self.photo.shape[1::-1] - self.box[:2] - self.box[2:]])
        return bool(gaps.min() < max(0.01 * self.box[2:].max(), 1))

    @property
    def azimuth_deg(self) -> float:
        """Where the camera stands: 0 before the animal, 90 on its left, -90 on its right and 180 behind it."""
        x, y, _ = self.camera.position
        return float(np.degrees(np.arctan2(y, x)))

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool: the pixels whose centres the mesh covers."""
        mask = np.zeros(self.photo.shape[:2], bool)
        mask[self._frame.window.slices] = self._covered
        return mask

    @cached_property
    def rle(self) -> dict[str, Any]:
        """`mask` as COCO's compressed RLE."""
        return encode_window(self._covered, self._frame.window, *self.photo.shape[1::-1])

    @property
    def hidden(self) -> np.ndarray | None:
        """(H, W) bool: where the network takes the animal to be behind something else, if it says."""
        if self.cover is None:
            return None
        chances, side = self.cover
        cell = side / len(chances)
        to_photo = np.column_stack([cell * np.eye(2), self.K[:2, 2] + (cell - side) / 2])
        steps = (255 * np.nan_to_num(chances).clip(0, 1)).astype(np.uint8)
        return cv2.warpAffine(steps, to_photo, self.photo.shape[1::-1]) > 255 * COVERED

    @cached_property
    def texture(self) -> np.ndarray:
        """(T, T, 3) uint8: the photo through the uv-flow, or without one, projected onto the mesh."""
        if not self.has_photo:
            return np.full((TEXTURE_SIZES[0], TEXTURE_SIZES[0], 3), CLAY, np.uint8)
        if self.flow is not None and np.isfinite(self.flow).all():
            return texture_from_flow(self.model, self.photo, self.flow, self.texture_size)
        views = [View(self.photo, self.vertices, self.K, hidden=self.hidden)] if self.sound else []
        return texture_from_views(self.model, views, self.texture_size)

    @cached_property
    def camera(self) -> Camera:
        """The camera of the square round the box, in a world where the animal stands upright on z = 0 at the origin,
        heading along +x. Upright is as the largest part of its body is at rest."""
        model = self.model
        trunk = np.unique(model.faces[model.face_parts == model.trunk])
        posed, rest = (points[trunk] - points[trunk].mean(axis=0) for points in (self.vertices, self.rest.vertices))
        R = Rotation.align_vectors(posed, rest)[0].as_matrix()
        turned = self.vertices @ R
        origin = [*turned[trunk, :2].mean(axis=0), turned[:, 2].min()]
        side = int(np.ceil(1.2 * max(self.box[2:])))
        K = np.array([[self.K[0, 0], 0, (side - 1) / 2], [0, self.K[1, 1], (side - 1) / 2], [0, 0, 1]])
        return Camera(K, R, R @ origin, side, side)

    def mirrored(self) -> "Prediction":
        """The mirror image of the animal, in the mirror image of the photo."""
        model, last = self.model, self.photo.shape[1] - 1
        across_x, across_y = np.array([-1, 1, 1], np.float32), np.array([1, -1, 1], np.float32)
        pose = self.pose[model.joint_mirror] * -across_y  # an axis of rotation is mirrored the other way round
        if np.isfinite(self.pose).all():
            root = across_x[:, None] * Rotation.from_rotvec(self.pose[0]).as_matrix() * across_y
            pose[0] = Rotation.from_matrix(root).as_rotvec()
        pivot, K = self.rest.joints[0], self.K.copy()
        K[0, 2] = last - K[0, 2]
        return replace(
            self,
            photo=self.photo[:, ::-1],
            box=np.array([last + 1 - self.box[0] - self.box[2], *self.box[1:]]),
            K=K,
            pose=pose,
            translation=(pivot + self.translation) * across_x - pivot * across_y,
            deformation=self.deformation[model.mirror] * across_y,
            flow=None if self.flow is None else mirrored_flow(model, self.flow, last + 1),
            cover=self.cover and (self.cover[0][:, ::-1], self.cover[1]),
            errors=None if self.errors is None else self.errors[spread_markers(model, 0).mirror],
        )

    @cached_property
    def _frame(self) -> Frame:
        camera = Camera(self.K if self.sound else np.eye(3), np.eye(3), np.zeros(3), *self.photo.shape[1::-1])
        out_of_sight = np.full_like(self.vertices, 1) * (-9, -9, 1)
        return Frame(self.model, camera, [self.vertices if self.sound else out_of_sight])

    @cached_property
    def _covered(self) -> np.ndarray:
        """The mask in the animal's window. The frame's own has nine samples a pixel, too many for a large photo."""
        frame = self._frame
        points = np.column_stack([frame.pixels - frame.window[:2], 1 / frame.vertices[:, 2]])
        return rasterise(points, frame.faces, frame.window.shape, self.model.closed).face >= 0

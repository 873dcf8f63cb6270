"""Cameras as photographers hold them: near and far, high and low, and with a frame that cuts the animal."""

import dataclasses
import math

import numpy as np

from generator.places import angles_for
from generator.sampling import aimed_camera, in_view, middle
from grevy.geometry.camera import Camera, project
from grevy.geometry.rotation import rotation_matrix
from pose_priors import Place

DISTANCES = {(1.2, 3.5): 0.4, (3.5, 10.0): 0.4, (10.0, 40.0): 0.2}
"""Ranges in body lengths, and their shares."""

HEIGHTS = {(0.1, 0.4): 0.15, (0.5, 0.9): 0.4, (0.9, 1.5): 0.24}
"""Of the camera, in body lengths: near the ground, on foot, and from a vehicle."""

ELEVATIONS = {(10.0, 35.0): 0.15, (35.0, 60.0): 0.06}
"""The other cameras, in degrees above the animal: from a slope or a platform, and from a drone."""

FILLS = {(0.25, 0.5): 0.25, (0.5, 0.8): 0.75}
"""How much of the image's width the longer side of the animal's box spans."""

SMALL = 0.6
"""Metres. A shorter animal is photographed from afar, with a long lens, and mostly from above. These then hold:"""
SMALL_DISTANCES = {(3.0, 10.0): 0.25, (10.0, 60.0): 0.75}
SMALL_ELEVATIONS = {(2.0, 10.0): 0.35, (10.0, 28.0): 0.5, (28.0, 55.0): 0.15}
SMALL_FILLS = {(0.3, 0.55): 0.25, (0.55, 0.9): 0.75}
SMALL_CUTS = 0.55
"""A factor on the `DEPTHS`."""

GROUP_FILL = (0.38, 0.6)
"""The most that it spans in a herd."""

WIDEST = 0.7
"""The shortest focal length, in image widths: a phone's main camera. Whoever wants more in view steps back."""

SIDE_ON_SHARE = 0.45
"""Of cameras that seek the animal's flank. The others stand on any side."""

ROLL = math.radians(1.5)

CUTS = {("legs",): 0.3, ("rear",): 0.25, ("legs", "rear"): 0.22, ("front",): 0.13, ("legs", "front"): 0.04}
CUTS |= {("top",): 0.06}
"""What the frame cuts off, and how often."""

DEPTHS = {"legs": (0.08, 0.42), "rear": (0.1, 0.55), "front": (0.08, 0.35), "top": (0.05, 0.18)}
"""How deep it cuts, as a share of the animal's height or width in the image."""


def is_small(length: float) -> bool:
    """Whether a model of that length is `SMALL`."""
    return length < SMALL


def draw_viewpoint(
    rng: np.random.Generator,
    vertices: np.ndarray,
    length: float,
    size: int,
    place: Place = "ground",
    small: bool = False,
) -> Camera:
    """A camera above the ground that has in view all (V, 3) world `vertices` of an animal `length` long."""
    centre, fill = middle(vertices), _spread(rng, SMALL_FILLS if small else FILLS)
    distance = length * max(_spread(rng, SMALL_DISTANCES if small else DISTANCES), WIDEST / fill)
    if small or place != "ground":
        elevation = math.radians(_spread(rng, SMALL_ELEVATIONS))
    elif rng.random() < sum(HEIGHTS.values()):
        elevation = math.asin(np.clip((length * _spread(rng, HEIGHTS) - centre[2]) / distance, -0.8, 0.8))
    else:
        elevation = math.radians(_spread(rng, ELEVATIONS))
    side_on = rng.random() < SIDE_ON_SHARE
    azimuth = rng.choice([-1, 1]) * (np.pi / 2 + rng.normal(-0.15, 0.55) if side_on else rng.uniform(0, np.pi))
    if place != "ground":
        azimuth, elevation = angles_for(rng, place, azimuth, elevation, centre[2] / length, distance / length)
    roll, shift = ROLL * np.clip(rng.standard_normal(), -2.5, 2.5), (1 - fill) * size * rng.uniform(-0.3, 0.3, 2)
    focal = fill * size / _span(Camera.looking_at(centre, azimuth, elevation, distance, 1, size), vertices)
    while True:
        turn = np.array([-shift[1] / focal, shift[0] / focal, roll])
        camera = aimed_camera(centre, azimuth, elevation, distance, focal, size, turn)
        if in_view(camera, vertices):
            return camera
        focal, shift = focal / 1.04, shift * 0.7  # stepping back would take a low camera under the ground


def truncated(rng: np.random.Generator, camera: Camera, vertices: np.ndarray, small: bool = False) -> Camera:
    """`camera`, turned and zoomed from where it stands so that its frame cuts the (V, 3) world `vertices`."""
    pixels = project(camera.from_world(vertices), camera.K)
    box = np.array([pixels.min(axis=0), pixels.max(axis=0)])
    extent, heads_right = box[1] - box[0], int(camera.R[0, 0] > 0)
    edges = {"legs": (1, 1), "top": (0, 1), "front": (heads_right, 0), "rear": (1 - heads_right, 0)}
    place = rng.uniform(0.2, 0.8, 2)  # of what is kept in the frame: 0 is against its left or top edge
    for part in list(CUTS)[rng.choice(len(CUTS), p=list(CUTS.values()))]:
        end, axis = edges[part]
        across = 1 if axis else 0.5 + 0.5 * abs(camera.R[0, 0])  # from ahead, the same cut would take half its face
        box[end, axis] += (
            (1 - 2 * end) * rng.uniform(*DEPTHS[part]) * across * extent[axis] * (SMALL_CUTS if small else 1)
        )
        place[axis] = end
    kept = box[1] - box[0]
    side = max(kept.max(), 0.6 * extent.max()) * rng.uniform(1.08, 1.45)
    centre = box[0] - place * (side - kept) + side / 2
    x, y = (centre - camera.K[:2, 2]) / camera.K[0, 0]
    turn = rotation_matrix(np.array([math.atan(y), -math.atan(x), 0]))
    R, t = ((turn @ x).astype(np.float32) for x in (camera.R, camera.t))
    return _zoomed(dataclasses.replace(camera, R=R, t=t), camera.width / side)


def widened(rng: np.random.Generator, camera: Camera, vertices: np.ndarray) -> Camera:
    """`camera`, zoomed out to frame a group round the (V, 3) world `vertices`, unless those are small already."""
    fill = _span(camera, vertices) / camera.width
    return _zoomed(camera, min(rng.uniform(*GROUP_FILL) / fill, 1))


def _span(camera: Camera, vertices: np.ndarray) -> float:
    return float(np.ptp(project(camera.from_world(vertices), camera.K).T, axis=1).max())


def _zoomed(camera: Camera, factor: float) -> Camera:
    return dataclasses.replace(camera, K=camera.K * np.array([factor, factor, 1], np.float32))


def _spread(rng: np.random.Generator, ranges: dict[tuple[float, float], float]) -> float:
    """A number from one of the `ranges`, chosen by its share, and even in its logarithm."""
    shares = np.array(list(ranges.values()))
    low, high = list(ranges)[rng.choice(len(ranges), p=shares / shares.sum())]
    return low * (high / low) ** rng.random()

"""The head and ears, each drawn in a frame of its own."""

from typing import Any

import numpy as np

from blender_scenes.equid.clay import Clay, ellipsoid, loft

POLL = np.array([0.98, 0.0, 1.49])
_PITCH = np.radians(55)
HEAD_AXES = np.array([[np.cos(_PITCH), 0, -np.sin(_PITCH)], [0, 1, 0], [-np.sin(_PITCH), 0, -np.cos(_PITCH)]])
"""Rows: down the face from the poll, to the left, and from the face back towards the jaw."""

# down the face, front, back, half-width, taper
_SKULL = (
    (-0.030, 0.055, 0.110, 0.030, 0.00),
    (0.000, 0.020, 0.170, 0.068, -0.10),
    (0.060, -0.002, 0.235, 0.092, -0.15),
    (0.130, -0.012, 0.275, 0.100, -0.22),
    (0.200, -0.012, 0.288, 0.098, -0.22),
    (0.270, -0.007, 0.268, 0.085, -0.12),
    (0.340, -0.003, 0.222, 0.069, -0.08),
    (0.410, -0.003, 0.183, 0.058, -0.06),
    (0.470, -0.005, 0.160, 0.059, -0.05),
    (0.520, 0.004, 0.152, 0.062, -0.08),
    (0.555, 0.032, 0.135, 0.051, 0.00),
    (0.572, 0.068, 0.105, 0.024, 0.00),
)
EYE = (0.185, 0.098, 0.060)
NOSTRIL = (0.517, 0.043, 0.040)
MOUTH_CORNER = (0.462, 0.056, 0.112)
LIPS = (0.566, 0.0, 0.108)
CHIN = (0.505, 0.0, 0.168)

# a line of (down the face, back), radius, height, least y
_RELIEF = (
    (((0.15, 0.18), (0.23, 0.185)), 0.060, 0.010, 0.03),  # cheek
    (((0.215, 0.105), (0.31, 0.098)), 0.016, 0.006, 0.03),  # facial crest
    (((0.335, 0.12), (0.32, 0.18), (0.29, 0.24)), 0.022, -0.005, 0.02),  # front edge of the cheek
    (((0.26, 0.052), (0.43, 0.045)), 0.022, -0.006, 0.03),  # side of the nose
    (((0.15, 0.065), (0.155, 0.038), (0.185, 0.028)), 0.018, 0.009, 0.06),  # brow
    (((0.10, 0.045), (0.115, 0.04)), 0.018, -0.005, 0.05),  # hollow above the eye
    (((0.495, 0.035), (0.52, 0.045)), 0.028, 0.007, 0.025),  # rim of the nostril
    (((0.465, 0.112), (0.52, 0.112), (0.58, 0.106)), 0.008, -0.007, -0.1),  # mouth
)

EAR_BASE = POLL + np.array([0.040, 0.066, 0.062]) @ HEAD_AXES
EAR_LENGTH = 0.205
_EAR_UP = np.array([0.02, 0.36, 0.93]) / np.linalg.norm([0.02, 0.36, 0.93])
_EAR_ACROSS = np.cross(_EAR_UP, [0.75, 0.66, 0]) / np.linalg.norm(np.cross(_EAR_UP, [0.75, 0.66, 0]))
EAR_AXES = np.array([np.cross(_EAR_ACROSS, _EAR_UP), _EAR_ACROSS, _EAR_UP])
"""Rows: the way that the left ear opens, across it, and up it."""

# up the ear, back, front, half-width
_EAR = (
    (-0.020, -0.030, 0.030, 0.030),
    (0.020, -0.031, 0.031, 0.031),
    (0.060, -0.037, 0.030, 0.042),
    (0.105, -0.038, 0.024, 0.053),
    (0.150, -0.030, 0.017, 0.049),
    (0.185, -0.016, 0.012, 0.032),
    (0.205, -0.002, 0.008, 0.010),
)
_EAR_HOLLOW = (
    (0.038, 0.012, 0.040, 0.005),
    (0.065, -0.014, 0.060, 0.024),
    (0.105, -0.022, 0.070, 0.042),
    (0.150, -0.015, 0.065, 0.042),
    (0.180, -0.002, 0.050, 0.027),
    (0.197, 0.012, 0.035, 0.010),
)


def from_head(points: Any) -> np.ndarray:
    """(..., 3) points of the head's frame, in the model's."""
    return POLL + np.asarray(points) @ HEAD_AXES


def to_head(points: np.ndarray) -> np.ndarray:
    """(..., 3) points of the model's frame, in the head's."""
    return (points - POLL) @ HEAD_AXES.T


def from_ear(points: Any) -> np.ndarray:
    """(..., 3) points of the left ear's frame, in the model's."""
    return EAR_BASE + np.asarray(points) @ EAR_AXES


def to_ear(points: np.ndarray) -> np.ndarray:
    """(..., 3) points of the model's frame, in the left ear's."""
    return (points - EAR_BASE) @ EAR_AXES.T


def skull() -> np.ndarray:
    """Rings of the head without its features."""
    return from_head(loft([(u, front, u, back, 0, width, taper) for u, front, back, width, taper in _SKULL], 2.5))


def ear() -> np.ndarray:
    """Rings of the left ear before it is hollowed."""
    return from_ear(loft([(back, up, front, up, 0, width, 0.15) for up, back, front, width in _EAR]))


def ear_hollow() -> np.ndarray:
    """Rings of the air inside the left ear."""
    return from_ear(loft([(back, up, front, up, 0, width, 0) for up, back, front, width in _EAR_HOLLOW], 2.3))


def sculpt_head(clay: Clay) -> None:
    """Add the head to a neck."""
    clay.add(skull(), 0.022)
    clay.add(from_head(ellipsoid((0.500, 0, 0.140), (0.040, 0.040, 0.030))), 0.012)  # chin
    for line, radius, height, beyond in _RELIEF:
        clay.emboss(from_head([(u, 0, w) for u, w in line])[:, ::2], radius, height, beyond)
    clay.add(from_head(ellipsoid(np.add(EYE, (0, -0.007, 0.002)), (0.024, 0.020, 0.020))), 0.006)
    clay.carve(from_head(ellipsoid(np.add(NOSTRIL, (0.004, 0.008, -0.006)), (0.024, 0.017, 0.015))), 0.010)
    clay.carve(from_head(ellipsoid((0.31, 0, 0.262), (0.12, 0.016, 0.026))), 0.015)  # between the jaws


def sculpt_ear(clay: Clay) -> None:
    """Add the ear to a head."""
    clay.add(ear(), 0.014)
    clay.carve(ear_hollow(), 0.006)

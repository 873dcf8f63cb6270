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
    (-0.030, 0.055, 0.110, 0.030, 0.000),
    (0.000, 0.016, 0.170, 0.070, -0.100),
    (0.060, -0.010, 0.230, 0.098, -0.100),
    (0.130, -0.022, 0.270, 0.107, -0.170),
    (0.200, -0.021, 0.292, 0.103, -0.220),
    (0.270, -0.014, 0.286, 0.091, -0.120),
    (0.345, -0.009, 0.249, 0.077, -0.080),
    (0.420, -0.008, 0.204, 0.066, -0.060),
    (0.480, -0.007, 0.170, 0.064, -0.050),
    (0.535, 0.007, 0.156, 0.065, -0.060),
    (0.572, 0.038, 0.140, 0.052, 0.000),
    (0.590, 0.074, 0.110, 0.024, 0.000),
)
EYE = (0.200, 0.099, 0.048)
NOSTRIL = (0.530, 0.045, 0.044)
MOUTH_CORNER = (0.485, 0.059, 0.118)
LIPS = (0.584, 0.0, 0.112)
CHIN = (0.520, 0.0, 0.170)

# a line of (down the face, back), radius, height, least y
_RELIEF = (
    (((0.16, 0.19), (0.24, 0.195)), 0.062, 0.012, 0.03),  # cheek
    (((0.06, 0.17), (0.10, 0.245), (0.15, 0.295)), 0.022, -0.006, 0.03),  # behind the jaw
    (((0.225, 0.105), (0.325, 0.098)), 0.018, 0.006, 0.03),  # facial crest
    (((0.355, 0.12), (0.345, 0.18), (0.315, 0.245)), 0.026, -0.004, 0.02),  # front edge of the cheek
    (((0.28, 0.050), (0.44, 0.045)), 0.024, -0.005, 0.03),  # side of the nose
    (((0.163, 0.058), (0.170, 0.027), (0.198, 0.015)), 0.018, 0.008, 0.06),  # brow
    (((0.112, 0.042), (0.125, 0.036)), 0.018, -0.005, 0.05),  # hollow above the eye
    (((0.505, 0.036), (0.535, 0.048)), 0.028, 0.006, 0.025),  # rim of the nostril
    (((0.480, 0.118), (0.535, 0.118), (0.595, 0.110)), 0.008, -0.006, -0.1),  # mouth
)

EAR_BASE = POLL + np.array([0.038, 0.070, 0.072]) @ HEAD_AXES
EAR_LENGTH = 0.212
_EAR_UP = np.array([0.04, 0.38, 0.92]) / np.linalg.norm([0.04, 0.38, 0.92])
_EAR_ACROSS = np.cross(_EAR_UP, [0.68, 0.73, 0]) / np.linalg.norm(np.cross(_EAR_UP, [0.68, 0.73, 0]))
EAR_AXES = np.array([np.cross(_EAR_ACROSS, _EAR_UP), _EAR_ACROSS, _EAR_UP])
"""Rows: the way that the left ear opens, across it, and up it."""

# up the ear, back, front, half-width
_EAR = (
    (-0.020, -0.032, 0.032, 0.032),
    (0.020, -0.034, 0.032, 0.034),
    (0.060, -0.040, 0.030, 0.045),
    (0.108, -0.041, 0.024, 0.053),
    (0.155, -0.033, 0.017, 0.048),
    (0.192, -0.018, 0.012, 0.031),
    (0.212, -0.003, 0.008, 0.011),
)
_EAR_HOLLOW = (
    (0.036, 0.012, 0.040, 0.005),
    (0.062, -0.014, 0.060, 0.025),
    (0.108, -0.023, 0.070, 0.040),
    (0.155, -0.016, 0.065, 0.039),
    (0.186, -0.002, 0.050, 0.024),
    (0.203, 0.012, 0.035, 0.010),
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
    clay.add(skull(), 0.016)
    clay.add(from_head(ellipsoid((0.515, 0, 0.143), (0.042, 0.040, 0.028))), 0.012)  # chin
    for line, radius, height, beyond in _RELIEF:
        clay.emboss(from_head([(u, 0, w) for u, w in line])[:, ::2], radius, height, beyond)
    clay.add(from_head(ellipsoid(np.add(EYE, (0, -0.007, 0.002)), (0.025, 0.021, 0.021))), 0.006)
    clay.carve(from_head(ellipsoid(np.add(NOSTRIL, (0.004, 0.008, -0.006)), (0.027, 0.017, 0.013))), 0.010)


def sculpt_ear(clay: Clay) -> None:
    """Add the ear to a head."""
    clay.add(ear(), 0.014)
    clay.carve(ear_hollow(), 0.006)

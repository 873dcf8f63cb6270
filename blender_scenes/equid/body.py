"""The anatomy of an adult zebra that stands square, as cross-sections and relief. Metres; the left half only."""

import numpy as np

from blender_scenes.equid import head
from blender_scenes.equid.clay import Clay, distance_to, ellipsoid, loft
from grevy.curves import smoothstep

# x, top, bottom, half-width, taper
_TRUNK = (
    (-0.712, 1.130, 1.020, 0.030, 0.000),
    (-0.680, 1.208, 0.940, 0.100, -0.050),
    (-0.600, 1.280, 0.860, 0.175, -0.150),
    (-0.450, 1.322, 0.815, 0.220, -0.120),
    (-0.300, 1.296, 0.742, 0.254, 0.020),
    (-0.150, 1.260, 0.670, 0.286, 0.120),
    (0.000, 1.243, 0.652, 0.290, 0.140),
    (0.150, 1.253, 0.668, 0.265, 0.170),
    (0.300, 1.290, 0.682, 0.212, 0.240),
    (0.420, 1.288, 0.688, 0.170, 0.260),
    (0.540, 1.200, 0.715, 0.138, 0.200),
    (0.615, 1.080, 0.785, 0.100, 0.100),
    (0.650, 0.980, 0.880, 0.030, 0.000),
)
# crest x, z, throat x, z, half-width, taper
_NECK = (
    (0.160, 1.200, 0.420, 0.780, 0.100, 0.300),
    (0.360, 1.293, 0.628, 0.835, 0.140, 0.280),
    (0.540, 1.357, 0.728, 0.945, 0.124, 0.150),
    (0.700, 1.432, 0.798, 1.068, 0.102, 0.080),
    (0.840, 1.478, 0.855, 1.170, 0.086, 0.000),
    (0.940, 1.488, 0.920, 1.235, 0.076, 0.000),
    (1.000, 1.430, 0.990, 1.300, 0.040, 0.000),
)
# z, back, front, y, half-width, taper
_FORELEG = (
    (1.240, 0.330, 0.400, 0.045, 0.020, 0.000),
    (1.150, 0.270, 0.490, 0.085, 0.055, 0.000),
    (1.020, 0.270, 0.575, 0.118, 0.078, -0.100),
    (0.920, 0.275, 0.625, 0.128, 0.088, -0.100),
    (0.820, 0.295, 0.595, 0.136, 0.086, -0.050),
    (0.740, 0.322, 0.542, 0.140, 0.073, 0.050),
    (0.660, 0.355, 0.518, 0.138, 0.063, 0.150),
    (0.570, 0.366, 0.499, 0.132, 0.053, 0.120),
    (0.480, 0.377, 0.481, 0.126, 0.041, 0.100),
    (0.435, 0.379, 0.478, 0.123, 0.041, 0.150),
    (0.395, 0.376, 0.482, 0.121, 0.046, 0.220),
    (0.355, 0.383, 0.475, 0.120, 0.042, 0.200),
    (0.310, 0.390, 0.464, 0.119, 0.033, 0.150),
    (0.240, 0.392, 0.460, 0.118, 0.029, 0.150),
    (0.180, 0.389, 0.460, 0.117, 0.031, 0.050),
    (0.135, 0.380, 0.467, 0.117, 0.039, 0.000),
    (0.100, 0.393, 0.473, 0.117, 0.035, 0.000),
    (0.076, 0.404, 0.484, 0.117, 0.036, 0.000),
    (0.054, 0.403, 0.500, 0.117, 0.044, 0.000),
    (0.000, 0.413, 0.526, 0.117, 0.049, 0.000),
    (-0.020, 0.418, 0.534, 0.117, 0.050, 0.000),
)
_HIND_LEG = (
    (1.285, -0.520, -0.430, 0.080, 0.030, 0.000),
    (1.220, -0.645, -0.325, 0.110, 0.092, 0.050),
    (1.100, -0.735, -0.280, 0.124, 0.124, 0.080),
    (0.980, -0.745, -0.275, 0.134, 0.132, 0.080),
    (0.870, -0.714, -0.298, 0.143, 0.125, 0.080),
    (0.790, -0.680, -0.352, 0.147, 0.105, 0.080),
    (0.700, -0.650, -0.436, 0.146, 0.077, 0.150),
    (0.620, -0.660, -0.497, 0.140, 0.056, 0.250),
    (0.550, -0.692, -0.552, 0.132, 0.040, 0.250),
    (0.500, -0.726, -0.584, 0.127, 0.041, 0.300),
    (0.455, -0.728, -0.597, 0.124, 0.048, 0.250),
    (0.410, -0.719, -0.611, 0.122, 0.042, 0.120),
    (0.360, -0.710, -0.622, 0.121, 0.034, 0.100),
    (0.260, -0.699, -0.624, 0.121, 0.030, 0.100),
    (0.190, -0.694, -0.618, 0.122, 0.032, 0.050),
    (0.145, -0.696, -0.607, 0.123, 0.040, 0.000),
    (0.105, -0.681, -0.598, 0.124, 0.035, 0.000),
    (0.078, -0.668, -0.586, 0.124, 0.036, 0.000),
    (0.055, -0.668, -0.573, 0.125, 0.042, 0.000),
    (0.000, -0.656, -0.546, 0.125, 0.047, -0.050),
    (-0.020, -0.651, -0.538, 0.125, 0.048, -0.050),
)
# upper x, z, lower x, z, half-width
_TAIL = (
    (-0.600, 1.268, -0.600, 1.170, 0.045),
    (-0.695, 1.222, -0.670, 1.145, 0.043),
    (-0.770, 1.160, -0.725, 1.120, 0.041),
    (-0.820, 1.068, -0.768, 1.052, 0.038),
    (-0.845, 0.950, -0.798, 0.945, 0.035),
    (-0.858, 0.830, -0.808, 0.830, 0.035),
    (-0.870, 0.720, -0.806, 0.720, 0.040),
    (-0.877, 0.610, -0.805, 0.610, 0.042),
    (-0.869, 0.510, -0.817, 0.510, 0.030),
    (-0.856, 0.450, -0.830, 0.450, 0.015),
    (-0.847, 0.420, -0.839, 0.420, 0.004),
)
# crest x, z, tips x, z, half-width
_MANE = np.array(
    [
        (0.290, 1.278, 0.284, 1.294, 0.012),
        (0.405, 1.300, 0.392, 1.340, 0.024),
        (0.540, 1.350, 0.503, 1.448, 0.030),
        (0.700, 1.422, 0.664, 1.542, 0.031),
        (0.840, 1.468, 0.822, 1.590, 0.030),
        (0.930, 1.478, 0.945, 1.594, 0.028),
        (0.980, 1.470, 1.035, 1.562, 0.026),
        (1.008, 1.450, 1.078, 1.508, 0.022),
        (1.026, 1.428, 1.060, 1.452, 0.014),
    ]
)
# a line of (x, z), radius, height, least y
_RELIEF = (
    (((0.38, 1.19), (0.48, 1.06), (0.57, 0.94)), 0.045, 0.008, 0.08),  # shoulder blade
    (((0.47, 1.22), (0.57, 1.10), (0.645, 0.98)), 0.035, -0.008, 0.05),  # in front of it
    (((0.36, 0.93), (0.40, 0.85)), 0.070, 0.012, 0.15),  # triceps
    (((0.25, 0.98), (0.265, 0.85), (0.29, 0.74)), 0.040, -0.010, 0.15),  # girth
    (((0.37, 0.765), (0.46, 0.765), (0.52, 0.80)), 0.028, -0.007, 0.17),  # above the forearm
    (((0.47, 0.70), (0.455, 0.60)), 0.040, 0.007, 0.15),  # forearm
    (((0.69, 1.00), (0.77, 1.11), (0.83, 1.19)), 0.028, -0.008, 0.03),  # jugular groove
    (((0.62, 1.10), (0.76, 1.24), (0.86, 1.36)), 0.050, 0.006, 0.04),  # neck muscle
    (((-0.345, 1.195), (-0.335, 1.18)), 0.050, 0.014, 0.12),  # point of the hip
    (((-0.235, 1.13), (-0.27, 1.02), (-0.28, 0.90)), 0.050, -0.014, 0.15),  # flank
    (((-0.37, 0.95), (-0.35, 0.84)), 0.055, 0.010, 0.20),  # stifle
    (((-0.64, 1.12), (-0.655, 0.98), (-0.615, 0.82)), 0.028, -0.006, 0.18),  # between the hamstrings
    (((-0.53, 0.72), (-0.57, 0.64)), 0.045, 0.007, 0.16),  # gaskin
    (((-0.645, 0.61), (-0.675, 0.53)), 0.020, -0.008, 0.0),  # hollow of the hock
    (((0.405, 0.047), (0.50, 0.066)), 0.010, 0.002, 0.0),  # coronets
    (((-0.668, 0.045), (-0.575, 0.066)), 0.010, 0.002, 0.0),
    (((0.413, 0.30), (0.412, 0.19)), 0.010, -0.002, 0.0),  # tendons
    (((-0.678, 0.35), (-0.670, 0.20)), 0.010, -0.002, 0.0),
)


def trunk() -> np.ndarray:
    """Rings from the buttocks to the breast."""
    return loft([(x, top, x, bottom, 0, width, taper) for x, top, bottom, width, taper in _TRUNK], 2.1)


def neck() -> np.ndarray:
    """Rings from the withers to the poll."""
    return loft([(*row[:4], 0, *row[4:]) for row in _NECK])


def leg(front: bool) -> np.ndarray:
    """Rings of a left leg, from the top of the shoulder or croup down through the ground."""
    return loft([(back, z, ahead, z, *rest) for z, back, ahead, *rest in (_FORELEG if front else _HIND_LEG)], 2.1)


def tail() -> np.ndarray:
    """Rings from the croup to the end of the tuft."""
    rings = loft([(*row[:4], 0, row[4], 0) for row in _TAIL])
    axis = rings.mean(axis=1, keepdims=True)
    angle = np.linspace(0, 2 * np.pi, rings.shape[1], endpoint=False)
    locks = 0.16 * np.cos(4 * angle) * np.cos(9 * axis[..., 2]) * smoothstep(0.85, 0.65, axis[..., 2])
    return rings + locks[..., None] * (rings - axis)


def tail_line() -> np.ndarray:
    """(N, 3) points down the middle of the tail."""
    return tail().mean(axis=1)


def mane_lines() -> tuple[np.ndarray, np.ndarray]:
    """Finely spaced (N, 2) side-view points along the crest, and the tips of the hair that grows at each."""
    rings = loft([(*row[:4], 0, 0, 0) for row in _MANE])
    return rings[:, rings.shape[1] // 2, ::2], rings[:, 0, ::2]


def mane() -> np.ndarray:
    """Rings from the withers to the forelock."""
    roots = _MANE[:, :2] - 0.35 * (_MANE[:, 2:4] - _MANE[:, :2])
    return loft([(*root, *row[2:4], 0, 0.97 * row[4], -0.2) for root, row in zip(roots, _MANE, strict=True)], 2.6)


def sculpt() -> Clay:
    """The whole animal."""
    clay = Clay(trunk())
    clay.add(neck(), 0.04)
    clay.add(leg(front=True), 0.045)
    clay.add(leg(front=False), 0.045)
    clay.add(ellipsoid((0.562, 0.060, 0.835), (0.072, 0.064, 0.105)), 0.03)  # breast
    for line, radius, height, beyond in _RELIEF:
        clay.emboss(line, radius, height, beyond)
    head.sculpt_head(clay)
    clay.add(mane(), 0.012)
    head.sculpt_ear(clay)
    clay.add(tail(), 0.02)
    clay.finish()
    return clay


def ruffled(points: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """(N, 3) `points` with the mane's hair, which grows from `roots`, at uneven lengths."""
    place = points[:, 0]
    unevenness = 0.025 * np.sin(170 * place) + 0.018 * np.sin(103 * place + 1) + 0.018 * np.sin(37 * place)
    return points + unevenness[:, None] * (points - roots)


def edge_length(points: np.ndarray) -> np.ndarray:
    """(N,) how long the mesh's edges should be near (N, 3) `points`: shortest where the outline turns fastest."""
    mouth = head.from_head([head.MOUTH_CORNER, (0.54, 0.045, 0.11), head.LIPS])
    # a line, the radius round it, the length within that radius
    details = (
        (head.from_head([(0.10, 0, 0.12), (0.50, 0, 0.08)]), 0.11, 0.025),
        (head.from_head([head.EYE, np.add(head.EYE, 0.001)]), 0.025, 0.011),
        (head.from_head([head.NOSTRIL, np.add(head.NOSTRIL, 0.001)]), 0.025, 0.010),
        (mouth, 0.01, 0.012),
        (head.from_ear([(0, 0, 0.07), (0, 0, 0.17)]), 0.055, 0.0135),
        ([(-0.843, 0, 0.44), (-0.843, 0, 0.42)], 0.01, 0.014),
        ([(0.85, 0, 1.14), (0.92, 0, 1.08)], 0.02, 0.022),
        (np.insert(_MANE[:, 2:4], 1, 0, axis=1), 0.012, 0.020),
        ([(0.43, 0.12, 0.45), (0.44, 0.12, 0.0)], 0.06, 0.025),
        ([(-0.66, 0.12, 0.54), (-0.66, 0.12, 0.15), (-0.61, 0.12, 0.0)], 0.06, 0.026),
        ([(0.43, 0.12, 0.12), (0.47, 0.12, 0.0)], 0.06, 0.022),
        ([(-0.65, 0.12, 0.13), (-0.60, 0.12, 0.0)], 0.06, 0.022),
        ([(0.44, 0.13, 0.68), (0.43, 0.12, 0.45)], 0.07, 0.034),
        ([(-0.56, 0.15, 0.70), (-0.64, 0.13, 0.54)], 0.08, 0.034),
        ([(-0.76, 0, 1.15), (-0.83, 0, 0.98), (-0.84, 0, 0.44)], 0.04, 0.023),
    )
    lengths = [length + 0.3 * np.maximum(distance_to(points, line) - radius, 0) for line, radius, length in details]
    return np.minimum(np.min(lengths, axis=0), 0.042)

"""From a sketch to one individual's stripes over the whole figure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from generator.coats.canvas import mix, smoothstep
from generator.coats.figure import DOWN_FACE, Figure
from generator.coats.noise import Noise
from generator.coats.strokes import Stroke
from generator.coats.waves import Waves, solve_waves
from grevy.geometry.mesh import normalised


class Stripes(NamedTuple):
    """The waves, whose crests are black, with their (V,) period in metres and (V,) black share."""

    waves: Waves
    period: np.ndarray
    black: np.ndarray


def grow_stripes(body: Figure, sketch: Sequence[Stroke], face_period: float, rng: np.random.Generator) -> Stripes:
    """Vary the `sketch` and grow stripes along it. Both sides start alike, and differ by what chance adds to each."""
    mirror, (x, y, z) = body.model.mirror, body.points.T
    shared, own = Noise(rng), Noise(rng)
    folded = np.column_stack([x, np.abs(y), z])

    # The saddle and the whorl wander most; the head and the legs keep their places.
    freedom = smoothstep(0.55, 0.9, z) * smoothstep(0.9, 0.6, x) * (0.018 + 0.022 * smoothstep(0.35, 0.1, x))
    shift = freedom * (shared(folded, 0.55) + 0.35 * own(body.points, 0.4))
    course, period, black = _read_sketch(sketch, x + shift[0], z + 0.5 * shift[2])
    across = np.column_stack([-course.imag, 0 * x, course.real])
    along = np.column_stack([course.real, 0 * x, course.imag])

    # A direction on the skin is a complex number, squared so that it is the same as its opposite.
    first = normalised(np.cross(body.normals, [0.8, 0.01, 0.6]))
    axes = first + 1j * np.cross(body.normals, first)

    def squared(vectors: np.ndarray) -> np.ndarray:
        return (vectors * axes).sum(1) ** 2

    field = squared(across) - squared(along)
    face, lengthwise, spread = _forehead(body)
    field, period = mix(field, squared(lengthwise), face), mix(period, face_period * spread, face)
    tail = smoothstep(0.2, 0.8, body.tail)
    field, period = mix(field, squared(np.array([0.3, 0, 1])), tail), mix(period, 0.028, tail)
    black = mix(black, 0.4, tail)

    calm = 1 - 0.8 * np.maximum(face, smoothstep(0.4, 0.7, body["mane"]))
    rough = smoothstep(0.8, 0.55, z) * body.legs
    coarse, fine = shared(folded, 0.17) + 0.5 * own(body.points, 0.13), own(body.points, 0.045)
    turn = calm * (0.06 * coarse[0] + (0.03 + 0.13 * rough) * fine[0])
    period = period * rng.uniform(0.9, 1.12) * np.exp(calm * (0.07 * coarse[1] + 0.1 * rough * fine[1]))
    direction = (np.exp(1j * (np.angle(field) / 2 + turn))[:, None] * axes.conj()).real
    opposed = (direction * direction[mirror] * [1, -1, 1]).sum(1) < 0
    direction[opposed & (y < 0)] *= -1

    start = rng.uniform(-np.pi, np.pi, len(x))[np.minimum(mirror, np.arange(len(x)))]
    pin = face * (mirror == np.arange(len(x)))
    vectors = direction * (2 * np.pi / period)[:, None]
    waves = solve_waves(body.points, body.model.faces, vectors, start, mix(1.6, 0.5, rough), pin)
    return Stripes(waves, period.astype(np.float32), (black + 0.02 * coarse[2]).astype(np.float32))


def _forehead(body: Figure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fine stripes down the face, which fan out from the forelock and close in again on the nose.

    Gives their (V,) mask, the (V, 3) direction across them and their (V,) relative spacing.
    """

    def width(down: np.ndarray) -> np.ndarray:
        return 0.55 + 0.65 * np.exp(-(((down - 0.11) / np.where(down < 0.11, 0.09, 0.17)) ** 2))

    down = body.down_face
    flare = np.log(width(down + 0.01) / width(down - 0.01)) / 0.02
    across = normalised(np.array([0, 1, 0]) - (body.points[:, 1] * flare)[:, None] * DOWN_FACE)
    mask = body.head * smoothstep(0.05, 0.025, body.into_face) * (1 - body["ear"]) * (1 - body["mane"])
    return mask, across, width(down)


def _read_sketch(sketch: Sequence[Stroke], x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stripes' course (a complex unit), period and black share at (V,) places, weighted to the nearest strokes."""
    places = np.column_stack([x, z]).astype(np.float32)
    sums = np.zeros((len(x), 5))
    for stroke in sketch:
        path = np.array(stroke.path) @ [0.01, 0.01j]
        for _ in range(2):  # Chaikin's corner cutting
            path = np.r_[path[0], (path[:-1, None] + np.diff(path)[:, None] * [0.25, 0.75]).ravel(), path[-1]]
        steps, middles = np.diff(path), (path[1:] + path[:-1]) / 2
        lengths = np.abs(steps)
        at = (lengths.cumsum() - lengths / 2) / lengths.sum()
        period, black = (np.interp(at, np.linspace(0, 1, len(v)), v) for v in (stroke.period, stroke.black))
        course = (steps / lengths) ** 2
        values = np.column_stack([course.real, course.imag, np.log(period / 1000), black, np.ones(len(at))])
        dx, dz = places[:, 0] - middles.real[:, None].astype("f4"), places[:, 1] - middles.imag[:, None].astype("f4")
        squares = dx * dx + dz * dz + (0.025**2 + (0.4 * lengths[:, None]) ** 2).astype("f4")
        sums += (1 / (squares * squares * squares)).T @ (values * lengths[:, None]).astype("f4")
    real, imaginary, log_period, black = (sums[:, :4] / sums[:, 4:]).T
    return np.exp(0.5j * np.arctan2(imaginary, real)), np.exp(log_period), black

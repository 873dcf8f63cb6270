"""From a sketch to one individual's stripes over the whole figure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from generator.coats.canvas import mix
from generator.coats.figure import DOWN_FACE, Figure
from generator.coats.noise import Noise
from generator.coats.strokes import Stroke
from generator.coats.waves import Waves, solve_waves
from grevy.curves import smoothstep
from grevy.geometry.mesh import normalised


class Stripes(NamedTuple):
    """The waves, whose crests are black, with their (V,) period in metres and (V,) black share."""

    waves: Waves
    period: np.ndarray
    black: np.ndarray


def grow_stripes(body: Figure, sketch: Sequence[Stroke], face_period: float, rng: np.random.Generator) -> Stripes:
    """Vary the `sketch` and grow stripes along it. Both sides start alike, and differ by what chance adds to each."""
    points, mirror = body.points, body.model.mirror
    x, y, z = points.T
    shared, own = Noise(rng), Noise(rng)
    folded = np.column_stack([x, np.abs(y), z])

    # The saddle and the whorl wander most; the head and the legs keep their places.
    loins = smoothstep(0.35, 0.1, x) * smoothstep(-0.8, -0.3, x)
    freedom = smoothstep(0.55, 0.9, z) * smoothstep(0.9, 0.6, x) * (0.02 + 0.035 * loins)
    shift = freedom * (shared(folded, 0.55) + 0.35 * own(points, 0.4))
    course, period, black = _read_sketch(sketch, x + shift[0], z + 0.5 * shift[2])
    face, over_face, spread = _forehead(body)
    tail = smoothstep(0.2, 0.8, body.tail)
    period = mix(mix(period, face_period * spread, face), 0.028, tail)
    black = mix(mix(black, 0.58, face), 0.45, tail)

    calm = 1 - np.maximum(0.4 * face, 0.8 * smoothstep(0.4, 0.7, body["mane"]))
    rough = smoothstep(0.8, 0.55, z) * body.legs
    coarse, fine = shared(folded, 0.17) + 0.5 * own(points, 0.13), own(points, 0.045)
    # Broad stripes have room to stray further from the sketch than narrow ones.
    breadth = np.clip(period, 0.04, 0.12)
    stray = rng.uniform(0.6, 1.4) * breadth
    turn = calm * (0.6 * stray * coarse[0] + (0.008 + 0.2 * rough + 0.1 * body.head) * fine[0])
    stretch = stray * coarse[1] + 0.05 * shared(folded, 0.6)[1] + (0.14 * rough + 0.1 * face) * fine[1]
    period *= rng.uniform(0.86, 1.08) * np.exp(calm * stretch)
    # Neighbouring stripes differ in weight, and each keeps its own over much of its length.
    black += 0.012 * coarse[2] + 0.018 * own(points, (0.06, 0.3, 0.4))[2]
    black += 0.06 * np.maximum(rough, 0.6 * body.head) * own(points, (0.04, 0.04, 0.02))[2]

    across = _lay_on_skin(body, course, [_breast(body), (face, over_face), (tail, np.array([0.3, 0, 1]))], turn)
    across[(y < 0) & ((across * across[mirror] * [1, -1, 1]).sum(1) < 0)] *= -1
    numbers = np.arange(len(points))
    start = rng.uniform(-np.pi, np.pi, len(points))[np.minimum(mirror, numbers)]
    vectors, order = across * (2 * np.pi / period)[:, None], mix(0.1 / breadth, 0.35, rough)
    waves = solve_waves(points, body.model.faces, vectors, start, order, pin=face * (mirror == numbers))
    return Stripes(waves, period.astype(np.float32), black.astype(np.float32))


def _lay_on_skin(
    body: Figure, course: np.ndarray, patches: Sequence[tuple[np.ndarray, np.ndarray]], turn: np.ndarray
) -> np.ndarray:
    """(V, 3) unit tangents across the stripes, from their (V,) `course` in side view, turned by (V,) `turn` radians.

    Where the side view cannot show the stripes, `patches` give a (V,) mask and the direction across them.
    """
    first = normalised(np.cross(body.normals, [0.8, 0.01, 0.6]))
    axes = first + 1j * np.cross(body.normals, first)

    def squared(vectors: np.ndarray) -> np.ndarray:
        """A direction on the skin as a complex number, squared so that it equals its opposite."""
        return (vectors * axes).sum(1) ** 2

    # On the outline, either the course or its perpendicular may leave the skin. The other then decides.
    x, y, z = course.real, np.zeros(len(course)), course.imag
    field = squared(np.column_stack([-z, y, x])) - squared(np.column_stack([x, y, z]))
    for mask, across in patches:
        field = mix(field, squared(across), mask)
    return (np.exp(1j * (np.angle(field) / 2 + turn))[:, None] * axes.conj()).real


def _breast(body: Figure) -> tuple[np.ndarray, np.ndarray]:
    """The (V,) mask of the V in which the neck's stripes meet on the breast, and the (V, 3) direction across them."""
    x, y, z = body.points.T
    mask = smoothstep(0.55, 0.62, x) * smoothstep(1.1, 0.95, z) * smoothstep(0.16, 0.06, np.abs(y))
    return mask * (1 - body.head) * (1 - body.legs), np.outer(np.tanh(y / 0.015), [0, -0.7, 0]) + np.array(
        [0.3, 0, 0.65]
    )


def _forehead(body: Figure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fine stripes down the face, which fan out from the forelock and close in again on the nose.

    Gives their (V,) mask, the (V, 3) direction across them and their (V,) relative spacing.
    """

    def width(down: np.ndarray) -> np.ndarray:
        return 0.4 + 0.8 * np.exp(-(((down - 0.11) / np.where(down < 0.11, 0.075, 0.19)) ** 2))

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

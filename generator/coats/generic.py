"""Coats for any model, from its geometry alone: countershaded, and then perhaps spotted, striped or patched."""

from collections.abc import Callable

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.layout import Layout, layout
from generator.coats.noise import Noise
from generator.coats.pelt import BLACK, WHITE, piebald, with_pelt
from grevy.curves import smoothstep
from grevy.model.animal import AnimalModel

PIGMENTS = (
    rgb(0.42, 0.26, 0.11),
    rgb(0.27, 0.115, 0.045),
    rgb(0.15, 0.075, 0.035),
    rgb(0.20, 0.16, 0.115),
    rgb(0.24, 0.24, 0.25),
    rgb(0.55, 0.44, 0.28),
    rgb(0.045, 0.038, 0.035),
)
"""Tawny, rufous, brown, agouti, grey, cream and soot."""

Pattern = Callable[[Layout, np.random.Generator], Callable[[Texels], np.ndarray]]
"""Draws markings, and returns their (N,) cover."""


def coat(model: AnimalModel, rng: np.random.Generator, pattern: str | None = None) -> Painter:
    """With one of the `PATTERNS`, or with any."""
    body, noise = layout(model), Noise(rng)
    pattern = pattern or list(PATTERNS)[rng.choice(len(PATTERNS), p=[0.4, 0.22, 0.18, 0.2])]
    one, other = rng.choice(len(PIGMENTS) - (pattern in ("spotted", "striped")), 2)
    main = mix(PIGMENTS[one], PIGMENTS[other], rng.uniform(0, 0.4)) * np.float32(rng.lognormal(0, 0.15))
    pale, dark = mix(main, WHITE, rng.uniform(0.35, 1)), mix(BLACK, main, rng.uniform(0.02, 0.25))
    ink = WHITE if rng.random() < {"patched": 0.7, "spotted": 0.25}.get(pattern, 0.1) else dark
    cover, level, softness = PATTERNS[pattern](body, rng), rng.uniform(-0.65, -0.15), rng.uniform(0.08, 0.5)
    zones = np.column_stack([body.up, body.legs, body.shin, body.head, body.tail, body.out])
    socks, face, tip = (rng.uniform(0.15, 0.6) * (rng.random() < share) for share in (0.5, 0.55, 0.5))
    sock_colour, face_colour, tip_colour = (dark if rng.random() < 0.65 else pale for _ in range(3))

    def painter(texels: Texels) -> np.ndarray:
        points, (up, legs, shin, head, tail, out) = texels(body.points), np.ascontiguousarray(texels(zones).T)
        ragged = 0.05 * noise(points, 0.04)[0] + 0.035 * noise(points, (0.012, 0.004, 0.004))[1]
        belly = smoothstep(level + softness, level - softness, up + ragged)
        colour = mix(mix(main, pale, belly), ink, cover(texels) * (1 - 0.6 * belly * (pattern != "patched")))
        for where, along, reach, tint in (
            (legs, shin, socks, sock_colour),
            (head, 1 - out, 0.7 * face, face_colour),
            (tail, 1 - out, 0.7 * tip, tip_colour),
        ):
            if reach:
                colour = mix(colour, tint, where * smoothstep(reach + 0.06, reach - 0.06, along + 0.4 * ragged))
        for eye in body.eyes:
            colour = mix(colour, BLACK, smoothstep(0.011, 0.008, np.linalg.norm(points - eye, axis=1)))
        return colour

    return with_pelt(body, painter, rng)


def _plain(body: Layout, rng: np.random.Generator) -> Callable[[Texels], np.ndarray]:
    """At most a line down the back."""
    width = np.float32(rng.uniform(0.004, 0.02) * (rng.random() < 0.35))
    beside = np.abs(body.points[:, 1]) + 0.1 * smoothstep(0.6, 0.2, body.up) + 0.1 * body.head * body.out
    return lambda texels: 0.8 * smoothstep(width + 0.003, width - 0.003, texels(beside) + 0.003)


def _spots(body: Layout, rng: np.random.Generator) -> Callable[[Texels], np.ndarray]:
    """Dots, rosettes, or plates with pale seams. They are smaller on the head and the legs."""
    noise, size, radius, style = Noise(rng), rng.uniform(0.022, 0.05), rng.uniform(0.36, 0.5), rng.random()
    small = np.maximum(body.head * smoothstep(0.3, 0.6, body.out), body.legs * smoothstep(0.8, 0.5, body.shin))

    def spots(points: np.ndarray, size: float) -> np.ndarray:
        first, second = noise.cells(points + 0.07 * size * noise(points, 0.5 * size).T, size)
        if style < 0.2:
            return 0.85 * smoothstep(0.08, 0.16, second - first)
        hollow = 0.75 * smoothstep(0.7 * radius, 0.55 * radius, first) * (style > 0.7)
        return smoothstep(radius + 0.04, radius - 0.04, first) - hollow

    def cover(texels: Texels) -> np.ndarray:
        points, large = texels(body.points), size * (1.7 if style < 0.2 else 1)
        return mix(spots(points, large), spots(points, 0.55 * large), smoothstep(0.4, 0.6, texels(small)))

    return cover


def _stripes(body: Layout, rng: np.random.Generator) -> Callable[[Texels], np.ndarray]:
    """Bars across the body, and rings round the legs and the tail."""
    noise, period, duty, wander = Noise(rng), rng.uniform(0.025, 0.06), rng.uniform(-0.1, 0.6), rng.uniform(0.1, 0.3)
    x, _, z = body.points.T
    rings = (body.tail * body.out * np.ptp(body.points[body.tail >= body.tail.max() / 2], axis=0).max(), 1.4 * z)
    fields = np.column_stack([x - rng.uniform(-0.2, 0.2) * z, *rings, body.tail, body.legs * (body.shin < 0.75)])

    def cover(texels: Texels) -> np.ndarray:
        points, (*ways, tail, legs) = texels(body.points), np.ascontiguousarray(texels(fields).T)
        drift, gaps, _ = noise(points, (1.2 * period, 2.5 * period, 2.5 * period))
        trunk, on_tail, on_legs = (np.sin(np.float32(2 * np.pi) * (way / period + wander * drift)) for way in ways)
        wave = mix(mix(trunk, on_tail, smoothstep(0.7, 0.95, tail)), on_legs, smoothstep(0.2, 0.8, legs))
        return smoothstep(duty - 0.2, duty + 0.2, wave + wander * gaps)

    return cover


PATTERNS: dict[str, Pattern] = {"countershaded": _plain, "spotted": _spots, "striped": _stripes, "patched": piebald}

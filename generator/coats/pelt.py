"""What makes flat colour look like an animal: a darker back, mottling, the grain of fur, and dust."""

from collections.abc import Callable

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.features import SOILS
from generator.coats.layout import Layout
from generator.coats.noise import Noise
from grevy.curves import smoothstep

WHITE, BLACK = rgb(0.72, 0.69, 0.63), rgb(0.014, 0.013, 0.012)


def with_pelt(body: Layout, pattern: Painter, rng: np.random.Generator, strength: float = 1) -> Painter:
    """Finish `pattern`. `strength` scales the grain, for a pattern that has some already."""
    noise, soil, dirt = Noise(rng), SOILS[rng.integers(len(SOILS))], rng.beta(1.2, 3)
    saddle, grizzle = rng.uniform(0, 0.6), rng.uniform(0.15, 0.6) * (rng.random() < 0.4) * strength
    mottling, grain, hair = rng.uniform(0.04, 0.13), rng.uniform(0.06, 0.14) * strength, rng.uniform(0.008, 0.02)
    back = smoothstep(rng.uniform(-0.3, 0.4), 1, body.up) * (1 - 0.7 * body.head * body.out)
    fields = np.column_stack([back, body.legs, smoothstep(0.12, 0, body.points[:, 2]), body.head * body.out])

    def painter(texels: Texels) -> np.ndarray:
        points, (back, legs, low, face) = texels(body.points), np.ascontiguousarray(texels(fields).T)
        broad, patchy = noise(points, 0.16), noise(points, (0.06, 0.03, 0.03))
        # Hair lies along the body, and sinks on the flanks. On the legs it runs straight down.
        combed = points + np.outer(0.5 * points[:, 0] + 0.004 * patchy[2], np.array([0, 0, -1], np.float32))
        tufts, hairs = (
            mix(noise(combed, (length, width, width)), noise(points, (width, width, length)), legs)
            for length, width in ((2 * hair, 0.007), (hair, 0.0022))
        )
        fur = (0.6 * tufts[0] + hairs[0]) * (1 - 0.6 * face)
        colour = pattern(texels)
        tipped = grizzle * back * smoothstep(-0.6, 1.6, hairs[1] + 0.5 * tufts[1] + 0.4 * broad[1])
        colour = mix(colour, 0.12 + 0.6 * colour.mean(axis=0), tipped)
        colour = colour * np.exp(mottling * (broad[0] + 0.7 * patchy[0]) + grain * fur - saddle * back)
        colour[::2] *= np.exp(np.array([[0.04], [-0.06]], np.float32) * (broad[2] + 0.5 * patchy[1]))
        dust = np.clip(dirt * (0.08 + 0.7 * low + 0.1 * broad[1]) * (1 + 0.3 * tufts[2]), 0, 0.6)
        return mix(colour, soil * np.minimum(0.25 + 2.2 * colour[1], 1), dust)

    return painter


def piebald(body: Layout, rng: np.random.Generator) -> Callable[[Texels], np.ndarray]:
    """Draw large, ragged patches, which are more common low down, and return their (N,) cover."""
    noise, size, level = Noise(rng), rng.uniform(0.1, 0.22), rng.uniform(0.3, 1.1)

    def cover(texels: Texels) -> np.ndarray:
        points = texels(body.points)
        field = noise(points, size)[0] + 0.3 * noise(points, size / 3.3)[1] + 0.1 * noise(points, 0.006)[2]
        return smoothstep(level - 0.08, level + 0.08, field - 0.4 * texels(body.up))

    return cover

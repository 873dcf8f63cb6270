"""What every equid's coat has on top of its pattern: fur grain, dust, hooves, eyes, nostrils and a mouth."""

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.figure import Figure
from generator.coats.noise import Noise
from grevy.curves import smoothstep

SOILS = (rgb(0.36, 0.27, 0.17), rgb(0.30, 0.26, 0.21), rgb(0.36, 0.19, 0.09), rgb(0.17, 0.125, 0.08))
"""Sand, grey dust, red earth and mud."""
DARKEST = rgb(0.012, 0.011, 0.011)


def with_features(body: Figure, pattern: Painter, rng: np.random.Generator, dirt: float, fur: float = 1) -> Painter:
    """Finish `pattern`. `dirt` runs from 0, clean, to 1, fresh from a dust bath; `fur` scales the grain."""
    noise = Noise(rng)
    soil = SOILS[rng.choice(len(SOILS), p=[0.45, 0.25, 0.15, 0.15])]
    horn = mix(rgb(0.035, 0.032, 0.03), 0.35 * (soil + soil.mean()), rng.uniform(0.1, 0.7))
    z = body.points[:, 2]
    broad, patchy = noise(body.points, 0.3), noise(body.points, 0.08)
    rolled = smoothstep(-1, 2, broad[0] + 0.5 * patchy[0] + 0.6 * body.normals[:, 2])
    splashed = (
        smoothstep(rng.uniform(0.25, 0.6), 0, z + 0.04 * patchy[1])
        + 0.5 * np.exp(-(((z - 0.43) / 0.06) ** 2)) * body.legs
    )
    dust = dirt * (0.05 + 0.55 * rolled + 0.35 * smoothstep(0.12, 0, body.above_belly)) + (0.15 + 0.5 * dirt) * splashed
    tone = 0.98 + 0.035 * broad[1] + 0.03 * patchy[2] + 0.15 * dirt * np.minimum(body.relief, 0)
    long_hair = smoothstep(0.4, 0.8, np.maximum(body["mane"], body.tail))
    fields = np.column_stack([dust, tone, long_hair, body["hoof"], body.head])

    def painter(texels: Texels) -> np.ndarray:
        points = texels(body.points)
        dust, tone, long_hair, hoof, head = np.ascontiguousarray(texels(fields).T)
        grain, mottle = noise(points, (0.005, 0.005, 0.009))[0], noise(points, 0.02)
        colour = mix(pattern(texels), horn * (1 + 0.15 * mottle[2]), smoothstep(0.44, 0.56, hoof))
        cover = np.clip(dust * (1 + 0.2 * mottle[0] + 0.15 * grain), 0, 0.8)
        # Dust stains pale hair more than it lightens dark hair.
        colour = mix(colour, soil * np.minimum(0.25 + 2.2 * colour[1], 1), cover)
        colour *= tone + fur * (0.035 * grain + 0.02 * mottle[1])
        if (on := long_hair > 0).any():
            colour[:, on] *= np.exp(0.16 * long_hair[on] * (noise(texels[on](body.hair), 0.005)[1] - 0.5))
        if (on := head > 0.5).any():
            colour[:, on] = _face(body, points[on], colour[:, on])
        return colour

    return painter


def _from_eye(body: Figure, points: np.ndarray) -> np.ndarray:
    """(N,) distance of (N, 3) `points` from the nearer eye, in an almond-shaped measure that is 1 at its lids."""
    x, y, z = _from_mark(body, "leftEye", points)
    along, up = 0.9 * x - 0.43 * z, 0.43 * x + 0.9 * z
    return np.sqrt((along / 0.024) ** 2 + (up / 0.015) ** 2 * (1 + (along / 0.03) ** 2) + (y / 0.04) ** 2)


def _face(body: Figure, points: np.ndarray, colour: np.ndarray) -> np.ndarray:
    eye = _from_eye(body, points)
    colour = mix(
        colour,
        mix(rgb(0.02, 0.018, 0.017), rgb(0.06, 0.052, 0.048), smoothstep(1.3, 1, eye)),
        smoothstep(1.5, 1.15, eye),
    )
    colour = mix(colour, mix(DARKEST, rgb(0.022, 0.012, 0.007), smoothstep(0.3, 0.6, eye)), smoothstep(0.95, 0.8, eye))

    x, y, z = _from_mark(body, "nostrilLeft", points)
    nostril = np.sqrt(((0.87 * x + 0.5 * z) / 0.014) ** 2 + (y / 0.02) ** 2 + ((0.87 * z - 0.5 * x) / 0.023) ** 2)
    colour = mix(colour, DARKEST, smoothstep(1.2, 0.7, nostril))

    lips = ((body.marks["upperLip"] + body.marks["lowerLip"]) / 2 - body.marks["mouthLeft"])[::2]
    side = points[:, ::2] - body.marks["mouthLeft"][::2]
    off_line = side - np.clip(side @ lips / (lips @ lips), 0, 1.5)[:, None] * lips
    return mix(colour, DARKEST, 0.7 * smoothstep(0.005, 0.001, np.linalg.norm(off_line, axis=1)))


def _from_mark(body: Figure, name: str, points: np.ndarray) -> np.ndarray:
    """(3, N) steps to `points` from a left landmark, or their mirror images from its right twin."""
    return np.stack([points[:, 0], np.abs(points[:, 1]), points[:, 2]]) - body.marks[name][:, None]

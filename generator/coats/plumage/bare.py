"""The bare parts: bill, legs and eyes."""

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.noise import Noise
from generator.coats.plumage.topography import Topography
from grevy.curves import smoothstep

PUPIL, DARK_IRIS, GLINT = rgb(0.006, 0.006, 0.007), rgb(0.022, 0.011, 0.007), rgb(0.7, 0.74, 0.8)
MOUTHS = rgb(0.4, 0.11, 0.09), rgb(0.5, 0.24, 0.05)
_SHALLOW = np.array([1, 0.4, 1], np.float32)
"""Depth counts for little round the eye, whose landmark may lie above a socket."""
_FIELDS = ("bill", "lower_bill", "bill_along", "mouth", "bare_leg", "claw", "around")


def with_bare_parts(
    bird: Topography, feathers: Painter, colours: dict[str, np.ndarray], rng: np.random.Generator, scale: float
) -> Painter:
    """Finish `feathers`. `colours` has "bill" and "legs", and any others of `accounts.BARE`."""
    noise, fields = Noise(rng), np.column_stack([bird[name] for name in _FIELDS])
    inside, tip, feathered = mix(*MOUTHS, rng.random()), rng.uniform(0.68, 0.88), rng.uniform(0.06, 0.14)
    radius, pupil, scutes = scale * rng.uniform(0.1, 0.13), rng.uniform(0.45, 0.6), rng.uniform(7, 11)
    glint = np.array([rng.uniform(-0.3, 0.4), rng.uniform(0.3, 0.5), rng.uniform(0.3, 1)], np.float32)
    near_eye = np.linalg.norm((bird.points - bird.eye) * _SHALLOW, axis=1) < 0.45

    def painter(texels: Texels) -> np.ndarray:
        colour = feathers(texels)
        bill, lower, along, mouth, leg, claw, around = np.ascontiguousarray(texels(fields).T)
        if (on := bill > 0).any():
            grain = noise(texels[on](bird.points), (0.3, 0.05, 0.05))
            horn = _bill(colours, along[on] + 0.012 * grain[0], lower[on], texels[on](bird.normals), tip)
            horn = horn * np.exp(0.06 * grain[1] - 1.2 * smoothstep(0.05, 0.45, mouth[on]))
            horn = mix(horn, inside, smoothstep(0.6, 0.9, mouth[on]))
            # Feathers reach forward on the side of each mandible, and the gape reaches back between them.
            past = 0.2 * (bill[on] - 0.5) + (along[on] - 0.1).clip(0) + 0.008 * grain[2]
            past += 0.05 - feathered * np.abs(np.sin(2 * np.pi * around[on]))
            colour[:, on] = mix(colour[:, on], horn, smoothstep(-0.02, 0.02, past))
        if (on := leg > 0.3).any():
            points = texels[on](bird.points)
            grain = noise(points, 0.09)
            skin = _leg(colours["legs"], scutes * points, texels[on](bird.normals), claw[on]) * np.exp(0.1 * grain[0])
            colour[:, on] = mix(colour[:, on], skin, smoothstep(0.42, 0.58, leg[on] + 0.04 * grain[1]))
        if (on := near_eye[texels.corners].any(axis=1)).any():
            steps, blur = (texels[on](bird.points) - bird.eye) / radius, texels.width[on] / (bird.unit * radius)
            steps *= 1 + 0.05 * noise(steps, 0.3)[:1].T * smoothstep(1, 1.3, np.linalg.norm(steps, axis=1))[:, None]
            colour[:, on] = _eye(colour[:, on], colours, steps, 0.6 * blur + 0.02, pupil, glint)
        return colour

    return painter


def _bill(
    colours: dict[str, np.ndarray], along: np.ndarray, lower: np.ndarray, normals: np.ndarray, tip: float
) -> np.ndarray:
    """Horn is darker on the ridge and towards the tip, and has a sheen."""
    upper = colours["bill"]
    colour = mix(upper, colours.get("lower", 1.1 * upper), lower * smoothstep(1, 0.6, along))
    colour = colour * np.exp(0.15 - 0.35 * along**2 - 0.25 * smoothstep(0.6, 1, normals[:, 2]))
    for name, cover in (
        ("cere", smoothstep(0.36, 0.3, along) * (1 - lower)),
        ("bill_tip", smoothstep(tip - 0.08, tip + 0.08, along)),
        ("bill_band", smoothstep(0.09, 0.06, np.abs(along - 0.72))),
        ("gonys", smoothstep(0.11, 0.07, np.abs(along - 0.72)) * lower),
    ):
        if name in colours:
            colour = mix(colour, colours[name], cover)
    nostril = smoothstep(1.2, 0.7, np.hypot((along - 0.22) / 0.07, (normals[:, 2] - 0.55) / 0.17)) * (1 - lower)
    return (colour + 0.045 * smoothstep(0.3, 0, np.abs(normals[:, 2] - 0.6))) * (1 - 0.8 * nostril)


def _leg(colour: np.ndarray, points: np.ndarray, normals: np.ndarray, claw: np.ndarray) -> np.ndarray:
    """Scutes run across the front of the shank and the top of the toes. `points` are in scutes."""
    on_toes = smoothstep(2.2, 1.4, points[:, 2])
    seams = mix(smoothstep(0.3, 0, points[:, 2] % 1), smoothstep(0.3, 0, points[:, 0] % 1), on_toes)
    plated = smoothstep(-0.5, 0.3, normals[:, 0] + normals[:, 2])
    scaled = (colour + 0.015 * plated) * (1 - 0.5 * seams * plated)
    return mix(scaled, 0.015 + 0.25 * colour, smoothstep(0.4, 0.6, claw))


def _eye(
    colour: np.ndarray,
    colours: dict[str, np.ndarray],
    steps: np.ndarray,
    blur: np.ndarray,
    pupil: float,
    glint: np.ndarray,
) -> np.ndarray:
    """`steps` are (N, 3) from its middle, in radii. `glint` is how far ahead, how far up and how bright."""
    far = np.linalg.norm(steps * _SHALLOW, axis=1)

    def disc(radius: float, distance: np.ndarray = far) -> np.ndarray:
        return smoothstep(radius + blur, radius - blur, distance)

    colour = colour * (1 - 0.3 * smoothstep(2, 1, far))
    colour = mix(colour, colours.get("ring", 0.02 + 1.2 * colour), 0.85 * disc(1.36))
    iris = colours.get("iris", DARK_IRIS) * (0.8 - 0.35 * steps[:, 2].clip(-1, 1))  # the brow shades it
    colour = mix(mix(mix(colour, 2 * PUPIL, disc(1.06)), iris, disc(0.88)), PUPIL, disc(pupil))
    colour = colour + 0.035 * GLINT * disc(0.85) * smoothstep(0.05, 0.6, steps[:, 2])
    return mix(colour, GLINT, glint[2] * disc(0.17, np.hypot(steps[:, 0] - glint[0], steps[:, 2] - glint[1])))

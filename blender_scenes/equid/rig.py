"""The skeleton, and how the skin follows it."""

import numpy as np

from blender_scenes.equid import head
from blender_scenes.equid.clay import along
from blender_scenes.equid.regions import CARPUS, HOCK, Regions, past_the_throat, up_the_neck
from blender_scenes.modelling.blends import ring_round
from grevy.curves import smoothstep

SPINE = ("pelvis", "pelvis0", "spine", "spine0", "spine1", "spine2", "spine3")
FORELEG = ("LLeg1", "LLeg2", "LLeg3", "LFoot")
HIND_LEG = ("LLegBack1", "LLegBack2", "LLegBack3", "LFootBack")
TAIL = tuple(f"Tail{k}" for k in range(1, 8))
_RIGHT_FORELEG, _RIGHT_HIND_LEG = (tuple("R" + name[1:] for name in leg) for leg in (FORELEG, HIND_LEG))
NAMES = (*SPINE, *FORELEG, *_RIGHT_FORELEG, "Neck", "Head", *HIND_LEG, *_RIGHT_HIND_LEG, *TAIL, "Mouth", "LEar", "REar")
# fmt: off
PARENTS = (-1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 6, 11, 12, 13, 6, 15, 0, 17, 18, 19, 0, 21, 22, 23,
           0, 25, 26, 27, 28, 29, 30, 16, 16, 16)
# fmt: on
TWINS = np.array([NAMES.index({"L": "R", "R": "L"}.get(name[0], name[0]) + name[1:]) for name in NAMES])
"""Each joint's partner on the other side."""

PLACES = {
    "pelvis": (-0.500, 0, 1.170),
    "pelvis0": (-0.380, 0, 1.175),
    "spine": (-0.250, 0, 1.160),
    "spine0": (-0.110, 0, 1.135),
    "spine1": (0.030, 0, 1.115),
    "spine2": (0.170, 0, 1.100),
    "spine3": (0.310, 0, 1.085),
    "LLeg1": (0.450, 0.125, 1.040),
    "LLeg2": (0.415, 0.140, 0.745),
    "LLeg3": (0.428, 0.121, CARPUS),
    "LFoot": (0.425, 0.117, 0.135),
    "Neck": (0.500, 0, 0.990),
    "Head": (0.905, 0, 1.385),
    "LLegBack1": (-0.540, 0.135, 1.070),
    "LLegBack2": (-0.420, 0.160, 0.800),
    "LLegBack3": (-0.655, 0.124, HOCK),
    "LFootBack": (-0.653, 0.123, 0.145),
    "Tail1": (-0.685, 0, 1.183),
    "Tail2": (-0.765, 0, 1.118),
    "Tail3": (-0.808, 0, 1.018),
    "Tail4": (-0.827, 0, 0.905),
    "Tail5": (-0.835, 0, 0.790),
    "Tail6": (-0.841, 0, 0.675),
    "Tail7": (-0.842, 0, 0.560),
    "Mouth": tuple(head.from_head((0.13, 0, 0.13))),
    "LEar": tuple(head.from_ear((0, 0, 0.02))),
}
"""The joints of the middle and the left side."""


def joints() -> np.ndarray:
    """(J, 3) in the sculpture."""
    return np.array([PLACES.get(name) or np.multiply(PLACES["L" + name[1:]], (1, -1, 1)) for name in NAMES])


def skin_weights(regions: Regions) -> np.ndarray:
    """(V, J) for the left half, with at most four joints to a vertex."""
    x, _, z = regions.vertices.T
    down_face, _, deep = head.to_head(regions.vertices).T

    def chain(names: tuple[str, ...], beyond: list[np.ndarray]) -> np.ndarray:
        """Weights from how far each vertex is beyond every joint but the first."""
        passed = np.minimum.accumulate([np.ones(len(x)), *beyond, np.zeros(len(x))])
        return (passed[:-1] - passed[1:]).T @ np.eye(len(NAMES))[[NAMES.index(name) for name in names]]

    def cover(under: np.ndarray, over: np.ndarray, share: np.ndarray) -> np.ndarray:
        return under + share[:, None] * (over - under)

    def below(height: float, half_width: float | np.ndarray) -> np.ndarray:
        return smoothstep(height + half_width, height - half_width, z)

    back = [np.clip((x - PLACES[name][0]) / 0.135 + 0.5, 0, 1) for name in SPINE[1:]]
    forward, to_throat = up_the_neck(regions.roots), past_the_throat(regions.roots)
    # The underside of the neck runs straight from breast to jaw, like its muscles. On Neck it would bulge in grazing.
    underside = smoothstep(-0.20, 0.16, (regions.roots - PLACES["Neck"]) @ np.array([0.7, 0, -0.7]))
    hair = regions.attributes["mane_height"]
    neck = smoothstep(-0.10 - 0.04 * underside, 0.36 + 0.06 * underside, forward)
    skull = smoothstep(-0.15 + 0.06 * hair, 0.06 + 0.10 * hair, to_throat)
    neck = np.maximum(neck, skull)
    skull += 0.9 * underside * (neck - skull)
    weights = chain((*SPINE, "Neck", "Head"), [*back, neck, skull])

    blend = np.interp(down_face, [0.3, 0.47], [0.05, 0.008])
    jaw = smoothstep(-blend, blend, deep - head.MOUTH_CORNER[2])
    weights = cover(
        weights, chain(("Mouth",), []), jaw * smoothstep(0.14, 0.36, down_face) * smoothstep(0, 0.08, to_throat)
    )
    weights = cover(weights, chain(("LEar",), []), regions.ear)

    foreleg = chain(FORELEG, [below(0.745, 0.10), below(CARPUS, 0.05), below(0.135, 0.035)])
    weights = cover(weights, foreleg, regions.foreleg)
    # Likewise the back of the thigh runs straight from the pelvis to the gaskin, and follows the femur little.
    hamstring = smoothstep(-0.48, -0.70, x)
    stifle = smoothstep(0.94, 0.66, z)
    stifle += 0.4 * hamstring * (1 - stifle)
    hind_leg = chain(
        HIND_LEG, [stifle, smoothstep(HOCK + 0.07, HOCK - 0.05, z + 0.3 * (x + 0.655)), below(0.145, 0.035)]
    )
    weights = cover(weights, hind_leg, regions.hind_leg * (1 - hamstring * smoothstep(0.52, 1.05, z) * 0.4))

    place = along(regions.vertices, [*(PLACES[name] for name in TAIL), (-0.843, 0, 0.44)])[1]
    tail = chain(TAIL, [np.clip(place - k + 0.5, 0, 1) for k in range(1, len(TAIL))])
    weights = cover(weights, tail, regions.tail)

    # Taking the fifth largest from all, instead of dropping it, leaves no step where two joints change rank.
    weights = np.maximum(weights - np.sort(weights, axis=1)[:, -5:-4], 0)
    return weights / weights.sum(axis=1, keepdims=True)


def joint_regressor(vertices: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(J, V) for the whole mesh: each of the (J, 3) `places` is an affine blend of the skin round it."""
    rows = []
    for name, joint in zip(NAMES, places, strict=True):
        distance = np.linalg.norm(vertices - joint, axis=1)
        limb = next(
            (limb for limb in (FORELEG, _RIGHT_FORELEG, HIND_LEG, _RIGHT_HIND_LEG, TAIL) if name in limb), NAMES
        )
        own = weights[:, [NAMES.index(member) for member in limb]].sum(axis=1) > 0.05
        reach = np.sort(distance[own])[30]
        rows.append(ring_round(joint, vertices, own * np.exp(-2 * (distance / reach) ** 2)))
    return np.array(rows)

"""Named points of the animal, as weights on its vertices."""

import numpy as np

from blender_scenes.equid import head
from blender_scenes.equid.regions import CARPUS, HOCK
from blender_scenes.modelling.blends import on_both_sides, on_skin, ring_round

# A name with {} has a left and a right point. These lie on the skin, nearest to the place given.
_ON_SKIN = {
    "{side}Eye": head.from_head(np.add(head.EYE, (0, 0.012, 0))),
    "nostril{Side}": head.from_head(np.add(head.NOSTRIL, (0.003, -0.002, 0.002))),
    "mouth{Side}": head.from_head(head.MOUTH_CORNER),
    "cheek{Side}": head.from_head((0.23, 0.11, 0.19)),
    "chin": head.from_head(head.CHIN),
    "noseTip": head.from_head((0.56, 0, 0.027)),
    "upperLip": head.from_head((0.588, 0, 0.09)),
    "lowerLip": head.from_head((0.565, 0, 0.145)),
    "throat": (0.845, 0, 1.145),
    "breast": (0.68, 0, 0.90),
    "neck": (0.63, 0.03, 1.395),
    "nape": (0.795, 0.03, 1.455),
    "neckEnd": (0.455, 0.03, 1.31),
    "backBase": (0.405, 0.03, 1.295),
    "withers": (0.33, 0.02, 1.30),
    "backMiddle": (-0.005, 0, 1.25),
    "croup": (-0.58, 0, 1.29),
    "backEnd": (-0.685, 0, 1.24),
    "tailStart": (-0.748, 0, 1.19),
    "bellyBottom": (-0.03, 0, 0.65),
    "{side}Shoulder": (0.46, 0.19, 1.07),
    "back{Side}Knee": (-0.43, 0.26, 0.80),
}
# These lie inside, where people label them, at the middle of what they see: the place, and the part's radius.
_INSIDE = {
    "{side}Barrel": ((0.015, 0.205, 0.94), 0.19),
    "front{Side}Knee": ((0.465, 0.172, 0.71), 0.075),
    "{side}Thigh": ((-0.545, 0.183, 0.755), 0.11),
    "front{Side}Ankle": ((0.434, 0.121, CARPUS), 0.05),
    "back{Side}Ankle": ((-0.642, 0.128, HOCK - 0.015), 0.06),
    "front{Side}Foot": ((0.463, 0.117, 0.025), 0.06),
    "back{Side}Foot": ((-0.609, 0.125, 0.025), 0.06),
    "front{Side}Coronet": ((0.452, 0.117, 0.078), 0.05),
    "back{Side}Coronet": ((-0.612, 0.126, 0.064), 0.05),
    "neckMiddle": ((0.64, 0, 1.10), 0.2),
    "TailTip": ((-0.843, 0, 0.442), 0.025),
    "{side}Ear": (head.from_ear((-0.003, 0, head.EAR_LENGTH - 0.012)), 0.018),
    "{side}EarBase": (head.from_ear((0, 0, 0.035)), 0.035),
}


def landmarks(vertices: np.ndarray, mirror: np.ndarray) -> dict[str, np.ndarray]:
    """Each landmark's (V,) weights on the whole mesh."""
    rows = {name: on_skin(np.linalg.norm(vertices - place, axis=1)) for name, place in _ON_SKIN.items()}
    for name, (place, radius) in _INSIDE.items():
        distance = np.linalg.norm(vertices - place, axis=1)
        rows[name] = ring_round(np.array(place), vertices, np.exp(-((distance / radius) ** 4)))
    return on_both_sides(rows, mirror)

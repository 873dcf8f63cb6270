"""Named points of the bird, as weights on its vertices: those of the conventions `aves` and `cub`."""

import numpy as np

from blender_scenes.bird.pieces import Piece, bell, from_trunk
from blender_scenes.modelling.blends import on_both_sides, on_skin

_EYE = (73, 10, 129)
# People label these in the middle of what they see of the part, which is inside the outline. So each lies halfway
# between a left and a right point of the skin: at this station, and this far round from the back's midline.
_UNDER_SKIN = {
    "forehead": (13.3, 2 / 16),
    "crown": (11.75, 3 / 16),
    "nape": (9.25, 3 / 16),
    "back": (5.0, 3 / 16),
    "throat": (10.5, 13 / 16),
    "breast": (7.0, 12 / 16),
    "belly": (4.9, 12 / 16),
}


def landmarks(half: Piece, mirror: np.ndarray) -> dict[str, np.ndarray]:
    """Each landmark's (V,) weights on the whole mesh. One that is not on the skin is the middle of some vertices."""
    at = half.fields

    def nearest(place: object, within: np.ndarray) -> np.ndarray:
        return on_skin(np.where(within > 0, np.linalg.norm(half.vertices - place, axis=1), 1e3))

    along, upper_bill = at["feather_along"], at["bill"] * (1 - at["lower_bill"])
    rows = {"{side}_eye": nearest(_EYE, at["skin"])}
    for name, (station, around) in _UNDER_SKIN.items():
        rows[name] = at["skin"] * (at["around"] == around) * bell(at["station"] - station, 0.25).round(2)
    rows |= {
        "bill_base": 1.0 * (at["bill"] == 0.5),
        "bill_tip": upper_bill * (at["bill_along"] == 1),
        "beak": bell(at["bill_along"] - 0.65, 0.1) * (at["bill_along"] > 0.5),
        "tail_base": at["skin"] * (at["station"] == 1.5),
        "tail_tip": at["rectrix"] * (along == 1) * (at["feather_rank"] < 0.8),
        "tail": at["rectrix"] * ((along == 0.58) + 0.6 * (along == 0.8)),
        "{side}_wingtip": at["primary"] * (along == 1) * (abs(at["feather_rank"] - 0.8) < 0.1),
        "{side}_wing": nearest(from_trunk(np.array([-7, 28, 3])), at["covert"] * (1 - at["underside"])),
        "{side}_shin": half.near["left_ankle"].round(),
        "{side}_leg": half.near["tarsus"].round(),
        "{side}_foot": half.near["left_foot"].round(),
    }
    rows = {name: np.pad(row / row.sum(), (0, len(mirror) - len(row))) for name, row in rows.items()}
    return on_both_sides(rows, mirror)

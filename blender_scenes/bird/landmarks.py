"""Named points of the bird, as weights on its vertices: those of the conventions `aves` and `cub`."""

import numpy as np

from blender_scenes.bird.pieces import Piece, bell, from_trunk
from blender_scenes.modelling.blends import on_both_sides, on_skin

# These lie on the skin, nearest to the place given.
_ON_SKIN = {
    "{side}_eye": (73, 10, 129),
    "forehead": (81, 0, 133.5),
    "crown": (64, 0, 140.5),
    "nape": (39, 0, 126.5),
    "back": (0, 0, 104),
    "throat": (73, 0, 108.5),
    "breast": (58, 0, 73),
    "belly": (16, 0, 42),
}


def landmarks(half: Piece, mirror: np.ndarray) -> dict[str, np.ndarray]:
    """Each landmark's (V,) weights on the whole mesh. One that is not on the skin is the middle of some vertices."""
    at = half.fields

    def nearest(place: object, within: np.ndarray) -> np.ndarray:
        return on_skin(np.where(within > 0, np.linalg.norm(half.vertices - place, axis=1), 1e3))

    along, upper_bill = at["feather_along"], at["bill"] * (1 - at["lower_bill"])
    rows = {name: nearest(place, at["skin"]) for name, place in _ON_SKIN.items()} | {
        "bill_base": 1.0 * (at["bill"] == 0.5),
        "bill_tip": upper_bill * (at["bill_along"] == 1),
        "beak": bell(at["bill_along"] - 0.65, 0.1) * (at["bill_along"] > 0.5),
        "tail_base": at["skin"] * (at["station"] == 1.5),
        "tail_tip": at["rectrix"] * (along == 1) * (at["feather_rank"] < 0.8),
        "tail": at["rectrix"] * ((along == 0.58) + 0.6 * (along == 0.8)),
        "{side}_wingtip": at["primary"] * (along == 1) * (abs(at["feather_rank"] - 0.8) < 0.1),
        "{side}_wing": nearest(from_trunk(np.array([-8, 27, 8])), at["covert"] * (1 - at["underside"])),
        "{side}_shin": half.near["left_ankle"].round(),
        "{side}_leg": half.near["tarsus"].round(),
        "{side}_foot": half.near["left_foot"].round(),
    }
    rows = {name: np.pad(row / row.sum(), (0, len(mirror) - len(row))) for name, row in rows.items()}
    return on_both_sides(rows, mirror)

"""The UV atlas. Blender flattens the skin; each plate and tube gets a cell in a row."""

import numpy as np

from blender_scenes.bird.feathers import RECTRICES
from blender_scenes.bird.pieces import Piece
from blender_scenes.bird.wing import GROUPS
from blender_scenes.modelling.islands import SIZE, flattened, island_borders, packed

REGIONS = np.array([(0, 0, 144, 128), (144, 0, 256, 128), (0, 128, 256, 176), (0, 176, 256, 256)])
"""Trunk; head; coverts and legs; flight feathers: left, top, right and bottom, in texels."""

# The region, and the texel density relative to the other islands there.
_SKIN = {"trunk": (0, 1.0), "head": (1, 1.0), "upper_bill": (1, 0.9), "lower_bill": (1, 0.8)}
_FEATHERS = [f"{group}{k}" for group, count in (GROUPS | {"rectrix": RECTRICES}).items() for k in range(count)]
_TOES = ("inner_toe", "middle_toe", "outer_toe", "hallux")
# The rectangles of the left and of the right side, and the relative widths of the cells in them.
_ROWS: tuple[tuple[tuple[int, ...], tuple[int, ...], dict[str, float]], ...] = (
    ((0, 128, 96, 176), (96, 128, 192, 176), {"coverts": 2, "coverts_under": 1}),
    ((192, 128, 256, 152), (192, 152, 256, 176), {"leg": 2.5} | dict.fromkeys((*_TOES, "web", "web_under"), 1)),
    (
        (0, 176, 256, 216),
        (0, 216, 256, 256),
        dict.fromkeys(_FEATHERS, 1.6) | dict.fromkeys((f"{name}_under" for name in _FEATHERS), 1),
    ),
)
_MARGIN = 1.0


def unwrap(half: Piece) -> np.ndarray:
    """(2, F, 3, 2) UVs of the left half's face corners, and of their mirror images."""
    uv = np.empty((2, *half.flat.shape))
    skin = np.isin(half.islands, list(_SKIN))
    vertices, faces, labels = half.vertices / 100, half.faces[skin], half.islands[skin]
    flat = flattened(vertices, faces, island_borders(faces, labels))
    uv[:, skin] = packed(vertices, faces, flat, labels, _SKIN, REGIONS[:2])
    for *rectangles, widths in _ROWS:
        for side, (left, top, right, bottom) in enumerate(rectangles):
            unit = (right - left - 2 * _MARGIN * len(widths)) / sum(widths.values())
            corner = np.array([left, top]) + _MARGIN
            for name, width in widths.items():
                cell = half.flat[half.islands == name]
                # As v runs downwards, an island that does not look mirrored winds clockwise.
                if (np.linalg.det(cell[:, 1:] - cell[:, :1]).sum() > 0) != side:
                    cell = cell * (-1, 1) + (1, 0)
                uv[side, half.islands == name] = (corner + cell * (unit * width, bottom - top - 2 * _MARGIN)) / SIZE
                corner[0] += unit * width + 2 * _MARGIN
    return uv

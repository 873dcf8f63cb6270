"""Where each vertex of a bird lies on the chart of zones."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from generator.coats.canvas import mix
from generator.coats.plumage.inferred import inferred_attributes
from generator.coats.plumage.zones import EYE, SHEETS
from grevy.curves import smoothstep
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel

LANDMARKS = (
    *("left_eye", "right_eye", "bill_base", "bill_tip", "crown", "nape", "back", "tail_base"),
    *("throat", "breast", "belly", "left_shin"),
)
ATTRIBUTES = (
    *("along", "around", "bill", "lower_bill", "bill_along", "mouth", "bare_leg", "claw", "underside"),
    *("covert", "tertial", "secondary", "primary", "rectrix", "feather_along", "feather_across", "feather_rank"),
)


@dataclass(frozen=True, eq=False)
class Topography:
    """Unmarked fields are (V,)."""

    attributes: dict[str, np.ndarray]
    points: np.ndarray
    """(V, 3), with the right side mirrored onto the left, in units of the distance between the eyes."""
    normals: np.ndarray
    """(V, 3), mirrored too."""
    unit: float
    """That distance, in metres."""
    eye: np.ndarray
    """(3,)."""
    sheet: np.ndarray
    """Index into `SHEETS`: the same all over one piece of the mesh."""
    lengthwise: np.ndarray
    """The station on the skin, and elsewhere from 0 at the root to 1 at the tip."""
    crosswise: np.ndarray
    """How far round the skin, and elsewhere the rank."""

    def __getitem__(self, attribute: str) -> np.ndarray:
        return self.attributes[attribute]


def lacking(model: AnimalModel) -> list[str]:
    """The landmarks that `model` would need to wear plumage."""
    return [name for name in LANDMARKS if name not in model.landmark_names]


@lru_cache(maxsize=1)
def survey(model: AnimalModel) -> Topography:
    """The stations hang on the landmarks, so they hold for any proportions."""

    def at(landmark: str, values: np.ndarray) -> np.ndarray:
        # einsum, because BLAS rounds long sums differently with each number of threads.
        return np.einsum("v,v...->...", model.landmark_weights[model.landmark_names.index(landmark)], values)

    fields = model.attributes
    if not fields.keys() >= set(ATTRIBUTES):
        inferred = inferred_attributes(model, {name: at(name, model.template) for name in LANDMARKS})
        fields = {name: inferred[name].astype(np.float32) for name in ATTRIBUTES}
    back = 1 - fields["along"]
    eye, nape, breast = (float(at(name, back)) for name in ("left_eye", "nape", "breast"))
    station = np.interp(back, [0, eye, nape, breast, 1], [0, 1, 2, 3.75, 7])
    around = fields["around"]
    facial = np.interp(around, [0, float(at("left_eye", around)), 1], [0, EYE, 1])
    around = mix(around, facial, smoothstep(3, 1.5, station))
    sheet = np.zeros(len(back), np.intp)
    for name in ("covert", "tertial", "secondary", "primary", "rectrix"):
        sheet[fields[name] > 0.5] = list(SHEETS).index("coverts" if name == "covert" else name)
    apart = float(np.linalg.norm(at("left_eye", model.template) - at("right_eye", model.template)))
    unit = max(apart, 0.01 * model.length)
    sides = np.where(model.template[:, 1:2] < 0, np.array([1, -1, 1], np.float32), np.float32(1))
    return Topography(
        fields,
        model.template * sides / np.float32(unit),
        vertex_normals(model.template, model.faces) * sides,
        unit,
        at("left_eye", model.template) / np.float32(unit),
        sheet,
        np.where(sheet == 0, station, fields["feather_along"]).astype(np.float32),
        np.where(sheet == 0, around, fields["feather_rank"]).astype(np.float32),
    )

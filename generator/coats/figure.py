"""The standard equid on which coats are drawn, and where each vertex of a model lies on it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from grevy.curves import smoothstep
from grevy.errors import GrevyError
from grevy.geometry.mesh import directed_edges, normalised, vertex_normals
from grevy.model.animal import AnimalModel

ANCHORS = {
    "noseTip": (1.273, 1.018),
    "chin": (1.133, 0.980),
    "leftEye": (1.042, 1.304),
    "leftEarBase": (0.953, 1.454),
    "throat": (0.849, 1.138),
    "neck": (0.629, 1.396),
    "breast": (0.687, 0.892),
    "withers": (0.328, 1.302),
    "backMiddle": (-0.011, 1.243),
    "bellyBottom": (-0.031, 0.654),
    "tailStart": (-0.743, 1.184),
    "TailTip": (-0.843, 0.450),
    "frontLeftKnee": (0.466, 0.709),
    "frontLeftAnkle": (0.434, 0.400),
    "frontLeftFoot": (0.463, 0.025),
    "backLeftKnee": (-0.435, 0.805),
    "backLeftAnkle": (-0.642, 0.445),
    "backLeftFoot": (-0.609, 0.025),
}
"""The figure's landmarks seen from the side, as x and z in metres."""
UNDERLINE = ((-0.6, 0.8), (-0.34, 0.78), (-0.12, 0.67), (0.1, 0.655), (0.35, 0.68), (0.68, 0.72), (0.8, 0))
"""The lower outline of its trunk."""
FEATURES = ("nostrilLeft", "mouthLeft", "upperLip", "lowerLip")
ATTRIBUTES = ("hoof", "mane", "mane_height", "ear", "ear_inner", "ear_height", "muzzle")

BROW = np.array([1.02, 0, 1.45], np.float32)
DOWN_FACE = np.array([0.53, 0, -0.85], np.float32)
INTO_FACE = np.array([-0.85, 0, -0.53], np.float32)
"""The head's frame: it starts under the forelock, and runs down the line of the nose and in towards the jaw."""


@dataclass(frozen=True, eq=False)
class Figure:
    """A model's vertices moved onto the standard figure. Unmarked fields are (V,) masks from 0 to 1."""

    model: AnimalModel
    points: np.ndarray
    """(V, 3)."""
    normals: np.ndarray
    """(V, 3), smoothed so that small bumps do not turn the stripes."""
    marks: dict[str, np.ndarray]
    """Each landmark's (3,) place."""
    head: np.ndarray
    tail: np.ndarray
    legs: np.ndarray
    inner_legs: np.ndarray
    down_face: np.ndarray
    """(V,) metres along `DOWN_FACE`: 0.13 at the eyes and 0.49 at the nose."""
    into_face: np.ndarray
    """(V,) metres along `INTO_FACE`."""
    above_belly: np.ndarray
    """(V,) metres above the lower outline of the trunk; large on the legs, neck and tail."""
    from_spine: np.ndarray
    """(V,) metres from the middle of the back and of the tail's outer side; large elsewhere."""
    relief: np.ndarray
    """(V,) from -1 in the grooves between muscles to 1 on their bulges."""
    ear_depth: np.ndarray
    """(V,) about 0.5 at the rim of the ear, and 1 in the middle of its hollow."""
    hair: np.ndarray
    """(V, 3) coordinates that change slowly along the long hair of the mane and tail, and in metres across it."""

    def __getitem__(self, attribute: str) -> np.ndarray:
        return self.model.attributes[attribute]


def lacking(model: AnimalModel) -> list[str]:
    """The landmarks and attributes that `model` would need to wear an equid's coat."""
    missing = [name for name in (*ANCHORS, *FEATURES) if name not in model.landmark_names]
    return missing + [name for name in ATTRIBUTES if name not in model.attributes]


@lru_cache(maxsize=1)
def figure(model: AnimalModel) -> Figure:
    """Fit `model` to the figure by its landmarks."""
    if missing := lacking(model):
        raise GrevyError(f"The model {model.name} cannot wear an equid's coat: it lacks {', '.join(missing)}.")
    on_template = _landmarks(model, model.template)
    points = _warp(model.template, np.array([on_template[name] for name in ANCHORS]))
    x, y, z = points.T
    start, end = directed_edges(model.faces).T
    blur = sparse.csr_matrix((1 / np.bincount(start)[start], (start, end)), dtype=np.float32)

    def blurred(values: np.ndarray, times: int = 2) -> np.ndarray:
        for _ in range(times):
            values = blur @ values
        return values

    def part(*words: str) -> np.ndarray:
        chosen = np.array([any(word in name for word in words) for name in model.part_names])[model.face_parts]
        return blurred((np.bincount(start, np.repeat(chosen, 3)) / np.bincount(start)).astype(np.float32))

    normals = normalised(blurred(vertex_normals(points, model.faces)))
    head, tail, legs = part("head", "_ear"), part("tail"), part("_leg")
    outward = normals[:, 1] * np.sign(y)
    inner_legs = smoothstep(0.35, -0.7, outward) * smoothstep(1.15, 0.95, z) * np.maximum(legs, x < -0.4) * (1 - tail)
    off_belly = 0.3 * legs + tail + 0.3 * smoothstep(-0.28, -0.45, x) * outward.clip(0)
    above_belly = np.maximum(z - np.interp(x, *np.transpose(UNDERLINE)), 0) + off_belly
    outer = normals @ np.array([-0.6, 0, 0.8], np.float32)
    on_top = np.maximum(smoothstep(1.12, 1.18, z), tail) * smoothstep(-0.2, 0.2, outer) * smoothstep(0.4, 0.3, x)
    ear_depth = blurred(model.attributes["ear_inner"], 4)
    bulge = ((points - blurred(points, 4)) * normals).sum(1)
    relief = blurred(bulge, 1) - blurred(bulge, 16)
    # The mane's hairs point away from one place low in the neck, and those of the tail hang down.
    fan = np.arctan2(x - 0.86, z - 0.75) * 0.75 + 0.3 * smoothstep(0.9, 1.2, x) * (1.6 - z)
    hair = np.where(x[:, None] > 0, np.column_stack([fan, 0.1 * y, 0.1 * z]), points * [1, 1, 0.06])
    return Figure(
        model,
        points,
        normals,
        _landmarks(model, points),
        head,
        tail,
        legs,
        inner_legs.astype(np.float32),
        (points - BROW) @ DOWN_FACE,
        (points - BROW) @ INTO_FACE,
        above_belly.astype(np.float32),
        np.abs(y) + 0.15 * (1 - on_top),
        np.tanh(relief / 0.0012),
        ear_depth,
        hair.astype(np.float32),
    )


def _landmarks(model: AnimalModel, vertices: np.ndarray) -> dict[str, np.ndarray]:
    # einsum, because BLAS rounds long sums differently with each number of threads.
    return dict(zip(model.landmark_names, np.einsum("lv,va->la", model.landmark_weights, vertices), strict=True))


def _warp(vertices: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Bend (V, 3) `vertices` by the thin-plate spline, in side view, that takes (A, 3) `anchors` to `ANCHORS`."""
    target = np.array(list(ANCHORS.values()))
    scale = np.linalg.norm(target.std(0)) / np.linalg.norm(anchors[:, ::2].std(0))
    source = anchors[:, ::2] * scale

    def basis(side: np.ndarray) -> np.ndarray:
        squares = ((side[:, None] - source) ** 2).sum(2).astype(np.float64)
        return np.column_stack([squares * np.log(squares + 1e-12), np.ones(len(side)), side])

    top = basis(source)
    system = np.vstack([top, np.column_stack([top[:, -3:].T, np.zeros((3, 3))])])
    x, z = (basis(vertices[:, ::2] * scale) @ np.linalg.solve(system, np.vstack([target, np.zeros((3, 2))]))).T
    return np.column_stack([x, vertices[:, 1] * scale, z]).astype(np.float32)

"""Which joints are the legs, the head and the tail, from where their skin lies. Names help, and are not needed."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from importing.figure import Figure, named

NO_LEGS = ("wing", "ear", "fin", "antler", "horn")
"""A limb with one of these in its name is no leg, even if it reaches the ground."""

# Shares of the length.
_ON_GROUND, _SOLE, _LIMB = 0.05, 0.012, 0.1
_SOLE_POINTS = 12


class Anatomy(NamedTuple):
    """The first three are the `AnimalModel` fields of these names."""

    part_names: tuple[str, ...]
    face_parts: np.ndarray
    contacts: np.ndarray
    joint_parts: tuple[str, ...]
    legs: tuple[int, ...]
    """The top joint of each, in the order of `contacts`."""

    def joints_in(self, *endings: str) -> np.ndarray:
        """(J,) whether each joint is in a part whose name ends so."""
        return np.array([part.endswith(endings) for part in self.joint_parts])


def find_anatomy(figure: Figure) -> Anatomy:
    """Parts: torso, neck, head, tail, ears, wings, other limbs, and upper and lower legs, where it has them."""
    owners, sides = figure.weights.argmax(axis=1), figure.sides
    tops = [j for j, parent in enumerate(figure.parents) if parent >= 0 and sides[j] > 0 and not sides[parent]]
    skins = {top: figure.vertices[figure.below[top, owners]] for top in tops}
    reach = {top: np.ptp(skin, axis=0).max() / figure.length for top, skin in skins.items() if len(skin)}
    limbs = sorted((top for top in reach if reach[top] > _LIMB), key=lambda top: -figure.joints[top, 0])
    airy = named(figure.names, *NO_LEGS)
    legs = [top for top in limbs if skins[top][:, 2].min() < _ON_GROUND * figure.length and not airy[top]]
    parts = _along_the_spine(figure, legs or [top for top in limbs if not airy[top]])

    def label(top: int, name: str) -> None:
        for joint, side in ((top, "left"), (figure.partners[top], "right")):
            parts[figure.below[joint]] = name.format(side)

    for rank, top in enumerate(legs):
        place = {1: [""], 2: ["front_", "back_"], 3: ["front_", "middle_", "back_"]}.get(len(legs))
        prefix = place[rank] if place else f"pair{rank + 1}_"
        label(top, prefix + "{}_upper_leg")
        lower = figure.below[top] & (figure.centres[:, 2] < 0.45 * figure.joints[top, 2]) & (sides > 0)
        for joint in np.flatnonzero(lower):
            label(joint, prefix + "{}_lower_leg")
    free = [top for top in limbs if top not in legs and parts[top] == "torso" and _sticks_out(figure, top)]
    for rank, top in enumerate(free):
        kind = "wing" if named(figure.names, "wing")[figure.below[top]].any() else "limb"
        label(top, (f"pair{rank + 1}_" if rank else "") + "{}_" + kind)
    on_head = [top for top in reach if parts[top] == "head"]
    ears = [top for top in on_head if named(figure.names, "ear")[top]]
    if not named(figure.names, "head").any():
        ears = ears or [top for top in on_head if skins[top][:, 2].max() > figure.vertices[:, 2].max() * 0.98]
    for top in ears[:1]:
        label(top, "{}_ear")
    both = tuple(int(joint) for top in legs for joint in (top, figure.partners[top]))
    both = tuple(top for top in both if figure.below[top, owners].any())
    soles = [_sole(figure, np.flatnonzero(figure.below[top, owners])) for top in both]
    contacts = np.array(soles, np.int32).reshape(len(soles), _SOLE_POINTS)
    return Anatomy(*_face_parts(figure, parts), contacts, tuple(parts), both)


def _along_the_spine(figure: Figure, limbs: list[int]) -> np.ndarray:
    """(J,) names of the parts, with the limbs still in those that they hang from."""
    parts = np.full(len(figure.parents), "torso", object)
    trunk = figure.below[:, [0, *limbs]].any(axis=1)
    free = (figure.sides == 0) & ~trunk
    x, _, z = figure.vertices.T
    hips, shoulders = np.sort(figure.joints[limbs or [0], 0])[[0, -1]]
    tail, neck, head = (named(figure.names, word) & free for word in ("tail", "neck", "head"))
    if not tail.any():
        tail = _towards(figure, -x) & free & (figure.joints[:, 0] < hips)
    if not head.any():
        branch = _towards(figure, x + z / 2) & free & ~tail
        carried = figure.below @ figure.skins
        head[np.flatnonzero(branch & (carried > 0.2 * carried[branch].max(initial=0)))[-1:]] = True
    if not neck.any():
        neck = figure.below[:, head].any(axis=1) & free & (figure.joints[:, 0] > shoulders)
    for name, joints in (("tail", tail), ("neck", neck), ("head", head)):
        parts[figure.below[joints].any(axis=0)] = name
    return parts


def _sticks_out(figure: Figure, top: int) -> bool:
    """A wing does, and the side of a hip does not. A folded wing lies flat, and is known by its name."""
    own = figure.below[top, figure.weights.argmax(axis=1)]
    reach = KDTree(figure.vertices[~own]).query(figure.vertices[own])[0].max()
    return bool(reach > 0.7 * _LIMB * figure.length or named(figure.names, *NO_LEGS)[figure.below[top]].any())


def _towards(figure: Figure, measure: np.ndarray) -> np.ndarray:
    """(J,) whether each joint carries the point of the midline's skin where the (V,) `measure` is greatest."""
    owners = figure.weights.argmax(axis=1)
    return figure.below[:, owners[np.where(figure.sides[owners] == 0, measure, -np.inf).argmax()]]


def _face_parts(figure: Figure, parts: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    names = np.array(list(dict.fromkeys(parts)), object)
    shares = figure.weights @ (parts[:, None] == names)
    used, face_parts = np.unique(shares[figure.faces].sum(axis=1).argmax(axis=1), return_inverse=True)
    return tuple(names[used]), face_parts.astype(np.int32)


def _sole(figure: Figure, leg: np.ndarray) -> np.ndarray:
    """The lowest of the vertices `leg`, and others spread over the underside of the foot."""
    heights = figure.vertices[leg, 2]
    low = leg[heights < heights.min() + _SOLE * figure.length]
    points, chosen = figure.vertices[low], [int(figure.vertices[low, 2].argmin())]
    while len(chosen) < _SOLE_POINTS:
        chosen.append(int(np.linalg.norm(points[:, None] - points[chosen], axis=-1).min(axis=1).argmax()))
    return low[chosen]

"""Landmarks, as blends of vertices: at a figure's joints, and at the tips of its limbs."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from grevy.model.keypoints import Convention, own_convention
from importing.anatomy import Anatomy
from importing.figure import Figure

MOST_LANDMARKS = 48
# Shares of the length.
_SPACING, _MISS, _TIP = 0.045, 0.001, 0.004


class Landmark(NamedTuple):
    """A point that follows the skin."""

    weights: np.ndarray
    """(V,), summing to one."""
    joint: int
    """The one that it goes with, when lines are drawn."""


def joint_landmarks(figure: Figure, anatomy: Anatomy) -> dict[str, Landmark]:
    """The nose, feet and tips by their standard names, and the joints that move skin, unless they crowd each other."""
    found = _tips(figure, anatomy)
    places = [mark.weights @ figure.vertices for mark in found.values()]
    spacing, chosen = _SPACING * figure.length, []
    # The joints that move most skin come first, so a crowd is known by its chief member.
    for joint in sorted(np.flatnonzero((figure.skins > 0) & (figure.sides >= 0)), key=lambda j: -figure.skins[j]):
        pair = sorted({joint, figure.partners[joint]})
        crowded = any(np.linalg.norm(place - figure.joints[joint]) < spacing for place in places)
        if not crowded and len(places) + len(pair) <= MOST_LANDMARKS:
            chosen += pair
            places += list(figure.joints[pair])
    return found | {figure.names[joint]: at_joint(figure, joint) for joint in sorted(chosen)}


def at_joint(figure: Figure, joint: int) -> Landmark:
    """In the middle of the ring of skin round a joint."""
    chain = [joint, max(figure.parents[joint], 0)]
    near = figure.weights[:, chain].sum(axis=1)
    among = np.flatnonzero(near >= 0.3 * near.max())
    return Landmark(blend_at(figure, figure.joints[joint], among), int(joint))


def at_tip(figure: Figure, joint: int, direction: np.ndarray | None = None) -> Landmark:
    """The far end of all that a joint carries, or its end in a `direction`."""
    carried = figure.weights @ figure.below[joint]
    offsets = figure.vertices - figure.joints[joint]
    reach = np.linalg.norm(offsets, axis=1) if direction is None else offsets @ direction
    reach = np.where(carried >= 0.5 * carried.max(), reach, -np.inf)
    tip = reach > reach.max() - _TIP * figure.length
    if not figure.sides[joint]:
        tip |= tip[figure.mirror]
    return on_skin(figure, tip / tip.sum())


def on_skin(figure: Figure, weights: np.ndarray) -> Landmark:
    """The landmark with these (V,) weights."""
    return Landmark(weights, int((weights @ figure.weights).argmax()))


def blend_at(figure: Figure, point: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(V,) weights, none negative and as even as can be, of the nearest of the vertices `among` that surround `point`.

    If none surround it, they give a point of the skin close by.
    """
    offsets = (figure.vertices[among] - point) / figure.length
    distances = np.linalg.norm(offsets, axis=1)
    tries = []
    for factor in (1.15, 1.5, 2, 3, 4.5, 7):
        near = distances <= factor * max(distances.min(), 0.004)
        shares = _most_even(offsets[near], figure.areas[among[near]])
        tries.append((np.linalg.norm(shares @ offsets[near]), among[near], shares))
        if tries[-1][0] < _MISS:
            break
    least = min(miss for miss, *_ in tries)
    _, vertices, shares = next(one for one in tries if one[0] < max(_MISS, 1.2 * least))
    return np.bincount(vertices, shares, len(figure.vertices))


def convention_of(figure: Figure, landmarks: dict[str, Landmark]) -> Convention:
    """All `landmarks` as keypoints, with lines that follow the bones."""
    places = np.array([mark.weights for mark in landmarks.values()]) @ figure.vertices
    bones = np.zeros((len(figure.parents),) * 2)
    for joint, parent in enumerate(figure.parents[1:], 1):
        bones[joint, parent] = np.linalg.norm(figure.joints[joint] - figure.joints[parent]) + 1e-6
    owners = [mark.joint for mark in landmarks.values()]
    along = shortest_path(bones, directed=False)[owners][:, owners]
    costs = along + np.linalg.norm(places[:, None] - places, axis=-1) + 1e-6
    sides = figure.sides[owners]
    costs += figure.length * (np.abs(sides[:, None]) + np.abs(sides) > 0) + figure.length * (sides[:, None] != sides)
    costs += figure.length * (sides[:, None] * sides < 0)
    return own_convention(tuple(landmarks), places, np.transpose(minimum_spanning_tree(costs).nonzero()))


def _tips(figure: Figure, anatomy: Anatomy) -> dict[str, Landmark]:
    found = {}
    if len(head := np.flatnonzero(anatomy.joints_in("head"))):
        # Ears and antlers may be as far from the joint as the nose is, but not as far ahead and down.
        found["noseTip"] = at_tip(figure, head[0], np.array([0.94, 0, -0.34]))
    if len(tail := np.flatnonzero(anatomy.joints_in("tail"))):
        found["tailStart"] = at_joint(figure, tail[0])
        found["TailTip"] = at_tip(figure, tail[figure.skins[tail] > 0][-1] if figure.skins[tail].any() else tail[0])
    for part in dict.fromkeys(anatomy.joint_parts):
        if part.endswith(("ear", "wing", "limb")):
            name = _camel(part) + "Tip" * (not part.endswith("ear"))
            found[name] = at_tip(figure, anatomy.joint_parts.index(part))
    for top, sole in zip(anatomy.legs, anatomy.contacts, strict=True):
        leg = np.flatnonzero(figure.below[top, figure.weights.argmax(axis=1)])
        low = leg[figure.vertices[leg, 2] < figure.vertices[sole[0], 2] + 0.025 * figure.length]
        shares = np.bincount(low, figure.areas[low] + 1e-12, len(figure.vertices))
        found[_camel(anatomy.joint_parts[top].rsplit("_", 2)[0] + "_foot")] = on_skin(figure, shares / shares.sum())
    return found


def _camel(part: str) -> str:
    first, *others = part.split("_")
    return first + "".join(word.capitalize() for word in others)


def _most_even(offsets: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """(n,) weights of greatest entropy whose blend of the (n, 3) `offsets` is zero, or as near to it as can be."""
    points = offsets / max(np.abs(offsets).max(), 1e-12)
    prior, tilt, ridge = np.log(areas + 1e-12), np.zeros(3), 1e-3
    for _ in range(30):
        logits = prior + points @ tilt
        shares = np.exp(logits - logits.max())
        shares /= shares.sum()
        mean = shares @ points
        spread = (points - mean).T * shares @ (points - mean)
        step = np.linalg.solve(spread + ridge * np.eye(3), mean + ridge * tilt)
        tilt -= step * min(1, 2 / max(float(np.linalg.norm(step)), 1e-12))
        if np.abs(step).max() < 1e-4:
            break
    return shares

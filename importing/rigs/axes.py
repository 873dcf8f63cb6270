"""Which way an animal looks and stands, and moving it into the model frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from blender_scenes.rigs.data import Clip, Rig
from grevy.errors import GrevyError
from importing.anatomy import NO_LEGS
from importing.figure import named, skin_areas

UPRIGHT = 2
"""An animal that is so many times as high as it is long stands as a person does."""

_UP = np.array([0.0, 0.0, 1.0])
_AXES = {sign + name: np.eye(3)[k] * (-1 if sign else 1) for k, name in enumerate("xyz") for sign in ("", "-")}


class Heading(NamedTuple):
    """Unit vectors in the file's frame."""

    forward: np.ndarray
    up: np.ndarray
    account: str
    """How they were found."""


def find_heading(rig: Rig, forward: str | None, up: str | None) -> Heading:
    """`forward` and `up` are the user's, as far as they were given."""
    if forward and up and forward[-1] == up[-1]:
        raise GrevyError(f"--forward {forward} and --up {up} lie along one axis. Give two different axes.")
    areas = skin_areas(rig.vertices, rig.faces)
    points = (rig.vertices - areas @ rig.vertices) / np.ptp(rig.vertices, axis=0).max()
    given = [_AXES[axis] for axis in (forward, up) if axis]
    across = np.cross(given[0], given[1]) if len(given) == 2 else _across(points, areas, given)
    limb, trunk = _limbs_and_trunk(rig, points @ across, areas)
    if up:
        top, why_up = _AXES[up], "as given"
    else:
        ways = [np.cross(across, given[0]) * sign for sign in (1, -1)] if forward else _square_to(across)
        top, why_up = _up(points, areas, limb, trunk, across, ways)
        top = top if forward else _levelled(points, limb, across, top)
    along = np.cross(across, top)
    ahead, why = (_AXES[forward], "as given") if forward else _forward(rig, points, areas, along, top)
    return Heading(ahead, top, f"It looks along {_spelled(ahead)} ({why}), with {_spelled(top)} up ({why_up}).")


def to_model_frame(rig: Rig, heading: Heading, scale: float) -> np.ndarray:
    """(3, 4) the map that stands it on z = 0, with its middle over the origin."""
    turn = scale * np.array([heading.forward, np.cross(heading.up, heading.forward), heading.up])
    points = rig.vertices @ turn.T
    middle = [skin_areas(points, rig.faces) @ points[:, 0], _midline(points), points[:, 2].min()]
    return np.column_stack([turn, np.negative(middle)])


def moved(rig: Rig, frame: np.ndarray) -> Rig:
    """After the (3, 4) map `frame`. Clips that stand another way up than the rest pose are turned upright too."""
    turn, shift = frame[:, :3], frame[:, 3]
    back = np.linalg.inv(np.vstack([frame, [0, 0, 0, 1]]))
    clips, posed = [], _righting(rig, turn / np.linalg.norm(turn[0])) @ frame
    for name, transforms, vertices in rig.clips:
        transforms = posed[:, :3] @ transforms @ back
        transforms[..., 3] += posed[:, 3]
        clips.append(Clip(name, transforms, (vertices @ posed[:, :3].T + posed[:, 3]).astype(np.float32)))
    keys = {name: offsets @ turn.T for name, offsets in rig.shape_keys.items()}
    return replace(
        rig, vertices=rig.vertices @ turn.T + shift, heads=rig.heads @ turn.T + shift, shape_keys=keys, clips=clips
    )


def _righting(rig: Rig, turn: np.ndarray) -> np.ndarray:
    """(3, 3) in the model frame, into which the rotation `turn` leads. Exporters often bind a mesh that lies one way,
    and stand it up in every animation."""
    if not rig.clips:
        return np.eye(3)
    skins = skin_areas(rig.vertices, rig.faces) @ rig.weights
    backs = [np.median(skins @ (clip.transforms[..., :3] @ turn[2]), axis=0) for clip in rig.clips]
    back = np.median(backs, axis=0)
    back /= max(np.linalg.norm(back), 1e-12)
    # Any axis of the file will do if the back points close to it. Blender's z need only be the nearer one.
    ups = [turn[2], _UP, *(axis for axis in _AXES.values() if axis @ back > np.cos(np.radians(15)))]
    up = max(ups, key=lambda one: one @ back)
    return Rotation.align_vectors([_UP], [turn @ up])[0].as_matrix()


def _midline(points: np.ndarray) -> float:
    """The y of the plane that mirrors the (V, 3) `points` best. A mane or a tail on one side does not move it."""
    tree, some = KDTree(points), points[:: len(points) // 2000 + 1]

    def settled(middle: float) -> tuple[float, float]:
        for _ in range(5):
            gaps, partners = tree.query(some * [1, -1, 1] + [0, 2 * middle, 0])
            middle = float(np.median((some[:, 1] + points[partners, 1]) / 2))
        return round(float(np.median(gaps) / np.ptp(points, axis=0).max()), 4), middle

    # From the middle of the box alone, it would settle on one side's legs if the tail is curled to that side.
    least, low, high, most = np.quantile(points[:, 1], [0, 0.2, 0.8, 1])
    starts = [(least + most) / 2, *np.linspace(low, high, 15)]
    return min(map(settled, starts), key=lambda found: found[0])[1]


def _across(points: np.ndarray, areas: np.ndarray, given: list[np.ndarray]) -> np.ndarray:
    """The normal of the plane of symmetry: an axis of the file, unless a principal axis is much better."""
    tree, some = KDTree(points), points[:: len(points) // 2000 + 1]
    principal = np.linalg.eigh(points.T * areas @ points)[1].T

    def misfit(normal: np.ndarray) -> float:
        return float(tree.query(some - 2 * np.outer(some @ normal, normal))[0].mean())

    # On a tie, as for a worm, the first wins: Blender's custom is x.
    scored = [(misfit(axis) + 1e-5 * k, axis) for k, axis in enumerate(np.eye(3))]
    scored += [(2 * misfit(axis) + 1e-3, axis) for axis in principal]
    normal = min((one for one in scored if all(abs(one[1] @ axis) < 0.02 for axis in given)), key=lambda one: one[0])[1]
    for axis in given:
        normal = normal - (normal @ axis) * axis
    return normal / np.linalg.norm(normal)


def _square_to(across: np.ndarray) -> list[np.ndarray]:
    """Four directions in the plane of symmetry, the likeliest for up first."""
    first = np.eye(3)[2 if abs(across[2]) < 0.7 else 1]
    first = first - (first @ across) * across
    first /= np.linalg.norm(first)
    return [first, -first, np.cross(across, first), -np.cross(across, first)]


def _limbs_and_trunk(rig: Rig, side: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(V,) the skin of bones that lie to one `side` and may be legs, and that of the bones on the midline."""
    paired = np.abs((areas * side) @ rig.weights) > 0.8 * ((areas * np.abs(side)) @ rig.weights)
    owners = rig.weights.argmax(axis=1)
    return (paired & ~named(rig.bone_names, *NO_LEGS))[owners], ~paired[owners]


def _levelled(points: np.ndarray, limb: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """`up`, or that of the ground under fore and hind feet, if it is tipped so that only one pair is down."""
    axes = np.array([np.cross(across, up), up])
    hull = ConvexHull(points @ axes.T, qhull_options="QJ")
    for ends, normal in zip(hull.simplices, hull.equations[:, :2], strict=True):
        rear, front = np.sort(hull.points[ends] @ [-normal[1], normal[0]])
        balanced = min(-rear, front) > max(0.2 * (front - rear), 0.05)
        if limb[ends].all() and balanced and np.cos(np.radians(40)) < -normal[1] < np.cos(np.radians(3)):
            return -normal @ axes
    return up


def _up(
    points: np.ndarray,
    areas: np.ndarray,
    limb: np.ndarray,
    trunk: np.ndarray,
    across: np.ndarray,
    ways: list[np.ndarray],
) -> tuple[np.ndarray, str]:
    """The way in which the limbs hold the trunk highest."""
    ways = sorted(ways, key=lambda way: -way[2])
    lifts = np.zeros(len(ways))
    for k, way in enumerate(ways if limb.any() and trunk.any() else []):
        heights = points @ way
        order = np.flatnonzero(trunk)[np.argsort(heights[trunk])]
        belly = heights[order[np.searchsorted(np.cumsum(areas[order]), 0.1 * areas[trunk].sum())]]
        toe = np.flatnonzero(limb)[heights[limb].argmin()]
        # Raised wings would hold it up too, if it were upside down, but they spread as legs seldom do.
        wing = way[2] < -0.7 and abs(points[toe] @ across) > belly - heights[toe]
        if heights[toe] < heights.min() + 0.05 and not wing:
            lifts[k] = areas[limb & (heights < belly)].sum()
    best = int(lifts.argmax()) if lifts.max() > 2 * lifts[0] + 0.02 else 0
    return ways[best], "by its feet" if lifts[best] > 0.02 else "as is usual: it has no clear feet"


def _forward(
    rig: Rig, points: np.ndarray, areas: np.ndarray, along: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, str]:
    x, y, z = np.array([along, np.cross(up, along), up]) @ points.T
    front = rig.weights @ named(rig.bone_names, "head", "neck", "jaw", "nose", "skull", "beak", "mouth", "ear", "eye")
    back = rig.weights @ named(rig.bone_names, "tail")
    left, right = (rig.weights @ named(rig.bone_names, *side) for side in (("l", "left"), ("r", "right")))
    # A head that is right above the trunk tells nothing. Sides come second, as some riggers name them as they see them.
    for place, one, other, least in ((x, front, back, 0.1), (y, left, right, 0.02)):
        if abs(lead := _middle(place, areas * one) - _middle(place, areas * other)) > least:
            return along * np.sign(lead), "by its bones' names"
    if np.ptp(z) > UPRIGHT * np.ptp(x):  # toes reach further ahead of the shins than heels do behind
        height = (z - z.min()) / np.ptp(z)
        feet = x[height < 0.05]
        lead = (feet.min() + feet.max()) / 2 - _middle(x, areas * (height > 0.05) * (height < 0.3))
    else:  # a head is carried higher than a tail, and is wider
        ends = [x > x.max() - 0.15 * np.ptp(x), x < x.min() + 0.15 * np.ptp(x)]
        lead = np.subtract(*(z[end].max() + np.ptp(y[end]) for end in ends))
    return along if lead >= 0 else -along, "a guess from its shape; --forward overrides it"


def _middle(places: np.ndarray, shares: np.ndarray) -> float:
    """The mean of the (V,) `places` by these `shares`. Without any it is 0, the middle of the body."""
    return float(shares @ places / max(shares.sum(), 1e-12))


def _spelled(direction: np.ndarray) -> str:
    name = max(_AXES, key=lambda name: _AXES[name] @ direction)
    return name if _AXES[name] @ direction > 0.9999 else "({:.2f}, {:.2f}, {:.2f})".format(*direction)

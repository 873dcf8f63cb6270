"""From an animator's bones to a joint tree: no controls, and each bone a child of what really carries it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, depth_first_order, minimum_spanning_tree
from scipy.spatial import KDTree

from blender_scenes.rigs.data import Rig, UnfitRig
from grevy.geometry.mesh import directed_edges
from importing.figure import Figure

MANY_BONES, MOST_BONES = 56, 400
"""Above the first, small bones that hardly move are merged into their parents."""

_STILL = 0.001
_NEVER = 100.0


class Motion(NamedTuple):
    """The rigid maps that take what follows each of J joints from rest to its place in each of N frames."""

    turns: np.ndarray
    """(N, J, 3, 3)."""
    shifts: np.ndarray
    """(N, J, 3)."""

    def of(self, joints: np.ndarray | list[int]) -> "Motion":
        """That of some joints."""
        return Motion(self.turns[:, joints], self.shifts[:, joints])

    def carry(self, joint: int, points: np.ndarray) -> np.ndarray:
        """(N, ..., 3) where a joint takes (..., 3) `points`."""
        shifts = self.shifts[:, joint].reshape(-1, *[1] * (points.ndim - 1), 3)
        return np.einsum("nab,...b->n...a", self.turns[:, joint], points) + shifts


def joint_tree(rig: Rig, mirror: np.ndarray) -> tuple[Figure, Motion, list[str]]:
    """The figure, how it moves in all the clips' frames one after another, and notes on what was changed."""
    bones, motion = _working_bones(rig, mirror)
    count = len(bones.parents)
    costs, child_first = _costs(bones, motion)
    tree = minimum_spanning_tree(costs)
    carriers = breadth_first_order(tree, root := _root(bones), directed=False)[1]
    order = depth_first_order(tree, root, directed=False)[0]
    # A bone that now hangs from its former child turns about that child's head.
    joints = bones.joints[[b if b == root or child_first[b, carriers[b]] else carriers[b] for b in range(count)]]
    rows = np.argsort(order)
    parents = tuple(-1 if bone == root else int(rows[carriers[bone]]) for bone in order)
    names = tuple(bones.names[bone] for bone in order)
    figure = replace(bones, weights=bones.weights[:, order], joints=joints[order], parents=parents, names=names)
    figure, motion = _without_idle_bones(figure, motion.of(order))
    notes = [f"Kept {len(figure.names)} of {len(rig.bone_names)} bones. The others move no skin, or next to none."]
    changed = [bones.names[b] for b in order[1:] if bones.parents[b] != carriers[b] and bones.names[b] in figure.names]
    if changed:
        listed = ", ".join(changed[:8]) + f" and {len(changed) - 8} more" * (len(changed) > 8)
        notes.append(f"Hung from the bones that really carry them: {listed}.")
    return figure, motion, notes


def _working_bones(rig: Rig, mirror: np.ndarray) -> tuple[Figure, Motion]:
    """Those that move skin, and those between them, in the file's own forest."""
    every = Figure(rig.vertices, rig.faces, rig.weights, rig.heads, rig.parents, rig.bone_names, mirror)
    skinned = every.skins > 0
    between = every.below[skinned].any(axis=0) & every.below[:, skinned].any(axis=1)
    kept = np.flatnonzero(skinned | between & rig.deforms)
    if len(kept) > MOST_BONES:
        raise UnfitRig(f"has {len(kept)} bones that move skin, and the limit is {MOST_BONES}. Merge some.")
    above = every.below[kept][:, kept] & ~np.eye(len(kept), dtype=bool)
    parents = tuple(int(np.flatnonzero(column)[-1]) if column.any() else -1 for column in above.T)
    names = [rig.bone_names[bone] for bone in kept]
    names = [name + f".{k}" * (name in names[:k]) for k, name in enumerate(names)]  # of several armatures
    bones = replace(every, weights=rig.weights[:, kept], joints=rig.heads[kept], parents=parents, names=tuple(names))
    at_rest = np.broadcast_to(np.eye(3, 4), (1, len(kept), 3, 4))
    transforms = np.concatenate([*(clip.transforms[:, kept] for clip in rig.clips), at_rest])
    u, _, vt = np.linalg.svd(transforms[..., :3])
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    turns = u @ vt
    shifts = transforms[..., 3] + np.einsum("njab,jb->nja", transforms[..., :3] - turns, bones.joints)
    return bones, Motion(turns, shifts)


def _costs(bones: Figure, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
    """(B, B) what it costs to join two bones, and whether they would meet at the head of the row's bone."""
    count, heads, own = len(bones.parents), bones.joints, np.arange(len(bones.parents))
    some = Motion(*(values[:: len(values) // 150 + 1] for values in motion))
    truth = np.einsum("njab,jb->nja", some.turns, heads) + some.shifts
    slips = np.array([np.sqrt(np.square(some.carry(p, heads) - truth).sum(axis=-1).mean(axis=0)) for p in own]).T
    filed = np.array(bones.parents)[:, None] == own
    gaps = _gaps(bones)
    # Where a bone ends, as far as its skin tells.
    to_end = np.linalg.norm(heads[:, None] - (2 * bones.centres - heads), axis=-1)
    costs = slips + np.where(filed, 0.3 * gaps, gaps + 0.1 * to_end + 0.02 * bones.length)
    bare = bones.skins == 0
    costs = costs / bones.length + ((bare[:, None] | bare) & ~filed)
    costs += 10 * filed.T  # the file's own joint between two bones is the right one
    costs = (costs + costs[bones.partners][:, bones.partners]) / 2
    child_first = costs <= costs.T
    costs = np.minimum(costs, costs.T)
    # The midline is joined up first, and the sides never meet, so the tree is as symmetric as the animal.
    sides = bones.sides
    central = (sides == 0) & (np.abs(bones.centres[:, 1]) < 0.03 * bones.length)
    costs += 0.5 * ~(central[:, None] & central) + _NEVER * (sides[:, None] * sides < 0)
    rank = np.minimum(own, bones.partners) / count
    return costs + 1e-3 + 1e-6 * (rank[:, None] ** 2 + rank**2), child_first


def _gaps(bones: Figure) -> np.ndarray:
    """(B, B) distances between the bones' skins, which are zero where an edge joins them."""
    held = sparse.csr_array((bones.weights >= 0.3 * bones.weights.max(axis=0)) & (bones.weights > 0), dtype=float)
    start, end = directed_edges(bones.faces).T
    joined = (held[start].T @ held[end] + held.T @ held).toarray() > 0
    skins = [bones.vertices[column] for column in held.T.toarray() > 0]
    skins = [
        skin[:: len(skin) // 40 + 1] if len(skin) else head[None]
        for skin, head in zip(skins, bones.joints, strict=True)
    ]
    points, starts = np.vstack(skins), np.cumsum([0, *map(len, skins)])[:-1]
    gaps = np.array([np.minimum.reduceat(KDTree(skin).query(points)[0], starts) for skin in skins])
    bare = bones.skins == 0
    return np.where(joined | joined.T | bare | bare[:, None], 0, gaps)


def _root(bones: Figure) -> int:
    """The file's, if that is in the trunk. Otherwise the bone of the midline that is nearest the body's middle."""
    away = np.linalg.norm(bones.centres - bones.areas @ bones.vertices, axis=1) / bones.length
    away += (bones.sides != 0) + (bones.skins == 0)
    top = int((bones.below @ bones.skins).argmax())
    return top if away[top] < 0.3 and bones.skins[top] > 0.01 else int(away.argmin())


def _without_idle_bones(figure: Figure, motion: Motion) -> tuple[Figure, Motion]:
    carried = figure.below @ figure.skins
    parents, weights = np.array(figure.parents), figure.weights.copy()
    gone = carried == 0
    for joint in np.argsort(carried + carried[figure.partners], kind="stable"):
        pair = sorted({joint, figure.partners[joint]})
        if (~gone).sum() <= MANY_BONES or carried[joint] > 0.02:
            break
        if not gone[pair].any() and all(_idle(figure, motion, weights[:, one], one, parents[one]) for one in pair):
            for one in pair:
                weights[:, parents[one]] += weights[:, one]
                parents[parents == one] = parents[one]
            gone[pair] = True
    kept, rows = np.flatnonzero(~gone), np.cumsum(~gone) - 1
    tree = (-1, *rows[parents[kept[1:]]].tolist())
    names = tuple(figure.names[joint] for joint in kept)
    return replace(figure, weights=weights[:, kept], joints=figure.joints[kept], parents=tree, names=names), motion.of(
        kept
    )


def _idle(figure: Figure, motion: Motion, weights: np.ndarray, joint: int, parent: int) -> bool:
    """Whether the skin with these (V,) `weights` would go much the same way with the `parent`."""
    skin = np.flatnonzero(weights)
    points = np.vstack([figure.joints[joint], figure.vertices[skin[:: len(skin) // 20 + 1]]])
    return bool(np.abs(motion.carry(joint, points) - motion.carry(parent, points)).max() < _STILL * figure.length)

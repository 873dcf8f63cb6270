"""A rig's motion as one rotation a joint. Pivots move to where bones really turn, and a bone that still slides gets
two joints without skin before it, which carry it as an arm carries a hand."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from importing.figure import Figure
from importing.mirror import ACROSS
from importing.rigs.skeleton import Motion

# Shares of the length.
SLIP = 0.004
"""How far sliding bones may leave any vertex from its place."""
_FARTHEST_PIVOT, _SHORTEST_ARM = 0.06, 0.01
_ARM = 2.5
"""In units of the longest slide. It keeps the arm far from straight, where its angles would jump."""


class Linkage(NamedTuple):
    """J joints: the figure's, and the links."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    joints: np.ndarray
    serves: np.ndarray
    """(J,) the figure's joint that each is, or leads to."""
    is_link: np.ndarray
    poses: np.ndarray
    """(N, J, 3)."""
    translations: np.ndarray
    """(N, 3)."""


def link_up(figure: Figure, motion: Motion) -> Linkage:
    """With as few links as keep the skin within `SLIP`."""
    pivots = np.array([_pivot(figure, motion, joint) for joint in range(len(figure.parents))])
    linked = _sliding(figure, _slips(figure, motion, pivots))
    pivots[linked] = figure.joints[linked]
    slips = _slips(figure, motion, pivots)
    drift = _drift(figure, slips, linked)
    # What each link must make up for, in its parent's frame.
    slides = -np.einsum("njba,njb->nja", motion.turns[:, figure.parents], drift[:, figure.parents] + slips)
    reach = np.linalg.norm(slides, axis=-1).max(axis=0)
    reach = np.maximum(_ARM * np.maximum(reach, reach[figure.partners]), _SHORTEST_ARM * figure.length)
    rows: list[tuple[str, int, np.ndarray, int, Rotation]] = []
    last = {-1: -1}
    for joint, (name, parent) in enumerate(zip(figure.names, figure.parents, strict=True)):
        turn, carrier = Rotation.from_matrix(motion.turns[:, joint]), last[parent]
        if parent >= 0:
            turn = Rotation.from_matrix(motion.turns[:, parent]).inv() * turn
        if linked[joint]:
            arm = _arm(pivots[joint], figure.centres[parent], reach[joint], slides[:, joint])
            for k, (place, own) in enumerate(arm, 1):
                rows.append((f"{name}.link{k}", carrier, place, joint, own))
                turn, carrier = own.inv() * turn, len(rows) - 1
        last[joint] = len(rows)
        rows.append((name, carrier, pivots[joint], joint, turn))
    names, parents, places, serves, turns = zip(*rows, strict=True)
    is_link = ~np.isin(np.arange(len(rows)), list(last.values()))
    poses = np.stack([turn.as_rotvec() for turn in turns], axis=1)
    return Linkage(
        names, parents, np.array(places), np.array(serves), is_link, poses, motion.carry(0, pivots[0]) - pivots[0]
    )


def _pivot(figure: Figure, motion: Motion, joint: int) -> np.ndarray:
    """The point near a joint that its bone and the parent disagree on least. A partner's is its mirror image."""
    head, partner = figure.joints[joint], figure.partners[joint]
    if 0 in (joint, partner):
        return head
    slopes, gaps = [], []
    for one, flip in ((joint, 1), (partner, ACROSS)):
        parent = figure.parents[one]
        slopes.append((motion.turns[:, one] - motion.turns[:, parent]) * flip)
        gaps.append(motion.carry(parent, figure.joints[one]) - motion.carry(one, figure.joints[one]))
    slope, gap = np.concatenate(slopes), np.concatenate(gaps)
    normal = np.einsum("nab,nac->bc", slope, slope) + 2e-3 * len(slope) * np.eye(3)
    move = np.linalg.solve(normal, np.einsum("nab,na->b", slope, gap))
    move *= min(1, _FARTHEST_PIVOT * figure.length / max(float(np.linalg.norm(move)), 1e-12))
    before, after = (np.linalg.norm(left, axis=1).max() for left in (gap, gap - slope @ move))
    return head + move if after < 0.75 * before - 1e-4 * figure.length else head


def _slips(figure: Figure, motion: Motion, pivots: np.ndarray) -> np.ndarray:
    """(N, J, 3) from where each pivot should be to where its parent would take it."""
    parents = np.maximum(figure.parents, 0)
    turns, shifts = motion.turns[:, parents] - motion.turns, motion.shifts[:, parents] - motion.shifts
    return np.einsum("njab,jb->nja", turns, pivots) + shifts


def _drift(figure: Figure, slips: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """(N, J, 3) each bone's error. It adds up down the tree, and a link sets it back to zero."""
    drift = np.zeros_like(slips)
    for joint in np.flatnonzero(~linked)[1:]:
        drift[:, joint] = drift[:, figure.parents[joint]] + slips[:, joint]
    return drift


def _sliding(figure: Figure, slips: np.ndarray) -> np.ndarray:
    """(J,) which joints need links. Both of a pair get them, so that poses can be mirrored."""
    count = len(figure.parents)
    # The error is convex in the weights, so the vertices that follow each bone most are about the worst.
    probes = figure.weights[np.unique(np.argsort(-figure.weights, axis=0)[:4])]
    pairs = {joint: np.isin(np.arange(count), [joint, figure.partners[joint]]) for joint in range(1, count)}
    pairs = {joint: pair for joint, pair in pairs.items() if joint <= figure.partners[joint]}

    def excess(linked: np.ndarray) -> float:
        errors = np.linalg.norm(probes @ _drift(figure, slips, linked), axis=-1).max(axis=0)
        return float((errors / figure.length - SLIP).clip(0).sum())

    worst = np.linalg.norm(slips, axis=-1).max(axis=0) / figure.length
    order = sorted(pairs, key=lambda joint: -worst[pairs[joint]].max())
    linked, added = np.zeros(count, bool), []
    for joint in order:
        if not excess(linked):
            break
        linked |= pairs[joint]
        added.append(joint)
    for joint in reversed(added):
        if not excess(linked & ~pairs[joint]):
            linked &= ~pairs[joint]
    return linked


def _arm(hand: np.ndarray, body: np.ndarray, length: float, slides: np.ndarray) -> list[tuple[np.ndarray, Rotation]]:
    """The places and (N,) turns of a shoulder and an elbow that move `hand` by the (N, 3) `slides`.

    At rest the arm is bent square, lies in a plane of constant y, and comes from the direction of `body`.
    """
    angle = np.arctan2(body[2] - hand[2], body[0] - hand[0])
    upper, fore = (-length * np.array([np.cos(a), 0, np.sin(a)]) for a in (angle - np.pi / 4, angle + np.pi / 4))
    targets = upper + fore + slides
    spans = np.linalg.norm(targets, axis=1)
    hinge = np.cross(upper, fore) / length**2
    elbow = Rotation.from_rotvec(np.outer(np.pi / 2 - 2 * np.arcsin(spans / (2 * length)), hinge))
    reached = upper + elbow.apply(fore)
    shoulder = Rotation.from_quat(np.column_stack([np.cross(reached, targets), spans**2 + (reached * targets).sum(1)]))
    return [(hand - upper - fore, shoulder), (hand - fore, elbow)]

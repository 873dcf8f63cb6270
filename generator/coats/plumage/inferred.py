"""Stand-ins for the built-in bird's attributes, on a bird that has only landmarks and loose feathers, as AVES does."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from grevy.curves import smoothstep
from grevy.geometry.mesh import directed_edges, normalised
from grevy.model.animal import AnimalModel


def inferred_attributes(model: AnimalModel, marks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From the (3,) places of its landmarks. What it cannot tell, such as the claws, is zero."""
    points, edges = model.template, directed_edges(model.faces)
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(points),) * 2)
    pieces = sparse.csgraph.connected_components(graph, directed=False)[1]
    fields: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(points), np.float32))
    fields["along"], fields["around"] = _tube(points, marks)
    bill = marks["bill_tip"] - marks["bill_base"]
    ahead = (points - marks["bill_base"]) @ bill / max(bill @ bill, 1e-12)
    fields["bill"], fields["bill_along"] = smoothstep(-0.3, 0.3, ahead), ahead.clip(0, 1)
    fields["bare_leg"] = smoothstep(1.1, 0.9, points[:, 2] / max(marks["left_shin"][2], 1e-6))
    wing, tail = (_in_part(model, word) for word in ("wing", "tail"))
    # The arm is part of the skin, and takes the colours of the back.
    fields["around"] *= 1 - 0.4 * (wing & (points[:, 2] < marks["throat"][2]))
    for group, is_tail in ((wing, False), (tail, True)):
        own = [pieces == piece for piece in np.unique(pieces[group]) if piece != np.bincount(pieces).argmax()]
        _plates(points, own, is_tail, fields)
    return fields


def _tube(points: np.ndarray, marks: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """`along` and `around`, from rungs that join the bird's upper outline to its lower."""
    up = np.array([0, 0, 0.4 * np.linalg.norm(marks["left_eye"] - marks["right_eye"])])
    ends = [
        (marks["bill_base"] + up, marks["bill_base"] - up),
        (marks["crown"], marks["throat"]),
        (marks["nape"], (marks["throat"] + marks["breast"]) / 2),
        (marks["back"], marks["belly"]),
        (marks["tail_base"] + up, marks["tail_base"] - up),
    ]
    places = np.cumsum([0, *np.linalg.norm(np.diff(np.mean(ends, axis=1), axis=0), axis=1)])

    def rungs(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = [np.interp(share * places[-1], places, column) for column in np.reshape(ends, (-1, 6)).T]
        top, bottom = np.column_stack(columns[:3]), np.column_stack(columns[3:])
        return (top + bottom) / 2, normalised(top - bottom)

    middles, ups = rungs(np.linspace(0, 1, 100))
    behind = ((points[:, None] - middles) * np.cross(ups, [0, 1, 0])).sum(axis=2)
    back = smoothstep(-0.01, 0.01, behind / max(places[-1], 1e-6)).mean(axis=1)
    middles, ups = rungs(back)
    return 1 - back, np.arctan2(np.abs(points[:, 1]), ((points - middles) * ups).sum(axis=1)) / np.pi


def _in_part(model: AnimalModel, word: str) -> np.ndarray:
    chosen = np.array([word in name for name in model.part_names])[model.face_parts]
    return np.bincount(model.faces[chosen].ravel(), minlength=len(model.template)) > 0


def _plates(points: np.ndarray, plates: list[np.ndarray], tail: bool, fields: dict[str, np.ndarray]) -> None:
    """Fill in the feathers of the tail, or of the wings: there the longest are primaries and the shortest coverts."""
    lengths = [max(float(np.ptp(points[plate, 0])), 1e-6) for plate in plates]
    reaches = [max(abs(float(points[plate, 1].mean())), 1e-6) for plate in plates]
    for plate, length, reach in zip(plates, lengths, reaches, strict=True):
        x, y, _ = (points[plate] - points[plate].mean(axis=0)).T
        along, share = (x.max() - x) / length, length / max(lengths)
        outward = (y - x * (x @ y) / max(x @ x, 1e-12)) * np.sign(points[plate, 1].mean())
        across = outward / max(np.abs(outward).max(), 1e-6)
        group = "rectrix" if tail else "primary" if share > 0.72 else "secondary" if share > 0.45 else "covert"
        rank = reach / max(reaches) if tail else share
        if group == "covert":
            along, rank = 0.5 + 0.5 * along, rank + 0.03 * across
        for name, values in (group, 1), ("feather_along", along), ("feather_across", across), ("feather_rank", rank):
            fields[name][plate] = values

"""The tree in shape space, beside the tree itself."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from capture.morphometrics.brownian import Ancestors
from capture.morphometrics.labels import placed
from capture.morphometrics.traits import Traits
from capture.morphometrics.tree import Tree

MOST_NAMED = 50
"""With more species, only the outermost are named, and the tree itself is not drawn."""
MOST_VECTOR_POINTS = 5000
INK = "#33373d"
STYLE: Any = {
    "font.size": 9,
    "text.hinting": "no_hinting",  # so that a label is as wide at any resolution
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "grevy",
}


def draw(tree: Tree, individuals: Traits, ancestors: Ancestors, same_units: bool) -> Figure:
    """The first two traits against each other, or a single one against the distance from the root."""
    count, place = len(tree.names), {name: k for k, name in enumerate(tree.names)}
    owners = np.array([place[name] for name in individuals.species])
    nodes, points, titles = ancestors.states[:, :2], individuals.values[:, :2], individuals.names[:2]
    root = ancestors.intervals[1, 0, :2] - nodes[0]
    if len(titles) == 1:
        nodes, points = np.c_[tree.heights, nodes], np.c_[tree.heights[tree.tips][owners], points]
        titles, root = ["distance from the root", *titles], np.r_[0, root]
    colours = mpl.colormaps["turbo"](np.linspace(0.03, 0.97, count))[:, :3] * 0.92
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure = Figure((11, 7) if count <= MOST_NAMED else (8.5, 7.5), layout="constrained")
        FigureCanvasAgg(figure)
        if count <= MOST_NAMED:
            key, space = figure.subplots(1, 2, width_ratios=(1, 4))
            _phylogram(key, tree, colours)
        else:
            space = figure.subplots()
        scale = min(1, (MOST_NAMED / count) ** 0.5)
        many = len(points) + len(nodes) > MOST_VECTOR_POINTS
        if len(points) > count:
            style: Any = {"s": 11 * scale**0.5, "alpha": 0.45, "linewidths": 0, "rasterized": many}
            space.scatter(*points.T, c=colours[owners], label="individual", **style)
        branches = np.stack([nodes[tree.parents[1:]], nodes[1:]], axis=1)
        space.add_collection(LineCollection(list(branches), colors=INK, linewidths=0.9 * scale**0.7, rasterized=many))
        style = {"s": 62 * scale, "edgecolors": INK, "linewidths": 0.7 * scale, "zorder": 4, "rasterized": many}
        tips, seen = nodes[tree.tips], ~ancestors.variances[tree.tips, :2].any(axis=1)
        space.scatter(*tips[seen].T, c=colours[seen], label="species" + " mean" * (len(points) > count), **style)
        if not seen.all():
            space.scatter(*tips[~seen].T, c=colours[~seen], marker="X", label="trait estimated", **style)
        space.scatter(*nodes[tree.ancestors].T, c="white", label="ancestor", **style | {"s": 18 * scale, "zorder": 3})
        style = {"color": INK, "ecolor": "#8d939b", "elinewidth": 0.7, "capsize": 2, "markersize": 5.5, "zorder": 2.5}
        mark, _, bars = space.errorbar(*nodes[0], root[1], root[0] or None, "D", label="root, 95% interval", **style)
        mark.set_zorder(5)
        for bar in bars:
            bar.set_linestyle((0, (3, 3)))  # or they pass for branches
        space.set_xlabel(_shown(titles[0]).replace("umap", "UMAP"))
        space.set_ylabel(_shown(titles[1]).replace("umap", "UMAP"))
        space.margins(0.1)
        if len(individuals.names) == 1:
            space.set_xlim(np.array([-0.05, 1.4]) * tree.heights.max())  # the names go to the right of the tips
        elif same_units:
            space.set_aspect("equal", "datalim")
        legend = space.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, handletextpad=0.3, borderaxespad=0)
        for handle in legend.legend_handles[:-2]:
            handle.set(facecolor="#8d939b")
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # the labels are placed for this layout
        space.autoscale(False)
        _label(space, tree, nodes, points, np.vstack([branches, *(bar.get_segments() for bar in bars)]))
    return figure


def save(figure: Figure, stem: Path) -> None:
    """As PNG, SVG and PDF, without the date, so that a run repeats to the byte."""
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        for suffix, metadata in ((".png", {}), (".svg", {"Date": None}), (".pdf", {"CreationDate": None})):
            figure.savefig(stem.with_suffix(suffix), dpi=300, metadata=metadata)


def _phylogram(axes: Axes, tree: Tree, colours: np.ndarray) -> None:
    x, y = tree.heights, np.zeros(len(tree.parents))
    y[tree.tips] = np.arange(len(tree.tips))
    for node in tree.ancestors[::-1]:
        y[node] = y[tree.parents == node][[0, -1]].mean()
    elbows = [[(x[up], y[up]), (x[up], y[node]), (x[node], y[node])] for node, up in enumerate(tree.parents) if node]
    axes.add_collection(LineCollection(elbows, colors=INK, linewidths=0.9))
    size = min(62, 1500 / len(tree.tips))
    axes.scatter(x[tree.tips], y[tree.tips], size, colours, edgecolors=INK, linewidths=0.7, zorder=3, clip_on=False)
    axes.scatter(x[tree.ancestors], y[tree.ancestors], size / 3.5, "white", edgecolors=INK, linewidths=0.7, zorder=3)
    axes.set_yticks(y[tree.tips], map(_shown, tree.names), style="italic", size=8 if size > 50 else 7)
    axes.tick_params(axis="y", left=False, labelleft=False, labelright=True, pad=2)
    axes.spines["left"].set_visible(False)
    axes.set(xlabel="distance from the root", ylim=(len(tree.tips) - 0.4, -0.6))


def _label(axes: Axes, tree: Tree, nodes: np.ndarray, points: np.ndarray, lines: np.ndarray) -> None:
    to_pixels, to_data = axes.transData.transform, axes.transData.inverted().transform
    tips = to_pixels(nodes[tree.tips])
    named = np.argsort(-np.linalg.norm(tips - tips.mean(axis=0), axis=1), kind="stable")
    named = named if len(named) <= MOST_NAMED else named[: MOST_NAMED // 2]
    style: Any = {"style": "italic", "size": 8 if len(tips) <= 25 else 7, "ha": "center", "va": "center", "zorder": 6}
    texts = [axes.text(0, 0, _shown(tree.names[k]), **style) for k in named]
    sizes = np.array([text.get_window_extent().size for text in texts])
    ends = to_pixels(lines.reshape(-1, 2)).reshape(-1, 2, 2)
    steps = (np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / 4).astype(int) + 2
    clutter = np.vstack([to_pixels(points), *(np.linspace(a, b, n) for (a, b), n in zip(ends, steps, strict=True))])
    clutter, marks = (np.unique(some.round(), axis=0) for some in (clutter, to_pixels(nodes)))
    boxes = placed(tips[named], sizes, np.array(axes.bbox.extents), marks, clutter)
    for text, tip, box in zip(texts, tips[named], boxes, strict=True):
        if np.isnan(box[0]):
            text.remove()
            continue
        text.set_position(tuple(to_data((box[:2] + box[2:]) / 2)))
        text.set_bbox({"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.3})
        axes.plot(*to_data([tip, np.clip(tip, box[:2] - 1, box[2:] + 1)]).T, color="#8d939b", linewidth=0.5, zorder=2)


def _shown(name: str) -> str:
    plain = "".join(letter if letter.isprintable() else " " for letter in name.replace("_", " "))
    return plain if len(plain) <= 40 else plain[:39] + "…"

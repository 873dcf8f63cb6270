"""The sheet of the learned shape space: the paper's Figure 7."""

import cv2
import numpy as np

from grevy.geometry.mesh import barycentric, interpolate, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.scoring.stored import ShapeLayer

FEATURES = 4
SIGMAS = 3

_WIDTH, _CAPTION, _FINE = 400, 30, 2
_CLAY, _INWARDS, _OUTWARDS = np.array([[225, 222, 215], [45, 115, 225], [230, 70, 45]])
_PAPER, _INK = (255, 255, 255), (50, 50, 55)
_SIDE, _TOP = np.array([[[1, 0, 0], [0, 0, -1], [0, -1, 0]], [[1, 0, 0], [0, -1, 0], [0, 0, 1]]])
"""From the model's frame to right, down and towards the eye."""
_LAMP = np.array([-0.35, -0.5, 0.79])


def widest_features(shapes: np.ndarray, layer: ShapeLayer) -> tuple[np.ndarray, np.ndarray]:
    """The `FEATURES` columns of (N, S) `shapes` that vary most, and for each the (2, S) mean ∓ `SIGMAS` σ of it.

    A feature's own scale is arbitrary, and one that moves nothing is free to drift. So its σ is compared in metres.
    """
    spread = shapes.std(axis=0)
    chosen = np.argsort(-spread * np.linalg.norm(layer.directions, axis=(1, 2)), kind="stable")[:FEATURES]
    steps = SIGMAS * np.diag(spread)[chosen]
    return chosen, shapes.mean(axis=0) + np.stack([-steps, steps], axis=1)


def shape_sheet(model: AnimalModel, shapes: np.ndarray, layer: ShapeLayer) -> np.ndarray:
    """An RGB picture, from the (N, S) shape features of N animals."""
    chosen, ends = widest_features(shapes, layer)
    mean = model.template + layer.deform(shapes.mean(axis=0))
    columns = [[("Template", model.template, model.template), ("The network's mean", mean, model.template)]]
    for feature, pair in zip(chosen, ends, strict=True):
        signed = zip("-+", model.template + layer.deform(pair), strict=True)
        columns.append([(f"Feature {feature}, {sign}{SIGMAS} sd", mesh, mean) for sign, mesh in signed])
    meshes = np.concatenate([mesh for column in columns for _, mesh, _ in column])
    bounds = np.stack([meshes.min(axis=0), meshes.max(axis=0)]) + np.array([[-0.03], [0.03]]) * model.length
    sheet = np.hstack([np.vstack([_cell(model, *cell, bounds) for cell in column]) for column in columns])
    legend = (
        f"The shape features that vary most over {len(shapes):,} predictions, round their mean. Red has moved outwards "
        "and blue inwards, from the outlined shape: the template in the first column, the mean in the others."
    )
    return np.vstack([sheet, _caption(legend, sheet.shape[1])])


def _cell(model: AnimalModel, title: str, mesh: np.ndarray, before: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    outwards = np.einsum("ij,ij->i", mesh - before, vertex_normals(before, model.faces))
    swelling = (outwards / max(np.percentile(np.abs(outwards), 99), 1e-3 * model.length)).clip(-1, 1)[:, None]
    if mesh is not before:
        title += f": up to {1000 * np.linalg.norm(mesh - before, axis=1).max():,.0f} mm"
    colours = _CLAY + np.abs(swelling) * (np.where(swelling > 0, _OUTWARDS, _INWARDS) - _CLAY)
    scale = _FINE * _WIDTH / float(np.ptp(bounds, axis=0).max())
    views = [_view(model, mesh @ turn.T, before @ turn.T, colours, bounds @ turn.T, scale) for turn in (_SIDE, _TOP)]
    return np.vstack([_caption(title, _WIDTH), *views])


def _view(
    model: AnimalModel, mesh: np.ndarray, before: np.ndarray, colours: np.ndarray, bounds: np.ndarray, scale: float
) -> np.ndarray:
    """Without perspective. The points and their `bounds` are already turned for the view."""
    height = int(np.ptp(bounds[:, 1]) * scale / _FINE) + 1
    shape = (_FINE * height, _FINE * _WIDTH)
    middle = [shape[1] / 2, shape[0] / 2, _FINE * _WIDTH]  # the last keeps nearness positive
    points, earlier = ((vertices - bounds.mean(axis=0)) * scale + middle for vertices in (mesh, before))
    face = rasterise(points, model.faces, shape).face
    rows, columns = np.nonzero(face >= 0)
    corners = model.faces[face[rows, columns]]
    weights = barycentric(points[corners, :2], np.column_stack([columns, rows]))
    light = 0.35 + 0.7 * np.abs(vertex_normals(mesh, model.faces) @ _LAMP)
    picture = np.full((*shape, 3), _PAPER, np.uint8)
    picture[rows, columns] = interpolate(colours * light[:, None], corners, weights).clip(0, 255)
    covered = (rasterise(earlier, model.faces, shape).face >= 0).view(np.uint8)
    cv2.drawContours(picture, cv2.findContours(covered, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _INK)
    return cv2.resize(picture, (_WIDTH, height), interpolation=cv2.INTER_AREA)


def _caption(text: str, width: int) -> np.ndarray:
    strip = np.full((_CAPTION, width, 3), _PAPER, np.uint8)
    cv2.putText(strip, text, (12, _CAPTION - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.48, _INK, 1, cv2.LINE_AA)
    return strip

"""Fitting pose, shape and translation to what a network finds, by a few Gauss-Newton steps: markers in 3D, and then
the outline as well."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from grevy.fitting.energy import Level, outline_pulls
from grevy.fitting.engine import NewtonStage, Quadratic, Tensors, descend
from grevy.fitting.outlines import REACH, Outline, simplified, trace_map
from grevy.fitting.rig import Bones, Rig, Skin
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body, Variables

STEPS = 3
SHAPE_SPREAD = 0.5
"""How far each beta is expected to move from the start."""
SLIDE_SPREAD = 0.5
"""The same for the translation, in body lengths."""
SOFTNESS = 2.0
"""Errors of many times this many spreads count for little."""
MAP_SIZE = 240
"""Pixels along each side of a crop's map of chances, when its outline is traced."""

Rounds = Sequence[tuple[Level, int]]
"""How closely to look at the outline, and for how many steps."""


def marker_points(variables: Variables, markers: Tensor) -> Tensor:
    """(N, P, 3) markers in the camera frame as places, and depth behind their mean in the same unit."""
    depth = markers[..., 2:]
    behind = (depth / depth.mean(dim=1, keepdim=True) - 1) * variables.focal[:, None, None]
    return torch.cat([variables.project(markers), behind], dim=-1)


def outline_of(chances: np.ndarray, level: float) -> Outline | None:
    """Where the (h, w) `chances` that the animal covers each cell of a crop pass `level`, if they do."""
    soft = cv2.resize(chances, (MAP_SIZE, MAP_SIZE), interpolation=cv2.INTER_CUBIC)
    if not soft.max() > level:
        return None
    edges = np.array([[-1.0, -1], [1, 1]])
    return trace_map(np.pad(soft, round(MAP_SIZE * (REACH - 1) / 2)), level, edges, 2 / MAP_SIZE)


def fit_points(
    body: Body,
    start: Variables,
    weights: Tensor,
    points: Tensor,
    spreads: Tensor,
    pose_covariance: Tensor,
    outlines: Sequence[Outline | None] = (),
    rounds: Rounds = (),
) -> Variables:
    """Move `start` until the markers with (P, V) `weights` lie at the (N, P, 3) `points`, as `marker_points` has them,
    and in the further `rounds` until the silhouettes also meet their `outlines`.

    `spreads` are the points' (N, P, 3) expected errors. `pose_covariance` is the (3J, 3J) one of the Rodrigues vectors
    from `start`'s turns to the true ones. The focal length stays.
    """
    count, joints = start.turns.shape[:2]
    rig, skin = Rig(body, start.deformation), Skin.of(body, start.deformation, weights)
    plain, moves = Skin.of(body, torch.zeros_like(body.template)), start.deformation.mT
    sizes = {"turns": 3 * joints, "betas": len(body.shape_dirs), "slide": 3}
    others = [
        points.new_full((sizes["betas"],), SHAPE_SPREAD),
        points.new_full((3,), SLIDE_SPREAD * body.model.length),
    ]
    stiffness = torch.block_diag(torch.linalg.inv(pose_covariance), torch.cat(others).pow(-2).diag())
    axes = torch.eye(3).to(points)[..., None].expand(count, 3, 3, len(weights))

    def moved(values: Tensors) -> Variables:
        turns = start.turns @ rotation_matrix(values["turns"].unflatten(1, (joints, 3)))
        return start._replace(turns=turns, translation=start.translation + values["slide"])

    def vertices(index: Tensor) -> Skin:
        picked = plain.pick(index)
        return picked._replace(rest=picked.rest + moves.gather(2, index.unsqueeze(-2).expand(count, 3, -1)))

    def by_outline(now: Variables, bones: Bones, betas: Tensor, level: Level) -> tuple[Tensor, Tensor, Tensor]:
        """The energy, and its quadratic as (N, X, R) slopes of (N, R) errors."""
        mesh = simplified(body.model, level.cell, level.patch)
        surface = vertices(torch.from_numpy(mesh.vertices).to(points.device)).posed(bones, betas)
        places = now.project(surface.mT + now.translation[:, None]).mT.nan_to_num(0, 0, 0).contiguous().cpu().numpy()
        energy, index, ways, errors = (one.to(points.device) for one in outline_pulls(places, mesh, outlines, level))
        pulled = vertices(index)
        across, depth = (pulled.posed(bones, betas) + now.translation[..., None]).unsqueeze(2).split((2, 1), dim=1)
        ways = torch.cat([ways, -(ways * across / depth).sum(dim=1, keepdim=True)], dim=1)
        ways = ways * now.focal[:, None, None, None] / depth
        return energy, torch.cat([*rig.slopes(bones, betas, pulled, ways), ways], dim=1).flatten(2), errors.flatten(1)

    def expand(level: Level | None, values: Tensors, step: int) -> Quadratic:
        now, betas = moved(values), values["betas"]
        bones = rig.bones(now.turns, betas)
        markers = skin.posed(bones, betas).mT + now.translation[:, None]
        error = (marker_points(now, markers) - points) / spreads
        slopes = torch.cat([*rig.slopes(bones, betas, skin, axes), axes], dim=1).permute(0, 3, 2, 1)
        slopes = _through_camera(now.focal, markers, slopes) / spreads[..., None]
        # The start may be far off, so the first steps trust every marker.
        wary = level is not None or step > 1
        root = (1 + error.square().mean(dim=-1, keepdim=True) / SOFTNESS**2 * wary).rsqrt()
        slopes, error = (slopes * root[..., None]).flatten(1, 2).mT, (error * root).flatten(1)
        change = torch.cat([values[name] for name in sizes], dim=1)
        energy = error.square().sum(1) + (change @ stiffness * change).sum(1)
        if level is not None:
            outline_energy, outline_slopes, outline_error = by_outline(now, bones, betas, level)
            energy = energy + outline_energy
            slopes, error = torch.cat([slopes, outline_slopes], dim=2), torch.cat([error, outline_error], dim=1)
        gradient = (slopes @ error[..., None])[..., 0] + change @ stiffness
        return Quadratic(energy, lambda: (gradient, slopes @ slopes.mT + stiffness))

    nothing = {name: points.new_zeros((count, size)) for name, size in sizes.items()}
    plan = [(None, STEPS), *(rounds if any(outlines) else ())]
    found = descend(nothing, [NewtonStage(partial(expand, level), tuple(sizes), steps) for level, steps in plan]).values
    return moved(found)._replace(deformation=start.deformation + torch.tensordot(found["betas"], body.shape_dirs, 1))


def _through_camera(focal: Tensor, markers: Tensor, slopes: Tensor) -> Tensor:
    """The (N, P, 3, X) `slopes` of `markers` as slopes of their `marker_points`."""
    across, depth = markers[..., :2, None], markers[..., 2:, None]
    sideways, away = slopes[:, :, :2], slopes[:, :, 2:]
    middle, middle_away = depth.mean(dim=1, keepdim=True), away.mean(dim=1, keepdim=True)
    changes = (sideways - across * away / depth) / depth, (away - depth * middle_away / middle) / middle
    return torch.cat(changes, dim=2) * focal[:, None, None, None]

"""Fitting pose, shape and translation to markers found in 3D, by a few Gauss-Newton steps."""

import torch
from torch import Tensor

from grevy.fitting.engine import NewtonStage, Quadratic, Tensors, descend
from grevy.fitting.rig import Rig, Skin
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body, Variables

STEPS = 4
SHAPE_SPREAD = 0.5
"""How far each beta is expected to move from the start."""
SLIDE_SPREAD = 0.5
"""The same for the translation, in body lengths."""
SOFTNESS = 2.0
"""Errors of many times this many spreads count for little."""


def marker_points(variables: Variables, markers: Tensor) -> Tensor:
    """(N, P, 3) markers in the camera frame as places, and depth behind their mean in the same unit."""
    depth = markers[..., 2:]
    behind = (depth / depth.mean(dim=1, keepdim=True) - 1) * variables.focal[:, None, None]
    return torch.cat([variables.project(markers), behind], dim=-1)


def fit_points(
    body: Body, start: Variables, weights: Tensor, points: Tensor, spreads: Tensor, pose_covariance: Tensor
) -> Variables:
    """Move `start` until the markers with (P, V) `weights` lie at the (N, P, 3) `points`, as `marker_points` has them.

    `spreads` are the points' (N, P, 3) expected errors. `pose_covariance` is the (3J, 3J) one of the Rodrigues vectors
    from `start`'s turns to the true ones. The focal length stays.
    """
    count, joints = start.turns.shape[:2]
    rig, skin = Rig(body, start.deformation), Skin.of(body, start.deformation, weights)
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

    def expand(values: Tensors, step: int) -> Quadratic:
        now, betas = moved(values), values["betas"]
        bones = rig.bones(now.turns, betas)
        markers = skin.posed(bones, betas).mT + now.translation[:, None]
        error = (marker_points(now, markers) - points) / spreads
        slopes = torch.cat([*rig.slopes(bones, betas, skin, axes), axes], dim=1).permute(0, 3, 2, 1)
        slopes = _through_camera(now.focal, markers, slopes) / spreads[..., None]
        # The start may be far off, so the first steps trust every marker.
        trust = 1 / (1 + error.square().mean(dim=-1, keepdim=True) / SOFTNESS**2 * (step > 1))
        trusted = (slopes * trust[..., None]).flatten(1, 2).mT
        change = torch.cat([values[name] for name in sizes], dim=1)
        gradient = (trusted @ error.flatten(1)[..., None])[..., 0] + change @ stiffness
        energy = (error.square() * trust).sum((1, 2)) + (change @ stiffness * change).sum(1)
        return Quadratic(energy, lambda: (gradient, trusted @ slopes.flatten(1, 2) + stiffness))

    nothing = {name: points.new_zeros((count, size)) for name, size in sizes.items()}
    found = descend(nothing, [NewtonStage(expand, tuple(sizes), STEPS)]).values
    return moved(found)._replace(deformation=start.deformation + torch.tensordot(found["betas"], body.shape_dirs, 1))


def _through_camera(focal: Tensor, markers: Tensor, slopes: Tensor) -> Tensor:
    """The (N, P, 3, X) `slopes` of `markers` as slopes of their `marker_points`."""
    across, depth = markers[..., :2, None], markers[..., 2:, None]
    sideways, away = slopes[:, :, :2], slopes[:, :, 2:]
    middle, middle_away = depth.mean(dim=1, keepdim=True), away.mean(dim=1, keepdim=True)
    changes = (sideways - across * away / depth) / depth, (away - depth * middle_away / middle) / middle
    return torch.cat(changes, dim=2) * focal[:, None, None, None]

"""Fitting pose, shape and translation to markers found in 3D, by a few Gauss-Newton steps."""

import torch
from torch import Tensor

from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body, Variables, blend
from grevy.model.skinning import chain_transforms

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
    rig = _Rig(body, weights, start.deformation)
    sizes = 3 * joints, len(body.shape_dirs), 3
    others = [points.new_full((sizes[1],), SHAPE_SPREAD), points.new_full((3,), SLIDE_SPREAD * body.model.length)]
    stiffness = torch.block_diag(torch.linalg.inv(pose_covariance), torch.cat(others).pow(-2).diag())
    change = points.new_zeros((count, sum(sizes)))

    def moved() -> tuple[Variables, Tensor]:
        turn, betas, slide = change.split(sizes, dim=1)
        turns = start.turns @ rotation_matrix(turn.unflatten(1, (joints, 3)))
        return start._replace(turns=turns, translation=start.translation + slide), betas

    for step in range(STEPS):
        now, betas = moved()
        markers, slopes = rig.pose(now, betas)
        error = (marker_points(now, markers) - points) / spreads
        slopes = _through_camera(now.focal, markers, slopes) / spreads[..., None]
        # The start may be far off, so the first steps trust every marker.
        trust = 1 / (1 + error.square().mean(dim=-1, keepdim=True) / SOFTNESS**2 * (step > 1))
        trusted = (slopes * trust[..., None]).flatten(1, 2).mT
        gradient = trusted @ error.flatten(1)[..., None] + (change @ stiffness)[..., None]
        change = change - torch.linalg.solve_ex(trusted @ slopes.flatten(1, 2) + stiffness, gradient).result[..., 0]
    now, betas = moved()
    return now._replace(deformation=start.deformation + torch.tensordot(betas, body.shape_dirs, 1))


class _Rig:
    """The markers alone, skinned as if they were vertices. That is near enough, since each spans little skin."""

    def __init__(self, body: Body, weights: Tensor, deformation: Tensor) -> None:
        self.parents = body.model.parents
        self.rest, self.joints = blend(weights, body.template + deformation), body.rest_joints(deformation)
        self.rest_dirs, self.joint_dirs = blend(weights, body.shape_dirs), blend(body.joint_regressor, body.shape_dirs)
        self.weights = weights @ body.weights
        follows = torch.eye(len(self.parents))
        for joint, parent in list(enumerate(self.parents))[1:]:
            follows[joint] += follows[parent]
        self.follows = follows.to(weights)
        """(J, J) whether the row's joint moves with the column's."""

    def pose(self, variables: Variables, betas: Tensor) -> tuple[Tensor, Tensor]:
        """(N, P, 3) markers, and their (N, P, 3, 3J + B + 3) slopes by each joint's turn, beta and translation."""
        rest = self.rest + torch.tensordot(betas, self.rest_dirs, 1)
        joints = self.joints + torch.tensordot(betas, self.joint_dirs, 1)
        transforms = chain_transforms(joints, self.parents, variables.turns)
        turns, shifts = transforms[..., :3], transforms[..., 3]
        shares = (torch.einsum("njab,npb->npja", turns, rest) + shifts[:, None]) * self.weights[..., None]
        pivots = (turns @ joints[..., None])[..., 0] + shifts
        arms = self.follows.T @ shares - (self.weights @ self.follows)[..., None] * pivots[:, None]
        by_turn = torch.linalg.cross(turns.mT[:, None], arms[..., None, :])

        # A joint that shifts at rest shifts all that follows it, by the difference of its parent's turn and its own.
        level = torch.eye(3).to(turns).expand(len(turns), 1, 3, 3)
        before = torch.cat([level, turns[:, list(self.parents[1:])]], dim=1)
        drift = torch.einsum("njab,sjb->njsa", before - turns, self.joint_dirs)
        by_beta = torch.einsum("pj,njsa->npsa", self.weights @ self.follows, drift)
        by_beta += torch.einsum("npab,spb->npsa", torch.einsum("pj,njab->npab", self.weights, turns), self.rest_dirs)
        slopes = torch.cat([by_turn.flatten(2, 3), by_beta, level.expand(-1, len(self.weights), 3, 3)], dim=2)
        return shares.sum(dim=2) + variables.translation[:, None], slopes.mT


def _through_camera(focal: Tensor, markers: Tensor, slopes: Tensor) -> Tensor:
    """The (N, P, 3, X) `slopes` of `markers` as slopes of their `marker_points`."""
    across, depth = markers[..., :2, None], markers[..., 2:, None]
    sideways, away = slopes[:, :, :2], slopes[:, :, 2:]
    middle, middle_away = depth.mean(dim=1, keepdim=True), away.mean(dim=1, keepdim=True)
    changes = (sideways - across * away / depth) / depth, (away - depth * middle_away / middle) / middle
    return torch.cat(changes, dim=2) * focal[:, None, None, None]

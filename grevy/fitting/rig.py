"""Points on the skin of posed animals, and their slopes by each joint's turn and each beta.

Points run along the last axis here, which keeps the inner loops long.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from grevy.model.body import Body, blend
from grevy.model.skinning import chain_transforms, pose_drive


class Bones(NamedTuple):
    """The skeletons of N posed animals."""

    maps: Tensor
    """(N, J, 3, 4) from rest to pose."""
    pivots: Tensor
    """(N, J, 3) the joints."""
    drive: Tensor | None = None
    """(N, 9 (J - 1)) the amount of each pose blend shape, if the model has those."""


class Skin(NamedTuple):
    """P points of N animals. What is the same for all may lack the first axis.

    A blend of vertices, such as a landmark, is skinned as if it were one. That is near enough if it spans little skin.
    """

    rest: Tensor
    """(N, 3, P) with all betas at zero."""
    dirs: Tensor
    """(N, B, 3, P) their change with each beta, and after those with each pose blend shape."""
    weights: Tensor
    """(N, J, P)."""

    @classmethod
    def of(cls, body: Body, deformation: Tensor, blends: Tensor | None = None) -> "Skin":
        """All vertices, or their (P, V) `blends`, of the template plus a (N, V, 3) or (V, 3) `deformation`."""
        dirs = body.shape_dirs if body.pose_dirs is None else torch.cat([body.shape_dirs, body.pose_dirs])
        parts = (body.template + deformation).mT, dirs.mT, body.weights.T
        return cls(*(part.contiguous() if blends is None else part @ blends.T for part in parts))

    def pick(self, index: Tensor) -> "Skin":
        """The points with these (P,) or (N, P) numbers, of a skin that is the same for all."""
        if index.ndim == 1:
            return Skin(*(part[..., index] for part in self))
        flat = (part.flatten(0, -2).index_select(1, index.flatten()) for part in self)
        shapes = ((*part.shape[:-1], *index.shape) for part in self)
        return Skin(*(part.view(shape).movedim(-2, 0) for part, shape in zip(flat, shapes, strict=True)))

    def shaped(self, bones: Bones, betas: Tensor) -> Tensor:
        """(N, 3, P) before skinning, with (N, B) `betas`."""
        amounts = betas if bones.drive is None else torch.cat([betas, bones.drive], dim=1)
        return self.rest + (amounts[:, None] @ self.dirs.flatten(-2)).view(len(betas), 3, -1)

    def maps(self, bones: Bones) -> Tensor:
        """(N, 3, 4, P) each point's own map from rest to pose."""
        return (bones.maps.flatten(2).mT @ self.weights).unflatten(1, (3, 4))

    def posed(self, bones: Bones, betas: Tensor) -> Tensor:
        """(N, 3, P)."""
        maps = self.maps(bones)
        return _dot(maps[:, :, :3], self.shaped(bones, betas)[:, None], 2).add_(maps[:, :, 3])


class Rig:
    """The joints of the template plus a (N, V, 3) or (V, 3) `deformation`."""

    def __init__(self, body: Body, deformation: Tensor) -> None:
        self.parents, self._bulges = body.model.parents, body.pose_dirs is not None
        self.joints = body.rest_joints(deformation.view(-1, *body.template.shape))
        self.joint_dirs = blend(body.joint_regressor, body.shape_dirs).contiguous()
        follows = torch.eye(len(self.parents))
        for joint, parent in list(enumerate(self.parents))[1:]:
            follows[:, joint] += follows[:, parent]
        self.carries = follows.to(self.joints)
        """(J, J) whether the row's joint moves the column's."""

    def bones(self, turns: Tensor, betas: Tensor) -> Bones:
        """From (N, J, 3, 3) `turns` and (N, B) `betas`."""
        joints = self.joints + torch.tensordot(betas, self.joint_dirs, 1)
        maps = chain_transforms(joints, self.parents, turns)
        pivots = (maps[..., :3] @ joints[..., None])[..., 0] + maps[..., 3]
        return Bones(maps, pivots, pose_drive(turns) if self._bulges else None)

    def slopes(
        self, bones: Bones, betas: Tensor, skin: Skin, directions: Tensor, axes: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """How far each point moves along its (N, 3, D, P) `directions`: (N, 3J, D, P) for a turn of each joint about
        its own axes, or about the columns of the (N, J, 3, 3) `axes` in those, and (N, B, D, P) for each beta.

        Pose blend shapes count as fixed. They are small beside what a turn moves, so steps still lead downhill.
        """
        count, joints = bones.pivots.shape[:2]
        turns, rest = bones.maps[..., :3], skin.shaped(bones, betas)
        carried = self.carries @ skin.weights
        shares = torch.baddbmm(bones.maps[..., 3:].flatten(1, 2), turns.flatten(1, 2), rest).unflatten(1, (joints, 3))
        arms = torch.bmm(self.carries.expand(count, -1, -1), shares.mul_(skin.weights[..., None, :]).flatten(2))
        arms = arms.view_as(shares).addcmul_(carried[..., None, :], bones.pivots[..., None], value=-1)[..., None, :]
        moments = arms.new_empty((count, joints, *directions.shape[1:]))
        for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):  # torch's own cross product is several times slower
            torch.mul(arms[:, :, b], directions[:, None, c], out=moments[:, :, a])
            moments[:, :, a].addcmul_(arms[:, :, c], directions[:, None, b], value=-1)
        by_turn = (turns if axes is None else turns @ axes).mT @ moments.flatten(3)

        # A joint that shifts at rest shifts all that follows it, by the difference of its parent's turn and its own.
        level = torch.eye(3).to(turns).expand(count, 1, 3, 3)
        before = torch.cat([level, turns[:, list(self.parents[1:])]], dim=1)
        drift = torch.einsum("njab,sjb->nsaj", before - turns, self.joint_dirs).flatten(1, 2) @ carried
        by_beta = _dot(drift.unflatten(1, (-1, 3, 1)), directions[:, None], 2)
        by_beta += _dot(skin.dirs[..., : betas.shape[1], :, None, :], at_rest(bones, skin, directions)[:, None], -3)
        return by_turn.view(count, 3 * joints, *directions.shape[2:]), by_beta


def at_rest(bones: Bones, skin: Skin, directions: Tensor) -> Tensor:
    """(N, 3, D, P) how far each point moves along its (N, 3, D, P) `directions` when it shifts at rest."""
    return _dot(skin.maps(bones)[:, :, :3, None], directions[:, :, None], 1)


def _dot(a: Tensor, b: Tensor, dim: int) -> Tensor:
    """Over an axis of three, without the whole product in memory."""
    (x, y, z), (u, v, w) = a.unbind(dim), b.unbind(dim)
    return (x * u).addcmul_(y, v).addcmul_(z, w)

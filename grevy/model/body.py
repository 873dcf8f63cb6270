"""The animal model on torch: batches of animals, with gradients."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from grevy.model.animal import AnimalModel
from grevy.model.skinning import bulged, chain_transforms, skin


class Variables(NamedTuple):
    """N animals, each before a camera of its own that looks at the centre of its square crop."""

    deformation: Tensor
    """(N, V, 3) metres, added to the template."""
    turns: Tensor
    """(N, J, 3, 3) the pose as rotation matrices. The root's turns the animal into the camera frame."""
    translation: Tensor
    """(N, 3) metres, camera frame, added after posing."""
    focal: Tensor
    """(N,) in units of half the crop's side, so that it holds at every resolution."""

    def detach(self) -> "Variables":
        """The same values, cut off from their gradients."""
        return Variables(*(value.detach() for value in self))

    def project(self, points: Tensor) -> Tensor:
        """(N, P, 3) points in the camera frame to (N, P, 2) places in the crop, whose edges are at -1 and 1."""
        return points[..., :2] * (self.focal[:, None, None] / points[..., 2:])

    def intrinsics(self, size: int) -> Tensor:
        """(N, 3, 3) K, for the crop at `size` × `size` pixels."""
        centre = (size - 1) / 2
        fixed = self.focal.new_tensor([[0, 0, centre], [0, 0, centre], [0, 0, 1]])
        return fixed + self.focal[:, None, None] * torch.diag(self.focal.new_tensor([size / 2, size / 2, 0]))


class Body(nn.Module):
    """An `AnimalModel`'s arrays as tensors that follow `.to(device)`. None of them is part of a state dict."""

    template: Tensor
    faces: Tensor
    mirror: Tensor
    uv: Tensor
    uv_faces: Tensor
    joints: Tensor
    joint_mirror: Tensor
    joint_regressor: Tensor
    weights: Tensor
    shape_dirs: Tensor
    landmark_weights: Tensor
    face_parts: Tensor
    pose_dirs: Tensor | None

    def __init__(self, model: AnimalModel) -> None:
        super().__init__()
        self.model = model
        for name in Body.__annotations__:
            array = getattr(model, name)
            self.register_buffer(name, None if array is None else torch.tensor(array), persistent=False)

    def rest_joints(self, deformation: Tensor) -> Tensor:
        """(N, J, 3) joints of the animals at rest."""
        return self.joints + blend(self.joint_regressor, deformation)

    def forward(self, variables: Variables) -> tuple[Tensor, Tensor]:
        """(N, V, 3) vertices and (N, J, 3) joints in the camera frame."""
        joints = self.rest_joints(variables.deformation)
        transforms = chain_transforms(joints, self.model.parents, variables.turns)
        turned, shift = transforms[..., :3], transforms[..., 3:] + variables.translation[:, None, :, None]
        rest = self.template + variables.deformation
        if self.pose_dirs is not None:
            rest = bulged(rest, self.pose_dirs, variables.turns)
        vertices = skin(rest, self.weights, torch.cat([turned, shift], dim=-1))
        return vertices, (turned @ joints[..., None] + shift)[..., 0]


def blend(weights: Tensor, vertices: Tensor) -> Tensor:
    """(N, P, 3) sums of (N, V, 3) `vertices` with (P, V) `weights`, as one matrix product for the whole batch."""
    return (vertices.mT.flatten(0, 1) @ weights.T).unflatten(0, (-1, 3)).mT

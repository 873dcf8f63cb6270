"""The heads: from a feature vector to shape, pose, translation and focal length."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel
from grevy.model.body import Variables
from grevy.networks.design import Design
from grevy.networks.layers import quiet_linear

FACING = ((0.0, 1.0, 0.0), (0.0, 0.0, -1.0), (-1.0, 0.0, 0.0))
"""The root's turn at which the animal stands upright and faces the camera."""


class ShapeLayer(nn.Module):
    """A learned linear shape space. Of a symmetric model it moves one side and the midline, and mirrors that.

    It starts as the model's own shape directions.
    """

    source: Tensor
    signs: Tensor

    def __init__(self, model: AnimalModel, features: int) -> None:
        super().__init__()
        own = np.arange(len(model.mirror))
        half, source, signs = own, own, np.ones((len(own), 3), np.float32)
        if model.symmetric:
            half, source = np.unique(np.minimum(own, model.mirror), return_inverse=True)
            signs[:, 1] = np.sign(model.mirror - own)
        self.register_buffer("source", torch.tensor(source), persistent=False)
        self.register_buffer("signs", torch.tensor(signs), persistent=False)
        directions = np.zeros((features, len(half), 3), np.float32)
        directions[: len(model.shape_dirs)] = model.shape_dirs[:features, half]
        self.directions = nn.Parameter(torch.tensor(directions))
        self.bias = nn.Parameter(torch.zeros(len(half), 3))

    def forward(self, shape: Tensor) -> Tensor:
        """(N, features) to (N, V, 3) metres."""
        half = torch.addmm(self.bias.flatten(), shape, self.directions.flatten(1))
        columns = (3 * self.source[:, None] + torch.arange(3, device=shape.device)).flatten()
        return half.gather(1, columns.expand(len(shape), -1)).unflatten(1, (-1, 3)) * self.signs


class Heads(nn.Module):
    """Linear heads. Their zero is the template, upright in the middle of the crop, at the data's usual distance."""

    facing: Tensor
    root: Tensor
    middle: Tensor
    usual_focal: Tensor
    usual_depth: Tensor

    def __init__(self, model: AnimalModel, design: Design) -> None:
        super().__init__()
        self.length, self.joints = model.length, len(model.joints)
        self.shape = nn.Linear(design.features, design.shape_features)
        self.shape_layer = ShapeLayer(model, design.shape_features)
        self.pose = quiet_linear(design.features, 3 * self.joints)
        # A Rodrigues vector must jump somewhere as an animal turns full circle. Two axes of a matrix never do.
        self.root_axes = quiet_linear(design.features, 6) if design.encoder == "points" else None
        self.place = quiet_linear(design.features, 2)
        self.depth = quiet_linear(design.features, 1)
        self.focal = quiet_linear(design.features, 1)
        self.register_buffer("facing", torch.tensor(FACING), persistent=False)
        self.register_buffer("root", torch.tensor(model.joints[0]), persistent=False)
        self.register_buffer("middle", torch.tensor(model.template.mean(axis=0)), persistent=False)
        self.register_buffer("usual_focal", torch.tensor(15.0))
        self.register_buffer("usual_depth", torch.tensor(8 * self.length))

    def calibrate(self, truth: Variables) -> None:
        """Take the usual focal length and distance from a batch."""
        self.usual_focal.copy_(truth.focal.median())
        self.usual_depth.copy_((truth.translation[:, 2] / truth.focal).median() * self.usual_focal)

    def forward(self, features: Tensor) -> tuple[Variables, Tensor]:
        """The variables, and the (N, shape_features) that their deformation is made from."""
        turns = rotation_matrix(self.pose(features).unflatten(1, (self.joints, 3)))
        root_turn = self.facing @ turns[:, 0]
        if self.root_axes is not None:
            root_turn = from_axes(self.root_axes(features).unflatten(1, (2, 3)) + self.facing.T[:2])
        # Depth follows the focal length, so that one output sets the size in the crop and the other the perspective.
        zoom, farther = self.focal(features), self.depth(features)
        focal = self.usual_focal * (0.25 * zoom[:, 0]).exp()
        depth = self.usual_depth * (0.25 * (zoom + farther)).exp()
        # The heads place the middle of the body, which stays put as the animal turns; the root joint does not.
        middle = torch.cat([self.place(features) * depth / focal[:, None] * 0.25, depth], dim=1)
        translation = middle - root_turn @ (self.middle - self.root) - self.root
        shape = self.shape(features)
        turns = torch.cat([root_turn[:, None], turns[:, 1:]], dim=1)
        return Variables(self.shape_layer(shape), turns, translation, focal), shape


def from_axes(axes: Tensor) -> Tensor:
    """(..., 3, 3) rotations whose first two columns are the (..., 2, 3) `axes`, made orthonormal."""
    x = functional.normalize(axes[..., 0, :], dim=-1)
    z = functional.normalize(torch.linalg.cross(x, axes[..., 1, :]), dim=-1)
    return torch.stack([x, torch.linalg.cross(z, x), z], dim=-1)

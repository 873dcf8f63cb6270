"""The regressor of Birds of a Feather (Wang et al. 2021): HMR (Kanazawa et al. 2018), with one iteration."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from grevy.geometry.rotation import rotation_matrix
from grevy.model.animal import AnimalModel
from grevy.model.body import Variables
from grevy.model.poses import pose_prior
from grevy.networks.backbone import load_backbone
from grevy.networks.design import Design
from grevy.networks.heads import FACING, from_axes
from grevy.networks.layers import quiet_linear

FOCAL = 2167 / 128
"""That of the AVES release, in halves of the crop's side."""
DROPPED = 0.5


class PooledEncoder(nn.Module):
    """The mean of the backbone's last map, through two hidden layers.

    HMR also feeds them its estimate so far. In the only iteration that is the mean, a constant, which the bias holds.
    """

    def __init__(self, design: Design, weights: str | Path | None) -> None:
        super().__init__()
        self.backbone = load_backbone(design.backbone, weights, (-1,))
        self.dense = nn.Sequential()
        for before, after in ((self.backbone.channels[0], design.width), (design.width, design.features)):
            self.dense += nn.Sequential(nn.Linear(before, after), nn.ReLU(), nn.Dropout(DROPPED))

    def forward(self, seen: list[Tensor]) -> tuple[Tensor, None]:
        """(N, features) from the backbone's map, and no spatial outputs."""
        return self.dense(seen[0].mean((2, 3))), None


class Regressor(nn.Module):
    """Linear heads for the model's betas, for two axes of each joint's turn, and for the translation before a fixed
    lens. Their zero is the template in the prior's mean pose, facing the camera, and as long as the crop is wide."""

    mean_pose: Tensor
    facing: Tensor
    template: Tensor
    shape_dirs: Tensor
    root: Tensor
    root_regressor: Tensor

    def __init__(self, model: AnimalModel, design: Design) -> None:
        super().__init__()
        self.shape = quiet_linear(design.features, len(model.shape_dirs))
        self.pose = quiet_linear(design.features, 6 * len(model.joints))
        self.place = quiet_linear(design.features, 2)
        self.depth = quiet_linear(design.features, 1)
        prior, radius = pose_prior(model), np.sqrt(model.template.var(axis=0).sum())
        self.usual_depth = float(FOCAL * model.length * (0.5 + design.margin) / radius)
        """In radii of the animal."""
        self.register_buffer("mean_pose", torch.tensor(np.tensordot(prior.weights, prior.means, 1).astype(np.float32)))
        fixed = {"facing": FACING, "template": model.template, "shape_dirs": model.shape_dirs}
        for name, value in (fixed | {"root": model.joints[0], "root_regressor": model.joint_regressor[0]}).items():
            self.register_buffer(name, torch.tensor(value), persistent=False)

    def shape_layer(self, betas: Tensor) -> Tensor:
        """(N, B) to (N, V, 3) metres."""
        return torch.tensordot(betas, self.shape_dirs, 1)

    def forward(self, features: Tensor) -> tuple[Variables, Tensor]:
        """The variables, and the (N, B) betas."""
        mean = rotation_matrix(self.mean_pose)
        mean = torch.cat([self.facing @ mean[:1], mean[1:]])
        turns = from_axes(self.pose(features).unflatten(1, (-1, 2, 3)) + mean.mT[:, :2])
        betas = self.shape(features)
        deformation = self.shape_layer(betas)
        rest = (self.template + deformation).mT.contiguous()
        centre, root = rest.mean(dim=2), self.root + self.root_regressor @ deformation
        # The distance follows the animal's own size, or each guess at that, which no photo tells, would move the mesh.
        radius = (rest - centre[..., None]).square().mean(dim=2).sum(dim=1, keepdim=True).sqrt()
        depth = self.usual_depth * radius * (0.25 * self.depth(features)).exp()
        middle = torch.cat([self.place(features) * depth * (0.25 / FOCAL), depth], dim=1)
        translation = middle - (turns[:, 0] @ (centre - root)[..., None])[..., 0] - root
        return Variables(deformation, turns, translation, torch.full_like(depth[:, 0], FOCAL)), betas

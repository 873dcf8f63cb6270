"""The five losses of the bird regressor, and what exact labels add to them. docs/bird-regressor.md lists them."""

import numpy as np
import torch
from torch import Tensor

from grevy.differentiable import render_silhouette
from grevy.geometry.rotation import rodrigues_vector
from grevy.model.animal import AnimalModel
from grevy.model.body import blend
from grevy.model.roles import shape_roles
from grevy.networks.network import Network, Output
from grevy.networks.regressor import Regressor
from train.losses import WEIGHTS, Batch, Objective, Terms, counted_mean, shrunk

PAPER_WEIGHTS = {"keypoints": 1.0, "silhouette": 2.0, "beta_prior": 0.001, "pose_prior": 0.05, "bone_prior": 0.1}
"""Equation 1 of the supplement. Each term is a mean over its elements."""
OTHER_SHARE = 0.1
"""Of the other terms' usual weights, which go with a keypoint loss ten times as heavy."""


def bone_stretches(model: AnimalModel) -> np.ndarray:
    """(B, J - 1) how much one unit of each beta adds to each bone's length factor, α. Only bone lengths' rows count."""
    parents, bones = list(model.parents[1:]), shape_roles(model).bones
    spans, moves = model.joints[1:] - model.joints[parents], model.joint_regressor @ model.shape_dirs[bones]
    squares = np.square(spans).sum(axis=-1)
    stretches = np.zeros((len(model.shape_dirs), len(spans)), np.float32)
    along = ((moves[:, 1:] - moves[:, parents]) * spans).sum(axis=-1)
    stretches[bones] = along / np.where(squares > (1e-3 * model.length) ** 2, squares, np.inf)
    return stretches


class RegressorObjective(Objective):
    """All losses of a `network` whose heads are the `Regressor`."""

    mean_pose: Tensor
    stretches: Tensor
    is_shape: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__(network, None)
        assert isinstance(network.heads, Regressor)
        model = self.body.model
        self.weights = {name: OTHER_SHARE * weight for name, weight in WEIGHTS.items()} | PAPER_WEIGHTS
        is_shape = ~np.isin(np.arange(len(model.shape_dirs)), shape_roles(model).bones)
        self.register_buffer("mean_pose", network.heads.mean_pose.clone(), persistent=False)
        self.register_buffer("stretches", torch.tensor(bone_stretches(model)), persistent=False)
        self.register_buffer("is_shape", torch.tensor(is_shape), persistent=False)

    def _terms(self, output: Output, batch: Batch) -> Terms:
        body, guess, betas = self.body, output.variables, output.shape
        size = batch["mask"].shape[-1] if output.located is None else output.located.parts.shape[-1]
        batch = self.with_targets(batch, size)
        vertices, (places, labelled) = body(guess)[0], self._marker_places(batch)
        errors = (guess.project(blend(self.markers, vertices)) - places).abs().mean(dim=-1)
        mask = shrunk(batch["mask"][:, None] / 255, size)[:, 0]
        if "parts" in batch:  # the whole bird, whatever hides it
            mask = torch.where(batch["has_3d"][:, None, None], batch["parts"] > 0, mask)
        silhouette = render_silhouette(vertices, body.faces, guess.intrinsics(size), size, cull=body.model.closed)
        exact = self._of_variables(guess, batch)
        terms = {
            "keypoints": counted_mean(errors, labelled),
            "silhouette": (silhouette - mask).square().mean(dim=(1, 2)) * batch["has_mask"],
            "beta_prior": counted_mean(betas.square(), self.is_shape),
            "pose_prior": (rodrigues_vector(guess.turns[:, 1:]) - self.mean_pose[1:]).square().mean(dim=(1, 2)),
            "bone_prior": (betas @ self.stretches).square().mean(dim=1),
            "pose": exact["pose"],
            "shape": exact["shape"],
        }
        return terms if output.located is None else terms | self._of_markers(output.located, batch)

"""The whole network: an encoder, the heads, and perhaps the uv-flow decoders."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from grevy.fitting.energy import Level
from grevy.fitting.points import Rounds, fit_points, outline_of
from grevy.model.animal import AnimalModel
from grevy.model.body import Body, Variables
from grevy.networks.backbone import Backbone
from grevy.networks.design import Design
from grevy.networks.encoders import FlatEncoder
from grevy.networks.flow import FlowDecoders
from grevy.networks.heads import Heads
from grevy.networks.points import Located, PointEncoder
from grevy.networks.regressor import PooledEncoder, Regressor

MEMORY = 0.99
"""The share of `pose_covariance` that outlasts a training step."""
LOOSENESS = 3.0
"""The fit multiplies `pose_covariance` by this, since the pose head has already read the same markers."""
LEAST_TURN = 0.01
"""Radians by which the fit may always turn a joint."""
OUTLINE_LEVEL = 0.45
"""The chance of being the animal at which the outline lies. On real photos a network is less sure than on renders."""
_ROUGH = Level(0, 0, outline_weight=20_000, outline_softness=0.05, cell=0.025, patch=0.08, size=128, stride=2)
_FINE = Level(0, 0, outline_weight=40_000, outline_softness=0.04, cell=0, patch=0.04, size=256, stride=1)
QUICK: Rounds = ((_ROUGH, 2), (_FINE, 2))
THOROUGH: Rounds = ((_ROUGH, 4), (_FINE, 6))


class Output(NamedTuple):
    """What the network makes of N crops. Places are crop coordinates with the edges at -1 and 1."""

    features: Tensor
    """(N, features), which all heads read."""
    variables: Variables
    flow: Tensor | None
    """(N, T, T, 2) the place of each texel, if there are decoders."""
    shape: Tensor
    """(N, shape_features), the input of the shape layer. A regressor's are the model's betas."""
    located: Located | None = None


class Network(nn.Module):
    """The backbone starts with random `weights` (None), with timm's ("pretrained"), or with a file's, and
    likewise the transformer."""

    pose_covariance: Tensor

    def __init__(
        self,
        model: AnimalModel,
        design: Design,
        weights: str | Path | None = None,
        transformer_weights: str | Path | None = None,
    ) -> None:
        super().__init__()
        self.design, self.body = design, Body(model)
        self.encoder = (
            PointEncoder(model, design, weights, transformer_weights)
            if design.encoder == "points"
            else (FlatEncoder if design.encoder == "flat" else PooledEncoder)(design, weights)
        )
        if design.lean and isinstance(self.encoder.backbone, Backbone):
            self.encoder.backbone.make_lean()
        self.heads = Regressor(model, design) if design.regressor else Heads(model, design)
        self.flow = None
        if design.flow_channels:
            self.flow = FlowDecoders(model.uv_regions, design.features, design.flow_channels, design.flow_size)
        self.register_buffer("pose_covariance", torch.eye(3 * len(model.joints)) * 0.1**2)

    def calibrate(self, truth: Variables) -> None:
        """Before training, centre the camera's heads on a batch of the data. A regressor's need none."""
        if isinstance(self.heads, Heads):
            self.heads.calibrate(truth)

    @torch.no_grad()
    def remember_errors(self, turns: Tensor, counted: Tensor) -> None:
        """In training, learn how the pose head errs, from (N, J, 3) Rodrigues vectors that would put it right.

        The fit lets the joints move in those ways. Only animals with a 1 in the (N,) `counted` count.
        """
        errors = turns.flatten(1) * counted[:, None]
        share = (1 - MEMORY) * counted.mean()
        self.pose_covariance.lerp_(errors.T @ errors / counted.sum().clamp(min=1), share)

    def forward(self, images: Tensor) -> Output:
        """One pass over (N, 3, S, S) RGB in [0, 1]."""
        return self.read(self.encoder.backbone(images))

    def read(self, seen: list[Tensor]) -> Output:
        """All that follows the backbone, from its maps."""
        features, located = self.encoder(seen)
        return self.decode(features)._replace(located=located)

    def decode(self, features: Tensor) -> Output:
        """The heads and decoders alone."""
        flow = None if self.flow is None else self.flow(features)
        with torch.autocast(features.device.type, enabled=False):  # 16 bits would round a distance by centimetres
            variables, shape = self.heads(features.float())
        return Output(features, variables, flow, shape)

    def deform(self, shape: Tensor) -> Tensor:
        """The learned shape layer: (N, shape_features) to (N, V, 3) metres."""
        return self.heads.shape_layer(shape)

    @torch.no_grad()
    def predict(self, images: Tensor, thorough: bool = False) -> Output:
        """The best answer: where the encoder finds markers and an outline, the heads' mesh is then fitted to those.

        If `thorough`, that fit is closer, and even a transformer looks at the mirror image too. A regressor's mesh
        is fitted only then.
        """
        training = self.training
        self.eval()
        try:
            if not isinstance(self.encoder, PointEncoder):
                return self(images)
            once = (self.design.transformer is not None and not thorough) or not self.body.model.symmetric
            located = self.encoder.locate(self.encoder.backbone(images)) if once else self.encoder.locate_twice(images)
            output = self.decode(self.encoder.summarise(located))
            if self.design.regressor and not thorough:
                return output._replace(located=located)
            with torch.autocast(images.device.type, enabled=False):
                fitted = self._fit(output.variables, located, THOROUGH if thorough else QUICK)
            return output._replace(variables=fitted, located=located)
        finally:
            self.train(training)

    def _fit(self, start: Variables, located: Located, rounds: Rounds) -> Variables:
        assert isinstance(self.encoder, PointEncoder)
        covariance = LOOSENESS * self.pose_covariance
        covariance = covariance + LEAST_TURN**2 * torch.eye(len(covariance), device=covariance.device)
        spreads = located.spreads[..., [0, 0, 1]]
        outlines = [outline_of(one, OUTLINE_LEVEL) for one in located.whole.cpu().numpy()]
        markers = self.encoder.marker_weights
        return fit_points(self.body, start, markers, located.points, spreads, covariance, outlines, rounds)

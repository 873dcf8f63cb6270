"""The losses. docs/networks.md lists them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grevy.differentiable import rasterise_batch, render_silhouette, render_textured
from grevy.fitting.points import marker_points
from grevy.geometry.rotation import rodrigues_vector
from grevy.model.atlas import atlas
from grevy.model.body import Variables, blend
from grevy.networks.flow import sample_texture
from grevy.networks.network import Network, Output
from grevy.networks.perceptual import Perceptual
from grevy.networks.points import Located, PointEncoder, cell_places

Batch = dict[str, Tensor]
Terms = dict[str, Tensor]

WEIGHTS = {
    "mask": 1.0,
    "keypoints": 10.0,
    "camera": 2.0,
    "image": 0.5,
    "pose": 3.0,
    "translation": 0.2,
    "shape": 500.0,
    "uv_flow": 1.0,
    "texture": 0.5,
    "distance": 0.5,
    "heatmaps": 2.0,
    "markers": 40.0,
    "depths": 20.0,
    "spreads": 0.5,
    "parts": 4.0,
    "in_sight": 4.0,
}
ROOT_SHARE = 0.2
"""The root's part of the pose loss. The other joints share the rest evenly."""
DISTANCE_SIZE = 64
"""Cells along each side of the map of distances to the mask."""


def true_variables(batch: Batch) -> Variables:
    """The labels that the heads should give."""
    return Variables(*(batch[name] for name in Variables._fields))


class Objective(nn.Module):
    """All losses of `network`. It needs `perceptual` if it has uv-flow decoders."""

    on_mesh: Tensor
    markers: Tensor

    def __init__(self, network: Network, perceptual: Perceptual | None) -> None:
        super().__init__()
        self.body, self.perceptual, self.remember_errors = network.body, perceptual, network.remember_errors
        self.weights, encoder = WEIGHTS, network.encoder
        self._locates = isinstance(encoder, PointEncoder)
        markers = encoder.marker_weights if isinstance(encoder, PointEncoder) else self.body.landmark_weights
        self.register_buffer("markers", markers.clone(), persistent=False)
        on_mesh = torch.tensor(atlas(self.body.model, network.design.flow_size).mask)
        self.register_buffer("on_mesh", on_mesh / on_mesh.float().mean(), persistent=False)

    def forward(self, output: Output, batch: Batch) -> Terms:
        """The weighted terms. An animal adds nothing to a term whose labels it lacks."""
        with torch.autocast(output.features.device.type, enabled=False):
            terms = self._terms(output, batch)
        return {name: self.weights[name] * term.mean() for name, term in terms.items()}

    @torch.no_grad()
    def with_targets(self, batch: Batch, size: int) -> Batch:
        """`batch`, with the true markers' `points` and, for a marker encoder, a map of `parts` of that `size`. Echoes
        keep those."""
        if "points" in batch:
            return batch
        body, truth = self.body, true_variables(batch)
        vertices = body(truth)[0]
        targets = {"points": marker_points(truth, blend(self.markers, vertices))}
        if self._locates:
            face = rasterise_batch(vertices, body.faces, truth.intrinsics(size), size, cull=body.model.closed).face
            targets["parts"] = torch.where(face >= 0, body.face_parts[face] + 1, 0).short()
        return batch | targets

    def _terms(self, output: Output, batch: Batch) -> Terms:
        terms = self._of_variables(output.variables, batch)
        if output.located is None:
            return terms | self._of_mesh(output, batch)
        return terms | self._of_markers(output.located, self.with_targets(batch, output.located.parts.shape[-1]))

    def _of_variables(self, guess: Variables, batch: Batch) -> Terms:
        truth, length, known = true_variables(batch), self.body.model.length, batch["has_3d"].float()
        turns = rodrigues_vector(guess.turns.mT @ truth.turns)
        if self.training:
            self.remember_errors(turns, known)
        angles = turns.norm(dim=-1)
        terms = {
            "camera": (guess.focal / truth.focal).log().square(),
            "pose": ROOT_SHARE * angles[:, 0] + (1 - ROOT_SHARE) * angles[:, 1:].mean(dim=1),
            "translation": ((guess.translation - truth.translation) / length).square().mean(dim=1),
            "shape": (guess.deformation - truth.deformation).square().mean(dim=(1, 2)) / length**2,
        }
        return {name: term * known for name, term in terms.items()}

    def _of_mesh(self, output: Output, batch: Batch) -> Terms:
        body, guess, mask = self.body, output.variables, batch["mask"] / 255
        vertices, size = body(guess)[0], mask.shape[-1]
        K, places, labelled = guess.intrinsics(size), *_landmarks(batch)
        errors = (guess.project(blend(body.landmark_weights, vertices)) - places).square().mean(dim=-1)
        silhouette = render_silhouette(vertices, body.faces, K, size, cull=body.model.closed)
        terms = {
            "mask": (silhouette - mask).abs().mean(dim=(1, 2)) * batch["has_mask"],
            "keypoints": counted_mean(errors, labelled),
        }
        if output.flow is not None:
            terms |= self._of_texture(output.flow, vertices.detach(), K.detach(), mask, batch)
        return terms

    def _of_texture(self, flow: Tensor, vertices: Tensor, K: Tensor, mask: Tensor, batch: Batch) -> Terms:
        assert self.perceptual is not None
        body, images, size = self.body, batch["image"] / 255, flow.shape[1]
        texture = sample_texture(images, flow)
        mesh = vertices, body.faces, K, mask.shape[-1], body.uv, body.uv_faces
        rendered = render_textured(*mesh, texture, cull=body.model.closed)[0]
        seen = shrunk(batch["uv_visible"][:, None].float(), size)[:, 0] == 1
        true_flow = shrunk(batch["uv_flow"].permute(0, 3, 1, 2), size).permute(0, 2, 3, 1)
        wrong_colour = (texture - shrunk(batch["texture"] / 255, size)).abs() * self.on_mesh
        astray = sample_texture(distance_to(mask)[:, None], flow)[:, 0] * self.on_mesh
        return {
            "image": self.perceptual(rendered * mask[:, None], images * mask[:, None]) * batch["has_mask"],
            "uv_flow": counted_mean((flow - true_flow).abs().flatten(1, 2), seen.flatten(1)[..., None])
            * batch["has_3d"],
            "texture": wrong_colour.mean(dim=(1, 2, 3)) * batch["has_3d"],
            "distance": astray.mean(dim=(1, 2)) * batch["has_mask"],
        }

    def _marker_places(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(N, P, 2), and (N, P) whether each is known. A photo has only the landmarks that someone labelled. They are
        the first markers."""
        points, known, (places, labelled) = batch["points"], batch["has_3d"][:, None], _landmarks(batch)
        lacking = points.shape[1] - places.shape[1]
        places = torch.where(known[..., None], points[..., :2], functional.pad(places, (0, 0, 0, lacking)))
        return places, torch.where(known, 1, functional.pad(labelled, (0, lacking)))

    def _of_markers(self, found: Located, batch: Batch) -> Terms:
        points, known, (places, labelled) = batch["points"], batch["has_3d"][:, None], self._marker_places(batch)
        across = (found.points[..., :2] - places).square().sum(dim=-1).add(1e-8).sqrt()
        along = (found.points[..., 2] - points[..., 2]).abs()
        surprise = torch.stack([across, along], dim=-1).detach() / found.spreads + found.spreads.log()
        cells = cell_places(found.heat.shape[-1], places.device)
        columns, rows = (-2 * ((places[..., None] - cells) * (len(cells) / 2)).square()).softmax(dim=-1).unbind(2)
        mask = shrunk(batch["mask"][:, None] / 255, found.parts.shape[-1])[:, 0]
        wrongly_seen = functional.binary_cross_entropy_with_logits(found.in_sight.float(), mask, reduction="none")
        return {
            "heatmaps": counted_mean(-((found.heat * rows[..., None]).sum(dim=2) * columns).sum(dim=-1), labelled),
            "markers": counted_mean(across, labelled),
            "depths": (along * known).mean(dim=1),
            "spreads": counted_mean(surprise[..., 0] + surprise[..., 1] * known, labelled),
            "parts": self._of_parts(found.parts.float(), mask, batch),
            "in_sight": wrongly_seen.mean(dim=(1, 2)) * batch["has_mask"],
        }

    def _of_parts(self, logits: Tensor, mask: Tensor, batch: Batch) -> Tensor:
        chances = logits.log_softmax(dim=1)
        by_part = -chances.gather(1, batch["parts"][:, None].long())[:, 0]
        outside = chances[:, 0]
        by_mask = -torch.lerp(outside, (1e-4 - outside.expm1()).log(), mask) * batch["has_mask"][:, None, None]
        return torch.where(batch["has_3d"][:, None, None], by_part, by_mask).mean(dim=(1, 2))


def distance_to(mask: Tensor) -> Tensor:
    """(N, D, D) distance in places from each cell of the crop to the nearest one that (N, S, S) `mask` touches."""
    cells = cell_places(DISTANCE_SIZE, mask.device)
    apart = (cells[:, None] - cells).square()
    squares = torch.where(shrunk(mask[:, None], DISTANCE_SIZE)[:, 0] > 0, 0.0, 8.0)
    for _ in range(2):  # along the rows, and then along the columns
        squares = (squares[:, :, None] + apart).amin(dim=-1).mT
    return squares.sqrt()


def _landmarks(batch: Batch) -> tuple[Tensor, Tensor]:
    """The landmarks' (N, L, 2) places, and (N, L) whether each is labelled."""
    return (batch["landmarks"][..., :2] + 0.5) * (2 / batch["mask"].shape[-1]) - 1, batch["landmarks"][..., 2]


def shrunk(maps: Tensor, size: int) -> Tensor:
    """(N, C, S, S) `maps`, averaged down to that `size`."""
    return maps if maps.shape[-1] == size else functional.adaptive_avg_pool2d(maps, size)


def counted_mean(values: Tensor, counted: Tensor) -> Tensor:
    """Each animal's mean of the `values` that are `counted`, which broadcasts to them."""
    counted = counted.to(values.dtype).expand_as(values)
    return (values * counted).flatten(1).sum(dim=1) / counted.flatten(1).sum(dim=1).clamp(min=1)

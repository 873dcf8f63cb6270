"""The energy that a fit minimises: keypoints and outlines under robust losses, plus the priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grevy.fitting.cameras import Cameras
from grevy.fitting.engine import Quadratic, Tensors
from grevy.fitting.evidence import Evidence
from grevy.fitting.matching import match
from grevy.fitting.outlines import Mesh, Outline, trace
from grevy.fitting.priors import Priors
from grevy.fitting.rig import Bones, Rig, Skin
from grevy.geometry.rotation import rotation_matrix
from grevy.model.body import Body


class Figure:
    """The model with (V, 3) `offsets` added. Its skin's points are the vertices and then the landmarks."""

    def __init__(self, body: Body, offsets: np.ndarray) -> None:
        self.model, self.offsets, change = body.model, offsets, torch.tensor(offsets, dtype=torch.float32)
        self.rig, self.landmarks = Rig(body, change), Skin.of(body, change, body.landmark_weights)
        self.skin = Skin(*(torch.cat(both, dim=-1) for both in zip(Skin.of(body, change), self.landmarks, strict=True)))
        self.middle = (body.template.amin(dim=0) + body.template.amax(dim=0)) / 2

    def bones(self, values: Tensors) -> Bones:
        """Upright, and heading along +x."""
        return self.rig.bones(rotation_matrix(values["posture"].unflatten(1, (-1, 3))), values["betas"])


class Target(NamedTuple):
    """Evidence, in places."""

    points: Tensor
    """(2, L) the model's landmarks."""
    labelled: Tensor
    """(L,) bool."""
    outline: Outline | None

    @classmethod
    def of(cls, evidence: Evidence, figure: Figure) -> "Target":
        """From checked `evidence`."""
        count, marks = len(figure.model.landmark_names), evidence.landmarks(figure.model)
        points, labelled = torch.zeros(2, count), torch.zeros(count, dtype=torch.bool)
        points[:, marks], labelled[marks] = torch.tensor(evidence.places(evidence.pixels).T).float(), True
        return cls(points, labelled, None if evidence.mask is None else trace(evidence))


class Level(NamedTuple):
    """How closely a stage looks. Distances are in places, of which the animal spans about two."""

    point_noise: float
    point_softness: float
    """The distance beyond which an error counts ever less."""
    outline_weight: float = 0
    """Of a unit length of outline, times its squared distance. At zero, masks are left out."""
    outline_softness: float = 1
    cell: float = 0
    patch: float = 0
    """These two are as in `simplified`."""
    size: int = 0
    stride: int = 1
    """These two are as in `match`."""

    def noisier(self, times: float) -> "Level":
        """For labels whose noise is that many `times` the usual."""
        return self._replace(point_noise=self.point_noise * times, outline_weight=self.outline_weight / times**2)


class Pulled(NamedTuple):
    """The data's energy, and its quadratic as two errors for each of P points."""

    energy: Tensor
    """(N,)."""
    points: Tensor
    """(N, P) their numbers in the figure's skin."""
    directions: Tensor
    """(N, 2, 2, P) the slope of each error, on the third axis, by the point's place."""
    errors: Tensor
    """(N, 2, P)."""


@dataclass(frozen=True, eq=False)
class Energy:
    """Of a batch of values, each of which has its own of the `targets`, or all the only one."""

    figure: Figure
    priors: Priors
    targets: Sequence[Target]
    level: Level
    mesh: Mesh | None
    free: tuple[str, ...] = ("posture", "betas", "camera")
    shape_share: float = 1
    """Of the shape prior, for each problem."""

    def __call__(self, values: Tensors, step: int = 0) -> Quadratic:
        bones, cameras = self.figure.bones(values), Cameras(values["camera"], self.figure.middle)
        pulled, priors = self.pulled(bones, values["betas"], cameras), self.priors.terms(values, self.shape_share)

        def system() -> tuple[Tensor, Tensor]:
            slopes = self.slopes(values, bones, cameras, pulled.points, pulled.directions).flatten(2)
            gradient, curvature, first = (pulled.errors.flatten(1)[:, None] @ slopes.mT)[:, 0], slopes @ slopes.mT, 0
            for _, pull, stiffness in (priors[name] for name in self.free):
                own = slice(first, first := first + pull.shape[1])
                gradient[:, own] += pull
                curvature[:, own, own] += stiffness
            return gradient, curvature

        return Quadratic(pulled.energy + sum(term[0] for term in priors.values()), system)

    def slopes(self, values: Tensors, bones: Bones, cameras: Cameras, points: Tensor, directions: Tensor) -> Tensor:
        """(N, X, D, P) how far each free value moves the places of (N, P) `points` along (N, 2, D, P) `directions`."""
        skin, betas = self.figure.skin.pick(points), values["betas"]
        by_point, by_camera = cameras.slopes(cameras.see(skin.posed(bones, betas)), directions)
        by_turn, by_beta = self.figure.rig.slopes(bones, betas, skin, by_point, _turning(values["posture"]))
        parts = {"posture": by_turn, "betas": by_beta, "camera": by_camera}
        return torch.cat([parts[name] for name in self.free], dim=1)

    def pulled(self, bones: Bones, betas: Tensor, cameras: Cameras) -> Pulled:
        """The keypoints' part and then the outlines'."""
        parts = [self._by_points(bones, betas, cameras)]
        if self.mesh is not None and any(target.outline for target in self.targets):
            places = cameras.see(self._surface.posed(bones, betas)).places.numpy()
            parts.append(self._by_outlines(places, self.mesh))
        energies, *others = zip(*parts, strict=True)
        return Pulled(torch.stack(energies).sum(dim=0), *(torch.cat(both, dim=-1) for both in others))

    @cached_property
    def _labels(self) -> tuple[Tensor, Skin, Tensor, Tensor]:
        points = torch.stack([target.points for target in self.targets])
        labelled = torch.stack([target.labelled for target in self.targets])
        used = labelled.any(dim=0).nonzero()[:, 0]
        return used, self.figure.landmarks.pick(used), points[..., used], labelled[:, used]

    @cached_property
    def _surface(self) -> Skin:
        assert self.mesh is not None
        return self.figure.skin.pick(torch.from_numpy(self.mesh.vertices))

    def _landmarks(self, bones: Bones, betas: Tensor) -> Tensor:
        """(N, 3, n) those that are labelled anywhere."""
        return self._labels[1].posed(bones, betas)

    def _by_points(self, bones: Bones, betas: Tensor, cameras: Cameras) -> Pulled:
        (used, _, points, labelled), (noise, softness) = self._labels, self.level[:2]
        away = betas.new_zeros(len(betas), 2, 0)
        if len(used):
            away = cameras.see(self._landmarks(bones, betas)).places - points
        strain = away.square().sum(dim=1) / softness**2
        root = (labelled / noise * (1 + strain).rsqrt())[:, None]
        energy = (labelled * strain.log1p()).sum(dim=1) * (softness / noise) ** 2
        numbers = (used + len(self.figure.model.template)).expand(len(betas), -1)
        return Pulled(energy, numbers, root[:, None] * torch.eye(2)[..., None], root * away)

    def _by_outlines(self, places: np.ndarray, mesh: Mesh) -> Pulled:
        return outline_pulls(places, mesh, [target.outline for target in self.targets], self.level)


def outline_pulls(places: np.ndarray, mesh: Mesh, outlines: Sequence[Outline | None], level: Level) -> Pulled:
    """Of meshes at the (N, 2, U) `places`, each of which has its own of the `outlines`, or all the only one."""
    matches = {
        n: match(own, mesh, outline, level.size, level.stride, level.outline_weight, level.outline_softness)
        for n, own in enumerate(places)
        if (outline := outlines[n % len(outlines)]) is not None
    }
    most = max(1, *(len(one.vertices) for one in matches.values()))
    energy, vertices = np.zeros(len(places), np.float32), np.zeros((len(places), most), np.int64)
    pulls = np.zeros((5, len(places), most), np.float32)
    for n, one in matches.items():
        count = len(one.vertices)
        energy[n], vertices[n, :count], pulls[:, n, :count] = one
    # The Cholesky factor of each 2 × 2 curvature, which is singular along a straight edge.
    x, y, xx, xy, yy = pulls
    least = 1e-3 * (xx + yy) + 1e-12
    a = np.sqrt(xx + least)
    b, first = xy / a, x / a
    c = np.sqrt(yy + least - b * b)
    directions = np.stack([a, np.zeros_like(a), b, c], axis=1).reshape(-1, 2, 2, most)
    errors = np.stack([first, (y - b * first) / c], axis=1)
    return Pulled(*map(torch.from_numpy, (energy, vertices, directions, errors)))


def _turning(postures: Tensor) -> Tensor:
    """(N, J, 3, 3) whose columns are the turn, about a joint's own axes, that each of its Rodrigues numbers adds."""
    vectors = postures.unflatten(1, (-1, 3))
    angle = vectors.norm(dim=-1).clamp(min=0.02)[..., None, None]
    cross = torch.linalg.cross(torch.eye(3).to(vectors)[None, None], vectors[:, :, None])
    return torch.eye(3) - (1 - angle.cos()) / angle**2 * cross + (angle - angle.sin()) / angle**3 * (cross @ cross)

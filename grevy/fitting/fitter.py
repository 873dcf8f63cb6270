"""Fitting pose, shape and camera to labels: many starts on a coarse mesh, then ever fewer on a finer one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.transform import Rotation

from grevy.errors import GrevyError
from grevy.fitting.cameras import Cameras
from grevy.fitting.energy import Energy, Figure, Level, Target
from grevy.fitting.engine import Descent, NewtonStage, Tensors, descend
from grevy.fitting.evidence import FEWEST_POINTS, Evidence
from grevy.fitting.outlines import simplified
from grevy.fitting.priors import Priors
from grevy.fitting.result import Fit
from grevy.fitting.rig import at_rest
from grevy.fitting.starts import Starts
from grevy.model.animal import AnimalModel
from grevy.model.body import Body
from grevy.model.poses import pose_prior
from pose_priors import PosePrior


class Round(NamedTuple):
    """A stage, and how many of the starts go into it."""

    starts: int
    steps: int
    level: Level
    swaps: bool = False
    """Whether the best start also goes in with left and right limbs exchanged, which an outline hardly tells apart."""


ROUGH = Level(0.04, 0.2, 2400, 0.12, 0.05, 0.12, 96, 5)
MIDDLE = Level(0.022, 0.12, 10_000, 0.06, 0.035, 0.08, 160, 3)
FINE = Level(0.018, 0.12, 32_000, 0.04, 0, 0.04, 320, 2)
BY_POINTS: tuple[Round, ...] = (
    Round(12, 4, ROUGH._replace(outline_weight=0)),
    Round(6, 5, MIDDLE),
    Round(3, 6, MIDDLE),
)
BY_OUTLINE = (Round(48, 3, ROUGH), Round(24, 4, ROUGH), Round(10, 6, MIDDLE), Round(4, 6, MIDDLE, swaps=True))
FINE_STEPS = 10
STRIDES = {"posture": 0.3, "betas": 1.5, "camera": 0.3}
"""About how far a value is trusted to move in a first step."""


class Pulls(NamedTuple):
    """With further (V, 3) offsets d at rest, the labels' energy is about |slopes @ d.ravel() + errors|² + constant."""

    slopes: sparse.csr_array
    """(R, 3V)."""
    errors: np.ndarray
    """(R,)."""
    outline: np.ndarray
    """(R,) whether the row is the mask's, and not a keypoint's."""


class Fitter:
    """Fits `model`, with the shapes of one of its `species` or of all, and with its own pose `prior` or another.

    `noise` is that of the labels, relative to a person's: less trusts them more in the finest stage. The starts of one
    animal are one batch, so no animal's result depends on another's.
    """

    def __init__(
        self, model: AnimalModel, species: str | None = None, prior: PosePrior | None = None, noise: float = 1
    ) -> None:
        self.model, self._body, self.fine = model, Body(model), FINE.noisier(noise)
        self.priors = Priors(model, species, prior or pose_prior(model))
        self.figure, self._mesh = Figure(self._body, np.zeros_like(model.template)), partial(simplified, model)

    def check(self, evidence: Evidence) -> None:
        """Raise a GrevyError, whose message can follow the animal's name, if `evidence` cannot be fitted."""
        evidence.check(self.model)

    def __call__(self, evidence: Evidence) -> Fit:
        """One animal."""
        target = self.target_of(evidence := self._tightened(evidence))
        energy = self.energy_of(self.figure, [target], self.fine)
        found = self._descend(self.search(evidence, target), energy, FINE_STEPS)
        return self.fits_of([evidence], found.values, energy)[0]

    def search(self, evidence: Evidence, target: Target) -> dict[str, torch.Tensor]:
        """The engine's values for the best of many starts, before the finest stage."""
        if len(evidence.labelled) >= FEWEST_POINTS or target.outline is None:
            rounds, values = BY_POINTS, self._starts.by_points(target, BY_POINTS[0].starts)
        else:
            rounds, values = BY_OUTLINE, self._starts.by_outline(target.outline, BY_OUTLINE[0].starts)
        for starts, steps, level, swaps in rounds:
            energy = self.energy_of(self.figure, [target], level)
            values = {name: value[:starts] for name, value in values.items()}
            found = self._descend(self._starts.with_swaps(values) if swaps else values, energy, steps)
            values = {name: value[found.score.argsort(stable=True)] for name, value in found.values.items()}
        return {name: value[:1] for name, value in values.items()}

    def spanning(self, offsets: np.ndarray, directions: np.ndarray) -> "Fitter":
        """A fitter with (V, 3) `offsets` on the template, whose betas are standard normal amounts of (B, V, 3)
        `directions`. Its fits are of a model that has those as its shape directions."""
        other, names = copy(self), tuple(map(str, range(len(directions))))
        other.model = replace(self.model, shape_dirs=directions, shape_names=names)
        other._body, other.priors = Body(other.model), self.priors.round_zero(torch.ones(len(directions)))
        other.figure = Figure(other._body, offsets)
        vars(other).pop("_starts", None)
        return other

    def fit(self, evidences: Iterable[Evidence]) -> Iterator[Fit]:
        """One animal after another."""
        return map(self, evidences)

    def resume(
        self,
        evidences: Sequence[Evidence],
        fits: Sequence[Fit],
        shape: Literal["own", "shared", "fixed"] = "own",
        offsets: np.ndarray | None = None,
        steps: int = FINE_STEPS,
    ) -> list[Fit]:
        """The finest stage again, from earlier `fits`, and with (V, 3) `offsets` on the template or else their own.

        A "shared" shape makes them views of one individual, which are solved together. "fixed" keeps each one's betas.
        """
        if shape != "shared" and len(fits) != 1:
            pairs = zip(evidences, fits, strict=True)
            return [self.resume([evidence], [fit], shape, offsets, steps)[0] for evidence, fit in pairs]
        evidences = [self._tightened(evidence) for evidence in evidences]
        figure, values = self._with(fits[0].offsets if offsets is None else offsets), self.values_of(evidences, fits)
        values["betas"] = values["betas"].mean(dim=0).repeat(len(fits), 1)
        free = ("posture", "camera") if shape == "fixed" else tuple(STRIDES)
        energy = self.energy_of(figure, [self.target_of(evidence) for evidence in evidences], self.fine, free)
        found = self._descend(values, energy, steps)
        return self.fits_of(evidences, found.values, energy)

    def pulls(self, evidence: Evidence, fit: Fit) -> Pulls:
        """How the labels pull at the fit's vertices at rest. The joints are taken to stay where they are."""
        evidence = self._tightened(evidence)
        figure, values, count = self._with(fit.offsets), self.values_of([evidence], [fit]), len(self.model.template)
        energy = self.energy_of(figure, [self.target_of(evidence)], self.fine._replace(patch=0, stride=1))
        bones, cameras = figure.bones(values), Cameras(values["camera"], figure.middle)
        pulled = energy.pulled(bones, values["betas"], cameras)
        skin, points = figure.skin.pick(pulled.points), np.tile(pulled.points[0].numpy(), 2)
        by_point, _ = cameras.slopes(cameras.see(skin.posed(bones, values["betas"])), pulled.directions)
        rest = at_rest(bones, skin, by_point)[0].flatten(1).T.numpy()
        blends = sparse.vstack([sparse.eye_array(count), sparse.csr_array(self.model.landmark_weights)], format="csr")
        rows = sparse.coo_array(blends[points])
        where = np.repeat(rows.row, 3), (3 * rows.col[:, None] + np.arange(3)).ravel()
        slopes = sparse.csr_array(((rows.data[:, None] * rest[rows.row]).ravel(), where), (len(points), 3 * count))
        return Pulls(slopes, pulled.errors.flatten().double().numpy(), points < count)

    @cached_property
    def _starts(self) -> Starts:
        return Starts(self.figure, self.priors, self._mesh(ROUGH.cell, ROUGH.patch))

    def target_of(self, evidence: Evidence) -> Target:
        """It raises a GrevyError if `evidence` cannot be fitted."""
        self._require(evidence)
        return Target.of(evidence, self.figure)

    def _tightened(self, evidence: Evidence) -> Evidence:
        self._require(evidence)
        return evidence.tightened(self.model)

    def _require(self, evidence: Evidence) -> None:
        try:
            self.check(evidence)
        except GrevyError as error:
            raise GrevyError(f"An animal cannot be fitted: {error}") from error

    def _with(self, offsets: np.ndarray) -> Figure:
        return Figure(self._body, np.asarray(offsets, np.float32)) if offsets.any() else self.figure

    def energy_of(
        self, figure: Figure, targets: Sequence[Target], level: Level, free: tuple[str, ...] = tuple(STRIDES)
    ) -> Energy:
        """What a stage at that `level` minimises. Several `targets` share one shape prior."""
        drawn = level.outline_weight and any(target.outline for target in targets)
        mesh = self._mesh(level.cell, level.patch) if drawn else None
        return Energy(figure, self.priors, targets, level, mesh, free, 1 / len(targets))

    def _descend(self, values: Tensors, energy: Energy, steps: int) -> Descent:
        damping = torch.cat([torch.full(values[name].shape[1:], STRIDES[name] ** -2) for name in energy.free])
        shared = "betas" if len(energy.targets) > 1 else None
        stage = NewtonStage(energy, energy.free, steps, damping, self.priors.bounds, shared)
        return descend({**values, "component": self.priors.likeliest(values["posture"])}, [stage])

    def values_of(self, evidences: Sequence[Evidence], fits: Sequence[Fit]) -> dict[str, torch.Tensor]:
        """The inverse of `fits_of`."""
        cameras = []
        for evidence, fit in zip(evidences, fits, strict=True):
            turn = (Rotation.from_rotvec(fit.pose[0]) * Rotation.from_rotvec(fit.posture[0]).inv()).as_matrix()
            root = self.model.shaped(fit.betas, fit.offsets).joints[0]
            middle = turn @ (self.figure.middle.numpy() - root) + root + fit.translation
            place, scale = evidence.places(fit.K[:2] @ middle / middle[2]), fit.K[0, 0] / evidence.square[1] / middle[2]
            cameras.append([*fit.view, *place, math.log(scale), math.log(middle[2])])
        postures, betas = [fit.posture.ravel() for fit in fits], [fit.betas for fit in fits]
        named = {"posture": postures, "betas": betas, "camera": cameras}
        return {name: torch.tensor(np.array(rows), dtype=torch.float32) for name, rows in named.items()}

    def fits_of(self, evidences: Sequence[Evidence], values: Tensors, energy: Energy) -> list[Fit]:
        """The judged fits that the engine's `values` stand for."""
        figure, here, component = energy.figure, energy(values), values["component"]
        cameras, roots = Cameras(values["camera"], figure.middle), figure.bones(values).pivots[:, 0]
        translations = (cameras.turn @ roots[..., None])[..., 0] + cameras.shift() - roots
        size = values["posture"].shape[1]
        curvature = here.system()[1].double()
        left = torch.linalg.inv_ex(curvature + 1e-3 * torch.eye(curvature.shape[1])).inverse.diagonal(dim1=1, dim2=2)
        left, before = (v[:, :size].unflatten(1, (-1, 3)).sum(dim=-1) for v in (left, self.priors.variances[component]))
        strains, shape_strains = self.priors.strains(values)
        fits = []
        for n, evidence in enumerate(evidences):
            (x, y), half = evidence.square
            focal = float(cameras.scale[n] * cameras.depth[n]) * half
            posture = values["posture"][n].view(-1, 3).numpy().copy()
            root = Rotation.from_matrix(cameras.turn[n].numpy()) * Rotation.from_rotvec(posture[0])
            fit = Fit(
                model=self.model,
                box=evidence.frame,
                K=np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]),
                betas=values["betas"][n].numpy().copy(),
                offsets=figure.offsets,
                pose=np.vstack([root.as_rotvec(), posture[1:]]).astype(np.float32),
                translation=translations[n].numpy(),
                posture=posture,
                view=(values["camera"][n, :3].numpy() + math.pi) % math.tau - math.pi,
                energy=float(here.energy[n]),
                strain=float(strains[n]),
                shape_strain=float(shape_strains[n]),
                support=(1 - left[n] / before[n]).nan_to_num().clamp(0, 1).float().numpy(),
            )
            fits.append(fit.judged(evidence))
        return fits

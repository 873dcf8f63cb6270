"""Walk, trot, canter and gallop. The canter and the gallop are written on the left lead.

A curve is a tuple of values at even steps: over the stride for the body, and over stance or swing for a leg.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pose_priors.equid.carriage import Gaze, carry_ears, carry_head, carry_tail
from pose_priors.equid.legs import Step, Trunk, place_body
from pose_priors.learning import Clip
from pose_priors.prior import Footing
from pose_priors.skeleton import Skeleton

Curve = tuple[float, ...]

_LONGEST_CLIP = 1 / 12
"""In strides. Within so short a stretch the joints move nearly in straight lines, which a Gaussian can follow."""


class LegCycle(NamedTuple):
    """A leg's stride. `Step` says what the angles mean."""

    stance_hoof: Curve
    """It lands heel first, rocks back as the fetlock sinks under the load, and rolls over the toe."""
    aim: Curve
    """In swing. The stance sweeps evenly from its last value to its first."""
    fold: Curve
    curl: Curve
    straddle: float = 0.0
    """How far a hind leg swings out to pass the foreleg."""


class Gait(NamedTuple):
    """One stride."""

    footfalls: tuple[float, float, float, float]
    """When the front left, front right, back left and back right hooves land, in strides."""
    duty: float
    """The share of the stride that a hoof spends on the ground."""
    fore: LegCycle
    hind: LegCycle
    haunches: Curve
    forehand: Curve
    coil: Curve
    nod: Curve
    neck: tuple[float, float]
    """The range of its mean carriage."""
    face: tuple[float, float]
    """At the two ends of that range."""
    tail: float
    effort: tuple[float, float] = (0.85, 1.08)
    """The range of a factor on the legs' movement."""

    @property
    def symmetric(self) -> bool:
        """Whether the second half of the stride mirrors the first."""
        return bool(np.isclose(abs(self.footfalls[0] - self.footfalls[1]), 0.5))


WALK = Gait(
    footfalls=(0.24, 0.74, 0.0, 0.5),
    duty=0.63,
    fore=LegCycle(
        stance_hoof=(-5, -1, -2, -2, 0, 3, 9, 30),
        aim=(20, 19, 14, 6, -3, -11, -17, -19, -17),
        fold=(8, 34, 56, 66, 62, 46, 24, 6, 0),
        curl=(8, 30, 46, 48, 40, 28, 18, 12, 10),
    ),
    hind=LegCycle(
        stance_hoof=(-5, -1, -2, -2, 0, 3, 9, 32),
        aim=(18, 17, 12, 4, -5, -13, -19, -22, -21),
        fold=(-4, 8, 21, 30, 31, 24, 12, 1, -5),
        curl=(8, 34, 54, 60, 52, 38, 25, 17, 14),
    ),
    haunches=(-0.04, -0.028, -0.008, -0.012) * 2,
    forehand=(0,),
    coil=(0,),
    nod=(1, 3, 0, -3) * 2,
    neck=(12, 54),
    face=(72, 50),
    tail=8,
    effort=(0.7, 1.08),
)
TROT = Gait(
    footfalls=(0.5, 0.0, 0.0, 0.5),
    duty=0.41,
    fore=LegCycle(
        stance_hoof=(-4, -4, -8, -9, -6, 0, 10, 32),
        aim=(22, 23, 16, 5, -8, -19, -27, -27, -19),
        fold=(6, 40, 70, 86, 86, 68, 38, 10, 0),
        curl=(10, 48, 62, 56, 50, 44, 30, 12, 10),
    ),
    hind=LegCycle(
        stance_hoof=(-4, -4, -8, -9, -6, 0, 10, 34),
        aim=(22, 25, 19, 9, -3, -14, -21, -23, -19),
        fold=(-8, 4, 26, 46, 52, 43, 25, 8, -2),
        curl=(10, 52, 70, 66, 60, 52, 36, 18, 14),
        straddle=1.5,
    ),
    haunches=(-0.03, -0.045, -0.045, -0.03, -0.012) * 2,
    forehand=(-0.025,),
    coil=(0,),
    nod=(1, -1, -1.5, 0, 1.5) * 2,
    neck=(30, 58),
    face=(56, 46),
    tail=28,
)
CANTER = Gait(
    footfalls=(0.47, 0.25, 0.23, 0.0),
    duty=0.36,
    fore=LegCycle(
        stance_hoof=(-5, -4, -8, -10, -6, 1, 12, 38),
        aim=(26, 28, 19, 6, -10, -24, -34, -33, -22),
        fold=(5, 42, 78, 96, 96, 80, 48, 14, 0),
        curl=(12, 55, 68, 60, 54, 48, 34, 14, 12),
    ),
    hind=LegCycle(
        stance_hoof=(-5, -4, -8, -10, -6, 1, 12, 38),
        aim=(23, 28, 23, 11, -4, -18, -28, -31, -26),
        fold=(-8, 0, 24, 48, 58, 52, 34, 14, 2),
        curl=(12, 56, 74, 68, 62, 54, 38, 20, 18),
        straddle=3,
    ),
    haunches=(-0.07, -0.08, -0.075, -0.065, -0.05, -0.03, 0.0, 0.02, 0.015, -0.025),
    forehand=(0.035, 0.025, -0.02, -0.04, -0.04, -0.04, -0.04, -0.06, -0.05, 0.0),
    coil=(9, 6, 2, -1, -3, -3, 0, 4, 8, 10),
    nod=(8, 8, 5, 0, -5, -8, -8, -5, 0, 5),
    neck=(28, 52),
    face=(56, 46),
    tail=42,
    effort=(0.88, 1.06),
)
GALLOP = Gait(
    footfalls=(0.49, 0.33, 0.13, 0.0),
    duty=0.25,
    fore=LegCycle(
        stance_hoof=(-6, -5, -9, -11, -6, 3, 16, 46),
        aim=(30, 35, 27, 11, -10, -30, -43, -43, -24),
        fold=(4, 38, 82, 106, 108, 90, 52, 12, 0),
        curl=(14, 62, 76, 66, 58, 50, 34, 10, 12),
    ),
    hind=LegCycle(
        stance_hoof=(-6, -5, -9, -11, -6, 3, 16, 46),
        aim=(27, 41, 37, 21, 1, -19, -35, -40, -29),
        fold=(-8, -6, 18, 50, 68, 64, 44, 18, 4),
        curl=(14, 62, 80, 72, 64, 56, 40, 20, 20),
        straddle=5,
    ),
    haunches=(-0.095, -0.1, -0.095, -0.085, -0.07, -0.05, -0.03, -0.015, -0.015, -0.045),
    forehand=(0.0, -0.005, -0.02, -0.05, -0.06, -0.06, -0.06, -0.08, -0.04, -0.01),
    coil=(12, 6, 0, -5, -6, -3, 3, 10, 15, 15),
    nod=(7, 7, 4, -1, -5, -7, -6, -3, 1, 5),
    neck=(18, 42),
    face=(44, 38),
    tail=60,
    effort=(0.9, 1.05),
)


def stride_clips(skeleton: Skeleton, gait: Gait, count: int, rng: np.random.Generator) -> list[Clip]:
    """`count` variations of each short stretch of the stride, in order; of its first half only, if it is symmetric."""
    cuts = _cuts(gait)
    phase = np.concatenate([start + (np.arange(count) + 0.5) / count * (end - start) for start, end in pairwise(cuts)])
    n = len(phase)
    effort = rng.uniform(*gait.effort, n)
    steps = [
        _step(cycle, (phase - footfall) % 1, gait.duty, effort, rng)
        for cycle, footfall in zip((gait.fore, gait.fore, gait.hind, gait.hind), gait.footfalls, strict=True)
    ]
    trunk = Trunk(
        haunches=_round_stride(gait.haunches, phase) * effort**2,
        forehand=_round_stride(gait.forehand, phase) * effort**2,
        coil=_round_stride(gait.coil, phase) * effort,
        bend=rng.normal(0, 4, n),
        # The hip drops on the side of the swinging leg.
        hip_roll=2.5 * gait.symmetric * np.sin(2 * np.pi * (phase - gait.footfalls[2])),
    )
    body = place_body(skeleton, n, trunk, steps)
    carriage, nod = rng.random(n), _round_stride(gait.nod, phase)
    neck = _along(gait.neck, carriage) + nod
    face = _along(gait.face, carriage) - nod / 2 + rng.normal(0, 5, n)
    carry_head(skeleton, body.poses, Gaze(neck, face, trunk.bend + rng.normal(0, 9, n), rng.normal(0, 2, n)))
    carry_ears(skeleton, body.poses, rng, pricked=0.6)
    carry_tail(skeleton, body.poses, rng, gait.tail, swish=18)
    clips = []
    for first, duration in zip(range(0, n, count), np.diff(cuts), strict=True):
        rows = slice(first, first + count)
        soles = tuple(bool(np.asarray(step.planted)[first]) for step in steps)
        footing = Footing(soles, clearance=0.0 if any(soles) else float(body.clearance[rows].mean()))
        clips.append(Clip(body.poses[rows], footing, duration))
    return clips


def _cuts(gait: Gait) -> np.ndarray:
    """Phases that include every landing and lift-off, so that the same hooves are down between two of them."""
    end = 0.5 if gait.symmetric else 1.0
    events = np.unique(np.round([0, end, *np.add.outer(gait.footfalls, [0, gait.duty]).ravel() % end], 6))
    pieces = [np.linspace(a, b, int(np.ceil((b - a) / _LONGEST_CLIP)), endpoint=False) for a, b in pairwise(events)]
    return np.concatenate([*pieces, [end]])


def _step(
    cycle: LegCycle, since_landing: np.ndarray, duty: float, effort: np.ndarray, rng: np.random.Generator
) -> Step:
    n = len(effort)
    planted = since_landing < duty
    stance, swing = since_landing / duty, (since_landing - duty) / (1 - duty)
    action = np.sqrt(effort) * rng.normal(1, 0.06, n)
    aim = np.where(planted, _along((cycle.aim[-1], cycle.aim[0]), stance), _along(cycle.aim, swing))
    return Step(
        aim=aim * effort + rng.normal(0, 0.8, n),
        hoof=np.where(planted, _along(cycle.stance_hoof, stance), _along(cycle.curl, swing)) * action,
        fold=np.where(planted, np.interp(stance, (0.88, 1), (0, cycle.fold[0])), _along(cycle.fold, swing) * action),
        planted=planted,
        # A hoof lands nearer the midline than it stands, and swings round its neighbour.
        splay=np.where(planted, -1.2, _along((-1.2, 1 + cycle.straddle, 1 + cycle.straddle, -1.2), swing))
        + rng.normal(0, 0.5, n),
    )


def _along(curve: Curve, share: np.ndarray) -> np.ndarray:
    return np.interp(share, np.linspace(0, 1, len(curve)), curve)


def _round_stride(curve: Curve, phase: np.ndarray) -> np.ndarray:
    return _along((*curve, curve[0]), phase)

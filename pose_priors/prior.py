"""A mixture of Gaussians over Rodrigues vectors, with key poses and joint limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

KEY_NOISE = 0.35
"""The noise round a key pose, as a share of its component's spread."""

NEVER = 1e-9
"""The factor for an activity that a kind takes up only when nothing else is asked of it."""

Place = Literal["ground", "branch", "post", "trunk", "water", "air"]
"""What carries an animal. A branch runs through its feet, a post has a flat top, and a trunk rises in front of it."""


class Footing(NamedTuple):
    """How an animal meets the ground, or whatever else carries it."""

    soles: tuple[bool, ...]
    """Which soles are down, in the order of the model's contacts."""
    parts: tuple[str, ...] = ()
    """The body parts that touch it too, such as a grazing head."""
    clearance: float = 0.0
    """In flight, the height of the lowest point in metres, for the skeleton that the prior was learned on."""
    place: Place = "ground"
    """All footings of one activity have the same."""

    @property
    def airborne(self) -> bool:
        """Whether this is flight, or a gait's flight phase."""
        return not (any(self.soles) or self.parts)


@dataclass(frozen=True, eq=False)
class PosePrior:
    """A pose is (J, 3) Rodrigues vectors in radians. The root's holds pitch and roll, and no heading.

    Each of the K components is one posture, or one short stretch of a stride, and has one footing throughout.
    """

    joint_names: tuple[str, ...]
    labels: tuple[str, ...]
    """Each component's activity. A gait's authored components follow each other in the order of the stride."""
    fitted: tuple[bool, ...]
    """Whether each was learned from fits to photos, and not authored."""
    footings: tuple[Footing, ...]
    weights: np.ndarray
    """(K,), summing to one. Within an authored gait they are in proportion to time."""
    means: np.ndarray
    """(K, J, 3)."""
    factors: np.ndarray
    """(K, 3J, 3J) lower Cholesky factors of the covariances."""
    keys: np.ndarray
    """(K, n, J, 3) the key poses that each component was learned from."""
    lower: np.ndarray
    """(J, 3) joint limits."""
    upper: np.ndarray
    give: np.ndarray
    """(S, J, 3) the ways in which the body yields to meet the ground, each as long as it is easy."""
    habits: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For a kind of animal, by name, factors on the weights of activities. Any that is not given is 1."""
    overlaps: tuple[tuple[str, str], ...] = ()
    """Pairs of body parts that may pass through each other, as feathers do."""

    @cached_property
    def activities(self) -> tuple[str, ...]:
        """The distinct labels."""
        return tuple(dict.fromkeys(self.labels))

    def components(self, activities: Sequence[str] = ()) -> np.ndarray:
        """The numbers of the components with one of these labels, or of all if none is given."""
        return np.array([k for k, label in enumerate(self.labels) if not activities or label in activities], int)

    @cached_property
    def places(self) -> dict[str, Place]:
        """That of each activity."""
        return {label: footing.place for label, footing in zip(self.labels, self.footings, strict=True)}

    def usual(self, kind: str, place: Place) -> tuple[str, ...]:
        """The activities that this kind of animal takes up of itself in that place."""
        habits = self.habits.get(kind, {})
        return tuple(label for label, own in self.places.items() if own == place and habits.get(label, 1) > NEVER)

    def choose(self, rng: np.random.Generator, activities: Sequence[str] = (), kind: str = "") -> int:
        """Draw a component by weight, and by the habits of that `kind` of animal."""
        among, habits = self.components(activities), self.habits.get(kind)
        total = np.cumsum(self.weights[among] * ([habits.get(self.labels[k], 1) for k in among] if habits else 1))
        return int(among[np.searchsorted(total, rng.random() * total[-1])])

    def draw(self, rng: np.random.Generator, component: int) -> np.ndarray:
        """A (J, 3) pose from one component's Gaussian, held within the limits."""
        return self.limited(self.means[component] + self.noise(rng, component))

    def draw_near_key(self, rng: np.random.Generator, component: int) -> np.ndarray:
        """A (J, 3) pose close to one of a component's key poses, held within the limits."""
        key = self.keys[component, rng.integers(self.keys.shape[1])]
        return self.limited(key + KEY_NOISE * self.noise(rng, component))

    def noise(self, rng: np.random.Generator, component: int) -> np.ndarray:
        """A (J, 3) departure from one component's mean."""
        return (self.factors[component] @ rng.standard_normal(self.lower.size)).reshape(-1, 3)

    def limited(self, poses: np.ndarray) -> np.ndarray:
        """The nearest (..., J, 3) poses within the joint limits."""
        return np.minimum(np.maximum(poses, self.lower), self.upper)

    def log_density(self, poses: np.ndarray) -> np.ndarray:
        """The mixture's (...,) log density at (..., J, 3) poses. It takes no account of the limits."""
        count, size = self.factors.shape[:2]
        whitened = (poses.reshape(1, -1, size) - self.means.reshape(count, 1, size)) @ self._whiteners
        volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1) + size / 2 * np.log(2 * np.pi)
        terms = (np.log(self.weights) - volumes)[:, None] - (whitened**2).sum(axis=-1) / 2
        return np.logaddexp.reduce(terms, axis=0).reshape(poses.shape[:-2])

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.linalg.inv(self.factors).transpose(0, 2, 1)

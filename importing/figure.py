"""A skinned mesh at rest, before it is a model, and what follows from its skin weights."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grevy.model.animal import AnimalModel
from importing.mirror import ACROSS


def words(name: str) -> list[str]:
    """Those of a bone's name, in lower case: "DEF-frontLeg.L" gives def, front, leg and l."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def named(names: tuple[str, ...], *wanted: str) -> np.ndarray:
    """(n,) whether each name has one of the `wanted` words, or its plural."""
    return np.array([any(word.removesuffix("s") in wanted or word in wanted for word in words(n)) for n in names])


def skin_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,) each vertex's share of the surface."""
    a, b, c = np.moveaxis(vertices[faces], 1, 0)
    sizes = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    return np.bincount(faces.ravel(), np.repeat(sizes, 3), len(vertices)) / (3 * sizes.sum())


@dataclass(frozen=True, eq=False)
class Figure:
    """In the model frame, with the fields of `AnimalModel`."""

    vertices: np.ndarray
    faces: np.ndarray
    weights: np.ndarray
    joints: np.ndarray
    parents: tuple[int, ...]
    names: tuple[str, ...]
    mirror: np.ndarray

    @classmethod
    def of(cls, model: AnimalModel) -> "Figure":
        """A model's template."""
        return cls(
            model.template, model.faces, model.weights, model.joints, model.parents, model.joint_names, model.mirror
        )

    @cached_property
    def length(self) -> float:
        """Its greatest extent."""
        return float(np.ptp(self.vertices, axis=0).max())

    @cached_property
    def areas(self) -> np.ndarray:
        """(V,) as `skin_areas`."""
        return skin_areas(self.vertices, self.faces)

    @cached_property
    def skins(self) -> np.ndarray:
        """(J,) the share of the surface that each joint moves itself."""
        return self.areas @ self.weights

    @cached_property
    def centres(self) -> np.ndarray:
        """(J, 3) of those skins. A joint that has none is its own."""
        sums = (self.weights.T * self.areas) @ self.vertices
        return np.where(self.skins[:, None] > 0, sums / self.skins.clip(1e-30)[:, None], self.joints)

    @cached_property
    def below(self) -> np.ndarray:
        """(J, J) whether the column's joint is the row's, or one of its descendants."""
        below = np.eye(len(self.parents), dtype=bool)
        for joint in range(len(self.parents) - 1, 0, -1):
            if self.parents[joint] >= 0:
                below[self.parents[joint]] |= below[joint]
        return below

    @cached_property
    def partners(self) -> np.ndarray:
        """(J,) each joint's partner across y = 0. One without a partner is its own."""
        marks = np.stack([self.joints, self.centres], axis=1) / self.length
        apart = np.linalg.norm(marks[:, None] - marks * ACROSS, axis=-1).sum(axis=-1)
        apart += (self.skins[:, None] > 0) != (self.skins > 0)
        nearest, own = apart.argmin(axis=1), np.arange(len(marks))
        return np.where((nearest[nearest] == own) & (apart[own, nearest] < apart[own, own] * 0.7), nearest, own)

    @cached_property
    def sides(self) -> np.ndarray:
        """(J,) 1 for the left one of a pair, -1 for the right one, and 0 for a joint without a partner."""
        y = self.centres[:, 1] + self.joints[:, 1]
        return np.sign(y - y[self.partners]).astype(int)

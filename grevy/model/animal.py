"""The animal model: a rigged template mesh with a shape space, an atlas and named landmarks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grevy.errors import GrevyError
from grevy.geometry.mesh import is_closed
from grevy.geometry.rotation import rotation_matrix
from grevy.model.keypoints import Convention, find_convention
from grevy.model.skinning import bulged, joint_transforms, skin
from grevy.model.symmetry import mirrors_truly, pair_by
from pose_priors.prior import PosePrior

OWN = "own"
"""What a model calls the pose prior that it holds, and the coats that come from its texture."""


@dataclass(frozen=True)
class Kind:
    """One population of a species, such as the Grevy's zebra foal, that subjects are drawn from."""

    name: str
    """Several may have one name, where a population is a mixture."""
    share: float
    """How common it is, relative to the species' other kinds."""
    betas_mean: tuple[float, ...]
    betas_std: tuple[float, ...]
    coat: str
    """The name of its coat recipe. Empty for variations of the model's texture, or generic coats if it has none."""


@dataclass(frozen=True)
class Species:
    """What `--species` selects on a model."""

    coco_class: str
    """The COCO category that shows it; such photos are no use as backgrounds. Empty if there is none."""
    kinds: tuple[Kind, ...]


class Posed(NamedTuple):
    """An animal in a pose: (V, 3) vertices and (J, 3) joints."""

    vertices: np.ndarray
    joints: np.ndarray


@dataclass(frozen=True, eq=False)
class AnimalModel:
    """At rest the animal stands on z = 0, in metres, and looks along +x with +y to its left.

    Real arrays are float32 and index arrays int32. V counts vertices, F faces, J joints, B shape directions and
    L landmarks.
    """

    name: str
    template: np.ndarray
    """(V, 3)."""
    faces: np.ndarray
    """(F, 3), anticlockwise seen from outside."""
    mirror: np.ndarray
    """(V,) each vertex's partner across y = 0: the nearest to its image, if the mesh is not quite symmetric."""
    uv: np.ndarray
    """(U, 2) in [0, 1], from the texture's top left corner, u to the right and v downwards."""
    uv_faces: np.ndarray
    """(F, 3) rows of `uv`."""
    uv_regions: np.ndarray
    """(R, 4) rectangles u0, v0, u1, v1 that tile the atlas. No face crosses from one to another."""
    joint_names: tuple[str, ...]
    parents: tuple[int, ...]
    joints: np.ndarray
    """(J, 3) in the template."""
    joint_regressor: np.ndarray
    """(J, V): the joints move by this matrix times the vertices' departure from the template. Zeros fix them."""
    weights: np.ndarray
    """(V, J) skin weights. Rows sum to one."""
    shape_names: tuple[str, ...]
    shape_dirs: np.ndarray
    """(B, V, 3) metres per unit of beta. One unit is about one standard deviation over all that the model spans."""
    landmark_names: tuple[str, ...]
    landmark_weights: np.ndarray
    """(L, V). Rows sum to one. A landmark inside a limb is the mean of a ring of vertices round it."""
    keypoints: str
    """The keypoint convention that datasets store: one of `conventions`, or one of Grevy's tables."""
    part_names: tuple[str, ...]
    face_parts: np.ndarray
    """(F,) index into `part_names`."""
    contacts: np.ndarray
    """(C, n) vertices of each of the C soles that the animal stands on."""
    pose_prior: str
    """The name of a built-in pose prior, or "own" for `own_prior`."""
    species: dict[str, Species]
    pck_scale: float
    """PCK's size is the box's longer side times this."""
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    """Named (V,) fields for the coat recipes, such as where the hooves are."""
    texture: np.ndarray | None = None
    """(S, S, 3) uint8 sRGB albedo, which the coat recipe `own` varies."""
    pose_dirs: np.ndarray | None = None
    """(9 (J - 1), V, 3) pose blend shapes: metres per unit of each entry of R - I, for every joint but the root."""
    conventions: dict[str, Convention] = field(default_factory=dict)
    """Its own keypoint conventions, by name."""
    own_prior: PosePrior | None = None

    @property
    def kinds(self) -> list[Kind]:
        """Those of all its species, each once."""
        return list(dict.fromkeys(kind for one in self.species.values() for kind in one.kinds))

    def only(self, species: str | None) -> "AnimalModel":
        """With that one of its species alone. With None, it keeps them all."""
        if species is None:
            return self
        if species not in self.species:
            raise GrevyError(
                f"The model {self.name} has no species {species!r}. Choose from: {', '.join(self.species)}."
            )
        return replace(self, species={species: self.species[species]})

    def shaped(self, betas: np.ndarray, offsets: np.ndarray | None = None) -> Posed:
        """The animal at rest, with (B,) `betas` and (V, 3) `offsets` added to the template."""
        change = np.tensordot(np.asarray(betas, np.float32), self.shape_dirs, 1)
        if offsets is not None:
            change += offsets
        return Posed(self.template + change, self.joints + self.joint_regressor @ change)

    def posed(self, rest: Posed, pose: np.ndarray, translation: np.ndarray | None = None) -> Posed:
        """Bend `rest`, from `shaped`, by (J, 3) Rodrigues vectors, root first, and then add (3,) `translation`."""
        transforms = joint_transforms(rest.joints.astype(np.float64), self.parents, np.asarray(pose, np.float64))
        vertices = self.bulged(rest.vertices, pose)
        if translation is not None:
            transforms[..., 3] += translation
        joints = np.einsum("jab,jb->ja", transforms[..., :3], rest.joints) + transforms[..., 3]
        return Posed(skin(vertices, self.weights, transforms.astype(np.float32)), joints.astype(np.float32))

    def bulged(self, vertices: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The (V, 3) rest `vertices` as skinning takes them for this (J, 3) `pose`: with its blend shapes, if any."""
        if self.pose_dirs is None:
            return vertices
        return bulged(vertices, self.pose_dirs, rotation_matrix(np.asarray(pose, np.float64)).astype(np.float32))

    @property
    def convention(self) -> Convention:
        """That of `keypoints`."""
        return find_convention(self.keypoints, self)

    @cached_property
    def closed(self) -> bool:
        """Whether the mesh has no holes, so that the inside of a face is never seen."""
        return is_closed(self.faces)

    @cached_property
    def joint_mirror(self) -> np.ndarray:
        """(J,) each joint's partner across y = 0: the one that moves the mirror image of its skin."""
        skins, images = np.ascontiguousarray(self.weights.T), np.ascontiguousarray(self.weights[self.mirror].T)
        unlike = np.array([np.abs(one - images).sum(axis=-1) for one in skins])
        apart = np.linalg.norm(self.joints[:, None] - self.joints * [1, -1, 1], axis=-1)  # for joints without skin
        return pair_by(unlike + apart / self.length)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the mirror image of any of its animals is another of them, so that labels may be mirrored."""
        return mirrors_truly(self)

    @cached_property
    def carried(self) -> np.ndarray:
        """(V, J) how far each vertex follows each joint, directly or through the joint's descendants."""
        carried = self.weights.copy()
        for joint in range(len(self.parents) - 1, 0, -1):
            carried[:, self.parents[joint]] += carried[:, joint]
        return carried

    def species_of(self, coco_class: str) -> str:
        """What to call an animal that a detector took for a `coco_class`: its species, unless it could be several."""
        names = [name for name, one in self.species.items() if one.coco_class.casefold() == coco_class]
        return names[0] if len(names) == 1 else coco_class

    @property
    def coco_classes(self) -> list[str]:
        """The COCO classes of all its species, in order of name."""
        return sorted({species.coco_class for species in self.species.values()} - {""})

    @cached_property
    def trunk(self) -> int:
        """The part that fills the largest box. A wing may have more skin, and a head more faces."""
        corners, parts = self.template[self.faces], np.unique(self.face_parts)
        return int(parts[np.argmax([np.ptp(corners[self.face_parts == part], axis=(0, 1)).prod() for part in parts])])

    @cached_property
    def long_axis(self) -> int:
        """That of `length`: x, unless the animal is taller or wider than it is long."""
        return int(np.ptp(self.template, axis=0).argmax())

    @cached_property
    def length(self) -> float:
        """The template's greatest extent, in metres: the yardstick for tolerances."""
        return float(np.ptp(self.template, axis=0).max())

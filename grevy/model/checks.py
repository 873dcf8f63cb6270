"""Whether a model's parts fit together. The compiled kernels index its arrays without checking bounds."""

import unicodedata
from itertools import chain

import numpy as np

from grevy.model.animal import OWN, AnimalModel
from grevy.model.keypoints import conventions_of
from grevy.model.prior_file import prior_fault

ROW_SUM_TOLERANCE = 0.01
LARGEST_TEXTURE = 2048
MOST_PARTS = 255


def check_model(model: AnimalModel) -> None:
    """Raise a ValueError that names the first fault."""
    _check_arrays(model)
    if not (len(model.faces) and model.length > 0):
        raise ValueError("its mesh is empty")
    parents = model.parents
    if len(parents) != len(model.joint_names) or parents[:1] != (-1,):
        raise ValueError("parents must have an entry for each joint, and start with the root's, -1")
    for joint, parent in enumerate(parents[1:], 1):
        if not 0 <= parent < joint:
            raise ValueError(f"the parent of {model.joint_names[joint]!r} is {parent}, which is no earlier joint")
    for name in ("weights", "landmark_weights"):
        if not (np.abs(getattr(model, name).sum(axis=1, dtype=np.float64) - 1) < ROW_SUM_TOLERANCE).all():
            raise ValueError(f"the rows of {name} do not sum to one")
    if not model.pck_scale > 0:
        raise ValueError("pck_scale must be above 0")
    _check_names(model)
    _check_keypoints(model)
    _check_prior(model)
    if not model.species:
        raise ValueError("it has no species")
    count = len(model.shape_names)
    for name, species in model.species.items():
        shares = [kind.share for kind in species.kinds]
        if not (sum(shares) > 0 and min(shares) >= 0):
            raise ValueError(f"the species {name!r} needs a kind with a share above 0, and none below")
        if any({len(kind.betas_mean), len(kind.betas_std)} != {count} for kind in species.kinds):
            raise ValueError(f"a kind of the species {name!r} does not have {count} betas, one for each shape")


def _check_names(model: AnimalModel) -> None:
    lists = {name: getattr(model, name) for name in ("joint_names", "shape_names", "landmark_names", "part_names")}
    for field, names in lists.items():
        if not names or len(set(names)) < len(names):
            raise ValueError(f"{field} must have at least one name, and none twice")
    if len(model.part_names) > MOST_PARTS:
        raise ValueError(f"it has more than {MOST_PARTS} parts")
    kinds = [kind.name for species in model.species.values() for kind in species.kinds]
    keypoints = [name for one in model.conventions.values() for name in one.names]
    activities = model.own_prior.labels if model.own_prior else ()
    for name in chain([model.name], model.species, kinds, keypoints, activities, *lists.values()):
        if not name or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
            raise ValueError(f"the name {name!r} is empty or has a control character")


def _check_keypoints(model: AnimalModel) -> None:
    for name, one in model.conventions.items():
        count = len(one.names)
        if not count or len(set(one.names)) != count or len(one.landmarks) != count:
            raise ValueError(f"the keypoints {name!r} need distinct names, and a landmark for each")
        if missing := set(one.landmarks) - set(model.landmark_names):
            raise ValueError(f"the keypoints {name!r} need the landmark {min(missing)!r}, which it lacks")
        if sorted(one.flip) != list(range(count)) or any(one.flip[k] != n for n, k in enumerate(one.flip)):
            raise ValueError(f"the flip of the keypoints {name!r} does not pair them off")
        if not all(0 <= end < count for line in one.skeleton for end in line):
            raise ValueError(f"the skeleton of the keypoints {name!r} joins a point that they lack")
    if model.keypoints not in conventions_of(model):
        raise ValueError(f"its keypoints {model.keypoints!r} are neither its own nor a table that its landmarks serve")


def _check_prior(model: AnimalModel) -> None:
    prior = model.own_prior
    if (prior is not None) != (model.pose_prior == OWN):
        raise ValueError(f"pose_prior must be {OWN!r} if it holds a prior, and only then")
    if prior is not None and prior.joint_names != model.joint_names:
        raise ValueError("its pose prior is for other joints")
    if prior is not None and (fault := prior_fault(prior, model)):
        raise ValueError(f"in its pose prior, {fault}")


def _check_arrays(model: AnimalModel) -> None:
    V, F, U = len(model.template), len(model.faces), len(model.uv)
    J, B, L = len(model.joint_names), len(model.shape_names), len(model.landmark_names)
    reals: dict[str, tuple[int | None, ...]] = {
        "template": (V, 3),
        "uv": (U, 2),
        "uv_regions": (None, 4),
        "joints": (J, 3),
        "joint_regressor": (J, V),
        "weights": (V, J),
        "shape_dirs": (B, V, 3),
        "landmark_weights": (L, V),
    }
    indices: dict[str, tuple[tuple[int | None, ...], int]] = {
        "faces": ((F, 3), V),
        "mirror": ((V,), V),
        "uv_faces": ((F, 3), U),
        "face_parts": ((F,), len(model.part_names)),
        "contacts": ((None, None), V),
    }
    for name, shape in reals.items():
        _check_array(name, getattr(model, name), shape, np.float32)
    for name, array in model.attributes.items():
        _check_array(f"the attribute {name!r}", array, (V,), np.float32)
    for name, (shape, count) in indices.items():
        _check_array(name, array := getattr(model, name), shape, np.int32)
        _check_range(name, array, count - 1)
    for name in ("uv", "uv_regions"):
        _check_range(name, getattr(model, name), 1)
    if model.contacts.shape[1] == 0 < len(model.contacts) or not len(model.uv_regions):
        raise ValueError("a sole has no vertex, or the atlas no region")
    if model.pose_dirs is not None:
        _check_array("pose_dirs", model.pose_dirs, (9 * (J - 1), V, 3), np.float32)
    if model.texture is not None:
        _check_array("texture", model.texture, (side := len(model.texture), side, 3), np.uint8)
        if not 0 < side <= LARGEST_TEXTURE:
            raise ValueError(f"texture must have from 1 to {LARGEST_TEXTURE} texels a side, not {side}")


def _check_array(name: str, array: np.ndarray, shape: tuple[int | None, ...], dtype: type) -> None:
    """None in `shape` stands for any length."""
    fits = array.ndim == len(shape) and all(due in (None, n) for due, n in zip(shape, array.shape, strict=True))
    if not fits or array.dtype != dtype:
        due = str(shape).replace("None", "any")
        raise ValueError(f"{name} must be {due} of {dtype.__name__}, not {array.shape} of {array.dtype}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a number that is not finite")


def _check_range(name: str, array: np.ndarray, most: int) -> None:
    if array.size and not 0 <= array.min() <= array.max() <= most:
        raise ValueError(f"{name} must lie from 0 to {most}, not from {array.min()} to {array.max()}")

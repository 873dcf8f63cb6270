"""A model's pose prior: the one that it holds or names, or one from a file."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.model.animal import AnimalModel
from grevy.model.prior_file import load_prior
from pose_priors import PRIOR_NAMES, PosePrior, Skeleton, built_in_prior


def pose_prior(model: AnimalModel, file: str | Path | None = None) -> PosePrior:
    """The prior in `file`, which must suit `model`, or else the one that `model` names."""
    if file is None:
        return _own_prior(model)
    try:
        state = user_path(file).stat()
    except OSError:
        return load_prior(file, model)  # which says what is wrong
    return _stored_prior(model, file, (state.st_dev, state.st_ino, state.st_size, state.st_ctime_ns))


def skeleton_of(model: AnimalModel) -> Skeleton:
    """What a prior needs to know of the template."""
    return Skeleton(
        joints=dict(zip(model.joint_names, model.joints, strict=True)),
        soles=model.template[model.contacts],
        landmarks=dict(zip(model.landmark_names, model.landmark_weights @ model.template, strict=True)),
        parts={
            model.part_names[part]: model.template[model.faces[model.face_parts == part]].mean(axis=(0, 1))
            for part in np.unique(model.face_parts)
        },
    )


@lru_cache(maxsize=2)
def _stored_prior(model: AnimalModel, file: str | Path, state: tuple[int, ...]) -> PosePrior:
    """The file is read again only when its `state` has changed."""
    return load_prior(file, model)


@lru_cache(maxsize=8)
def _own_prior(model: AnimalModel) -> PosePrior:
    if model.own_prior is not None:
        return model.own_prior
    if model.pose_prior not in PRIOR_NAMES:
        raise GrevyError(
            f"The model {model.name!r} names the pose prior {model.pose_prior!r}, which does not exist. "
            f"Choose from: {', '.join(PRIOR_NAMES)}."
        )
    try:
        return built_in_prior(model.pose_prior, skeleton_of(model))
    except KeyError as error:
        raise GrevyError(
            f"The model {model.name!r} has no joint or landmark {error}, which the pose prior {model.pose_prior!r} "
            "needs. Give it that name, or name another prior."
        ) from error

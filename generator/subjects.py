"""New individuals: each has a kind, a shape and a coat of its own."""

import numpy as np

from generator.coats import paint_coat
from generator.coats.balance import random_cast, white_balance, with_gains
from generator.coats.noise import Noise
from grevy.curves import smoothstep
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.subject import Subject

BETA_LIMIT = 2.0
"""A subject's betas lie within this many standard deviations of its kind's mean."""
OFFSET_SHARE = 0.024
"""The standard deviation of the offsets along each axis, as a share of the local thickness."""


def make_subject(
    model: AnimalModel, species: str, rng: np.random.Generator, texture_size: int = 1024, coat: str | None = None
) -> Subject:
    """Draw an individual of `species`. `coat` names a recipe to use in place of its kind's, on the same body."""
    if species not in model.species:
        raise GrevyError(f"The model {model.name} has no species {species!r}. Choose from: {', '.join(model.species)}.")
    kinds = model.species[species].kinds
    shares = np.array([kind.share for kind in kinds], np.float64)
    kind = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
    betas = np.array(kind.betas_mean) + np.array(kind.betas_std) * _truncated_normal(rng, len(kind.betas_mean))
    offsets = random_offsets(model, rng)
    cast = random_cast(rng)
    texture = with_gains(paint_coat(model, kind.coat if coat is None else coat, rng, texture_size), cast)
    stride = max(texture_size // 128, 1)
    gains = white_balance(texture[::stride, ::stride][atlas(model, texture_size).mask[::stride, ::stride]])
    return Subject(kind.name, betas.astype(np.float32), offsets, np.stack([texture, with_gains(texture, gains)]))


def random_offsets(model: AnimalModel, rng: np.random.Generator) -> np.ndarray:
    """(V, 3) smooth, mirror-symmetric offsets, in proportion to the thickness of each part and zero on the soles.

    They are a gentle warp of space rather than a push along the normals, so thin parts cannot turn inside out.
    """
    warp = Noise(rng)(model.template, 0.16 * model.length).T
    warp = (warp + warp[model.mirror] * [1, -1, 1]) / np.sqrt(2)
    height = model.template[:, 2] - model.template[model.contacts, 2].max()
    scale = OFFSET_SHARE * _thickness(model) * smoothstep(0, 0.1 * model.length, height)
    return (warp * ((scale + scale[model.mirror]) / 2)[:, None]).astype(np.float32)


def _thickness(model: AnimalModel) -> np.ndarray:
    """(V,) about the radius of the body there: the middle principal extent of the skin that each joint moves."""
    shares = model.weights.T / np.maximum(model.weights.sum(0), 1e-9)[:, None]
    # einsum, because BLAS rounds these long sums differently with each number of threads.
    spread = model.template - np.einsum("jv,va->ja", shares, model.template)[:, None]
    variances = np.linalg.eigvalsh(np.einsum("jv,jva,jvb->jab", shares, spread, spread))
    return np.einsum("vj,j->v", model.weights, np.sqrt(2 * variances[:, 1].clip(0)))


def _truncated_normal(rng: np.random.Generator, count: int) -> np.ndarray:
    values = rng.standard_normal(count)
    while (wild := np.abs(values) > BETA_LIMIT).any():
        values[wild] = rng.standard_normal(wild.sum())
    return values

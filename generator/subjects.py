"""Individuals, new or captured: each has a kind, a shape and a coat of its own."""

import dataclasses

import cv2
import numpy as np

from generator.coats import paint_coat
from generator.coats.balance import random_cast, white_balance, with_gains
from generator.coats.noise import Noise
from generator.options import Options
from generator.sampling import Stream, stream
from grevy.colour import to_linear, to_srgb
from grevy.curves import smoothstep
from grevy.dataset.captured import Captured
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.storage import chosen_model, fingerprint
from grevy.model.subject import Subject
from grevy.model.thickness import thickness

BETA_LIMIT = 2.0
"""A subject's betas lie within this many standard deviations of its kind's mean."""
OFFSET_SHARE = 0.024
"""The standard deviation of the offsets along each axis, as a share of the local thickness."""


def make_subject(
    model: AnimalModel, species: str, rng: np.random.Generator, texture_size: int = 1024, coat: str | None = None
) -> Subject:
    """Draw an individual of `species`. `coat` names a recipe to use in place of its kind's, on the same body."""
    kinds = model.only(species).species[species].kinds
    shares = np.array([kind.share for kind in kinds], np.float64)
    kind = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
    betas = np.array(kind.betas_mean) + np.array(kind.betas_std) * _truncated_normal(rng, len(kind.betas_mean))
    offsets = random_offsets(model, rng)
    cast = random_cast(rng)
    texture = with_gains(paint_coat(model, kind.coat if coat is None else coat, rng, texture_size), cast)
    return Subject(kind.name, betas.astype(np.float32), offsets, texture_bank(model, texture))


def procedural_subject(options: Options, model: AnimalModel, number: int) -> Subject:
    """Subject `number` of a dataset with these `options`, unless a captured one takes its place."""
    rng = stream(options.seed, Stream.SUBJECT, number)
    return make_subject(model, options.species, rng, options.texture_size, options.coat)


def texture_bank(model: AnimalModel, texture: np.ndarray) -> np.ndarray:
    """(2, S, S, 3): the `texture` as it is, and white-balanced."""
    stride = max(len(texture) // 128, 1)
    gains = white_balance(texture[::stride, ::stride][atlas(model, len(texture)).mask[::stride, ::stride]])
    return np.stack([texture, with_gains(texture, gains)])


def open_captured(options: Options) -> Captured | None:
    """The captured subjects that a dataset with these `options` starts with, if any."""
    if options.subjects_from is None:
        return None
    captured = Captured.open(options.subjects_from, options.subjects)
    if options.model and fingerprint(chosen_model(options.model, None)) != captured.index.model_sha256:
        raise GrevyError(
            f"The subjects in {options.subjects_from} were captured with the model {captured.index.model!r} that they "
            f"carry, and {options.model} is another. Leave out --model."
        )
    if options.species != captured.index.species:
        raise GrevyError(
            f"The subjects in {options.subjects_from} are of the species {captured.index.species!r}, not "
            f"{options.species!r}. Leave out --species."
        )
    if options.coat and len(captured) == options.subjects:
        raise GrevyError(
            f"--coat is for procedural subjects, and those from {options.subjects_from} keep their own. Leave it out, "
            "or add procedural ones with a larger --subjects."
        )
    return captured


def resized(subject: Subject, size: int) -> Subject:
    """With textures of `size` × `size` texels."""
    if size == subject.textures.shape[1]:
        return subject
    method = cv2.INTER_AREA if size < subject.textures.shape[1] else cv2.INTER_LINEAR
    textures = [cv2.resize(to_linear(texture), (size, size), interpolation=method) for texture in subject.textures]
    return dataclasses.replace(subject, textures=to_srgb(np.stack(textures)))


def random_offsets(model: AnimalModel, rng: np.random.Generator) -> np.ndarray:
    """(V, 3) smooth offsets, as symmetric as the model, in proportion to each part's thickness and zero on the soles.

    They are a gentle warp of space rather than a push along the normals, so thin parts cannot turn inside out.
    """
    warp = Noise(rng)(model.template, 0.16 * model.length).T
    height = model.template[:, 2] - model.template[model.contacts, 2].max(initial=0)
    scale = OFFSET_SHARE * thickness(model) * smoothstep(0, 0.1 * model.length, height)
    if model.symmetric:
        warp, scale = (warp + warp[model.mirror] * [1, -1, 1]) / np.sqrt(2), (scale + scale[model.mirror]) / 2
    return (warp * scale[:, None]).astype(np.float32)


def _truncated_normal(rng: np.random.Generator, count: int) -> np.ndarray:
    values = rng.standard_normal(count)
    while (wild := np.abs(values) > BETA_LIMIT).any():
        values[wild] = rng.standard_normal(wild.sum())
    return values

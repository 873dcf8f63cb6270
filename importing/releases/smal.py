"""SMAL, the model of four-legged animals (Zuffi et al., 2017), from the user's own copy."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from grevy.console import say
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel, Kind, Species
from grevy.model.own_priors import prior_from_gaussian, prior_from_skeleton, with_prior
from importing.options import ImportModel
from importing.releases import smal_anatomy, smal_files
from importing.releases.body import MOST_SHAPES, Placement, Skin, members, parts, soles, unit_rows
from importing.releases.choices import as_chosen
from importing.releases.pickles import entry, read_pickle, reading

COCO_CLASSES = {"cat": "cat", "dog": "dog", "horse": "horse", "cow": "cow", "hippo": ""}
"""Of the families, in the order of the shape data."""

_NEGLIGIBLE = 1e-4
"""A family's variance along a direction that is not worth keeping."""


def read_smal(path: Path, options: ImportModel) -> AnimalModel:
    """From the model's pickle, and the files that the `options` name or that lie beside it."""
    with reading(path, "a SMAL model", "Give the model's own file, such as smal_CVPR2017.pkl."):
        table = read_pickle(path)
        skin = Skin.read(table, "v_template", "f", (33, 35))
        count, size = skin.weights.shape
        regressor = unit_rows(entry(table, "J_regressor", size, count), "the rows of J_regressor")
        directions = entry(table, "shapedirs", count, 3, None).transpose(2, 0, 1)
        if len(directions) > MOST_SHAPES:
            raise ValueError(f"it has more than {MOST_SHAPES} shape directions")
        bulges = entry(table, "posedirs", count, 3, 9 * (size - 1)) if "posedirs" in table else np.zeros(1)
        turn = smal_anatomy.axes(regressor @ skin.vertices)
    say(f"SMAL from {path}: {count:,} vertices, {size} joints, {'with' if bulges.any() else 'no'} pose blend shapes.")
    say("Its licence holds for all that you make from it: no commercial use, and no sharing.")
    # The files beside it describe the mean of all families, which is nearer to symmetric than any one.
    upright = Placement.of(skin.vertices, turn, options, None).points(skin.vertices)
    mirror = smal_files.mirror(path, options.symmetry, upright, skin.faces)
    uv, uv_faces, uv_regions = smal_files.layout(path, options.uv, upright, skin.faces)
    vertices, directions, species = _families(path, options, skin.vertices, directions)
    place = Placement.of(vertices, turn, options, None)
    template = place.points(vertices)
    joints = place.points(regressor @ vertices)
    names = smal_anatomy.joint_names(joints)
    part_names, face_parts = parts(skin, [smal_anatomy.part_of(name) for name in names])
    feet = [members(skin.weights, [names.index(foot)]) for foot in smal_anatomy.FEET]
    model = AnimalModel(
        name=options.name or "_".join(filter(None, ("smal", options.family))),
        template=template,
        faces=skin.faces,
        mirror=mirror,
        uv=uv,
        uv_faces=uv_faces,
        uv_regions=uv_regions,
        joint_names=names,
        parents=skin.parents,
        joints=joints,
        joint_regressor=regressor,
        weights=skin.weights,
        shape_names=tuple(f"shape_{k + 1}" for k in range(len(directions))),
        shape_dirs=place.moves(directions),
        landmark_names=(),
        landmark_weights=np.zeros((0, count), np.float32),
        keypoints="",
        part_names=part_names,
        face_parts=face_parts,
        contacts=soles(template, feet),
        pose_prior="",
        species=species,
        pck_scale=256 / 246,
    )
    if bulges.any():
        # In a turned frame, each entry of a joint's R - I is a blend of the nine that the file knows.
        bulges = np.kron(turn, turn) @ bulges.transpose(2, 0, 1).reshape(size - 1, 9, -1)
        model = replace(model, pose_dirs=place.moves(bulges.reshape(-1, count, 3)))
    model = smal_anatomy.with_landmarks(model, smal_files.keypoints(path, options.keypoint_vertices, count))
    model = as_chosen(model, options, place)
    if (gaussian := smal_files.poses(path, options.pose_prior, model, turn)) is None:
        return with_prior(model, prior_from_skeleton(model))
    return with_prior(model, prior_from_gaussian(model, *place.poses(*gaussian), "walk"))


def _families(
    path: Path, options: ImportModel, vertices: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[str, Species]]:
    """The template, the shape directions and the species.

    A kind's betas are independent. So one family alone gets its own principal axes, and with them its covariance.
    """
    families = smal_files.families(path, options.shape_data, len(directions))
    if options.family is None and families is not None:
        say(f"Its species are {', '.join(COCO_CLASSES)}.")
        spreads = np.sqrt(np.diagonal(families[1], axis1=1, axis2=2) + 1e-5)
        each = zip(COCO_CLASSES.items(), families[0], spreads, strict=True)
        return vertices, directions, {name: _species(name, coco, mean, std) for (name, coco), mean, std in each}
    if options.family is not None:
        if families is None:
            raise GrevyError(
                f"--family needs SMAL's shape data, and there is none beside {path}. Name it with --shape-data."
            )
        mean, covariance = (values[list(COCO_CLASSES).index(options.family)] for values in families)
        variances, axes = np.linalg.eigh(covariance)
        kept = np.flatnonzero(variances >= min(_NEGLIGIBLE, variances[-1]))[::-1]
        vertices = vertices + np.tensordot(mean, directions, 1)
        directions = np.tensordot((axes * np.sqrt(variances.clip(0))).T[kept], directions, 1)
        say(f"The template is the mean {options.family}, and {len(kept)} shape directions span that family.")
    name, ones = options.name or options.family or "animal", np.ones(len(directions))
    return vertices, directions, {name: _species(name, COCO_CLASSES.get(options.family or name, ""), 0 * ones, ones)}


def _species(name: str, coco_class: str, mean: np.ndarray, spread: np.ndarray) -> Species:
    return Species(coco_class, (Kind(name, 1.0, tuple(mean.tolist()), tuple(spread.tolist()), "generic"),))

"""The steps from a rig's file to a model, in order."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from blender_scenes.rigs import reader
from blender_scenes.rigs.data import Rig, UnfitRig
from grevy.console import say, warn
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel
from importing.mirror import mirror_map
from importing.options import ImportModel
from importing.rigs import axes, mesh, painting
from importing.rigs.activities import with_activities
from importing.rigs.assembly import assemble, subdivisions
from importing.rigs.blender import blender
from importing.rigs.correctives import TOLERANCE, fit_correctives, skinning_errors
from importing.rigs.gltf import check_gltf
from importing.rigs.links import Linkage, link_up
from importing.rigs.size import guess_class, settle_length
from importing.rigs.skeleton import joint_tree

MOST_BYTES = 2**29


class Imported(NamedTuple):
    """A model, and the N frames of all the file's clips."""

    model: AnimalModel
    frame: np.ndarray
    """(3, 4) from Blender's world to the model frame."""
    linkage: Linkage
    """The frames' poses and translations, and then those of the rest pose."""
    errors: np.ndarray
    """(N, n) distances from the file's vertices as Blender poses them, in lengths."""


def read_rig(path: Path, options: ImportModel) -> AnimalModel:
    """The model of a glTF, FBX or .blend file."""
    return import_rig(path, options).model


def import_rig(path: Path, options: ImportModel) -> Imported:
    """`read_rig`, with the evidence."""
    try:
        if not path.is_file() or not 0 < path.stat().st_size <= MOST_BYTES:
            raise UnfitRig(f"is empty, is a folder, or is over the limit of {MOST_BYTES >> 20} MiB. Give another file.")
        if path.suffix.lower() in (".glb", ".gltf"):
            check_gltf(path)
        with blender() as call:
            return import_with(call, path, options)
    except UnfitRig as error:
        raise GrevyError(f"{path} {error}") from error


def import_with(call: Callable[..., Any], path: Path, options: ImportModel) -> Imported:
    """`import_rig`, given a function that calls others in Blender's process. It raises `UnfitRig`."""
    stem = _stem(path)
    name = options.name or stem.lower()
    coco_class = guess_class(options.name or stem) if options.coco_class is None else options.coco_class
    raw = call(reader.read, path.absolute())
    _tell(raw.notes)
    rig, corners = mesh.welded(_at_rest_scale(raw))
    rig, judged = _all_weighted(rig)
    levels = subdivisions(len(rig.faces), options.subdivide)
    frame = _settle_frame(rig, options, coco_class)
    rig = axes.moved(rig, frame)

    figure, motion, notes = joint_tree(rig, mirror_map(rig.vertices, rig.faces))
    linkage = link_up(figure, motion)
    if sliding := linkage.is_link.sum() // 2:
        notes.append(f"{sliding} of its bones slide as well as turn, so each gets two linking joints without skin.")
    truth = np.concatenate([np.empty((0, *rig.vertices.shape), np.float32), *(clip.vertices for clip in rig.clips)])
    correctives = fit_correctives(figure, linkage, truth, judged) if len(truth) else None
    cause = " and ".join(rig.unlike) or "bones that stretch"
    if correctives is not None:
        notes.append(f"Fitted pose blend shapes, to stand in for {cause}.")
    layout, note = painting.choose_layout(rig)
    _tell([*notes, note])

    model = assemble(name, coco_class, figure, linkage, layout, rig.shape_keys, correctives, levels, frame, options)
    texture, notes = painting.bake(call, layout, corners, len(raw.faces))
    errors = skinning_errors(model, linkage, truth, judged)
    model, coats = painting.coated(model, texture)
    model, activities = with_activities(model, rig.clips, linkage.poses, options.clips)
    _tell([*notes, *coats, *activities])
    say(f"COCO class: {coco_class or 'none'}." + " --coco-class sets it." * (options.coco_class is None))
    if errors.size:
        say(
            f"Against Blender's own skinning in {len(errors):,} frames, the worst vertex is off by {errors.max():.2%} "
            f"of its length, and the mean by {errors.mean():.3%}."
        )
    if errors.max(initial=0) > TOLERANCE:
        warn(f"That is over {TOLERANCE:.1%}, because of {cause}. Labels still match our own images exactly.")
    return Imported(model, frame, linkage, errors)


def _stem(path: Path) -> str:
    """Sketchfab calls every download scene.gltf, in a folder that has the model's name."""
    return (path.resolve().parent.name if path.stem.lower() == "scene" else "") or path.stem


def _tell(notes: list[str]) -> None:
    for note in notes:
        say(note)


def _at_rest_scale(rig: Rig) -> Rig:
    """Exporters often leave a change of units between the bind pose and the animations."""
    clips = []
    for clip in rig.clips:
        if not (np.isfinite(clip.transforms).all() and np.isfinite(clip.vertices).all()):
            raise UnfitRig(f"has numbers that are not finite in the animation {clip.name!r}. Repair or remove it.")
        scale = np.cbrt(np.median(np.abs(np.linalg.det(clip.transforms[:, rig.weights.any(axis=0), :, :3]))))
        if scale > 0:
            clips.append(clip._replace(transforms=clip.transforms / scale, vertices=clip.vertices / np.float32(scale)))
    return replace(rig, clips=clips)


def _all_weighted(rig: Rig) -> tuple[Rig, np.ndarray]:
    """Blender leaves a vertex without weights behind. Here it follows its neighbour. Also gives the other vertices."""
    weighted = np.flatnonzero(rig.weights.any(axis=1))
    if not len(weighted):
        raise UnfitRig("has no skin weights on any face. Bind the mesh to the armature, and export it again.")
    if bare := len(rig.weights) - len(weighted):
        say(f"{bare:,} vertices have no skin weights, and take those of their nearest neighbours.")
    nearest = weighted[KDTree(rig.vertices[weighted]).query(rig.vertices)[1]]
    return replace(rig, weights=np.where(rig.weights.any(axis=1)[:, None], rig.weights, rig.weights[nearest])), weighted


def _settle_frame(rig: Rig, options: ImportModel, coco_class: str) -> np.ndarray:
    heading = axes.find_heading(rig, options.forward, options.up)
    long, high = (float(np.ptp(rig.vertices @ axis)) for axis in (heading.forward, heading.up))
    if math.isclose(min(long, high), 0, abs_tol=1e-6 * max(long, high)):
        raise UnfitRig("has a flat mesh. Give one that has depth, or other axes with --forward and --up.")
    if options.height:
        length, why = options.height * long / high, "as given"
    elif options.length:
        length, why = options.length, "as given"
    else:
        extent = high if high > axes.UPRIGHT * long else long
        size, why = settle_length(extent * rig.metres, coco_class)
        length = size if extent == long else size * long / high
    _tell([heading.account, f"It is {length:.3g} m long and {length * high / long:.3g} m high ({why})."])
    return axes.to_model_frame(rig, heading, length / long)

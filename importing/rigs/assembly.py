"""Putting a rig's model together: the smoothed mesh, with its parts, landmarks and shapes."""

from dataclasses import replace

import numpy as np

from blender_scenes.rigs.data import UnfitRig
from grevy.console import say
from grevy.files import user_path
from grevy.model.animal import OWN, AnimalModel, Kind, Species
from grevy.model.subdivision import split
from importing.anatomy import find_anatomy
from importing.figure import Figure
from importing.landmark_file import file_landmarks
from importing.landmarks import at_joint, convention_of, joint_landmarks
from importing.mirror import mirror_map
from importing.options import ImportModel
from importing.rigs.correctives import MOST_NUMBERS
from importing.rigs.links import Linkage
from importing.rigs.mesh import evened, rounded
from importing.rigs.shapes import bone_shapes, key_shapes
from importing.unwrap import Layout

SMOOTH_ENOUGH, MOST_FACES = 12_000, 100_000


def subdivisions(faces: int, wanted: int | None) -> int:
    """How many to make of a mesh with so many `faces`."""
    if wanted is None:
        return max(level for level in range(4) if not level or faces * 4**level <= SMOOTH_ENOUGH)
    if wanted and faces * 4**wanted > MOST_FACES:
        raise UnfitRig(f"would have {faces * 4**wanted:,} faces, and the limit is {MOST_FACES:,}. Lower --subdivide.")
    return wanted


def assemble(
    name: str,
    coco_class: str,
    figure: Figure,
    linkage: Linkage,
    layout: Layout,
    keys: dict[str, np.ndarray],
    correctives: np.ndarray | None,
    levels: int,
    frame: np.ndarray,
    options: ImportModel,
) -> AnimalModel:
    """All but the texture and the pose prior. `frame` is the (3, 4) map from the file's frame to the model's."""
    if correctives is not None and correctives.size * 4**levels > MOST_NUMBERS:
        raise UnfitRig("has too many bones and vertices for its pose blend shapes. Lower --subdivide.")
    for level in range(levels + 1 if levels else 0):
        if level:
            cut, uv_cut = split(figure.faces, len(figure.vertices)), split(layout.uv_faces, len(layout.uv))
        else:
            cut, uv_cut = evened(figure.faces, figure.mirror, layout.uv_faces, len(layout.uv))
        vertices = rounded(figure.vertices, figure.faces, cut) if level else cut.spread(figure.vertices)
        vertices[:, 2] = vertices[:, 2].clip(0)  # soles stay flat
        figure = replace(figure, vertices=vertices, faces=cut.faces, weights=cut.spread(figure.weights))
        layout = layout._replace(uv=uv_cut.spread(layout.uv), uv_faces=uv_cut.faces)
        keys = {key: cut.spread(offsets) for key, offsets in keys.items()}
        correctives = None if correctives is None else cut.spread(correctives, axis=1)
    if levels:
        figure = replace(figure, mirror=mirror_map(figure.vertices, figure.faces))
        say(f"Subdivided it {('once', 'twice', '3 times', '4 times')[levels - 1]}, to {len(figure.faces):,} faces.")
    anatomy = find_anatomy(figure)
    if options.landmarks is None:
        landmarks = joint_landmarks(figure, anatomy)
    else:
        landmarks = file_landmarks(user_path(options.landmarks), figure, frame)
    built, keyed = bone_shapes(figure, anatomy), key_shapes(figure, anatomy, keys)
    shapes = built | keyed
    # A shape key is meant to go from nothing to full strength, and not the other way.
    kind = Kind(name, 1.0, (0.0,) * len(built) + (1.0,) * len(keyed), (1.0,) * len(shapes), OWN)
    regressor = np.array([at_joint(figure, joint).weights for joint in range(len(figure.names))])
    say(f"It has {len(anatomy.legs)} legs, {len(landmarks)} landmarks and {len(shapes)} shape directions.")
    return AnimalModel(
        name=name,
        template=figure.vertices.astype(np.float32),
        faces=figure.faces,
        mirror=figure.mirror,
        **layout._asdict(),
        joint_names=linkage.names,
        parents=linkage.parents,
        joints=linkage.joints.astype(np.float32),
        joint_regressor=regressor[linkage.serves].astype(np.float32),
        weights=np.ascontiguousarray(figure.weights[:, linkage.serves] * ~linkage.is_link, np.float32),
        shape_names=tuple(shapes),
        shape_dirs=np.array(list(shapes.values()), np.float32),
        landmark_names=tuple(landmarks),
        landmark_weights=np.array([mark.weights for mark in landmarks.values()], np.float32),
        keypoints=OWN,
        conventions={OWN: convention_of(figure, landmarks)},
        part_names=anatomy.part_names,
        face_parts=anatomy.face_parts,
        contacts=anatomy.contacts,
        pose_prior="",
        species={name: Species(coco_class, (kind,))},
        pck_scale=256 / 246 if len(anatomy.legs) == 4 else 1.0,
        pose_dirs=correctives,
    )

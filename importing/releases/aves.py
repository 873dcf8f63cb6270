"""AVES, the bird model of "Birds of a Feather" (Wang et al., 2021)."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from grevy.console import say
from grevy.errors import GrevyError
from grevy.geometry.mesh import directed_edges
from grevy.model.animal import AnimalModel, Species
from grevy.model.joints import following_joints
from grevy.model.keypoints import BIRD_CONVENTIONS, Convention
from grevy.model.own_priors import prior_from_gaussian, with_prior
from importing.mirror import mirror_map
from importing.options import ImportModel
from importing.releases import aves_shapes
from importing.releases.body import Placement, Skin, members, parts, soles, sound_covariance, sound_mirror, unit_rows
from importing.releases.choices import as_chosen
from importing.releases.pickles import checked, content_of, entry, reading
from importing.releases.tensors import read_tensors
from importing.unwrap import unwrap

LENGTH = 0.25
"""Metres from bill to tail: a thrush."""
TURN = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
"""In the release a bird looks along +y, with -x to its left."""
PARENTS = (-1, 0, 1, 0, 3, 3, 5, 6, 7, 3, 9, 10, 11, 3, 13, 14, 15, 3, 17, 18, 19, 3, 21, 22, 23)

_TEMPLATE_KEYS = ("V", "F", "J", "weights", "kintree_table", "vert2kpt")
_PRIOR_KEYS = {"p_m": "pose_mean", "p_cov": "pose_cov", "b_m": "bone_mean", "b_cov": "bone_cov"}
_NEAREST = 20
"""The skin round a joint reaches about as far as so many vertices."""
_LEG = {"hip": "torso", "knee": "{}_leg", "ankle": "{}_leg", "foot": "{}_foot"}
_WING = {"scapula": "torso", "shoulder": "{}_wing", "elbow": "{}_wing", "wrist": "{}_wing"}
_MATRICES = {"aves": "vert2kpt", "cub": "vert2kpt_cub"}


def read_aves(path: Path, options: ImportModel) -> AnimalModel:
    """From `aves.pt` or `aves_high_res.pt`, or from a folder that holds the former; or from `bird_template.json`."""
    file = _model_file(path)
    bare = file.suffix.lower() == ".json"
    with reading(file, "an AVES model", "Give models/aves.pt or models/bird_template.json of the AVES release."):
        table = _template_table(file) if bare else read_tensors(file)
        skin = Skin.read(table, "V", "F", (len(PARENTS),))
        if skin.parents != PARENTS:
            raise ValueError("its joint tree is not that of AVES")
        joints, place = entry(table, "J", len(PARENTS), 3), Placement.of(skin.vertices, TURN, options, LENGTH)
        shapes = [] if bare else aves_shapes.species(table, skin)
        shapes += aves_shapes.bones(table, skin, joints, tuple(_joint_parts()))
        conventions = {"aves": BIRD_CONVENTIONS["aves"]} if bare else dict(BIRD_CONVENTIONS)
        landmarks = _landmarks(table, conventions, len(skin.vertices))
        poses = place.poses(*_poses(table))
    holding = "no shapes of species, but its" if bare else "its shape space,"
    say(f"AVES from {file}: {len(skin.vertices):,} vertices, with {holding} bone lengths and pose prior.")
    template, extras = place.points(skin.vertices), file if bare else file.with_name("bird_template.json")
    with reading(extras, "AVES's template"):
        lists = _lists(extras) if extras.exists() else None
        if lists is not None and len(lists["V"]) == len(template):
            shapes += aves_shapes.beak_and_tail(lists, skin, joints)
            mirror = sound_mirror(_paired(lists["lr"], len(template)), template)
            say(f"Mirror map, beak length, tail length and tail spread from {extras}.")
        else:
            mirror = mirror_map(template, skin.faces)
            say(f"No {extras.name} of this mesh lies beside it, so beak and tail have no shapes of their own.")
    part_names, face_parts = parts(skin, list(_joint_parts().values()))
    uv, uv_faces, uv_regions = unwrap(_with_small_feathers(template, skin.faces), skin.faces)
    model = AnimalModel(
        name=options.name or ("aves_template" if bare else "aves"),
        template=template,
        faces=skin.faces,
        mirror=mirror,
        uv=uv,
        uv_faces=uv_faces,
        uv_regions=uv_regions,
        joint_names=tuple(_joint_parts()),
        parents=PARENTS,
        joints=place.points(joints),
        joint_regressor=_nearby(skin, joints) if bare else np.zeros(skin.weights.T.shape, np.float32),
        weights=skin.weights,
        shape_names=tuple(shape.name for shape in shapes),
        shape_dirs=place.moves(np.array([shape.vertices for shape in shapes])),
        landmark_names=tuple(landmarks),
        landmark_weights=np.array(list(landmarks.values())),
        keypoints="aves",
        part_names=part_names,
        face_parts=face_parts,
        contacts=soles(template, [members(skin.weights, [foot]) for foot in (8, 24)]),
        pose_prior="",
        species={options.name or "bird": Species("bird", aves_shapes.kinds(shapes, bare))},
        pck_scale=1.0,
        conventions=conventions,
    )
    model = following_joints(model, place.moves(np.array([shape.joints for shape in shapes])))
    model = as_chosen(model, options, place)
    return with_prior(model, prior_from_gaussian(model, *poses, "perch"))


def _model_file(path: Path) -> Path:
    for file in (path, path / "models" / "aves.pt", path / "aves.pt"):
        if file.is_file():
            return file
    raise GrevyError(f"{path} holds no models/aves.pt, and only the AVES release is read as a folder. Name a file.")


def _lists(file: Path) -> dict[str, Any]:
    return msgspec.json.decode(content_of(file).decode("utf-8-sig"), type=dict)


def _template_table(file: Path) -> dict[str, Any]:
    """The artist's template and the priors beside it, under the names that aves.pt has for them."""
    lists, priors = _lists(file), file.with_name("pose_bone_prior.pth")
    table = {key: np.array(lists[key], float) for key in _TEMPLATE_KEYS if key in lists}
    if "V" not in table:
        raise ValueError("it has no entry 'V'")
    with reading(priors, "AVES's pose prior", f"Put the release's copy beside {file.name}."):
        tensors = read_tensors(priors)
        return table | {name: tensors[key] for key, name in _PRIOR_KEYS.items()}


def _nearby(skin: Skin, joints: np.ndarray) -> np.ndarray:
    """(J, V) means of the skin round each joint, so that the joints follow whatever offsets a species gets."""
    squares = cdist(joints, skin.vertices, "sqeuclidean")
    near = np.exp(-squares / (2 * np.partition(squares, _NEAREST, axis=1)[:, [_NEAREST]] + 1e-9))
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32)


def _joint_parts() -> dict[str, str]:
    """Each joint's part. The release has no names for either: these say where they lie."""

    def limb(side: str, joints: dict[str, str]) -> dict[str, str]:
        return {f"{side}_{joint}": part.format(side) for joint, part in joints.items()}

    trunk = {"root": "torso", "rump": "torso", "tail": "tail", "spine": "torso", "chest": "torso"}
    neck = {"neck_base": "torso", "neck": "neck", "head": "head", "bill": "head"}
    return trunk | limb("left", _LEG) | limb("left", _WING) | neck | limb("right", _WING) | limb("right", _LEG)


def _with_small_feathers(template: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """They lie in many layers, and would take most of the atlas from the body."""
    edges = directed_edges(faces)
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(template),) * 2)
    pieces = sparse.csgraph.connected_components(graph, directed=False)[1]
    return template * np.where(pieces == np.bincount(pieces).argmax(), 1, 0.5)[:, None]


def _paired(pairs: list[list[int]], count: int) -> np.ndarray:
    left, right = (checked(list(side), "lr", None, below=count) for side in zip(*pairs, strict=True))
    mirror = np.arange(count, dtype=np.int32)
    mirror[left], mirror[right] = right, left
    return mirror


def _landmarks(table: dict[str, Any], conventions: dict[str, Convention], count: int) -> dict[str, np.ndarray]:
    """Each one's (V,) weights. A name that both conventions have is one landmark."""
    landmarks: dict[str, np.ndarray] = {}
    for key, convention in conventions.items():
        names, matrix = convention.names, _MATRICES[key]
        for name, row in zip(names, unit_rows(entry(table, matrix, len(names), count), matrix), strict=True):
            landmarks.setdefault(name, row)
    return landmarks


def _poses(table: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The (J, 3) mean and the covariance of a bird on level ground, in the release's frame.

    Its prior says nothing of the root. Here the root undoes the spine's turn, which would tip the legs too.
    """
    size = 3 * (len(PARENTS) - 1)
    whole = np.vstack([-np.eye(size)[6:9], np.eye(size)])
    covariance = sound_covariance(entry(table, "pose_cov", size, size), "pose_cov")
    return (whole @ entry(table, "pose_mean", size)).reshape(-1, 3), whole @ covariance @ whole.T

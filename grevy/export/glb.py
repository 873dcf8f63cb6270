"""Binary glTF: each animal skinned, textured and posed in the world, with the sample's camera."""

import struct
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy.spatial.transform import Rotation

from grevy import __version__
from grevy.export.plan import Format, Item, png
from grevy.frame import near
from grevy.geometry.camera import Camera
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel, Posed

Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""Turns our z-up frames into y-up ones. Blender's importers turn them back."""

_COMPONENTS = {"<u2": 5123, "<u4": 5125, "<f4": 5126}
_SHAPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963


class Figure(NamedTuple):
    """One animal. Its (J, 3) pose and (3,) translation lead to the camera frame."""

    rest: Posed
    pose: np.ndarray
    translation: np.ndarray
    texture: np.ndarray


class _Document:
    """A glTF file that grows by appending to its lists."""

    def __init__(self) -> None:
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self._binary = bytearray()

    def add(self, kind: str, **entry: Any) -> int:
        self.lists[kind].append(entry)
        return len(self.lists[kind]) - 1

    def view(self, content: bytes, **more: Any) -> int:
        offset = len(self._binary)
        self._binary += content + bytes(-len(content) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=offset, byteLength=len(content), **more)

    def accessor(self, values: np.ndarray, dtype: str, bounded: bool = False, **more: Any) -> int:
        rows = values.astype(dtype).reshape(len(values), -1)
        bounds = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()} if bounded else {}
        layout = {"componentType": _COMPONENTS[dtype], "count": len(rows), "type": _SHAPES[rows.shape[1]]}
        return self.add("accessors", bufferView=self.view(rows.tobytes(), **more), **layout, **bounds)

    def encoded(self) -> bytes:
        asset = {"version": "2.0", "generator": f"Grevy {__version__}"}
        top = {"asset": asset, "scene": 0, "buffers": [{"byteLength": len(self._binary)}]}
        text = msgspec.json.encode(top | self.lists)
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._binary), len(text), b"JSON")
        return b"".join([head, text, struct.pack("<I4s", len(self._binary), b"BIN"), self._binary])


def encode_glb(name: str, model: AnimalModel, camera: Camera, figures: Iterable[Figure]) -> bytes:
    """A .glb file of the animals in the camera's world, and of the camera."""
    document = _Document()
    roots = [_add_camera(document, camera)]
    for a, figure in enumerate(figures):
        mesh = _add_mesh(document, model, model.bulged(figure.rest.vertices, figure.pose), figure.texture)
        joints = _add_joints(document, model, figure, camera)
        unbind = np.tile(np.eye(4), (len(joints), 1, 1))
        unbind[:, 3, :3] = -figure.rest.joints @ Y_UP.T  # matrices are stored by columns
        skin = document.add("skins", joints=joints, inverseBindMatrices=document.accessor(unbind, "<f4"))
        roots += [joints[0], document.add("nodes", name=f"animal_{a}", mesh=mesh, skin=skin)]
    document.add("scenes", name=name, nodes=roots)
    return document.encoded()


def _write(item: Item) -> None:
    model, scene = item.dataset.model, item.dataset.scene(item.row)
    figures = [
        Figure(model.shaped(animal.betas, own["offsets"]), animal.pose, animal.translation, own["full_texture"])
        for animal, own in zip(scene.animals, item.animals("offsets", "full_texture"), strict=True)
    ]
    item.save(encode_glb(item.stem, model, scene.camera, figures), item.split, f"{item.stem}.glb")
    item.copy_image(item.split)


def _add_camera(document: _Document, camera: Camera) -> int:
    """Our principal point is the image's centre, the only one that glTF can express."""
    yfov = 2 * float(np.arctan(camera.height / 2 / np.float64(camera.K[1, 1])))
    distance = float(np.linalg.norm(camera.t))
    clip = {"znear": near(distance), "zfar": max(1000.0, 10 * distance)}
    lens = {"yfov": yfov, "aspectRatio": camera.width / camera.height, **clip}
    turn = Rotation.from_matrix(Y_UP @ camera.R.T * (1, -1, -1))  # glTF's camera looks along -z, with y up
    place = {"rotation": turn.as_quat().tolist(), "translation": (Y_UP @ camera.position).tolist()}
    own = document.add("cameras", type="perspective", perspective=lens)
    return document.add("nodes", name="camera", camera=own, **place)


def _add_joints(document: _Document, model: AnimalModel, figure: Figure, camera: Camera) -> list[int]:
    rest, turns = figure.rest, figure.pose.astype(np.float64)
    turns[0] = (Rotation.from_matrix(camera.R.T) * Rotation.from_rotvec(turns[0])).as_rotvec()
    steps = (rest.joints - rest.joints[list(model.parents)]).astype(np.float64)
    steps[0] = camera.to_world(rest.joints[0].astype(np.float64) + figure.translation)
    rotations, translations = Rotation.from_rotvec(turns @ Y_UP.T).as_quat().tolist(), (steps @ Y_UP.T).tolist()
    nodes: list[int] = []
    for name, parent, rotation, step in zip(model.joint_names, model.parents, rotations, translations, strict=True):
        nodes.append(document.add("nodes", name=name, rotation=rotation, translation=step))
        if parent >= 0:
            document.lists["nodes"][nodes[parent]].setdefault("children", []).append(nodes[-1])
    return nodes


def _add_mesh(document: _Document, model: AnimalModel, vertices: np.ndarray, texture: np.ndarray) -> int:
    source, faces, fixed = _split_at_seams(model)
    normals = vertex_normals(vertices, model.faces)
    arrays = {"POSITION": vertices[source] @ Y_UP.T, "NORMAL": normals[source] @ Y_UP.T, **fixed}
    attributes = {
        name: document.accessor(array, "<u2" if "JOINTS" in name else "<f4", name == "POSITION", target=_VERTEX_BUFFER)
        for name, array in arrays.items()
    }
    image = document.add("images", bufferView=document.view(png(texture)), mimeType="image/png")
    coat = {"baseColorTexture": {"index": document.add("textures", source=image)}, "metallicFactor": 0}
    primitive = {
        "attributes": attributes,
        "indices": document.accessor(faces, "<u4", target=_INDEX_BUFFER),
        "material": document.add("materials", name="coat", pbrMetallicRoughness=coat, doubleSided=not model.closed),
    }
    return document.add("meshes", name=model.name, primitives=[primitive])


@lru_cache(maxsize=1)
def _split_at_seams(model: AnimalModel) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """glTF has one UV a vertex. Returns each copy's (N,) vertex, (3F,) corners, and the attributes that never vary."""
    keys, faces = np.unique(model.faces.ravel().astype(np.int64) << 32 | model.uv_faces.ravel(), return_inverse=True)
    source = keys >> 32
    sets = -(-int(np.count_nonzero(model.weights, axis=1).max()) // 4)
    padded = np.pad(model.weights[source], ((0, 0), (0, 3)))
    joints = np.argsort(-padded, axis=1, kind="stable")[:, : 4 * sets]
    weights = np.take_along_axis(padded, joints, axis=1)
    joints[weights == 0] = 0
    fixed = {"TEXCOORD_0": model.uv[keys & 0xFFFFFFFF], "_VERTEX": source}
    for n in range(sets):
        fixed |= {f"JOINTS_{n}": joints[:, 4 * n : 4 * n + 4], f"WEIGHTS_{n}": weights[:, 4 * n : 4 * n + 4]}
    return source, faces, fixed


GLB = Format(_write, batch=8, has_keypoints=False)

"""What must hold of a glTF file before Blender sees it: Blender hangs on some faults, and mends others silently."""

import re
import struct
from pathlib import Path
from urllib.parse import unquote

import msgspec

from blender_scenes.rigs.data import MOST_TRIANGLES, UnfitRig

_AGAIN = "Export it again."


class _Node(msgspec.Struct):
    name: str = ""
    children: list[int] = []
    mesh: int | None = None
    skin: int | None = None


class _Skin(msgspec.Struct):
    joints: list[int] = []


class _Primitive(msgspec.Struct):
    attributes: dict[str, int] = {}


class _Mesh(msgspec.Struct):
    primitives: list[_Primitive] = []


class _Accessor(msgspec.Struct):
    count: int = 0


class _Resource(msgspec.Struct):
    uri: str = "data:"


class _Document(msgspec.Struct):
    asset: dict
    nodes: list[_Node] = []
    skins: list[_Skin] = []
    meshes: list[_Mesh] = []
    accessors: list[_Accessor] = []
    buffers: list[_Resource] = []
    images: list[_Resource] = []


def check_gltf(path: Path) -> None:
    """Raise `UnfitRig` for the first fault."""
    document = _document(path)
    for k, resource in enumerate(document.buffers + document.images):
        uri = unquote(resource.uri)
        if not uri.startswith("data:") and re.match(r"[a-zA-Z][\w+.-]+:|[\\/]{2}", uri):
            raise UnfitRig(f"refers to {uri[:100]}, and nothing is fetched from a network. Export it as one .glb file.")
        if k < len(document.buffers) and not uri.startswith("data:") and not (path.parent / uri).is_file():
            raise UnfitRig(f"needs the file {uri[:100]}, which is missing. Put that beside it.")
    if max((accessor.count for accessor in document.accessors), default=0) > 3 * MOST_TRIANGLES:
        raise UnfitRig(f"has a mesh of more than {MOST_TRIANGLES:,} triangles, which is the limit. Decimate it first.")
    if fault := _tree_fault(document):
        raise UnfitRig(f"has a broken joint tree: {fault}. {_AGAIN}")
    if not document.skins:
        raise UnfitRig(
            "has no armature that a mesh is bound to, and so has no skin weights. Rig it, and export its skin."
        )
    skinned = [node.mesh for node in document.nodes if node.skin is not None]
    attributes = [one.attributes for k, mesh in enumerate(document.meshes) if k in skinned for one in mesh.primitives]
    if attributes and not any({"JOINTS_0", "WEIGHTS_0"} <= set(names) for names in attributes):
        raise UnfitRig("has no skin weights: its meshes lack JOINTS_0 or WEIGHTS_0. Export it with skinning.")


def _document(path: Path) -> _Document:
    with path.open("rb") as file:
        start = file.read(20)
        binary = start[:4] == b"glTF" and len(start) == 20
        text = file.read(struct.unpack("<I", start[12:16])[0]) if binary else start + file.read()
    try:
        return msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"), type=_Document)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnfitRig(f"is damaged, or is no glTF 2 file: {error}. {_AGAIN}") from error


def _tree_fault(document: _Document) -> str | None:
    nodes, parents = document.nodes, dict[int, list[int]]()
    names = [repr(node.name) if node.name else f"node {k}" for k, node in enumerate(nodes)]
    for k, node in enumerate(nodes):
        if node.skin is not None and not 0 <= node.skin < len(document.skins):
            return f"{names[k]} uses skin {node.skin}, which is missing"
        for child in node.children:
            if not 0 <= child < len(nodes):
                return f"{names[k]} has the child {child}, which is missing"
            parents.setdefault(child, []).append(k)
    rooted: set[int] = set()
    for k in range(len(nodes)):
        trail = set()
        while k not in rooted and k in parents:
            if k in trail:
                return f"{names[k]} is its own ancestor, in a cycle"
            trail.add(k)
            k = parents[k][-1]
        rooted |= trail
    for child, own in parents.items():
        if len(own) > 1:
            return f"{names[child]} has two parents, {names[own[0]]} and {names[own[1]]}"
    for skin in document.skins:
        if not skin.joints:
            return "a skin has no joints"
        if absent := [joint for joint in skin.joints if not 0 <= joint < len(nodes)]:
            return f"a skin has the joint {absent[0]}, which is missing"
    return None

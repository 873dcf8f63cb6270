"""What the export tests share: a dataset with awkward scenes, and plain readers of the mesh formats."""

import dataclasses
import json
import shutil
import struct

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from generator.labels import label_animal
from grevy.dataset.format import Span
from grevy.dataset.shard import ShardWriter
from grevy.frame import Frame


def make_herd(source, root):
    """Two PNG samples of subject 0. In the first, a second animal stands behind it, half out of the picture, and a
    third is wholly out. In the second, the subject itself is wholly out."""
    shutil.copytree(source.root, root, ignore=shutil.ignore_patterns("*-*.h5"))
    manifest = json.loads((root / "dataset.json").read_text()) | {"subjects": 1, "per_subject": 2}
    (root / "dataset.json").write_text(json.dumps(manifest))
    scene = source.scene(0)
    camera, subject, other = scene.camera, scene.animals[0], source.scene(-1).animals[0]

    def moved(animal, widths):
        depth = subject.translation[2] + 3
        centre = animal.posed(source.model, source.subject(animal.subject)).vertices.mean(axis=0)
        target = np.array([widths * camera.width * depth / camera.K[0, 0], 0, depth])
        return dataclasses.replace(animal, translation=(animal.translation + target - centre).astype(np.float32))

    shard = ShardWriter(source.model, camera.width)
    image = cv2.imencode(".png", source[0]["image"][..., ::-1])[1].tobytes()
    for index, animals in enumerate([(subject, moved(other, 0.45), moved(other, -2)), (moved(subject, 2), other)]):
        frame = Frame(
            source.model, camera, [a.posed(source.model, source.subject(a.subject)).vertices for a in animals]
        )
        labels = [label_animal(frame, a) for a in range(len(animals))]
        shard.add(index, dataclasses.replace(scene, animals=animals), image, labels)
    shard.write(Span(0, 0, 2).path(root))
    return root


def stem(sample):
    return f"{sample['subject']:06}_{sample['index']:08}"


def world_vertices(dataset, i, animal=0):
    sample = dataset.sample(i, animal, ["vertices", "R", "t"])
    return (sample["vertices"].astype(float) - sample["t"]) @ sample["R"]


def z_up(points):
    return points[:, [0, 2, 1]] * (1, -1, 1)


class Glb:
    """A GLB file, evaluated as the glTF 2.0 specification says."""

    def __init__(self, path):
        content = path.read_bytes()
        magic, version, total, length = struct.unpack_from("<4sIII", content)
        assert (magic, version, total) == (b"glTF", 2, len(content))
        self.json, self._binary = json.loads(content[20 : 20 + length]), content[28 + length :]
        self.meshes = [node for node in self.json["nodes"] if "mesh" in node]

    def view(self, number):
        view = self.json["bufferViews"][number]
        return self._binary[view["byteOffset"] :][: view["byteLength"]]

    def array(self, number):
        accessor = self.json["accessors"][number]
        dtype = {5123: "<u2", 5125: "<u4", 5126: "<f4"}[accessor["componentType"]]
        return np.frombuffer(self.view(accessor["bufferView"]), dtype).reshape(accessor["count"], -1)

    def matrix(self, number):
        """From a node's frame to the scene's."""
        nodes, own = self.json["nodes"], np.eye(4)
        own[:3, :3], own[:3, 3] = (
            Rotation.from_quat(nodes[number]["rotation"]).as_matrix(),
            nodes[number]["translation"],
        )
        parents = [n for n, node in enumerate(nodes) if number in node.get("children", [])]
        return self.matrix(parents[0]) @ own if parents else own

    def primitive(self, node):
        return self.json["meshes"][node["mesh"]]["primitives"][0]

    def attributes(self, node):
        return {name: self.array(number) for name, number in self.primitive(node)["attributes"].items()}

    def weights(self, node):
        """(N, J) skin weights."""
        attributes = self.attributes(node)
        dense = np.zeros((len(attributes["POSITION"]), len(self.json["skins"][node["skin"]]["joints"])), np.float32)
        for name in (name for name in attributes if name.startswith("JOINTS")):
            np.add.at(dense, (np.arange(len(dense))[:, None], attributes[name]), attributes[f"WEIGHTS{name[6:]}"])
        return dense

    def skinned(self, node):
        skin, rest = self.json["skins"][node["skin"]], self.attributes(node)["POSITION"]
        unbind = self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
        moves = np.stack([self.matrix(joint) for joint in skin["joints"]]) @ unbind
        blend = np.tensordot(self.weights(node), moves, 1)
        return np.einsum("nab,nb->na", blend[:, :3, :3], rest) + blend[:, :3, 3]

    def texture(self, node):
        material = self.json["materials"][self.primitive(node)["material"]]
        texture = self.json["textures"][material["pbrMetallicRoughness"]["baseColorTexture"]["index"]]
        file = self.view(self.json["images"][texture["source"]]["bufferView"])
        return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR_RGB)

"""Exports read by others' programs, which `make test-full` installs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from exports import make_herd, world_vertices

import grevy

pytestmark = pytest.mark.full

SLEAP = """
import sys, numpy as np, sleap_io
labels = sleap_io.load_coco(sys.argv[1] + "/annotations/train.json", dataset_root=sys.argv[1])
np.savez(
    sys.argv[2],
    names=labels.skeleton.node_names,
    edges=labels.skeleton.edge_inds,
    points=[frame.instances[0].numpy() for frame in labels],
    masks=[frame.masks[0].data for frame in labels],
    images=[frame.image for frame in labels],
)
"""

YAML = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], encoding='utf-8'))))"

VALIDATOR = """
const content = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(content).then(report => console.log(JSON.stringify(report)));
"""

BLENDER = """
import sys, bpy, numpy as np
from bpy_extras.object_utils import world_to_camera_view
from blender_scenes.session import leave
bpy.ops.wm.read_factory_settings(use_empty=True)
(bpy.ops.import_scene.gltf if sys.argv[1].endswith("glb") else bpy.ops.wm.obj_import)(filepath=sys.argv[1])
scene, found = bpy.context.scene, {}
scene.render.resolution_x = scene.render.resolution_y = 640
for thing in (thing for thing in bpy.data.objects if thing.name.startswith("animal_")):
    mesh = thing.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    corners = [thing.matrix_world @ mesh.vertices[loop.vertex_index].co for loop in mesh.loops]
    (texture,) = (node.image for node in thing.active_material.node_tree.nodes if node.type == "TEX_IMAGE")
    found[thing.name] = corners
    found[thing.name + " uv"] = [loop.uv[:] for loop in mesh.uv_layers[0].data]
    found[thing.name + " texture"] = texture.size[:]
    if "camera" in bpy.data.objects:
        camera = bpy.data.objects["camera"]
        found[thing.name + " view"] = [world_to_camera_view(scene, camera, corner) for corner in corners[::50]]
np.savez(sys.argv[2], **found)
leave(0)
"""


@pytest.fixture(scope="module")
def referees():
    folder = Path(__file__).parent.parent / ".venv" / "referees"
    if not (folder / "installed").exists():
        (pytest.fail if "CI" in os.environ else pytest.skip)("The referees are not installed: run `make test-full`.")
    return folder


@pytest.fixture(scope="module")
def herd(small, tmp_path_factory):
    return grevy.open_dataset(make_herd(small, tmp_path_factory.mktemp("herd") / "herd"))


def output(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_sleap_io_loads_the_coco(small, referees, tmp_path):
    dataset = grevy.open_dataset(small.root, split="train", convention="ap10k")
    out = grevy.export_dataset(dataset.root, "coco", tmp_path / "out", keypoints="ap10k", seen_only=True)
    output(referees / "bin" / "python", "-c", SLEAP, out, tmp_path / "read.npz")
    read = np.load(tmp_path / "read.npz")
    assert tuple(read["names"]) == dataset.keypoint_names
    assert tuple(map(tuple, read["edges"])) == dataset.convention.skeleton
    for sample, points, mask, image in zip(dataset, read["points"], read["masks"], read["images"], strict=True):
        expected = np.where(sample["keypoints"][:, 2:], sample["keypoints"][:, :2], np.nan)
        np.testing.assert_allclose(points, expected, atol=1e-3)
        assert np.array_equal(mask, sample["silhouette"])
        assert np.abs(image.astype(int) - sample["image"]).mean() < 1


def test_pyyaml_reads_the_yolo_description(small, referees, tmp_path):
    dataset = grevy.open_dataset(small.root, convention="ap10k")
    out = grevy.export_dataset(dataset.root, "yolo", tmp_path / "out", keypoints="ap10k")
    assert json.loads(output(referees / "bin" / "python", "-c", YAML, out / "data.yaml")) == {
        "train": "images/train",
        "val": "images/val",
        "kpt_shape": [17, 3],
        "flip_idx": list(dataset.convention.flip),
        "names": {"0": "zebra"},
        "kpt_names": {"0": list(dataset.keypoint_names)},
    }


def test_the_khronos_validator_finds_no_fault(small, herd, referees, tmp_path):
    grevy.export_dataset(small.root, "glb", tmp_path / "single", samples="::6")
    grevy.export_dataset(herd.root, "glb", tmp_path / "several", samples=0)
    paths = list(tmp_path.rglob("*.glb"))
    assert len(paths) == 4
    for path in paths:
        report = json.loads(output("node", "-e", VALIDATOR, path, cwd=referees))
        assert report["issues"]["numErrors"] == report["issues"]["numWarnings"] == 0, report["issues"]["messages"]
        assert report["info"]["hasSkins"] and report["info"]["hasTextures"]


@pytest.mark.parametrize("format", ["glb", "obj"])
def test_blender_imports_our_vertices(herd, tmp_path, format):
    (path,) = grevy.export_dataset(herd.root, format, tmp_path / "out", samples=0).rglob(f"*.{format}")
    output(sys.executable, "-c", BLENDER, path, tmp_path / "read.npz")
    read, model = np.load(tmp_path / "read.npz"), herd.model
    for a in range(3):
        assert np.abs(read[f"animal_{a}"] - world_vertices(herd, 0, a)[model.faces.ravel()]).max() < 1e-4
        assert np.allclose(read[f"animal_{a} uv"] * (1, -1) + (0, 1), model.uv[model.uv_faces.ravel()], atol=1e-5)
        own = herd.sample(0, a, ["vertices", "K", "full_texture"])
        assert tuple(read[f"animal_{a} texture"]) == own["full_texture"].shape[:2]
        if format == "glb":
            pixels = (read[f"animal_{a} view"][:, :2] * (1, -1) + (0, 1)) * 640 - 0.5
            assert np.abs(pixels - grevy.project(own["vertices"], own["K"])[model.faces.ravel()[::50]]).max() < 0.05

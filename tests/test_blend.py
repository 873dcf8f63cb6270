"""`grevy blend` and `--stage`, checked in Blender."""

import sys

import numpy as np
import pytest
from scipy.ndimage import minimum_filter
from test_render import in_blender

import generator
import grevy
from grevy.colour import to_linear


def inspect(path):
    import bpy
    from bpy_extras.object_utils import world_to_camera_view

    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    body = next(thing for thing in scene.objects if thing.modifiers)
    posed = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
    world = [posed.matrix_world @ vertex.co for vertex in posed.data.vertices]
    image = next(node.image for node in body.active_material.node_tree.nodes if node.type == "TEX_IMAGE")
    return {
        "world": np.array(world),
        "view": np.array([world_to_camera_view(scene, scene.camera, point)[:2] for point in world[::50]]),
        "bones": [bone.name for bone in body.modifiers[0].object.data.bones],
        "texture": np.array(image.pixels).reshape(*image.size, 4)[::-1, :, :3],
        "lamps": [thing.data.type for thing in scene.objects if thing.type == "LIGHT"],
    }


def test_a_blend_file_holds_the_sample_rigged_textured_and_lit(run, small, tmp_path):
    result = run("grevy", "blend", small.root, 8)
    assert (result.returncode, result.stdout, result.stderr) == (0, "Wrote sample-8.blend.\n", "")
    found = in_blender(inspect, tmp_path / "sample-8.blend")
    sample = grevy.open_dataset(small.root, extras=["vertices", "full_texture"])[8]
    np.testing.assert_allclose(found["world"] @ sample["R"].T + sample["t"], sample["vertices"], atol=2e-4)
    pixels = (found["view"] * [1, -1] + [0, 1]) * 640 - 0.5
    np.testing.assert_allclose(pixels, grevy.project(sample["vertices"][::50], sample["K"]), atol=0.05)
    np.testing.assert_allclose(found["texture"] * 255, sample["full_texture"], atol=0.51)
    assert sorted(found["bones"]) == sorted(small.model.joint_names) and found["lamps"] == ["SUN"]
    assert [path.name for path in tmp_path.iterdir()] == ["sample-8.blend"]
    for args, message in (([8], "there already"), ([18], "no sample 18"), ([0, "--out", "no/x.blend"], "Cannot write")):
        result = run("grevy", "blend", small.root, *args)
        assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def posed_bodies(path):
    import bpy

    bpy.ops.wm.open_mainfile(filepath=str(path))
    bodies = [o.evaluated_get(bpy.context.evaluated_depsgraph_get()) for o in bpy.context.scene.objects if o.modifiers]
    return [np.array([body.matrix_world @ vertex.co for vertex in body.data.vertices]) for body in bodies]


def test_a_blend_file_holds_the_whole_herd(run, wild, tmp_path):
    i = max(range(len(wild)), key=lambda i: wild[i]["animal_count"])
    assert run("grevy", "blend", wild.root, i, "--out", "herd.blend").returncode == 0
    frame = wild.frame(i)
    found = np.concatenate(in_blender(posed_bodies, tmp_path / "herd.blend"))
    assert frame.count > 2 and np.abs(found - frame.world).max() < 5e-4


def build_stage(path, height, marker):
    """A glowing green fence round the origin, inside a tall screen that is wholly cut out, under a white sky."""
    import bpy

    from blender_scenes.versions import node_tree

    bpy.ops.wm.read_factory_settings(use_empty=True)
    for radius, depth, kind in ((1.9, 2 * height, "ShaderNodeEmission"), (2.5, 20, "ShaderNodeBsdfTransparent")):
        bpy.ops.mesh.primitive_cylinder_add(radius=radius, depth=depth, end_fill_type="NOTHING")
        material = bpy.data.materials.new(kind)
        node = node_tree(material).nodes.new(kind)
        node.inputs["Color"].default_value = (0, 1, 0, 1) if kind == "ShaderNodeEmission" else (1, 1, 1, 1)
        material.node_tree.links.new(node.outputs[0], material.node_tree.nodes["Material Output"].inputs[0])
        bpy.context.object.data.materials.append(material)
    yard = bpy.context.scene
    bpy.context.window.scene = bpy.data.scenes.new("front")  # the fence is in this scene's background scene
    bpy.context.scene.background_set = yard
    world = bpy.context.scene.world = bpy.data.worlds.new("white")
    node_tree(world).nodes["Background"].inputs[0].default_value = (1, 1, 1, 1)
    script = bpy.data.texts.new("startup.py")
    script.write(f"open({str(marker)!r}, 'w')")
    script.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(path))


OPTIONS = {"subjects": 1, "size": 160, "texture_size": 256, "cycles_samples": 4, "image_format": "png", "workers": 1}
OPTIONS |= {"preset": "paper"}


def test_labels_allow_for_what_a_stage_hides(tmp_path):
    in_blender(build_stage, tmp_path / "yard.blend", 0.65, tmp_path / "script ran")
    options = OPTIONS | {
        "per_subject": 3,
        "elevation": (1, 3),
        "activities": ["stand"],
        "stage": tmp_path / "yard.blend",
    }
    dataset = generator.generate(out=tmp_path / "set", **options)
    for sample, ap10k in zip(dataset, grevy.open_dataset(dataset.root, convention="ap10k"), strict=True):
        fence = to_linear(sample["image"]) @ [-1, 1, 0] > 0.5
        hidden = sample["whole_silhouette"] & ~sample["silhouette"]
        assert hidden.sum() > 50 and fence[hidden].mean() > 0.95 and fence[sample["silhouette"]].mean() < 0.03
        assert not sample["keypoints"][3:7, 2].any() and not ap10k["keypoints"][[7, 10, 13, 16], 2].any(), "the hooves"
        x, y = sample["keypoints"][sample["keypoints"][:, 2] > 0, :2].round().astype(int).T
        assert len(x) and not minimum_filter(fence, 5)[y, x].any(), "no seen keypoint is deep behind the fence"
        assert np.isnan(sample["light_sun"]).all() and sample["background_id"] == -1
    assert grevy.verify(dataset.root).problems == []
    assert not (tmp_path / "script ran").exists()


def test_a_herd_on_a_stage_is_labelled_as_it_shows(tmp_path):
    in_blender(build_stage, tmp_path / "yard.blend", 0.4, tmp_path / "script ran")
    options = OPTIONS | {"per_subject": 3, "herd_share": 1, "stage": tmp_path / "yard.blend"}
    dataset = generator.generate(out=tmp_path / "set", **options)
    assert sum(sample["animal_count"] for sample in dataset) > 4
    for i, sample in enumerate(dataset):
        fence = to_linear(sample["image"]) @ [-1, 1, 0] > 0.5
        for a in range(sample["animal_count"]):
            assert fence[dataset.sample(i, a)["silhouette"]].mean() < 0.1
    assert grevy.verify(dataset.root).problems == []


def set_up_for_a_film(path, out):
    """With settings that only Blender 5 has."""
    import bpy

    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=True)
    scene = bpy.context.scene
    scene.render.image_settings.media_type, scene.render.save_output = "VIDEO", False
    scene.cycles.use_pixel_jitter = True
    bpy.ops.wm.save_as_mainfile(filepath=str(out))


@pytest.mark.skipif(sys.version_info < (3, 13), reason="needs Blender 5")
def test_a_stage_in_aces_that_is_set_to_render_a_film_gives_the_same_image(tmp_path):
    in_blender(build_stage, tmp_path / "plain.blend", 0.4, tmp_path / "script ran")
    in_blender(set_up_for_a_film, tmp_path / "plain.blend", tmp_path / "film.blend")
    plain, film = (
        generator.generate(out=tmp_path / name, stage=tmp_path / f"{name}.blend", per_subject=1, **OPTIONS)[0]
        for name in ("plain", "film")
    )
    assert np.array_equal(plain["silhouette"], film["silhouette"])
    assert np.abs(plain["image"].astype(int) - film["image"]).mean() < 0.5


def test_a_stage_that_hides_everything_is_refused(tmp_path):
    in_blender(build_stage, tmp_path / "silo.blend", 30, tmp_path / "script ran")
    with pytest.raises(grevy.GrevyError, match=r"silo\.blend hides the animal"):
        generator.generate(out=tmp_path / "set", stage=tmp_path / "silo.blend", per_subject=1, **OPTIONS)

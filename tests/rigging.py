"""Writing the beast's files with Blender, in the many ways in which people rig."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
from beast import FRAMES, beast, swings

from blender_scenes.session import require_blender
from importing.rigs.blender import blender

STYLES = {
    "plain": lambda name, _: name,
    "rigify": lambda name, _: "DEF-" + name,
    "mixamo": lambda name, _: "rig:" + {"L": "Left", "R": "Right"}.get(name[-1], "") + name.split(".")[0].capitalize(),
    "engine": lambda name, _: name.lower().replace(".", "_"),
    "nameless": lambda _, number: f"Bone.{number:03}",
}
LOOKS_ALONG_MINUS_Y = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
RED, BLUE = (0.6, 0.05, 0.02), (0.02, 0.1, 0.7)


@contextmanager
def workshop():
    """Give a function that writes a file, and returns Blender's (V, 3) mesh at rest and its (FRAMES, V, 3) walk."""
    with blender() as call:
        yield lambda path, *tweaks, **options: call(_write, Path(path), tweaks, options)


def _write(path, tweaks, options):
    require_blender()
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    armature, body = _build(bpy, **options)
    for tweak in tweaks:
        TWEAKS[tweak](bpy, armature, body, path)
    meshes = [_evaluated(bpy, body, frame) for frame in range(1, FRAMES + 1)]
    armature.data.pose_position = "REST"
    rest = _evaluated(bpy, body, 1)
    armature.data.pose_position = "POSE"
    plain = str(path.with_suffix(path.suffix.lower()))
    if plain.endswith(".blend"):
        bpy.ops.wm.save_as_mainfile(filepath=plain)
    elif plain.endswith(".fbx"):
        bpy.ops.export_scene.fbx(filepath=plain)
    else:
        form = "GLB" if plain.endswith(".glb") else "GLTF_SEPARATE"
        bpy.ops.export_scene.gltf(filepath=plain, export_format=form)
    Path(plain).rename(path)
    return rest, np.array(meshes)


def open_trusting(path):
    require_blender()
    import bpy

    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=True)


def _evaluated(bpy, body, frame):
    bpy.context.scene.frame_set(frame)
    posed = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([posed.matrix_world @ vertex.co for vertex in posed.data.vertices])


def _linked(bpy, name, data):
    bpy.context.scene.collection.objects.link(thing := bpy.data.objects.new(name, data))
    return thing


@contextmanager
def _editing(bpy, armature):
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    yield armature.data.edit_bones
    bpy.ops.object.mode_set(mode="OBJECT")


def _build(bpy, style="plain", turn=LOOKS_ALONG_MINUS_Y, scale=1.0, stretch=(1, 1, 1)):
    """`stretch` is the mesh object's own scale, which its vertices make up for."""
    one, frame = beast(), scale * np.array(turn)
    names = [STYLES[style](name, k) for k, name in enumerate(one.names)]
    armature = _linked(bpy, "Armature", bpy.data.armatures.new("Armature"))
    with _editing(bpy, armature) as bones:
        for name, parent, head, tail in zip(names, one.parents, one.heads, one.tails, strict=True):
            bone = bones.new(name)
            bone.head, bone.tail, bone.parent = (
                frame @ head,
                frame @ tail,
                bones[names[parent]] if parent >= 0 else None,
            )
    body = _linked(bpy, "Body", bpy.data.meshes.new("Body"))
    body.data.from_pydata((one.vertices @ frame.T / stretch).tolist(), [], one.quads.tolist())
    body.parent, body.scale = armature, stretch
    body.modifiers.new("Armature", "ARMATURE").object = armature
    for name, column in zip(names, one.weights.T, strict=True):
        group = body.vertex_groups.new(name=name)
        for vertex in np.flatnonzero(column):
            group.add([int(vertex)], column[vertex], "REPLACE")
    for name, angles in zip(names, swings(one.names).T, strict=True):
        bone = armature.pose.bones[name]
        axis = np.array(bone.bone.matrix_local)[:3, :3].T @ np.array(turn)[:, 1]
        _key(bone, "rotation_quaternion", np.column_stack([np.cos(angles / 2), np.outer(np.sin(angles / 2), axis)]))
    armature.animation_data.action.name = "Walk"
    from blender_scenes.versions import node_tree

    for name, colour in (("red", RED), ("blue", BLUE)):
        body.data.materials.append(material := bpy.data.materials.new(name))
        shader = node_tree(material).nodes["Principled BSDF"]
        shader.inputs["Base Color"].default_value, shader.inputs["Metallic"].default_value = (*colour, 1), 1
    for polygon, quad in zip(body.data.polygons, one.quads, strict=True):
        polygon.material_index = int(one.vertices[quad, 2].max() < 0.31)  # blue socks
    return armature, body


def _key(owner, channel, values):
    for frame, value in enumerate(values, 1):
        setattr(owner, channel, value)
        owner.keyframe_insert(channel, frame=frame)


def _wave(amounts):
    return np.outer(np.sin(np.arange(FRAMES) / FRAMES * 2 * np.pi), amounts)


def _ik_feet(bpy, armature, body, path):
    """The feet are roots of their own, which the legs reach for, under a body that floats."""
    ends = {f"{foot}.{side}": f"{leg}.{side}" for foot, leg in (("hand", "forearm"), ("foot", "shin")) for side in "LR"}
    with _editing(bpy, armature) as bones:
        for foot in ends:
            bones[foot].parent = None
    for k, (foot, leg) in enumerate(ends.items()):
        reach = armature.pose.bones[leg].constraints.new("IK")
        reach.target, reach.subtarget, reach.chain_count = armature, foot, 2
        _key(armature.pose.bones[foot], "location", np.roll(_wave([0, 0.03, 0.15]), 3 * k, axis=0))
    _key(armature.pose.bones["hips"], "location", _wave([0, 0.1, 0.04]))


def _clutter(bpy, armature, body, path):
    """A floor, a lamp, a hidden copy, a control bone with a widget, and another creature."""
    bpy.ops.mesh.primitive_plane_add(size=30)
    bpy.ops.object.light_add()
    bpy.context.scene.collection.objects.link(spare := body.copy())
    spare.name, spare.location.z, spare.hide_render = "Spare", 3, True
    with _editing(bpy, armature) as bones:
        bones.new("control").tail = (0, 0, 1)
    bpy.ops.mesh.primitive_cube_add(size=5)
    _hang(bpy.context.object, armature, "control")
    armature.pose.bones["control"].custom_shape = bpy.context.object
    bpy.ops.object.armature_add(location=(4, 0, 0))
    other = bpy.context.object
    bpy.ops.mesh.primitive_cube_add(location=(4, 0, 0))
    bpy.context.object.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    bpy.context.object.modifiers.new("Armature", "ARMATURE").object = other


def _hang(thing, armature, bone):
    thing.parent, thing.parent_type, thing.parent_bone = armature, "BONE", bone


def _horn(bpy, armature, body, path):
    bpy.ops.mesh.primitive_cube_add(size=0.04)
    _hang(bpy.context.object, armature, "head")
    bpy.context.object.location.y, bpy.context.object.scale.x = -0.1, -1


def _shape_key(bpy, armature, body, path):
    body.shape_key_add(name="Basis")
    hump = body.shape_key_add(name="hump")
    hump.value = 0
    for point in hump.data[8:12]:
        point.co.z += 0.1


def _scripts(bpy, armature, body, path):
    touch = f"open({str(path.with_name('ran'))!r}, 'w').close()"
    text = bpy.data.texts.new("startup.py")
    text.write(f"import bpy\n{touch}\nbpy.app.handlers.frame_change_post.append(lambda *_: {touch})")
    text.use_module = True
    armature.pose.bones["tail"].driver_add("location", 0).driver.expression = f"{touch} or 0"
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False


def _half(bpy, armature, body, path):
    """Modelled as its left half, with mirror and subdivision modifiers."""
    mirror = body.modifiers.new("Mirror", "MIRROR")
    mirror.use_bisect_axis[0] = True
    body.modifiers.new("Subdivision", "SUBSURF").render_levels = 1
    body.modifiers.move(0, 2)


def _heavy(levels):
    def tweak(bpy, armature, body, path):
        divider = body.modifiers.new("Subdivision", "SUBSURF")
        divider.levels = levels
        with bpy.context.temp_override(object=body):
            bpy.ops.object.modifier_move_to_index(modifier=divider.name, index=0)
            bpy.ops.object.modifier_apply(modifier=divider.name)

    return tweak


def _bendy(bpy, armature, body, path):
    for name in ("tail", "tailEnd", "neck"):
        armature.data.bones[name].bbone_segments = 6
    with _editing(bpy, armature) as bones:
        bones["tailEnd"].use_connect = bones["head"].use_connect = True


def _stretchy(bpy, armature, body, path):
    armature.data.bones["head"].inherit_scale = "NONE"
    _key(armature.pose.bones["neck"], "scale", 1 + _wave([-0.1, 0.3, -0.1]))


def _colour_from(body, kind):
    tree = body.data.materials[0].node_tree
    node = tree.nodes.new(kind)
    tree.links.new(node.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    return node


def _palette(bpy, armature, body, path):
    """One material, whose image has a red half and a blue half. Each face's UVs are a single point."""
    image = bpy.data.images.new("palette", 2, 1, float_buffer=False)
    image.pixels = [*np.power(RED, 1 / 2.2), 1, *np.power(BLUE, 1 / 2.2), 1]
    image.save(filepath=str(path.with_name("palette.png")))
    _colour_from(body, "ShaderNodeTexImage").image = bpy.data.images.load(str(path.with_name("palette.png")))
    layer = body.data.uv_layers.new()
    for polygon in body.data.polygons:
        for corner in polygon.loop_indices:
            layer.uv[corner].vector = (0.25 + polygon.material_index / 2, 0.5)
        polygon.material_index = 0


def _painted(bpy, armature, body, path):
    """Vertex colours, and no material."""
    colours = body.data.color_attributes.new("paint", "FLOAT_COLOR", "CORNER")
    for polygon in body.data.polygons:
        for corner in polygon.loop_indices:
            colours.data[corner].color = (*(RED, BLUE)[polygon.material_index], 1)
    body.data.materials.clear()


def _procedural(bpy, armature, body, path):
    checks = _colour_from(body, "ShaderNodeTexChecker")
    checks.inputs["Color1"].default_value, checks.inputs["Color2"].default_value = (*RED, 1), (0, 1, 0, 1)


def _unweighted(bpy, armature, body, path):
    for group in body.vertex_groups:
        group.remove([0, 1])


def _object_scale(bpy, armature, body, path):
    armature.scale, armature.location, armature.rotation_euler.z = (1.2,) * 3, (3, -2, 1), 0.6


TWEAKS = {
    "ik_feet": _ik_feet,
    "clutter": _clutter,
    "horn": _horn,
    "shape_key": _shape_key,
    "scripts": _scripts,
    "half": _half,
    "heavy": _heavy(4),
    "too_heavy": _heavy(6),
    "bendy": _bendy,
    "stretchy": _stretchy,
    "palette": _palette,
    "painted": _painted,
    "procedural": _procedural,
    "unweighted": _unweighted,
    "placed": _object_scale,
    "uneven": lambda bpy, armature, *_: setattr(armature, "scale", (1.3, 1, 1.15)),
    "volume": lambda bpy, armature, body, _: setattr(body.modifiers[0], "use_deform_preserve_volume", True),
    "still": lambda bpy, armature, *_: bpy.data.actions.remove(armature.animation_data.action),
    "no_weights": lambda bpy, armature, body, _: body.vertex_groups.clear(),
    "no_armature": lambda bpy, armature, *_: bpy.context.scene.collection.objects.unlink(armature),
}

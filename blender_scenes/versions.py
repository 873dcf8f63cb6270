"""What differs between Blender 4.5 and 5. The rest of this package is the same for both."""

from typing import Any

import bpy

_PRIMARIES = "Linear Rec.709"


def node_tree(owner: Any) -> Any:
    """That of a new material, world or light, with its default nodes. Blender 4.5 makes it only on request."""
    if owner.node_tree is None:
        owner.use_nodes = True
    return owner.node_tree


def open_blend(path: str) -> None:
    """Open a user's file without running its scripts, with its colours in the primaries of sRGB, as ours are."""
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)
    if bpy.app.version >= (5, 0) and bpy.data.colorspace.working_space != _PRIMARIES:
        bpy.ops.wm.set_working_color_space(working_space=_PRIMARIES, convert_colors=True)


def reset_newer_settings(scene: Any) -> None:
    """Undo those of Blender 5 that would keep a render from its file, move its pixels, or write beside the textures."""
    if bpy.app.version >= (5, 2):
        scene.render.image_settings.media_type = "IMAGE"
        scene.render.save_output = True
        scene.render.use_auto_generate_texture_cache = scene.cycles.use_pixel_jitter = False

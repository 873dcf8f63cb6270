"""A user's own `.blend` file as the stage."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np

from blender_scenes.session import quiet
from blender_scenes.studio import Stage
from blender_scenes.tracer import sample_centres
from blender_scenes.versions import open_blend, reset_newer_settings
from grevy.errors import GrevyError
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel
from grevy.scene import Scene

COVERAGE_PATHS = 4


class UserStage(Stage):
    """The animals stand at the file's origin, in its light if it has a lamp or a world."""

    def __init__(self, model: AnimalModel, samples: int, path: Path) -> None:
        _open(path)
        scene = bpy.context.scene
        self.has_light = scene.world is not None or any(o.type == "LIGHT" and not o.hide_render for o in scene.objects)
        self.transparent = scene.render.film_transparent or scene.world is None
        """Whether the background shows where the file has nothing."""
        scene.render.film_transparent = self.transparent
        self._scenery = [(o, o.is_holdout) for o in scene.objects]
        super().__init__(model, samples, gpu=True, daylight=not self.has_light)

    def coverage(
        self, scene: Scene, window: Window, vertices: Sequence[np.ndarray], textures: Sequence[np.ndarray]
    ) -> np.ndarray:
        """(h, w) how much of the animals shows through the scenery at each pixel centre, from 0 to 1.

        Cycles answers this because only it knows about cut-out leaves, hair and fog.
        """
        render, cycles = bpy.context.scene.render, bpy.context.scene.cycles
        saved = render.film_transparent, cycles.samples, cycles.use_denoising
        render.film_transparent, cycles.samples, cycles.use_denoising = True, COVERAGE_PATHS, False
        sample_centres(True)
        for thing, _ in self._scenery:
            thing.is_holdout = True
        try:
            return self.trace(scene, window, vertices, textures)[..., 3]
        finally:
            for thing, holdout in self._scenery:
                thing.is_holdout = holdout
            sample_centres(False)
            render.film_transparent, cycles.samples, cycles.use_denoising = saved


def _open(path: Path) -> None:
    try:
        with quiet():
            open_blend(str(path))
    except RuntimeError as error:
        raise GrevyError(f"Blender cannot open the stage {path}: {str(error).strip()}") from error
    scene = bpy.context.scene
    while behind := scene.background_set:  # its objects could not be made holdouts, so they move into the scene
        scene.background_set = behind.background_set
        for kind in ("children", "objects"):
            own = getattr(scene.collection, kind)
            for thing in set(getattr(behind.collection, kind)) - set(own):
                own.link(thing)
    reset_newer_settings(scene)
    scene.timeline_markers.clear()  # a marker can switch cameras
    scene.animation_data_clear()
    scene.cycles.shading_system = False  # OSL shaders are programs
    scene.render.use_freestyle = False  # and so are Freestyle's style modules
    kept = bpy.context.view_layer
    for layer in scene.view_layers:
        layer.use = layer == kept
    kept.material_override, kept.samples = None, 0

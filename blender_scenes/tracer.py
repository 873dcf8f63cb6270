"""Cycles, set up once and then run many times. A process has one Blender scene, so it has one tracer at a time."""

import os
import tempfile
from pathlib import Path

import bpy
import numpy as np

from blender_scenes.gpus import enable_one_gpu
from blender_scenes.objects import add_camera, aim
from blender_scenes.session import quiet
from grevy.geometry.camera import Camera
from grevy.geometry.window import Window

_MEMORY = Path("/dev/shm")


def empty_scene() -> None:
    """Start from nothing, with one bounce of light: all that matte animals on open ground need."""
    with quiet():
        bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.cycles.max_bounces = 1
    scene.cycles.use_light_tree = scene.cycles.use_denoising = False


def use_cycles(samples: int) -> None:
    """Make the scene render with Cycles as Grevy's images are made: box pixels, and plain sRGB."""
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.cycles.samples = samples
    sample_centres(False)
    scene.view_settings.view_transform = "Standard"


def sample_centres(only: bool) -> None:
    """Send every path through its pixel's centre, where labels are taken, or spread them evenly over the pixel."""
    cycles = bpy.context.scene.cycles
    cycles.pixel_filter_type, cycles.filter_width = ("BLACKMAN_HARRIS", 0.01) if only else ("BOX", 1)


class Tracer:
    """Renders the current scene to arrays, on one thread or on one GPU."""

    def __init__(self, samples: int, gpu: bool) -> None:
        use_cycles(samples)
        scene = bpy.context.scene
        render, cycles = scene.render, scene.cycles
        render.use_persistent_data = True
        render.threads_mode, render.threads = "FIXED", 1
        render.pixel_aspect_x = render.pixel_aspect_y = 1
        # Any of these could move pixels away from their labels.
        render.use_compositing = render.use_sequencer = render.use_border = False
        render.use_motion_blur = render.use_multiview = render.use_stamp = False
        render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGBA"
        render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"
        cycles.use_adaptive_sampling = cycles.use_auto_tile = False
        cycles.time_limit = 0
        cycles.sampling_pattern = "TABULATED_SOBOL"  # the default depends on what was rendered before
        preferences = bpy.context.preferences.addons["cycles"].preferences
        cycles.device = "GPU" if gpu and enable_one_gpu(preferences, bpy.context) else "CPU"
        self._camera = add_camera()

    def render(self, camera: Camera, window: Window, stride: int = 1) -> np.ndarray:
        """(h, w, 4) float32 linear colour times alpha, and alpha, at every `stride`-th pixel of `window`."""
        height, width = aim(self._camera, camera, window, stride)
        # In background mode a render's pixels can be had only through a file.
        with tempfile.TemporaryDirectory(prefix="grevy-", dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None) as tmp:
            path = bpy.context.scene.render.filepath = str(Path(tmp, "frame.exr"))
            with quiet():
                bpy.ops.render.render(write_still=True)
            image = bpy.data.images.load(path)
            pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
            image.pixels.foreach_get(pixels.ravel())
            bpy.data.images.remove(image)
        return np.ascontiguousarray(pixels[::-1][:height, :width])

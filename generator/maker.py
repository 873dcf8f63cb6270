"""Making one sample: draw its scene, paint it and label it."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from blender_scenes.session import require_blender
from generator.backgrounds import Catalogue
from generator.labels import label_animal
from generator.options import Options
from generator.render.coat import Coat
from generator.render.interface import Renderer
from generator.render.raster import Raster, Unlit
from generator.sampling import Stream, draw_animal, draw_camera, draw_light, into_camera_frame, light_over, stream
from grevy.colour import colour_matrix
from grevy.errors import GrevyError
from grevy.frame import Frame
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.subject import Subject
from grevy.scene import Light, Scene

VIEWS = 40
"""How many cameras are tried in a stage before giving up."""

IN_SIGHT = 0.6
"""The share of the subject that a stage must leave in sight."""


class Made(NamedTuple):
    """A finished sample."""

    scene: Scene
    image: np.ndarray
    labels: list[dict[str, np.ndarray]]


def make_renderer(options: Options, model: AnimalModel) -> Renderer:
    """The renderer that `options` ask for. One that needs Blender takes over this process's Blender scene."""
    if options.unlit:
        return Unlit()
    if options.renderer == "raster":
        return Raster()
    require_blender("Or use --renderer raster, which needs no Blender.")
    from generator.render.cycles import Cycles, Staged
    from generator.render.hybrid import Hybrid

    if options.stage:
        return Staged(model, options.cycles_samples, options.stage)
    return Hybrid(model) if options.renderer == "hybrid" else Cycles(model, options.cycles_samples)


class SampleMaker:
    """Makes the samples of one subject, in any order."""

    def __init__(
        self, options: Options, model: AnimalModel, backgrounds: Catalogue, number: int, subject: Subject
    ) -> None:
        self.options, self.model, self.backgrounds = options, model, backgrounds
        self.number, self.subject, self.prior = number, subject, pose_prior(model, options.pose_prior)
        self.coats = [Coat.of(model, texture) for texture in subject.textures]

    def views(self, index: int) -> Iterator[tuple[np.ndarray, Frame, Scene, list[Coat]]]:
        """Sample `index` from one random camera after another, as `Renderer.draw` takes it. The first one serves
        unless a stage is in its way."""
        options, model, key = self.options, self.model, (self.number, index)
        in_world, rest = draw_animal(options, model, self.subject, key, self.prior)
        standing = model.posed(rest, in_world.pose, in_world.translation).vertices
        cameras = stream(options.seed, Stream.CAMERA, *key)
        for _ in range(VIEWS):
            camera = draw_camera(options, cameras, standing, float(np.ptp(rest.vertices[:, 0])))
            pose, translation = into_camera_frame(in_world.pose, in_world.translation, rest.joints[0], camera)
            animal = dataclasses.replace(in_world, pose=pose, translation=translation)
            towards, sun, sky = draw_light(stream(options.seed, Stream.LIGHT, *key), camera)
            background = self.backgrounds.draw(camera, stream(options.seed, Stream.BACKGROUND, *key), towards)
            light = light_over(animal.tint @ background.ground, towards, sun, sky)
            # The background needs no exact record, so its colours are changed as they are encoded, which is quick.
            brightness, hue, saturation = animal.colour_change.tolist()
            image = cv2.transform(background.image, colour_matrix(brightness ** (1 / 2.2), hue, saturation))
            # Labels come from the parameters as they are stored, after rounding to float32.
            frame = Frame(model, camera, [model.posed(rest, pose, translation).vertices])
            yield image, frame, Scene(camera, light, (animal,), background.id), [self.coats[animal.texture_id]]

    def make(self, index: int, renderer: Renderer) -> Made:
        """Sample `index`."""
        for image, frame, scene, coats in self.views(index):
            if (blocked := renderer.blocked(frame, scene, coats)) is not None:
                if np.count_nonzero(blocked) > (1 - IN_SIGHT) * np.count_nonzero(frame.face >= 0):
                    continue
                frame.hide(blocked)
            renderer.draw(image, frame, scene, coats)
            if not renderer.uses_light:
                scene = dataclasses.replace(scene, light=Light(*np.full((4, 3), np.nan)))
            if not renderer.uses_background:
                scene = dataclasses.replace(scene, background_id=-1)
            return Made(scene, image, [label_animal(frame, a) for a in range(frame.count)])
        raise GrevyError(
            f"The stage {self.options.stage} hides the animal from {VIEWS} cameras in a row, which stand about "
            f"{np.linalg.norm(scene.camera.position):.0f} m from its origin. Clear the space round the origin, put the "
            f"floor at z = 0, or bring the camera closer with a shorter --focal."
        )


def encode_image(image: np.ndarray, options: Options) -> bytes:
    """An RGB image as the file that a shard stores. JPEG keeps colour at half size, as cameras do."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, options.jpeg_quality] if options.image_format == "jpeg" else []
    return cv2.imencode("." + options.image_format, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), quality)[1].tobytes()

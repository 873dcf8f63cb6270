"""Making one sample: draw its scene, paint it and label it."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from blender_scenes.session import require_blender
from generator.backgrounds import Catalogue
from generator.herd import COUNT_SHARES, SAME_ACTIVITY_SHARE, Standing, arrange, companions
from generator.labels import label_animal
from generator.lighting import draw_light, light_over, match_light
from generator.optics import degrade
from generator.options import Options
from generator.places import FLOCK_SPREAD, draw_height, on_a_stage, raised
from generator.render.coat import Coat
from generator.render.interface import Renderer
from generator.render.raster import Raster, Unlit
from generator.sampling import Stream, draw_animal, draw_camera, feature, stream
from generator.surroundings import Surroundings
from generator.viewpoints import draw_viewpoint, is_small, truncated, widened
from grevy.colour import colour_matrix
from grevy.errors import GrevyError
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior
from grevy.model.subject import Subject
from grevy.scene import Animal, Light, Scene
from pose_priors import Place

VIEWS = 40
"""How many cameras are tried in a stage before giving up."""

IN_SIGHT = 0.55
"""The share of the subject that foliage or a stage must leave in sight, with what the other animals hide."""
ABOVE_WATER, BESIDE_PERCH = 0.25, 0.8
"""The share that the water must, and a lone animal's perch. It falls with each camera tried, so that one serves."""

View = tuple[np.ndarray, Frame, Scene, list[Coat]]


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
    """Makes the samples of subject `number`, in any order. `subject_of` gives it, and its companions when needed."""

    def __init__(
        self,
        options: Options,
        model: AnimalModel,
        backgrounds: Catalogue,
        number: int,
        subject_of: Callable[[int], Subject],
    ) -> None:
        self.options, self.model, self.backgrounds = options, model, backgrounds
        self.subject_of = known = cache(subject_of)
        self.number, self.subject, self.prior = number, known(number), pose_prior(model, options.pose_prior)
        if options.stage:
            self.options = dataclasses.replace(options, activities=on_a_stage(self.prior, options.activities))
        self._coat = cache(lambda subject, texture: Coat.of(model, known(subject).textures[texture]))

    def views(self, index: int) -> Iterator[View]:
        """Sample `index` from one random camera after another, as `Renderer.draw` takes it. The first one serves
        unless a stage or a perch is in its way."""
        return (view for view, _ in self._settings(index))

    def _settings(self, index: int) -> Iterator[tuple[View, Surroundings]]:
        options, model, key = self.options, self.model, (self.number, index)
        animal, rest = draw_animal(options, model, self.subject, key, self.prior)
        place, around = self.prior.places[animal.activity], stream(options.seed, Stream.SURROUNDINGS, *key)
        height = draw_height(around, place, model.length)
        subject = Standing.of(model, raised(animal, height), rest)
        herding = feature(options, Stream.HERD, key) if place != "trunk" else None
        others = self._others(herding, subject.animal, key, height) if herding else []
        for camera in islice(self._cameras(subject, key, herding, place), VIEWS):
            herd = arrange(herding, model, camera, subject, others) if herding else [subject]
            animals = tuple(standing.seen_by(camera) for standing in herd)
            towards, sun, sky = draw_light(stream(options.seed, Stream.LIGHT, *key), camera)
            surroundings = Surroundings(around, model, place, camera, herd)
            rng = stream(options.seed, Stream.BACKGROUND, *key)
            background = surroundings.background(self.backgrounds, rng, Light(towards, sun, sky, np.full(3, 0.2)))
            if matching := feature(options, Stream.MATCHED_LIGHT, key):
                sun, sky = match_light(matching, camera, background, towards, sun, sky)
            light = light_over(animals[0].tint @ background.ground, towards, sun, sky)
            # The background needs no exact record, so its colours are changed as they are encoded, which is quick.
            brightness, hue, saturation = animals[0].colour_change.tolist()
            image = cv2.transform(background.image, colour_matrix(brightness ** (1 / 2.2), hue, saturation))
            # Labels come from the parameters as they are stored, after rounding to float32.
            posed = [model.posed(s.rest, a.pose, a.translation).vertices for s, a in zip(herd, animals, strict=True)]
            coats = [self._coat(animal.subject, animal.texture_id) for animal in animals]
            scene = Scene(camera, light, animals, background.id)
            yield (image, Frame(model, camera, posed), scene, coats), surroundings

    def _others(self, rng: np.random.Generator, first: Animal, key: tuple[int, int], height: float) -> list[Standing]:
        """The animals that would join the subject in its place, at about its `height`, each still over the world's
        origin. A kind that is never seen in such a place stays away."""
        others, count = [], 1 + rng.choice(len(COUNT_SHARES), p=COUNT_SHARES)
        place, asked = self.prior.places[first.activity], self.options.activities or self.prior.activities
        for rank, number in enumerate(np.resize(rng.permutation(companions(self.number)), count).tolist(), 1):
            usual = tuple(name for name in self.prior.usual(self.subject_of(number).kind, place) if name in asked)
            if not usual:
                continue
            same = rng.random() < SAME_ACTIVITY_SHARE and first.activity in usual
            options = dataclasses.replace(self.options, activities=(first.activity,) if same else usual)
            animal, rest = draw_animal(options, self.model, self.subject_of(number), (*key, rank), self.prior)
            own = height and height + FLOCK_SPREAD * self.model.length * rng.uniform(-1, 1)
            others.append(Standing.of(self.model, raised(dataclasses.replace(animal, subject=number), own), rest))
        return others

    def _cameras(
        self, subject: Standing, key: tuple[int, int], herding: np.random.Generator | None, place: Place
    ) -> Iterator[Camera]:
        options, vertices, usual = self.options, subject.vertices, stream(self.options.seed, Stream.CAMERA, *key)
        roaming, cutting = (feature(options, aspect, key) for aspect in (Stream.VIEWPOINT, Stream.TRUNCATION))
        small = is_small(self.model.length)
        while True:
            if roaming:
                camera = draw_viewpoint(roaming, vertices, subject.length, options.size, place, small)
            else:
                camera = draw_camera(options, usual, vertices, subject.length, place)
            if cutting:
                yield truncated(cutting, camera, vertices, small)
            else:
                yield widened(herding, camera, vertices) if herding else camera

    def make(self, index: int, renderer: Renderer) -> Made:
        """Sample `index`."""
        options, key = self.options, (self.number, index)
        for tried, ((image, frame, scene, coats), surroundings) in enumerate(self._settings(index)):
            if (blocked := renderer.blocked(frame, scene, coats)) is not None:
                if not leaves_enough(frame, blocked):
                    continue
                frame.hide(blocked)
            support = surroundings.support(image, frame, scene.light)
            least = ABOVE_WATER if frame.altitude < 0 else BESIDE_PERCH if frame.count == 1 else IN_SIGHT
            if support and not leaves_enough(frame, support.blocked, least * (1 - tried / VIEWS)):
                continue
            growing = feature(options, Stream.FOLIAGE, key)
            foliage = surroundings.foliage(growing, frame, scene.light, image) if growing else None
            renderer.draw(image, frame, scene, coats)
            if support:
                support.paint(image)
                frame.hide(support.blocked)
            if foliage and leaves_enough(frame, foliage.blocked):
                foliage.paint(image)
                frame.hide(foliage.blocked)
            else:
                foliage = None
            if not options.unlit and (degrading := feature(options, Stream.DEGRADATION, key)):
                near = [one.opacity for one in (support, foliage) if one and one.opacity is not None]
                image = degrade(degrading, image, frame, reduce(np.maximum, near) if near else None)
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


def leaves_enough(frame: Frame, blocked: np.ndarray, share: float = IN_SIGHT) -> bool:
    """Whether scenery at the `blocked` pixels of the frame's window leaves that `share` of the subject in sight, and
    something of every other animal."""
    shown = [np.count_nonzero(frame.silhouette(a)[frame.window.slices] & ~blocked) for a in range(frame.count)]
    return all(shown) and shown[0] >= share * np.count_nonzero(frame.whole_silhouette(0))


def encode_image(image: np.ndarray, options: Options) -> bytes:
    """An RGB image as the file that a shard stores. JPEG keeps colour at half size, as cameras do."""
    quality = [cv2.IMWRITE_JPEG_QUALITY, options.jpeg_quality] if options.image_format == "jpeg" else []
    return cv2.imencode("." + options.image_format, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), quality)[1].tobytes()

"""What goes with an animal's place and size: its perch or the water, and what lies behind it."""

from collections.abc import Sequence

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.terrain import plane
from generator.backgrounds.catalogue import Background, Catalogue
from generator.foliage import Foliage, draw_foliage
from generator.herd import Standing, with_room_for
from generator.optics import soft
from generator.render.sunlight import shadow_map
from generator.sampling import middle
from generator.surroundings.covers import Cover, draw_twigs
from generator.surroundings.distance import focused, from_afar, paint_sky, paint_woods, resized, with_branches
from generator.surroundings.painting import picture_of
from generator.surroundings.perches import PERCHES, Sitter, perch
from generator.surroundings.plants import draw_plant
from generator.surroundings.props import joined
from generator.surroundings.water import Water, Waterline, paint_water
from generator.viewpoints import is_small
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.model.animal import AnimalModel
from grevy.scene import Light
from pose_priors import Place

__all__ = ["Surroundings"]

SKY_SHARES: dict[Place, tuple[float, float]] = {"air": (0.9, 0.3), "branch": (0.3, 0.06), "post": (0.3, 0.06)}
"""How often there is only sky behind an animal that is seen from below, and behind one that is not."""
WOODS_SHARE = 0.65
"""Of the other built-in backgrounds off the ground. The rest are the usual backdrops."""
TWIGS_SHARE = 0.3
"""Of the foliage round a small animal on the ground. The rest is grass."""
SMALL_WORLD = 0.5
"""Backdrops are drawn for large animals. Behind a small one, they are magnified by the inverse of this."""

_LAND = np.array([0.24, 0.24, 0.18])
"""The linear colour of ground that the picture does not show."""


class Surroundings:
    """Those of one view of a `herd` in one `place`. Call `background` first."""

    def __init__(
        self, rng: np.random.Generator, model: AnimalModel, place: Place, camera: Camera, herd: Sequence[Standing]
    ) -> None:
        self.rng, self.model, self.place, self.camera, self.herd = rng, model, place, camera, herd
        self._plant = draw_plant(rng, model.length, self._focus / camera.K[0, 0]) if place in PERCHES else None
        self._water: Water | None = None

    def background(self, catalogue: Catalogue, rng: np.random.Generator, light: Light) -> Background:
        """One of the `catalogue`, which `rng` chooses, or else sky, woods or water."""
        camera, size = self.camera, (self.camera.width, self.camera.height)
        if self.place == "ground":
            roomy = with_room_for(self.model, self.herd[1:], camera)
            if not is_small(self.model.length):
                return catalogue.draw(roomy, rng, light.direction)
            depth = float(roomy.t[2]) * SMALL_WORLD
            target = SMALL_WORLD * roomy.to_world(roomy.t * (0, 0, 1))
            drawn = catalogue.draw(from_afar(camera, target, depth * size[0] / camera.K[0, 0]), rng, light.direction)
            nearness = plane(camera.ground_from_pixel[2] * self._focus, size)
            return drawn._replace(image=focused(drawn.image, nearness, size[0] / 640 * log_uniform(self.rng, 1.5, 9)))
        drawn = self._distance(catalogue, rng, light)
        if self.place == "water":
            swimmers = [one.vertices for one in self.herd]
            self._water = paint_water(self.rng, camera, drawn.image, swimmers, self.model.length)
            return Background.of(-1, self._water.image)
        image = drawn.image
        if self._plant and self.rng.random() < (0.75 if self.place != "post" else 0.25):
            image = with_branches(self.rng, image, camera, light, self._plant, self._focus)
        return drawn._replace(image=cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))

    def support(self, image: np.ndarray, frame: Frame, light: Light) -> Cover | Waterline | None:
        """Paint the perches into `image`, which has no animals yet. What they or the water hide is left to paint."""
        if self._water:
            return Waterline(frame, self._water, image.copy())
        if not self._plant:
            return None
        props = joined([perch(self.rng, self.place, Sitter.of(frame, a), self._plant) for a in range(frame.count)])
        picture = picture_of(props, frame.camera, light, shadows=shadow_map(frame, light.direction, 3))
        picture.paint(image)
        return Cover.of(picture, frame, painted=True)

    def foliage(
        self, rng: np.random.Generator, frame: Frame, light: Light, image: np.ndarray
    ) -> Foliage | Cover | None:
        """What may grow before the animals here, in the colours of the bare background `image`."""
        small = is_small(self.model.length)
        if self.place == "ground" and not (small and rng.random() < TWIGS_SHARE):
            return draw_foliage(rng, frame, light, image, small)
        return draw_twigs(rng, frame, light) if self.place in ("ground", "branch", "trunk") else None

    @property
    def _focus(self) -> float:
        return float(self.camera.from_world(middle(self.herd[0].vertices))[2])

    def _distance(self, catalogue: Catalogue, rng: np.random.Generator, light: Light) -> Background:
        """What lies far behind, at no larger a size than its blur needs."""
        camera, rising = self.camera, float(self.camera.R[2, 2])
        if self.rng.random() < SKY_SHARES.get(self.place, (0, 0))[rising < 0.05]:
            return Background(-1, paint_sky(self.rng), _LAND)
        if catalogue.photos is None and self.rng.random() < WOODS_SHARE:
            return Background.of(-1, paint_woods(self.rng))
        blur = camera.width / 640 * log_uniform(self.rng, 1 if catalogue.photos is not None else 3, 16)
        size = max(round(camera.width / np.clip(blur / 1.5, 1, 4)), 32)
        level = from_afar(camera, np.array([0, 0, 1.2]), 1)  # a backdrop needs a camera near its ground
        drawn = catalogue.draw(resized(level, size), rng, light.direction)
        return drawn._replace(image=soft(drawn.image, blur * size / camera.width))

"""The renderers against Cycles and against physics, with one animal and with two."""

import dataclasses
import os

import numpy as np
import pytest
from joblib.externals.loky import ProcessPoolExecutor

import grevy
from generator.labels import label_animal
from generator.render.coat import Coat
from generator.render.raster import Raster
from generator.worker import start_worker
from grevy.colour import to_linear
from grevy.dataset.shard import Shard, ShardWriter
from grevy.frame import Frame
from grevy.geometry.camera import Camera, direction, project
from grevy.scene import Animal, Light, Scene

GREY = 140


def in_blender(function, *args):
    """Blender has one scene a process, and a process that has used it must be ended with care."""
    with ProcessPoolExecutor(1, initializer=start_worker, initargs=(os.getpid(),)) as pool:
        return pool.submit(function, *args).result(timeout=600)


def paint(renderer, frame, scene, coats):
    image = np.full((scene.camera.height, scene.camera.width, 3), GREY, np.uint8)
    renderer.draw(image, frame, scene, coats)
    return image


def psnr(image, reference, mask):
    return 10 * np.log10(255**2 / np.mean((image[mask].astype(float) - reference[mask]) ** 2))


def plain_view(light, places=((0, 0, 0),), colours=((200, 200, 200),), size=200, focal=900):
    """Templates at `places` in plain `colours`, seen from their left and from above."""
    model = grevy.built_in_model()
    camera = Camera.looking_at(model.template.mean(axis=0), 1.3, 0.35, 16, focal, size)
    animal = Animal(0, np.zeros(20), np.zeros((35, 3)), np.zeros(3), 0, np.array([1, 0, 1.0]), "key", "stand")
    frame = Frame(model, camera, [camera.from_world(model.template + p).astype(np.float32) for p in places])
    coats = [Coat.of(model, np.full((256, 256, 3), colour, np.uint8)) for colour in colours]
    return frame, Scene(camera, light, (animal,) * len(places), 0), coats


def daylight(azimuth=1.0, sun=1.0, sky=0.4):
    return Light(direction(azimuth, 0.8), np.full(3, sun), np.full(3, sky), np.array([0.3, 0.25, 0.1]))


def pair():
    return plain_view(daylight(), [(0, 0, 0), (0.7, 0.9, 0)], [(220, 60, 60), (60, 60, 220)])


def against_cycles(root, i):
    from blender_scenes.studio import Studio
    from generator.render.cycles import Cycles
    from generator.render.hybrid import Hybrid

    if root:
        dataset = grevy.open_dataset(root)
        scene, frame = dataset.scene(i), dataset.frame(i)
        animal = scene.animals[0]
        view = frame, scene, [Coat.of(frame.model, dataset.subject(animal.subject, False).textures[animal.texture_id])]
    else:
        view = frame, scene, _ = pair()
    makers = {"cycles": lambda: Cycles(frame.model, 96, gpu=False), "hybrid": lambda: Hybrid(frame.model)}
    images = {name: paint(make(), *view) for name, make in (makers | {"raster": Raster}).items()}
    worlds = [frame.world[frame.vertex_range(a)] for a in range(frame.count)]
    alpha = np.zeros(images["cycles"].shape[:2])
    traced = Studio(frame.model, 8, False).trace(scene, frame.window, worlds, [coat.rgba for coat in view[2]])
    alpha[frame.window.slices] = traced[..., 3]
    return images, alpha > 0.5


def test_a_sample_agrees_with_cycles(small):
    """The reference has 96 paths a pixel here, and its own noise caps the score."""
    images, alpha = in_blender(against_cycles, small.root, 1)
    animal = small[1]["silhouette"]
    assert (alpha & animal).sum() / (alpha | animal).sum() >= 0.99
    assert psnr(images["hybrid"], images["cycles"], animal) > 30.5
    assert psnr(images["raster"], images["cycles"], animal) > 28
    shadow = ~animal & (images["cycles"][..., 1] < GREY - 10)
    assert shadow.sum() > 300 and psnr(images["hybrid"], images["cycles"], shadow) > 28


def test_two_animals_agree_with_cycles():
    images, _ = in_blender(against_cycles, None, 0)
    frame = pair()[0]
    for animal in range(2):
        assert psnr(images["hybrid"], images["cycles"], frame.silhouette(animal)) > 29


def test_each_of_two_animals_has_its_own_labels(tmp_path):
    frame, scene, coats = pair()
    image, labels = paint(Raster(), frame, scene, coats), [label_animal(frame, a) for a in range(2)]
    behind, before = labels
    alone = label_animal(plain_view(daylight())[0], 0)
    np.testing.assert_array_equal(behind["whole_silhouette"], alone["silhouette"])
    np.testing.assert_array_equal(behind["silhouette"], alone["silhouette"] & ~before["silhouette"])
    np.testing.assert_array_equal(before["silhouette"], before["whole_silhouette"])
    assert behind["keypoints"][:, 2].sum() < alone["keypoints"][:, 2].sum()
    assert 0 < behind["uv_visible"].sum() < 0.9 * alone["uv_visible"].sum()
    red = image[..., 0] > image[..., 2]
    assert red[behind["silhouette"]].mean() > 0.98 and red[before["silhouette"]].mean() < 0.02

    writer = ShardWriter(frame.model, 200)
    writer.add(0, scene, b"first", labels)
    writer.add(1, dataclasses.replace(scene, animals=scene.animals[:1]), b"second", [alone])
    writer.write(tmp_path / "shard.h5")
    shard = Shard(tmp_path / "shard.h5")
    assert [list(shard.animal_rows(row)) for row in range(2)] == [[0, 1], [2]] and len(shard.scene(0).animals) == 2
    np.testing.assert_array_equal(shard.value("silhouette", 1), before["silhouette"])


@pytest.mark.parametrize("size", [200, 300])  # the larger one blends texels
def test_a_white_animal_vanishes_in_a_white_furnace(size):
    light = Light(direction(0, 1), np.zeros(3), np.full(3, to_linear(np.uint8(GREY))), np.ones(3))
    frame, scene, coats = plain_view(light, colours=[(255, 255, 255)], size=size)
    assert np.abs(paint(Raster(), frame, scene, coats)[frame.silhouette(0)].astype(int) - GREY).mean() < 2


@pytest.mark.parametrize("azimuth", [1.3, -1.8])
def test_the_shadow_falls_away_from_the_sun_and_keeps_the_skys_share(azimuth):
    light = daylight(azimuth, sun=1, sky=0.3)
    frame, scene, coats = plain_view(light, size=400, focal=1200)
    image, heart = paint(Raster(), frame, scene, coats), frame.model.joints[3] - [0, 0, 0.2]
    offset = light.direction * heart[2] / light.direction[2]
    spots = np.array([heart - offset, (heart + 2 * offset) * [1, 1, 0]])
    x, y = project(scene.camera.from_world(spots), scene.camera.K).round().astype(int).T
    shaded, lit = to_linear(image[y, x, 1]) / to_linear(np.uint8(GREY))
    if not frame.silhouette(0)[y[0], x[0]]:
        assert shaded == pytest.approx(0.3 / light.on_open_ground[1], abs=0.04)
    assert frame.silhouette(0)[y[1], x[1]] or lit > 0.97
    assert not frame.silhouette(0)[y, x].all()

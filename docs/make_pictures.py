"""Redraws the README's pictures and the gallery from the built-in model and backdrops: `make gallery`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import generator
import grevy
from generator.posing import typical_stances
from generator.render.coat import Coat
from generator.render.raster import Raster
from generator.subjects import make_subject
from grevy.frame import Frame
from grevy.geometry.camera import Camera, direction
from grevy.geometry.crop import Crop, square_round
from grevy.model.poses import pose_prior
from grevy.prediction.drawing import draw_animal, draw_overlay
from grevy.scene import Animal, Light, Scene

PICTURES = Path(__file__).parent / "pictures"
LIGHT = Light(direction(1.1, 0.8), np.full(3, 1.0), np.full(3, 0.55), np.full(3, 0.4))
PAPER = 214


def save(name, tiles, columns):
    rows = [np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)]
    cv2.imwrite(str(PICTURES / f"{name}.webp"), np.vstack(rows)[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, 85])


def captioned(image, text, colour=(40, 40, 40)):
    image = np.ascontiguousarray(image)
    return cv2.putText(image, text, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.48, colour, 1, cv2.LINE_AA)


def portrait(model, vertices, texture, size, azimuth=np.pi / 2, span=3.1):
    """The (V, 3) world `vertices` on plain ground, in a picture three quarters as high as it is wide."""
    camera = Camera.looking_at(np.array([0.2, 0, 0.92]), azimuth, 0.12, 20, 20 * size / span, size)
    animal = Animal(0, *np.zeros((3, 1)), 0, np.array([1, 0, 1.0]), "key", "")
    image = np.full((size, size, 3), PAPER, np.uint8)
    frame = Frame(model, camera, [camera.from_world(vertices).astype(np.float32)])
    Raster().draw(image, frame, Scene(camera, LIGHT, (animal,), 0), [Coat.of(model, texture)])
    return image[size // 8 : -size // 8]


def label_tiles(dataset, sample):
    """One sample's keypoints, parts, depth, and the texture that its uv-flow recovers."""
    points = sample["image"].copy()
    x, y, seen = (sample["keypoints"] * (16, 16, 1)).round().astype(int).T.tolist()
    for a, b in dataset.convention.skeleton:
        cv2.line(points, (x[a], y[a]), (x[b], y[b]), (0, 220, 255), 2, cv2.LINE_AA, 4)
    for k in range(len(x)):
        cv2.circle(points, (x[k], y[k]), 96, (255, 220, 0) if seen[k] else (255, 50, 50), -1, cv2.LINE_AA, 4)
    mask, depth = sample["silhouette"], sample["depth"]
    nearness = np.interp(depth, (depth[mask].min(), depth.max()), (255, 40)).astype(np.uint8)
    parts, depth = (
        np.where(mask[..., None], cv2.applyColorMap(values, colours)[..., ::-1], np.uint8(32))
        for values, colours in ((sample["parts"] * np.uint8(97), cv2.COLORMAP_TURBO), (nearness, cv2.COLORMAP_MAGMA))
    )
    recovered = cv2.remap(sample["image"], sample["uv_flow"], None, cv2.INTER_LINEAR)
    recovered[~sample["uv_visible"]] = 32
    return {"keypoints": points, "parts": parts, "depth": depth, "image through uv-flow": recovered}


def samples(scratch):
    def tile(image):
        return cv2.resize(image, (400, 400), interpolation=cv2.INTER_AREA)

    def make(species, count):
        out = scratch / species
        generator.generate(out=out, species=species, subjects=count, per_subject=1, backgrounds="builtin", seed=3)
        return grevy.open_dataset(out, extras=["depth", "parts"])

    zebras = make("zebra", 24)
    widest = max(zebras[:8], key=lambda sample: sample["box"][2])
    labels = [captioned(tile(image), name, (255,) * 3) for name, image in label_tiles(zebras, widest).items()]
    save("samples", [tile(sample["image"]) for sample in zebras[:8]] + labels, 4)
    save("more-samples", [tile(sample["image"]) for sample in zebras[8:] + make("horse", 8)[:]], 6)


def birds(scratch):
    options = {"subjects": 24, "per_subject": 1, "backgrounds": "builtin", "truncation_share": 0, "seed": 3}
    made = generator.generate(out=scratch / "bird", species="bird", **options)
    save("birds", [cv2.resize(one["image"], (320, 320), interpolation=cv2.INTER_AREA) for one in made], 6)


def predictions(scratch):
    """The shipped network on new subjects: the widest of three images, the mesh over it, and another side."""
    predictor, columns = grevy.Predictor(), []
    for species, count, seed in (("zebra", 4, 11), ("horse", 2, 12)):
        out = scratch / f"new-{species}"
        generator.generate(out=out, species=species, subjects=count, per_subject=3, backgrounds="builtin", seed=seed)
        made = grevy.open_dataset(out)
        for first in range(0, len(made), 3):
            sample = max(made[first : first + 3], key=lambda one: one["box"][2])
            found = predictor(sample["image"], sample["box"])
            image = Crop.of(*square_round(found.box, 0.08), 300).cut(found.photo)
            world = found.camera.to_world(found.vertices)
            turned = draw_animal(found.model, world, 0.45 * found.azimuth_deg, size=300, texture=found.texture)
            columns.append([image, draw_overlay(found, size=300), turned])
    save("predictions", [column[row] for row in range(3) for column in columns], len(columns))


def subjects(model):
    tiles = []
    for species, count in (("zebra", 15), ("horse", 10)):
        for number in range(count):
            subject = make_subject(model, species, np.random.default_rng(number))
            vertices = model.shaped(subject.betas, subject.offsets).vertices
            tiles.append(captioned(portrait(model, vertices, subject.textures[1], 400, span=3.5), subject.kind))
    save("subjects", tiles, 5)


def gaits(model):
    texture = make_subject(model, "zebra", np.random.default_rng(1), coat="plains_zebra").textures[1]
    rest, tiles = model.shaped(np.zeros(len(model.shape_names))), []
    for activity in pose_prior(model).activities:
        stances = typical_stances(model, rest, activity)
        stances = stances[: len(stances) // 2] if activity in ("canter", "gallop") else stances
        for column, k in enumerate(np.arange(8) * len(stances) // 8):
            vertices = model.posed(rest, stances[k].pose, stances[k].translation).vertices
            tiles.append(captioned(portrait(model, vertices, texture, 256), "" if column else activity))
    save("gaits", tiles, 8)


def shapes(model):
    clay, tiles = np.full((256, 256, 3), (170, 150, 130), np.uint8), []
    for name, unit in zip(model.shape_names, np.eye(len(model.shape_names)), strict=True):
        for amount in (-2.5, 2.5):
            picture = portrait(model, model.shaped(amount * unit).vertices, clay, 256, azimuth=1.1)
            tiles.append(captioned(picture, f"{name} {amount:+}"))
    save("shapes", tiles, 8)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        samples(Path(scratch))
        birds(Path(scratch))
        predictions(Path(scratch))
    for draw in (subjects, gaits, shapes):
        draw(grevy.built_in_model())

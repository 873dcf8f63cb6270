"""How well `grevy capture` recovers a generated subject from a few renders, given only their masks and keypoints.

python benchmarks/capture.py [--subjects 6] [--species horse] [--lit]
"""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import tyro
from surfaces import distance_between, nearest_on

sys.path.remove(str(Path(__file__).resolve().parent))  # or this file would stand in for the package `capture`

import generator
from capture.sculpting import Sculptor
from capture.starting import Starter
from generator.labels import TEXEL_SLACK
from grevy import Dataset
from grevy.fitting.evidence import Evidence
from grevy.geometry.camera import project
from grevy.geometry.mesh import interpolate, normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.metrics import aligned
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.projection import View, sampled
from grevy.texturing.thorough import thorough_texture

SIZE = 1024


@dataclass(frozen=True)
class Options:
    """Capture generated subjects, and compare them with the truth."""

    subjects: int = 6
    views: int = 5
    species: str = "zebra"
    lit: bool = False
    """Render with sun and sky. The true texture has no light in it."""
    seed: int = 0
    keep: Path | None = None
    """A folder to keep the renders in."""


def surface_error(model: AnimalModel, found: np.ndarray, true: np.ndarray) -> float:
    """The mean distance from each mesh's faces to the other, by area, as a share of the length from nose to rump."""
    body = model.faces[model.face_parts != model.part_names.index("tail")]
    return distance_between((found, model.faces), (true, model.faces)) / float(np.ptp(true[body, 0]))


def seen_texels(model: AnimalModel, views: list[View]) -> np.ndarray:
    """The texels that any of the true `views` shows, at however flat an angle."""
    texels, seen = atlas(model, SIZE), False
    for photo, vertices, K, *_ in views:
        fine = np.column_stack([project(vertices, K) * 3 + 1, 1 / vertices[:, 2]])
        nearness = rasterise(fine, model.faces, (3 * len(photo), 3 * len(photo))).nearness
        points = texels.sample(vertices)
        columns, rows = np.rint(project(points, K) * 3 + 1).astype(int).T
        facing = (texels.sample(vertex_normals(vertices, model.faces)) * normalised(points)).sum(axis=1) < 0
        seen = seen | facing & (nearness[rows, columns] * (points[:, 2] * (1 - TEXEL_SLACK / K[0, 0])) < 1)
    return np.flatnonzero(seen)


def psnr(found: np.ndarray, true: np.ndarray) -> float:
    """Over the three sRGB channels."""
    return float(10 * np.log10(255**2 / np.square(found.astype(float) - true).mean()))


def first_views(dataset: Dataset, subject: int, count: int) -> list[dict]:
    """Its first samples that wear the coat as it is, and not the white-balanced one."""
    each = dataset.manifest.per_subject
    plain = [i for i in range(subject * each, (subject + 1) * each) if not dataset.scene(i).animals[0].texture_id]
    return [dataset[i] for i in plain[:count]]


def measure(dataset: Dataset, number: int, count: int, fitter: Starter, sculptor: Sculptor) -> dict[str, float]:
    """Capture one subject, and score it."""
    model, subject, samples = fitter.model, dataset.subject(number), first_views(dataset, number, count)
    photos, masks = [sample["image"] for sample in samples], [sample["silhouette"] > 0 for sample in samples]
    keep_light = dataset.manifest.settings["unlit"]
    started = time.process_time()
    labels = [np.column_stack([s["keypoints"][:, :2], np.ones(len(s["keypoints"]))]) for s in samples]
    evidences = [Evidence(points, mask=mask) for points, mask in zip(labels, masks, strict=True)]
    fits = sculptor.sculpt(evidences, photos, list(fitter.fit(evidences)))
    views = [View(photo, fit.vertices, fit.K, mask) for photo, fit, mask in zip(photos, fits, masks, strict=True)]
    texture = thorough_texture(model, views, SIZE, keep_light)[0]
    seconds = time.process_time() - started

    rest, texels = model.shaped(subject.betas, subject.offsets), atlas(model, SIZE)
    found = aligned(model.shaped(fits[0].betas, fits[0].offsets).vertices, rest.vertices).astype(np.float32)
    true_views = [
        View(s["image"], model.posed(rest, s["pose"], s["translation"]).vertices, s["K"], mask)
        for s, mask in zip(samples, masks, strict=True)
    ]
    seen = seen_texels(model, true_views)[::7]
    true = dataset.subject(number, small=False).textures[0][texels.mask][seen]
    _, face, weights = nearest_on(found, model.faces, texels.sample(rest.vertices)[seen])
    places = interpolate(model.uv * SIZE - 0.5, model.uv_faces[face], weights.astype(np.float32))
    return {
        "surface %": 100 * surface_error(model, found, rest.vertices),
        "same texel dB": psnr(texture[texels.mask][seen], true),
        "nearest point dB": psnr(sampled(texture, places), true),
        "true mesh dB": psnr(thorough_texture(model, true_views, SIZE, keep_light)[0][texels.mask][seen], true),
        "seconds": seconds,
    }


def main(options: Options, folder: Path) -> None:
    """Print a line for each subject, and their mean."""
    same = dict.fromkeys(("shape_noise", "brightness_noise", "hue_noise", "saturation_noise"), 0)
    dataset = generator.generate(
        out=folder,
        subjects=options.subjects,
        per_subject=2 * options.views + 10,
        species=options.species,
        seed=options.seed,
        unlit=not options.lit,
        preset="paper",
        renderer="raster",
        backgrounds="builtin",
        quiet=True,
        **same,
    )
    fitter, sculptor = Starter(dataset.model, options.species), Sculptor(dataset.model, options.species)
    rows = []
    for number in range(options.subjects):
        rows.append(measure(dataset, number, options.views, fitter, sculptor))
        print(f"{dataset.subject(number).kind:14}", *(f"{name} {value:.2f} " for name, value in rows[-1].items()))
    print(f"{'mean':14}", *(f"{name} {np.mean([row[name] for row in rows]):.2f} " for name in rows[0]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    chosen = tyro.cli(Options)
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen, chosen.keep or Path(scratch, "renders"))

"""How well `grevy capture-species` does.

python benchmarks/species.py release DIR AVES --model template.npz   # a run on the AVES release, against that release
python benchmarks/species.py toucans [--model FILE] [--truth FILE]   # rendered birds of known shape
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import tyro
from pycocotools import mask as rle
from scipy.spatial import KDTree
from surfaces import Mesh, distance_between, distance_to, read_ply
from toucans import labelled, toucan

sys.path.remove(str(Path(__file__).resolve().parent))  # or capture.py would stand in for the package `capture`

from capture.species.commands import Settings
from capture.species.directions import directions_of
from capture.species.folder import species_files
from capture.species.record import STAGES
from capture.species.stages import stages
from grevy.fitting.fitter import Fitter
from grevy.geometry.mesh import face_areas
from grevy.metrics import aligned
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import keypoint_weights
from grevy.model.roles import shape_roles
from grevy.model.storage import chosen_model
from importing.releases.aves import TURN

INSTANCES, SAMPLES = 6, 4000
COLUMNS = ("PCK@0.05", "PCK@0.1", "IoU", "template %", "whole mean %", "as released %", "turned over %")


def release(folder: Path, aves: Path, /, model: Path | None = None) -> None:
    """Score a run's fits by the release's own rules, and compare its species' means with the released meshes.

    Args:
        folder: The run's.
        aves: The release's folder.
        model: The model that the run started from. Without it, the built-in bird.
    """
    start, scores = chosen_model(model, None, "bird"), defaultdict(list)
    fits = {one["id"]: one for one in json.loads((folder / "predictions.json").read_bytes())["annotations"]}
    for file in sorted((aves / "data/CUB/keypoints").glob("*.npy")):
        masks = np.load(aves / "data/CUB/segmentations" / file.name)
        for number, (points, mask) in enumerate(zip(np.load(file), masks, strict=True), 1):
            fit = fits[f"{file.stem}/{number}"]
            errors = np.linalg.norm(np.reshape(fit["keypoints"], (-1, 3))[:, :2] - points[:, :2], axis=1)
            errors, found = (
                errors[points[:, 2] > 0] / np.ptp(np.argwhere(mask), axis=0).max(),
                rle.decode(fit["segmentation"]) > 0,
            )
            scores[file.stem].append(
                [np.mean(errors < 0.05), np.mean(errors < 0.1), (found & mask).sum() / (found | mask).sum()]
            )
    rows = {}
    for name, path in species_files(folder, scores).items():
        vertices, faces = read_ply(aves / "bird_meshes" / f"{name}.ply")
        theirs, mean = (vertices @ TURN.T, faces), np.load(path)["mean"]
        changes = (0, mean, as_released(start, mean))
        distances = [100 * aligned_distance((start.template + change, start.faces), theirs) for change in changes]
        before, after = face_areas(start.template, start.faces), face_areas(start.template + mean, start.faces)
        turned = np.average((before * after).sum(axis=1) < 0, weights=np.linalg.norm(after, axis=1))
        rows[name] = [*np.mean(scores[name], axis=0) * [100, 100, 1], *distances, 100 * turned]
    table = np.array(list(rows.values()))
    print(f"{'':30}", *(f"{title:>13}" for title in COLUMNS))
    for name, row in (rows | {"mean": table.mean(axis=0)}).items():
        print(f"{name:30}", *(f"{value:13.3f}" for value in row))
    whole, alike = (table[:, 4:6] < table[:, [3]]).sum(axis=0)
    print(f"Closer than the template, of {len(table)}: {whole} whole means, and {alike} as released.")


def as_released(model: AnimalModel, mean: np.ndarray) -> np.ndarray:
    """The (V, 3) `mean` without bone lengths and the tail's spread. AVES counts those as pose, so its meshes have the
    template's."""
    betas = np.linalg.lstsq(model.shape_dirs.reshape(len(model.shape_dirs), -1).T, mean.ravel(), rcond=None)[0]
    posing = shape_roles(model).bones + [k for k, name in enumerate(model.shape_names) if name == "tail_spread"]
    return mean - np.tensordot(betas[posing], model.shape_dirs[posing], 1)


def aligned_distance(mesh: Mesh, target: Mesh) -> float:
    """`distance_between` them, over the `target`'s length, once `mesh` is turned, scaled and moved onto it by iterated
    closest points, matched both ways."""
    ours, theirs = sampled(mesh), sampled(target)
    points, tree = np.vstack([ours, mesh[0]]), KDTree(theirs)
    points = (points - ours.mean(axis=0)) * theirs.std(axis=0).max() / ours.std(axis=0).max() + theirs.mean(axis=0)
    for _ in range(30):
        ours = points[:SAMPLES]
        there, back = tree.query(ours)[1], KDTree(ours).query(theirs)[1]
        points = moved_like(points, np.vstack([ours, ours[back]]), np.vstack([theirs[there], theirs]))
    return distance_between((points[SAMPLES:], mesh[1]), target) / np.ptp(target[0][:, 0])


def sampled(mesh: Mesh) -> np.ndarray:
    """(n, 3) points, spread evenly over it."""
    rng, areas = np.random.default_rng(0), np.linalg.norm(face_areas(*mesh), axis=1).astype(float)
    corners = mesh[0][mesh[1][rng.choice(len(areas), SAMPLES, p=areas / areas.sum())]]
    return np.einsum("nc,nca->na", rng.dirichlet(np.ones(3), SAMPLES), corners)


def moved_like(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`points`, under the similarity that takes `source` nearest to `target`."""
    similarity = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), aligned(source, target), rcond=None)[
        0
    ]
    return points @ similarity[:3] + similarity[3]


def toucans(model: Path | None = None, truth: Path | None = None, sets: int = 5, seed: int = 0) -> None:
    """Table 2 of the supplement of "Birds of a Feather": six instances, and sets of one random view of each.

    Args:
        model: The one to capture with. Without it, the built-in bird.
        truth: The one whose mesh is bent into toucans, likewise.
    """
    fitted, bent = (chosen_model(file, None, "bird") for file in (model, truth))
    rng, fitter, directions = np.random.default_rng(seed), Fitter(fitted), directions_of(fitted)
    birds, errors = [toucan(bent, rng) for _ in range(INSTANCES)], defaultdict(list)
    span, offsets = (
        bent.shape_dirs.reshape(len(bent.shape_dirs), -1).T,
        np.array([one.offsets.ravel() for one in birds]).T,
    )
    beyond = np.linalg.norm(offsets - span @ np.linalg.lstsq(span, offsets, rcond=None)[0]) / np.linalg.norm(offsets)
    print(f"Of the toucans' offsets, {beyond:.0%} lie outside the shape space of the mesh that they are made of.")
    for _ in range(sets):
        evidences, seen = zip(*(labelled(bent, bird, rng) for bird in birds), strict=True)
        for name, stage in zip(STAGES, stages(fitter, directions, evidences, Settings()), strict=True):
            for fit, true, bird in zip(stage.fits, seen, birds, strict=True):
                ours, theirs = keypoint_weights(fitted, "aves") @ fit.vertices, keypoint_weights(bent, "aves") @ true
                surface = distance_to((true, bent.faces), (moved_like(fit.vertices, ours, theirs), fitted.faces))
                points = np.linalg.norm(aligned(ours, theirs) - theirs, axis=1).mean()
                errors[name].append([100 * points / bird.length, 100 * surface / bird.length])
    print(f"{'':14}3D keypoints %  scan-to-mesh %")
    for name, rows in errors.items():
        print(f"{name:14}", *(f"{value:13.2f} " for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    tyro.extras.subcommand_cli_from_dict({"release": release, "toucans": toucans})

"""Table 1 of the supplement to "Birds of a Feather", and, on made-up data, lambda's bias and a large tree's cost.

This needs the morphometrics extra, and the train extra for --photos.
"""

import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tyro
from pycocotools.coco import COCO
from surfaces import read_ply

sys.path.remove(str(Path(__file__).resolve().parent))  # or capture.py would stand in for the package `capture`

from capture.morphometrics import analyse
from capture.morphometrics.embedding import principal
from capture.morphometrics.newick import read_tree
from capture.morphometrics.pagel import signal
from capture.morphometrics.report import LEVEL, digest
from grevy.images import read_image
from grevy.spreadsheets import write_table

BACKBONE, SIDE = "resnet50.a1_in1k", 224
EPITHETS = "minor alba rufa major nigra cristata pusilla gracilis montana robusta aurea viridis longipes cana picta"


@dataclass(frozen=True)
class Benchmark:
    """Each part runs if its options are given."""

    tree: Path | None = None
    """For Table 1. Alone, it is tried with traits of a known lambda."""
    names: Path | None = None
    shapes: Path | None = None
    """A folder from capture-species."""
    photos: Path | None = None
    """A COCO file whose categories are the species."""
    meshes: Path | None = None
    """AVES's folder of species' mean meshes, to compare without an embedding."""
    replicates: int = 100
    """0 leaves out Table 1 itself."""
    tips: int = 0
    """Time a made-up tree of so many."""
    picture: Path | None = None
    """Write the docs' plot of made-up species to this file."""


def write_features(photos, path):
    """The pooled features of each bird's box. Some photos are black outside it, so nothing else is shown."""
    import torch

    from grevy.networks.backbone import PRETRAINED, load_backbone

    backbone, rows = load_backbone(BACKBONE, PRETRAINED, (-1,)).eval(), []
    coco = COCO(photos)
    for bird in coco.anns.values():
        photo = read_image(photos.parent / coco.imgs[bird["image_id"]]["file_name"])
        left, top, width, height = np.round(bird["bbox"]).astype(int).clip(0)
        crop = cv2.resize(photo[top : top + height, left : left + width], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        with torch.no_grad():
            features = backbone(torch.from_numpy(crop).permute(2, 0, 1)[None] / 255)[0].mean((0, 2, 3))
        rows.append([coco.cats[bird["category_id"]]["name"], *features.tolist()])
    write_table(path, ["species", *(f"feature_{k}" for k in range(1, len(rows[0])))], rows)
    return path


def table_1(chosen, tables):
    print("| dims | neighbours | traits | species | ML: lambda | mean p | REML: lambda | mean p | CPU s |")
    for dims, neighbours, name in product((2, 7), (16, 75), tables):
        start = time.process_time()
        options = {"names": chosen.names, "dims": dims, "neighbours": neighbours, "replicates": chosen.replicates}
        found = analyse(tables[name], chosen.tree, **options)
        both = map(digest, (found.shared, [signal(found.tree, means, reml=True) for means in found.means]))
        cells = (f"{one['lambda']:.2f} ± {one['lambda_sd']:.2f} | {one['p']:.2g}" for one in both)
        row = dims, neighbours, name, len(found.tree.names), *cells, round(time.process_time() - start)
        print("|", " | ".join(map(str, row)), "|", flush=True)


def write_meshes(meshes, path):
    """Each species' vertices, centred and of unit size. They come turned alike."""
    names, shapes = [], []
    for file in sorted(set(meshes.glob("*.ply")) - {meshes / "template.ply"}):
        vertices = read_ply(file)[0]
        centred = vertices - vertices.mean(axis=0, dtype=float)
        names.append(file.stem)
        shapes.append(centred.ravel() / np.linalg.norm(centred))
    rows = [[name, *row] for name, row in zip(names, principal(np.array(shapes))[:, :-1].tolist(), strict=True)]
    write_table(path, ["species", *(f"shape_{k}" for k in range(1, len(rows[0])))], rows)
    return path


def unembedded(chosen, tables):
    """The leading principal components of the species' means."""
    print("| components | traits | ML: lambda | p | REML: lambda | p |")
    for name, table in tables.items():
        found = analyse(table, chosen.tree, names=chosen.names, dims=0)
        for count in (2, 7):
            both = (signal(found.tree, principal(found.means[0])[:, :count], reml) for reml in (False, True))
            print(f"| {count} | {name} |", *(f"{one.lambda_:.2f} | {one.p:.2g} |" for one in both), flush=True)


def known_answers(tree, draws=1000):
    """What is found in traits that were drawn with a known lambda."""
    rng, paths = np.random.default_rng(0), np.eye(len(tree.parents))
    for node in range(1, len(paths)):
        paths[node] += paths[tree.parents[node]]
    shared = paths[tree.tips] * tree.lengths @ paths[tree.tips].T
    print(f"| true lambda | traits | ML: mean lambda | p < {LEVEL} | REML: mean lambda | p < {LEVEL} |")
    for truth, traits in product((0, 0.5, 1), (1, 2, 7)):
        root = np.linalg.cholesky(truth * shared + (1 - truth) * np.diag(shared.diagonal()))
        drawn = root @ rng.normal(size=(draws, len(root), traits))
        both = (digest([signal(tree, values, reml) for values in drawn]) for reml in (False, True))
        print(f"| {truth} | {traits} |", *(f"{one['lambda']:.2f} | {one['significant']:.1%} |" for one in both))


def made_up(folder, names, each, traits, seed=0):
    """Write a random dated tree, and `each` individuals of species that evolved on it by Brownian motion."""
    rng, age = np.random.default_rng(seed), 0.0
    clades = [(name, 0.0, np.zeros((1, traits)), [name]) for name in names]
    while len(clades) > 1:
        age += rng.exponential(40 / len(clades))
        first = rng.integers(len(clades) - 1)
        pair = clades[first : first + 2]
        text = ",".join(f"{text}:{age - at!r}" for text, at, _, _ in pair)
        values = np.vstack([values + rng.normal(0, (age - at) ** 0.5, traits) for _, at, values, _ in pair])
        clades[first : first + 2] = [(f"({text})", age, values, pair[0][3] + pair[1][3])]
    ((text, _, values, names),) = clades
    values = np.repeat(values, each, axis=0) + rng.normal(0, 1.2 * (each > 1), (len(names) * each, traits))
    (folder / "tree.nwk").write_text(text + ";")
    rows = ([name, *row] for name, row in zip(np.repeat(names, each).tolist(), values.tolist(), strict=True))
    write_table(folder / "traits.csv", ["species", *(f"shape_{k + 1}" for k in range(traits))], rows)
    return folder / "traits.csv", folder / "tree.nwk"


def main(chosen, folder):
    if chosen.tips:
        files = made_up(folder, [f"Species_{k}" for k in range(chosen.tips)], 1, 7)
        start = time.process_time()
        found = analyse(*files)
        middle = time.process_time()
        found.save(folder / "out")
        print(
            f"{chosen.tips:,} tips, 7 traits: lambda {found.shared[0].lambda_:.4f} in {middle - start:.1f} s, files in "
            f"{time.process_time() - middle:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB"
        )
    if chosen.picture:
        files = made_up(folder, [f"Fictavis_{epithet}" for epithet in EPITHETS.split()], 15, 2, seed=3)
        analyse(*files).figure().savefig(chosen.picture, dpi=130)
    if chosen.tree:
        tables = {"shape": chosen.shapes} if chosen.shapes else {}
        tables |= {"ResNet-50": write_features(chosen.photos, folder / "features.csv")} if chosen.photos else {}
        meshes = {"released meshes": write_meshes(chosen.meshes, folder / "meshes.csv")} if chosen.meshes else {}
        if not tables | meshes:
            return known_answers(read_tree(chosen.tree))
        unembedded(chosen, tables | meshes)
        if chosen.replicates:
            table_1(chosen, tables)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(tyro.cli(Benchmark), Path(scratch))

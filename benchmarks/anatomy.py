"""Where the equid differs from real animals: `python -m benchmarks.anatomy --zebra FILE... --horse FILE...`.

The COCO files hold keypoints or masks. Of the animals with keypoints, those at positions 0, 5, 10, ... of a file are
held out from all that is learned. A residual is how far the labels would move a place of the animal at rest, by least
squares over all fits, with its standard error over the animals. The fits have taken up whatever pose, shape and camera
can explain, so it understates the whole difference. A photo does not show size, so fits keep near the mean size.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tyro
from scipy import sparse

from generator.priors.clips import learn_clips
from generator.priors.examples import OTHER
from generator.priors.fits import Fits
from generator.priors.job import write_draws
from grevy.annotations import read_coco
from grevy.fitting.evidence import Evidence
from grevy.fitting.fitter import Fitter
from grevy.fitting.result import Fit
from grevy.geometry.mesh import normalised, vertex_normals
from grevy.model.animal import AnimalModel
from grevy.model.poses import pose_prior, skeleton_of
from grevy.model.storage import chosen_model
from pose_priors import PosePrior
from pose_priors.clip_files import save_clips
from pose_priors.equid.prior import FITTED, authored_prior, equid_prior

FEWEST_POINTS, FEWEST_ANIMALS = 10, 10
CUBE = 0.12
"""The outline's residuals are pooled in cubes of this side, in metres."""
WHOLE, MOST_ERROR, LEAST_IOU = 18, 0.03, 0.9
"""A pose is learned from a fit to this many keypoints or more, and with so small a mean error or so large an IoU."""

Case = tuple[Evidence, Fit]


def evidence_in(path: Path, model: AnimalModel, held_out: bool) -> Iterator[Evidence]:
    """The animals on one side of the split. Masks alone are on both."""
    positions = {one["id"]: k for k, one in enumerate(json.loads(path.read_bytes())["annotations"])}
    for animal in read_coco(path, model, photos=False).animals:
        evidence = Evidence.of(animal)
        count = len(evidence.labelled)
        if (positions[animal.id] % 5 == 0) == held_out and count >= FEWEST_POINTS if count else animal.has_mask:
            yield evidence


def pooled(slopes: np.ndarray, errors: np.ndarray, animals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (D,) move that best cancels (R,) `errors` with (R, D) `slopes`, and its standard errors over `animals`."""
    inverse = np.linalg.pinv(slopes.T @ slopes, 1e-3)
    move = -inverse @ slopes.T @ errors
    scores = np.zeros((animals.max() + 1, slopes.shape[1]))
    np.add.at(scores, animals, slopes * (errors + slopes @ move)[:, None])
    return move, np.linalg.norm(scores @ inverse, axis=0)


def print_residuals(fitter: Fitter, cases: list[Case]) -> None:
    """Each landmark's move in the body's frame, and the outline's along its normals. Sides are pooled.

    Only what exceeds three standard errors is listed.
    """
    model, pulls = fitter.model, [fitter.pulls(*case) for case in cases]
    slopes = sparse.vstack([one.slopes for one in pulls], format="csr")
    errors, outline = np.concatenate([one.errors for one in pulls]), np.concatenate([one.outline for one in pulls])
    animals = np.repeat(np.arange(len(pulls)), [len(one.errors) for one in pulls])
    count, rows = len(model.template), {}
    axes = [slopes[:, k::3] for k in range(3)]

    # A landmark's row is its weights times a direction, which tells the landmark and the direction.
    owners = np.abs(sum(abs(axis) for axis in axes) @ normalised(np.abs(model.landmark_weights)).T).argmax(axis=1)
    places = model.landmark_weights @ model.template
    partners = np.linalg.norm(places[:, None] * [1, -1, 1] - places, axis=-1).argmin(axis=1)
    directions = np.column_stack([axis @ np.ones(count) for axis in axes])
    directions[:, 1] *= np.sign(places[owners, 1].round(4))
    for k, name in enumerate(model.landmark_names):
        if places[k, 1] > -1e-4:
            rows[name] = ~outline & np.isin(owners, [k, partners[k]]), directions

    normals = vertex_normals(model.template, model.faces)
    outward = sum(axis @ normals[:, k] for k, axis in enumerate(axes))[:, None]
    left = np.where(model.template[:, 1:2] < 0, model.template[model.mirror], model.template)
    cubes = (left // CUBE + 0.5)[np.asarray(abs(slopes).argmax(axis=1)).ravel() // 3] * CUBE
    for cube in np.unique(cubes[outline], axis=0):
        rows["outline near {:.2f}, {:.2f}, {:.2f}".format(*cube)] = outline & (cubes == cube).all(axis=1), outward

    print("  residuals in cm: forward, outward, up; or out of the outline")
    lengths = []
    for name, (chosen, rates) in rows.items():
        if len(np.unique(animals[chosen])) >= FEWEST_ANIMALS:
            move, error = 100 * np.array(pooled(rates[chosen], errors[chosen], animals[chosen]))
            lengths.append(np.linalg.norm(move))
            if (np.abs(move) > 3 * error + 0.01).any():
                print(f"    {name:32}" + "".join(f"{m:7.2f} ±{e:4.2f}" for m, e in zip(move, error, strict=True)))
    if lengths:
        print(f"  root mean square of all {len(lengths)}: {np.sqrt(np.mean(np.square(lengths))):.2f}")
    else:
        print(f"    none: a place needs {FEWEST_ANIMALS} animals")


def print_fits(model: AnimalModel, species: str, prior: PosePrior, fits: list[Fit]) -> None:
    """How well they fit, their betas beside the kinds', and the joints that are often at a limit."""
    for score in ("keypoint_error", "iou", "strain"):
        if values := [value for fit in fits if (value := getattr(fit, score)) is not None]:
            print(f"  mean {score.replace('_', ' ')}: {np.mean(values):.4f}")
    kinds, betas = model.species[species].kinds, np.array([fit.betas for fit in fits])
    shares, means = [kind.share for kind in kinds], np.array([kind.betas_mean for kind in kinds])
    usual = np.average(means, 0, shares)
    spread = np.sqrt(np.average((means - usual) ** 2 + np.square([kind.betas_std for kind in kinds]), 0, shares))
    print(f"  {'betas':20}{'fits':>13}{'kinds':>13}")
    for name, *row in zip(model.shape_names, betas.mean(axis=0), betas.std(axis=0), usual, spread, strict=True):
        print("    {:18}{:7.2f} ±{:4.2f}{:7.2f} ±{:4.2f}".format(name, *row))
    postures = np.array([fit.posture for fit in fits])
    for side, limit in (("lower", prior.lower), ("upper", prior.upper)):
        often = (np.abs(postures - limit) < 1e-4).mean(axis=0)
        for joint, axis in np.argwhere(often > 0.05):
            print(f"  {model.joint_names[joint]} is at its {side} {'xyz'[axis]} limit in {often[joint, axis]:.0%}")


def learn_poses(model: AnimalModel, authored: PosePrior, cases: list[Case], file: Path) -> None:
    """Write fitted clips for the built-in prior. A clip of one fit may be a mistake in its labels, and is left out."""
    good = [
        fit
        for evidence, fit in cases
        if ((fit.iou or 0) >= LEAST_IOU or (len(evidence.labelled) >= WHOLE and fit.keypoint_error <= MOST_ERROR))
    ]
    if not good:
        raise SystemExit(f"No fit is good enough to learn from, so {file} was not written.")
    fits = Fits(np.array([fit.pose for fit in good]), np.array([fit.support for fit in good]))
    activities, unsound = learn_clips(model, authored, fits)
    kept = {
        label: one._replace(clips=[clip for clip in one.clips if clip.duration > 1])
        for label, one in activities.items()
        if label != OTHER
    }
    if not any(one.clips for one in kept.values()):
        raise SystemExit(f"{len(good)} good fits are too few to make a clip of two, so {file} was not written.")
    save_clips(file, kept, model.joint_names)
    counts = {label: [clip.duration for clip in one.clips] for label, one in kept.items()}
    print(f"{file}: of {len(good)} good fits, {unsound} are unsound, and these numbers make clips: {counts}")


def main(
    zebra: tuple[Path, ...] = (),
    horse: tuple[Path, ...] = (),
    held_out: bool = False,
    model: Path | None = None,
    authored: bool = False,
    learn: Path | None = None,
    clips: Path = FITTED,
) -> None:
    """Fit the animals of each COCO file, and print what is systematic.

    Args:
        zebra: Files of zebras.
        horse: Files of horses.
        held_out: Take the held-out animals in place of the others.
        model: A model file to judge in place of the built-in one.
        authored: Fit with the authored gaits and postures alone.
        learn: Fit so, remake the built-in prior's fitted clips, and draw from the new prior into this PNG.
        clips: The .npz file that those go to.
    """
    if learn and held_out:
        raise SystemExit("Nothing is learned from the held-out animals.")
    equid, everything = chosen_model(model, "zebra"), []
    prior = authored_prior(skeleton_of(equid)) if authored or learn else pose_prior(equid)
    for species, paths in (("zebra", zebra), ("horse", horse)):
        fitter = Fitter(equid, species, prior)
        for path in paths:
            cases = [(evidence, fitter(evidence)) for evidence in evidence_in(path, equid, held_out)]
            good = [(evidence, fit) for evidence, fit in cases if not fit.failure]
            print(f"{path}: {len(cases)} animals, of which {len(cases) - len(good)} failed and are left out")
            if good:
                print_fits(equid, species, prior, [fit for _, fit in good])
                print_residuals(fitter, good)
            everything += good
    if learn:
        learn_poses(equid, prior, everything, clips)
        write_draws(learn, equid, equid_prior(skeleton_of(equid), clips))


if __name__ == "__main__":
    tyro.cli(main)

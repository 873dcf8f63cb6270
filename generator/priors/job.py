"""What `grevy learn-prior` does."""

import os
from pathlib import Path

import numpy as np

from generator.posing import sample_pose
from generator.priors.clips import MOST_FITS, learn_clips
from generator.priors.commands import LearnPrior
from generator.priors.fits import fitted_species, read_fits
from grevy.console import say
from grevy.dataset.format import MODEL
from grevy.errors import GrevyError
from grevy.files import publish, user_path
from grevy.model.animal import AnimalModel, Posed
from grevy.model.poses import pose_prior, skeleton_of
from grevy.model.prior_file import encode_prior
from grevy.model.storage import chosen_model
from grevy.prediction.drawing import draw_animal
from grevy.sheet import TILE, caption, write_sheet
from pose_priors import PosePrior
from pose_priors.learning import Joints, learn_prior, mix_priors, on_both_sides

DRAWS, COLUMNS = 24, 6


def run(command: LearnPrior) -> None:
    """Write the prior and its sheet."""
    out = user_path(command.out)
    if not 0 < command.share <= 1:
        raise GrevyError(f"--share cannot be {command.share}. Give more than 0 and at most 1.")
    if out.is_dir():
        raise GrevyError(f"{out} is a folder. Give --out the name of a new file, such as {out / 'prior.npz'}.")
    sheet = out.parent / f"{out.stem}.draws.png"
    for path in (out, sheet):
        if os.path.lexists(path):
            raise GrevyError(f"{path} is there already. Delete it, or choose another --out.")
    paths = [user_path(path) for path in command.fits]
    file = command.model or next((path for path in paths if (path / MODEL).is_file()), None)
    model = chosen_model(file, command.species or (None if file else fitted_species(paths)))
    fits, base = read_fits(paths, model), pose_prior(model)
    sampled = f" A random {MOST_FITS:,} of them stand for all." * (len(fits.poses) > MOST_FITS)
    gone = f" Of deleted subjects and skipped: {fits.deleted:,}." * bool(fits.deleted)
    say(f"Good fits: {len(fits.poses):,}. Flagged as failed and skipped: {fits.flagged:,}.{gone}{sampled}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GrevyError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error

    activities, unsound = learn_clips(model, base, fits)
    if not activities:
        raise GrevyError(
            "None of these fits can stand on the ground without passing through itself. Look at their overlays, and "
            "check that left and right are the animal's own in the labels."
        )
    if unsound:
        say(f"Left out {unsound:,} that cannot stand on the ground, or that pass through themselves.")
    say("Learned: " + ", ".join(f"{label} {one.share:,.0f}" for label, one in activities.items()) + ".")
    both = on_both_sides(activities, skeleton_of(model), model.joint_mirror)
    learned = learn_prior(both, Joints.of(base), fitted=True)
    publish(out, encode_prior(mix_priors(base, learned, command.share), model))
    write_draws(sheet, model, learned)
    say(f"Wrote {out}, in which the fits have a share of {command.share:.0%}. Have a look at their part in {sheet}.")


def write_draws(path: Path, model: AnimalModel, prior: PosePrior) -> None:
    """A sheet of poses as the generator draws them, from the side and from half ahead in turn."""
    rng, rest, tiles = np.random.default_rng(0), Posed(model.template, model.joints), []
    for k in range(DRAWS):
        stance = sample_pose(model, rest, rng, "prior", prior=prior)
        vertices = model.posed(rest, stance.pose, stance.translation).vertices
        tiles.append(draw_animal(model, vertices, (90, 40)[k // COLUMNS % 2], 8, TILE, extent=1.2 * model.length))
        caption(tiles[-1], [stance.activity])
    write_sheet(path, tiles, COLUMNS)

"""What the tests of evaluation share, above all a predictor that knows the answers."""

import json
import zlib
from dataclasses import replace

import numpy as np

from grevy.export.commands import export
from grevy.prediction.predictor import Predictor
from grevy.prediction.result import Prediction
from grevy.scoring.samples import key_of
from train.evaluation.commands import evaluate


def know(patch, dataset, spoil=lambda found, key: found, positions=None):
    """Make every `Predictor` recognise the dataset's images and their mirror images, and answer with the truth, after
    `spoil`. Gives a list that fills with each sample's key, whether it was mirrored, and the box that came with it."""
    model, asked = dataset.model, []
    places = {zlib.crc32(dataset.sample(i, keys="image")["image"]): i for i in positions or range(len(dataset))}

    def answer(job):
        mirrored = zlib.crc32(np.ascontiguousarray(job.photo)) not in places
        photo = np.ascontiguousarray(job.photo[:, ::-1] if mirrored else job.photo)
        i = places[zlib.crc32(photo)]
        sample = dataset.sample(i, keys=["K", "pose", "translation", "betas", "offsets"])
        deformation = model.shaped(sample["betas"], sample["offsets"]).vertices - model.template
        shape, key = np.pad(sample["betas"], (0, 40 - len(sample["betas"]))), key_of(*dataset.locate(i))
        found = Prediction(
            model, photo, job.box, sample["K"], sample["pose"], sample["translation"], deformation, shape
        )
        found = spoil(found, key)
        asked.append((key, mirrored, job.box))
        return replace(found.mirrored() if mirrored else found, box=job.box)

    patch.setattr(Predictor, "_in_photos", lambda self, output, jobs: map(answer, jobs))
    return asked


def worse_by_index(found, key):
    """Sample 0 of a subject is right, later ones are ever further off, and sample 5 fails."""
    pose = found.pose + 0.04 * key[1] * np.random.default_rng(0).normal(size=found.pose.shape)
    shift = np.float32([np.nan if key[1] == 5 else 0.04 * key[1], 0, 0])
    deformation = np.tensordot(found.shape[: len(found.model.shape_dirs)], found.model.shape_dirs, 1)
    # Half of the shape is in the features, and half is added as a fit would.
    return replace(
        found, pose=pose, translation=found.translation + shift, deformation=deformation, shape=found.shape / 2
    )


def evaluated(out, *args):
    """Run `grevy evaluate`, and give its report."""
    evaluate("grevy evaluate", [*map(str, args), "--out", str(out)])
    return json.loads((out / "evaluation.json").read_text())


def exported(dataset, out):
    """The held-out samples as a COCO file."""
    export("grevy export", [str(dataset.root), "--format", "coco", "--out", str(out), "--workers", "1"])
    return out / "annotations/val.json"

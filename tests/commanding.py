"""What the tests of `grevy predict` share: the command with the oracle for a network, and a stand-in detector."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
from oracles import Oracle
from PIL import Image

from grevy import Predictor
from grevy.detection.boxes import Detection, distinct
from grevy.prediction.commands import parse
from grevy.prediction.drawing import draw_overlay
from grevy.prediction.job import run


class Blobs:
    """Takes each red patch for a zebra and each blue one for a horse. Larger ones score higher."""

    name = "blobs"

    def __call__(self, photo, labels):
        found = []
        for label, channel in (("zebra", 0), ("horse", 2)):
            patches = cv2.connectedComponentsWithStats((photo[..., channel] > 160).view(np.uint8))[2][1:]
            found += [
                Detection(row[:4].astype(float), label, round(1 - 9 / row[4], 4)) for row in patches if row[4] > 30
            ]
        return distinct(one for one in found if one.label in labels)


def field(zebras=(), horses=(), size=(160, 96)):
    """A green picture with a patch in each box."""
    picture = np.full((size[1], size[0], 3), (30, 140, 30), np.uint8)
    for boxes, colour in ((zebras, (255, 90, 30)), (horses, (30, 90, 255))):
        for x, y, width, height in boxes:
            picture[y : y + height, x : x + width] = colour
    return picture


def commanding(truth, folder, monkeypatch):
    """Go to `folder`, and put a.png there. Gives a function that runs the command and returns the predictions."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr("grevy.prediction.files.draw_summary", lambda found, _: draw_overlay(found, size=32))
    monkeypatch.setattr("grevy.prediction.overview.SIDES", (64, 160))
    Image.fromarray(truth.photo).save("a.png", compress_level=1)

    def predict(*args, out="out", network=None):
        predictor = Predictor(network or Oracle(truth), texture_size=64)
        if predictor.classes:
            predictor.detector = Blobs()
        run(parse("predict", [*args, "--out", out]), predictor)
        return json.loads(Path(out, "predictions.json").read_text("ascii"))

    return predict


def rows(path="out/predictions.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))

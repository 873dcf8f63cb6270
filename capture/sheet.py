"""The check sheet of a subject: its photos with their fits, and itself from several sides."""

import unicodedata
from collections.abc import Sequence

import cv2
import numpy as np

from capture.individual import Capture
from grevy.geometry.crop import Crop, square_round
from grevy.prediction.drawing import BEYOND, draw_animal, draw_overlay
from grevy.sheet import caption
from grevy.texturing.filling import padded

TILE, COLUMNS = 400, 4
SIDES = {"left": (90, 8), "right": (-90, 8), "front": (25, 12), "behind": (-155, 20), "above": (70, 65)}
"""Azimuth and elevation in degrees."""
MADE_UP = np.array([235, 60, 170])


def check_sheet(found: Capture) -> bytes:
    """As a JPEG file."""
    model, subject = found.shots[0].fit.model, found.subject
    rest, texture = model.shaped(subject.betas, subject.offsets).vertices, subject.textures[0]
    tiles = []
    for animal, evidence, photo, fit in found.shots:
        overlay = draw_overlay(fit.prediction(photo), evidence.convention, TILE, evidence.keypoints, evidence.mask)
        scores = [f"IoU {fit.iou:.3f}"] if fit.iou is not None else []
        scores += [f"keypoint error {fit.keypoint_error:.1%}"] if fit.keypoint_error is not None else []
        tiles.append((Crop.of(*square_round(fit.box, 0.08), TILE).cut(photo, BEYOND), animal.photo.path.name))
        tiles.append((overlay, ", ".join([f"annotation {animal.id}", *scores])))
    tiles += [(draw_animal(model, rest, *angles, TILE, texture), side) for side, angles in SIDES.items()]
    tiles.append((draw_animal(model, rest, 90, 8, TILE), "shape"))
    share = 0.75 * padded(model, len(texture), 1 - found.trust[:, None])
    marked = np.rint(texture + share * (MADE_UP - texture)).astype(np.uint8)
    for side in ("front", "behind"):
        tiles.append((draw_animal(model, rest, *SIDES[side], TILE, marked), f"made up: {1 - found.trust.mean():.0%}"))
    if len(tiles) % COLUMNS:
        tiles += [(cv2.resize(one, (TILE, TILE), interpolation=cv2.INTER_AREA), "texture") for one in (texture, marked)]
    return as_jpeg(tiles, COLUMNS)


def as_jpeg(tiles: Sequence[tuple[np.ndarray, str]], columns: int) -> bytes:
    """Square RGB pictures of one size, each with its caption, in rows."""
    for tile, text in tiles:
        letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        caption(tile, "".join(letters).split("\n"))  # its font has no accents
    columns = min(columns, len(tiles))
    pictures = [tile for tile, _ in tiles] + [np.full_like(tiles[0][0], BEYOND)] * (-len(tiles) % columns)
    rows = [np.hstack(pictures[first : first + columns]) for first in range(0, len(pictures), columns)]
    return cv2.imencode(".jpg", cv2.cvtColor(np.vstack(rows), cv2.COLOR_RGB2BGR))[1].tobytes()

"""The check sheet: one picture that shows whether a model came out right."""

import colorsys
import io
import itertools
import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from generator.posing import sample_pose
from generator.subjects import BETA_LIMIT, make_subject
from grevy.errors import GrevyError
from grevy.files import publish
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.poses import pose_prior
from importing.panel import CLAY, INK, PAPER, Colour, Panel

WIDTH, TILES = 1920, 8
_TILE = (WIDTH // TILES, 220)
_LEFT, _RIGHT, _GROUND = (20, 90, 200), (205, 50, 40), (70, 130, 60)
_PALE, _MOVED = (238, 231, 220), (240, 130, 50)
_TITLE = "Grevy check sheet"


def sheet_path(model_file: Path) -> Path:
    """Where a model's sheet goes. Nothing is there, or an earlier sheet."""
    path = model_file.with_name(f"{model_file.stem}.check.png")
    if os.path.lexists(path):
        try:
            with Image.open(path, formats=["PNG"]) as image:
                ours = image.info.get("Title") == _TITLE
        except (OSError, ValueError, Image.DecompressionBombError):
            ours = False
        if not ours:
            raise GrevyError(f"{path} is there already, and is not a check sheet. Choose another name with --out.")
    return path


def write_check_sheet(model: AnimalModel, path: Path) -> None:
    """As a PNG, with the title by which `sheet_path` knows it."""
    (notes := PngImagePlugin.PngInfo()).add_text("Title", _TITLE)
    Image.fromarray(check_sheet(model)).save(content := io.BytesIO(), "PNG", pnginfo=notes, compress_level=3)
    publish(path, content.getbuffer(), replace=True)


def check_sheet(model: AnimalModel) -> np.ndarray:
    """(H, `WIDTH`, 3) RGB: the rest pose, joints, landmarks, parts, soles, atlas, shapes, poses and subjects."""
    rng = np.random.default_rng(0)
    rows = [
        _at_rest(model),
        [_skeleton(model), _landmarks(model)],
        [_parts(model), _soles(model), _atlas(model)],
        *_shapes(model),
        _poses(model, rng),
        _subjects(model, rng),
    ]
    strips = [np.hstack([panel.image for panel in row]) for row in rows if row]
    return np.vstack(
        [cv2.copyMakeBorder(s, 0, 0, 0, WIDTH - s.shape[1], cv2.BORDER_CONSTANT, value=PAPER) for s in strips]
    )


def _at_rest(model: AnimalModel) -> list[Panel]:
    long, wide, high = np.ptp(model.template, axis=0)
    views = [
        (760, f"{model.name} from its left, head to the left: {long:.3g} m long, {high:.3g} m high", 90, 0),
        (440, f"From the front: {wide:.3g} m wide", 0, 0),
        (720, f"From above: {len(model.template):,} vertices, {len(model.faces):,} faces", 90, 90),
    ]
    panels = []
    for width, title, azimuth, elevation in views:
        panel = Panel((width, 420), title, model.template, azimuth, elevation, (90, 40))
        if not elevation:
            level = panel.pixels(np.zeros(3))[1]
            panel.line(np.array([8, level]), np.array([width - 8, level]), _GROUND, 2)
        panel.mesh(model, model.template, model.texture)
        panel.axes()
        panels.append(panel)
    return panels


def _ghost(model: AnimalModel, title: str) -> Panel:
    panel = Panel(
        (WIDTH // 2, 620), f"{title}. Blue lies on its left, red on its right", model.template, 68, 12, (175, 30)
    )
    panel.mesh(model, model.template, colours=_PALE)
    return panel


def _sides(model: AnimalModel, points: np.ndarray) -> list[Colour]:
    return [INK if abs(y) < 0.008 * model.length else _LEFT if y > 0 else _RIGHT for y in points[:, 1]]


def _skeleton(model: AnimalModel) -> Panel:
    """Joints without skin are left out, since a rig's links zigzag far from its bones."""
    skinned = model.weights.any(axis=0)
    panel = _ghost(model, f"{skinned.sum()} joints that move skin, of {len(skinned)}")
    places, colours = panel.pixels(model.joints), _sides(model, model.joints)
    named, above = np.flatnonzero(skinned), [0]
    for joint, parent in enumerate(model.parents[1:], 1):
        above.append(parent if skinned[parent] else above[parent])
        if skinned[joint]:
            panel.line(places[above[joint]], places[joint], colours[joint], 2)
    panel.name(model.joints[named], [model.joint_names[k] for k in named], [colours[k] for k in named])
    return panel


def _landmarks(model: AnimalModel) -> Panel:
    panel, points = _ghost(model, f"{len(model.landmark_names)} landmarks"), model.landmark_weights @ model.template
    panel.name(points, model.landmark_names, _sides(model, points))
    return panel


def _palette(count: int) -> np.ndarray:
    hues = [colorsys.hsv_to_rgb(k * 0.382 % 1, 0.7 - 0.2 * (k % 3 == 1), 0.95 - 0.2 * (k % 2)) for k in range(count)]
    return (255 * np.array(hues)).astype(np.uint8)


def _parts(model: AnimalModel) -> Panel:
    panel = Panel((880, 440), f"{len(model.part_names)} parts", model.template, 60, 15, (200, 28))
    colours = _palette(len(model.part_names))
    panel.mesh(model, model.template, colours=colours[model.face_parts])
    for k, (name, colour) in enumerate(zip(model.part_names[:22], colours.tolist(), strict=False)):
        panel.dot(np.array([16, 44 + 18 * k]), tuple(colour), 6)
        panel.write(name, (28, 48 + 18 * k), width=170)
    return panel


def _soles(model: AnimalModel) -> Panel:
    panel = Panel((600, 440), f"{len(model.contacts)} soles, from below", model.template, 65, -50)
    panel.mesh(model, model.template)
    for place in panel.pixels(model.template[np.unique(model.contacts)]):
        cv2.circle(panel.image, place.round().astype(int).tolist(), 2, (0, 170, 40), -1, cv2.LINE_AA)
    return panel


def _atlas(model: AnimalModel, size: int = 400) -> Panel:
    texels = atlas(model, size)
    panel = Panel((440, 440), f"Atlas, {texels.mask.mean():.0%} in use", model.template)
    picture = panel.image[30 : 30 + size, 20 : 20 + size]
    picture[:] = (150, 165, 180)
    if model.texture is None:
        picture[texels.mask] = _palette(len(model.part_names))[model.face_parts[texels.face]]
    else:
        picture[texels.mask] = cv2.resize(model.texture, (size, size), interpolation=cv2.INTER_AREA)[texels.mask]
    return panel


def _shapes(model: AnimalModel) -> list[list[Panel]]:
    """The directions that move most, at one extreme in one row and at the other in the next. What moves is orange."""
    chosen = sorted(np.argsort(-np.square(model.shape_dirs).sum(axis=(1, 2)))[:TILES])
    meshes = {(k, b): model.template + b * model.shape_dirs[k] for b in (-BETA_LIMIT, BETA_LIMIT) for k in chosen}
    panels = []
    for (k, beta), vertices in meshes.items():
        both = np.vstack([meshes[k, beta], meshes[k, -beta]])
        panels.append(Panel((_TILE[0], 190), f"{model.shape_names[k]} {beta:+g}", both, 65, 10, (8, 18)))
        moved = np.linalg.norm(model.shape_dirs[k], axis=1)[model.faces].mean(axis=1, keepdims=True)
        panels[-1].mesh(model, vertices, colours=CLAY + moved / max(moved.max(), 1e-12) * np.subtract(_MOVED, CLAY))
    return [panels[: len(chosen)], panels[len(chosen) :]]


def _poses(model: AnimalModel, rng: np.random.Generator) -> list[Panel]:
    rest, panels = model.shaped(np.zeros(len(model.shape_names))), []
    for activity in itertools.islice(itertools.cycle(pose_prior(model).activities), TILES):
        stance = sample_pose(model, rest, rng, "prior", (activity,))
        vertices = model.posed(rest, stance.pose, stance.translation).vertices
        panels.append(_standing(model, f"Pose: {activity}", vertices, model.template, model.texture))
    return panels


def _subjects(model: AnimalModel, rng: np.random.Generator) -> list[Panel]:
    subjects = [make_subject(model, one, rng, 256) for one in itertools.islice(itertools.cycle(model.species), TILES)]
    meshes = [model.shaped(subject.betas, subject.offsets).vertices for subject in subjects]
    meshes = [vertices - [0, 0, vertices[:, 2].min()] for vertices in meshes]
    return [
        _standing(model, f"Subject: {subject.kind}", vertices, np.vstack(meshes), subject.textures[0])
        for subject, vertices in zip(subjects, meshes, strict=True)
    ]


def _standing(
    model: AnimalModel, title: str, vertices: np.ndarray, others: np.ndarray, texture: np.ndarray | None
) -> Panel:
    """On the ground, in a frame that the (N, 3) `others` would fit too."""
    panel = Panel(_TILE, title, np.vstack([vertices, others]), 65, 10, (8, 24))
    panel.ground(model.length)
    panel.mesh(model, vertices, texture)
    return panel

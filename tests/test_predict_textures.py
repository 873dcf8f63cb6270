"""The textures of predictions, by projection and by uv-flow."""

import dataclasses

import numpy as np
import pytest
from oracles import BOX, K, Oracle, colour_of

import grevy
from grevy import Predictor
from grevy.model.atlas import atlas
from grevy.texturing.projection import View, look, texture_from_views


def errors_of(texture, model):
    texels = atlas(model, len(texture))
    return np.abs(texture[texels.mask] - colour_of(texels.sample(model.template))).max(axis=1)


def test_projection_recovers_both_sides_without_background(truth):
    model, view = truth.model, View(truth.photo, truth.vertices, K)
    texture = texture_from_views(model, [view], 256)
    errors = errors_of(texture, model)
    own, other = (np.bincount(layer.texels, layer.trust, len(errors)) for layer in look(model, view, 256))
    assert (own == 1).mean() > 0.15 and errors[own == 1].mean() < 6
    assert ((own == 0) & (other == 1)).mean() > 0.15 and errors[(own == 0) & (other == 1)].mean() < 6
    assert errors[own + other == 0].mean() < 25  # the coat's mean colour would score 70
    assert texture[..., 1].max() < 70
    assert np.abs(texture_from_views(model, [view, view], 256).astype(int) - texture).mean() < 2


def test_a_mesh_that_misses_the_outline_takes_no_background(truth):
    texture = dataclasses.replace(truth, K=K + np.array([[0, 0, 6], [0, 0, -6], [0, 0, 0]]), texture_size=256).texture
    assert (texture[..., 1] > 110).mean() < 0.005


def test_a_seen_side_keeps_its_own_marks(truth):
    model, photo = truth.model, truth.photo.copy()
    photo[truth.mask] = 255, 255, 255
    view = View(photo, truth.vertices, K)
    mirror = dataclasses.replace(truth, photo=np.where(truth.mask[..., None], np.uint8(0), truth.photo)).mirrored()
    texture = texture_from_views(model, [view, View(mirror.photo, mirror.vertices, mirror.K)], 128)
    texels = atlas(model, 128)
    side, shade = texels.sample(model.template)[:, 1], texture[texels.mask][:, 0]
    assert np.median(shade[side > 0.2]) == 255 and np.median(shade[side < -0.2]) == 0


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_flow_samples_the_photo(truth, mirrored):
    ramps = np.dstack([*np.mgrid[:330, :520] * np.array([0.7, 0.45])[:, None, None], np.zeros((330, 520))]).round()
    found = Predictor(Oracle(truth, strict=True, flow=True), mirrored=mirrored, texture_size=256)(truth.photo, BOX)
    texture = dataclasses.replace(found, photo=ramps.astype(np.uint8)).texture
    texels = atlas(truth.model, 256)
    errors = texture[texels.mask][:, 1::-1] / (0.45, 0.7) - texels.sample(grevy.project(truth.vertices, K))
    assert np.abs(errors.mean(axis=0)).max() < 0.15 and np.percentile(np.abs(errors), 99) < 4
    assert texture[..., :2].min() > 30  # nothing comes from the flow of texels off the mesh

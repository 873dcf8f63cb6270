"""Thorough textures: light, blending, masks, and the pattern's continuation."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grevy.colour import to_linear, to_srgb
from grevy.geometry.camera import Camera, project
from grevy.geometry.mesh import barycentric, interpolate, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.atlas import atlas
from grevy.texturing.filling import inpainted
from grevy.texturing.layers import Layer, blended
from grevy.texturing.lighting import levelled, unshaded
from grevy.texturing.patches import patched
from grevy.texturing.projection import View, look, texture_from_views
from grevy.texturing.surface import local_means, texel_weights
from grevy.texturing.thorough import thorough_texture

SIZE, GRASS = 256, (40, 160, 30)


def stripes(points):
    """(N,) linear grey: upright stripes, 16 cm from one to the next."""
    return np.where(np.sin(points[:, 0] * 2 * np.pi / 0.16) > 0, 0.6, 0.03)


def photograph(model, azimuth, coat=stripes, light=lambda points, normals: 1.0):
    """The template on green, with a grey `coat` under a `light`, both of which are functions of its surface."""
    camera = Camera.looking_at(np.array([0, 0, 0.8]), azimuth, 0.15, 8, 1100, 360)
    vertices = camera.from_world(model.template).astype(np.float32)
    pixels = project(vertices, camera.K)
    face = rasterise(np.column_stack([pixels, 1 / vertices[:, 2]]), model.faces, (360, 360)).face
    mask = face >= 0
    corners = model.faces[face[mask]]
    weights = barycentric(pixels[corners], np.argwhere(mask)[:, ::-1]).astype(np.float32)
    fields = model.template, vertex_normals(model.template, model.faces)
    points, normals = (interpolate(field, corners, weights) for field in fields)
    photo = np.full((360, 360, 3), GRASS, np.uint8)
    photo[mask] = to_srgb(coat(points) * light(points, normals))[:, None]
    return View(photo, vertices, camera.K, mask)


@pytest.fixture(scope="module")
def points(model):
    return atlas(model, SIZE).sample(model.template)


def on_barrel(points):
    return (np.abs(points[:, 0] + 0.1) < 0.35) & (points[:, 2] > 0.7) & (np.abs(points[:, 1]) > 0.05)


def test_local_means_keep_constants_and_spread_by_their_reach(model, points):
    spread, weights = texel_weights(model, SIZE), np.random.default_rng(0).random(len(points))
    assert np.allclose(local_means(model, spread, np.full((len(points), 1), 7.0), weights, 0.03)[0], 7, atol=1e-4)
    middle = np.linalg.norm(points - (-0.1, 0.4, 0.95), axis=1).argmin()
    density = local_means(model, spread, points, 1.0 * (np.arange(len(points)) == middle), 0.03)[1]
    mass = density * (spread.T @ np.ones(len(points)))
    width = np.sqrt(np.average(np.square(model.template - points[middle]).sum(axis=1), weights=mass) / 2)
    assert 0.7 < width / (0.03 * model.length) < 1.3


@given(st.lists(st.tuples(st.integers(0, 255), st.floats(0.01, 1), st.floats(1, 2000), st.booleans()), min_size=1))
def test_a_blend_lies_among_its_layers(model, views):
    one = np.ones(1, np.float32)
    layers = [Layer(np.array([3]), c * np.ones((1, 3), np.float32), t * one, s * one, m) for c, t, s, m in views]
    colours, trust = blended(model, 32, layers)
    assert min(v[0] for v in views) - 0.01 <= colours[3, 0] <= max(v[0] for v in views) + 0.01
    assert trust[3] == pytest.approx(max(v[1] for v in views)) and np.count_nonzero(trust) == 1


def test_stripes_do_not_fade_between_views_that_disagree(model, points):
    shifted = photograph(model, 0.7, lambda points: stripes(points + 0.08))
    colours, _ = blended(model, SIZE, [*look(model, photograph(model, 2.0), SIZE), *look(model, shifted, SIZE)])
    grey = colours[on_barrel(points) & (points[:, 1] > 0.15), 0]
    assert (np.abs(grey - 125) < 35).mean() < 0.2  # their mean would be grey everywhere


@pytest.mark.parametrize("shift", [0, 5])
def test_no_colour_comes_from_outside_the_mask(model, shift):
    view = photograph(model, 1.3)
    view = view._replace(photo=cv2.GaussianBlur(view.photo, (0, 0), 0.4), K=view.K + shift * np.eye(3, k=2))
    for layer in look(model, view, SIZE):
        assert len(layer.texels) > 5000 and (layer.colours[:, 1] - layer.colours[:, 0]).max() < 20


def test_shading_and_a_cast_shadow_come_off_a_patterned_coat(model, points):
    def light(points, normals):
        return np.exp(0.6 * (normals[:, 2] - 1)) * np.where(points[:, 0] > 0, 0.55, 1)

    view = photograph(model, np.pi / 2, light=light)
    own, other = look(model, view, SIZE)
    white = (stripes(points + 0.015) + stripes(points - 0.015) > 1) & on_barrel(points)
    before = own.colours[white[own.texels], 0]
    for layer in unshaded(model, SIZE, own, other, vertex_normals(view.vertices, model.faces)):
        after = layer.colours[white[layer.texels], 0]
        assert after.std() / after.mean() < 0.4 * before.std() / before.mean()


def test_a_plain_coat_loses_its_shading_and_keeps_its_socks(model, points):
    view = photograph(model, np.pi / 2, lambda p: np.where(p[:, 2] < 0.3, 0.7, 0.08), lambda _, n: np.exp(n[:, 2] - 1))
    own, other = look(model, view, SIZE)
    grey, at = (
        unshaded(model, SIZE, own, other, vertex_normals(view.vertices, model.faces))[0].colours[:, 0],
        own.texels,
    )
    assert grey[on_barrel(points[at])].std() < 0.4 * own.colours[on_barrel(points[at]), 0].std()
    assert np.median(grey[points[at, 2] < 0.25]) > 2.5 * np.median(grey[on_barrel(points[at])])


def test_the_two_sides_get_one_exposure(model, points):
    views = photograph(model, np.pi / 2), photograph(model, -np.pi / 2, light=lambda *_: 0.4)
    colours, _ = blended(model, SIZE, levelled(model, SIZE, [one for view in views for one in look(model, view, SIZE)]))
    left, right = (np.percentile(colours[on_barrel(points) & (side * points[:, 1] > 0.2)], 80) for side in (1, -1))
    assert abs(left - right) < 6


def test_patches_carry_stripes_across_a_hole(model, points):
    true = np.repeat(to_srgb(stripes(points))[:, None], 3, axis=1).astype(np.float32)
    hole = on_barrel(points) & (np.abs(points[:, 2] - 0.98) < 0.1)
    colours, trust = true * ~hole[:, None], (~hole).astype(np.float32)
    smooth = inpainted(model, SIZE, colours, trust)
    filled = patched(model, SIZE, colours, trust, smooth)
    assert np.abs(filled - true)[~hole].max() < 0.01
    assert np.corrcoef(filled[hole, 0], true[hole, 0])[0, 1] > 0.7
    assert filled[hole].std() > max(0.9 * true[hole].std(), smooth[hole].std())


def test_one_side_view_stripes_the_whole_animal(model, points):
    texture, trust = thorough_texture(model, [photograph(model, np.pi / 2)], SIZE)
    colours, true = texture[atlas(model, SIZE).mask].astype(float), to_srgb(stripes(points))
    for side in (1, -1):
        flank = on_barrel(points) & (side * points[:, 1] > 0.2)
        assert np.corrcoef(colours[flank, 0], true[flank])[0, 1] > 0.9
    assert 0.1 < (trust == 0).mean() < 0.5 and colours[trust == 0, 0].std() > 0.75 * true.std()
    assert np.ptp(colours, axis=1).max() < 30


def test_exact_views_are_sharpened_beyond_their_blend(model):
    size, views = 512, []
    for azimuth in (1.0, 2.1):
        photo, vertices, K, mask, *_ = photograph(model, azimuth)
        light, share = (
            cv2.resize(one, (120, 120), interpolation=cv2.INTER_AREA) for one in (to_linear(photo), 1.0 * mask)
        )
        views.append(View(to_srgb(light), vertices, np.array([[1, 0, -1], [0, 1, -1], [0, 0, 3]]) / 3 @ K, share > 0.5))
    texels = atlas(model, size)
    points = texels.sample(model.template)
    flank = on_barrel(points) & (points[:, 1] > 0.2)
    sharp, blend = (
        np.square(texture[texels.mask][flank, 0] - 1.0 * to_srgb(stripes(points[flank]))).mean()
        for texture in (
            thorough_texture(model, views, size, keep_light=True)[0],
            texture_from_views(model, views, size),
        )
    )
    assert sharp < 0.6 * blend

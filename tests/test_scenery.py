"""Foliage, matched light and a camera's faults: what they may change, and what they must leave alone."""

import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grevy
from generator import optics
from generator.backgrounds import Background
from generator.foliage import Foliage, draw_foliage
from generator.foliage.fences import build_fence
from generator.foliage.grass import grow_grass
from generator.foliage.shrubs import grow_boughs, grow_shrubs
from generator.foliage.site import Site
from generator.foliage.strokes import ALONG, KNOTS, Strokes, draw_strokes, joined
from generator.lighting import draw_light, match_light
from grevy.colour import LUMA
from grevy.frame import SUBSAMPLES, Frame
from grevy.geometry.camera import Camera, direction, project
from grevy.geometry.rotation import rotation_matrix
from grevy.scene import Light

LIGHT = Light(direction(1.0, 0.8), np.full(3, 1.0), np.full(3, 0.4), np.array([0.3, 0.25, 0.1]))
SEEDS = st.integers(0, 2**32 - 1)
QUICK = settings(max_examples=40, deadline=None, derandomize=True)


def view(size=160, azimuth=np.pi / 2, elevation=0.1, distance=12.0, roll=0.0, scale=1.0, places=((0, 0, 0),)):
    """Templates `scale` times their size at `places`, seen from their left unless `azimuth` says otherwise."""
    model = grevy.built_in_model()
    if scale != 1:
        model = dataclasses.replace(model, template=model.template * np.float32(scale))
    focal = 0.6 * size * distance * scale / model.length
    aimed = Camera.looking_at(model.template.mean(axis=0), azimuth, elevation, distance * scale, focal, size)
    turn = rotation_matrix(np.array([0, 0, roll]))
    camera = Camera(aimed.K, turn @ aimed.R, turn @ aimed.t, size, size)
    return Frame(model, camera, [camera.from_world(model.template + p).astype(np.float32) for p in places])


VIEWS = st.builds(
    view,
    size=st.sampled_from([64, 97, 160]),
    azimuth=st.floats(0, 6.3),
    elevation=st.floats(0, 1.55) | st.floats(-0.008, 0.2),
    distance=st.floats(3.5, 90),
    roll=st.floats(-0.1, 0.1),
    places=st.sampled_from([((0, 0, 0),), ((0, 0, 0), (0.4, 0.9, 0))]),
)


def plain(frame, colour=(150, 140, 90)):
    return np.full((frame.camera.height, frame.camera.width, 3), colour, np.uint8)


def rod(start, end, width, colour=(200, 100, 50)):
    points = np.array(start, float)[:, None, None] + ALONG * np.subtract(end, start)[:, None, None]
    return Strokes(points, np.full((KNOTS, 1), width), np.array(colour)[:, None], np.ones((KNOTS, 1)))


def drawn(frame, *strokes, defocus=0):
    return Foliage(*draw_strokes(frame, joined(strokes), defocus, defocus))


def painted(foliage, image):
    foliage.paint(image)
    return image


def wholly_animal(frame):
    height, width = frame.window.shape
    return (frame.samples.face >= 0).reshape(height, SUBSAMPLES, width, SUBSAMPLES).all((1, 3))


def centroid(weights):
    return np.array([(weights * index).sum() for index in np.indices(weights.shape)[::-1]]) / weights.sum()


@QUICK
@given(VIEWS, SEEDS)
def test_blocked_is_where_less_than_half_of_an_animal_shows(frame, seed):
    with np.errstate(all="raise", under="ignore"):
        foliage = draw_foliage(np.random.default_rng(seed), frame, LIGHT, plain(frame))
    over_white, over_black = (painted(foliage, plain(frame, grey)).astype(int) for grey in (255, 0))
    kept, solid = (over_white - over_black)[frame.window.slices][..., 1], wholly_animal(frame)
    assert np.array_equal(foliage.blocked[solid], kept[solid] < 128)
    assert (kept[foliage.blocked] < 128).all()
    assert np.array_equal(255 - foliage.opacity, (over_white - over_black)[..., 0])


@pytest.mark.parametrize("grow", [grow_grass, grow_shrubs, grow_boughs, build_fence])
def test_foliage_hides_an_animal_and_spreads_beyond_it(grow):
    frame, hidden, beyond = view(), [], []
    for seed in range(8):
        strokes = grow(np.random.default_rng(seed), Site.of(frame, LIGHT, plain(frame)))
        assert all(np.isfinite(part).all() for part in strokes)
        foliage = drawn(frame, strokes)
        hidden.append(foliage.blocked[frame.face >= 0].mean())
        beyond.append(foliage.opacity.sum() - foliage.opacity[frame.window.slices].sum())
    assert 0.01 < np.mean(hidden) < 0.3
    assert np.count_nonzero(beyond) >= 6


def test_grass_hides_hooves_and_never_the_back():
    frame = view()
    site, rows = Site.of(frame, LIGHT, plain(frame)), np.flatnonzero((frame.face >= 0).any(1))
    blocked = np.mean([drawn(frame, grow_grass(np.random.default_rng(s), site)).blocked for s in range(12)], axis=0)
    assert blocked[rows[-3] :][frame.face[rows[-3] :] >= 0].mean() > 0.5
    assert not blocked[: rows[len(rows) // 5]].any()


@QUICK
@given(VIEWS, SEEDS)
def test_foliage_behind_the_animals_never_covers_them(frame, seed):
    strokes = grow_grass(np.random.default_rng(seed), Site.of(frame, LIGHT, plain(frame)))
    behind = frame.camera.from_world(strokes.points.T)[..., 2].min(1) > frame.vertices[:, 2].max()
    backdrop = rod(
        *frame.camera.to_world(np.array([[0, -2, 0], [0, 2, 0]]) + 1.5 * frame.vertices.max(0) * (0, 0, 1)), 3
    )
    foliage = drawn(frame, Strokes(*(part[..., behind] for part in strokes)), backdrop)
    assert foliage.opacity[frame.window.slices].any()
    assert not foliage.blocked.any()
    assert not foliage.opacity[frame.window.slices][wholly_animal(frame)].any()


def test_a_rail_between_two_animals_hides_only_the_far_one():
    frame = view(places=[(0, 0, 0), (1.2, -3, 0)])
    blocked = drawn(frame, rod((-4, -1.5, 1), (4, -1.5, 1), 0.3)).blocked
    whose = frame.face // len(frame.model.faces)
    assert blocked[whose == 1].any()
    assert not blocked[whose == 0].any()


@pytest.mark.parametrize("defocus", [0, 4])
@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 4, 1.2, np.pi / 2, 2.5])
def test_a_stroke_has_its_true_place_and_area(angle, defocus):
    frame, half = view(), np.array([0.6 * np.cos(angle), 0.6 * np.sin(angle), 0])
    middle, camera = np.array([0.1, -0.05, 8]), frame.camera
    cover = drawn(frame, rod(*camera.to_world(np.stack([middle - half, middle + half])), 0.04), defocus=defocus).opacity
    assert cover.sum() / 255 == pytest.approx(1.2 * 0.04 * (camera.K[0, 0] / 8) ** 2, rel=0.06)
    error = centroid(cover.astype(float)) - project(middle[None], camera.K)[0]
    assert abs(error @ (-np.sin(angle), np.cos(angle))) < 0.1
    assert np.hypot(*error) < 0.75


def test_the_nearer_of_two_strokes_shows():
    frame = view()
    near, far = rod((0, 3, 0), (0, 3, 2), 0.3, (200, 0, 0)), rod((-2, 2, 1), (2, 2, 1), 1, (0, 0, 200))
    for strokes in (near, far), (far, near):
        column, row = project(frame.camera.from_world(np.array([[0, 3, 1.1]])), frame.camera.K)[0].astype(int)
        assert painted(drawn(frame, *strokes), plain(frame))[row, column].tolist() == [200, 0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_foliage_is_in_proportion_to_the_animal(seed):
    horse, fox = (
        draw_foliage(np.random.default_rng(seed), frame, LIGHT, plain(frame)) for frame in (view(), view(scale=0.25))
    )
    assert abs(horse.opacity.astype(int) - fox.opacity).mean() < 0.5
    assert horse.opacity.any()


@settings(QUICK, max_examples=25)
@given(VIEWS, SEEDS)
def test_scenery_depends_on_its_random_numbers_alone(frame, seed):
    image = np.random.default_rng(0).integers(256, size=plain(frame).shape, dtype=np.uint8)
    before = image.copy()

    def scenery():
        rng = np.random.default_rng(seed)
        foliage = draw_foliage(rng, frame, LIGHT, image)
        return foliage.layer, foliage.blocked, optics.degrade(rng, image, frame, foliage.opacity)

    first, second = scenery(), scenery()
    assert all(map(np.array_equal, first, second))
    assert np.array_equal(image, before)
    assert (first[2].shape, first[2].dtype) == (image.shape, np.uint8)


@QUICK
@given(st.floats(30, 60), st.floats(30, 60), st.floats(1.1, 3), st.floats(-3, 3), st.integers(90, 100))
def test_no_blur_moves_a_spot(x, y, strength, angle, size):
    rows, columns = np.indices((size, size))
    spot = np.rint(40 + 150 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 50)).astype(np.uint8)
    image, far = cv2.merge([spot] * 3), np.zeros((-(-size // 2),) * 2, np.float32)
    for changed in (
        optics.soft(image, strength),
        optics.streaked(image, 3 * strength, angle),
        optics.coarse(image, strength),
        optics.sharpened(image, strength, 1),
        optics.shallow(image, far, 0.1, 2 * strength),
    ):
        assert not np.array_equal(changed, image)
        assert centroid(np.maximum(changed[..., 1] - 45.0, 0)) == pytest.approx((x, y), abs=0.1)


def test_a_degraded_animal_keeps_its_outline():
    frame = view(size=320)
    mask = frame.silhouette(0)
    image = np.where(mask[..., None], 220, plain(frame, 50))
    for seed in range(60):
        grey = optics.degrade(np.random.default_rng(seed), image, frame).mean(2)
        found = grey > (np.median(grey[mask]) + np.median(grey[~mask])) / 2
        assert (found & mask).sum() / (found | mask).sum() > 0.94
        assert centroid(found) == pytest.approx(centroid(mask), abs=0.8)


def test_depth_of_field_and_haze_spare_the_subject():
    frame, rng = view(size=320, elevation=0), np.random.default_rng(0)
    image = rng.integers(200, size=(320, 320, 3), dtype=np.uint8)
    body = cv2.erode(frame.silhouette(0).view(np.uint8), np.ones((11, 11))) > 0
    focused = optics.shallow(image, optics.nearness_map(frame, None, 2), 0.1, 4)
    assert np.array_equal(focused[body], image[body])
    assert focused[:40].std() < 0.2 * image.std()
    for _ in range(5):
        veil = optics.hazy(rng, plain(frame, 0), optics.nearness_map(frame, None, 4))
        assert 0 < veil[body].mean() < veil[:40].mean()


def test_depth_shows_no_outline_through_foliage():
    frame = view(elevation=0)
    nearness = optics.nearness_map(frame, np.full((160, 160), 255, np.uint8), 2)
    assert np.ptp(nearness[:45]) < 0.05


def test_noise_has_its_deviation_and_no_bias():
    grain = optics.noisy(np.random.default_rng(0), np.full((300, 300, 3), 100, np.uint8), 4, 0) - 100.0
    assert (grain.mean(), grain.std()) == pytest.approx((0, 4), abs=0.15)


def lights(colour, contrast=0.5):
    """The (N, 3) suns and skies that suit a background of about that colour."""
    tones = np.exp(contrast * np.random.default_rng(0).uniform(-1, 1, (64, 64, 1)))
    background, camera = Background(0, (tones * colour).clip(0, 255).astype(np.uint8), np.zeros(3)), view().camera
    rngs = map(np.random.default_rng, range(60))
    return np.array([match_light(rng, camera, background, *draw_light(rng, camera)) for rng in rngs]).swapaxes(0, 1)


def test_light_is_dimmer_and_warmer_with_its_background():
    dusk, day, blue = (lights(colour).sum(0) for colour in ((70, 48, 30), (150, 145, 135), (120, 145, 180)))
    assert np.mean(dusk @ LUMA) < 0.5 * np.mean(day @ LUMA)
    assert (dusk[:, 0] / dusk[:, 2] > day[:, 0] / day[:, 2]).all()
    assert (day[:, 0] / day[:, 2] > blue[:, 0] / blue[:, 2]).all()


def test_a_flat_grey_background_gets_soft_white_light():
    flat, vivid = lights((130, 130, 130), 0.1), lights((150, 130, 70), 0.9)
    assert np.allclose(flat, flat[..., :1], rtol=1e-3)
    sunny = [np.mean(sun @ LUMA > sky @ LUMA) for sun, sky in (flat, vivid)]
    assert sunny[0] < 0.45 < 0.75 < sunny[1]


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0), (0, 0, 255)])
def test_any_background_leaves_light_to_see_by(colour):
    light = lights(colour, 0).sum(0)
    assert light.min() > 0.1
    assert light.max() < 4

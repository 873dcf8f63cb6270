"""The built-in backdrops: their geometry, their variety and the kernel that paints them."""

import hashlib
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator.backgrounds import find_backgrounds
from generator.backgrounds.backdrops import HABITATS, paint_backdrop
from generator.backgrounds.backdrops.bank import atlas
from generator.backgrounds.backdrops.habitats import RECIPES
from generator.backgrounds.backdrops.landscape import Barrier, Cover, Stand
from generator.backgrounds.backdrops.painter import paint
from generator.backgrounds.backdrops.scatter import plant_stands, strew_cover
from generator.backgrounds.backdrops.sprites import pack_colours, stamp, words
from generator.backgrounds.backdrops.terrain import survey
from generator.backgrounds.backdrops.view import CLEARING, View
from grevy.geometry.camera import Camera, direction, project

SUN = direction(1, 0.8)
BLUE, RED = np.array([0.0, 0, 250]), np.array([250.0, 0, 0])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GREVY_CACHE", str(tmp_path))


def camera(elevation=3.0, azimuth=0.0, distance=18.0, focal=4000.0, size=640, roll=0.0) -> Camera:
    level = Camera.looking_at(np.array([0, 0, 0.8]), azimuth, np.radians(elevation), distance, focal, size)
    turn = cv2.Rodrigues(np.array([0, 0, np.radians(roll)]))[0]
    return Camera(level.K, turn @ level.R, turn @ level.t, size, size)


def plain(**changes):
    """Empty grassland under a pure blue sky."""
    landscape = RECIPES["savanna"](np.random.default_rng(0))
    sky = landscape.sky._replace(haze=BLUE, blue=BLUE, cloudiness=-20, hills=0, visibility=1e9)
    nothing = [Stand("rock", 1e6, (2, 3), (1, 1), (RED, RED))]
    return landscape._replace(**{"sky": sky, "stands": nothing, "covers": [Cover("sand", 2)]} | changes)


def painted(camera, landscape, sun=SUN, seed=0):
    return paint(View.of(camera, sun, camera.width, camera.height), landscape, np.random.default_rng(seed))[..., :3]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999))
def test_stamping_matches_plain_alpha_compositing(seed):
    rng = np.random.default_rng(seed)
    canvas = rng.integers(256, size=(40, 70, 4), dtype=np.uint8)
    rows, columns, height, left, top = rng.integers((1, 1, 1, -30, -30), (30, 60, 60, 75, 45))
    width = columns * rng.integers(1, 3)
    alpha = rng.choice([0, 255, *rng.integers(256, size=4)], (rows, columns, 1))
    picture = np.dstack([alpha * rng.dirichlet((1, 1, 1), (rows, columns)), alpha]).astype(np.uint8)
    first, second, haze = rng.uniform(0, 250, (3, 3))
    share = rng.random()

    expected = canvas[..., :3].astype(float)
    for y, x in np.ndindex(height, width):
        if 0 <= top + y < 40 and 0 <= left + x < 70:
            a, b, _, opacity = picture[int((y + 0.5) * (rows / height)), x * columns // width] / 255
            expected[top + y, left + x] *= 1 - opacity
            expected[top + y, left + x] += (1 - share) * (a * first + b * second) + share * opacity * haze

    colours = pack_colours(first[None], second[None], haze, np.array([share]))[0]
    stamp(words(canvas), words(picture).ravel(), np.array([[left, top, width, height, 0, columns, rows, *colours]]))
    np.testing.assert_allclose(canvas[..., :3], expected, atol=3.5)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0, 3), st.floats(0, 6.3), st.floats(-3, 3), st.sampled_from([600, 4000]))
def test_the_horizon_is_where_the_camera_puts_it(elevation, azimuth, roll, focal):
    seen = camera(elevation, azimuth, 18 * focal / 4000, focal, roll=roll)
    far = np.array([1e7 * direction(azimuth + np.pi + side * 280 / focal, 0) for side in (-1, 0, 1)])
    image = painted(seen, plain()).astype(int)
    for column, row in project(seen.from_world(far), seen.K):
        red = image[:, round(column), 0]
        assert np.argmax(red > red[round(row) + 10] / 2) == pytest.approx(row, abs=2.5)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.floats(0, 3), st.floats(0, 6.3), st.floats(3, 20), st.floats(-3, 3))
def test_a_wall_stands_on_the_ground_at_its_true_height(elevation, azimuth, behind, roll):
    seen = camera(elevation, azimuth, roll=roll)
    image = painted(seen, plain(barrier=Barrier("concrete", behind, 0.5, (RED, RED), True), skew=0.0)).astype(int)
    foot = -behind * direction(azimuth, 0)
    (column, bottom), (_, top) = project(seen.from_world(np.array([foot, foot + np.array([0, 0, 1.2])])), seen.K)
    red, green, blue = image[:, round(column)].T
    rows = np.flatnonzero(red > 2.5 * np.maximum(green, blue))
    assert (rows[0], rows[-1]) == pytest.approx((top, bottom), abs=7)


@pytest.mark.parametrize("side", [-1, 1])
def test_shadows_fall_away_from_the_sun(side):
    sun = direction(side * np.pi / 2, 0.45)  # the camera stands on +x, so +y is on its right
    rocks = plain(stands=[Stand("rock", 2.5, (3, 8), (0.6, 0.6), (RED, RED))])
    images = np.array([painted(camera(10), rocks, sun, seed) for seed in range(12)], np.int16)
    rock = images[..., 0] > 3 * images[..., 1]
    left, right = (images[np.roll(rock, (10, shift), (1, 2)) & ~rock, 1].mean() for shift in (-60, 60))
    assert side * (right - left) > 5


@pytest.mark.parametrize("habitat", HABITATS)
def test_only_short_cover_lies_round_the_animal_or_before_it(habitat):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        view = View.of(camera(rng.uniform(0, 25), rng.uniform(0, 6)), SUN, 640, 640)
        landscape = RECIPES[habitat](rng)
        assert (plant_stands(view, landscape, rng).spot[:, 1] > CLEARING).all()
        assert landscape.barrier is None or landscape.barrier.behind > CLEARING
        cover = strew_cover(view, landscape, survey(view, landscape, np.empty((0, 8, 2)), rng), rng)
        near = cover.where(~cover.flat & (cover.spot[:, 1] < CLEARING))
        height = atlas().metres[near.sprite, 1] * (1 - atlas().sunk[near.sprite]) * near.size * near.stretch
        assert (height < 0.27).all()


def test_ground_texture_grows_as_the_camera_comes_closer():
    def likeness_of_neighbours(distance):
        green = painted(camera(20, distance=distance), plain())[400:, :, 1].astype(np.float32)
        detail = green - cv2.GaussianBlur(green, (0, 0), 6)
        return np.corrcoef(detail[:, 2:].ravel(), detail[:, :-2].ravel())[0, 1]

    assert likeness_of_neighbours(12) > likeness_of_neighbours(24) > likeness_of_neighbours(48)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(HABITATS),
    st.floats(-0.5, 90),
    st.floats(2, 80),
    st.floats(0.4, 40),
    st.sampled_from([64, 101, 333, 640, 1100]),
    st.floats(0, np.pi / 2),
    st.integers(0, 999),
)
def test_any_camera_gets_a_picture(habitat, elevation, distance, zoom, size, sun, seed):
    seen = camera(elevation, seed, distance, zoom * size, size, seed % 7 - 3)
    with np.errstate(all="raise", under="ignore"):
        image = paint_backdrop(habitat, seen, np.random.default_rng(seed), direction(2 * seed, sun))
    assert image.shape == (size, size, 3) and image.dtype == np.uint8
    assert image.flags.c_contiguous and image.flags.writeable
    assert 15 < image.mean() < 240 and image.std() > 2


def test_backdrops_are_all_different_and_paddocks_are_the_greenest():
    catalogue, rng = find_backgrounds("builtin", ["zebra"]), np.random.default_rng(0)
    drawn = [catalogue.draw(camera(6, size=256, focal=1600), rng, SUN) for _ in range(80)]
    images = np.array([background.image[::4, ::4] for background in drawn], np.int16)
    assert min(abs(images[:i] - images[i]).mean((1, 2, 3)).min() for i in range(1, len(images))) > 5
    greenness = [np.mean([b.ground[1] / b.ground[0] for b in drawn if b.id == i]) for i in range(len(HABITATS))]
    assert HABITATS[np.argmax(greenness)] == "paddock"


def test_a_backdrop_is_the_same_in_a_fresh_process():
    """The sprites and walls are made on first use, so their order must not matter."""
    for seed in range(12):
        paint_backdrop("zoo", camera(), np.random.default_rng(seed), SUN)
    here = paint_backdrop("zoo", camera(), np.random.default_rng(99), SUN)
    script = (
        "import hashlib, numpy as np; from grevy.geometry.camera import Camera, direction;"
        "from generator.backgrounds.backdrops import paint_backdrop;"
        "camera = Camera.looking_at(np.array([0, 0, 0.8]), 0, np.radians(3), 18, 4000, 640);"
        "print(hashlib.sha256(paint_backdrop('zoo', camera, np.random.default_rng(99), direction(1, 0.8))).hexdigest())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).strip() == hashlib.sha256(here).hexdigest()
    )

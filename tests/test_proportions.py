"""Body measurements, against solids whose measurements are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.special import ellipe

from grevy.model.proportions import measure

SIZES = st.floats(0.1, 3)


def solid(model, *clouds):
    """A model with a part for the hull of each cloud of points. All but the first are legs."""
    faces, parts, soles, start = [], [], [], 0
    for part, cloud in enumerate(clouds):
        hull = ConvexHull(cloud)
        a, b, c = np.moveaxis(cloud[hull.simplices], 1, 0)
        outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) > 0
        faces.append(start + np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1]))
        parts += [part] * len(outward)
        soles += [[start + cloud[:, 2].argmin()]] * (part > 0)
        start += len(cloud)
    arrays = {"template": np.float32(np.vstack(clouds)), "faces": np.vstack(faces), "face_parts": np.array(parts)}
    return replace(model, **arrays, contacts=np.array(soles, int).reshape(-1, 1), landmark_names=())


def ring(x, half_width, half_depth, z):
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    return np.column_stack([np.full(120, x), half_width * np.cos(angles), z + half_depth * np.sin(angles)])


def block(xs, ys, zs):
    return np.array(np.meshgrid(xs, ys, zs), float).reshape(3, -1).T


@given(SIZES, SIZES, SIZES)
def test_an_elliptic_cylinder(model, length, a, b):
    barrel = solid(model, np.vstack([ring(0, a, b, b), ring(length, a, b, b)]))
    perimeter = 4 * max(a, b) * ellipe(1 - (min(a, b) / max(a, b)) ** 2)
    expected = length, perimeter, 2 * b, np.pi * a * b * length
    assert measure(barrel, barrel.template) == pytest.approx(expected, rel=2e-3)


def test_the_tape_lies_behind_the_forelegs_and_follows_them(model):
    wedge = np.vstack([block([0], [-0.2, 0.2], [1, 1.4]), block([2], [-0.2, 0.2], [1, 1.8])])
    legs = [block([x, x + 0.1], [y, y + 0.1], [0, 1]) for x in (0.1, 1.54) for y in (-0.2, 0.1)]
    beast = solid(model, wedge, *legs)
    assert measure(beast, beast.template) == pytest.approx((2, 2 * (0.4 + 0.7), 1.7, 2 * 0.4 * 0.6 + 0.04), rel=1e-5)
    moved = beast.template + np.float32([0.25, 0, 0]) * (np.arange(40) >= 24)[:, None]
    assert measure(beast, moved).girth == pytest.approx(2 * (0.4 + 0.75), rel=1e-5)


def test_a_tape_bridges_a_hollow(model):
    tube = solid(model, np.vstack([ring(x, 1, 1, 1) for x in (0, 2)]))
    dented = tube.template.copy()
    dented[dented[:, 2] > 1.51, 2] = 1.2
    assert measure(tube, dented).girth == pytest.approx(4 * np.pi / 3 + np.sqrt(3), rel=1e-3)


def test_what_cannot_be_measured_is_nan(model):
    holed = replace(model, faces=model.faces[1:], face_parts=model.face_parts[1:])
    assert np.isnan(measure(holed, model.template)).tolist() == [False, False, False, True]
    assert np.isnan(measure(model, model.template * np.nan).proportions).all()


@given(st.floats(0.01, 50), st.floats(-9, 9))
def test_proportions_ignore_size_and_place(model, scale, shift):
    moved = model.template.astype(float) * scale + shift
    assert measure(model, moved).proportions == pytest.approx(measure(model, model.template).proportions, rel=1e-4)


def test_they_ignore_pose_and_side(truth):
    assert replace(truth, pose=0 * truth.pose).proportions == truth.proportions
    assert truth.mirrored().proportions == pytest.approx(truth.proportions, rel=1e-4)


def test_each_follows_its_own_shapes_on_the_equid(model):
    usual = measure(model, model.template)
    assert usual.height == pytest.approx(1.3, abs=0.01) and 1.3 < usual.length < 1.45

    def change(name):
        betas = 2.0 * (np.array(model.shape_names) == name)
        return np.array(measure(model, model.shaped(betas).vertices)) / usual - 1

    assert change("body_length").argmax() in (0, 3) and change("body_length")[0] > 0.03
    assert change("leg_length").argmax() == 2 and change("body_width")[1] > 0.03
    for name in ("mane_height", "tail_length", "ear_size", "head_size"):
        assert np.abs(change(name)[:3]).max() < 0.006, name

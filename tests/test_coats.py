"""Subjects and their coats."""

import dataclasses
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree

from generator.coats import EQUID, horse, paint_coat
from generator.coats.balance import white_balance, with_gains
from generator.coats.canvas import Texels, paint
from generator.coats.figure import figure
from generator.coats.noise import Noise
from generator.coats.waves import Waves, solve_waves
from generator.subjects import BETA_LIMIT, make_subject, random_offsets
from grevy.colour import LUMA, to_linear, to_srgb
from grevy.errors import GrevyError
from grevy.geometry.mesh import barycentric, directed_edges, face_areas, normalised
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.model.storage import built_in_model

SIZE = 512
quick = settings(derandomize=True, deadline=None, max_examples=10)
seeds = st.integers(0, 2**32)


@pytest.fixture
def model() -> AnimalModel:
    return built_in_model("zebra")


@cache
def coat(recipe: str, seed: int = 0) -> np.ndarray:
    return paint_coat(built_in_model("zebra"), recipe, np.random.default_rng(seed), SIZE)


@cache
def texel_tree() -> KDTree:
    model = built_in_model("zebra")
    return KDTree(atlas(model, SIZE).sample(model.template))


def colour_at(texture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) linear colours of the texels nearest to `points`."""
    return to_linear(texture[atlas(built_in_model("zebra"), SIZE).mask][texel_tree().query(points)[1]])


def mark(model: AnimalModel, name: str) -> np.ndarray:
    return model.landmark_weights[model.landmark_names.index(name)] @ model.template


def along_the_flank(model: AnimalModel, texture: np.ndarray, side: int = 1) -> np.ndarray:
    """Whether the coat is dark, at 400 places from the shoulder to the stifle at mid-barrel height."""
    texels = texel_tree().data
    level = texels[(np.abs(texels[:, 2] - mark(model, "leftBarrel")[2]) < 0.004) & (side * texels[:, 1] > 0.1)]
    x = np.linspace(mark(model, "frontLeftKnee")[0] - 0.145, mark(model, "backLeftKnee")[0] + 0.1, 400)
    return colour_at(texture, level[np.abs(level[:, 0] - x[:, None]).argmin(1)]) @ LUMA < 0.25


def count_runs(dark: np.ndarray) -> int:
    return int((np.diff(dark.astype(int)) == 1).sum())


def test_a_subject_depends_on_its_generator_alone(model: AnimalModel) -> None:
    first, other, again = (make_subject(model, "zebra", np.random.default_rng(seed), 128) for seed in (3, 4, 3))
    assert first.textures.shape == (2, 128, 128, 3)
    assert (first.textures.dtype, first.betas.dtype, first.offsets.dtype) == (np.uint8, np.float32, np.float32)
    for name in ("betas", "offsets", "textures"):
        assert np.array_equal(getattr(first, name), getattr(again, name))
        assert not np.array_equal(getattr(first, name), getattr(other, name))


def test_another_coat_leaves_the_body_alone(model: AnimalModel) -> None:
    striped, brown = (make_subject(model, "zebra", np.random.default_rng(1), 64, name) for name in (None, "brown"))
    assert striped.kind == brown.kind
    assert np.array_equal(striped.betas, brown.betas) and np.array_equal(striped.offsets, brown.offsets)
    assert brown.textures.mean() < 0.8 * striped.textures.mean()


def test_kinds_come_by_their_shares_and_betas_stay_near_their_kind(model: AnimalModel) -> None:
    rng = np.random.default_rng(0)
    subjects = [make_subject(model, "horse", rng, 16, "brown") for _ in range(80)]
    kinds = model.species["horse"].kinds
    for kind in kinds:
        betas = np.array([subject.betas for subject in subjects if subject.kind == kind.name])
        assert len(betas) / 80 == pytest.approx(kind.share / sum(k.share for k in kinds), abs=0.15)
        assert (np.abs(betas - kind.betas_mean) <= BETA_LIMIT * np.array(kind.betas_std) + 1e-5).all()


def test_bad_names_and_unfit_models_are_explained(model: AnimalModel) -> None:
    rng = np.random.default_rng(0)
    with pytest.raises(GrevyError, match=r"'tartan'.*grevys_zebra.*brown"):
        make_subject(model, "zebra", rng, 16, "tartan")
    with pytest.raises(GrevyError, match=r"'okapi'.*zebra"):
        make_subject(model, "okapi", rng, 16)
    with pytest.raises(GrevyError, match="no texel"):
        make_subject(dataclasses.replace(model, uv=model.uv * 0.01), "zebra", rng, 16, "brown")
    with pytest.raises(GrevyError, match="lacks hoof"):
        make_subject(dataclasses.replace(model, attributes={}), "zebra", rng, 16)


def test_every_kind_names_a_recipe(model: AnimalModel) -> None:
    assert {kind.coat for species in model.species.values() for kind in species.kinds} <= set(EQUID)


@quick
@given(seeds)
def test_offsets_are_symmetric_and_small_and_never_fold_the_skin(seed: int) -> None:
    model = built_in_model("zebra")
    offsets = random_offsets(model, np.random.default_rng(seed))
    np.testing.assert_allclose(offsets[model.mirror] * [1, -1, 1], offsets, atol=1e-7)
    assert not offsets[model.contacts].any()

    def size(part: str) -> float:
        return float(
            np.linalg.norm(offsets[model.faces[model.face_parts == model.part_names.index(part)]], axis=2).mean()
        )

    assert 0.004 < size("torso") < 0.013
    assert size("front_left_lower_leg") < size("torso") / 2
    before, after = (normalised(face_areas(v, model.faces)) for v in (model.template, model.template + offsets))
    assert (before * after).sum(1).min() > 0.5


def test_grevys_has_about_twice_the_stripes_of_a_plains_zebra(model: AnimalModel) -> None:
    grevys, plains = (
        np.mean([count_runs(along_the_flank(model, coat(recipe, seed))) for seed in range(3)])
        for recipe in ("grevys_zebra", "plains_zebra")
    )
    assert 12 <= grevys <= 18 and 5 <= plains <= 9


def test_grevys_has_a_white_belly_and_a_dorsal_stripe(model: AnimalModel) -> None:
    line = np.outer(np.linspace(-0.15, 0.15, 100), [1, 0, 0])
    belly = mark(model, "bellyBottom") + np.array([0, 0.1, 0.02]) + line
    assert (colour_at(coat("grevys_zebra"), belly) @ LUMA).min() > 0.2
    # Some plains zebras have pale bellies too, but on most the stripes go all the way down.
    assert np.median([(colour_at(coat("plains_zebra", seed), belly) @ LUMA).min() for seed in range(5)]) < 0.1
    assert (colour_at(coat("grevys_zebra"), mark(model, "backMiddle") + line) @ LUMA).max() < 0.15


@pytest.mark.parametrize("recipe", ["grevys_zebra", "plains_zebra"])
def test_no_two_animals_or_flanks_match(model: AnimalModel, recipe: str) -> None:
    mask = atlas(model, SIZE).mask
    one, other = (to_linear(coat(recipe, seed)[mask]) @ LUMA for seed in (0, 1))
    assert np.corrcoef(one, other)[0, 1] < 0.5
    left, right = (along_the_flank(model, coat(recipe), side) for side in (1, -1))
    assert (left != right).mean() > 0.03
    assert abs(count_runs(left) - count_runs(right)) <= 4


@pytest.mark.parametrize("recipe", EQUID)
def test_albedo_is_plausible_and_the_eyes_are_dark(model: AnimalModel, recipe: str) -> None:
    luminance = to_linear(coat(recipe)) @ LUMA
    assert luminance.min() > 0.005 and np.quantile(luminance, 0.99) < 0.82
    if recipe.endswith("zebra"):
        assert np.quantile(luminance, 0.1) < 0.045 and np.quantile(luminance, 0.9) > 0.5
    eyes = np.array([mark(model, "leftEye"), mark(model, "rightEye")])
    assert (colour_at(coat(recipe), eyes) @ LUMA).max() < 0.04


@pytest.mark.parametrize("recipe", ["grevys", "plains"])
def test_foals_have_brown_stripes(model: AnimalModel, recipe: str) -> None:
    colours = colour_at(
        coat(f"{recipe}_foal"), mark(model, "leftBarrel") + np.outer(np.linspace(-0.3, 0.2, 200), [1, 0, 0])
    )
    red, _, blue = colours[colours @ LUMA < 0.2].mean(0)
    assert red > 1.8 * blue


def test_the_brown_coat_has_no_markings(model: AnimalModel) -> None:
    sheet = atlas(model, SIZE)
    torso = to_linear(coat("brown")[sheet.mask][model.face_parts[sheet.face] == model.part_names.index("torso")])
    assert (torso @ LUMA).std() < 0.25 * (torso @ LUMA).mean()
    assert (to_linear(coat("brown")) @ LUMA).max() < 0.3


@pytest.mark.parametrize("name", horse.COLOURINGS)
def test_horse_colourings_keep_to_their_shades(model: AnimalModel, name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    colouring = dataclasses.replace(horse.COLOURINGS[name], share=1)
    monkeypatch.setattr(horse, "COLOURINGS", {name: colouring})
    texture = paint_coat(model, "horse", np.random.default_rng(2), 128)
    luminance = to_linear(texture[atlas(model, 128).mask]) @ LUMA
    darkest, lightest = (float(LUMA @ shade[:, 0]) for shade in colouring.body)
    assert 0.5 * darkest < np.quantile(luminance, 0.15 if colouring.patches else 0.45) < 1.3 * lightest + colouring.roan
    if colouring.patches:
        assert 0.1 < (luminance > 0.45).mean() < 0.8


def test_the_atlas_seams_do_not_show(model: AnimalModel) -> None:
    """The two sides of a cut differ no more than texels a step apart do anywhere else."""
    edges, uv_edges = directed_edges(model.faces).tolist(), directed_edges(model.uv_faces).tolist()
    on_atlas = {(a, b): uv for (a, b), uv in zip(edges, uv_edges, strict=True)}
    cuts = np.array([(uv, on_atlas[b, a][::-1]) for (a, b), uv in on_atlas.items() if on_atlas[b, a][::-1] != uv])
    u, v = (model.uv[cuts].mean(2) * SIZE).astype(int).clip(0, SIZE - 1).T
    texture = coat("plains_zebra")[..., 1].astype(float)
    one_step = np.abs(np.diff(texture, axis=0))[atlas(model, SIZE).mask[1:]].mean()
    assert len(cuts) > 100
    assert np.abs(texture[v[0], u[0]] - texture[v[1], u[1]]).mean() < 1.5 * one_step


@pytest.mark.parametrize("recipe", ["grevys_zebra", "horse"])
def test_faces_agree_along_their_shared_edges(model: AnimalModel, recipe: str) -> None:
    painter = EQUID[recipe](model, np.random.default_rng(0))
    corners = np.concatenate([np.roll(model.faces, -k, axis=1) for k in range(3)])
    weights = np.where((corners[:, 0] < corners[:, 1])[:, None], [0.3, 0.7, 0], [0.7, 0.3, 0]).astype(np.float32)
    colours = painter(Texels(corners, weights, np.full(len(corners), 0.003, np.float32), corners[:, 0], 1)).T
    twins = colours[np.lexsort(np.sort(corners[:, :2], axis=1).T)].reshape(-1, 2, 3)
    np.testing.assert_allclose(twins[:, 0], twins[:, 1], atol=0.005)


def test_texels_outside_the_islands_copy_a_nearest_one(model: AnimalModel) -> None:
    mask = atlas(model, 64).mask
    rows, columns = np.nonzero(mask)
    own_place = to_linear(np.array([rows, columns, 0 * rows], np.uint8))
    source = paint(model, lambda texels: own_place, 64)[..., :2]
    distance = np.linalg.norm(source - np.moveaxis(np.indices((64, 64)), 0, -1), axis=-1)
    exact = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    np.testing.assert_allclose(distance, exact, rtol=0.05, atol=1e-4)


def test_the_figure_fits_a_model_of_any_size_and_place(model: AnimalModel) -> None:
    moved = dataclasses.replace(model, template=model.template * 0.6 + np.array([2, 0, 0], np.float32))
    np.testing.assert_allclose(figure(moved).points, figure(model).points, atol=1e-4)


def flat_waves(period_at: np.poly1d, angle: float, seed: int) -> tuple[Waves, Delaunay]:
    """Waves on the unit square, whose period depends on y, with wave vectors of random sign."""
    rng = np.random.default_rng(seed)
    mesh = Delaunay(np.indices((31, 31)).reshape(2, -1).T / 30 + rng.uniform(-1e-3, 1e-3, (961, 2)))
    vertices = np.column_stack([mesh.points, np.zeros(961)])
    number = rng.choice([-1, 1], 961) * 2 * np.pi / period_at(vertices[:, 1])
    vectors = np.outer(number, [np.cos(angle), np.sin(angle), 0])
    faces = mesh.simplices[np.linalg.norm(face_areas(vertices, mesh.simplices), axis=1) > 3e-4]
    return solve_waves(vertices, faces, vectors, rng.uniform(-3, 3, 961), np.full(961, 30), np.zeros(961)), mesh


def waves_at(waves: Waves, mesh: Delaunay, points: np.ndarray) -> np.ndarray:
    corners = mesh.simplices[mesh.find_simplex(points)]
    weights = barycentric(mesh.points[corners], points).astype(np.float32)
    return waves.at(np.column_stack([points, np.zeros(len(points))]), corners, weights)


@quick
@given(st.floats(0.02, 0.2), st.floats(0, np.pi), seeds)
def test_an_even_field_gives_a_plane_wave_even_finer_than_the_mesh(period: float, angle: float, seed: int) -> None:
    points = np.random.default_rng(seed).uniform(0.1, 0.9, (500, 2))
    found = np.cos(np.pi * waves_at(*flat_waves(np.poly1d([period]), angle, seed), points))
    phase = points @ [np.cos(angle), np.sin(angle)] * 2 * np.pi / period
    basis = np.column_stack([np.cos(phase), np.sin(phase)])
    amplitudes = np.linalg.lstsq(basis, found, rcond=None)[0]
    assert np.linalg.norm(amplitudes) == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(basis @ amplitudes, found, atol=0.03)


def test_stripes_fork_to_keep_their_spacing() -> None:
    waves, mesh = flat_waves(np.poly1d([-0.05, 0.1]), 0, 0)
    x = np.linspace(0.01, 0.99, 600)
    for y in (0.1, 0.9):
        count = count_runs(waves_at(waves, mesh, np.column_stack([x, np.full(600, y)])) < 0.5)
        assert count == pytest.approx(0.98 / (0.1 - 0.05 * y), abs=2)


@quick
@given(seeds)
def test_noise_is_smooth_and_standard(seed: int) -> None:
    rng = np.random.default_rng(seed)
    noise, points = Noise(rng), rng.uniform(-3, 3, (5000, 3))
    values = noise(points, 0.1)
    assert np.abs(values.mean(1)).max() < 0.1 and np.abs(values.std(1) - 1).max() < 0.1
    assert np.abs(noise(points + 1e-4, 0.1) - values).max() < 0.03


@quick
@given(st.floats(-0.15, 0.15), st.floats(-0.04, 0.04))
def test_white_balance_takes_a_cast_off_stripes(warmth: float, green: float) -> None:
    stripes = to_srgb(np.repeat([0.6, 0.02], 150).reshape(1, -1, 3) * np.exp([warmth, green, -warmth]))
    balanced = to_linear(with_gains(stripes, white_balance(stripes[0])))[0, 0]
    assert np.ptp(balanced) < 0.025
    assert balanced @ LUMA == pytest.approx(to_linear(stripes[0, 0]) @ LUMA, rel=0.02)


def test_white_balance_whitens_a_zebra_and_leaves_a_brown_horse_brown(model: AnimalModel) -> None:
    def tint(texture: np.ndarray) -> float:
        return float(np.ptp(np.log(to_linear(texture[atlas(model, 256).mask]).mean(0))))

    zebra, brown = (make_subject(model, "zebra", np.random.default_rng(5), 256, c) for c in ("plains_zebra", "brown"))
    assert tint(zebra.textures[1]) < 0.5 * tint(zebra.textures[0])
    assert tint(brown.textures[1]) > 0.95 * tint(brown.textures[0])

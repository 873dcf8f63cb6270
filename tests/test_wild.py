"""Herds, truncation and viewpoints: the laws that every wild sample keeps."""

import itertools
import shutil

import cv2
import numpy as np
import pytest
from conftest import WILD
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from test_dataset import assert_same
from test_render import in_blender
from threadpoolctl import threadpool_limits
from viewing import altering, copy_of

import generator
import grevy
from generator import options as generator_options
from generator.backgrounds import Catalogue
from generator.herd import companions
from generator.maker import IN_SIGHT, SampleMaker, make_renderer
from generator.options import Options, make_options
from generator.render.raster import Raster
from generator.viewpoints import draw_viewpoint, truncated
from grevy.dataset.format import ANIMAL_FIELDS, split_of
from grevy.frame import Frame, near
from grevy.model.subject import Subject
from train.streaming import Studio

FEATURES = tuple(generator_options.WILD)
COLOURS = {0: (255, 0, 0), 2: (0, 255, 0), 3: (0, 0, 255), 4: (255, 255, 0)}
"""Of subject 4 and its companions."""


def plain_maker(**values):
    """Of subject 4, where every subject is the template in one of the `COLOURS`."""
    model = grevy.built_in_model()

    def subject_of(number):
        textures = np.full((2, 256, 256, 3), COLOURS[number], np.uint8)
        return Subject("plain", np.zeros(len(model.shape_dirs), np.float32), np.zeros_like(model.template), textures)

    return SampleMaker(Options(**{"preset": "paper", "size": 128} | values), model, Catalogue(""), 4, subject_of)


def herds(dataset):
    """For each sample, the stored labels of each of its animals."""
    return [[dataset.sample(i, a, ANIMAL_FIELDS) for a in range(s["animal_count"])] for i, s in enumerate(dataset)]


def test_a_preset_only_gives_defaults(tmp_path):
    def shares(options):
        return {feature: options.settings()[f"{feature}_share"] for feature in FEATURES}

    (config := tmp_path / "recipe.toml").write_text('preset = "paper"\nherd-share = 0.5')
    none = dict.fromkeys(FEATURES, 0)
    assert shares(make_options({})) == generator_options.WILD and all(generator_options.WILD.values())
    assert shares(make_options({"preset": "paper"})) == none
    assert shares(make_options({"foliage_share": 1}, config)) == none | {"herd": 0.5, "foliage": 1}
    assert shares(make_options({"preset": "wild"}, config)) == generator_options.WILD | {"herd": 0.5}
    assert make_options({"herd_share": 0}).share("herd") == 0
    for values, message in (({"herd_share": 35}, "--herd-share cannot be 35"), ({"preset": "zoo"}, "paper")):
        with pytest.raises(grevy.GrevyError, match=message):
            make_options(values)


def test_the_paper_preset_shows_one_clean_whole_animal(small):
    for sample in small:
        assert (sample["animal_count"], sample["occlusion"], sample["truncation"]) == (1, 0, 0)
        assert np.array_equal(sample["silhouette"], sample["whole_silhouette"]) and 3400 < sample["K"][0, 0] < 4700


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_leaves_the_rest_of_the_sample_alone(feature):
    before, after = (plain_maker(**{f"{feature}_share": share}).make(1, Raster()) for share in (0, 1))
    old, new = before.scene.animals[0], after.scene.animals[0]
    assert not np.array_equal(before.image, after.image)
    assert np.array_equal(old.pose[1:], new.pose[1:]) and np.array_equal(old.betas, new.betas)
    assert before.scene.background_id == after.scene.background_id
    if feature in ("matched_light", "degradation"):
        assert_same(before.labels[0], after.labels[0])
    if feature != "viewpoint":
        np.testing.assert_allclose(before.scene.camera.position, after.scene.camera.position, atol=1e-3)


@given(st.integers(0, 40) | st.integers(0, 10**6))
def test_companions_are_training_subjects_that_the_dataset_must_have(subject):
    found = companions(subject)
    assert found and all(split_of(number) == "train" and 0 <= number <= subject for number in found)
    assert len(set(found) - {subject}) == 3 or subject < 4


def test_visible_masks_are_disjoint_and_within_the_whole_ones(wild):
    animals = herds(wild)
    assert {len(herd) for herd in animals} >= {1, 2, 3}
    for herd in animals:
        assert np.sum([animal["silhouette"] for animal in herd], axis=0).max() == 1
        assert herd[0]["occlusion"] <= 1 - IN_SIGHT + 1e-6
        assert all(split_of(animal["subject"]) == "train" for animal in herd[1:])
        for animal in herd:
            seen, whole, (x, y, flags) = animal["silhouette"], animal["whole_silhouette"], animal["keypoints"].T
            assert seen.any() and not (seen & ~whole).any()
            assert animal["occlusion"] == pytest.approx(1 - seen.sum() / whole.sum(), abs=1e-6)
            inside = np.maximum(abs(x - 95.5), abs(y - 95.5)) < 96
            assert not flags[~inside].any() and (inside.all() or animal["truncation"] > 0)
            at = np.rint(y[flags > 0]).astype(int), np.rint(x[flags > 0]).astype(int)
            assert not (whole & ~seen)[at].any(), "no seen keypoint lies on what is hidden"
    assert any(herd[0]["truncation"] > 0.1 for herd in animals) and any(herd[0]["occlusion"] > 0.1 for herd in animals)
    assert grevy.verify(wild.root, workers=1).problems == []


def test_keypoints_of_another_convention_are_hidden_by_the_same_things(wild):
    again = grevy.open_dataset(wild.root, convention="smalst")
    for i, herd in enumerate(herds(wild)):
        for a, animal in enumerate(herd):
            with threadpool_limits(1):  # as in the workers: with more, BLAS rounds long sums differently
                assert np.array_equal(again.sample(i, a, ["keypoints"])["keypoints"], animal["keypoints"])


def test_animals_stand_apart_on_one_ground_before_the_camera():
    maker, sides = plain_maker(herd_share=1, viewpoint_share=0.7, truncation_share=0.3), set()
    for index in range(30):
        frame = next(maker.views(index))[1]
        bodies = frame.world.reshape(frame.count, -1, 3)
        assert frame.vertices[:, 2].min() > near(frame.model.length)
        assert all(-0.01 < body[:, 2].min() < 0.3 for body in bodies)  # a gallop has a flight phase
        depths = frame.vertices[:, 2].reshape(frame.count, -1).mean(axis=1)
        sides |= set(np.sign(depths[1:] - depths[0]))
        for pair in itertools.combinations(bodies, 2):
            edges = np.vstack([ConvexHull(body[:, :2]).equations for body in pair])
            common = linprog([0, 0], edges[:, :2], -edges[:, 2], bounds=(None, None))
            assert common.status == 2, "seen from above, no point lies within both"
    assert sides == {-1, 1}


def painted(renderer):
    """Herds in plain colours, once in each order, in a renderer that has drawn other herds before."""
    options = {"herd_share": 0.7, "truncation_share": 0.4, "size": 96, "cycles_samples": 2, "hue_noise": 0}
    maker = plain_maker(renderer=renderer, **options)
    own = make_renderer(maker.options, maker.model)
    return [maker.make(index, own) for index in (*range(16), *reversed(range(16)))]


@pytest.mark.parametrize("renderer", ["raster", "hybrid", "cycles"])
def test_every_renderer_paints_each_animal_where_its_mask_is(renderer):
    made = painted(renderer) if renderer == "raster" else in_blender(painted, renderer)
    assert len({len(sample.labels) for sample in made}) > 2
    for sample, again in zip(made[:16], made[::-1], strict=False):
        assert np.array_equal(sample.image, again.image)
        for animal, labels in zip(sample.scene.animals, sample.labels, strict=True):
            inner = cv2.erode(labels["silhouette"].view(np.uint8), np.ones((3, 3))) > 0
            pixels, lit = sample.image[inner].astype(int), np.array(COLOURS[animal.subject]) > 0
            assert np.sum(pixels[:, lit].min(axis=1) <= pixels[:, ~lit].max(axis=1)) <= 0.05 * len(pixels)


@given(st.integers(0, 2**32), st.sampled_from([64, 640]))
@settings(max_examples=150)
def test_photographers_stay_above_the_ground_and_cut_only_when_asked(model, seed, size):
    rng = np.random.default_rng(seed)
    whole = draw_viewpoint(rng, model.template, model.length, size)
    cut = truncated(rng, whole, model.template)
    frames = [Frame(model, camera, [camera.from_world(model.template)]) for camera in (whole, cut)]
    assert whole.position[2] > 0.09 * model.length and np.allclose(cut.position, whole.position, atol=1e-3)
    assert frames[0].truncation(0) == 0 and 0 < frames[1].truncation(0) < 0.85
    assert np.ptp(frames[0].pixels, axis=0).max() / size > 0.2
    for frame in frames:
        assert frame.vertices[:, 2].min() > 0.3 * model.length
        np.testing.assert_allclose(frame.camera.R @ frame.camera.R.T, np.eye(3), atol=1e-5)
        assert frame.camera.K[:2, 2].tolist() == [(size - 1) / 2] * 2


def test_counts_workers_and_resuming_do_not_change_a_herd(wild, tmp_path):
    options = WILD | {"subjects": 3, "per_subject": 3, "workers": 2, "out": tmp_path / "set", "quiet": True}
    first = generator.generate(**options)
    shutil.rmtree(first.root / "subjects")
    for span in first.spans[:-1]:
        span.path(first.root).unlink()
    resumed, expected = generator.generate(**options), herds(wild)
    for i, herd in enumerate(herds(resumed)):
        same = i // 3 * 6 + i % 3
        assert np.array_equal(resumed[i]["image"], wild[same]["image"])
        for animal, other in zip(herd, expected[same], strict=True):
            assert_same(animal, other)


def test_a_stream_has_the_same_herds(wild):
    studio = Studio(make_options(WILD), wild.model, Catalogue(""))
    maker = studio.maker(3)
    for index, herd in enumerate(herds(wild)[18:]):
        with threadpool_limits(1):
            made = studio.make(maker, index)
        assert np.array_equal(made.image, wild[18 + index]["image"])
        assert [animal.subject for animal in made.scene.animals] == [animal["subject"] for animal in herd]


def test_verify_finds_a_held_out_companion_and_wrong_shares(wild, tmp_path):
    root, shards = copy_of(wild.root, tmp_path / "set")
    with altering(shards[-1]) as file:
        counts = file["images/animal_count"][()]
        file["animals/subject"][np.cumsum(counts)[counts > 1][0] - 1] = 1
    with altering(shards[0]) as file:
        file["animals/occlusion"][0] += 0.1
        file["animals/truncation"][0] += 0.1
    problems = grevy.verify(root, workers=1).problems
    assert len(problems) == 3
    assert all(word in line for word, line in zip(("occlusion", "truncation", "held-out"), problems, strict=True))

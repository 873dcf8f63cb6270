"""Perches, water and open air: the picture shows what the labels say."""

import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_render import in_blender
from viewing import altering, copy_of

import generator
import grevy
from generator.backgrounds import Catalogue, catalogue, find_backgrounds
from generator.blend import export_blend
from generator.maker import SampleMaker, make_renderer
from generator.options import Options
from generator.render.raster import Raster, Unlit
from generator.surroundings.perches import Sitter, perch
from generator.surroundings.plants import draw_plant
from grevy.dataset.format import FLOW_SIZE
from grevy.frame import ALOFT
from grevy.geometry.camera import project
from grevy.model.atlas import atlas
from grevy.model.subject import Subject

MAGENTA = (255, 0, 255)
OFF_THE_GROUND = ("perch", "lookout", "cling", "swim", "glide")


def plain_maker(*activities, kinds=None, backgrounds=None, **values):
    """Of subject 4. Every subject is the template in `MAGENTA`, which nothing else in a scene is near."""
    model = grevy.built_in_model("bird")

    def subject_of(number):
        textures, kind = np.full((2, 256, 256, 3), MAGENTA, np.uint8), (kinds or {}).get(number, "plain")
        return Subject(kind, np.zeros(len(model.shape_dirs), np.float32), np.zeros_like(model.template), textures)

    values |= {"brightness_noise": 0, "hue_noise": 0, "saturation_noise": 0}
    options = Options(**{"species": "bird", "preset": "paper", "size": 160, "activities": activities} | values)
    return SampleMaker(options, model, backgrounds or Catalogue(""), 4, subject_of)


def inner(mask):
    return cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def distance_to(triangles, point):
    """To the nearest edge, or straight to a face that the point lies over."""
    edges, away = np.roll(triangles, -1, axis=1) - triangles, point - triangles
    along = ((away * edges).sum(axis=-1) / ((edges**2).sum(axis=-1) + 1e-30)).clip(0, 1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    over = ((np.cross(edges, away) * normals[:, None]).sum(axis=-1) > 0).all(axis=1)
    straight = abs((away[over, 0] * normals[over]).sum(axis=1)) / np.linalg.norm(normals[over], axis=1)
    return straight.min(initial=np.linalg.norm(away - along[..., None] * edges, axis=-1).min())


def magenta(image):
    return np.minimum(image[..., 0], image[..., 2]).astype(int) - image[..., 1]


@pytest.mark.parametrize("activity", ["perch", "lookout", "cling", "stand"])
def test_the_mask_is_where_the_picture_shows_the_bird(activity):
    maker, hidden = plain_maker(activity, foliage_share=0.6, viewpoint_share=0.5, herd_share=0.3, size=256), 0
    for index in range(8):
        made = maker.make(index, Unlit())
        seen, whole = (
            np.any([one[name] for one in made.labels], axis=0) for name in ("silhouette", "whole_silhouette")
        )
        assert np.quantile(magenta(made.image)[inner(seen)], 0.002) > 60  # grass may cover half a pixel
        assert magenta(made.image)[inner(~seen)].max() < 200  # half of it may show through a blurred twig
        hidden += np.count_nonzero(inner(whole & ~seen))
    assert hidden > 20


@given(st.sampled_from(["perch", "lookout", "cling"]), st.integers(0, 10**6))
@settings(max_examples=20)
def test_a_perch_meets_both_feet_and_spares_the_trunk(activity, index):
    maker, rng = plain_maker(activity, viewpoint_share=0.5), np.random.default_rng(index)
    frame, model = next(maker.views(index))[1], maker.model
    props = perch(
        rng, maker.prior.places[activity], Sitter.of(frame, 0), draw_plant(rng, model.length, frame.pixel_size)
    )
    triangles = props.points[props.faces]

    def distance(point):
        return distance_to(triangles, point) / model.length

    assert all(min(map(distance, sole[::4])) < 0.012 for sole in frame.world[model.contacts].astype(float))
    assert distance(frame.world[model.faces[model.face_parts == model.trunk]].mean(axis=(0, 1), dtype=float)) > 0.06
    assert frame.altitude > ALOFT and frame.camera.position[2] > 0


def test_water_hides_exactly_what_lies_below_it():
    maker = plain_maker("swim", viewpoint_share=0.5, size=256)
    for index in range(6):
        made, (bare, frame, *_) = maker.make(index, Unlit()), next(maker.views(index))
        labels, camera, pixel = made.labels[0], frame.camera, frame.pixel_size
        rows, columns = np.nonzero(labels["whole_silhouette"])
        rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(camera.K).T
        heights = camera.to_world(rays * frame.depth()[rows, columns, None])[:, 2]
        clear = abs(heights) > 0.02 * pixel
        np.testing.assert_array_equal(labels["silhouette"][rows, columns][clear], heights[clear] > 0)
        np.testing.assert_array_equal(labels["whole_silhouette"], frame.silhouette(0))
        assert labels["occlusion"] > 0.02

        texels = atlas(maker.model, FLOW_SIZE)
        assert texels.sample(frame.world)[labels["uv_visible"][texels.mask], 2].min() > -3 * pixel
        deep = camera.to_world(labels["keypoints_3d"])[:, 2] < -0.08 * maker.model.length
        assert deep.any() and not labels["keypoints"][deep, 2].any()

        # The reflection is a fainter magenta, and lies below the bird.
        assert np.quantile(magenta(made.image)[inner(labels["silhouette"])], 0.002) > 170
        assert magenta(made.image)[inner(~labels["silhouette"])].max() < 170
        mirrored = (magenta(made.image) > magenta(bare) + 20) & inner(~labels["silhouette"])
        assert np.nonzero(mirrored)[0].mean() > np.nonzero(labels["silhouette"])[0].mean()


def test_a_flying_bird_has_no_shadow_or_grass_and_is_seen_from_below_and_above():
    maker, rising = plain_maker("glide", foliage_share=1, size=64), []
    for index in range(30):
        made, (bare, frame, *_) = maker.make(index, Raster()), next(maker.views(index))
        changed = (made.image != bare).any(axis=-1)
        changed[frame.window.slices] &= ~(frame.samples.face >= 0).reshape(len(frame.face), 3, -1, 3).any(axis=(1, 3))
        assert not changed.any() and made.labels[0]["occlusion"] == 0 and frame.camera.position[2] > 0
        rising.append(frame.camera.R[2, 2])
    assert min(rising) < -0.3 and max(rising) > 0.5


def test_the_rims_of_feathers_leave_no_dark_specks():
    maker, specks = plain_maker("stand", size=400), 0
    for index in range(4):
        made = maker.make(index, Raster())
        red, within = made.image[..., 0], inner(made.labels[0]["silhouette"])
        darkest_neighbour = cv2.erode(red, np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8))
        specks += np.count_nonzero(within & (red < 0.7 * darkest_neighbour))
    assert specks < 8, specks


def test_a_flock_shares_its_place_and_kinds_stay_out_of_one_that_is_not_theirs():
    maker, met = plain_maker(herd_share=1, kinds={4: "gull", 3: "duck", 2: "songbird", 0: "songbird"}, size=64), set()
    for index in range(40):
        animals = next(maker.views(index))[2].animals
        (place,) = {maker.prior.places[animal.activity] for animal in animals}
        met |= {(place, maker.subject_of(animal.subject).kind) for animal in animals[1:]}
    assert ("water", "duck") in met and ("ground", "songbird") in met and ("water", "songbird") not in met


def test_photos_stay_behind_a_perch_and_sky_or_water_have_no_background_id(photos):
    photographed = find_backgrounds(str(photos), [])
    ids = {}
    for activity in ("cling", "swim", "glide"):
        maker = plain_maker(activity, backgrounds=photographed, size=64)
        ids[activity] = {next(maker.views(index))[2].background_id for index in range(12)}
    assert ids["cling"] <= {0, 1, 2} and ids["swim"] == {-1} and {-1} < ids["glide"]


@given(
    st.sampled_from([*OFF_THE_GROUND, "peck"]),
    st.sampled_from([600, 20_000]),
    st.sampled_from([0.1, 1]),
    st.sampled_from([(0, 0), (89, 89)]),
    st.integers(0, 10**6),
)
@settings(max_examples=40)
def test_any_camera_that_the_options_allow_gives_a_sample(activity, focal, fill, elevation, index):
    lens = {"focal": focal, "fill": fill, "elevation": elevation}
    made = plain_maker(activity, preset="wild", viewpoint_share=0.2, size=65, **lens).make(index, Raster())
    assert made.image.shape == (65, 65, 3) and made.scene.camera.position[2] > 0
    assert all(
        one["silhouette"].any() and not (one["silhouette"] & ~one["whole_silhouette"]).any() for one in made.labels
    )


def test_backdrops_are_seen_through_a_long_lens_whose_ground_lies_under_the_feet(monkeypatch):
    lenses, blank = [], np.zeros((64, 64, 3), np.uint8)
    monkeypatch.setattr(catalogue, "paint_backdrop", lambda _, camera, *more: lenses.append(camera) or blank)
    for index in range(20):
        scene = next(plain_maker("stand", preset="wild", herd_share=0, size=64).views(index))[2]
        foot = [*project(scene.camera.from_world(np.zeros((1, 3))), scene.camera.K)[0], 1]
        assert lenses[-1].ground_from_pixel[2] @ foot > 0
        next(plain_maker("lookout", size=64).views(index))
    assert len(lenses) > 20 and all(one.K[0, 0] > 10 * one.width and one.position[2] > 0 for one in lenses)


def test_a_stage_has_only_ground(tmp_path):
    maker = plain_maker(stage=tmp_path / "yard.blend", size=64)
    assert all(next(maker.views(index))[1].on_ground for index in range(8))
    with pytest.raises(grevy.GrevyError, match="can only be: stand, walk"):
        generator.generate(out=tmp_path / "out", species="bird", stage=tmp_path / "yard.blend", activities=["swim"])
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    options = {"subjects": 2, "per_subject": 10, "size": 128, "texture_size": 256, "renderer": "raster", "workers": 1}
    options |= {"species": "bird", "preset": "paper", "herd_share": 0.3, "activities": OFF_THE_GROUND}
    return generator.generate(
        out=tmp_path_factory.mktemp("birds") / "data", quiet=True, backgrounds="builtin", **options
    )


def test_a_dataset_without_foliage_verifies_though_perches_hide_some_of_it(birds):
    assert grevy.verify(birds.root).problems == []
    assert any(sample["occlusion"] > 0 and sample["animal_count"] == 1 for sample in birds)


@pytest.mark.full
def test_verify_finds_a_mask_that_shows_what_is_under_water(tmp_path):
    options = {"subjects": 1, "per_subject": 1, "size": 128, "texture_size": 256, "renderer": "raster", "quiet": True}
    made = generator.generate(out=tmp_path / "made", species="bird", preset="paper", activities=["swim"], **options)
    root, (shard,) = copy_of(made.root, tmp_path / "wrong")
    with altering(shard) as file:
        file["animals/silhouette"][0] = file["animals/whole_silhouette"][0]
    assert any("under water" in problem for problem in grevy.verify(root).problems)


def rendered(name, makers):
    renderer = make_renderer(dataclasses.replace(makers[0].options, renderer=name), makers[0].model)
    return [maker.make(1, renderer) for maker in makers]


def with_each_renderer():
    makers = [plain_maker(activity, size=128, cycles_samples=16) for activity in ("perch", "swim", "glide")]
    return [rendered(name, makers) for name in ("raster", "hybrid", "cycles")]


@pytest.mark.full
def test_all_renderers_give_the_same_labels_and_nearly_the_same_picture():
    for *fast, traced in zip(*in_blender(with_each_renderer), strict=True):
        seen = traced.labels[0]["silhouette"]
        for made, limit in zip(fast, (20, 12), strict=True):
            for name, value in traced.labels[0].items():
                np.testing.assert_array_equal(made.labels[0][name], value)
            errors = abs(made.image.astype(int) - traced.image)
            assert errors[inner(seen)].mean() < limit and errors[inner(~seen)].mean() < 1


@pytest.mark.full
def test_a_bird_opens_in_blender(birds, tmp_path):
    assert in_blender(export_blend, birds.root, 0, tmp_path / "bird.blend").stat().st_size > 10_000

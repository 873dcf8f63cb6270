"""What scenes are drawn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from generator.lighting import draw_light
from generator.options import Options
from generator.sampling import Stream, draw_animal, draw_camera, into_camera_frame, pose_source, stream
from generator.subjects import make_subject
from grevy.geometry.camera import project


@pytest.fixture(scope="module")
def subject(model):
    return make_subject(model, "zebra", np.random.default_rng(0), 256)


def test_the_papers_proportion_of_pose_sources():
    sources = [pose_source(index, Options().key_pose_share) for index in range(1285)]
    assert (sources.count("prior"), sources.count("key")) == (1000, 285)
    assert sources[:10].count("key") == 2


def test_streams_differ_in_every_part_of_their_key():
    keys = [(0, Stream.POSE, 0, 0), (1, Stream.POSE, 0, 0), (0, Stream.LIGHT, 0, 0), (0, Stream.POSE, 1, 0)]
    keys += [(0, Stream.POSE, 0, 1), (0, Stream.POSE, 0)]
    assert len({stream(*key).random() for key in keys * 2}) == len(keys)


def test_views_go_all_round_and_keep_the_animal_in_frame(model, subject):
    options, azimuths, focals, spans, betas, textures = Options(), [], [], [], [], []
    for index in range(300):
        animal, rest = draw_animal(options, model, subject, (0, index))
        vertices = model.posed(rest, animal.pose, animal.translation).vertices
        camera = draw_camera(options, np.random.default_rng(index), vertices, np.ptp(rest.vertices[:, 0]))
        seen = model.posed(rest, *into_camera_frame(animal.pose, animal.translation, rest.joints[0], camera)).vertices
        np.testing.assert_allclose(camera.to_world(seen), vertices, atol=1e-4)
        pixels = project(seen, camera.K)
        assert pixels.min() > 0 and pixels.max() < 639 and camera.position[2] > 0
        azimuths.append(np.arctan2(*camera.position[1::-1]))
        focals.append(camera.K[0, 0])
        spans.append(np.ptp(pixels, axis=0).max())
        betas.append(animal.betas - subject.betas)
        textures.append(animal.texture_id)
    assert np.histogram(azimuths, 8, (-np.pi, np.pi))[0].min() > 20
    assert np.mean(focals) == pytest.approx(4000, rel=0.02) and np.std(focals) == pytest.approx(240, rel=0.2)
    assert 330 < np.median(spans) < 480
    np.testing.assert_allclose(np.std(betas, axis=0), np.full(20, options.shape_noise), rtol=0.2)
    assert 0.4 < np.mean(textures) < 0.6


@given(st.integers(0, 999), st.floats(600, 20_000), st.floats(0.1, 1), st.floats(0, 89), st.sampled_from([64, 2048]))
def test_any_allowed_camera_sees_the_whole_animal(model, seed, focal, fill, elevation, size):
    options = Options(focal=focal, fill=fill, elevation=(elevation, 89), size=size, translation_noise=0.3)
    rng = np.random.default_rng(seed)
    camera = draw_camera(options, rng, model.template, model.length)
    seen = camera.from_world(model.template)
    pixels = project(seen, camera.K)
    assert seen[:, 2].min() > 0.1 and pixels.min() > 0 and pixels.max() < size - 1
    towards, sun, sky = draw_light(rng, camera)
    assert towards[2] > 0.2 and np.linalg.norm(towards) == pytest.approx(1) and min(*sun, *sky) >= 0

"""Stored labels against the stored parameters, against ray casting, and against the image."""

import cv2
import numpy as np
import pytest

import generator
import grevy
from generator.labels import label_animal
from grevy.colour import to_linear
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.model.atlas import atlas


def first_hit(vertices, faces, points):
    """For rays from the camera through `points`, the depth of the nearest triangle (Möller and Trumbore)."""
    a, b, c = vertices[faces].astype(float).swapaxes(0, 1)
    depths = []
    for ray in points / points[:, 2:]:
        p, q = np.cross(ray, c - a), np.cross(-a, b - a)
        det = ((b - a) * p).sum(axis=1)
        u, v, t = (-a * p).sum(axis=1) / det, q @ ray / det, ((c - a) * q).sum(axis=1) / det
        depths.append(t[(u >= -1e-6) & (v >= -1e-6) & (u + v <= 1 + 1e-6)].min(initial=np.inf))
    return np.array(depths)


def test_keypoints_reproject_from_the_stored_parameters(small):
    model = small.model
    for sample in small:
        vertices = model.posed(model.shaped(sample["betas"], sample["offsets"]), sample["pose"], sample["translation"])[
            0
        ]
        points = grevy.keypoint_weights(model, "smalst").astype(float) @ vertices
        pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), sample["K"].astype(float), None)[0][:, 0]
        assert np.abs(pixels - sample["keypoints"][:, :2]).max() < 0.01
        assert np.abs(points - sample["keypoints_3d"]).max() < 1e-5


def test_box_is_tight_and_the_animal_is_on_the_ground(small):
    for i, sample in enumerate(small):
        rows, columns = np.nonzero(sample["silhouette"])
        assert sample["box"].tolist() == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        lowest = ((small.sample(i, keys=["vertices"])["vertices"] - sample["t"]) @ sample["R"])[:, 2].min()
        assert -0.03 < lowest < (0.4 if sample["activity"] in ("trot", "canter", "gallop") else 0.02)


@pytest.mark.parametrize("i", [0, 7, 14])
def test_depth_and_visibility_agree_with_ray_casting(small, i):
    sample = grevy.open_dataset(small.root, extras=["depth", "parts", "vertices"])[i]
    rng, faces, vertices = np.random.default_rng(i), small.model.faces, sample["vertices"]
    assert ((sample["depth"] > 0) == sample["silhouette"]).all() and (
        (sample["parts"] > 0) == sample["silhouette"]
    ).all()

    left, top, width, height = sample["box"]
    x, y = rng.integers(left, left + width, 80), rng.integers(top, top + height, 80)
    hits = first_hit(vertices, faces, np.column_stack([x, y, np.ones(80)]) @ np.linalg.inv(sample["K"]).T)
    np.testing.assert_allclose(sample["depth"][y, x], np.where(np.isfinite(hits), hits, 0), atol=1e-3)

    texels = atlas(small.model, 256)
    chosen = rng.choice(len(texels.face), 200, replace=False)
    points = texels.sample(vertices)[chosen]
    behind, stored = points[:, 2] - first_hit(vertices, faces, points), sample["uv_visible"][texels.mask][chosen]
    assert (behind[stored] > 0.02).mean() < 0.02, "a seen texel has nothing in front of it"
    assert stored[behind < 1e-3].mean() > 0.8, "only texels at a grazing angle are left out"

    behind = sample["keypoints_3d"][:, 2] - first_hit(vertices, faces, sample["keypoints_3d"])
    seen = sample["keypoints"][:, 2] > 0
    assert seen[behind < 0.02].all() and not seen[behind > 0.2].any()


def test_from_the_left_only_the_left_side_is_seen(model):
    camera = Camera.looking_at(model.template.mean(axis=0), np.pi / 2, 0.1, 16, 4000, 640)
    labels = label_animal(Frame(model, camera, [camera.from_world(model.template).astype(np.float32)]), 0)
    seen = dict(zip(grevy.model.keypoints.CONVENTIONS["smalst"].names, labels["keypoints"][:, 2], strict=True))
    assert all(seen[name] for name in ("leftEye", "leftShoulder", "frontLeftAnkle", "backLeftFoot", "TailTip"))
    assert not any(seen[name] for name in ("rightEye", "rightShoulder", "backRightKnee"))


def test_an_unlit_image_read_through_uv_flow_is_the_texture(tmp_path):
    options = {"subjects": 2, "per_subject": 2, "unlit": True, "image_format": "png", "brightness_noise": 0.15}
    for sample in generator.generate(out=tmp_path / "unlit", preset="paper", backgrounds="builtin", **options):
        # At an island's rim, a texel of the small texture also averages what lies beyond the island.
        inner = cv2.erode(sample["uv_visible"].view(np.uint8), np.ones((3, 3))) > 0
        image, texture = to_linear(sample["image"]), to_linear(sample["texture"])[inner]

        def error(shift, image=image, texture=texture, sample=sample, inner=inner):
            read = cv2.remap(image, sample["uv_flow"] + np.float32(shift), None, cv2.INTER_LINEAR)
            return np.abs(read[inner] - texture).mean() / texture.std()

        assert error((0, 0)) < 0.25
        assert min(error(shift) for shift in ((1, 0), (-1, 0), (0, 1), (0, -1))) > 0.25
        assert min(error(shift) for shift in ((0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))) > error((0, 0))


def test_other_conventions_follow_the_same_rule(small):
    again, awa = (grevy.open_dataset(small.root, convention=name) for name in ("smalst", "awa-pose"))
    for i in range(0, len(small), 3):
        np.testing.assert_allclose(again[i]["keypoints"], small[i]["keypoints"], atol=1e-3)
        eye = awa[i]["keypoints"][awa.keypoint_names.index("left_eye")]
        np.testing.assert_allclose(eye, small[i]["keypoints"][small.keypoint_names.index("leftEye")], atol=1e-3)

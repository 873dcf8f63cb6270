"""The script that measures systematic residuals must find one that was put there."""

import json
import re

import numpy as np
import pytest

from generator.posing import sample_pose
from grevy.geometry.camera import Camera, project
from grevy.model.keypoints import CONVENTIONS, keypoint_weights
from pose_priors.clip_files import load_clips


@pytest.mark.full
def test_a_displaced_landmark_is_found_and_held_out_animals_stay_out(model, tmp_path, capsys, monkeypatch):
    anatomy = pytest.importorskip("benchmarks.anatomy")
    rng, names = np.random.default_rng(0), CONVENTIONS["awa-pose"].names
    rest, weights = model.shaped(np.zeros(len(model.shape_names))), keypoint_weights(model, "awa-pose")
    annotations = []
    for k in range(20):
        stance = sample_pose(model, rest, rng, "prior", ("stand", "walk"))
        points = weights @ model.posed(rest, stance.pose, stance.translation).vertices
        points[names.index("belly_bottom"), 0] += 0.08 if k % 5 else -0.08
        camera = Camera.looking_at(np.array([0, 0, 0.8]), rng.uniform(0, 2 * np.pi), 0.1, 10, 2000, 640)
        keypoints = np.column_stack([project(camera.from_world(points), camera.K), np.full(len(names), 2)])
        annotations.append({"id": k + 1, "image_id": 1, "category_id": 1, "keypoints": keypoints.ravel().tolist()})
    content = {
        "images": [{"id": 1, "file_name": "absent.jpg", "width": 640, "height": 640}],
        "categories": [{"id": 1, "name": "zebra", "keypoints": names}],
        "annotations": annotations,
    }
    (tmp_path / "poses.json").write_text(json.dumps(content))
    anatomy.main(zebra=(tmp_path / "poses.json",))
    printed = capsys.readouterr().out
    assert "16 animals" in printed
    assert 4 < float(re.search(r"bellyBottom +(\S+)", printed)[1]) < 8  # the fits take up some of the 8 cm

    monkeypatch.setattr("generator.priors.clips._CLIPS", 1)  # or a clip of two would take over 32 fits
    content["annotations"] = [annotations[1] | {"id": k} for k in range(5)]
    (tmp_path / "poses.json").write_text(json.dumps(content | {"annotations": annotations[:2]}))
    learning = {"zebra": (tmp_path / "poses.json",), "learn": tmp_path / "draws.png", "clips": tmp_path / "clips.npz"}
    with pytest.raises(SystemExit, match="too few"):
        anatomy.main(**learning)
    (tmp_path / "poses.json").write_text(json.dumps(content))
    anatomy.main(**learning)
    assert 2 <= sum(one.share for one in load_clips(tmp_path / "clips.npz", model.joint_names).values()) <= 4
    assert (tmp_path / "draws.png").exists()

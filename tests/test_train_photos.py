"""Training and fine-tuning on real photos."""

import json
from dataclasses import replace

import pytest
from safetensors.torch import load_file
from trainings import BEST, TINY, same_tensors, train

from grevy import GrevyError
from train import validation

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture(scope="module")
def coco(small, tmp_path_factory):
    """Three photos: one with a mask, one with keypoints and one with both."""
    folder = tmp_path_factory.mktemp("coco")
    images, annotations = [], []
    for i, sample in enumerate(small[:3]):
        images.append({"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 640})
        (folder / f"{i}.jpg").write_bytes(small.locate(i)[0].value("image", small.locate(i)[1]).tobytes())
        x, y, w, h = sample["box"].tolist()
        labels = {"segmentation": [[x, y, x + w, y, x + w, y + h]]} if i != 1 else {}
        labels |= {"keypoints": (sample["keypoints"] * [1, 1, 2]).ravel().tolist()} if i else {}
        annotations.append({"id": i, "image_id": i, "category_id": 1, "bbox": [x, y, w, h], **labels})
    categories = [{"id": 1, "name": "zebra", "keypoints": small.keypoint_names}]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return folder / "a.json"


@pytest.mark.parametrize("preset", TINY)
def test_photos_mix_in_and_pick_the_checkpoint(small, coco, tmp_path, capsys, preset):
    args = "--coco", coco, "--coco-share", 0.5, "--val", coco, "--epochs", 0.3
    state = train(tmp_path, small.root, *args, preset=preset)
    assert "50% photos" in capsys.readouterr().out and state["done"]["samples"] == 8
    assert "in photos" in state["best"]["cases"] and "joint_mm" not in state["best"]["scores"]


def test_photos_alone_fine_tune(finished, coco, tmp_path):
    with pytest.raises(GrevyError, match="--init"):
        train(tmp_path, "--coco", coco)
    with pytest.raises(GrevyError, match="--backbone would change"):
        train(tmp_path, "--coco", coco, "--init", finished, "--backbone", "resnet18")
    state = train(tmp_path, "--coco", coco, "--init", finished, "--epochs", 2)
    assert state["settings"]["preset"] == "points" and state["done"]["steps"] == 2
    before, after = (load_file(run / BEST)["network.encoder.heat.weight"] for run in (finished, tmp_path))
    assert 0 < (after - before).abs().max() < 3 * state["settings"]["learning_rate"]


def test_fine_tuning_that_does_harm_keeps_the_first_weights(finished, coco, tmp_path, monkeypatch):
    score = validation.Validator.__call__

    def judged(self, network, step):
        verdict = score(self, network, step)
        return verdict._replace(result=replace(verdict.result, merit=1 / (1 + step)))

    monkeypatch.setattr(validation.Validator, "__call__", judged)
    with pytest.raises(GrevyError, match="a COCO file with --coco"):
        train(tmp_path, coco, "--init", finished)
    assert train(tmp_path, "--coco", coco, "--val", coco, "--init", finished, "--epochs", 1)["best"]["step"] == 0
    assert same_tensors(tmp_path / BEST, finished / BEST)

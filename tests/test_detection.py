"""The detector, its boxes and their tracks."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import Oracle

import generator
import grevy
from grevy import GrevyError, Predictor, Search
from grevy.detection.boxes import SAME_ANIMAL, Detection, distinct, overlaps
from grevy.detection.tracking import Tracker

BOXES = st.tuples(*[st.integers(0, 12)] * 2, *[st.integers(1, 20)] * 2).map(lambda box: np.array(box, float))


@given(BOXES, BOXES)
def test_overlap_counts_pixels(one, other):
    a, b = ({(i, j) for i in range(x, x + w) for j in range(y, y + h)} for x, y, w, h in np.int64([one, other]))
    assert overlaps([one], [other])[0, 0] == pytest.approx(len(a & b) / len(a | b))


@given(st.lists(BOXES, max_size=8))
def test_distinct_boxes_are_apart_and_stay(boxes):
    kept = distinct(Detection(box, "zebra", 1 / (k + 1)) for k, box in enumerate(boxes))
    assert np.triu(overlaps(*[[one.box for one in kept]] * 2), 1).max(initial=0) <= SAME_ANIMAL
    assert bool(kept) == bool(boxes) and {one.score for one in distinct(kept)} == {one.score for one in kept}


def test_one_animal_counts_once_and_a_foal_before_its_mother_counts_too():
    mother, foal = (
        Detection(np.array([0.0, 0, 200, 150]), "zebra", 0.9),
        Detection(np.array([80.0, 70, 120, 80]), "zebra", 1),
    )
    as_horse, legless = Detection(mother.box + 4, "horse", 0.85), Detection(np.array([1.0, 0, 199, 85]), "zebra", 0.95)
    assert [one.score for one in distinct([foal, as_horse, legless, mother])] == [0.9, 1]


@given(st.lists(st.lists(BOXES, max_size=4), max_size=6))
def test_a_frame_has_each_track_once_and_a_still_one_keeps_them(frames):
    tracker = Tracker()
    for time, boxes in enumerate(frames):
        tracks = tracker.follow(boxes, 0.4 * time)
        assert len(set(tracks)) == len(boxes)
        assert all((tracker.open[track].box == box).all() for track, box in zip(tracks, boxes, strict=True))


def test_a_track_ends_after_a_second_without_its_animal():
    tracker, box = Tracker(), np.array([0.0, 0, 9, 9])
    frames = [(0, [box]), (5, [box + 20, box]), (5.9, []), (6.1, [box]), (7.2, []), (7.4, [box])]
    assert [tracker.follow(boxes, time) for time, boxes in frames] == [[1], [2, 1], [], [1], [], [3]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny DETR that always sees a zebra, with a score of 0.9, at the lower right, reaching past the photo."""
    import torch
    import transformers

    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=3, id2label={0: "Zebra", 1: "cow"}, **sizes)
    network, place = transformers.DetrForObjectDetection(config), tmp_path_factory.mktemp("detector")
    biases = torch.tensor([0.9, 0.05, 0.05]).log(), torch.tensor([0.75, 0.8, 0.25, 0.6]).logit()
    for layer, bias in zip((network.class_labels_classifier, network.bbox_predictor.layers[-1]), biases, strict=True):
        layer.load_state_dict({"weight": torch.zeros_like(layer.weight), "bias": bias})
    network.save_pretrained(place)
    transformers.DetrImageProcessor().save_pretrained(place)
    return place


def test_a_folders_detector_gives_boxes_in_the_photos_pixels(folder, truth, capfd):
    capfd.readouterr()
    predictor = Predictor(Oracle(truth), search=Search(folder, size=64))
    for height, width in ((200, 400), (1600, 800)):
        (found,) = predictor.find(np.zeros((height, width, 3), np.uint8)[:, ::-1])
        assert (found.species, found.detector_score) == ("zebra", 0.9)
        assert found.box.tolist() == [0.625 * width, 0.5 * height, 0.25 * width, 0.5 * height]
    assert predictor.find(np.zeros((3, 5000, 3), np.uint8)) == predictor.detector(truth.photo, ["cow"]) == []
    assert Predictor(Oracle(truth), search=Search(folder, 0.95, 64)).find(truth.photo) == []
    assert capfd.readouterr() == ("", "")


def edit(folder, **keys):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | keys))


def with_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "There is no folder"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "no object detector"),
        (lambda folder: edit(folder, encoder_layers=2), "lacks weights"),
        (lambda folder: edit(folder, id2label={0: "cat", 1: "cow"}), "no class 'zebra' or 'horse', only cat, cow"),
        (with_code, "custom code"),
    ],
)
def test_a_bad_detector_is_refused_and_runs_nothing(folder, truth, tmp_path, spoil, cause):
    spoil(own := shutil.copytree(folder, tmp_path / "own"))
    with pytest.raises(GrevyError, match=cause):
        Predictor(Oracle(truth), search=Search(own)).find(truth.photo)
    assert not (own / "ran").exists()


def test_without_the_hub_the_message_says_how_to_go_on(truth, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(GrevyError, match=r"Cannot download the detector facebook/detr-resnet-50 .*--detector .*--box"):
        Predictor(Oracle(truth)).find(truth.photo)


@pytest.mark.full
def test_the_real_detector_finds_generated_zebras_side_by_side(checkpoint, tmp_path):
    options = {"subjects": 2, "per_subject": 1, "renderer": "raster", "backgrounds": "builtin", "workers": 1}
    left, right = grevy.open_dataset(generator.generate(out=tmp_path, preset="paper", quiet=True, **options).root)
    found = Predictor(checkpoint).find(np.hstack([left["image"], right["image"]]))
    boxes = [left["box"], right["box"] + (left["image"].shape[1], 0, 0, 0)]
    assert [one.species for one in found] == ["zebra"] * 2
    assert overlaps([one.box for one in found], boxes).diagonal().min() > 0.7

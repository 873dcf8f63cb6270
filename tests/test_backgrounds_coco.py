"""Choosing background photos by their COCO annotations."""

import pytest
from photo_folders import LICENCES, coco, names, record

import grevy
from generator.backgrounds import find_backgrounds


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GREVY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("photos", "file", "spec"),
    [
        ("val2017", "annotations/instances_val2017.json", "."),
        ("val2017", "annotations/instances_val2017.json", "val2017"),
        ("val2017", "annotations/instances_val2017.json", "annotations/instances_val2017.json"),
        ("images/val2017", "annotations/instances_val2017.json", "images"),
        ("images/val2017", "annotations/instances_val2017.json", "images/val2017"),
        ("images", "annotations/instances_default.json", "."),
        ("images", "annotations/instances_default.json", "images"),
        ("images", "labels.json", "labels.json"),
        (".", "labels.json", "labels.json"),
    ],
)
def test_photos_of_the_species_are_left_out_in_every_layout(photos, file, spec, tmp_path, capfd):
    coco(tmp_path / "coco", photos, file)
    assert names(tmp_path / "coco" / spec, tmp_path) == ["2.jpg", "3.jpg", "4.jpg"]
    assert names(tmp_path / "coco" / spec, tmp_path, "horse") == ["0.jpg", "1.jpg", "3.jpg", "4.jpg"]
    assert capfd.readouterr() == ("", "")


def test_a_root_serves_every_split_whose_photos_it_has(tmp_path):
    for split in ("train2017", "val2017"):
        coco(tmp_path / "coco", split, f"annotations/instances_{split}.json")
    (tmp_path / "coco/annotations/instances_val2014.json").write_text("never parsed")
    assert names(tmp_path / "coco", tmp_path) == [f"{s}2017/{i}.jpg" for s in ("train", "val") for i in (2, 3, 4)]
    assert names(tmp_path / "coco/train2017", tmp_path) == ["2.jpg", "3.jpg", "4.jpg"]


def test_photos_of_every_species_of_the_model_are_left_out(tmp_path):
    catalogue = find_backgrounds(str(coco(tmp_path / "coco")), [*grevy.built_in_model().coco_classes, "okapi"])
    assert [entry["name"] for entry in record(catalogue, tmp_path)] == ["3.jpg", "4.jpg"]
    assert "left out 3 with a horse or zebra; the annotations have no class 'okapi'" in catalogue.summary


def test_the_summary_warns_when_the_annotations_lack_the_class(tmp_path):
    assert "no class 'okapi'" in find_backgrounds(str(coco(tmp_path / "coco")), ["okapi"]).summary


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_annotations_saved_on_windows_read_the_same(encoding, tmp_path):
    file = coco(tmp_path / "coco", "images", "labels.json")
    file.write_text(file.read_text().replace('"file_name": "', '"file_name": "images\\\\'), encoding=encoding)
    assert names(file, tmp_path) == ["2.jpg", "3.jpg", "4.jpg"]


def test_the_licence_filter_and_the_credit_in_the_record(tmp_path):
    file = coco(tmp_path / "coco")
    assert names(file, tmp_path, licences=("BY-NC", "7")) == ["3.jpg", "4.jpg"]
    (entry,) = record(find_backgrounds(str(file), ["zebra"], ("by",)), tmp_path)
    assert (entry["name"], entry["licence"], entry["source"]) == ("2.jpg", LICENCES[1]["url"], "http://example.org/2")
    assert str(tmp_path) not in (tmp_path / "record.json").read_text()

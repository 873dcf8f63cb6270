"""`grevy predict` with a detector, and its table."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from commanding import Blobs, commanding, field, rows
from oracles import BOX, SIDE, Oracle
from PIL import Image
from pycocotools.coco import COCO

from grevy import GrevyError, Predictor
from grevy.folders import holding
from grevy.metrics import pck_size
from grevy.model.keypoints import CONVENTIONS
from grevy.networks.points import Located
from grevy.prediction.overview import draw_all

ZEBRAS, HORSE = [(100, 10, 50, 30), (0, 50, 40, 40)], (50, 40, 44, 36)


class Unsure(Oracle):
    """Expects to miss the left eye by 0.2 places, and all else by 0.01."""

    def predict(self, images, thorough):
        spreads = torch.full((len(images), 84, 2), 0.01)
        spreads[:, self.body.model.landmark_names.index("leftEye"), 0] = 0.2
        parts = torch.zeros(len(images), 2, 8, 8)
        located = Located(None, spreads, None, parts, parts[:, 0], None)
        return super().predict(images, thorough)._replace(located=located)


@pytest.fixture
def predict(truth, tmp_path, monkeypatch):
    command = commanding(truth, tmp_path, monkeypatch)
    Path("trap").mkdir()
    Image.fromarray(field(ZEBRAS, [HORSE])).save("trap/herd.png")
    Image.fromarray(field()).save("trap/grass.png")
    return command


def test_every_animal_of_a_herd_has_a_row_and_an_empty_photo_is_no_error(predict, truth, capsys):
    written = predict("trap", network=Unsure(truth))
    said = capsys.readouterr().out
    assert "No zebra or horse was found in trap/grass.png" in said and "--whole" in said and "3 animals" in said
    coco, table = COCO("out/predictions.json"), rows()
    assert [len(coco.imgToAnns[id]) for id in coco.imgs] == [0, 3]
    assert Image.open(Path("out", coco.imgs[2]["overlay"])).size == (160, 96)
    assert [(row["species"], row["at_edge"], row["overlay"]) for row in table] == [
        ("zebra", "1", "herd_1.overlay.jpg"),
        ("horse", "0", "herd_2.overlay.jpg"),
        ("zebra", "0", "herd_3.overlay.jpg"),
    ]
    for row, one, box in zip(table, written["annotations"], [ZEBRAS[1], HORSE, ZEBRAS[0]], strict=True):
        assert (row["file"], row["frame"], coco.cats[one["category_id"]]["name"]) == (
            "trap/herd.png",
            "",
            row["species"],
        )
        assert tuple(float(row[f"box_{name}"]) for name in ("left", "top", "width", "height")) == box
        names = CONVENTIONS["smalst"].names
        cells = np.array([[row[f"{name}_{what}"] for what in ("x", "y", "visible", "confidence")] for name in names])
        assert np.allclose(cells[:, :3].astype(float), np.reshape(one["keypoints"], (-1, 3)) - (0, 0, 1), atol=0.006)
        saved = np.load(Path("out", one["files"][3]))["keypoint_confidences"]
        assert cells[:, 3].astype(float).tolist() == one["keypoint_confidences"] == saved.round(3).tolist()
        assert saved[0] < 0.5 and saved[1:].min() > 0.95
        assert [float(row[name]) for name in truth.proportions._fields] == pytest.approx(truth.proportions, abs=1e-4)
        assert float(row["azimuth_deg"]) == pytest.approx(np.degrees(1.2), abs=10)


def test_find_gives_each_animal_with_its_class(truth):
    predictor = Predictor(Oracle(truth))
    predictor.detector = Blobs()
    found = predictor.find(field(ZEBRAS[:1], [HORSE]))
    assert [(one.species, tuple(one.box)) for one in found] == [("horse", HORSE), ("zebra", ZEBRAS[0])]
    assert found[0].confidences() is None and predictor.find(field()) == []


def test_labels_have_the_species_name_and_not_the_detectors(predict, truth):
    model = replace(truth.model, species={"quagga": truth.model.species["zebra"]})
    Image.fromarray(field(ZEBRAS[:1])).save("one.png")
    written = predict("one.png", "--no-pictures", network=Oracle(replace(truth, model=model)))
    assert written["categories"][0]["name"] == rows()[0]["species"] == "quagga"


def test_a_model_of_no_coco_class_takes_the_whole_photo(predict, truth, capsys):
    model = replace(truth.model, species={"okapi": replace(truth.model.species["zebra"], coco_class="okapi")})
    written = predict("trap/grass.png", "--no-pictures", network=Oracle(replace(truth, model=model)))
    assert written["annotations"][0]["input_bbox"] == [0, 0, 160, 96] and "whole picture" in capsys.readouterr().out
    assert rows()[0]["species"] == rows()[0]["detector_score"] == rows()[0]["leftEye_confidence"] == ""


def test_confidences_are_the_chance_of_a_near_miss_and_change_sides_in_a_mirror(truth):
    found, mirrored = (Predictor(Unsure(truth), mirrored=side)(truth.photo, BOX) for side in (False, True))
    misses = np.random.default_rng(0).gamma(2, 0.2 * SIDE / 2 / 2, 100_000)
    assert misses.mean() == pytest.approx(found.errors.max(), rel=0.01)
    assert found.confidences()[0] == pytest.approx(np.mean(misses < 0.05 * pck_size(BOX, 256 / 246)), abs=0.005)
    for name, convention in CONVENTIONS.items():
        assert np.allclose(mirrored.confidences(name), found.confidences(name)[list(convention.flip)])


def test_other_photos_lose_nothing_even_under_the_same_name(predict):
    predict("trap/grass.png")
    assert rows() == []
    predict("trap/herd.png", "--whole")
    assert json.loads(Path("out/predictions-1.json").read_text())["images"][0]["file_name"] == "../trap/grass.png"
    before = {path.name.replace("ions.", "ions-2."): path.read_bytes() for path in Path("out").glob("[hp]*")}
    Image.fromarray(field(ZEBRAS[:1])).save("trap/herd.png")
    assert predict("trap/herd.png", "--whole")["annotations"][0]["files"][0] == "herd-2.overlay.jpg"
    assert all(Path("out", name).read_bytes() == content for name, content in before.items())


def test_an_edited_table_is_kept_and_two_runs_do_not_share_a_folder(predict):
    predict("trap/herd.png", "--no-pictures")
    Path("out/predictions.csv").write_text("my notes")
    predict("trap/herd.png", "--no-pictures")
    assert Path("out/predictions-1.csv").read_text() == "my notes" and len(rows()) == 3
    with holding(Path("out")), pytest.raises(GrevyError, match="Another run"):
        predict("trap/herd.png")


def test_users_text_stays_text(predict):
    names = ['=1+1,"é"\n.png', "@SUM(1).png", "+a;=b.png"]
    for name in names:
        Image.fromarray(field(ZEBRAS[:1])).save(name)
    Path("map.toml").write_text('[keypoints]\n"=eye" = "leftEye"')
    predict(*names, "--keypoint-map", "map.toml", "--no-pictures")
    assert [row["file"] for row in rows()] == [f"./{name}" for name in names] and "'=eye_x" in rows()[0]
    assert Path("out/predictions.csv").read_bytes().startswith(b'\xef\xbb\xbf"file",')


@pytest.mark.parametrize("scale", [0.5, 2])
def test_the_overview_paints_the_mesh_where_its_mask_is(truth, monkeypatch, scale):
    monkeypatch.setattr("grevy.prediction.overview.SIDES", (520 * scale,) * 2)
    picture = draw_all(np.zeros_like(truth.photo), [truth])
    covered = np.array(Image.fromarray(picture).resize((520, 330), Image.Resampling.BOX)).max(axis=2) > 20
    assert covered[truth.mask].mean() > 0.99 and covered[70:295, 135:438][~truth.mask[70:295, 135:438]].mean() < 0.06

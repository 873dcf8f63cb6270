"""`grevy predict`: its inputs, and what it writes."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from commanding import commanding
from oracles import BOX
from PIL import Image
from pycocotools.coco import COCO

import grevy
from grevy import GrevyError, Refinement
from grevy.annotations import records
from grevy.model.keypoints import CONVENTIONS
from grevy.prediction.commands import parse

ENDS = (".glb", ".overlay.jpg", ".parameters.npz", ".texture.png")
ALWAYS = {"predictions.json", "predictions.csv", ".grevy-predict", ".lock"}


@pytest.fixture
def predict(truth, tmp_path, monkeypatch):
    """Runs the command with the oracle, in a folder that has a.png. Without other boxes, it takes whole photos."""
    command = commanding(truth, tmp_path, monkeypatch)
    return lambda *args, **more: command(*args, *["--whole"] * (not {"--coco", "--box"} & {*args}), **more)


def write_coco(annotations, keypoints=(), path="labels.json"):
    entries = [{"image_id": 40, "category_id": 24, "bbox": BOX.tolist()} | entry for entry in annotations]
    kinds = [{"id": 24, "name": "zebra", "keypoints": keypoints}]
    Path(path).write_text(
        json.dumps({"images": [{"id": 40, "file_name": "a.png"}], "annotations": entries, "categories": kinds})
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_predictions_are_a_coco_file_in_the_inputs_terms(predict, truth, monkeypatch):
    write_coco([{"id": 900, "segmentation": "ignored", "keypoints": [1]}, {"id": 5}], ["R_Eye", "Nose", "l eye"])
    reads = []
    monkeypatch.setattr(records, "read_image", lambda path: reads.append(path) or truth.photo)
    written = predict("--coco", "labels.json", "--no-pictures")
    assert set(contents("out")) == ALWAYS and len(reads) == 1
    assert "Model-labelled" in written["info"]["description"]
    coco = COCO("out/predictions.json")
    assert list(coco.anns) == [900, 5] and coco.cats[24]["keypoints"] == ["R_Eye", "Nose", "l eye"]
    one = coco.anns[900]
    assert (one["image_id"], one["category_id"], one["input_bbox"]) == (40, 24, BOX.tolist()) and 0.5 < one["score"] < 1
    assert (coco.annToMask(one) != truth.mask).sum() <= 3
    assert tuple(one["bbox"]) == cv2.boundingRect(truth.mask.view(np.uint8))
    assert np.abs(np.reshape(one["keypoints"], (3, 3)) - truth.keypoints("ap10k")[[1, 2, 0]]).max() < 0.01
    assert len(coco.loadRes(written["annotations"]).anns) == 2
    assert len(grevy.read_coco("out/predictions.json", truth.model, images=".").animals) == 2


def test_a_bad_annotation_fails_the_run_after_the_others_are_written(predict, capsys):
    write_coco([{"id": 31, "bbox": [0, 0, 0, 5]}, {"id": "../../x"}, {"id": "..\\..\\x"}])
    with pytest.raises(GrevyError, match="1 problem"):
        predict("--coco", "labels.json")
    assert "Annotation 31" in capsys.readouterr().err
    written = json.loads(Path("out/predictions.json").read_text())
    assert written["categories"][0]["keypoints"] == list(CONVENTIONS["smalst"].names)
    names = {name for one in written["annotations"] for name in one["files"]}
    assert len(names) == 8 and names | {"a.all.jpg", *ALWAYS} == set(contents("out"))
    assert {path.name for path in Path().iterdir()} == {"a.png", "labels.json", "out"}


def test_folders_and_odd_names_give_an_animal_each(predict, truth):
    Path("herd/deep").mkdir(parents=True)
    for name in ("herd/A.PNG", "herd/deep/a.png", "herd/" + "é" * 120 + ".png", "herd/._a.png", "herd/notes.txt"):
        shutil.copy("a.png", name)
    written = predict("herd", "a.png", "./a.png", "--keypoints", "ap10k")
    assert [one["files"][2] for one in written["annotations"]] == ["A.glb", "é" * 60 + ".glb", "a-2.glb", "a-3.glb"]
    assert written["annotations"][0]["input_bbox"] == [0, 0, 520, 330]
    assert len(grevy.read_coco("out/predictions.json", truth.model).animals[3].keypoints) == 17


def test_photos_that_cannot_be_developed_are_not_passed_over_in_silence(predict, capsys):
    Path("card").mkdir()
    for name in ("a.png", "a.CR2", "b.HEIC", "c.nef"):
        shutil.copy("a.png", Path("card", name))
    with pytest.raises(GrevyError, match="1 problem"):
        predict("card", "--no-pictures")
    assert "b.HEIC and 1 more" in capsys.readouterr().err and Path("out/predictions.csv").exists()
    Path("card/a.png").unlink()
    with pytest.raises(GrevyError, match=r"^HEIC and raw photos cannot be read: .*a\.CR2 and 2 more"):
        predict("card")


def test_a_rerun_replaces_its_own_results_and_nothing_else(predict):
    predict("a.png", out=".")
    first = set(contents("."))
    assert first == {"a.png", "a.all.jpg", *ALWAYS, *(f"a{end}" for end in ENDS)}
    assert len(predict(".", out=".")["annotations"]) == 1 and set(contents(".")) == first

    before = contents(".")
    other = predict("a.png", "--box", "131", "62", "311", "240", out=".")
    after = contents(".")
    assert (
        other["annotations"][0]["files"][2] == "a-2.glb" and after["predictions-1.json"] == before["predictions.json"]
    )
    assert all(after[f"a{end}"] == before[f"a{end}"] for end in (*ENDS, ".all.jpg"))
    assert after["predictions-1.csv"] == before["predictions.csv"]

    Path("a.glb").write_text("edited")
    assert predict("a.png", out=".")["annotations"][0]["files"][2] == "a-3.glb"
    assert Path("a.glb").read_text() == "edited"
    assert predict("a.png", "a-3.overlay.jpg", out=".")["annotations"][0]["files"][2] == "a-4.glb"


def test_inputs_and_edited_predictions_are_never_overwritten(predict):
    predict("a.png", "--no-pictures")
    with pytest.raises(GrevyError, match="input"):
        predict("--coco", "out/predictions.json")
    Path("out/evaluation.json").write_text("{}")
    with pytest.raises(GrevyError, match=r"belongs to the evaluation\.json"):
        predict("a.png")
    Path("out/evaluation.json").unlink()
    path = Path("out/predictions.json")
    path.write_text(edited := path.read_text().replace('"iscrowd":0', '"iscrowd":1'))
    with pytest.raises(GrevyError, match="changed since"):
        predict("a.png")
    assert set(contents("out")) == ALWAYS and path.read_text() == edited


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "either photos"),
        (["a.png", "--coco", "x.json"], "either photos"),
        (["--coco", "x.json", "--box", "1", "1", "5", "5"], "--box does not go"),
        (["absent.jpg"], "no file or folder"),
        (["a.png", "--threshold", "0.5"], "Boxes come from one of"),
        (["a.png", "--threshold", "80"], "--threshold cannot be 80"),
        (["a.png", "--every", "0"], "--every cannot be 0"),
        (["a.png", "--keypoints", "cub"], "no keypoint convention"),
    ],
)
def test_bad_commands_write_nothing(predict, args, cause):
    with pytest.raises(GrevyError, match=cause):
        predict(*args)
    assert not Path("out").exists()


def test_a_box_outside_the_photo_leaves_earlier_results_alone(predict):
    predict("a.png", "--no-pictures")
    before = contents("out")
    with pytest.raises(GrevyError, match=r"a\.png: its box .* outside the photo"):
        predict("a.png", "--box", "900", "1", "5", "5")
    assert contents("out") == before


def test_refine_is_a_flag_that_its_options_imply():
    def refinement(*args):
        return parse("predict", list(args)).refinement

    assert refinement("a.png") is None and refinement("--refine", "a.png") == Refinement("variables", "mean", 60)
    assert refinement("a.png", "--refine-over", "features", "--refine-steps", "5") == Refinement("features", steps=5)


def test_the_command_runs_from_a_checkpoint(run, checkpoint, photos, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    done = run("grevy", "predict", photos / "0.jpg", "bad.jpg", "--checkpoint", checkpoint, "--whole")
    out = tmp_path / "outputs/predictions"
    assert done.returncode == 1 and "bad.jpg is not a photo" in done.stderr and "Traceback" not in done.stderr
    assert set(contents(out)) == {"0.all.jpg", *ALWAYS, *(f"0{end}" for end in ENDS)}
    assert Image.open(out / "0.overlay.jpg").size == (1280, 640)

"""`grevy fit`, from the labels' file to what it writes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from posed import SIZE, photographed
from pycocotools.coco import COCO

import grevy
from grevy import GrevyError
from grevy.annotations.masks import encode_window
from grevy.fitting import job
from grevy.fitting.commands import parse
from grevy.geometry.window import Window
from grevy.metrics import iou
from grevy.model.keypoints import CONVENTIONS
from grevy.model.storage import save_model

NAMES = CONVENTIONS["smalst"].names


@pytest.fixture(scope="module")
def truth(model):
    return photographed(model, 70, "walk")


@pytest.fixture
def fit(tmp_path):
    def fit(labels, *options):
        job.run(parse("fit", ["--coco", str(labels), "--out", str(tmp_path / "out"), *map(str, options)]))
        return written(tmp_path)

    return fit


def written(folder):
    return json.loads((folder / "out/predictions.json").read_text())


def write(folder, annotations, image=None, categories=()):
    entries = [{"image_id": 1, "category_id": 1} | one for one in annotations]
    kinds = [{"id": 1, "name": "zebra", "keypoints": NAMES}, *categories]
    images = [{"id": 1, "file_name": "a.png"} | (image or {})]
    (folder / "labels.json").write_text(json.dumps({"images": images, "annotations": entries, "categories": kinds}))
    return folder / "labels.json"


def flat(points):
    return points.ravel().tolist()


def encoded(mask):
    return encode_window(mask, Window(0, 0, *mask.shape[::-1]), *mask.shape[::-1])


def test_it_writes_what_predict_writes_and_again_alike(fit, tmp_path, truth, model, capsys):
    Image.fromarray(np.where(truth.mask[..., None], np.uint8([200, 30, 30]), truth.photo)).save(tmp_path / "a.png")
    labels = write(tmp_path, [{"id": 7, "keypoints": flat(truth.keypoints()), "segmentation": truth.rle}])
    file = fit(labels, "--texture-size", 64)
    (one,), out = file["annotations"], tmp_path / "out"
    assert one["files"] == [f"a_7.{end}" for end in ("overlay.jpg", "texture.png", "glb", "parameters.npz")]
    assert one["failed"] is False and "none failed" in capsys.readouterr().out
    assert iou(COCO(out / "predictions.json").annToMask(one) > 0, truth.mask) == pytest.approx(one["fit"]["iou"], 1e-3)
    assert one["fit"]["iou"] > 0.95
    assert np.abs(np.median(np.array(Image.open(out / "a_7.texture.png")), axis=(0, 1)) - [200, 30, 30]).max() < 5
    saved = np.load(out / "a_7.parameters.npz")
    for source in (saved, one):
        vertices = model.posed(model.shaped(source["betas"]), source["pose"], source["translation"]).vertices
        pixels = grevy.project(grevy.keypoint_weights(model, "smalst") @ vertices, np.array(source["K"]))
        assert np.allclose(pixels, np.reshape(one["keypoints"], (-1, 3))[:, :2], atol=0.02)
    assert saved["betas"].any() and not saved["offsets"].any() and not saved["failed"]
    before = {path.name for path in out.iterdir()}
    assert fit(labels, "--texture-size", 64) == file and {path.name for path in out.iterdir()} == before


def test_keypoints_need_no_photo_and_no_size_and_failures_are_flagged(fit, tmp_path, truth, capsys):
    points = truth.keypoints()
    shuffled = np.random.default_rng(0).permutation(points)
    file = fit(write(tmp_path, [{"id": 1, "keypoints": flat(points)}, {"id": "odd", "keypoints": flat(shuffled)}]))
    good, bad = file["annotations"]
    assert file["images"] == [{"id": 1, "file_name": "a.png"}] and "segmentation" not in good
    assert np.abs(np.reshape(good["keypoints"], (-1, 3)) - points)[:, :2].max() < 0.025 * SIZE
    assert not any("texture" in name for name in good["files"])
    assert (good["failed"], bad["failed"]) == (False, True)
    assert str(np.load(tmp_path / "out/a_odd.parameters.npz")["failure"]) == bad["failure"]
    printed = capsys.readouterr()
    assert "1 failed" in printed.out and "annotation 'odd' failed" in printed.err


def test_bad_annotations_are_reported_by_id_and_the_others_go_on(fit, tmp_path, truth, capsys):
    Image.fromarray(truth.photo).save(tmp_path / "a.png")
    points = truth.keypoints()
    annotations = [
        {"id": 11, "keypoints": flat(points * (np.arange(28) < 3)[:, None])},
        {"id": 12, "segmentation": encoded(np.zeros((SIZE, SIZE), bool))},
        {"id": 13, "segmentation": encoded(truth.mask[:-9])},
        {"id": 14, "category_id": 2, "keypoints": [5, 5, 2]},
        {"id": 15, "bbox": [5, 5, 100, 100]},
        {"id": 16, "keypoints": flat(points)},
        {"id": 17, "category_id": 2, "segmentation": truth.rle},
    ]
    labels = write(tmp_path, annotations, categories=[{"id": 2, "name": "plains zebra", "keypoints": ["antler"]}])
    with pytest.raises(GrevyError, match="5 problems"):
        fit(labels, "--no-pictures")
    assert [one["id"] for one in written(tmp_path)["annotations"]] == [16, 17]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["predictions.json"]
    lines = {line.split(":")[0]: line for line in capsys.readouterr().err.splitlines()}
    causes = {11: "3 labelled", 12: "no pixel", 13: "320 × 311", 14: "'antler'", 15: "no mask"}
    assert all(cause in lines[f"Annotation {id}"] for id, cause in causes.items())


def test_a_model_file_and_a_csv_give_the_same_fit(fit, tmp_path, truth, model):
    points = truth.keypoints()
    (usual,) = fit(write(tmp_path, [{"id": 1, "keypoints": flat(points)}]), "--no-pictures")["annotations"]
    save_model(model, tmp_path / "model.npz")
    rows = ["scorer" + ",me" * 56, "bodyparts," + ",".join(np.repeat(NAMES, 2)), "coords" + ",x,y" * 28]
    (tmp_path / "a.csv").write_text("\n".join([*rows, "0," + ",".join(map(str, flat(points[:, :2])))]))
    options = "--no-pictures", "--model", tmp_path / "model.npz", "--species", "zebra"
    (other,) = fit(tmp_path / "a.csv", *options)["annotations"]
    assert other["pose"] == usual["pose"] and other["betas"] == usual["betas"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--species", "yak"), "no built-in species 'yak'"),
        (("--model", "absent.npz"), "absent.npz"),
        (("--pose-prior", "absent.npz"), "absent.npz"),
        (("--images", "absent"), "None of the photos"),
        (("--min-likelihood", 2), "0 to 1"),
        (("--texture-size", 1), "64 to 2048"),
    ],
)
def test_bad_options_write_nothing(fit, tmp_path, truth, options, cause):
    with pytest.raises(GrevyError, match=cause):
        fit(write(tmp_path, [{"id": 1, "keypoints": flat(truth.keypoints())}]), *options)
    assert not (tmp_path / "out").exists()


def test_the_help_imports_nothing_heavy():
    code = "import sys, grevy.fitting.commands; sys.exit(bool({'torch', 'numpy', 'cv2'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.full
def test_an_export_is_fitted_and_scored_by_the_programs(run, small, tmp_path):
    grevy.export_dataset(small, "coco", tmp_path / "coco")
    labels = min((tmp_path / "coco").rglob("*.json"), key=lambda path: (not path.match("*train*"), path))
    assert run("grevy", "fit", "--coco", labels, "--out", "fits", "--no-pictures").returncode == 0
    table = run("grevy", "evaluate", labels, "--predictions", "fits").stdout
    scores = {line.split()[0]: line.split()[1] for line in table.splitlines() if line.startswith(("IoU", "PCK@0.05 "))}
    assert float(scores["IoU"]) > 0.95 and float(scores["PCK@0.05"].rstrip("%")) > 97

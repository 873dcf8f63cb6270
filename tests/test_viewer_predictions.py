"""`grevy view --predictions`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from evaluating import evaluated, exported, know, worse_by_index
from PIL import Image
from playwright.sync_api import expect
from test_viewer_page import browser, changed, picture, shows, tiles, visit  # noqa: F401
from viewing import altering, copy_of, indexed

from grevy.errors import GrevyError
from grevy.metrics import iou
from grevy.prediction.commands import predict
from grevy.viewer.api import Api
from grevy.viewer.sample import SampleView


@pytest.fixture(scope="module")
def made(small, checkpoint, tmp_path_factory):
    """A folder with the same answers from `evaluate` and from `predict`; and evaluate's scores, by index."""
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        know(patch, small, worse_by_index)
        report = evaluated(folder / "evaluated", small.root, "--checkpoint", checkpoint, "--mirror", "--noisy-boxes")
        args = ["--coco", exported(small, folder / "coco"), "--checkpoint", checkpoint, "--out", folder / "predicted"]
        with pytest.raises(GrevyError, match="1 problem"):
            predict("", [*map(str, args), "--no-pictures"])
    return folder, [row["scores"] for row in report["animals"][:6]]


def worst_first(scores):
    return sorted(range(len(scores)), key=lambda i: sum(scores[i][name] for name in ("pck05", "pck10", "iou")))


def rows(index, *query):
    return json.loads(Api(index).get("page/0", list(query)).body)["rows"]


@pytest.mark.parametrize(("name", "count"), [("evaluated", 6), ("predicted", 5)])
def test_predicted_samples_come_worst_first_with_their_scores(small, made, name, count):
    folder, scores = made
    index = indexed(small.root, folder / name)
    assert [row["key"] for row in rows(index)] == [[1, i] for i in worst_first(scores[:count])]
    for row in rows(index):
        own = scores[row["key"][1]]
        assert row["measures"]["iou"] == pytest.approx(own["iou"], abs=1e-3)
        assert row["measures"]["pck05"] == pytest.approx(100 * own["pck05"], abs=1e-3)
        assert ("No usable prediction" in row["reasons"]) == (row["key"] == [1, 5])
    good = [[1, i] for i in range(count) if scores[i]["iou"] >= 0.6]
    assert [row["key"] for row in rows(index, ("iou", "0.6.."), ("sort", "dataset"))] == good
    assert sum(json.loads(Api(index).get("statistics", []).body)["categories"]["split"].values()) == 18


def test_the_mask_and_mesh_that_are_shown_give_the_scores(small, made):
    folder, scores = made
    index = indexed(small.root, folder / "evaluated")
    view = SampleView(index.source, *small.locate(9), index.table.results)
    assert iou(view.array("predicted_mask"), view.array("silhouette")[0]) == scores[3]["iou"]
    error = np.linalg.norm(view.array("aligned_vertices") - view.array("vertices")[0], axis=1).mean()
    assert 1000 * error == pytest.approx(scores[3]["vertex_mm"], abs=0.05)


def test_predictions_of_another_dataset_are_refused_by_name(small, made, tmp_path):
    root, _ = copy_of(small.root, tmp_path / "other")
    index = indexed(root, made[0] / "evaluated")
    manifest = json.loads((root / "dataset.json").read_text())
    manifest["settings"]["seed"] += 1
    (root / "dataset.json").write_text(json.dumps(manifest))
    shard, row = small.locate(8)
    with altering(root / "shards" / shard.path.name) as file:
        file["animals/box"][row, 0] += 1
    for name, cause in (("evaluated", "other settings"), ("predicted", "another box than sample 1/2")):
        with pytest.raises(GrevyError, match=rf"{name}/predictions\.json does not belong to .*other: .*{cause}"):
            indexed(root, made[0] / name)
    index.update()
    assert index.table.results is None and "was here before" in index.problems[0]
    with pytest.raises(GrevyError, match="none of its samples"):
        indexed(small.spans[0].path(small.root), made[0] / "evaluated")


@pytest.mark.parametrize("name", ["predictions.json", "evaluation.json", "shape_layer.npz"])
def test_a_damaged_file_is_named(small, made, tmp_path, name):
    path = shutil.copytree(made[0] / "evaluated", tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(GrevyError, match=name):
        indexed(small.root, path.parent)


def test_the_sheet_starts_with_the_worst_and_needs_no_torch(small, made, tmp_path):
    code = "import sys; from grevy.cli import main; main(); assert 'torch' not in sys.modules"
    args = ["view", small.root, "--predictions", made[0] / "evaluated", "--sheet", tmp_path / "a.png", "--count", "2"]
    done = subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    pink = np.abs(np.asarray(Image.open(tmp_path / "a.png"), int) - [255, 95, 230]).sum(axis=2) < 130
    assert not pink[:, :320].any() and pink[:, 320:].sum() > 50  # the first one failed, so nothing is predicted there


def test_the_page_draws_a_prediction_over_the_truth(small, made, visit):  # noqa: F811
    folder, scores = made
    page, order = visit(small.root, predictions=folder / "evaluated"), worst_first(scores)
    tiles(page, [(1, i) for i in order])
    expect(page.locator("a.tile").nth(1)).to_contain_text(f"IoU {scores[order[1]]['iou']:.2f}")
    page.locator("a.tile").first.click()
    expect(page.locator(".trouble")).to_contain_text("no usable prediction")
    page.keyboard.press("ArrowRight")
    shows(page, f"1/{order[1]}")
    expect(page.locator(".scores")).to_contain_text(f"{scores[order[1]]['vertex_mm']:.1f} mm")
    page.locator("summary", has_text="Keypoint errors").click()
    expect(page.locator("tr.missed")).to_have_count(round(28 * (1 - scores[order[1]]["pck05"])))
    before = picture(page)
    for key in "oer":
        page.keyboard.press(key)
        before = changed(page, lambda: picture(page), before)
    page.keyboard.press("3")
    expect(page.locator(".legend")).to_contain_text("the prediction, aligned")

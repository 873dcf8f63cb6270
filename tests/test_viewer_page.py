"""The viewer's page, clicked through in headless Chromium."""

import base64
import io
import json
import os
import re
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from creature import creature
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.ndimage import map_coordinates
from viewing import MARKUP, altering, copy_of, indexed, rename_kind, served

import generator
import grevy
from grevy.model.storage import save_model

FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
PATIENCE = 90_000
"""Milliseconds. A first run compiles the rasteriser."""

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("GREVY_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Chromium, or set GREVY_CHROMIUM to its path.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[f"--{flag}" for flag in FLAGS.split()])


@pytest.fixture
def visit(browser):
    """Serve a path and open its page. A script error, a dialog or a breach of the CSP fails the test."""
    errors = []
    with ExitStack() as stack:

        def visit(path, place="", width=1280, height=800, predictions=None):
            port = stack.enter_context(served(path, predictions))
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": height}))
            page.set_default_timeout(PATIENCE)
            page.on("pageerror", errors.append)
            page.on("dialog", errors.append)
            page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
            page.goto(f"http://127.0.0.1:{port}/{place}")
            return page

        yield visit
    assert not errors


def shows(page, key):
    expect(page.locator(".sample-page")).to_have_attribute("data-shown", key)


def tiles(page, keys):
    expect(page.locator("a.tile .caption b")).to_have_text([f"{subject} / {index}" for subject, index in keys])


def picture(page, selector="canvas.picture"):
    """A 2D canvas, as (H, W, 4)."""
    encoded = page.locator(selector).evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGBA"), int)


def changed(page, look, before):
    """What `look()` gives, once that differs from `before`."""
    for _ in range(PATIENCE // 50):
        if np.any((now := look()) != before):
            return now
        page.wait_for_timeout(50)
    raise TimeoutError("The picture stayed the same.")


def test_from_the_grid_through_a_filter_to_a_sample_and_back(small, visit):
    samples = list(grevy.open_dataset(small.root, keys=["subject", "index", "K"]))
    page = visit(small.root)
    expect(page.locator(".tile.loaded")).to_have_count(18)
    page.locator("#filter-subject-1").click()
    page.locator("#filter-subject-2").click()
    page.get_by_label("Sort by", exact=True).select_option("focal")
    ranked = sorted((s for s in samples if s["subject"] > 0), key=lambda s: s["K"][0, 0])
    keys = [(s["subject"], s["index"]) for s in ranked]
    tiles(page, keys)
    page.get_by_label("Focal length, at least").fill(str((ranked[2]["K"][0, 0] + ranked[3]["K"][0, 0]) / 2))
    page.keyboard.press("Enter")
    tiles(page, keys[3:])

    page.locator("a.tile").first.click()
    expect(page.locator(".place")).to_have_text("1 of 9")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    shows(page, "{}/{}".format(*keys[5]))
    expect(page.locator(".check.good")).to_have_count(4)
    page.get_by_text("Pose", exact=True).click()
    expect(page.locator("details[open] tr:has(td)")).to_have_count(35)
    page.reload()
    expect(page.locator(".place")).to_have_text("3 of 9")
    page.keyboard.press("Escape")
    tiles(page, keys[3:])

    page.get_by_text("Clear filters").click()
    page.get_by_label("Sort by", exact=True).select_option("outliers")
    expect(page.locator(".reason", has_text="usually")).to_have_count(18)


def test_each_layer_draws_on_the_animal_only(small, visit):
    x, y, width, height = grevy.open_dataset(small.root)[7]["box"]
    page = visit(small.root, "#/sample/1/1?layers=&zoom=1,319.5,319.5")
    shows(page, "1/1")
    blank = picture(page)
    corner = (np.array(blank.shape[1::-1]) - 640) / 2
    for name in ("silhouette", "box", "mesh", "depth", "parts", "flow", "keypoints"):
        page.locator(f"[data-layer={name}]").click()
        drawn = changed(page, lambda: picture(page), blank)
        points = np.argwhere(drawn[..., 3])[:, ::-1] - corner
        extent = [*points.min(axis=0), *points.max(axis=0)]
        slack = 70 if name == "keypoints" else 12 if name == "flow" else 4
        np.testing.assert_allclose(extent, [x, y, x + width - 1, y + height - 1], atol=slack, err_msg=name)
        page.locator(f"[data-layer={name}]").click()
        assert not changed(page, lambda: picture(page), drawn).any()
    page.keyboard.press("n")
    changed(page, lambda: picture(page), blank)


def test_overlays_line_up_with_pixels_when_zoomed_in(small, visit):
    sample, scale = grevy.open_dataset(small.root, extras=["parts"])[7], 24
    x, y, _ = sample["keypoints"][3].tolist()  # a hoof, so that the outline is in view
    page = visit(small.root, "#/sample/1/1")

    def look(layer):
        page.goto(f"{page.url.partition('?')[0]}?layers={layer}&zoom={scale},{round(x)},{round(y)}")
        page.reload()
        shows(page, "1/1")
        return picture(page)

    image = look("image")
    centre = np.array(image.shape[:2]) / 2
    rows, columns = np.mgrid[-10:11, -10:11]
    pixels = (round(y) + rows, round(x) + columns)
    parts = look("parts")
    assert 0 < sample["silhouette"][pixels].mean() < 1
    for reach in (-10, 10):  # near opposite corners of each enlarged pixel
        at = (int(centre[0]) + scale * rows + reach, int(centre[1]) + scale * columns + reach)
        assert np.abs(image[at][..., :3] - sample["image"][pixels]).max() <= 2
        np.testing.assert_array_equal(parts[at][..., 3] > 0, sample["silhouette"][pixels])

    outline, mask = look("image,silhouette"), sample["silhouette"]
    on_right_edge = (int(centre[0]) + scale * rows, int(centre[1]) + scale * columns + scale // 2)
    drawn = (outline != image).any(axis=-1)[on_right_edge]
    np.testing.assert_array_equal(drawn, mask[pixels] != mask[pixels[0], pixels[1] + 1])

    dot = look("keypoints")[..., 3] > 0
    row, column = (centre + scale * np.array([y - round(y), x - round(x)])).astype(int)
    assert dot[row - 2 : row + 3, column - 2 : column + 3].all()


def test_hovering_a_texel_shows_its_pixel(small, visit):
    sample = grevy.open_dataset(small.root)[7]
    page = visit(small.root, "#/sample/1/1?zoom=1,319.5,319.5")
    shows(page, "1/1")
    page.get_by_text("Enlarge").click()
    row, column = np.argwhere(sample["uv_visible"])[sample["uv_visible"].sum() // 2].tolist()
    box = page.locator(".atlas").first.bounding_box()
    page.mouse.move(box["x"] + (column + 0.5) * box["width"] / 256, box["y"] + (row + 0.5) * box["width"] / 256)
    x, y = sample["uv_flow"][row, column]
    expect(page.locator(".texel-readout")).to_have_text(f"Texel ({column}, {row}) → pixel ({x:.3f}, {y:.3f})")
    marks = picture(page, "canvas.marks")[..., 3]
    middle = np.average(np.argwhere(marks), axis=0, weights=marks[marks > 0]) + 0.5
    np.testing.assert_allclose(middle - np.array(marks.shape) / 2, [y - 319.5, x - 319.5], atol=0.3)

    recovered = picture(page, "figure:last-child canvas")
    np.testing.assert_array_equal(recovered[..., 3] > 0, sample["uv_visible"])
    flow = sample["uv_flow"][sample["uv_visible"]].T[::-1]
    expected = map_coordinates(sample["image"][..., 1].astype(float), flow, order=1)
    assert np.abs(recovered[..., 1][sample["uv_visible"]] - expected).max() <= 3


def test_the_3d_view_shows_the_animal_and_orbits(small, visit):
    page = visit(small.root, "#/sample/0/2?layers=parts", width=1000, height=600)
    shows(page, "0/2")
    page.get_by_role("button", name="3D").click()
    expect(page.locator(".legend")).to_contain_text("Squares of")
    box = page.locator("canvas.solid").bounding_box()

    def coloured():
        return np.ptp(np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB")), axis=-1) > 40

    before = coloured()
    assert 0.01 < before.mean() < 0.5
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(450, 320)
    page.mouse.up()
    after = changed(page, coloured, before)
    assert after.mean() > 0.01 and (after != before).sum() > 0.2 * before.sum()


@pytest.mark.full
def test_the_3d_view_brings_its_squares_up_to_a_flying_bird(tmp_path, visit):
    options = {"subjects": 1, "per_subject": 1, "size": 128, "texture_size": 256, "renderer": "raster", "workers": 1}
    made = generator.generate(out=tmp_path / "set", species="bird", preset="paper", activities=["glide"], **options)
    lowest = made.scene(0).camera.to_world(made[0]["keypoints_3d"])[:, 2].min()
    page = visit(made.root, "#/sample/0/0")
    shows(page, "0/0")
    page.get_by_role("button", name="3D").click()
    expect(page.locator(".legend")).to_contain_text("above the ground")
    assert float(re.search(r"([\d.]+) m above", page.locator(".legend").inner_text())[1]) == pytest.approx(
        lowest, abs=0.2
    )


def test_statistics_verify_and_lead_to_the_grid(small, visit):
    keys = [(s["subject"], s["index"]) for s in grevy.open_dataset(small.root) if s["pose_source"] == "key"]
    page = visit(small.root, "#/statistics")
    expect(page.locator("[data-measure] .histogram")).to_have_count(15)
    expect(page.locator(".settings")).to_contain_text("raster")
    expect(page.locator(".verdict")).to_contain_text("the labels of all 18 samples agree")
    page.locator("a.row", has_text=re.compile("^key")).click()
    tiles(page, keys)


def test_a_growing_dataset_with_a_damaged_shard(small, tmp_path, visit):
    root, shards = copy_of(small.root, tmp_path / "set")
    late = [shard for shard in shards if shard.name.startswith("000000")]
    for shard in late:
        shard.rename(tmp_path / shard.name)
    lost = grevy.open_dataset(root).spans[-1].size
    shards[-1].write_bytes(shards[-1].read_bytes()[:9000])
    page = visit(root)
    expect(page.locator("#state")).to_have_text("12 of 18 written")
    expect(page.locator(".notice")).to_contain_text(shards[-1].name)
    expect(page.locator(".tile.loaded")).to_have_count(12 - lost)
    for shard in late:
        (tmp_path / shard.name).rename(shard)
    expect(page.locator(".tile.loaded")).to_have_count(18 - lost)
    page.goto(page.url.partition("#")[0] + "#/sample/2/5")
    expect(page.get_by_role("alert")).to_contain_text(shards[-1].name)


def test_names_with_markup_are_text(small, tmp_path, visit):
    root, shards = copy_of(small.root, tmp_path / MARKUP)
    rename_kind(root, 0, f"kind {MARKUP}")
    (root / "backgrounds.json").write_text(json.dumps([{"id": i, "name": f"photo {MARKUP}"} for i in range(4)]))
    with altering(shards[0]) as file:
        file.attrs["keypoint_names"] = [MARKUP, *file.attrs["keypoint_names"][1:]]
    page = visit(root, "#/sample/0/0")
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_text("Origin").click()
    expect(page.get_by_text(f"photo {MARKUP}")).to_be_visible()
    expect(page.get_by_text(f"kind {MARKUP}")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_text("More filters").click()
    page.get_by_text(f"kind {MARKUP}").click()
    expect(page.locator("a.tile")).to_have_count(6)
    assert page.locator("img[src=x]").count() == 0


def test_a_shard_alone_at_a_narrow_width(small, tmp_path, visit):
    span = grevy.open_dataset(small.root).spans[0]
    page = visit(shutil.copy(span.path(small.root), tmp_path / f"{MARKUP}.h5"), width=380, height=760)
    expect(page.locator("h1")).to_have_text(f"{MARKUP}.h5")
    expect(page.locator(".notice")).to_contain_text("need the rest")
    page.get_by_role("button", name="Filters", exact=True).click()
    expect(page.locator("#filter-subject-0")).to_be_visible()
    page.get_by_role("button", name="Filters", exact=True).click()
    page.locator("a.tile").first.click()
    shows(page, "0/0")
    expect(page.locator("[data-layer=mesh]")).to_be_disabled()
    expect(page.locator("[data-layer=flow]")).to_be_enabled()
    assert picture(page, "figure:last-child canvas").any()
    assert page.evaluate("Math.max(...['html', '.sample-page'].map(s => document.querySelector(s).scrollWidth))") == 380


def test_herds_can_be_found_and_each_animal_inspected(wild, visit):
    found = [(i, s) for i, s in enumerate(wild) if s["animal_count"] > 1 and s["occlusion"] >= 0.02]
    page = visit(wild.root, "#/grid?animals=2..&occlusion=2..")
    tiles(page, [(sample["subject"], sample["index"]) for _, sample in found])
    page.locator("a.tile").last.click()
    other = wild.sample(found[-1][0], 1)
    page.get_by_role("button", name="Animal 1").click()
    expect(page.get_by_role("button", name="Animal 1")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".tag", has_text=f"subject {other['subject']}")).to_be_visible()
    expect(page.locator(".legend")).to_contain_text("other animals")
    np.testing.assert_array_equal(picture(page, "figure:last-child canvas")[..., 3] > 0, other["uv_visible"])


def test_the_grid_reaches_the_end_of_a_million_samples(small, visit):
    total, page = 1_000_003, visit(small.root)
    expect(page.locator(".tile.loaded")).to_have_count(18)

    def many(route):
        first = 120 * int(re.search(r"page/(\d+)", route.request.url)[1])
        row = {"words": {}, "measures": {}, "outlier": False, "reasons": []}
        route.fulfill(json={"total": total, "rows": [row | {"key": [9, i]} for i in range(total)[first : first + 120]]})

    page.route("**/api/page/*", many)
    page.reload()
    expect(page.locator(".count")).to_contain_text("1,000,003")
    page.evaluate("document.querySelector('.scroller').scrollTop = 1e9")
    expect(page.locator(f"[data-key='9/{total - 1}']")).to_be_in_viewport(ratio=0.99)
    assert page.locator(".tile").count() < 60


def test_dragging_across_a_histogram_filters(small, visit):
    page = visit(small.root)
    bars = page.locator("[data-filter=azimuth] .bar")
    expect(bars).to_have_count(24)
    bars.nth(12).drag_to(bars.nth(23))
    expect(page).to_have_url(re.compile(r"azimuth=0\.\.180$"))
    left_side = indexed(small.root).table.columns["azimuth"] >= 0
    tiles(page, [divmod(row, 6) for row in np.flatnonzero(left_side)])


def test_the_grid_comes_back_to_the_last_sample_shown(small, visit):
    page = visit(small.root, width=400, height=600)
    page.locator("a.tile").first.click()
    for position in range(1, 15):
        expect(page.locator(".place")).to_have_text(f"{position} of 18")
        page.keyboard.press("ArrowRight")
    shows(page, "2/2")
    page.go_back()
    expect(page.locator("[data-key='2/2']")).to_be_in_viewport(ratio=0.99)


def test_no_press_is_lost_when_stepping_outruns_the_server(small, visit):
    page = visit(small.root)
    page.locator("a.tile").first.click()
    expect(page.locator(".place")).to_have_text("1 of 18")
    page.evaluate("""() => {
        for (let i = 0; i < 13; i++)
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    }""")
    shows(page, "2/1")


@pytest.mark.full
def test_a_models_own_names_stay_text(visit, tmp_path):
    save_model(creature(), tmp_path / "wee.npz")
    options = {"subjects": 1, "per_subject": 1, "size": 256, "texture_size": 256, "backgrounds": "builtin"}
    made = generator.generate(out=tmp_path / "wee", model=tmp_path / "wee.npz", renderer="raster", workers=1, **options)
    page = visit(made.root, "#/sample/0/0")
    shows(page, "0/0")
    page.locator("summary", has_text="Keypoints").click()
    expect(page.locator("td", has_text="<b>beak</b>")).to_have_count(1)

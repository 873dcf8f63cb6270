"""Finding, checking and drawing background photos."""

import hashlib
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_folders import coco, encoded, names, photo, record
from PIL import Image

from generator.backgrounds import annotations, checks, find_backgrounds
from generator.backgrounds.catalogue import random_crop
from grevy.colour import to_linear
from grevy.errors import GrevyError
from grevy.geometry.camera import Camera

CAMERA = Camera.looking_at(np.array([0, 0, 0.8]), 0, 0.1, 18, 400, 64)
SUN = np.array([0, 0.6, 0.8])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GREVY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(60, 400), st.integers(60, 400), st.integers(32, 128), st.integers(32, 128), st.integers(0, 99))
def test_a_crop_is_large_and_not_stretched(rows, columns, width, height, seed):
    coordinates = np.dstack([*np.mgrid[:rows, :columns], np.zeros((rows, columns))]).astype(np.float32)
    crop = random_crop(coordinates, width, height, np.random.default_rng(seed))
    down = np.polyfit(np.arange(height), crop[:, 0, 0], 1)[0]
    across = abs(np.polyfit(np.arange(width), crop[0, :, 1], 1)[0])
    assert across == pytest.approx(down, rel=0.06)
    assert 0.72 < down / min(rows / height, columns / width) < 1.02


def test_crops_are_mirrored_about_half_the_time():
    rng, ramp = np.random.default_rng(0), np.tile(np.arange(64, dtype=np.uint8)[:, None], (64, 1, 3))
    crops = np.array([random_crop(ramp, 16, 16, rng)[0, :, 0] for _ in range(200)])
    assert 0.4 < np.mean(crops[:, 0] > crops[:, -1]) < 0.6


def test_a_folder_is_searched_through_and_recorded_by_relative_name(tmp_path):
    wanted = ["B.JPG", "a/deep/x.Png", "a/z.webp", "zèbre 斑马.jpeg"]
    for name in [*wanted, ".hidden.jpg", ".thumbnails/t.jpg"]:
        photo(tmp_path / "photos" / name)
    (tmp_path / "photos/._B.JPG").write_bytes(b"\0\5\x16\7")
    (tmp_path / "photos/notes.txt").write_text("no photo")
    (tmp_path / "photos/a/loop").symlink_to(tmp_path / "photos")
    lines = []
    catalogue = find_backgrounds(str(tmp_path / "photos"), ["zebra"], report=lines.append)
    assert lines == []
    assert "4 photos" in catalogue.summary
    assert record(catalogue, tmp_path) == [
        {"id": i, "name": name, "sha256": hashlib.sha256((tmp_path / "photos" / name).read_bytes()).hexdigest()}
        for i, name in enumerate(wanted)
    ]


def test_the_fingerprint_follows_names_and_content_but_not_place(tmp_path):
    def fingerprint(folder):
        return find_backgrounds(str(tmp_path / folder), ["zebra"]).fingerprint

    photo(tmp_path / "one/a.png")
    shutil.copytree(tmp_path / "one", tmp_path / "moved")
    photo(tmp_path / "renamed/b.png")
    assert fingerprint("one") == fingerprint("moved") != fingerprint("renamed")
    os.utime(photo(tmp_path / "moved/a.png", (1, 2, 3)), (1, 1))
    assert fingerprint("one") != fingerprint("moved")


def test_a_draw_is_the_photo_that_its_id_names(tmp_path):
    colours = [(200, 30, 10), (5, 220, 40), (20, 10, 240)]
    for i, colour in enumerate(colours):
        photo(tmp_path / f"photos/{i}.png", colour)
    catalogue = pickle.loads(pickle.dumps(find_backgrounds(str(tmp_path / "photos"), ["zebra"])))
    assert not catalogue.photos.dtype.hasobject  # or joblib could not share it
    drawn = [catalogue.draw(CAMERA, np.random.default_rng(seed), SUN) for seed in range(20)]
    assert {background.id for background in drawn} == {0, 1, 2}
    for index, image, ground in drawn:
        assert image.shape == (64, 64, 3) and image.flags.c_contiguous and image.flags.writeable
        assert (image == colours[index]).all()
        np.testing.assert_allclose(ground, to_linear(np.array(colours[index])), rtol=1e-4)


def test_a_photo_that_changes_or_vanishes_stops_the_run(tmp_path):
    path = photo(tmp_path / "photos/a.png")
    catalogue = find_backgrounds(str(path.parent), ["zebra"])
    photo(path, (0, 0, 0))
    with pytest.raises(GrevyError, match=r"a\.png has changed"):
        catalogue.draw(CAMERA, np.random.default_rng(0), SUN)
    path.unlink()
    with pytest.raises(GrevyError, match=r"a\.png can no longer be read"):
        catalogue.draw(CAMERA, np.random.default_rng(0), SUN)


def test_bad_photos_are_reported_and_skipped_on_every_run(tmp_path):
    coco(tmp_path / "coco")
    whole = encoded(Image.effect_mandelbrot((200, 200), (-2, -1, 1, 1), 50), "JPEG")
    (tmp_path / "coco/val2017/2.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "coco/val2017/3.jpg").unlink()
    for _ in range(2):
        lines = []
        assert names(tmp_path / "coco", tmp_path, report=lines.append) == ["4.jpg"]
        assert len(lines) == 2 and "2.jpg cannot be read" in lines[0] and "3.jpg is missing" in lines[1]


def test_reports_are_capped(tmp_path):
    photo(tmp_path / "photos/good.jpg")
    for i in range(25):
        (tmp_path / f"photos/{i}.jpg").touch()
    lines = []
    assert "25 unreadable" in find_backgrounds(str(tmp_path / "photos"), ["zebra"], report=lines.append).summary
    assert len(lines) == checks.MAX_REPORTS + 1 and "15 more" in lines[-1]


def test_a_second_start_reads_neither_photos_nor_annotations(tmp_path, monkeypatch):
    file = coco(tmp_path / "coco")
    first = find_backgrounds(str(file), ["zebra"])
    with monkeypatch.context() as patch:
        patch.delattr(checks, "read_image")
        patch.delattr(annotations, "COCO")
        assert find_backgrounds(str(file), ["zebra"]).fingerprint == first.fingerprint
    file.write_text(file.read_text().replace('"horse"', '"Zebra"') + "\n")
    assert names(file, tmp_path) == ["3.jpg", "4.jpg"]


def test_a_damaged_or_unwritable_cache_does_not_stop_a_run(tmp_path, cache):
    file = coco(tmp_path / "coco")
    expected = names(file, tmp_path)
    notes = list(cache.glob("notes/*"))
    assert notes
    for note in notes:
        note.write_bytes(note.read_bytes()[:20])
    assert names(file, tmp_path) == expected
    shutil.rmtree(cache)
    cache.touch()
    assert names(file, tmp_path) == expected


@pytest.mark.parametrize(
    ("spec", "licences", "message"),
    [
        ("nowhere", (), "no such file or folder. Give --backgrounds"),
        ("", (), "no such file or folder"),
        ("empty", (), "holds no photos"),
        ("rotten", (), "None of the 1 photos"),
        ("plain/a.jpg", (), "is a single photo"),
        ("cut.json", (), "not a COCO instances file"),
        ("results.json", (), "not a COCO instances file"),
        ("captions.json", (), "missing required field `category_id`"),
        ("mixed.json", (), "both as text and as a number"),
        ("lost/away/labels.json", (), "None of the photos that"),
        ("plain", ("by",), "needs COCO annotations"),
        ("builtin", ("by",), "needs COCO annotations"),
        ("./coco", ("gpl",), "no licence 'gpl'. Choose from: 2, 4, 7, by, by-nc"),
    ],
)
def test_bad_input_names_the_cause(spec, licences, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = coco(tmp_path / "coco").read_text()
    photo(tmp_path / "plain/a.jpg")
    Path("empty").mkdir()
    for name, content in {
        "rotten/a.jpg": "text",
        "cut.json": text[:100],
        "results.json": "[]",
        "captions.json": text.replace("category_id", "caption"),
        "mixed.json": text.replace('"image_id": 10', '"image_id": "10"'),
        "lost/away/labels.json": text,
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    with pytest.raises(GrevyError, match=message):
        find_backgrounds(spec, ["zebra"], licences, report=lambda line: None)

"""Finding, checking and drawing background photos."""

import hashlib
import io
import json
import os
import pickle
import shutil
import socket
import struct
import threading
import zipfile
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from generator.backgrounds import annotations, checks, download, find_backgrounds
from generator.backgrounds.catalogue import random_crop
from grevy.colour import to_linear
from grevy.errors import GrevyError
from grevy.geometry.camera import Camera
from grevy.images import read_image

CAMERA = Camera.looking_at(np.array([0, 0, 0.8]), 0, 0.1, 18, 400, 64)
SUN = np.array([0, 0.6, 0.8])
LICENCES = [
    {"id": 2, "url": "http://creativecommons.org/licenses/by-nc/2.0/"},
    {"id": 4, "url": "http://creativecommons.org/licenses/by/2.0/"},
    {"id": 7, "url": "http://flickr.com/commons/usage/"},
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GREVY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def photo(path: Path, colour=(200, 100, 50)) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (96, 72), colour).save(path)
    return path


def coco(root: Path, photos="val2017", file="annotations/instances_val2017.json") -> Path:
    """Five photos: 0 shows a zebra, 1 a crowd of them, 2 a horse, and 3 and 4 nothing."""
    images = [
        {"id": 10 + i, "file_name": f"{i}.jpg", "license": licence, "flickr_url": f"http://example.org/{i}"}
        for i, licence in enumerate([4, 4, 4, 2, 7])
    ]
    for i in range(5):
        photo(root / photos / f"{i}.jpg", (40 * i, 90, 90))
    dataset = {
        "images": images,
        "annotations": [
            {"id": i, "image_id": 10 + i, "category_id": category, "iscrowd": int(i == 1), "segmentation": []}
            for i, category in enumerate([24, 24, 19])
        ],
        "categories": [{"id": 19, "name": "horse"}, {"id": 24, "name": "zebra"}],
        "licenses": LICENCES,
    }
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).write_text(json.dumps(dataset))
    return root / file


def record(catalogue, tmp_path):
    catalogue.save(tmp_path / "record.json")
    return json.loads((tmp_path / "record.json").read_text())


def names(spec, tmp_path, exclude="zebra", **options):
    return [entry["name"] for entry in record(find_backgrounds(str(spec), exclude, **options), tmp_path)]


def encoded(image: Image.Image, kind: str, **options) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "form", ["exif jpeg", "exif webp", "cmyk", "alpha", "palette", "16-bit", "grey", "16-bit grey"]
)
def test_every_form_of_a_photo_reads_as_the_clean_one(form, tmp_path, capfd):
    rgb = (
        np.array([[(200, 40, 30), (20, 180, 60)], [(30, 50, 220), (128, 128, 128)]], np.uint8)
        .repeat(32, 0)
        .repeat(48, 1)
    )
    image, exif = Image.fromarray(rgb), Image.Exif()
    exif[0x0112] = 6
    content = {
        "exif jpeg": lambda: encoded(image.rotate(90, expand=True), "JPEG", exif=exif, quality=98, subsampling=0),
        "exif webp": lambda: encoded(image.rotate(90, expand=True), "WEBP", exif=exif, lossless=True),
        "cmyk": lambda: encoded(image.convert("CMYK"), "JPEG", quality=98),
        "alpha": lambda: encoded(image.convert("RGBA"), "PNG"),
        "palette": lambda: encoded(image.quantize(4), "PNG", transparency=bytes([255, 254, 255, 254])),
        "16-bit": lambda: cv2.imencode(".png", rgb[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
        "grey": lambda: encoded(Image.fromarray(rgb[..., 0]), "PNG"),
        "16-bit grey": lambda: encoded(Image.fromarray(rgb[..., 0].astype(np.uint16) * 257), "PNG"),
    }[form]()
    (tmp_path / "photo").write_bytes(content)
    result = read_image(tmp_path / "photo")
    assert result.dtype == np.uint8
    np.testing.assert_allclose(result.astype(int), rgb[..., [0, 0, 0]] if "grey" in form else rgb, atol=2)
    assert capfd.readouterr().err == ""


def test_a_large_jpeg_is_decoded_no_larger_than_needed():
    content = encoded(Image.new("RGB", (1600, 1200)), "JPEG")
    assert read_image("large.jpg", 290, content).shape == (300, 400, 3)
    assert read_image("large.jpg", 310, content).shape == (600, 800, 3)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(side):
    png = encoded(Image.new("RGB", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(GrevyError, match=r"huge\.png has more than 150 megapixels"):
        read_image("huge.png", content=png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.integers(0, 400), st.binary(max_size=6), st.booleans()
)
def test_a_damaged_photo_gives_pixels_or_a_clear_error(kind, at, junk, cut):
    content = encoded(Image.radial_gradient("L").resize((24, 16)).convert("RGB"), kind)
    try:
        assert read_image("bad", 1, content[:at] + junk + (b"" if cut else content[at + len(junk) :])).shape[2] == 3
    except GrevyError as error:
        assert str(error).startswith("bad ")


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
    catalogue = find_backgrounds(str(tmp_path / "photos"), "zebra", report=lines.append)
    assert lines == []
    assert "4 photos" in catalogue.summary
    assert record(catalogue, tmp_path) == [
        {"id": i, "name": name, "sha256": hashlib.sha256((tmp_path / "photos" / name).read_bytes()).hexdigest()}
        for i, name in enumerate(wanted)
    ]


def test_the_fingerprint_follows_names_and_content_but_not_place(tmp_path):
    def fingerprint(folder):
        return find_backgrounds(str(tmp_path / folder), "zebra").fingerprint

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
    catalogue = pickle.loads(pickle.dumps(find_backgrounds(str(tmp_path / "photos"), "zebra")))
    assert not catalogue.photos.dtype.hasobject  # or joblib could not share it
    drawn = [catalogue.draw(CAMERA, np.random.default_rng(seed), SUN) for seed in range(20)]
    assert {background.id for background in drawn} == {0, 1, 2}
    for index, image, ground in drawn:
        assert image.shape == (64, 64, 3) and image.flags.c_contiguous and image.flags.writeable
        assert (image == colours[index]).all()
        np.testing.assert_allclose(ground, to_linear(np.array(colours[index])), rtol=1e-4)


def test_a_photo_that_changes_or_vanishes_stops_the_run(tmp_path):
    path = photo(tmp_path / "photos/a.png")
    catalogue = find_backgrounds(str(path.parent), "zebra")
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
    assert "25 unreadable" in find_backgrounds(str(tmp_path / "photos"), "zebra", report=lines.append).summary
    assert len(lines) == checks.MAX_REPORTS + 1 and "15 more" in lines[-1]


def test_a_second_start_reads_neither_photos_nor_annotations(tmp_path, monkeypatch):
    file = coco(tmp_path / "coco")
    first = find_backgrounds(str(file), "zebra")
    with monkeypatch.context() as patch:
        patch.delattr(checks, "read_image")
        patch.delattr(annotations, "COCO")
        assert find_backgrounds(str(file), "zebra").fingerprint == first.fingerprint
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


def test_the_summary_warns_when_the_annotations_lack_the_class(tmp_path):
    assert "no class 'okapi'" in find_backgrounds(str(coco(tmp_path / "coco")), "okapi").summary


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_annotations_saved_on_windows_read_the_same(encoding, tmp_path):
    file = coco(tmp_path / "coco", "images", "labels.json")
    file.write_text(file.read_text().replace('"file_name": "', '"file_name": "images\\\\'), encoding=encoding)
    assert names(file, tmp_path) == ["2.jpg", "3.jpg", "4.jpg"]


def test_the_licence_filter_and_the_credit_in_the_record(tmp_path):
    file = coco(tmp_path / "coco")
    assert names(file, tmp_path, licences=("BY-NC", "7")) == ["3.jpg", "4.jpg"]
    (entry,) = record(find_backgrounds(str(file), "zebra", ("by",)), tmp_path)
    assert (entry["name"], entry["licence"], entry["source"]) == ("2.jpg", LICENCES[1]["url"], "http://example.org/2")
    assert str(tmp_path) not in (tmp_path / "record.json").read_text()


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
        find_backgrounds(spec, "zebra", licences, report=lambda line: None)


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def copyfile(self, source, target):
        content = source.read()
        target.write(content[:200] if Path(self.directory, "drop").exists() and "zips" in self.path else content)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder laid out like COCO's site, served on the loopback interface."""
    source, site = tmp_path / "source", tmp_path / "site"
    file = coco(source)
    for name, members in (
        ("annotations/annotations_trainval2017.zip", [file]),
        ("zips/val2017.zip", source.glob("*/*.jpg")),
    ):
        (site / name).parent.mkdir(parents=True)
        with zipfile.ZipFile(site / name, "w") as archive:
            for member in members:
                archive.write(member, member.relative_to(source))
            archive.writestr("annotations/instances_train2017.json", "not wanted")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GREVY_COCO_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield site
        server.shutdown()


def test_coco_is_fetched_once_and_then_serves_by_default(mirror, tmp_path, cache, monkeypatch, capfd):
    with monkeypatch.context() as offline:
        offline.delattr(socket, "socket")
        before = find_backgrounds(None, "zebra")
    assert "--backgrounds coco" in before.summary and "\n" not in before.summary
    assert [entry["name"] for entry in record(before, tmp_path)] == ["savanna", "bush", "paddock", "zoo"]

    fetched = find_backgrounds("coco", "zebra", report=lambda line: None)
    assert fetched.fingerprint == find_backgrounds(str(tmp_path / "source"), "zebra").fingerprint
    assert len([path for path in (cache / "coco").rglob("*") if path.is_file()]) == 6
    assert capfd.readouterr() == ("", "")

    monkeypatch.delattr(socket, "socket")
    assert find_backgrounds(None, "zebra").fingerprint == fetched.fingerprint
    assert find_backgrounds("coco", "zebra").fingerprint == fetched.fingerprint
    assert find_backgrounds("builtin", "zebra").fingerprint == before.fingerprint


@pytest.mark.parametrize("fault", ["absent", "dropped", "flipped bit", "web page", "interrupted"])
def test_a_failed_download_leaves_nothing_and_can_be_retried(fault, mirror, cache, monkeypatch):
    archive = mirror / "zips/val2017.zip"
    sound = archive.read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        {
            "absent": archive.unlink,
            "dropped": (mirror / "drop").touch,
            "flipped bit": lambda: archive.write_bytes(sound[:300] + bytes([sound[300] ^ 1]) + sound[301:]),
            "web page": lambda: archive.write_text("<html>Please log in</html>"),
            "interrupted": lambda: patch.setattr(download._Bar, "update", interrupt),
        }[fault]()
        with pytest.raises(KeyboardInterrupt) if fault == "interrupted" else pytest.raises(GrevyError, match="mirror"):
            find_backgrounds("coco", "zebra", report=lambda line: None)
    assert {path.name for path in cache.iterdir()} <= {"coco.lock"}
    archive.write_bytes(sound)
    (mirror / "drop").unlink(missing_ok=True)
    assert len(find_backgrounds("coco", "zebra", report=lambda line: None)) == 3


def test_an_unwritable_cache_stops_a_download_with_the_remedy(mirror, cache):
    cache.touch()
    with pytest.raises(GrevyError, match="Set GREVY_CACHE"):
        find_backgrounds("coco", "zebra")

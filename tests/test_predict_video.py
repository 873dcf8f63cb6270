"""Videos: reading them as players do, and what `grevy predict` makes of them."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from commanding import commanding, field, rows

from grevy import GrevyError
from grevy.prediction.video import read_frames, writing_video

KINDS = [("mp4", "libx264"), ("mov", "libx264"), ("mkv", "libx264"), ("avi", "mjpeg"), ("avi", "libx264")]


def film(path, pictures, codec="libx264", rate=10, rotation=0, stretch=None, times=None):
    options = {"movflags": "faststart"} if Path(path).suffix.lower() in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream(codec, rate, {"qmax": "8"})
        video.metadata["title"] = "Grevy's"
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        if stretch:
            stream.codec_context.sample_aspect_ratio = stretch
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = times[number] if times else number
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return Path(path)


def played(path):
    """By another reader."""
    video = cv2.VideoCapture(str(path))
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return [video.retrieve()[1][..., ::-1] for _ in iter(video.grab, False)]


def greys(count):
    return [np.full((32, 48, 3), 4 * number, np.uint8) for number in range(count)]


@pytest.mark.parametrize(("end", "codec"), KINDS)
def test_frames_come_with_their_numbers_and_times(tmp_path, end, codec):
    path = film(tmp_path / f"a.{end}", greys(31), codec, Fraction(30000, 1001))
    for every, numbers in ((None, range(0, 31, 6)), (7, range(0, 31, 7))):
        stills = list(read_frames(path, every))
        assert [still.number for still in stills] == [round(still.pixels.mean() / 4) for still in stills] == [*numbers]
        assert [still.time for still in stills] == pytest.approx(np.array(numbers) * 1.001 / 30, abs=1e-3)


@pytest.mark.parametrize(("name", "codec", "start"), [("a.mkv", "libx264", 3), ("a.avi", "mjpeg", 0)])
def test_uneven_frames_keep_their_own_times(tmp_path, name, codec, start):
    path = film(tmp_path / name, greys(5), codec, times=[start + k for k in (0, 1, 2, 17, 18)])
    assert [(still.number, round(still.time, 3)) for still in read_frames(path)] == [
        (0, 0),
        (2, 0.2),
        (3, 1.7),
        (4, 1.8),
    ]


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_phones_video_is_turned_as_another_player_turns_it(tmp_path, rotation):
    path = film(tmp_path / "a.mp4", [field([(8, 8, 40, 24)])] * 2, rotation=rotation)
    pixels = next(read_frames(path)).pixels
    assert (
        pixels.shape[0] == (96 if rotation == 180 else 160) and np.abs(pixels - played(path)[0].astype(int)).mean() < 2
    )


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = film(tmp_path / "a.avi", greys(3), "mjpeg")
    assert b"Grevy's" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Grevy's", "Grévy's".encode("latin-1")))
    assert len(list(read_frames(path, 1))) == 3


def test_pixels_are_made_square(tmp_path):
    assert next(read_frames(film(tmp_path / "a.mp4", greys(2), stretch=Fraction(4, 3)))).pixels.shape == (32, 64, 3)


@pytest.mark.parametrize(("end", "codec"), KINDS)
def test_a_video_that_was_cut_off_gives_its_start_and_then_says_so(tmp_path, end, codec):
    noise = np.random.default_rng(0).integers(0, 255, (40, 32, 48, 3), np.uint8)
    path, stills = film(tmp_path / f"a.{end}", noise, codec), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(GrevyError, match=rf"a\.{end} breaks off after .* of its 4\.\d s"):
        stills.extend(read_frames(path, 1))
    assert 15 < len(stills) < 35


def test_names_are_no_urls_and_files_no_playlists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    film("a.mp4", greys(2))
    film("b.mp4", greys(3))
    for name in ("file:a.mp4", "concat:a.mp4|a.mp4", "%03d.mp4"):
        shutil.copy("b.mp4", name)
        assert len(list(read_frames(Path(name), 1))) == 3
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(GrevyError, match=r"list\.mp4 cannot be read as a video"):
        next(read_frames(Path("list.mp4")))


def test_what_is_written_plays_in_its_colours_at_any_size(tmp_path):
    with writing_video(tmp_path / "a.mp4") as add:
        for time in (0, 0.2, 0.2, 1):
            add(field([(0, 0, 40, 33)], size=(81, 33)), time)
    stills = list(read_frames(tmp_path / "a.mp4", 1))
    assert [still.time for still in stills] == pytest.approx([0, 0.2, 0.2, 1], abs=1e-3)
    assert np.abs(stills[0].pixels[16, [10, 70]] - np.array([(255, 90, 30), (30, 140, 30)])).max() < 6
    assert [frame.shape for frame in played(tmp_path / "a.mp4")] == [(34, 82, 3)] * 4


def test_animals_keep_their_tracks_and_a_broken_video_stops_nothing(truth, tmp_path, monkeypatch, capsys):
    predict = commanding(truth, tmp_path, monkeypatch)
    Path("card").mkdir()
    # They pass each other. The zebra is largest in frame 4, and the horse is missed in frames 6 and 7.
    zebras = [[(4 + 8 * k, 6, 48, 30 + 6 * (k == 4))] for k in range(12)]
    horses = [[(100 - 6 * k, 56, 52, 30)] * (k not in (6, 7)) for k in range(12)]
    film("card/walk.MOV", list(map(field, zebras, horses)))
    film("card/wind.avi", [field()] * 3, "mjpeg")
    Path("card/broken.mp4").write_bytes(b"\0" * 999)
    cv2.imwrite("card/walk.png", field(horses=horses[0]))
    for _ in range(2):  # the second run neither adds files, nor takes the overlays for videos
        with pytest.raises(GrevyError, match="1 problem"):
            predict("card", out="card/out")
        assert sorted(path.name for path in Path("card/out").glob("w*.[gm]*")) == [
            *("walk.all.mp4", "walk_1-2.glb", "walk_1.glb", "walk_2.glb", "wind.all.mp4")
        ]
    said = capsys.readouterr()
    assert "broken.mp4 cannot be read" in said.err and "No zebra or horse was found in card/wind.avi" in said.out
    photo, *table = rows("card/out/predictions.csv")
    assert (photo["file"], photo["track"]) == ("card/walk.png", "")
    for track, species, frames in (("1", "zebra", [0, 2, 4, 6, 8, 10]), ("2", "horse", [0, 2, 4, 8, 10])):
        own = [(row["species"], int(row["frame"]), float(row["time_s"])) for row in table if row["track"] == track]
        assert own == [(species, frame, frame / 10) for frame in frames]
    assert len(table) == 11 and len(played("card/out/walk.all.mp4")) == 6
    assert np.load(Path("card/out", table[0]["overlay"].replace("overlay.jpg", "parameters.npz")))["frame"] == 4

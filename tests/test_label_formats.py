"""DeepLabCut's CSV and SMALR's folders."""

import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from grevy import GrevyError, read_labels

LABELLED = """\
scorer,,,me,me,me,me
bodyparts,,,L_Eye,L_Eye,Root of tail,Root of tail
coords,,,x,y,x,y
labeled-data,clip,img1.png,10.5,20.25,30,40
labeled-data,clip,img2.png,,,31.5,1041
labeled-data,clip,img3.png,,,,
"""
EXPECTED = {
    "labeled-data/clip/img1.png": [[10.5, 20.25, 2], [30, 40, 2]],
    "labeled-data/clip/img2.png": [[0, 0, 0], [31.5, 1041, 2]],
}
PREDICTED = """\
scorer,net,net,net,net,net,net,net,net,net
individuals,a,a,a,b,b,b,single,single,single
bodyparts,L_Eye,L_Eye,L_Eye,L_Eye,L_Eye,L_Eye,gate,gate,gate
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
0,1.5,2,0.9,3,4,0.7,9,9,1
1,5,6,1e-05,7,8,0.6,9,9,1
2,5,6,,,,,9,9,1
"""


@pytest.fixture
def read(tmp_path, model):
    def read(content, name="labels.csv", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(tmp_path / name, model, **options)

    return read


def points(coco):
    return {animal.id: animal.keypoints.tolist() for animal in coco.animals}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "\ufeff", "My zebras\n\n", "sep=;\n"]),
    st.sampled_from(["", "NaN", "NA"]),
    st.integers(0, 2),
)
def test_a_table_reads_alike_however_it_was_saved(read, delimiter, mark, ending, quoting, title, blank, padding):
    rows = [line.split(",") for line in LABELLED.splitlines()]
    rows[3:] = [row[:3] + [cell.replace(".", mark) or blank for cell in row[3:]] for row in rows[3:]]
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows(row + [""] * padding for row in [*rows, [""] * 7])
    coco = read(title + text.getvalue())
    assert points(coco) == EXPECTED and not coco.problems
    assert coco.animals[0].category.convention.landmarks == ("leftEye", "tailStart")


def test_the_older_layout_has_one_column_of_paths(read):
    older = LABELLED.replace("labeled-data,clip,", "labeled-data\\clip\\")
    for word in ("scorer", "bodyparts", "coords"):
        older = older.replace(f"{word},,,", f"{word},")
    assert points(read(older)) == EXPECTED


def test_predictions_of_several_animals_are_cut_at_a_likelihood(read):
    coco = read(PREDICTED)
    assert points(coco) == {"0:a": [[1.5, 2, 2]], "0:b": [[3, 4, 2]], "1:b": [[7, 8, 2]]}
    assert [animal.individual for animal in coco.animals] == ["a", "b", "b"]
    assert "Skipped 3 animals" in coco.notes[0]
    assert list(points(read(PREDICTED, least_likelihood=0.8))) == ["0:a"]


@pytest.mark.parametrize("place", ["labeled-data/clip", "copied"])
def test_photos_are_found_beside_the_table(read, tmp_path, place):
    (tmp_path / place).mkdir(parents=True)
    Image.new("RGB", (64, 48)).save(tmp_path / place / "img1.png")
    coco = read(LABELLED, f"{place}/CollectedData_me.CSV")
    assert [animal.photo.size for animal in coco.animals] == [(64, 48), None]


def test_own_names_need_a_map(read, tmp_path):
    own = LABELLED.replace("L_Eye", "ojo")
    with pytest.raises(GrevyError, match=r"img1\.png.*'ojo'.*--keypoint-map"):
        read(own)
    (tmp_path / "map.toml").write_text('[keypoints]\nojo = "rightEye"\n"Root of tail" = "tailStart"')
    coco = read(own, keypoint_map=tmp_path / "map.toml")
    assert points(coco) == EXPECTED and coco.animals[0].category.convention.landmarks[0] == "rightEye"


@pytest.mark.parametrize(
    ("bad", "cause"), [("3o", "line 4 has '3o'"), ("30,1", "Line 4 has 8 cells, not 7"), ("inf", "line 4 has 'inf'")]
)
def test_a_bad_row_loses_only_itself(read, bad, cause):
    coco = read(LABELLED.replace(",30,", f",{bad},"))
    assert list(points(coco)) == ["labeled-data/clip/img2.png"] and cause in coco.problems[0]


def test_a_file_that_was_cut_short_loses_its_last_row(read):
    coco = read(PREDICTED[: PREDICTED.index("7,8,0.6") + 3])
    assert list(points(coco)) == ["0:a", "0:b"] and "Line 6 has 6 cells" in coco.problems[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not DeepLabCut's CSV"),
        ("x,y\n1,2\n", "not DeepLabCut's CSV"),
        (LABELLED.encode("utf-16"), "CSV UTF-8"),
        (LABELLED.replace("1041", '"1,041"'), "'1,041' on line 5"),
        (LABELLED.replace(".5", "").replace(".25", "").replace("1041", '"1,041"'), "thousands"),
        (LABELLED.replace("Root of tail", "L_Eye"), "two columns"),
        (LABELLED.replace("x,y\n", "x,\n"), "only one of x and y"),
        (PREDICTED.replace("likelihood", "z"), "3D"),
    ],
)
def test_a_table_that_is_ambiguous_or_foreign_is_refused(read, content, cause):
    with pytest.raises(GrevyError, match=rf"labels\.csv.*{cause}"):
        read(content)


def frame(clip, number, names=("leftEye", "noseTip", "halfTail", "chin"), mask_size=(40, 30)):
    for folder in ("annotations", "bgsub"):
        (clip / folder).mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 30)).save(clip / f"frame{number}.png")
    mask = Image.new("RGBA", mask_size, (0, 0, 0, 255))
    mask.paste((255, 255, 255, 255), (5, 6, 25, 16))
    mask.save(clip / f"bgsub/frame{number}.png")
    struct = {
        "kp": np.uint16([[11, 21], [1, 1], [7, 7], [0, 0]]),
        "invisible": np.c_[[0, 0, 0, 1]],
        "names": np.array([names], object),
        "on_ground": -np.ones((4, 1)),
    }
    savemat(file := clip / f"annotations/frame{number}_ferrari-tail-nose-htail.mat", {"annotation": struct})
    return file


def test_smalr_folders_are_read_and_bad_frames_reported(tmp_path, model):
    frame(tmp_path / "ada/ada_A", "0001")
    frame(tmp_path / "ada/ada_B", "0001")
    frame(tmp_path / "ada/ada_B", "0002", names=("leftEye", "antler", "halfTail", "chin"))
    frame(tmp_path / "ada/ada_B", "0003", mask_size=(41, 30))
    frame(tmp_path / "ada/ada_B", "0004").write_bytes(b"MATLAB 5.0 and no more")
    coco = read_labels(tmp_path, model, photos=True)
    expected = [[10, 20, 2], [0, 0, 2], [0, 0, 0]]
    assert points(coco) == {"ada/ada_A/frame0001.png": expected, "ada/ada_B/frame0001.png": expected}
    first = coco.animals[0]
    assert first.category.convention.landmarks == ("leftEye", "noseTip", "chin")
    assert first.box.tolist() == [5, 6, 20, 10] and first.mask().sum() == 200
    assert first.photo.path == tmp_path / "ada/ada_A/frame0001.png"
    assert {animal.individual for animal in coco.animals} == {"ada"}
    for problem, causes in zip(sorted(coco.problems), ["0002 'antler'", "0003 41", "0004 struct"], strict=True):
        assert all(cause in problem for cause in causes.split())
    assert list(points(read_labels(tmp_path / "ada/ada_A", model, photos=True))) == ["frame0001.png"]


def test_a_file_that_crashes_scipy_loses_only_its_frame(tmp_path, model, capfd):
    file, kp = frame(tmp_path, "1"), np.uint16([11, 1, 7, 0]).tobytes()
    frame(tmp_path, "2")
    content = bytearray(file.read_bytes())
    content[content.index(kp) - 8] = 200  # the number of its data type, which SciPy looks up unchecked
    file.write_bytes(content)
    coco = read_labels(tmp_path, model)
    assert list(points(coco)) == ["frame2.png"] and file.name in coco.problems[0]
    assert not capfd.readouterr().err


def test_other_folders_and_formats_are_refused(tmp_path, model):
    with pytest.raises(GrevyError, match="not in SMALR's layout"):
        read_labels(tmp_path, model)
    with pytest.raises(GrevyError, match="Give the folder"):
        read_labels(frame(tmp_path, "1"), model)

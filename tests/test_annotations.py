"""The reader of users' COCO files."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as rle

import grevy
from grevy import GrevyError
from grevy.annotations import read_coco, with_photos
from grevy.annotations.masks import encode_window, read_runs
from grevy.geometry.window import Window
from grevy.images import read_image, read_size
from grevy.model.keypoints import CONVENTIONS

NAN = float("nan")
SQUARE = [[10, 5, 30, 5, 30, 25, 10, 25]]


def animal(id=1, **changes):
    return {"id": id, "image_id": 1, "category_id": 1, "bbox": [10, 5, 20, 20]} | changes


def image(id=1, **changes):
    return {"id": id, "file_name": "a.jpg", "width": 60, "height": 40} | changes


def zebra(*keypoints, **changes):
    return {"id": 1, "name": "zebra", "keypoints": keypoints} | changes


@pytest.fixture
def write(tmp_path):
    Image.new("RGB", (60, 40)).save(tmp_path / "a.jpg")

    def write(annotations=None, images=None, categories=None, name="labels.json", encoding="utf-8"):
        lists = {"images": images or [image()], "annotations": annotations or [animal()]}
        (path := tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(json.dumps(lists | {"categories": categories or [zebra()]}, ensure_ascii=False), encoding)
        return path

    return write


@pytest.fixture
def read(write, model):
    return lambda annotations=None, images=None, categories=None, **options: read_coco(
        write(annotations, images, categories), model, **options
    )


def test_our_export_comes_back_as_the_samples_labels(small, tmp_path):
    dataset = grevy.open_dataset(small.root, split="val", convention="ap10k")
    out = grevy.export_dataset(small.root, "coco", tmp_path / "out", keypoints="ap10k", workers=1, quiet=True)
    coco = read_coco(out / "annotations" / "val.json", dataset.model)
    assert not coco.problems and not coco.notes
    for sample, (one, photo) in zip(dataset, with_photos(coco.animals, []), strict=True):
        labelled = one.keypoints[:, 2] > 0
        assert one.category.convention == dataset.convention
        assert np.abs(one.keypoints - sample["keypoints"] - (0, 0, 1))[labelled].max() < 1e-3
        assert np.array_equal(one.mask(), sample["silhouette"]) and np.array_equal(one.box, sample["box"])
        assert np.abs(photo.astype(int) - sample["image"]).mean() < 1


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.integers(1, 40), st.data())
def test_run_lengths_agree_with_pycocotools(coarse, scale, data):
    part = coarse.repeat(scale, axis=0)
    top, bottom, left, right = (data.draw(st.sampled_from([0, 0, 1, 70])) for _ in range(4))
    mask = np.pad(part, ((top, bottom), (left, right)))
    height, width = mask.shape
    theirs = rle.encode(np.asfortranarray(mask, np.uint8))
    ours = encode_window(part, Window(left, top, width - right, height - bottom), width, height)
    assert ours == {"size": theirs["size"], "counts": theirs["counts"].decode()}
    if mask.any():
        runs = read_runs(ours, (width, height))
        assert np.array_equal(runs.mask(), mask) and tuple(runs.box()) == cv2.boundingRect(mask.view(np.uint8))
        assert np.array_equal(read_runs(ours | {"counts": runs.lengths.tolist()}, None).mask(), mask)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
)
COUNTS = st.text("0123456789:;<=>?@OPQ_`ano~é", max_size=12) | st.lists(
    st.integers(-(2**70), 2**70) | st.integers(-1, 9)
)


@given(JUNK | st.builds(dict, size=st.just([3, 4]), counts=COUNTS) | st.lists(st.lists(st.floats(), min_size=6)))
def test_any_segmentation_gives_a_mask_or_a_message(segmentation):
    try:
        runs = read_runs(segmentation, (4, 3))
    except GrevyError as error:
        assert str(error).startswith("its ")
    else:
        assert runs is None or runs.mask().shape == (3, 4)


def test_junk_in_any_field_loses_at_most_that_entry(read):
    @given(st.sampled_from([*animal(), "keypoints", "iscrowd", "individual_id", "file_name", "width"]), JUNK)
    def check(field, junk):
        images = [image(), image(2, **{field: junk} if field in ("file_name", "width") else {})]
        coco = read([animal(1), animal(2, image_id=2) | {field: junk}], images, [zebra("nose")])
        assert coco.animals[0].id == 1
        assert len(coco.animals) + len(coco.problems) + len(coco.notes) == 2

    check()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bbox": [10, 5, 0, 20]}, "empty"),
        ({"bbox": [10, 5, NAN, 20]}, "finite"),
        ({"bbox": [10, 5, 20]}, "four"),
        ({"bbox": [55, 5, 20, 20]}, "outside"),
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "shares"),
        ({"bbox": None}, "no bbox"),
        ({"image_id": 9}, "no image"),
        ({"category_id": 9}, "no category"),
        ({"segmentation": {"size": [60, 40], "counts": [5, 2395]}}, "[height, width]"),
        ({"segmentation": {"size": [40, 60], "counts": [5, 5]}}, "damaged"),
        ({"segmentation": {"size": [40, 60], "counts": [2401, -1]}}, "damaged"),
        ({"segmentation": {"size": [40, 60], "counts": "o" * 99}}, "damaged"),
        ({"segmentation": {"size": [40, 60], "counts": [2400]}}, "no pixel"),
        ({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, "far outside"),
        ({"segmentation": [[0, 0, 60, 40] * 20000]}, "as RLE"),
        ({"segmentation": [[10, 5, 20, 20]]}, "three or more"),
        ({"keypoints": [1, 2, 2, 3, 4, 2]}, "need 3"),
        ({"keypoints": [float("inf"), 2, 2]}, "infinite"),
    ],
)
def test_a_bad_annotation_is_reported_by_id_and_the_others_go_on(read, capsys, changes, cause):
    coco = read([animal(1), animal(77, **changes), animal(3)], categories=[zebra("nose")])
    assert [one.id for one in coco.animals] == [1, 3]
    with pytest.raises(GrevyError, match="1 problem"):
        coco.conclude()
    assert "77" in (said := capsys.readouterr().err) and cause in said


def test_polygons_run_along_pixel_edges_and_give_the_missing_box(read):
    forms = [
        SQUARE,
        SQUARE[0],
        [*SQUARE, [1, 1, 2, 2]],
        [[10, 5, 20, 5, 20, 25, 10, 25], [18, 5, 30, 5, 30, 25, 18, 25]],
    ]
    coco = read([animal(n, bbox=None, segmentation=form) for n, form in enumerate(forms)])
    expected = np.pad(np.ones((20, 20), bool), ((5, 15), (10, 30)))
    assert [(one.box.tolist(), (one.mask() == expected).all()) for one in coco.animals] == [([10, 5, 20, 20], True)] * 4


def test_without_labels_only_boxes_are_read(read):
    coco = read([animal(1, segmentation="junk", keypoints=[1]), animal(2, bbox=[], segmentation=SQUARE)], labels=False)
    assert [(one.id, one.has_mask, one.keypoints) for one in coco.animals] == [(1, False, None)]
    assert coco.problems == ["Annotation 2: it has no bbox."]


def test_keypoints_need_no_photo_size_or_box(read):
    points = [4, 6, 2, NAN, NAN, -1, 14, 9, 1, 50, 50, 0]
    coco = read(
        [animal(bbox=None, keypoints=points, individual_id="Z7")],
        [{"id": 1, "file_name": "absent.jpg"}],
        [zebra("nose", "left_eye", "right_eye", "throat")],
        photos=False,
    )
    (one,) = coco.animals
    assert one.keypoints.tolist() == [[4, 6, 2], [0, 0, 0], [14, 9, 1], [0, 0, 0]]
    assert (one.box.tolist(), one.individual, one.photo.size) == ([4, 6, 11, 4], "Z7", None)


def test_names_select_the_convention_in_any_order_and_spelling(read):
    @given(st.sampled_from(list(CONVENTIONS.values())), st.randoms(), st.sampled_from(["", " ", "-"]))
    def check(full, random, separator):
        rows = random.sample(range(len(full.names)), random.randint(12, len(full.names)))
        names = tuple(full.names[row].upper().replace("_", separator) for row in rows)
        found = read(categories=[zebra(*names)]).animals[0].category.convention
        assert found.names == names and found.landmarks == tuple(full.landmarks[row] for row in rows)
        assert all(
            rows[twin] == (full.flip[row] if full.flip[row] in rows else row)
            for row, twin in zip(rows, found.flip, strict=True)
        )
        assert {(rows[a], rows[b]) for a, b in found.skeleton} == {link for link in full.skeleton if {*link} <= {*rows}}

    check()


def test_a_name_of_two_meanings_goes_by_its_spelling_or_is_refused(read):
    assert read(categories=[zebra("leftEar")]).animals[0].category.convention.landmarks == ("leftEar",)
    assert read(categories=[zebra("left_ear")]).animals[0].category.convention.landmarks == ("leftEarBase",)
    with pytest.raises(GrevyError, match=r"smalst and animal-pose.*--keypoint-map"):
        read(categories=[zebra("Left Ear")])


def test_unknown_names_are_named_and_a_map_mends_them(read, tmp_path):
    kinds = [zebra("antler", "nose", "Snout Tip")]
    with pytest.raises(GrevyError, match=r"labels\.json.*'antler', 'Snout Tip'.*--keypoint-map"):
        read(categories=kinds)
    coco = read([animal(), animal(8, category_id=2)], categories=[zebra(), zebra("antler", id=2, name="horse")])
    assert len(coco.animals) == 1 and "8" in coco.problems[0] and "antler" in coco.problems[0]
    (table := tmp_path / "map.toml").write_text('[keypoints]\nsnout_tip = "upperLip"\nnose = "noseTip"')
    coco = read([animal(keypoints=[1, 1, 2, 2, 2, 2, 3, 3, 2])], categories=kinds, keypoint_map=table)
    (one,) = coco.animals
    assert one.category.convention.landmarks == ("noseTip", "upperLip") and one.keypoints[:, 0].tolist() == [2, 3]
    assert "'antler'" in coco.notes[0]


def test_categories_are_chosen_and_the_rest_is_mentioned(read):
    names = ["person", "Grevy's Zebras", "zebra finch", "HORSE"]
    kinds = [zebra(id=n, name=name) for n, name in enumerate(names)]
    kinds[0]["keypoints"] = ["left_wrist"]
    entries = [*(animal(n, category_id=n) for n in range(4)), animal(4, iscrowd=1)]
    coco = read(entries, categories=kinds)
    assert [one.id for one in coco.animals] == [1, 3] and not coco.problems
    assert "Skipped 'person' (1), 'zebra finch' (1)" in coco.notes[0] and "crowds: annotation 4" in coco.notes[1]


def test_the_user_chooses_among_categories(write, model):
    path = write([animal(1), animal(2, category_id=2)], categories=[zebra(name="mare"), zebra(id=2, name="Foal")])
    for wanted in ("foal", "2"):
        assert [one.id for one in read_coco(path, model, categories=[wanted]).animals] == [2]
    for wanted in ([], ["mule"]):
        with pytest.raises(GrevyError, match="--category from: 'mare', 'Foal'"):
            read_coco(path, model, categories=wanted)
    assert len(read_coco(write(categories=[zebra(name="mare"), zebra(id=2)]), model).animals) == 1


def test_ids_may_be_text_but_not_shared(read):
    images = [image(1), image(1), image("b"), image(3), image(3, file_name="other.jpg")]
    entries = [
        animal("x", image_id="1"),
        animal(5, image_id="b"),
        animal("5"),
        animal(6, image_id=3),
        animal(7.0, iscrowd=0.0),
    ]
    coco = read(entries, images)
    assert [(one.id, one.photo.id) for one in coco.animals] == [("x", 1), (7, 1), (5, "b")]
    assert "'5' of image 1: an earlier" in coco.problems[0] and "several images" in coco.problems[1]


@pytest.mark.parametrize(
    ("file", "photo", "name"),
    [
        ("set/labels.json", "set/deep/é.jpg", "deep\\é.jpg"),
        ("set/annotations/instances_val2017.json", "set/val2017/b.jpg", "b.jpg"),
        ("set/annotations/person_keypoints_val2017.json", "set/images/val2017/b.jpg", "b.jpg"),
        ("set/annotations/train.json", "set/images/b.jpg", "b.jpg"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_photos_are_found_in_the_usual_places(write, model, tmp_path, file, photo, name, encoding):
    (tmp_path / photo).parent.mkdir(parents=True)
    (tmp_path / "a.jpg").rename(tmp_path / photo)
    path = write(images=[image(file_name=name)], name=file, encoding=encoding)
    assert read_coco(path, model).animals[0].photo.path == tmp_path / photo
    with pytest.raises(GrevyError, match="--images"):
        read_coco(path, model, images=tmp_path)


def test_photos_that_do_not_fit_are_reported(read, tmp_path):
    (exif := Image.Exif())[274] = 6
    Image.new("RGB", (40, 60)).save(tmp_path / "turned.jpg", exif=exif)
    Image.effect_noise((60, 40), 50).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:500])
    images = [
        image(0, file_name="turned.jpg"),
        image(1, file_name="turned.jpg", width=40, height=60),
        image(2, width=120, height=80),
        image(3, file_name="absent.jpg"),
        image(4, file_name="labels.json"),
        image(5, file_name="cut.png"),
    ]
    coco = read([animal(n, image_id=n) for n in range(6)], images)
    assert [(one.id, photo.shape) for one, photo in with_photos(coco.animals, coco.problems)] == [(0, (40, 60, 3))]
    causes = ["EXIF", "not 120 × 80", "no file", "not a photo", "cannot be read"]
    for n, (problem, cause) in enumerate(zip(coco.problems, causes, strict=True), 1):
        assert problem.startswith(f"Image {n}, with annotation {n}: ") and cause in problem


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_the_header_gives_the_size_that_reading_gives(tmp_path, suffix):
    for orientation in range(1, 9):
        (exif := Image.Exif())[274] = orientation
        Image.new("RGB", (6, 4)).save(path := tmp_path / f"photo.{suffix}", exif=exif)
        assert read_size(path) == (read_image(path).shape[1::-1], orientation > 4)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"images": []}', "[" * 100_000, "\0\xff"])
def test_other_files_are_refused_by_name(tmp_path, model, text):
    (path := tmp_path / "labels.json").write_bytes(text.encode("latin-1"))
    with pytest.raises(GrevyError, match=r"labels\.json is not a COCO file"):
        read_coco(path, model)


def test_reading_drawing_and_writing_need_no_torch():
    code = "import sys, grevy.annotations.reader, grevy.prediction.files, grevy.prediction.writer; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "grevy.prediction.drawing" in modules and "torch" not in modules

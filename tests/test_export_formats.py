"""Each export, read back and compared with the dataset."""

import dataclasses
import json
import pickle
import pickletools
import runpy
import shutil

import cv2
import numpy as np
import pytest
from exports import Glb, make_herd, stem, world_vertices, z_up
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import encode

import grevy
from grevy.dataset.format import split_of
from grevy.model.keypoints import CONVENTIONS
from grevy.model.storage import fingerprint, save_model


@pytest.fixture(scope="module")
def dataset(small):
    return small


@pytest.fixture(scope="module")
def herd(small, tmp_path_factory):
    return grevy.open_dataset(make_herd(small, tmp_path_factory.mktemp("herd") / "herd"))


@pytest.fixture
def export(tmp_path):
    return lambda dataset, format, **options: grevy.export_dataset(dataset, format, tmp_path / format, **options)


def picture(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize("name", CONVENTIONS)
def test_cocoeval_scores_our_own_labels_one(dataset, export, name):
    out = export(dataset, "coco", keypoints=name)
    for split in ("train", "val"):
        truth = COCO(out / "annotations" / f"{split}.json")
        ids = {image["file_name"]: image["id"] for image in truth.imgs.values()}
        samples = list(grevy.open_dataset(dataset.root, split=split, convention=name))
        assert sorted(ids) == [f"{stem(sample)}.jpg" for sample in samples]
        answers = {
            "segm": [{"segmentation": encode(np.asfortranarray(s["silhouette"], np.uint8))} for s in samples],
            "bbox": [{"bbox": s["box"].tolist()} for s in samples],
            "keypoints": [{"keypoints": s["keypoints"].ravel().tolist()} for s in samples],
        }
        for kind, found in answers.items():
            for answer, sample in zip(found, samples, strict=True):
                answer.update(image_id=ids[f"{stem(sample)}.jpg"], category_id=1, score=1)
            judge = COCOeval(truth, truth.loadRes(found), kind)
            judge.params.kpt_oks_sigmas = np.full(len(CONVENTIONS[name].names), 1e-4)  # a tenth of a pixel would fail
            judge.evaluate(), judge.accumulate(), judge.summarize()
            assert judge.stats[0] == pytest.approx(1), kind


def test_coco_has_the_stored_files_masks_and_visibility(dataset, export):
    out = export(dataset, "coco")
    files = {split: COCO(out / "annotations" / f"{split}.json") for split in ("train", "val")}
    assert sorted([*files["train"].anns, *files["val"].anns]) == list(range(1, len(dataset) + 1))
    for i, sample in enumerate(dataset):
        coco = files[split_of(sample["subject"])]
        assert all(one["individual_id"] == one["subject"] for one in coco.anns.values())
        (annotation,) = coco.imgToAnns[i + 1]
        assert np.array_equal(coco.annToMask(annotation), sample["silhouette"])
        assert annotation["area"] == sample["silhouette"].sum()
        rows, columns = np.nonzero(sample["silhouette"])
        assert annotation["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        flags = np.array(annotation["keypoints"][2::3])
        assert np.array_equal(flags == 2, sample["keypoints"][:, 2])
        assert annotation["num_keypoints"] == np.count_nonzero(flags)
    copied = (out / "images" / files["train"].imgs[1]["file_name"]).read_bytes()
    assert copied.startswith(b"\xff\xd8") and copied in dataset.spans[0].path(dataset.root).read_bytes()


def test_coco_and_mmpose_describe_the_convention(dataset, export):
    out = export(dataset, "coco", keypoints="ap10k")
    (category,) = json.loads((out / "annotations" / "val.json").read_text())["categories"]
    info = runpy.run_path(out / "mmpose_metainfo.py")["dataset_info"]
    names, points = category["keypoints"], list(info["keypoint_info"].values())
    assert (category["name"], names[:5]) == ("zebra", ["L_Eye", "R_Eye", "Nose", "Neck", "Root of tail"])
    links = [(names[a - 1], names[b - 1]) for a, b in category["skeleton"]]
    assert ("L_Hip", "L_Knee") in links
    assert links == [link["link"] for link in info["skeleton_info"].values()]
    assert [point["name"] for point in points] == names
    assert [point["swap"] for point in points[:3]] == ["R_Eye", "L_Eye", ""]
    assert [points[k]["type"] for k in (2, 4)] == ["upper", "lower"]
    assert len(info["sigmas"]) == len(info["joint_weights"]) == 17


@pytest.mark.parametrize("seen_only", [False, True])
def test_coco_has_every_animal_in_sight(herd, export, seen_only):
    out = export(herd, "coco", seen_only=seen_only)
    coco = COCO(out / "annotations" / "train.json")
    assert [len(coco.imgToAnns[image]) for image in (1, 2)] == [2, 1]
    assert np.array_equal(picture(out / "images" / "000000_00000000.png"), herd[0]["image"])
    annotation, behind = coco.imgToAnns[1][1], herd.sample(0, 1)
    assert np.array_equal(coco.annToMask(annotation), behind["silhouette"])
    points, (x, _, seen) = np.reshape(annotation["keypoints"], (-1, 3)), behind["keypoints"].T
    outside = x >= 639.5
    assert outside.any() and seen.any() and (~outside & (seen == 0)).any()
    assert points[:, 2].tolist() == np.where(outside, 0, np.where(seen, 2, not seen_only)).tolist()
    assert not points[points[:, 2] == 0].any()


def test_a_wild_export_labels_every_animal_and_keeps_val_subjects_out_of_train(wild, export):
    coco, smalst = export(wild, "coco"), export(wild, "smalst")
    files = {split: COCO(coco / "annotations" / f"{split}.json") for split in ("train", "val")}
    assert {split_of(one["subject"]) for one in files["train"].anns.values()} == {"train"}
    assert {split_of(one["subject"]) for one in files["val"].anns.values()} == {"train", "val"}
    for i, sample in enumerate(wild):
        split = split_of(sample["subject"])
        annotations = files[split].imgToAnns[i + 1]
        individuals = [one["individual_id"] for one in annotations if "individual_id" in one]
        assert sorted(individuals) == sorted({one["subject"] for one in annotations})
        for a, annotation in zip(range(sample["animal_count"]), annotations, strict=True):
            animal, name = wild.sample(i, a), stem(sample) + f"_{a}" * (a > 0)
            assert np.array_equal(files[split].annToMask(annotation), animal["silhouette"])
            assert np.array_equal(np.array(annotation["keypoints"][2::3]) == 2, animal["keypoints"][:, 2])
            for share in ("occlusion", "truncation"):
                assert annotation[share] == pytest.approx(animal[share], abs=1e-4)
            assert np.array_equal(picture(smalst / split / "bgsub" / f"{name}.png")[..., 0] > 0, animal["silhouette"])
            assert np.array_equal(picture(smalst / split / "images" / f"{name}.png"), sample["image"])


@pytest.mark.parametrize("which", ["dataset", "herd", "wild"])
def test_yolo_labels_map_back_to_our_pixels(request, export, which):
    source = grevy.open_dataset(request.getfixturevalue(which).root, convention="ap10k")
    out = export(source, "yolo")
    for i, sample in enumerate(source):
        split, size = split_of(sample["subject"]), len(sample["image"])
        (image,) = (out / "images" / split).glob(f"{stem(sample)}.*")
        assert np.array_equal(cv2.imread(str(image), cv2.IMREAD_COLOR_RGB), sample["image"])
        rows = np.loadtxt(out / "labels" / split / f"{stem(sample)}.txt", ndmin=2)
        animals = [a for n in range(sample["animal_count"]) if (a := source.sample(i, n))["silhouette"].any()]
        for row, animal in zip(rows, animals, strict=True):
            centre, extent, points = row[1:3] * size, row[3:5] * size, row[5:].reshape(17, 3)
            assert row[0] == 0 and points[:, :2].min() >= 0 and points[:, :2].max() <= 1
            assert np.allclose([*centre - extent / 2, *extent], animal["box"], atol=1e-3)
            labelled = points[:, 2] > 0
            assert np.allclose(points[labelled, :2] * size - 0.5, animal["keypoints"][labelled, :2], atol=1e-3)
            assert np.array_equal(points[:, 2] == 2, animal["keypoints"][:, 2])
    assert "flip_idx: [1, 0, 2, 3, 4, 8, 9, 10, 5, 6, 7, 14, 15, 16, 11, 12, 13]" in (out / "data.yaml").read_text()


def test_smalst_agrees_with_its_own_camera(dataset, export):
    """Everything is put into the loader's units of [-1, 1] as the loader does it."""
    out, model = export(dataset, "smalst", samples=[0, 7]), dataset.model
    carried = pickle.loads((out / "model.pkl").read_bytes())
    for sample, split in ((dataset[0], "train"), (dataset[7], "val")):
        folder, name = out / split, stem(sample)
        notes, flow = (pickle.loads((folder / f / f"{name}.pkl").read_bytes()) for f in ("annotations", "uvflow"))
        change = notes["delta_v"] + carried["shapedirs"] @ notes["betas"]
        rest = model.shaped(np.zeros(len(notes["betas"])))._replace(
            vertices=carried["v_template"] + change, joints=carried["J"] + carried["J_offset_regressor"] @ change
        )
        vertices = model.posed(rest, notes["pose"].reshape(35, 3), notes["trans"]).vertices

        def projected(points, focal=notes["flength"]):
            return 2 * (focal * points[..., :2] / points[..., 2:] + 320) / 640 - 1

        loaded = 2 * (notes["keypoints"][:, :2] - 1) / 640 - 1
        assert np.abs(loaded - projected(carried["verts2kp"] @ vertices)).max() * 320 < 0.01
        assert np.array_equal(notes["keypoints"][:, 2], sample["keypoints"][:, 2])

        assert (flow["uv_flow"].shape, flow["img_h"], flow["img_w"]) == ((256, 256, 3), 640, 640)
        assert np.array_equal(flow["uv_flow"][..., 2], sample["uv_visible"])
        assert not flow["uv_flow"][~sample["uv_visible"]].any()
        u, v = carried["vt"][carried["ft"]].mean(axis=1).T
        at_faces = flow["uv_flow"][((1 - v) * 256).astype(int), (u * 256).astype(int)]
        error = (at_faces[:, :2] - 320 * projected(vertices[carried["f"]].mean(axis=1)))[at_faces[:, 2] > 0]
        assert np.abs(np.median(error, axis=0)).max() < 0.15

        assert np.array_equal(picture(folder / "images" / f"{name}.png"), sample["image"])
        assert np.array_equal(picture(folder / "bgsub" / f"{name}.png"), np.dstack([sample["silhouette"] * 255] * 3))
        assert np.array_equal(picture(folder / "texmap" / f"{name}.png"), sample["texture"])
        plain = dataset.subject(sample["subject"]).textures[sample["texture_id"]]
        assert np.array_equal(picture(folder / "texture_maps" / notes["texture_map_filename"]), plain)


def test_smalst_pickles_name_only_what_python_2_has(herd, export):
    out = export(herd, "smalst")
    paths = list(out.rglob("*.pkl"))
    assert len(paths) == 7  # the model, and two for each of the three animals in sight
    for path in paths:
        steps = list(pickletools.genops(path.read_bytes()))
        assert max(step.proto for step, _, _ in steps) == 2
        names = {argument for step, argument, _ in steps if step.name == "GLOBAL"}
        assert names == {"numpy ndarray", "numpy dtype", "_codecs encode"}


def test_glb_poses_to_our_vertices_and_pixels(herd, export):
    file, model = Glb(export(herd, "glb", samples=0) / "train" / "000000_00000000.glb"), herd.model
    (eye,) = (n for n, node in enumerate(file.json["nodes"]) if "camera" in node)
    to_eye, lens = np.linalg.inv(file.matrix(eye)), file.json["cameras"][0]["perspective"]
    assert len(file.meshes) == 3
    for a, node in enumerate(file.meshes):
        attributes, vertices = file.attributes(node), file.skinned(node)
        source, corners = attributes["_VERTEX"].ravel().astype(int), file.array(file.primitive(node)["indices"]).ravel()
        assert np.abs(z_up(vertices) - world_vertices(herd, 0, a)[source]).max() < 2e-5
        assert np.array_equal(file.weights(node), model.weights[source])
        assert np.array_equal(source[corners], model.faces.ravel())
        assert np.array_equal(attributes["TEXCOORD_0"][corners], model.uv[model.uv_faces.ravel()])
        own = herd.sample(0, a, ["full_texture", "vertices", "K"])
        assert np.array_equal(file.texture(node), own["full_texture"])
        seen = vertices @ to_eye[:3, :3].T + to_eye[:3, 3]
        pixels = (seen[:, :2] / -seen[:, 2:] / np.tan(lens["yfov"] / 2) * (1, -1) + 1) * 320 - 0.5
        assert np.abs(pixels - grevy.project(own["vertices"], own["K"])[source]).max() < 0.01


def test_glb_keeps_more_than_four_weights_a_vertex(herd, export, tmp_path):
    root, weights = shutil.copytree(herd.root, tmp_path / "smooth"), herd.model.weights * 0.5
    weights[:, :4] += 0.125
    save_model(smooth := dataclasses.replace(herd.model, weights=weights), root / "model.npz")
    manifest = root / "dataset.json"
    manifest.write_text(manifest.read_text().replace(fingerprint(herd.model), fingerprint(smooth)))
    file = Glb(export(grevy.open_dataset(root), "glb", samples=1) / "train" / "000000_00000001.glb")
    source = file.attributes(file.meshes[0])["_VERTEX"].ravel().astype(int)
    assert np.array_equal(file.weights(file.meshes[0]), weights[source])


def test_obj_has_our_vertices_faces_and_textures(herd, export):
    folder, model = export(herd, "obj", samples=0) / "train", herd.model
    lines = [line.replace("/", " ").split() for line in (folder / "000000_00000000.obj").read_text().splitlines()]
    v, vt, vn, f = (np.array([line[1:] for line in lines if line[0] == key], float) for key in ("v", "vt", "vn", "f"))
    library = (folder / lines[0][1]).read_text().split()
    used = [line[1] for line in lines if line[0] == "usemtl"]
    for a, corners in enumerate(f.astype(int).reshape(3, -1, 3, 3) - 1):
        triangles = v[corners[..., 0]]
        assert np.abs(z_up(triangles.reshape(-1, 3)) - world_vertices(herd, 0, a)[model.faces.ravel()]).max() < 1e-5
        assert np.allclose(vt[corners[..., 1]] * (1, -1) + (0, 1), model.uv[model.uv_faces], atol=1e-6)
        outward = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        assert np.mean((outward * vn[corners[..., 2]].sum(axis=1)).sum(axis=1) > 0) > 0.98
        texture = library[library.index("map_Kd", library.index(used[a])) + 1]
        assert np.array_equal(picture(folder / texture), herd.sample(0, a, ["full_texture"])["full_texture"])

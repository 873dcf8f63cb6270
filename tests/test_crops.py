"""The public torch dataset: every label must agree with the crop that it comes with."""

import multiprocessing
import pickle

import cv2
import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.data import DataLoader

import grevy
from grevy.colour import to_linear, to_srgb
from grevy.dataset import reader
from grevy.dataset.format import FLOW_SIZE
from grevy.geometry.rasteriser import rasterise
from grevy.model.atlas import atlas
from grevy.model.body import Body, Variables


def posed(model, item):
    variables = Variables(*(torch.as_tensor(item[name])[None] for name in Variables._fields))
    return Body(model)(variables)[0][0].numpy()


def drawn(small, seed, size, **options):
    """An item, its source sample and its crop."""
    crops = grevy.CropDataset(small.root, **options)
    i = seed % len(crops)
    sample = small[i]
    crop = crops.framing.crop(sample["box"], size, np.random.default_rng(seed), sample["K"])
    return crops.item(i, np.random.default_rng(seed), size), sample, crop


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([96, 160, 256, 512]), st.sampled_from([0, 0.5]), st.booleans())
def test_labels_agree_with_the_crop(small, model, seed, size, roll, mirror):
    item, sample, crop = drawn(small, seed, size, roll=roll, mirror=mirror)
    vertices, K = posed(model, item), item["K"]
    assert np.allclose(np.linalg.det(item["turns"]), 1, atol=1e-4)
    assert K[0, 0] == pytest.approx(item["focal"] * size / 2)

    points = grevy.keypoint_weights(model, model.keypoints) @ vertices
    assert np.abs(points - item["keypoints_3d"]).max() < 1e-3
    assert np.abs(grevy.project(points, K) - item["keypoints"][:, :2]).max() < 0.05

    fine = np.column_stack([grevy.project(vertices, K) * 3 + 1, 1 / vertices[:, 2]])
    cover = (rasterise(fine, model.faces, (3 * size, 3 * size)).face >= 0).reshape(size, 3, size, 3).mean((1, 3))
    assert np.abs(cover - item["mask"] / 255).sum() < 8 / size * cover.sum()  # its outline is a little softer
    centres = [np.argwhere(one > -1).T @ one.ravel() / one.sum() for one in (cover, item["mask"] / 255)]
    assert np.abs(centres[0] - centres[1]).max() < 0.15

    texels, seen = atlas(model, FLOW_SIZE), item["uv_visible"]
    assert seen.sum() > 1000 and not seen[~texels.mask].any() and not item["uv_flow"][~seen].any()
    expected = grevy.project(texels.sample(vertices), K)[seen[texels.mask]]
    assert np.abs((item["uv_flow"][seen] + 1) * size / 2 - 0.5 - expected).max() < 0.2
    normals = np.cross(*(vertices[model.faces[:, k]] - vertices[model.faces[:, 0]] for k in (1, 2)))
    facing = np.einsum("ij,ij->i", normals, vertices[model.faces[:, 0]]) < 0
    assert facing[texels.face[seen[texels.mask]]].mean() > 0.97

    # The two filter differently, so only what is coarser than a pixel is compared.
    fine_image = cv2.warpPerspective(
        sample["image"], [[3, 0, 1], [0, 3, 1], [0, 0, 1]] @ crop.homography, (3 * size,) * 2
    )
    images = cv2.resize(fine_image, (size, size), interpolation=cv2.INTER_AREA), item["image"].transpose(1, 2, 0)
    apart = cv2.GaussianBlur(images[0].astype(np.float32) - images[1], (0, 0), 1)
    assert np.abs(apart)[cover == 1].mean() < 4


@pytest.mark.parametrize("seed", range(4))
def test_the_flow_finds_the_textures_stripes_in_the_crop(small, seed):
    """Half of these are mirrored."""
    crops = grevy.CropDataset(small.root, mirror=True, roll=0.2)
    sample = small[seed]
    rngs = (np.random.default_rng(n) for n in range(50))
    n = next(n for n, rng in enumerate(rngs) if crops.framing.crop(sample["box"], 8, rng).mirrored == seed % 2)
    item = crops.item(seed, np.random.default_rng(n), 384)
    image, flow = torch.tensor(item["image"] / 255).float()[None], torch.tensor(item["uv_flow"])[None]
    found = functional.grid_sample(image, flow, align_corners=False)[0].mean(0).numpy()
    seen = item["uv_visible"]
    assert np.corrcoef(found[seen], item["texture"].mean(0)[seen])[0, 1] > 0.6


def test_a_mirror_swaps_the_sides_in_any_convention(small, model):
    seed = next(n for n in range(50) if drawn(small, n, 64, mirror=True, textures=False)[2].mirrored)
    plain, mirrored = (drawn(small, seed, 128, convention="ap10k", mirror=flag)[0] for flag in (False, True))
    convention = grevy.CropDataset(small.root, convention="ap10k").convention
    assert convention.names[0] == "L_Eye" and plain["keypoints"].shape == (17, 3)
    assert np.abs(plain["image"][..., ::-1].astype(int) - mirrored["image"]).mean() < 0.5
    expected = plain["keypoints"][list(convention.flip)] * [-1, 1, 1] + [127, 0, 0]
    assert np.allclose(mirrored["keypoints"], expected, atol=1e-3)
    points = grevy.keypoint_weights(model, "ap10k") @ posed(model, mirrored)
    assert np.abs(points - mirrored["keypoints_3d"]).max() < 1e-3


def test_without_noise_the_box_has_its_margin(small):
    crops = grevy.CropDataset(small.root, "val", size=240, noise=False, textures=False)
    first, again = crops[0], crops[0]
    assert "texture" not in first and all(torch.equal(first[name], again[name]) for name in first)
    assert np.ptp(np.argwhere(first["mask"].numpy() > 0), axis=0).max() == pytest.approx(240 / 1.2, abs=2.5)
    assert len(list(crops)) == 6


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.full)])
def test_workers_give_fresh_noise_each_epoch_and_follow_the_seed(small, start):
    if start not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This system cannot {start}.")
    crops = grevy.CropDataset(small.root, "val", size=32)
    pickle.loads(pickle.dumps(crops))[0], crops[0]  # files are open before the workers start
    loader = DataLoader(crops, batch_size=3, num_workers=1, multiprocessing_context=start)

    def epoch():
        return torch.cat([batch["keypoints"] for batch in loader])

    torch.manual_seed(1)
    first, second = epoch(), epoch()
    torch.manual_seed(1)
    assert torch.equal(first, epoch())
    assert (first != second).flatten(1).any(dim=1).all()


def test_more_shards_than_stay_open(small, monkeypatch):
    def shard_files():
        return sum(file.path.startswith(str(small.root / "shards")) for file in psutil.Process().open_files())

    expected = [small.sample(i, keys=["uv_flow"])["uv_flow"] for i in range(len(small))]
    monkeypatch.setattr(reader, "OPEN_SHARDS", 1)
    dataset = grevy.open_dataset(small.root, keys=["uv_flow"])
    before = shard_files()
    for i in np.random.default_rng(0).permutation(len(small)):
        assert np.array_equal(dataset[i]["uv_flow"], expected[i])
        assert shard_files() <= before + 1


def test_the_quick_tint_is_the_plain_one(small):
    for i in range(0, len(small), 5):
        animal = small.scene(i).animals[0]
        subject = small.subject(animal.subject)
        plain = to_srgb(to_linear(subject.textures[animal.texture_id]) @ animal.tint.T)
        assert np.abs(animal.texture(subject).astype(int) - plain).max() <= 1


@pytest.mark.parametrize("bad", [{"size": 0}, {"size": 99.5}, {"margin": -1}, {"roll": np.nan}, {"convention": "x"}])
def test_bad_arguments_are_named(small, bad):
    with pytest.raises(grevy.GrevyError, match=next(iter(bad))):
        grevy.CropDataset(small.root, **bad)

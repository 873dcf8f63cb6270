"""What a training step is fed: the budget, the order, the mixture, photos, streams and augmentation."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from trainings import TINY

import grevy
from generator.backgrounds import find_backgrounds
from grevy.dataset.crops import Framing
from grevy.dataset.format import held_out_subject, split_of, training_subject
from train import augmentation
from train.augmentation import DICE, augment
from train.budget import Budget, Tally
from train.machine import share_cores
from train.photos import Photos
from train.sampling import Draw, Mixture, Request, Shards, photo_share
from train.streaming import LIFETIME, Fresh, FreshCases, Studio, stream_options

DESIGN = TINY["flat"].design


@dataclass
class Numbers:
    name: str
    count: int

    def __len__(self):
        return self.count

    def draw(self, draw):
        return {"sample": (self.name, draw.shuffled(self.count)), "noise": draw.rng.random()}


@given(st.integers(0, 2**62), st.integers(1, 30), st.integers(1, 30), st.floats(0, 0.9), st.integers(1, 9))
def test_epochs_take_every_sample_once_however_they_are_cut(seed, rendered, photos, share, batch):
    mixture, total = Mixture(seed, Numbers("main", rendered), Numbers("photo", photos), share), 12 * batch
    whole = mixture.items(Request(0, 0, range(total), 64))
    cut = [item for step in range(12) for item in mixture.items(Request(step, step * batch, range(batch), 64))]
    assert [(item["sample"], item["noise"], *item["dice"]) for item in whole] == [
        (item["sample"], item["noise"], *item["dice"]) for item in cut
    ]
    assert len({item["noise"] for item in whole}) == total
    counts = Counter(item["sample"] for item in whole)
    assert abs(sum(counts["photo", i] for i in range(photos)) - share * total) <= 1
    for name, count in (("main", rendered), ("photo", photos)):
        assert np.ptp([counts[name, i] for i in range(count)]) <= 1


def test_each_epoch_and_seed_has_its_own_order():
    def order(seed, epoch):
        return [Draw(seed, 50 * epoch + i, 0, 0, 64, None).shuffled(50) for i in range(50)]

    assert order(0, 0) != order(0, 1) != order(1, 1) and sorted(order(0, 1)) == list(range(50))
    assert 39 / 20_039 < photo_share(39, 20_000) < photo_share(400, 20_000) < photo_share(10**6, 10) == 0.5


@given(st.floats(0, 5), st.lists(st.tuples(st.floats(0.01, 1), st.floats(0, 1)), min_size=1, max_size=30))
def test_the_clocks_schedule_starts_at_zero_never_goes_back_and_ends_on_time(start_up, steps):
    by_clock, by_steps = Budget(1000, 10, True), Budget(1000, 10, False)
    tally, before = Tally(minutes=start_up), 0
    assert by_clock.progress(tally) == 0
    for stepping, other in steps:
        tally = Tally(
            tally.steps + 1, tally.samples + 9, tally.minutes + stepping + other, tally.stepping_minutes + stepping
        )
        assert before <= (before := by_clock.progress(tally))
        assert (before == 1) == (tally.minutes >= 10) or tally.minutes == pytest.approx(10)
        assert by_steps.progress(tally) == tally.samples / 1000


@given(st.integers(2, 256), st.booleans(), st.booleans())
def test_threads_and_workers_fit_the_cores(cores, gpu, rendering):
    threads, workers = share_cores(cores, gpu, rendering)
    assert threads >= 1 and threads + workers <= cores and (workers or not (gpu or rendering))


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_augmentation_follows_the_dice_and_moves_nothing(seed):
    generator = torch.Generator().manual_seed(seed)
    images = torch.full((8, 3, 32, 32), 60, dtype=torch.uint8)
    images[:, :, 8:12, 20:26] = 200
    masks = torch.zeros((8, 32, 32), dtype=torch.uint8)
    masks[:, 8:12, 20:26] = 255
    dice, kept = torch.rand(8, DICE, generator=generator), images.clone()
    changed = augment(images, masks, dice)
    assert torch.equal(images, kept) and changed.min() >= 0 and changed.max() <= 1
    assert torch.allclose(changed[:2], augment(images[:6], masks[:6], dice[:6])[:2], atol=1e-6)
    assert len({float(one.sum()) for one in changed}) == 8
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PATCH", "NOISY", "MOTTLED", "TRIMMED"):
            patch.setattr(augmentation, f"{name}_SHARE", 0)
        grey = augment(images, masks, dice).mean(dim=1)
    light = grey - grey[:, :1, :1]
    centres = light.flatten(1) @ torch.cartesian_prod(*[torch.arange(32.0)] * 2) / light.sum((1, 2))[:, None]
    assert torch.allclose(centres, torch.tensor([9.5, 22.5]), atol=0.01)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_trimming_spares_the_animal_and_mottling_spares_the_rest(seed):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(20, 100, (4, 3, 32, 32), dtype=torch.uint8, generator=generator)
    masks = torch.zeros((4, 32, 32), dtype=torch.uint8)
    masks[:, 12:20, 2:9] = 255
    dice = torch.rand(4, 5, generator=generator) * torch.tensor([1, 1, 1, 1, 0])
    kept = (augmentation._trim(images / 255, masks, dice) == images / 255).all(dim=1)
    assert kept[masks > 0].all() and not kept[:, :, 21:].any()
    assert torch.equal(kept, kept.any(dim=2, keepdim=True) & kept.any(dim=1, keepdim=True))
    changed = (augmentation._mottle(images, masks, torch.tensor([[0, 1.0, 1]] * 4)) != images).any(dim=1)
    assert not changed[masks == 0].any() and changed[masks > 0].float().mean() > 0.8


def test_a_photo_without_a_mask_is_not_trimmed():
    images, dice = torch.rand(3, 3, 32, 32), torch.tensor([[0, 0, 0, 0, 0], [1, 1, 1, 1, 0], [0, 0.5, 1, 0, 0.9]])
    assert torch.equal(augmentation._trim(images, torch.zeros((3, 32, 32), dtype=torch.uint8), dice), images)


def test_a_patch_is_a_rectangle_of_the_next_image():
    images = torch.stack([torch.full((3, 20, 20), value, dtype=torch.uint8) for value in (250, 3)])
    covered = augmentation._cover(images, torch.tensor([[1, 1, 0.5, 0.5, 0, 0, 0, 0, 0], [1.0] * 9]))
    rows, columns = torch.nonzero(covered[0, 0] == 3).T
    assert set(covered[0].unique().tolist()) == {3, 250} and torch.equal(covered[1], images[1])
    assert 36 <= len(rows) == len(rows.unique()) * len(columns.unique()) <= 64


def test_a_photos_labels_follow_its_crop(model, tmp_path, capsys):
    """The photo is a red square with a green left eye. Its neighbour in the file is cut short."""
    photo = np.zeros((900, 1300, 3), np.uint8)
    photo[200:700, 300:900, 0], photo[290:311, 390:411, 1] = 255, 255
    Image.fromarray(photo).save(tmp_path / "0.png")
    (tmp_path / "1.png").write_bytes((tmp_path / "0.png").read_bytes()[:2000])
    labels = {"category_id": 1, "bbox": [300, 200, 600, 500], "keypoints": [400, 300, 2, 0, 0, 0, 5, 5, 1]}
    labels["segmentation"] = [[300, 200, 900, 200, 900, 700, 300, 700]]
    file = {
        "images": [{"id": i, "file_name": f"{i}.png", "width": 1300, "height": 900} for i in range(2)],
        "annotations": [{"id": i, "image_id": i, **labels} for i in range(2)],
        "categories": [{"id": 1, "name": "zebra", "keypoints": ["leftEye", "chin", "TailTip"]}],
    }
    (tmp_path / "a.json").write_text(json.dumps(file))
    photos = Photos(grevy.read_coco(tmp_path / "a.json", model), model, DESIGN, Framing(0.1, roll=0.1, mirror=True))
    sides = set()
    for item in Mixture(0, photos).items(Request(0, 0, range(10), 128)):
        assert item["has_mask"] and not item["has_3d"]
        assert ((item["mask"] > 127) != (item["image"][0].astype(int) - item["image"][2] > 127)).mean() < 0.02
        (row,) = np.flatnonzero(item["landmarks"][:, 2])  # the tail's tip lies outside the crop
        eye = item["image"][1] * (item["mask"] == 255)
        centre = np.argwhere(eye >= 0).T @ eye.ravel() / eye.sum()
        assert np.abs(centre[::-1] - item["landmarks"][row, :2]).max() < 0.2
        sides.add((model.landmark_names[row], bool(centre[1] < 64)))
    assert sides == {("leftEye", True), ("rightEye", False)}
    assert capsys.readouterr().err.count("Skipping annotation 1") == 1


def test_the_sides_subjects_are_counted_off_exactly():
    for side, nth in (("train", training_subject), ("val", held_out_subject)):
        assert [nth(rank) for rank in range(90)] == [n for n in range(1000) if split_of(n) == side][:90]


@given(st.integers(2, 200), st.integers(1, 4), st.integers(0, 10**6))
def test_a_streams_batches_are_varied_and_change_slowly(batch, devices, start):
    fresh, positions = Fresh(None, None, False, batch, devices), range(batch * devices)
    first, later = ({fresh.subject_at(step, p) for p in positions} for step in (start, start + LIFETIME))
    assert len(first) >= min(batch, 16) * devices and not first & later
    assert {split_of(subject) for subject in first} == {"train"}
    assert len({fresh.subject_at(start + 1, p) for p in positions} - first) <= 2


def test_a_stream_gives_what_the_same_options_put_into_shards(small, model, tmp_path):
    (tmp_path / "s.toml").write_text("size = 640\ntexture_size = 1024\npreset = 'paper'")
    studio = Studio(stream_options(tmp_path / "s.toml", DESIGN), model, find_backgrounds("builtin", ["zebra"]))

    class Third:
        """Random numbers that ask for a subject's sample 2."""

        def __init__(self):
            self.rng = np.random.default_rng(0)

        def __getattr__(self, name):
            return (lambda _: 2) if name == "integers" else getattr(self.rng, name)

    crops = grevy.CropDataset(small.root, roll=0.1, mirror=True)
    fresh = Fresh(studio, crops.framing, True, 4, 1).draw(Draw(0, 0, 0, 0, 256, Third()))
    number = next(n for n in range(len(crops)) if Draw(0, n, 0, 0, 0, None).shuffled(len(crops)) == 2)
    stored = Shards([crops]).draw(Draw(0, number, 0, 0, 256, Third()))
    assert fresh.keys() == stored.keys()
    for name in stored:
        assert np.asarray(fresh[name]).dtype == np.asarray(stored[name]).dtype
        assert np.abs(np.subtract(fresh[name], stored[name], dtype=float)).mean() < (
            4 if name in ("image", "mask") else 1e-3
        )

    (case,) = FreshCases(studio, model, 1)
    assert case.sample == (1, 0) and np.array_equal(case.truth.mask, small[6]["silhouette"])


def test_a_stream_has_only_the_raster_renderer(tmp_path):
    (tmp_path / "s.toml").write_text("renderer = 'cycles'")
    with pytest.raises(grevy.GrevyError, match=r"s\.toml.*raster"):
        stream_options(tmp_path / "s.toml", DESIGN)

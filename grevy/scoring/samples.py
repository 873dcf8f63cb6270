"""A dataset's samples as things to score on."""

import hashlib
import re

import msgspec
import numpy as np

from grevy.dataset.manifest import Manifest
from grevy.dataset.shard import Shard
from grevy.metrics import Truth

Key = tuple[int, int]
"""A sample's subject and index."""


def stored_truth(shard: Shard, row: int) -> Truth:
    """The 2D labels of one image's subject. All of its keypoints count as labelled, the hidden ones too."""
    box, keypoints, mask = (shard.value(name, shard.animal_rows(row)[0]) for name in ("box", "keypoints", "silhouette"))
    return Truth(box.astype(np.float64), keypoints + np.array([0.0, 0, 1]), mask)


def key_of(shard: Shard, row: int) -> Key:
    """Which sample one of a shard's images is."""
    return shard.value("subject", shard.animal_rows(row)[0]), shard.value("index", row)


def image_name(key: Key, manifest: Manifest) -> str:
    """What an export calls a sample's image."""
    return f"{key[0]:06}_{key[1]:08}.{'png' if manifest.settings.get('image_format') == 'png' else 'jpg'}"


def sample_named(file_name: str) -> Key | None:
    """The sample whose `image_name` that is, in whatever folder."""
    match = re.search(r"(?:^|[/\\])(\d{6})_(\d{8})\.\w+$", file_name, re.ASCII)
    return (int(match[1]), int(match[2])) if match else None


def recipe_of(manifest: Manifest) -> str:
    """A hash of all that decides what a dataset's samples look like. How many there are does not."""
    settings = {name: value for name, value in manifest.settings.items() if name not in ("subjects", "per_subject")}
    return hashlib.sha256(msgspec.json.encode([settings, manifest.sources], order="sorted")).hexdigest()

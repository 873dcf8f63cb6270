"""What the tests of growing, parts, clusters and faults share: a tiny dataset with herds."""

from test_dataset import assert_same

import generator
import grevy
from grevy.dataset.format import ANIMAL_FIELDS, IMAGE_FIELDS

TINY = {"subjects": 3, "per_subject": 4, "size": 64, "texture_size": 256, "renderer": "raster", "workers": 2}
TINY |= {"backgrounds": "builtin", "preset": "paper", "herd_share": 0.3}
STORED = [name for name in IMAGE_FIELDS | ANIMAL_FIELDS if name != "image_crc32"]


def make(root, **changes):
    return generator.generate(out=root, **TINY | changes)


def flags(**changes):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (TINY | changes).items()]


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in root.rglob("[!.]*") if path.is_file()}


def assert_equal_datasets(root, expected):
    """Only the cuts between shards, and the manifest's history, may differ. Nothing else may lie about."""
    dataset = grevy.open_dataset(root)
    assert len(dataset) == len(expected) and dataset.manifest.settings == expected.manifest.settings
    for i in range(len(dataset)):
        for animal in range(expected.sample(i, keys=["animal_count"])["animal_count"]):
            assert_same(dataset.sample(i, animal, STORED), expected.sample(i, animal, STORED))

    def files(place):
        found = (path for path in place.rglob("*") if path.name not in (".checked", ".gate", ".lock", "dataset.json"))
        shards = [span.path(place) for span in grevy.open_dataset(place).spans]
        return {path.relative_to(place): path.is_dir() or path.read_bytes() for path in found if path not in shards}

    own, theirs = files(root), files(expected.root)
    assert own.keys() == theirs.keys() and [name for name in own if own[name] != theirs[name]] == []

"""What the tests of backgrounds share: small folders of photos, and what was found in them."""

import io
import json
from pathlib import Path

from PIL import Image

from generator.backgrounds import find_backgrounds

LICENCES = [
    {"id": 2, "url": "http://creativecommons.org/licenses/by-nc/2.0/"},
    {"id": 4, "url": "http://creativecommons.org/licenses/by/2.0/"},
    {"id": 7, "url": "http://flickr.com/commons/usage/"},
]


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
    return [entry["name"] for entry in record(find_backgrounds(str(spec), [exclude], **options), tmp_path)]


def encoded(image: Image.Image, kind: str, **options) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()

"""Ultralytics' YOLO pose format."""

import json
from collections.abc import Iterable

import numpy as np

from grevy.export.coco import coco_keypoints
from grevy.export.plan import Format, Item, Whole


def _write(item: Item) -> None:
    item.copy_image("images", item.split)
    (width, height), lines = item.size, []
    for animal in item.animals("box", "keypoints"):
        corner, extent = animal["box"].reshape(2, 2)
        if extent.all():
            points = coco_keypoints(animal["keypoints"], width, height, item.seen_only)
            # Here 0 and 1 are the image's edges, for keypoints too: Ultralytics mirrors x to width - x.
            points[:, :2] = (points[:, :2] + 0.5) / (width, height) * (points[:, 2:] > 0)
            box = (f"{value:.6f}" for value in (np.array([corner + extent / 2, extent]) / (width, height)).flat)
            lines.append(" ".join(["0", *box, *(f"{x:.6f} {y:.6f} {flag:.0f}" for x, y, flag in points.tolist())]))
    item.save("".join(f"{line}\n" for line in lines).encode(), "labels", item.split, f"{item.stem}.txt")


def _finish(whole: Whole, records: Iterable[None]) -> None:
    convention = whole.dataset.convention
    # Without a `path`, Ultralytics looks beside the file, so the folder can be moved. JSON values are valid YAML.
    lines = [
        *(f"{split}: images/{source}" for split, source in whole.sources.items()),
        f"kpt_shape: [{len(convention.names)}, 3]",
        f"flip_idx: {list(convention.flip)}",
        f"names:\n  0: {json.dumps(whole.category, ensure_ascii=False)}",
        f"kpt_names:\n  0: {json.dumps(convention.names, ensure_ascii=False)}",
    ]
    (whole.folder / "data.yaml").write_text("\n".join(lines) + "\n", "utf-8")


YOLO = Format(_write, batch=256, finish=_finish, needs_both_splits=True)

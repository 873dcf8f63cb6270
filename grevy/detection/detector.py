"""A pretrained object detector, through the transformers library."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from grevy.detection.boxes import Detection, distinct
from grevy.detection.options import Search
from grevy.errors import GrevyError
from grevy.files import user_path
from grevy.hub import brief, hub_file, hushed

WIDEST = 5 / 3
"""The longer side is at most this many times the size, as in DETR's training."""
SMALLEST_BOX = 8
"""Pixels along a box's shorter side."""

_REMEDY = "Give --detector a folder with config.json, preprocessor_config.json and model.safetensors"


class Detector:
    """Only safetensors are read, and no code is run."""

    def __init__(self, search: Search | None = None, device: str | torch.device = "cpu") -> None:
        self.search, self.device = search or Search(), torch.device(device)
        self.name = str(self.search.detector)
        self._processor, self._network = _load(self.name)
        self._sizes: dict[str, Any] = {}
        if self._processor.size.get("shortest_edge"):
            self._sizes["size"] = {"shortest_edge": self.search.size, "longest_edge": int(WIDEST * self.search.size)}
        self._network.to(self.device, memory_format=torch.channels_last)
        self.labels: dict[int, str] = {
            number: label.casefold() for number, label in self._network.config.id2label.items()
        }
        """Its classes, in lower case."""

    @torch.inference_mode()
    def __call__(self, photo: np.ndarray, labels: Collection[str] | None = None) -> list[Detection]:
        """All that has one of the `labels` in (H, W, 3) uint8 RGB, once each, from left to right, in whole pixels."""
        height, width = photo.shape[:2]
        shrink = min(WIDEST * self.search.size / max(height, width), 1)  # the library is slow on large photos
        size = round(width * shrink), round(height * shrink)
        if min(size) < SMALLEST_BOX:
            return []
        small = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
        inputs = self._processor(images=small, input_data_format="channels_last", return_tensors="pt", **self._sizes)
        output = self._network(**inputs.to(self.device))
        (found,) = self._processor.post_process_object_detection(output, self.search.threshold, [(height, width)])
        corners = np.rint(found["boxes"].cpu().double().numpy()).clip(0, [width, height] * 2)
        boxes = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        names = [self.labels.get(number) for number in found["labels"].tolist()]
        return distinct(
            Detection(box, name, round(score, 4))
            for box, name, score in zip(boxes, names, found["scores"].tolist(), strict=True)
            if (labels is None or name in labels) and box[2:].min() >= SMALLEST_BOX
        )


def _load(name: str) -> tuple[Any, Any]:
    folder = user_path(name)
    local = folder.exists() or folder.is_absolute() or name.startswith(".")
    if local and not folder.is_dir():
        raise GrevyError(f"There is no folder {folder}. {_REMEDY}.")
    try:
        with hushed(), _without_loading_bar():
            place = str(folder) if local else _fetch(name)
            only_data: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
            processor = transformers.AutoImageProcessor.from_pretrained(place, **only_data)
            network, report = transformers.AutoModelForObjectDetection.from_pretrained(
                place,
                use_safetensors=True,
                attn_implementation="eager",  # or the config could name a kernel on the hub, which is code
                dtype=torch.float32,
                output_loading_info=True,
                **only_data,
            )
            if report["missing_keys"]:  # the library would leave them random
                raise ValueError(f"it lacks weights, such as {min(report['missing_keys'])}")
    except GrevyError:
        raise
    except Exception as error:  # the library raises many kinds
        raise GrevyError(f"{name} is no object detector that Grevy can load ({brief(error)}). {_REMEDY}.") from error
    return processor, network.eval()


def _fetch(name: str) -> str:
    """The hub's cache folder with the model."""
    try:
        files = [hub_file(name, file) for file in ("config.json", "preprocessor_config.json", "model.safetensors")]
    except Exception as error:  # the hub's client raises many kinds
        raise GrevyError(
            f"Cannot download the detector {name} from the Hugging Face hub ({brief(error)}). Check its name and the "
            f"connection. {_REMEDY}, fetched on another machine; or do without, by --box, --whole or --coco."
        ) from error
    return str(files[-1].parent)


@contextmanager
def _without_loading_bar() -> Iterator[None]:
    settings = transformers.utils.logging
    hook = settings.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        settings.set_tqdm_hook(hook)

"""What can be said of the detector without loading it."""

from dataclasses import dataclass
from pathlib import Path

from grevy.errors import GrevyError

DETECTOR = "facebook/detr-resnet-50"
ANIMALS = ("bear", "bird", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra")
"""COCO's classes of animals, which `DETECTOR` knows."""
SIZES = range(64, 1201)


@dataclass(frozen=True)
class Search:
    """How to look for animals."""

    detector: str | Path = DETECTOR
    """A model on the Hugging Face hub, or a folder with a copy of one."""
    threshold: float = 0.8
    """The least score of a box."""
    size: int = 512
    """Pixels along a photo's shorter side as the detector sees it, unless that takes one size only."""

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise GrevyError(f"--threshold cannot be {self.threshold:g}. Give a score between 0 and 1, such as 0.5.")
        if self.size not in SIZES:
            raise GrevyError(f"--detector-size cannot be {self.size}. Give {SIZES[0]} to {SIZES[-1]:,}.")

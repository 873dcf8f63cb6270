"""Users' photos and labels, from COCO files. Nothing here needs torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grevy.annotations.reader import read_coco
    from grevy.annotations.records import Annotation, Category, Coco, Photo, with_photos

__all__ = ["Annotation", "Category", "Coco", "Photo", "read_coco", "with_photos"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the commands can take `options` and still start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'grevy.annotations' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grevy.annotations.{'reader' if name == 'read_coco' else 'records'}"), name)

"""Contact sheets."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from grevy.files import publish

TILE = 320


def write_sheet(path: Path, images: Sequence[np.ndarray], columns: int = 4, tile: int = TILE) -> None:
    """Write square RGB `images`, `tile` pixels each, in rows as a PNG. It replaces the file that is there."""
    columns = min(columns, len(images))
    sheet = np.full((-(-len(images) // columns) * tile, columns * tile, 3), 32, np.uint8)
    for i, image in enumerate(images):
        top, left = i // columns * tile, i % columns * tile
        sheet[top : top + tile, left : left + tile] = cv2.resize(image, (tile, tile), interpolation=cv2.INTER_AREA)
    publish(path, cv2.imencode(".png", cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR))[1].tobytes(), replace=True)

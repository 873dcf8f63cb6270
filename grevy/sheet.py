"""Contact sheets."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from grevy.files import publish

TILE = 320


def write_sheet(path: Path, images: Sequence[np.ndarray], columns: int = 4, tile: int = TILE) -> None:
    """Write `encode_sheet`. It replaces the file that is there."""
    publish(path, encode_sheet(images, columns, tile), replace=True)


def encode_sheet(images: Sequence[np.ndarray], columns: int = 4, tile: int = TILE) -> bytes:
    """Square RGB `images`, `tile` pixels each, in rows as a PNG file."""
    columns = min(columns, len(images))
    sheet = np.full((-(-len(images) // columns) * tile, columns * tile, 3), 32, np.uint8)
    for i, image in enumerate(images):
        top, left = i // columns * tile, i % columns * tile
        sheet[top : top + tile, left : left + tile] = cv2.resize(image, (tile, tile), interpolation=cv2.INTER_AREA)
    return _png(sheet)


def write_png(path: Path, rgb: np.ndarray) -> None:
    """Write one picture. It replaces the file that is there."""
    publish(path, _png(rgb), replace=True)


def _png(rgb: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()


def caption(tile: np.ndarray, lines: list[str]) -> None:
    """Write `lines` along the bottom of a square picture."""
    top = len(tile) - 16 * len(lines) - 4
    tile[top:] //= 3
    for i, line in enumerate(lines):
        plain = line.replace("°", " deg").encode("ascii", "replace").decode()  # all that OpenCV's font has
        scale = min(0.4, (len(tile) - 10) / cv2.getTextSize(plain, cv2.FONT_HERSHEY_SIMPLEX, 1, 1)[0][0])
        cv2.putText(tile, plain, (5, top + 14 + 16 * i), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA)

"""COCO's segmentations as run lengths.

pycocotools trusts its input: runs that do not add up make it leave memory unwritten or loop for ever. So run lengths
are decoded here, and polygons reach it only after a check.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from pycocotools import mask as rle

from grevy.errors import GrevyError
from grevy.geometry.window import Window
from grevy.images import MAX_PIXELS

MAX_OUTLINE = 2_000_000
"""Pixels of length of one annotation's polygons. pycocotools takes memory for each."""

MAX_POLYGONS = 1000


class _Encoded(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class Runs(NamedTuple):
    """A mask, column after column, as the lengths of stretches that lie in turn outside and inside it."""

    height: int
    width: int
    lengths: np.ndarray

    def mask(self) -> np.ndarray:
        """(H, W) bool."""
        columns = np.repeat(np.arange(len(self.lengths)) % 2 == 1, self.lengths).reshape(self.width, self.height)
        return np.ascontiguousarray(columns.T)

    @property
    def area(self) -> int:
        """Pixels inside."""
        return int(self.lengths[1::2].sum())

    def box(self) -> np.ndarray:
        """(4,) COCO box of a mask that is not empty."""
        inside = self.lengths[1::2]
        ends, inside = np.cumsum(self.lengths)[1::2][inside > 0], inside[inside > 0]
        (left, top), (right, bottom) = np.divmod(ends - inside, self.height), np.divmod(ends - 1, self.height)
        rows = (0, self.height - 1) if (right > left).any() else (top.min(), bottom.max())
        return np.array([left[0], rows[0], right[-1] - left[0] + 1, rows[1] - rows[0] + 1], np.float64)


def read_runs(segmentation: Any, size: tuple[int, int] | None, may_be_empty: bool = False) -> Runs | None:
    """From polygons or either form of RLE, for a photo of `size` = (width, height). None if it is left blank, or if it
    covers nothing and `may_be_empty`, as a prediction may."""
    if segmentation in (None, "", [], [[]], {}):
        return None
    if isinstance(segmentation, list) and len(segmentation) == 1 and isinstance(segmentation[0], dict):
        segmentation = segmentation[0]
    try:
        shapes = msgspec.convert(segmentation, _Encoded | list[list[float] | float], strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise GrevyError(f"its segmentation is neither polygons nor RLE: {error}.") from error
    runs = _from_encoded(shapes, size) if isinstance(shapes, _Encoded) else _from_polygons(shapes, size)
    if runs and runs.area:
        return runs
    if may_be_empty:
        return None
    cause = "covers no pixel of the photo" if runs else "has no polygon of three or more corners"
    raise GrevyError(f"its segmentation {cause}.")


def encode_window(part: np.ndarray, window: Window, width: int, height: int) -> dict[str, Any]:
    """COCO's compressed RLE of a mask that is the bool `part` inside `window` and empty elsewhere."""
    columns, rows = np.nonzero(np.diff(part.T, axis=1, prepend=False, append=False))
    changes, counts = np.unique((columns + window.left) * height + rows + window.top, return_counts=True)
    changes = changes[(counts == 1) & (changes < width * height)]  # a run may go on in the next column
    lengths = np.diff(changes, prepend=0, append=width * height).tolist()
    encoded = rle.frPyObjects({"size": [height, width], "counts": lengths}, height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}


def _from_encoded(encoded: _Encoded, size: tuple[int, int] | None) -> Runs:
    height, width = encoded.size
    if size not in (None, (width, height)):
        raise GrevyError(
            f"its mask is {width} × {height} pixels, but the photo is {size[0]} × {size[1]}. "
            "An RLE's size is the photo's [height, width]."
        )
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise GrevyError(f"its mask cannot be {width} × {height} pixels.")
    lengths = _unpacked(encoded.counts) if isinstance(encoded.counts, str) else np.array(encoded.counts, object)
    if lengths is None or ((lengths < 0) | (lengths > height * width)).any() or lengths.sum() != height * width:
        raise GrevyError(f"its RLE is damaged: the runs do not add up to {width} × {height} pixels.")
    return Runs(height, width, lengths.astype(np.int32))


def _unpacked(counts: str) -> np.ndarray | None:
    """Each character holds five bits, low ones first, and a bit that says that more follow. Numbers are signed, and
    from the fourth on they are differences from the last but one. None if that is not what `counts` holds."""
    codes = np.frombuffer(counts.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return None
    ends = np.flatnonzero(codes < 32) + 1
    digits = np.diff(ends, prepend=0)
    if digits.max() > 7:
        return None
    shifts = 5 * (np.arange(len(codes)) - np.repeat(ends - digits, digits))
    lengths = np.add.reduceat((codes & 31) << shifts, ends - digits) - ((codes[ends - 1] >> 4) << 5 * digits)
    for first in (1, 2):
        lengths[first::2] = np.cumsum(lengths[first::2])
    return lengths


def _from_polygons(shapes: list[Any], size: tuple[int, int] | None) -> Runs | None:
    if size is None:
        raise GrevyError("it has polygons, but its image has no width and height. Add them.")
    lists = shapes if all(isinstance(shape, list) for shape in shapes) else [shapes]
    if any(len(numbers) % 2 or any(isinstance(number, list) for number in numbers) for numbers in lists):
        raise GrevyError("its polygons are not lists of x1, y1, x2, y2 and so on.")
    # Two corners enclose nothing, and pycocotools would take their four numbers for a box.
    polygons = [np.reshape(numbers, (-1, 2)) for numbers in lists if len(numbers) >= 6]
    if not polygons:
        return None
    if not all((np.abs(corners - np.divide(size, 2)) <= 1.5 * max(size)).all() for corners in polygons):
        raise GrevyError("its polygon has a corner that is no number, or far outside the photo.")
    length = sum(np.abs(corners - np.roll(corners, 1, axis=0)).max(axis=1).sum() for corners in polygons)
    if length > MAX_OUTLINE or len(polygons) > MAX_POLYGONS:
        raise GrevyError(f"its outline has over {MAX_POLYGONS:,} polygons or {MAX_OUTLINE:,} pixels. Give it as RLE.")
    joined = rle.merge(rle.frPyObjects([corners.ravel().tolist() for corners in polygons], size[1], size[0]))
    return _from_encoded(_Encoded((size[1], size[0]), joined["counts"].decode()), size)

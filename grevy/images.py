"""Reading photos."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from grevy.errors import GrevyError

MAX_PIXELS = 150_000_000
"""Larger photos are refused from their header, before any memory is spent on them."""

SUFFIXES = frozenset({".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
"""The endings, in lower case, by which files count as photos."""

_TOO_LARGE = f"has more than {MAX_PIXELS // 10**6} megapixels. Scale it down."


def read_image(path: str | Path, at_least: int | None = None, content: bytes | None = None) -> np.ndarray:
    """The photo at `path` as read-only (height, width, 3) uint8 RGB, upright by its EXIF tag, without alpha.

    With `at_least`, a JPEG may come back 2, 4 or 8 times smaller, which is much faster, as long as both sides keep
    that many pixels. `content` is the file's bytes, for callers that have read them already.
    """
    with _opened(path, content) as image:
        if at_least is not None:
            image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return _rgb(image)


def read_size(path: str | Path) -> tuple[tuple[int, int], bool]:
    """From its header, the width and height that `read_image` gives, and whether the EXIF tag swaps them."""
    with _opened(path) as image:
        # PNG's own getexif decodes the pixels, in case the tag comes after them.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        if turned and image.format == "TIFF":  # Pillow turns these itself: on opening or on loading, by its version
            image.load()
            return image.size, True
        return (image.height, image.width) if turned else image.size, turned


@contextmanager
def _opened(path: str | Path, content: bytes | None = None) -> Iterator[Image.Image]:
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # Pillow remarks on metadata that does not affect the pixels
            Image.open(path if content is None else io.BytesIO(content)) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise GrevyError(f"{path} {_TOO_LARGE}")
            yield image
    except Image.DecompressionBombError as error:
        raise GrevyError(f"{path} {_TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise GrevyError(f"{path} is not a photo in a known format. Save it as JPEG or PNG.") from error
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        raise GrevyError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. Replace it.") from error


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))

"""Reading photos as people save them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_folders import encoded
from PIL import Image

from grevy.errors import GrevyError
from grevy.images import read_image


@pytest.mark.parametrize(
    "form", ["exif jpeg", "exif webp", "cmyk", "alpha", "palette", "16-bit", "grey", "16-bit grey"]
)
def test_every_form_of_a_photo_reads_as_the_clean_one(form, tmp_path, capfd):
    rgb = (
        np.array([[(200, 40, 30), (20, 180, 60)], [(30, 50, 220), (128, 128, 128)]], np.uint8)
        .repeat(32, 0)
        .repeat(48, 1)
    )
    image, exif = Image.fromarray(rgb), Image.Exif()
    exif[0x0112] = 6
    content = {
        "exif jpeg": lambda: encoded(image.rotate(90, expand=True), "JPEG", exif=exif, quality=98, subsampling=0),
        "exif webp": lambda: encoded(image.rotate(90, expand=True), "WEBP", exif=exif, lossless=True),
        "cmyk": lambda: encoded(image.convert("CMYK"), "JPEG", quality=98),
        "alpha": lambda: encoded(image.convert("RGBA"), "PNG"),
        "palette": lambda: encoded(image.quantize(4), "PNG", transparency=bytes([255, 254, 255, 254])),
        "16-bit": lambda: cv2.imencode(".png", rgb[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
        "grey": lambda: encoded(Image.fromarray(rgb[..., 0]), "PNG"),
        "16-bit grey": lambda: encoded(Image.fromarray(rgb[..., 0].astype(np.uint16) * 257), "PNG"),
    }[form]()
    (tmp_path / "photo").write_bytes(content)
    result = read_image(tmp_path / "photo")
    assert result.dtype == np.uint8
    np.testing.assert_allclose(result.astype(int), rgb[..., [0, 0, 0]] if "grey" in form else rgb, atol=2)
    assert capfd.readouterr().err == ""


def test_a_large_jpeg_is_decoded_no_larger_than_needed():
    content = encoded(Image.new("RGB", (1600, 1200)), "JPEG")
    assert read_image("large.jpg", 290, content).shape == (300, 400, 3)
    assert read_image("large.jpg", 310, content).shape == (600, 800, 3)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(side):
    png = encoded(Image.new("RGB", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(GrevyError, match=r"huge\.png has more than 150 megapixels"):
        read_image("huge.png", content=png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.integers(0, 400), st.binary(max_size=6), st.booleans()
)
def test_a_damaged_photo_gives_pixels_or_a_clear_error(kind, at, junk, cut):
    content = encoded(Image.radial_gradient("L").resize((24, 16)).convert("RGB"), kind)
    try:
        assert read_image("bad", 1, content[:at] + junk + (b"" if cut else content[at + len(junk) :])).shape[2] == 3
    except GrevyError as error:
        assert str(error).startswith("bad ")

import bz2
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from curation.core import images
from curation.core.images import Picture, UnreadableImageError, decode, encode
from tests.helpers import face


def saved(image, format="png", **options):
    image.save(buffer := BytesIO(), format, **options)
    return buffer.getvalue()


def flat(mode, colour):
    return Image.new(mode, (16, 8), colour)


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (saved(flat("L", 90), "jpeg"), (90, 90, 90)),
        (saved(flat("1", 1)), (255, 255, 255)),
        (saved(flat("RGB", (200, 30, 60)).quantize()), (200, 30, 60)),
        (saved(flat("RGBA", (200, 30, 60, 255))), (200, 30, 60)),
        (saved(flat("RGBA", (200, 30, 60, 0))), (255, 255, 255)),
        (saved(flat("LA", (0, 128))), (127, 127, 127)),
        (saved(flat("CMYK", (0, 255, 255, 0)), "jpeg"), (255, 0, 0)),
        (saved(flat("I;16", 128 * 257)), (128, 128, 128)),
        (bz2.compress(saved(flat("RGB", (1, 2, 3)), "ppm")), (1, 2, 3)),
    ],
    ids=[
        "grey",
        "bilevel",
        "palette",
        "opaque",
        "transparent",
        "half-transparent",
        "cmyk",
        "16-bit",
        "ppm.bz2",
    ],
)
def test_every_mode_comes_out_as_rgb(data, colour):
    pixels = decode(data)
    assert (pixels.shape, pixels.dtype) == ((8, 16, 3), np.uint8)
    assert pixels[4, 4].tolist() == pytest.approx(colour, abs=2)


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp"])
def test_exif_rotation_is_applied_to_the_pixels_and_the_size(format):
    stored, exif = np.zeros((32, 64, 3), np.uint8), Image.Exif()
    stored[:, :32], exif[0x0112] = (
        255,
        6,
    )  # shown a quarter turn clockwise, so the left half comes out on top
    picture = Picture(saved(Image.fromarray(stored), format, exif=exif))
    assert (picture.width, picture.height) == (32, 64)
    pixels = picture.pixels()
    assert pixels.shape == (64, 32, 3)
    assert pixels[:24].min() > 240
    assert pixels[40:].max() < 15


JPEG, PNG = encode(face(0)), encode(face(0), "png")


@pytest.mark.parametrize(
    "data",
    [b"", b"<html>", JPEG[:900], PNG[:900], PNG[:43] + b"\xff" * 99 + PNG[142:], b"BZh9 no"],
    ids=["empty", "text", "cut jpeg", "cut png", "spoilt png", "bz2"],
)
def test_a_damaged_file_is_unreadable(data):
    with pytest.raises(UnreadableImageError) as error:
        decode(data)
    assert error.value.reason == "unreadable"


@pytest.mark.parametrize("side", [9000, 20_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(UnreadableImageError, match="80,000,000") as error:
        Picture(f"P5 {side} {side} 255 ".encode())
    assert error.value.reason == "oversized"


def test_too_large_a_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_FILE_BYTES", 10)
    (tmp_path / "large.jpg").write_bytes(bytes(11))
    with pytest.raises(UnreadableImageError, match="larger than"):
        images.read_bytes(tmp_path / "large.jpg")


@pytest.mark.parametrize(("scale", "side"), [(0.6, 200), (75 / 200, 100), (0.2, 50)])
def test_a_reduced_jpeg_stays_above_the_size_asked_for(scale, side):
    assert Picture(encode(face(0, 200))).pixels(scale).shape == (side, side, 3)

import base64
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from curation.core.images import Picture, UnreadableImageError, decode
from tests.helpers import face

# 64 x 32, white on the left and black on the right, to be shown a quarter turn clockwise. It is
# written out here, so that it does not depend on the library under test.
TURNED_HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB7AABAAAAAAAAABgAAgAAAAACBAABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADm"
    "aXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAq"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQAN"
    "AAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBp"
    "eGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEAAQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEA"
    "AQAAAERtZGF0AAAAFCgBrxmA7iRKXafoqQsf/8JQYoT8AAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def saved(pixels, format, **options):
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


def turn():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def turned(format, **options):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:, :32] = 255
    return saved(stored, format, exif=turn(), **options)


@pytest.mark.parametrize(
    "data",
    [
        TURNED_HEIC,
        turned("avif"),
        turned("mpo", save_all=True, append_images=[Image.new("RGB", (64, 32), "red")]),
        turned("jpeg")[:-2],
    ],
    ids=["heic", "avif", "mpo", "no end marker"],
)
def test_a_phones_picture_is_turned_upright_once(data):
    picture = Picture(data)
    pixels = picture.pixels()
    assert (picture.height, picture.width, 3) == pixels.shape == (64, 32, 3)
    assert pixels[:24].min() > 235
    assert pixels[40:].max() < 20


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"exif": turn()}])
def test_a_jpeg_may_lack_its_end_marker_and_no_more(options):
    whole = saved(face(0), "jpeg", **options)
    assert np.array_equal(decode(whole[:-2]), decode(whole))
    with pytest.raises(UnreadableImageError):
        decode(whole[:-100])


@pytest.mark.parametrize("data", [TURNED_HEIC, turned("avif")], ids=["heic", "avif"])
def test_a_truncated_phone_picture_is_unreadable(data):
    with pytest.raises(UnreadableImageError):
        decode(data[:-40])  # the HEIC's last 36 bytes are its EXIF


def test_a_heic_that_lacks_only_its_exif_has_the_same_upright_pixels():
    assert np.array_equal(decode(TURNED_HEIC[:-30]), decode(TURNED_HEIC))


def test_a_reduced_decoding_does_not_shrink_the_next_one():
    picture = Picture(saved(face(0, 200), "jpeg", exif=turn()))
    assert [len(picture.pixels(0.2)), len(picture.pixels())] == [50, 200]

import numpy as np
import pytest

from curation.core.errors import UsageError
from curation.core.images import Picture, encode
from curation.core.vision.framing import (
    UTKFACE_LANDMARKS,
    Crop,
    Preprocessing,
    cut,
    parse_size,
    resize,
)
from tests.helpers import face


@pytest.mark.parametrize(
    ("fit", "shape", "content"),
    [
        ("pad", (200, 100), (80, 40)),
        ("pad", (20, 20), (50, 50)),
        ("thesis", (200, 100), (80, 40)),
        ("thesis", (100, 200), (25, 50)),
        ("thesis", (20, 20), (20, 20)),
        ("crop", (100, 200), (80, 50)),
        ("stretch", (10, 200), (80, 50)),
        ("pad", (1, 900), (1, 50)),
    ],
)
def test_each_fit_fills_what_it_should_of_the_target(fit, shape, content):
    fitted = Preprocessing(80, 50, fit)(np.full((*shape, 3), 255, np.uint8))
    assert fitted.shape == (80, 50, 3)
    assert (fitted.any(axis=(1, 2)).sum(), fitted.any(axis=(0, 2)).sum()) == content


def test_landmarks_of_a_turned_face_give_back_the_upright_face():
    upright = face(0, 100)
    photo = np.pad(np.rot90(upright, -1), ((30, 10), (50, 20), (0, 0)))
    x, y = (UTKFACE_LANDMARKS * 100).T
    crop = Crop.from_landmarks(np.column_stack([150 - y, 30 + x]))
    assert crop == pytest.approx((100, 80, 100, 100, 90))
    assert np.abs(cut(photo, crop).astype(int) - upright).max() <= 1


def test_reduced_decoding_frames_what_full_decoding_does():
    data, crop, size = (
        encode(resize(face(0), 800, 800)),
        Crop(420, 380, 500, 500, 12),
        Preprocessing(60, 60),
    )
    reduced, full = size(size.region(Picture(data), crop)), size(cut(Picture(data).pixels(), crop))
    assert np.abs(reduced.astype(int) - full).mean() < 5


@pytest.mark.parametrize(
    "crop",
    [
        None,
        Crop(400, 390, 100, 100, 5),
        Crop(601, 583, 130, 130, -9),
        Crop(30, 770, 260, 260, 20),
        Crop(420, 380, 500, 500, 12),
        Crop(333, 401, 90, 250),
    ],
)
def test_a_crop_of_decoded_pixels_is_as_sharp_as_one_of_a_file(crop):
    grain = np.random.default_rng(0).integers(40, 216, (800, 800, 1), np.uint8).repeat(3, axis=2)
    data, size = encode(grain), Preprocessing(60, 60)
    of_file, of_pixels = size(size.region(Picture(data), crop)), size(Picture(data).pixels(), crop)
    assert np.abs(of_file.astype(int) - of_pixels).max() <= 2


@pytest.mark.parametrize("side", [100, 150, 200, 290, 700])
def test_shrinking_at_least_halves_stripes_too_fine_to_keep(side):
    stripes = np.zeros((side, side, 3), np.uint8)
    stripes[:, ::2] = 255
    assert resize(stripes, 50, 50).std() < stripes.std() / 2


def test_a_size_is_height_by_width():
    assert (parse_size("128x64"), parse_size("75")) == ((128, 64), (75, 75))
    for text in ("75by75", "0x10", "99999x75", ""):
        with pytest.raises(UsageError, match="HEIGHTxWIDTH"):
            parse_size(text)

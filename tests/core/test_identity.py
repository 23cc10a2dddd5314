"""Content says which picture a row is. A name helps only where content agrees or is unknown."""

import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image, ImageOps

from curation.core import identity
from curation.core.identity import Verdict
from curation.core.vision import matching
from tests.helpers import cropped, photo


def described(picture, name=None, file=None, crop=None):
    pixels = np.array(picture.convert("RGB"))
    return {
        "sample_id": name,
        "sha256": file or str(hash(pixels.tobytes())),
        "crop": crop
        and dict(zip(("x", "y", "width", "height", "angle"), (*crop, 0.0), strict=True)),
        "descriptor": matching.describe(matching.thumbnail(pixels)),
    }


def table(*rows):
    return pa.Table.from_pylist([dict.fromkeys(identity.COLUMNS) | row for row in rows])


def saved_again(picture):
    file = io.BytesIO()
    picture.reduce(2).save(file, "jpeg", quality=80)
    return Image.open(file)


def verdict(record, row, kind="face"):
    return identity.recognise(table(record), table(row), kind).verdicts[0]


@pytest.mark.parametrize("edit", [saved_again, ImageOps.mirror, cropped])
def test_a_copy_is_known_among_strangers_whatever_it_is_called(edit):
    records = table(*(described(photo(number), f"a/{number}") for number in range(30)))
    rows = table(*(described(edit(photo(number + 1)), f"a/{number}") for number in range(30)))
    found = identity.recognise(records, rows, "face")
    assert found.records[:29].tolist() == list(range(1, 30))
    assert found.verdicts.tolist() == [Verdict.COPY] * 29 + [Verdict.NEITHER]


def test_a_name_decides_only_where_the_content_is_unknown():
    record = described(photo(0), "a/0")
    assert verdict(record, described(photo(1), "a/0")) == Verdict.NEITHER
    assert verdict(record, {"sample_id": "a/0"}) == Verdict.COPY
    assert verdict({"sample_id": "a/0"}, described(photo(1), "a/0")) == Verdict.COPY
    assert verdict({"sample_id": "a/1"}, described(photo(1), "a/0")) == Verdict.NEITHER


def test_two_people_in_one_file_are_told_apart_by_their_regions():
    left = described(photo(0), "a/0@1", "file", (20.0, 20.0, 30.0, 30.0))
    right = described(photo(1), "a/0@2", "file", (80.0, 20.0, 30.0, 30.0))
    moved = described(photo(2), "a/0@1", "file", (83.0, 22.0, 30.0, 34.0))
    assert verdict(left, moved) == Verdict.RELATED
    assert identity.pair_off(table(left, right), table(moved), "face").records.tolist() == [1]
    without_crops = table(right, left).drop_columns(["crop", "sample_id"])
    assert identity.recognise(table(left, right), without_crops, "face").records.tolist() == [1, 0]


def test_the_next_frame_of_a_still_camera_is_no_copy():
    frame = photo(0, 256)
    later = frame.copy()
    later.paste("black", (100, 100, 112, 130))
    record = described(frame, "a/0")
    assert verdict(record, described(later, "a/0"), "scene") == Verdict.RELATED
    assert verdict(record, described(saved_again(frame)), "scene") == Verdict.COPY
    assert verdict(record, described(cropped(frame)), "scene") == Verdict.DOUBTFUL


def test_each_of_many_identical_files_finds_a_record_of_its_own():
    twin = described(photo(0))
    records = table(*({**twin, "sample_id": f"a/{number}"} for number in range(3000)))
    rows = table(*({**twin, "sample_id": f"b/{number}"} for number in range(3001)))
    assert sorted(identity.pair_off(records, rows, "face").records) == list(range(-1, 3000))


def test_a_trace_knows_its_photo_among_very_many_rows():
    record = {"descriptor": identity.trace(described(photo(7))["descriptor"])}
    rows = table(*(described(cropped(photo(number))) for number in range(200)))
    found = identity.recognise(table(record), rows, "face")
    assert np.flatnonzero(found.verdicts).tolist() == [7]

import numpy as np
import pytest

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError


def test_both_ends_belong_to_a_range():
    assert AgeRanges.parse().index([0, 9, 10, 14, 15, 64, 65, 116, np.nan]).tolist() == [
        0,
        0,
        1,
        1,
        2,
        6,
        7,
        7,
        -1,
    ]


def test_a_band_counts_only_in_a_range_that_holds_all_of_it():
    assert AgeRanges.parse().index([4, 8, 60, 25], [6, 12, 100, 32]).tolist() == [0, -1, -1, 3]


def test_ranges_are_read_as_typed_and_may_leave_gaps():
    ranges = AgeRanges.parse("65+, 18 - 30,17")
    assert str(ranges) == "17,18-30,65+"
    assert ranges.index([3, 40]).tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("text", "cause"), [("0-10,10-20", "overlap"), ("9-3", "upwards"), ("old", "not"), ("", "No")]
)
def test_bad_ranges_name_their_fault(text, cause):
    with pytest.raises(UsageError, match=cause):
        AgeRanges.parse(text)

import pytest

from curation.sources.cells import parse_age, plain

AGES = {
    (31, 31): ["31", "031", "31.9", "31,5", "31 years old", "31yo", "3.1E+01", "'31"],
    (25, 32): ["25-32", "(25, 32)", "[25, 32]", "25 to 32", "25\N{EN DASH}32 years", "(24, 32]"],
    (20, 29): ["20s", "[20, 30)", "[20.0, 30.0)"],
    (70, 120): ["70+", "more than 70", "Over 70", ">=70", "70 and older", "70 plus"],
    (0, 17): ["under 18", "<18", "less than 18", "up to 17", "17 or younger"],
    (1, 1): ["18 months"],
    None: ["", "-1", "-1.0", "N/A", "Unknown"],
}


@pytest.mark.parametrize(("band", "spellings"), AGES.items(), ids=str)
def test_the_usual_ways_to_write_an_age(band, spellings):
    assert {text: parse_age(text) for text in spellings} == dict.fromkeys(spellings, band)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9-Mar", "date.*3-9"),
        ("03-Sep", "date.*3-9"),
        ("3/9/2024", "date.*3-9"),
        ("Oct-19", "date.*10-19"),
        ("2019-10-01", "date.*10-19"),
        ("45360", "number for a date"),
        ("32-25", "not within"),
        ("under 0", "not within"),
        ("-5", "neither"),
        ("1990", "neither"),
    ],
)
def test_what_is_no_age_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_age(text)


def test_a_name_is_the_same_with_curly_or_invisible_marks():
    assert plain("O\u2019Neil\u200b\u2013Lee") == plain("o'neil-lee")

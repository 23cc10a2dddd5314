"""The references are made from the code."""

import pytest

from scripts.reference import DOCS, commands_page, formats_page, python_page

MARKED = "".join(
    f"About {name}.\n<!-- generated: {name} -->\nstale\n<!-- end -->\n"
    for name in ("shards", "manifest", "pairs", "reasons")
)


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def test_the_commands_are_current():
    assert page("commands.md") == commands_page(), "run scripts/reference.py"


def test_the_python_names_are_current():
    assert page("python.md") == python_page(), "run scripts/reference.py"


def test_the_formats_are_current():
    assert page("formats.md") == formats_page(page("formats.md")), "run scripts/reference.py"


def test_only_what_lies_between_markers_is_written_anew():
    written = formats_page(MARKED + "The rest.\n")
    assert "stale" not in written
    assert "| `over_cap` | its bin was full |\n<!-- end -->\nThe rest.\n" in written
    assert written.count("About ") == 4
    assert formats_page(written) == written


def test_a_missing_end_marker_does_not_cost_the_text_up_to_the_next():
    with pytest.raises(ValueError, match="generated: shards"):
        formats_page(MARKED.replace("<!-- end -->", "", 1))

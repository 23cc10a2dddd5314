"""A report without pictures names nobody."""

from pathlib import Path

import pytest

from curation import workflow
from curation.demo.writing import save, write
from tests.helpers import face


@pytest.fixture
def named_everywhere(here):
    """A name in ids, subjects, a column, a note, a pair of copies, a group and a failed check."""
    lines = ["path,age,gender,subject,email"]
    for number in range(30):
        path = f"Secretname {number}.jpg"
        save(Path("own") / path, face(max(number, 1)))
        gender = "fm"[number % 2]
        lines.append(f"{path},{20 + number},{gender},Secretsubject {number // 3},x{number}@x.org")
    write(Path("own/labels.csv"), *lines)
    workflow.ingest("csv", "own/labels.csv", name="mine", framing="none")
    write(Path("corrections.csv"), "sample_id,age,note", "mine/Secretname 7,33,Secretnote")
    workflow.split()
    Path("own/Secretname 9.jpg").unlink()


def test_no_name_note_or_address_is_on_the_page(named_everywhere):
    private = workflow.report().read_text().casefold()
    for secret in ("secretname 0", "secretsubject 2", "secretnote", "secretname 9"):
        assert secret in private

    shared = workflow.report(images=False).read_text().casefold()
    assert "secret" not in shared
    assert "@x.org" not in shared
    assert "failed:" in shared
    assert "mine/~" in shared

import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import DataError
from curation.demo import generate
from curation.steps.ingest import archives


@pytest.fixture
def packed(here):
    generate("afad", here / "loose", 12)
    (here / "data/afad").mkdir(parents=True)
    return lambda format: Path(shutil.make_archive("data/afad/AFAD-Full", format, "loose"))


def ingest(*paths):
    return workflow.ingest("afad", *paths, framing="none")


def in_parts(path):
    data = path.read_bytes()
    path.unlink()
    for number, letters in enumerate(("aa", "ab", "ac")):
        Path(f"{path}{letters}").write_bytes(
            data[number * len(data) // 3 : (number + 1) * len(data) // 3]
        )


def refused(cause):
    with pytest.raises(DataError, match=cause):
        ingest()
    assert not [path for path in Path().glob("unpacked/**/*") if path.is_file()]
    assert not Path("manifests").exists()


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_is_unpacked_once(packed, format):
    packed(format)
    assert (ingest().used, ingest().read) == (12, 0)


def test_split_parts_are_joined_whether_found_or_named(packed):
    in_parts(packed("xztar"))
    assert ingest().used == ingest("data/afad/AFAD-Full.tar.xzaa").used == 12


def test_an_archive_inside_an_archive_is_opened(packed):
    packed("gztar")
    assert ingest(shutil.make_archive("kaggle", "zip", "data")).used == 12


@pytest.mark.parametrize(
    ("letters", "cause"), [("ab", "xzab is missing"), ("ac", "truncated.*last part here is .*xzab")]
)
def test_a_missing_part_is_named(packed, letters, cause):
    in_parts(packed("xztar"))
    Path(f"data/afad/AFAD-Full.tar.xz{letters}").unlink()
    refused(cause)


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize("length", [0, 512, 9000])
def test_a_truncated_archive_is_refused(packed, format, length):
    path = packed(format)
    path.write_bytes(path.read_bytes()[:length])
    refused("truncated or damaged")


@pytest.mark.parametrize(
    "name", ["../escape.jpg", "a/../../escape.jpg", "..\\escape.jpg", "C:/escape.jpg"]
)
def test_a_member_that_points_outside_is_refused(packed, name):
    with zipfile.ZipFile(packed("zip"), "a") as archive:
        archive.writestr(name, "x")
    refused("points outside")


def test_a_link_that_points_outside_is_refused(packed):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "../../.."
    with tarfile.open(packed("tar"), "a") as archive:
        archive.addfile(link, io.BytesIO())
    refused("unsafe")


def test_an_archive_past_the_limit_is_refused(packed, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10_000)
    packed("gztar")
    refused("more than the limit")


def test_a_password_is_refused_until_the_user_has_unzipped_it(packed):
    path = packed("zip")
    data = bytearray(path.read_bytes())
    data[data.rindex(b"PK\x01\x02") + 8] |= 1  # the last member's flag for encryption
    path.write_bytes(data)
    refused("password-protected")
    shutil.copytree("loose", "data/afad/unzipped")
    assert ingest().used == 12


def test_a_wrong_archive_of_the_same_name_leaves_the_last_good_source_whole(packed):
    packed("zip")
    ingest()
    Path("wrong").mkdir()
    with zipfile.ZipFile("wrong/AFAD-Full.zip", "w") as archive:
        archive.writestr("notes.txt", "x")
    with pytest.raises(DataError, match="no samples"):
        ingest("wrong")
    assert workflow.validate().passed
    ingest()
    assert len(list(Path("unpacked/afad").iterdir())) == 1

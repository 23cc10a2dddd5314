import shutil
from pathlib import Path

import pytest

from curation.core.errors import UsageError
from curation.core.outputs import RECEIPT, OutputFolder, claim_file, output_file


def write(path, text):
    with output_file(path) as partial:
        partial.write_text(text)


def replace_all(folder, **files):
    with OutputFolder(folder).replacing_all() as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_our_own_file_is_replaced(tmp_path):
    write(tmp_path / "a.csv", "old")
    write(tmp_path / "a.csv", "new")
    assert visible(tmp_path) == {"a.csv": "new"}


@pytest.mark.parametrize("was_ours", [False, True], ids=["never ours", "edited since"])
def test_someone_elses_work_is_never_replaced(tmp_path, was_ours):
    if was_ours:
        write(tmp_path / "a.csv", "ours")
    (tmp_path / "a.csv").write_text("theirs")
    with pytest.raises(UsageError, match=r"did not write .*a\.csv"):
        write(tmp_path / "a.csv", "new")
    with pytest.raises(UsageError, match=r"did not write .*a\.csv"):
        replace_all(tmp_path, **{"a.csv": "new", "b.csv": "new"})
    assert visible(tmp_path) == {"a.csv": "theirs"}


def test_a_damaged_file_of_ours_may_be_written_again(tmp_path):
    replace_all(tmp_path, **{"a.parquet": "whole"})
    (tmp_path / "a.parquet").write_text("damaged")
    replace_all(tmp_path, **{"a.parquet": "again"})
    assert (tmp_path / "a.parquet").read_text() == "again"


def test_replacing_a_folder_removes_our_old_files_and_no_others(tmp_path):
    replace_all(tmp_path, old="1", edited="1")
    (tmp_path / "edited").write_text("theirs")
    (tmp_path / "notes").write_text("theirs")
    replace_all(tmp_path, new="2")
    assert visible(tmp_path) == {"edited": "theirs", "notes": "theirs", "new": "2"}
    OutputFolder(tmp_path).remove()
    assert visible(tmp_path) == {"edited": "theirs", "notes": "theirs"}


def test_a_folder_that_is_a_link_stays_one(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "out").symlink_to("disk")
    replace_all(tmp_path / "out", a="1")
    replace_all(tmp_path / "out", b="2")
    assert (tmp_path / "out").is_symlink()
    assert visible(tmp_path / "disk") == {"b": "2"}


def test_a_link_to_a_disk_that_is_not_mounted_is_named(tmp_path):
    (tmp_path / "out").symlink_to("absent")
    with pytest.raises(UsageError, match="link to nothing"):
        replace_all(tmp_path / "out", a="1")


def test_a_replacement_that_was_cut_short_shows_no_mix_and_is_finished_later(tmp_path, monkeypatch):
    replace_all(tmp_path, a="old", b="old")
    move = shutil.move

    def only_the_first(source, target):
        if Path(target).name == "b":
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", only_the_first)
        replace_all(tmp_path, a="new", b="new")
    assert visible(tmp_path) == {"a": "new"}
    assert OutputFolder(tmp_path).ours() == ["a", "b"]
    assert visible(tmp_path) == {"a": "new", "b": "new"}


def test_a_receipt_proves_nothing_outside_its_folder(tmp_path):
    (tmp_path / "mine.parquet").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / RECEIPT).write_text('["0", "../mine.parquet"]\nnonsense\n')
    replace_all(tmp_path / "out", a="1")
    assert (tmp_path / "mine.parquet").exists()


@pytest.mark.parametrize("url", ["s3://bucket/a.csv", Path("https://host/a.csv")])
def test_a_url_is_no_path(url):
    with pytest.raises(UsageError, match="is a URL"):
        claim_file(url)


def test_files_behind_a_linked_subfolder_are_others(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/1.jpg").touch()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/train").symlink_to("../photos")
    assert OutputFolder(tmp_path / "out").others() == ["train/1.jpg"]


def test_a_receipt_that_was_cut_short_still_takes_new_lines(tmp_path):
    (tmp_path / ".curate-files").write_text('["0123')
    write(tmp_path / "a.csv", "first")
    write(tmp_path / "a.csv", "second")
    assert (tmp_path / "a.csv").read_text() == "second"

import pytest

from curation.core.files import replacing, replacing_folder, restore_folder


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "old")]


def test_a_replaced_folder_keeps_nothing_of_the_old_one(tmp_path):
    for name in ("old", "new"):
        with replacing_folder(tmp_path / "out") as partial:
            (partial / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "new"]


def test_a_swap_that_was_cut_between_its_renames_is_undone(tmp_path):
    (tmp_path / ".out.previous").mkdir()
    (tmp_path / ".out.previous/old").touch()
    restore_folder(tmp_path / "out")
    assert (tmp_path / "out/old").exists()

import pytest


@pytest.mark.parametrize("command", ["evaluate {}", "evaluate {}.csv", "build {}.toml"])
def test_an_address_in_place_of_a_path_shows_no_password(here, curate, command):
    line = command.format("sftp://me:made/up@127.0.0.1:1/faces")
    said = curate(*line.split(), status=2).stderr
    assert "127.0.0.1:1/faces" in said and "made" not in said

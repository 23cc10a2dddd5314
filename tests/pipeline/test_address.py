"""What INPUT means, and that no part of a password is ever shown."""

import sys
from pathlib import Path
from types import SimpleNamespace

import av
import pytest

from curation.core.errors import UsageError
from curation.pipeline.live.address import address_of


@pytest.mark.parametrize(
    ("typed", "shown", "target"),
    [
        ("rtsp://me:secret@cam:554/1", "rtsp://cam:554", None),
        ("rtsp://me:sec@ret@cam/1", "rtsp://cam", None),
        ("rtsp://me@home:secret@[::1]/1", "rtsp://[::1]", None),
        ("rtsp://me:se/c#r?e t@cam/1", "rtsp://cam", "rtsp://me:se%2Fc%23r%3Fe%20t@cam/1"),
        ("rtsp://me:a@sec%23ret@127.0.0.1", "rtsp://127.0.0.1", None),
        ("rtsp://me:sec%40ret@cam", "rtsp://cam", None),
        ("rtsp://cam/user=me&password=sec@ret&channel=1", "rtsp://cam", None),
        ("rtsps://cam:7441/secret?enableSrtp", "rtsps://cam:7441", None),
        ("http://127.0.0.1:80/video?pwd=sec%40ret", "http://127.0.0.1:80", None),
        ("https://cam/@secret/a.mp4", "https://cam", None),
        (" RTSP://me:secret@cam\n", "rtsp://cam", "rtsp://me:secret@cam"),
        (Path("rtsp://me:secret@cam/1"), "rtsp://cam", "rtsp://me:secret@cam/1"),
    ],
)
def test_only_the_host_of_a_url_is_shown(typed, shown, target):
    address = address_of(typed)
    assert (address.shown, address.target) == (shown, target or typed)
    assert "sec" not in repr(address)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("rtsp://me:a@secret/b@cam/1", "two ways"),
        ("rtsp://me:12/secret@cam/1", "two ways"),
        ("http://relay:80/?src=rtsp://me:secret@127.0.0.1/1", "two ways"),
        ("rtsp://me:a@secret#b@127.0.0.1", "two ways"),
        ("http://127.0.0.1:80/video?pwd=a@secret", "two ways"),
        ("rtsp://me:secret", "no host"),
        ("rtps://me:secret@cam/1", "no rtps://"),
        ("rtsp//me:secret@cam/1", "no URL"),
        ("me:secret@cam/1", "no URL"),
        ("cam/video?token=secret", "no URL"),
    ],
)
def test_a_mistyped_url_is_refused_and_not_repeated(typed, cause):
    with pytest.raises(UsageError, match=cause) as refused:
        address_of(typed)
    assert "secret" not in str(refused.value)


def test_a_url_in_the_wrong_place_is_not_repeated(here, curate):
    for arguments in (
        ["rtsp://me:a", "secret@cam", "-o", "out"],
        ["out", "-o", "rtsp://me:secret@cam"],
    ):
        assert "secret" not in curate("predict", *arguments, status=2).output


def test_a_number_is_a_camera_unless_a_folder_has_that_name(here, monkeypatch):
    devices = [
        SimpleNamespace(name=name, media_types=[kind])
        for name, kind in (("microphone", "audio"), ("front", "video"), ("back", "video"))
    ]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices)
    wanted = {
        "linux": ("v4l2", "/dev/video1"),
        "darwin": ("avfoundation", "1:none"),
        "win32": ("dshow", "video=back"),
    }
    for platform, device in wanted.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            address = address_of("1")
        assert (address.device_format, address.target) == device
    Path("1").mkdir()
    assert address_of("1") is None
    assert address_of(1).shown == "camera 1"

"""Where a stream comes from: a camera's number or a URL, whose password is never shown."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import av

from curation.core.errors import UsageError
from curation.pipeline.live.tls import Trust

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "tcp", "udp")

# Path makes "rtsp:/camera" of "rtsp://camera". One letter and a colon is a drive.
_URL = re.compile(r"([a-z][a-z0-9+.-]+):/+(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(?P<name>[\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(?=[/?#]|$)")
_LOGIN = re.compile(r"[^/?#]*|[^/?#]*:.*")  # a password may hold these, a user's name not
_MAY_HOLD_A_PASSWORD = re.compile(r":.*@|[?&].*=|(pass\w*|pwd|token)=|://|^\d+(\.\d+){3}[:/]", re.I)


@dataclass(frozen=True)
class Address:
    shown: str
    """What is written and printed. Cameras also have passwords in the path and in the query."""
    target: str = field(repr=False)
    """What FFmpeg opens."""
    device_format: str | None = None
    """For a camera, FFmpeg's name of the system's driver."""
    trust: Trust = field(default_factory=Trust.of_system)


def address_of(typed: Path | str | int) -> Address | None:
    """The camera or the URL that the user means. None for a file or a folder."""
    if isinstance(typed, int):
        return _camera(typed)
    if os.path.lexists(Path(typed).expanduser()):
        return None
    text = str(typed).strip()
    if text.isascii() and text.isdecimal():
        return _camera(int(text))
    url = _URL.fullmatch(text)
    if url:
        return _url(url[1].lower(), url[2])
    if _MAY_HOLD_A_PASSWORD.search(text):
        raise UsageError(
            "The input is no file or folder, and no URL, which begins as rtsp:// or http:// does. "
            "It is not shown, since it may hold a password."
        )
    return None


def _camera(number: int) -> Address:
    shown = f"camera {number}"
    if sys.platform == "darwin":
        return Address(shown, f"{number}:none", "avfoundation")
    if sys.platform == "win32":
        return Address(shown, f"video={_windows_camera(number)}", "dshow")
    return Address(shown, f"/dev/video{number}", "v4l2")


def _windows_camera(number: int) -> str:
    """DirectShow knows a camera only by its name."""
    devices = av.enumerate_input_devices("dshow")
    cameras = [device.name for device in devices if "video" in device.media_types]
    if not 0 <= number < len(cameras):
        raise UsageError(f"There is no camera {number}. Cameras found: {len(cameras)}.")
    return cameras[number]


def _url(scheme: str, rest: str) -> Address:
    if scheme not in SCHEMES:
        raise UsageError(
            f"curate reads no {scheme}:// URL. Give a path, or one of {', '.join(SCHEMES)}."
        )
    host = _only_host(rest)
    login = rest[: host.start()]
    # FFmpeg takes the last @ before the path, and decodes what comes before it.
    login = re.sub(r"[/?# ]", lambda odd: quote(odd[0], safe=""), login)
    path = rest[host.end() :].replace(" ", "%20")
    return Address(f"{scheme}://{host[0]}", f"{scheme}://{login}{host[0]}{path}")


def _only_host(rest: str) -> re.Match[str]:
    """The host and the port in what follows `://`, if that can be read in only one way.

    A password that is typed as it is may hold any of @ / ? #. A wrong guess would print a part of
    it as the host, and look that up.
    """
    starts = [0]
    starts += [at.end() for at in re.finditer("@", rest) if _LOGIN.fullmatch(rest[: at.start()])]
    hosts = [host for host in (_HOST.match(rest, start) for start in starts) if host]
    if not hosts:
        raise UsageError("The URL names no host. Write it as rtsp://USER:PASSWORD@HOST:PORT/PATH.")
    if len(hosts) > 1:
        raise UsageError(
            "The URL can be read in two ways. In a password, write / as %2F, ? as %3F and # as "
            "%23. After the host, write @ as %40."
        )
    return hosts[0]

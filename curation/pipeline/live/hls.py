"""Fetching an HLS playlist and its segments for FFmpeg.

Left to itself, FFmpeg downloads every size on offer, passes over a segment that it cannot get, and
does not apply its TLS options to any but the first request.
"""

import io
import re
import ssl
import string
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse, IncompleteRead
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

from cryptography.hazmat.primitives import ciphers, padding

from curation.core.errors import DataError
from curation.pipeline.live.tls import Trust, tls_cause

_FIRST_LINE = b"#EXTM3U"
_MAX_LIST_BYTES = 1 << 24
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:\s|#.*\n)*(\S.*)", re.MULTILINE)
_ENCRYPTED = "crypto+"  # FFmpeg puts it before the URL of such a segment
_FAILURES = (OSError, HTTPException, ValueError)


class Playlist:
    """One playlist's requests, which share its login and its cookies.

    Attributes:
        failure: Why the first file that could not be fetched was not.
    """

    def __init__(self, url: str, trust: Trust, timeout: float) -> None:
        self.failure: str | None = None
        self._url = url
        self._trust = trust
        self._timeout = timeout
        self._cookies = request.HTTPCookieProcessor()
        self._logins = request.HTTPPasswordMgrWithDefaultRealm()
        self._https: request.HTTPSHandler | None = None

    def best_variant(self) -> str | None:
        """The URL of the list with the largest frames, or None if this is no playlist."""
        try:
            text, url = self._list_at(self._url)
            variants = _VARIANT.findall(text)
            if variants:
                _, best = max(variants, key=lambda variant: _quality(variant[0]))
                text, url = self._list_at(urljoin(url, best.strip()))
        except _FAILURES as error:
            cause = _cause_of(error)
        else:
            return url if text else None
        raise DataError(cause)  # out here, it is not chained to an error that holds the URL

    def open(self, url: str, _flags: int, options: Mapping[str, str]) -> io.RawIOBase | io.BytesIO:
        """av's `io_open`. av prints what is raised in here, so a failure gives an empty file."""
        try:
            response = self._get(url.removeprefix(_ENCRYPTED), _range_header(options))
            if not url.startswith(_ENCRYPTED):
                return _Download(response, self)
            with response:
                return io.BytesIO(_decrypted(response.read(), options))
        except _FAILURES as error:
            self.note(error)
            return io.BytesIO()

    def note(self, error: Exception) -> None:
        self.failure = self.failure or _cause_of(error)

    def _list_at(self, url: str) -> tuple[str, str]:
        """Its text, which is empty for any other file, and its URL after redirects."""
        with self._get(url, {}) as response:
            if response.read(len(_FIRST_LINE)) != _FIRST_LINE:
                return "", response.url
            return response.read(_MAX_LIST_BYTES).decode(errors="replace"), response.url

    def _get(self, url: str, headers: dict[str, str]) -> HTTPResponse:
        parts = urlsplit(quote(url, safe=string.punctuation))
        host = parts.netloc.rpartition("@")[2]
        if parts.username:  # it is sent only to this host and port, and only if they ask for it
            login = (unquote(parts.username), unquote(parts.password or ""))
            self._logins.add_password(None, f"{parts.scheme}://{host}", *login)
        asked = request.Request(parts._replace(netloc=host).geturl(), headers=headers)
        response: HTTPResponse = self._opener().open(asked, timeout=self._timeout)
        if headers and response.status != 206:
            response.close()
            raise ValueError("a range was asked for, and the whole file was sent")
        return response

    def _opener(self) -> request.OpenerDirector:
        """Unlike urllib's own, it reads no files. A server's list cannot name one of ours."""
        self._https = self._https or request.HTTPSHandler(context=self._trust.context())
        opener = request.OpenerDirector()
        opener.addheaders = [("User-Agent", "curate")]
        for handler in (
            request.ProxyHandler(),
            request.HTTPHandler(),
            self._https,
            request.UnknownHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPDigestAuthHandler(self._logins),
            request.HTTPBasicAuthHandler(self._logins),
            self._cookies,
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            opener.add_handler(handler)
        return opener


class _Download(io.RawIOBase):
    """A response that ends where its connection breaks, and tells the playlist so."""

    def __init__(self, response: HTTPResponse, playlist: Playlist) -> None:
        self._response = response
        self._playlist = playlist

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            piece = self._response.read1(size)
            if not piece and self._response.length:
                raise IncompleteRead(piece)
        except _FAILURES as error:
            self._playlist.note(error)
            return b""
        return piece

    def close(self) -> None:
        self._response.close()
        super().close()


def _quality(attributes: str) -> tuple[int, int]:
    """A variant's pixels and bits a second. It need not state the first."""
    size = re.search(r"RESOLUTION=(\d+)x(\d+)", attributes)
    rate = re.search(r"(?<!-)BANDWIDTH=(\d+)", attributes)
    pixels = int(size[1]) * int(size[2]) if size else 0
    return pixels, int(rate[1]) if rate else 0


def _range_header(options: Mapping[str, str]) -> dict[str, str]:
    if "end_offset" not in options:
        return {}
    return {"Range": f"bytes={options['offset']}-{int(options['end_offset']) - 1}"}


def _decrypted(segment: bytes, options: Mapping[str, str]) -> bytes:
    key = ciphers.algorithms.AES(bytes.fromhex(options["key"]))
    decryptor = ciphers.Cipher(key, ciphers.modes.CBC(bytes.fromhex(options["iv"]))).decryptor()
    unpadder = padding.PKCS7(key.block_size).unpadder()
    padded = decryptor.update(segment) + decryptor.finalize()
    return unpadder.update(padded) + unpadder.finalize()


def _cause_of(error: BaseException) -> str:
    """Words for an error whose own text may hold a URL."""
    if isinstance(error, HTTPError):
        error.close()
        return f"the server answers with the status {error.code}"
    if isinstance(error, URLError) and isinstance(error.reason, OSError):
        return _cause_of(error.reason)
    if isinstance(error, ssl.SSLError):
        return tls_cause(error)
    if isinstance(error, TimeoutError):
        return "no data came in time"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "a file that the playlist names cannot be fetched whole"

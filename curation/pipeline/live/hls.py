"""Fetching an HLS playlist and its segments for FFmpeg.

Left to itself, FFmpeg downloads every size on offer, passes over a segment that it cannot get, and
does not apply its TLS options to any but the first request.
"""

import gzip
import io
import re
import ssl
import string
import zlib
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse, IncompleteRead
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

from cryptography.hazmat.primitives import ciphers, padding

from curation.core.errors import DataError
from curation.pipeline.live.tls import Trust, tls_cause

REFUSED = "the server refuses the user or the password"

_FIRST_LINE = b"#EXTM3U"
_MAX_LIST_BYTES = 1 << 24
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:\s|#.*\n)*(\S.*)", re.MULTILINE)
_ENCRYPTED = "crypto+"  # FFmpeg puts it before the URL of such a segment
_FAILURES = (OSError, HTTPException, ValueError, EOFError, zlib.error)


class Playlist:
    """One playlist's requests, which share its login and its cookies.

    Attributes:
        failure: Why the first file that could not be fetched was not.
    """

    def __init__(self, trust: Trust, timeout: float) -> None:
        self.failure: str | None = None
        self._fetched: dict[str, bytes] = {}  # for FFmpeg, since a URL may work only once
        self._trust = trust
        self._timeout = timeout
        self._cookies = request.HTTPCookieProcessor()
        self._logins = request.HTTPPasswordMgrWithDefaultRealm()
        self._https: request.HTTPSHandler | None = None

    def variants(self, url: str) -> list[str]:
        """The URLs that this list offers, the best first, or else its own; [] for no list."""
        text, url = self._list_at(url)
        if not text:
            return []
        variants = _VARIANT.findall(text.decode(errors="replace"))
        if not variants:
            self._fetched[url] = text
            return [url]
        variants.sort(key=lambda variant: _quality(variant[0]), reverse=True)
        return [urljoin(url, name.strip()) for _, name in variants]

    def located(self, variant: str) -> str:
        """Its URL after redirects, from which the names of its segments count."""
        if variant not in self._fetched:
            text, variant = self._list_at(variant)
            self._fetched[variant] = text
        return variant

    def open(self, url: str, _flags: int, options: Mapping[str, str]) -> io.RawIOBase | io.BytesIO:
        """av's `io_open`. av prints what is raised in here, so a failure gives an empty file."""
        if url in self._fetched:
            return io.BytesIO(self._fetched.pop(url))
        try:
            response = self._get(url.removeprefix(_ENCRYPTED), _range_header(options))
            if not url.startswith(_ENCRYPTED):
                return _Download(response, self)
            with response:
                return io.BytesIO(_decrypted(_content_of(response).read(), options))
        except _FAILURES as error:
            self.note(error)
            return io.BytesIO()

    def note(self, error: Exception) -> None:
        self.failure = self.failure or _cause_of(error)

    def _list_at(self, url: str) -> tuple[bytes, str]:
        """Its text, which is empty for any other file, and its URL after redirects."""
        try:
            with self._get(url, {}) as response:
                content = _content_of(response)
                if content.read(len(_FIRST_LINE)) != _FIRST_LINE:
                    return b"", response.url
                return _FIRST_LINE + content.read(_MAX_LIST_BYTES), response.url
        except _FAILURES as error:
            cause = _cause_of(error)
        raise DataError(cause)  # out here, it is not chained to an error that holds the URL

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
        self._content = _content_of(response)
        self._playlist = playlist

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            piece = self._content.read1(size)
            if not piece and self._response.length:
                raise IncompleteRead(piece)
        except _FAILURES as error:
            self._playlist.note(error)
            return b""
        return piece

    def close(self) -> None:
        self._response.close()
        super().close()


def _content_of(response: HTTPResponse) -> io.BufferedIOBase:
    """Some servers pack what they send, although they were not asked to."""
    is_packed = response.headers.get("Content-Encoding", "").lower() == "gzip"
    return gzip.GzipFile(fileobj=response) if is_packed else response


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
        if error.code in (401, 403):
            return f"{REFUSED} (status {error.code})"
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

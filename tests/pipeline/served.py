"""Cameras and videos behind URLs, on 127.0.0.1. The benchmark of a stream uses them too."""

import base64
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import av

from curation.core.images import encode


@contextmanager
def serving(answer, login=None, tls=None):
    """Yield a server that calls `answer(request)`. `server.paths` has the requests let in."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"
            if login and self.headers["Authorization"] != wanted:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.send_header("Content-Length", "0")
                self.end_headers()
                return
            self.server.paths.append(self.path)
            with suppress(OSError, av.FFmpegError):  # the reader has left
                answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.handle_error = lambda *_: None  # a reader that does not trust it hangs up
        server.paths = []
        server.closing = threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def begin(request, content_type, length=None):
    request.send_response(200)
    request.send_header("Content-Type", content_type)
    if length is not None:
        request.send_header("Content-Length", str(length))
    request.end_headers()


def paced(request, rate, frames):
    """The numbers of the frames, each at its time."""
    started = time.monotonic()
    for number in range(frames) if frames else count():
        if request.server.closing.wait(started + number / rate - time.monotonic()):
            return
        yield number


def motion_jpeg(request, picture, rate=20, frames=None):
    """Send `picture(number)`, as most cameras do over HTTP."""
    begin(request, "multipart/x-mixed-replace; boundary=frame")
    for number in paced(request, rate, frames):
        jpeg = encode(picture(number))
        header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        request.wfile.write(header.encode() + jpeg + b"\r\n")


def h264(request, picture, rate=20, frames=None, format="mpegts", **options):
    """Send `picture(number)` with timestamps, and a key frame each second."""
    begin(request, "application/octet-stream")
    with av.open(request.wfile, "w", format, {"flush_packets": "1", **options}) as container:
        settings = {"preset": "ultrafast", "tune": "zerolatency", "g": str(rate), "threads": "1"}
        stream = container.add_stream("libx264", rate, settings)
        stream.height, stream.width = picture(0).shape[:2]
        for number in paced(request, rate, frames):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts = number
            frame.time_base = Fraction(1, rate)
            container.mux(stream.encode(frame))


def files(request):
    """Send the file of that path, or the range that is asked for."""
    path = Path(request.path.lstrip("/"))
    if not path.is_file():
        request.send_error(404)
        return
    first, _, last = request.headers.get("Range", "").removeprefix("bytes=").partition("-")
    if not last:
        whole_file(request, path.read_bytes())
        return
    request.send_response(206)
    request.end_headers()
    request.wfile.write(path.read_bytes()[int(first) : int(last) + 1])


def redirect(request, location):
    request.send_response(302)
    request.send_header("Location", location)
    request.send_header("Set-Cookie", "visit=1; Path=/")
    request.send_header("Content-Length", "0")
    request.end_headers()


def whole_file(request, content, sent=None):
    """Send a file as a simple server does, which cannot start in its middle."""
    begin(request, "application/octet-stream", len(content))
    request.wfile.write(content[:sent])

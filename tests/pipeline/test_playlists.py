"""HLS in the forms in which servers send it."""

import gzip
from pathlib import Path

import av
import numpy as np
import pytest
from cryptography.hazmat.primitives import ciphers, padding

from curation.core.errors import DataError
from curation.pipeline import predict
from curation.pipeline.live.address import address_of
from curation.pipeline.live.streams import open_stream
from tests.pipeline.drawn import blank, film, watch
from tests.pipeline.served import files, redirect, serving, whole_file


def playlist(folder, width=64, **options):
    """Four segments of five frames."""
    frames = [blank(64, width)] * 20
    return film(f"{folder}/a.m3u8", frames, hls_time="0.5", hls_playlist_type="vod", **options)


@pytest.mark.parametrize(
    "attributes",
    [
        lambda width: f"BANDWIDTH={1000 - width},RESOLUTION={width}x64",
        lambda width: f"AVERAGE-BANDWIDTH={1000 - width},BANDWIDTH={width}",
    ],
    ids=["by its size", "by its bit rate"],
)
def test_only_the_best_variant_is_fetched(here, pipeline, attributes):
    lines = ["#EXTM3U"]
    for width in (64, 256, 128):
        lines += [f"#EXT-X-STREAM-INF:{attributes(width)}", "", playlist(width, width)]
    Path("all.m3u8").write_text("\r\n".join(lines))
    with serving(files) as server:
        done = predict(f"http://{server.host}/all.m3u8", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})
    assert watch(next(Path("out").glob("*.mp4")))[0][1].shape[1] == 256
    assert {path.split("/")[1] for path in server.paths} == {"all.m3u8", "256"}


def sound_only(path):
    with av.open(path, "w", options={"hls_playlist_type": "vod"}) as container:
        stream = container.add_stream("aac", 44100, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 44100), np.int16), "s16", "mono")
        frame.sample_rate = 44100
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize("best", ["gone", "without segments", "sound only"])
def test_variants_are_tried_until_one_has_a_picture(here, pipeline, best):
    if best == "sound only":
        sound_only("a.m3u8")
    elif best == "without segments":
        Path(playlist("cdn")).rename("a.m3u8")
    variants = {1: playlist("small", 64), 3: "a.m3u8", 2: playlist("large", 128)}
    lines = [f"#EXT-X-STREAM-INF:BANDWIDTH={rate}\n{name}\n" for rate, name in variants.items()]
    Path("all.m3u8").write_text("#EXTM3U\n" + "".join(lines))
    with serving(files) as server:
        done = predict(f"http://{server.host}/all.m3u8", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})
    assert watch(next(Path("out").glob("*.mp4")))[0][1].shape[1] == 128


@pytest.mark.parametrize("name", ["all.m3u8", "cdn/a.m3u8"])
def test_a_server_may_pack_its_files_and_send_each_only_once(here, pipeline, name):
    Path("all.m3u8").write_text(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{playlist('cdn')}\n")

    def answer(request):
        if request.server.paths.count(request.path) > 1:
            request.send_error(403)
            return
        request.send_response(200)
        request.send_header("Content-Encoding", "gzip")
        request.end_headers()
        request.wfile.write(gzip.compress(Path(request.path[1:]).read_bytes()))

    with serving(answer) as server:
        done = predict(f"http://{server.host}/{name}", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


@pytest.mark.parametrize("segments", ["mpegts", "fmp4"])
@pytest.mark.parametrize("flags", ["0", "single_file"])
def test_segments_are_found_behind_a_login_a_redirect_and_a_cookie(here, pipeline, segments, flags):
    name = playlist("cdn", hls_segment_type=segments, hls_flags=flags)

    def answer(request):
        if request.path == "/live.m3u8":
            redirect(request, f"/{name}")
        elif "visit=1" in request.headers.get("Cookie", ""):
            files(request)

    with serving(answer, "me:sec/ret") as server:
        done = predict(f"http://me:sec/ret@{server.host}/live.m3u8", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


def test_a_live_playlist_is_followed_as_it_grows(here):
    playlist("cdn")

    def answer(request):
        if request.path != "/cdn/live.m3u8":
            files(request)
            return
        sent = sum(path.endswith(".ts") for path in request.server.paths)
        segments = "".join(f"#EXTINF:0.5,\na{number}.ts\n" for number in range(min(sent + 2, 4)))
        whole_file(request, f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{segments}".encode())

    with (
        serving(answer) as server,
        open_stream(address_of(f"http://{server.host}/cdn/live.m3u8")) as (stream, frame),
    ):
        while frame.time < 1.5:
            frame = stream.next_frame(60)
        assert "/cdn/a3.ts" in server.paths and not stream.reconnections


def test_encrypted_segments_are_read(here, pipeline):
    path = Path(playlist("cdn"))
    key = bytes(range(16))
    Path("cdn/key").write_bytes(key)
    for number in range(4):
        segment = Path(f"cdn/a{number}.ts")
        padder = padding.PKCS7(128).padder()
        cipher = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(number.to_bytes(16)))
        padded = padder.update(segment.read_bytes()) + padder.finalize()
        segment.write_bytes(cipher.encryptor().update(padded))
    tag = '#EXT-X-KEY:METHOD=AES-128,URI="key"\n'
    path.write_text(path.read_text().replace("#EXTINF", tag + "#EXTINF", 1))
    with serving(files) as server:
        done = predict(f"http://{server.host}/{path}", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


@pytest.mark.parametrize("fault", ["404", "whole"])
def test_a_segment_that_is_missing_or_breaks_off_is_reported(here, pipeline, capfd, fault):
    def answer(request):
        if request.path != "/cdn/a2.ts":
            files(request)
        elif fault == "404":
            request.send_error(404)
        else:
            whole_file(request, Path("cdn/a2.ts").read_bytes(), sent=188)

    with serving(answer) as server:
        done = predict(f"http://{server.host}/{playlist('cdn')}", "out", pipeline())
    assert done.frames == 15
    assert fault in done.faults[f"http://{server.host}"]
    assert "Traceback" not in capfd.readouterr().err


def test_a_playlist_cannot_name_a_file_on_this_machine(here, pipeline):
    path = Path(playlist("cdn"))
    path.write_text(path.read_text().replace("\na", f"\n{path.parent.absolute().as_uri()}/a"))
    with serving(files) as server, pytest.raises(DataError, match="cannot be fetched"):
        predict(f"http://{server.host}/{path}", "out", pipeline())

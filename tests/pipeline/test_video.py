"""Video as cameras and browsers write it, and as players need it."""

import re
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from curation.pipeline import predict
from curation.pipeline.video.reader import Video
from tests.pipeline.drawn import blank, film, noise, records, watch

BODY = (20, 20, 120, 200)


def test_a_video_keeps_its_timestamps_and_gets_a_record_a_person_a_frame(here, pipeline):
    predict(film("in.mkv", [noise()] * 4, times=[0, 100, 500, 540]), "out", pipeline([BODY]))
    seconds = [0, 0.1, 0.5, 0.54]
    assert [(record["frame"], record["time"]) for record in records()] == list(enumerate(seconds))
    assert [time for time, _ in watch("out/in.mp4")] == pytest.approx(seconds)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_and_mirrored_as_its_display_matrix_says(here, turns, mirrored):
    stored = blank(64, 128, 0)
    stored[:32, :32] = 255

    def set_matrix(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    wanted = np.rot90(stored, turns)
    if mirrored:
        wanted = wanted[:, ::-1]
    for frame in Video(Path(film("in.mp4", [stored] * 2, prepare=set_matrix))):
        assert np.abs(frame.pixels.astype(int) - wanted).mean() < 2


@pytest.mark.parametrize(
    ("name", "options"), [("in.mp4", {"movflags": "faststart"}), ("in.mkv", {})]
)
def test_a_cut_video_keeps_the_frames_so_far_and_says_where_it_stopped(
    here, pipeline, name, options
):
    path = Path(film(name, [noise(64, 128, seed) for seed in range(40)], **options))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = predict(path, "out", pipeline([BODY]))
    assert 5 < done.frames == len(records()) == len(watch("out/in.mp4")) < 30
    assert f"stops after {done.frames} frames" in done.faults[name]


@pytest.mark.parametrize("bad", [0, 7])
def test_a_bad_packet_is_reported_and_ends_no_video(here, pipeline, bad):
    path = Path(film("in.mp4", [noise(64, 128, seed) for seed in range(20)]))
    with av.open(path) as container:
        packet = list(container.demux(video=0))[bad]
    with path.open("rb+") as file:
        file.seek(packet.pos)
        file.write(bytes(packet.size))
    done = predict(path, "out", pipeline([BODY]))
    assert 15 <= done.frames < 20
    assert records()[-1]["time"] == 1.9
    assert "damaged, first at" in done.faults["in.mp4"]


def test_damage_that_ffmpeg_skips_is_reported(here):
    path = Path(film("in.webm", [noise(64, 64, seed) for seed in range(60)], codec="libvpx"))
    whole = path.read_bytes()
    eighth = len(whole) // 8
    for content, is_damaged in (
        (whole[: 4 * eighth] + bytes(eighth) + whole[5 * eighth :], True),
        (whole, False),
    ):
        path.write_bytes(content)
        video = Video(path)
        assert (len(list(video)) < 60) == is_damaged
        assert ("damaged, first at" in (video.fault or "")) == is_damaged


CONTAINERS = [("in.avi", "mpeg4"), ("in.asf", "wmv2"), ("in.flv", "libx264"), ("in.flv", "flv")]


def with_lost_frames(name, codec, first, stop, is_cut_out=False):
    path = Path(film(name, [noise(128, 256, seed) for seed in range(30)], codec=codec))
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    whole = path.read_bytes()
    starts.append(len(whole))
    header = 8 if name.endswith(".avi") else 0  # which comes before a packet's position
    start, end = starts[first] - header, starts[stop] - header
    path.write_bytes(whole[:start] + bytes(0 if is_cut_out else end - start) + whole[end:])
    return path


@pytest.mark.parametrize("is_cut_out", [False, True], ids=["zeros", "cut out"])
@pytest.mark.parametrize("lost", [(2, 5), (10, 20), (26, 29), (27, 30)], ids=str)
@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_lost_frames_are_reported_wherever_they_were(here, name, codec, lost, is_cut_out):
    video = Video(with_lost_frames(name, codec, *lost, is_cut_out))
    assert len(list(video)) < 30
    assert "damaged" in video.fault


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_frames_after_a_loss_keep_their_times(here, name, codec):
    *_, last = Video(with_lost_frames(name, codec, 10, 20))
    assert float(last.time) == pytest.approx(2.9)


@pytest.mark.parametrize(("format", "codec"), [("avi", "mjpeg"), ("avi", "mpeg4"), ("asf", "wmv2")])
def test_a_video_that_went_to_a_pipe_is_damaged_only_if_it_lost_frames(here, format, codec):
    pieces = []
    with av.open(SimpleNamespace(write=pieces.append), "w", format) as container:
        stream = container.add_stream(codec, 10, width=160, height=96)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(60):
            pixels = blank(96, 160)
            pixels[:16, :16] = noise(16, 16, number)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    whole = b"".join(pieces)
    path = Path(f"in.{format}")
    path.write_bytes(whole)
    video = Video(path)
    assert (len(list(video)), video.fault) == (60, None)
    start, stop = len(whole) // 2, 3 * len(whole) // 4
    for rest in (b"", whole[stop:], bytes(stop - start) + whole[stop:]):
        path.write_bytes(whole[:start] + rest)
        video = Video(path)
        assert len(list(video)) < 60
        assert "damaged" in video.fault


def test_frames_lost_in_a_transport_stream_are_reported(here):
    video = Video(with_lost_frames("in.ts", "libx264", 10, 15))
    assert len(list(video)) == 25
    assert "damaged" in video.fault


def without_stated_length(name):
    """A file of small frames, several of which a loss takes whole, and where each begins."""
    frames = [blank(64, 96, 4 * number) for number in range(60)]
    options = {"codec": "libvpx", "live": "1"} if name.endswith(".webm") else {}
    path = Path(film(name, frames, **options))
    content = bytearray(path.read_bytes())
    for cluster in re.finditer(b"\x1f\x43\xb6\x75", bytes(content)):  # a browser states no size
        length = 9 - content[cluster.end()].bit_length()
        content[cluster.end() : cluster.end() + length] = ((2 << 7 * length) - 1).to_bytes(length)
    path.write_bytes(content)
    with av.open(path) as container:
        return path, [packet.pos for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("name", ["in.ts", "in.m2ts", "in.webm"])
def test_a_file_of_no_stated_length_is_damaged_where_its_pieces_do_not_join_up(here, name):
    path, starts = without_stated_length(name)
    whole = path.read_bytes()
    video = Video(path)
    assert (len(list(video)), video.fault) == (60, None)
    for first in range(10, 50, 3):
        before = whole[: starts[first] + 7]
        for content in (before, before + whole[starts[first + 8] + 12 :]):
            path.write_bytes(content)
            video = Video(path)
            assert len(list(video)) < 60
            assert "damaged" in video.fault


@pytest.mark.parametrize(
    ("name", "before", "after"), [("in.ts", bytes(300), b""), ("in.mkv", b"", bytes(300))]
)
def test_bytes_outside_a_whole_recording_are_no_damage(here, name, before, after):
    path = Path(film(name, [blank(64, 64)] * 20))
    path.write_bytes(before + path.read_bytes() + after)
    video = Video(path)
    assert (len(list(video)), video.fault) == (20, None)


def test_a_stream_that_appears_midway_ends_in_no_error(here):
    path = Path(film("in.flv", [blank(64, 64)] * 100))
    sound = b"\x08\0\0\5" + (9900).to_bytes(3) + bytes(4) + b"\x32" + bytes(4) + (16).to_bytes(4)
    path.write_bytes(path.read_bytes() + sound)
    assert len(list(Video(path))) == 100


@pytest.mark.parametrize(("name", "codec"), [*CONTAINERS, ("in.ts", "libx264")])
def test_a_pause_in_a_recording_is_no_loss(here, name, codec):
    times = [*range(0, 1000, 100), *range(5000, 6000, 100)]
    video = Video(Path(film(name, [noise(64, 64)] * 20, times, codec)))
    assert (len(list(video)), video.fault) == (20, None)


@pytest.mark.parametrize("name", ["in.gif", "in.png", "in.webp", "in.tiff"])
def test_an_animation_is_read_whole_or_reported(here, pipeline, name):
    first, *rest = (Image.fromarray(noise(seed=seed)) for seed in range(3))
    first.save(name, save_all=True, append_images=rest, duration=100)
    done = predict(name, "out", pipeline([BODY]))
    if name in ("in.gif", "in.png"):
        assert (len(watch("out/in.mp4")), done.faults) == (3, {})
    else:
        assert "only the first of its frames" in done.faults[name]


def test_a_raw_stream_with_damage_at_its_start_is_still_read(here):
    stream = Path(film("in.h264", [blank(64, 64)] * 10)).read_bytes()
    Path("in.264").write_bytes(b"\0\0\1\xff" + stream)
    assert len(list(Video(Path("in.264")))) == 10


def test_a_video_trimmed_without_recoding_is_not_damaged(here, pipeline):
    path = film("in.mp4", [noise(64, 64)] * 50, times=range(-3000, 2000, 100))
    done = predict(path, "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


def test_recordings_joined_end_to_end_start_at_zero_and_keep_their_pace(here, pipeline):
    part = film("part.ts", [noise(64, 64)] * 20, times=range(60_000, 62_000, 100))
    Path("in.ts").write_bytes(Path(part).read_bytes() * 2)
    assert not predict("in.ts", "out", pipeline()).faults
    assert [time for time, _ in watch("out/in.mp4")] == pytest.approx(np.arange(40) / 10)


def test_a_title_in_an_old_encoding_does_no_harm(here):
    def set_title(stream):
        stream.metadata["title"] = "cafe"

    path = Path(film("in.mkv", [blank(64, 64)] * 2, prepare=set_title))
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(list(Video(path))) == 2


def test_the_annotated_video_has_even_sides_and_tagged_true_colours(here, pipeline):
    def keep_odd_sides(stream):
        stream.codec_context.pix_fmt = "yuv444p"

    colour = (40, 200, 60)
    frames = [np.full((65, 99, 3), colour, np.uint8)] * 2
    predict(film("in.mp4", frames, prepare=keep_odd_sides), "out", pipeline())
    with av.open("out/in.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.height, frame.width, frame.format.name) == (66, 100, "yuv420p")
    tags = (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range)
    assert tags == (1, 1, 1, 1), "BT.709, with limited range"
    red, green, blue = colour
    luma = 16 + 219 / 255 * (0.2126 * red + 0.7152 * green + 0.0722 * blue)
    assert frame.to_ndarray()[:66] == pytest.approx(luma, abs=2)


def test_a_video_that_uses_the_full_range_of_levels_keeps_its_shadows(here):
    with av.open("in.webm", "w") as container:
        stream = container.add_stream("libvpx-vp9", 10, width=64, height=64, color_range=2)
        planes = np.full((96, 64), 128, np.uint8)
        planes[:64] = 12
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.color_range = 2
        container.mux(stream.encode(frame) + stream.encode(None))
    (frame,) = Video(Path("in.webm"))
    assert frame.pixels.mean() == pytest.approx(12, abs=2)


def test_a_folders_videos_are_known_by_their_content_and_the_rest_is_named(here, detector, curate):
    frames = [blank(208, 416)] * 3
    film("in/a.h264", frames)
    film("in/b.asf", frames, codec="wmv2")
    Path(film("in/c.mp4", frames)).rename("in/c.recovered")
    Path("in/notes.txt").write_text("mine")
    result = curate("predict", "in", "-o", "out", "--detector", detector([BODY]))
    assert {record["input"] for record in records()} == {"in/a.h264", "in/b.asf", "in/c.recovered"}
    assert "curate reads: in/notes.txt\n" in result.stdout

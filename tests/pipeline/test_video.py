"""Video as cameras and browsers write it, and as players need it."""

from pathlib import Path

import av
import numpy as np
import pytest

from curation.pipeline import predict
from curation.pipeline.video import Video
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
    predict("in.ts", "out", pipeline())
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

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.images import decode
from curation.demo.writing import save
from curation.pipeline import Person, predict
from curation.pipeline.tracking import Tracker

BODY, HEAD = (20, 20, 120, 200), (40, 20, 100, 80)


def noise(height=208, width=416, seed=0):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def film(name, frames, times=None, rotation=0, **options):
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = times[number] if times else 100 * number, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return name


def watch(path):
    with av.open(path) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]


def records(name="predictions"):
    return [json.loads(line) for line in Path(f"out/{name}.jsonl").read_text().splitlines()]


def test_a_video_keeps_its_timestamps_and_gets_a_record_a_person_a_frame(here, pipeline):
    predict(
        film("in.mkv", [noise()] * 4, times=[0, 100, 500, 540]), "out", pipeline([BODY], [HEAD])
    )
    assert [(x["input"], x["frame"], x["time"]) for x in records()] == [
        ("in.mkv", n, t) for n, t in enumerate((0, 0.1, 0.5, 0.54))
    ]
    assert {
        "body_xyxy",
        "head_xyxy",
        "age",
        "age_range",
        "gender",
        "gender_score",
        "track",
    } <= records()[0].keys()
    assert [time for time, _ in watch("out/in.mp4")] == pytest.approx([0, 0.1, 0.5, 0.54])


def test_a_phone_video_is_read_upright(here, pipeline):
    stored = np.zeros((64, 128, 3), np.uint8)
    stored[:, :64] = 255
    predict(
        film("in.mp4", [stored] * 2, rotation=-90), "out", pipeline()
    )  # a quarter turn clockwise
    shown = watch("out/in.mp4")[0][1]
    assert shown.shape == (128, 64, 3)
    assert shown[:60].mean() > 240 > 15 > shown[68:].mean()


@pytest.mark.parametrize(
    ("name", "options"), [("in.mp4", {"movflags": "faststart"}), ("in.mkv", {})]
)
def test_a_damaged_video_keeps_the_frames_so_far_and_says_where_it_stopped(
    here, pipeline, name, options
):
    path = Path(film(name, [noise(seed=seed) for seed in range(40)], **options))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    done = predict(path, "out", pipeline([BODY]))
    assert 5 < done.frames == len(records()) == len(watch("out/in.mp4")) < 30
    assert f"stops after {done.frames} frames" in done.faults[name]


def test_one_bad_picture_does_not_stop_a_folder(here, detector, curate):
    for name in ("a.jpg", "a.webp", "deeper/c.png", ".hidden.jpg"):
        save(Path("in", name), noise())
    Path("in/b.jpg").write_text("not a picture")
    for _ in range(2):  # the second run does not take the first's output for input
        result = curate(
            "predict", "in", "-o", "in/out", "--detector", detector([BODY]), "--timings", status=1
        )
    assert "in/b.jpg: not a picture" in result.stderr
    assert "3 records of people in 3 frames" in result.stdout
    assert "filter and cut" in result.stdout
    assert {path.name for path in Path("in/out").rglob("[!.]*.*")} == {
        "a.jpg",
        "a-2.jpg",
        "c.png",
        "predictions.jsonl",
    }


def test_the_input_is_never_written_over_and_earlier_results_outlive_a_failure(here, pipeline):
    save(Path("a.jpg"), noise())
    with pytest.raises(UsageError, match="holds the input"):
        predict("a.jpg", ".", pipeline())
    predict("a.jpg", "out", pipeline([BODY]))
    Path("bad.mp4").write_text("ffconcat version 1.0\nfile a.jpg\n")
    with pytest.raises(DataError, match=r"bad\.mp4: not a video"):
        predict("bad.mp4", "out", pipeline())
    assert len(records()) == 1


def test_tracking_gives_each_person_one_estimate_and_counts_them(here, pipeline):
    frames = [np.full((208, 416, 3), level, np.uint8) for level in (180, 220) * 6]
    done = predict(
        film("in.mp4", frames), "out", pipeline([BODY, (300, 20, 400, 200)], [HEAD]), track=True
    )
    estimates = {(x["track"], x["age"], x["gender"]) for x in records() if x["track"]}
    assert estimates == {(x["track"], x["age"], x["gender"]) for x in records("people")}
    assert [x["age"] for x in records("people")] == [pytest.approx(50, abs=1), None]
    assert (done.people["18+"]["female"], done.people["unknown"]["female"]) == (1, 1)


def test_blur_hides_heads_even_of_a_body_whose_head_was_not_found(here, pipeline):
    predict(
        save(Path("a.png"), noise()),
        "out",
        pipeline([BODY, (300, 20, 400, 200)], [HEAD]),
        blur=True,
    )
    shown = decode(Path("out/a.png").read_bytes())
    assert max(shown[30:75, 45:95].std(), shown[30:65, 305:395].std()) < 15
    assert np.array_equal(shown[100:190, 30:110], noise()[100:190, 30:110])


def test_a_picture_that_predict_did_not_write_is_never_replaced(here, pipeline):
    mine = save(Path("photos/a.jpg"), noise(seed=1)).read_bytes()
    with pytest.raises(UsageError, match=r"already has a\.jpg"):
        predict(save(Path("photos/new/a.jpg"), noise()), "photos", pipeline())
    assert Path("photos/a.jpg").read_bytes() == mine


def test_a_video_trimmed_without_recoding_is_not_damaged(here, pipeline):
    done = predict(film("in.mp4", [noise()] * 50, times=range(-3000, 2000, 100)), "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


def test_recordings_joined_end_to_end_keep_their_pace(here, pipeline):
    Path("in.ts").write_bytes(Path(film("part.ts", [noise(64, 64)] * 20)).read_bytes() * 2)
    predict("in.ts", "out", pipeline())
    assert np.diff([time for time, _ in watch("out/in.mp4")]) == pytest.approx([0.1] * 39)


def test_a_faint_person_whose_body_is_missed_for_a_while_is_counted_once():
    tracker = Tracker(10, AgeRanges.parse(), min_score=0.35)
    for frame in range(40):
        body = {} if 10 <= frame < 25 else {"body_xyxy": BODY, "body_score": 0.4}
        tracker.update([Person(head_xyxy=HEAD, head_score=0.4, **body)], frame)
    assert [person["frames"] for person in tracker.people()] == [39]

from pathlib import Path

from curation.core.images import encode
from tests.pipeline.drawn import blank, film, records, with_face


def test_an_output_that_was_blurred_is_blurred_again(here, curate, yunet, detector, estimator):
    Path("a.png").write_bytes(encode(with_face(blank(), 70, 50, 40), "png"))
    model = detector([(20, 20, 120, 400)], [(40, 20, 100, 80)])
    options = ["--detector", model, "--head", estimator("face")]
    curate("predict", "a.png", "-o", "out", *options, "--blur")
    blurred = Path("out/a.png").read_bytes()
    assert "--blur" in curate("predict", "a.png", "-o", "out").stderr
    assert Path("out/a.png").read_bytes() == blurred
    curate("predict", "a.png", "-o", "out", *options, "--defaults")
    assert Path("out/a.png").read_bytes() != blurred


def test_tracking_that_was_kept_from_a_video_does_not_refuse_a_picture(here, curate, detector):
    Path("in").mkdir()
    Path("in/a.png").write_bytes(encode(blank(), "png"))
    options = ["-o", "out", "--detector", detector([(20, 20, 120, 400)])]
    curate("predict", film("a.mp4", [blank()]), "--track", *options)
    curate("predict", "in", *options)
    assert [record["input"] for record in records()] == ["a.mp4", "in/a.png"]
    assert "holds none" in curate("predict", "in", "--track", *options, status=2).stderr

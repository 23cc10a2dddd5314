from pathlib import Path

from curation.core.images import encode
from tests.pipeline.drawn import blank, with_face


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

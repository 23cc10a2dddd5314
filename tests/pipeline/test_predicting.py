from pathlib import Path

import numpy as np
import pytest

from curation.core.errors import DataError, UsageError
from curation.core.images import decode
from curation.demo.writing import save
from curation.pipeline import predict
from tests.pipeline.drawn import blank, film, noise, records, watch, with_face

BODY = (20, 20, 120, 200)
HEAD = (40, 20, 100, 80)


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
    written = {path.name for path in Path("in/out").rglob("[!.]*.*")}
    assert written == {"a.jpg", "a-2.jpg", "c.png", "predictions.jsonl"}


def test_a_linked_folder_is_read_once(here, pipeline):
    save(Path("card/a.jpg"), noise())
    Path("in").mkdir()
    Path("in/card").symlink_to("../card")
    Path("in/loop").symlink_to(".")
    predict("in", "out", pipeline([BODY]))
    assert [record["input"] for record in records()] == ["in/card/a.jpg"]


def test_the_input_is_never_written_over_and_earlier_results_outlive_a_failure(here, pipeline):
    save(Path("a.jpg"), noise())
    with pytest.raises(UsageError, match="holds the input"):
        predict("a.jpg", ".", pipeline())
    predict("a.jpg", "out", pipeline([BODY]))
    Path("bad.mp4").write_text("ffconcat version 1.0\nfile a.jpg\n")
    with pytest.raises(DataError, match=r"bad\.mp4: not a video"):
        predict("bad.mp4", "out", pipeline())
    assert len(records()) == 1


def test_an_earlier_result_that_is_now_the_input_is_not_written_over(here, pipeline):
    predict(save(Path("a.jpg"), noise()), "out", pipeline([BODY]))
    earlier = Path("out/a.jpg").read_bytes()
    Path("in").mkdir()
    Path("in/a.jpg").symlink_to("../out/a.jpg")
    predict("in", "out", pipeline([BODY]), blur=True)
    assert Path("out/a.jpg").read_bytes() == earlier
    assert Path("out/a-2.jpg").exists()


@pytest.mark.parametrize("name", ["in.mp4", "predictions.jsonl", "people.jsonl"])
def test_a_file_that_predict_did_not_write_is_never_replaced(here, pipeline, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(UsageError, match=f"did not write out/{name}"):
        predict(film("in.mp4", [blank()]), "out", pipeline(), track=True)
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {name: "mine"}


def test_without_tracking_only_predicts_own_list_of_people_goes(here, pipeline):
    predict(film("in.mp4", [blank()]), "out", pipeline(), track=True)
    predict("in.mp4", "out", pipeline())
    assert not Path("out/people.jsonl").exists()
    Path("out/people.jsonl").write_text("mine")
    predict("in.mp4", "out", pipeline())
    assert Path("out/people.jsonl").read_text() == "mine"


def test_an_annotated_file_is_replaced_but_not_once_it_is_edited(here, pipeline):
    predict(save(Path("a.jpg"), noise()), "out", pipeline())
    predict("a.jpg", "out", pipeline([BODY]))
    assert [record["output"] for record in records()] == ["a.jpg"]
    save(Path("out/a.jpg"), blank())
    with pytest.raises(UsageError, match=r"did not write out/a\.jpg"):
        predict("a.jpg", "out", pipeline())


def test_a_url_is_no_folder(here, detector, curate):
    save(Path("a.jpg"), noise())
    result = curate("predict", "a.jpg", "-o", "s3://bucket/x", "--detector", detector(), status=2)
    assert "is a URL" in result.stderr
    assert [path.name for path in Path().iterdir()] == ["a.jpg"]


def test_blur_hides_heads_even_of_a_body_whose_head_was_not_found(here, pipeline):
    models = pipeline([BODY, (300, 20, 400, 200)], [HEAD])
    predict(save(Path("a.png"), noise()), "out", models, blur=True)
    shown = decode(Path("out/a.png").read_bytes())
    assert shown[30:75, 45:95].std() < 15
    assert shown[30:65, 305:395].std() < 15
    assert np.array_equal(shown[100:190, 30:110], noise()[100:190, 30:110])


def test_blur_hides_a_face_that_a_detector_of_heads_misses(here, pipeline):
    picture = with_face(blank(), 200, 200, 100)
    predict(save(Path("a.png"), picture), "out", pipeline(head=None), blur=True)
    shown = decode(Path("out/a.png").read_bytes())
    assert records() == []
    assert np.abs(shown.astype(int) - picture)[150:250, 150:250].mean() > 15


def test_blur_hides_faces_too_small_for_a_record_and_changes_no_record(here, pipeline):
    film("in.mp4", [with_face(with_face(blank(720, 1280), 300, 300, 200), 900, 100, 16)] * 2)
    predict("in.mp4", "out", pipeline(coco=True))
    without_blur = records()
    assert watch("out/in.mp4")[0][1][104, 900, 0] > 200
    predict("in.mp4", "out", pipeline(coco=True), blur=True)
    assert records() == without_blur and len(without_blur) == 2
    small_face = watch("out/in.mp4")[0][1][92:108, 892:908].astype(int)
    assert np.abs(small_face - with_face(blank(16, 16), 8, 8, 16)).mean() > 30

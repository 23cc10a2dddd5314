"""Copies whose framing differs, near shots, and photos that hold several people."""

from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from curation import workflow
from curation.core import identity
from curation.core.vision import matching
from curation.core.vision.framing import Crop, cut, resize
from curation.demo.writing import save, write
from curation.steps.dedupe.twins import exact_pairs, with_first_twin
from tests.helpers import face, frame, read


def texture(seed, height=160, width=64):
    """A picture with detail at every scale, as a photo has."""
    random = np.random.default_rng(seed)
    grains = [random.normal(0, 100 / np.sqrt(side), (2 * side, side)) for side in (4, 8, 16, 32)]
    grey = 128 + sum(cv2.resize(grain, (width, height)) for grain in grains)
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def reframed(pixels, x=0.0, y=0.0, zoom=1.0, angle=0.0):
    height, width = pixels.shape[:2]
    crop = Crop(width * (0.5 + x), height * (0.5 + y), width * zoom, height * zoom, angle)
    return cut(pixels, crop)


def captioned(pixels):
    middle = (2, len(pixels) // 2)
    return cv2.putText(pixels.copy(), "caption " * 3, middle, 0, 0.5, (255, 255, 255), 2)


EDITS = {
    "cropped": lambda pixels: reframed(pixels, zoom=0.8),
    "cropped-on-one-side": lambda pixels: reframed(pixels, x=0.07, y=-0.05, zoom=0.86),
    "tilted": lambda pixels: reframed(pixels, angle=8),
    "mirrored-and-shifted": lambda pixels: reframed(pixels, x=0.06, zoom=0.88)[:, ::-1],
    "letterboxed": lambda pixels: np.pad(pixels, ((0, 0), (40, 40), (0, 0))),
    "in-a-white-frame": lambda pixels: np.pad(
        pixels, ((9, 30), (20, 9), (0, 0)), constant_values=255
    ),
    "captioned": captioned,
}


def matches(pictures, kind):
    for name, pixels in pictures.items():
        save(Path(f"own/{name}.jpg"), np.ascontiguousarray(pixels), 90)
    write(Path("own/labels.csv"), "path,gender", *(f"{name}.jpg,f" for name in pictures))
    options = {"framing": "none"} if kind == "face" else {}
    workflow.ingest("csv", "own/labels.csv", name="own", kind=kind, **options)
    workflow.dedupe()
    return {(a[4:], b[4:]): match for a, b, match, _ in read(f"duplicates/{kind}").rows()}


@pytest.mark.parametrize(
    ("kind", "draw"), [("body", texture), ("face", lambda seed: texture(seed, 128, 128))]
)
def test_each_edited_copy_is_matched_with_its_original_alone(here, kind, draw):
    pictures = {f"other-{seed}": draw(100 + seed) for seed in range(30)}
    for seed, (name, edit) in enumerate(EDITS.items()):
        pictures[name] = draw(seed)
        pictures[f"{name}-copy"] = edit(draw(seed))
    assert set(matches(pictures, kind)) == {(name, f"{name}-copy") for name in EDITS}


def test_a_face_framed_in_two_ways_is_a_copy_among_lookalikes(here):
    pictures = {str(seed): face(seed, 128) for seed in range(20)}
    pictures["copy"] = reframed(pictures["7"], x=0.05, y=-0.04, zoom=0.9, angle=4)
    assert matches(pictures, "face") == {("7", "copy"): "copy"}


@pytest.mark.parametrize(("kind", "change"), [("face", 0.44), ("body", 0.55)])
def test_a_near_shot_is_similar_but_no_copy(here, kind, change):
    shot = texture(0, 128, 128)
    moved = shot + change * (texture(1, 128, 128) - 128.0)
    pictures = {"a": shot, "b": moved.clip(0, 255).astype(np.uint8), "c": texture(2, 128, 128)}
    assert matches(pictures, kind) == {("a", "b"): "similar"}


def test_descriptors_alone_tell_a_reframed_photo_from_a_new_one():
    def described(pictures):
        return pa.table(
            {"descriptor": [matching.describe(matching.thumbnail(x)) for x in pictures]}
        )

    known = [texture(seed, 96, 96) for seed in range(40)]
    copies = [resize(reframed(each, 0.04, -0.03, 0.92, 3), 75, 75) for each in known[:10]]
    new = [texture(seed, 96, 96) for seed in range(100, 110)]
    seen = identity.recognise(described(known), described(copies + new), "face").verdicts > 0
    assert seen.tolist() == [True] * 10 + [False] * 10


def test_a_plain_background_is_no_border():
    pixels = np.full((128, 128, 3), 255, np.uint8)
    cv2.circle(pixels, (64, 64), 40, (90, 90, 90), -1)
    assert (matching.thumbnail(pixels, whole=True) == matching.thumbnail(pixels)).all()


def box(source, key, path, x):
    crop = x and Crop(x, 50, 40, 40)._asdict()
    return frame(source, {"key": key, "path": path, "sha256": "one photo", "crop": crop})


def twins(*rows):
    pairs = exact_pairs(with_first_twin(pl.concat(rows)))
    return pairs.select("sample_a", "sample_b").rows()


def test_two_people_in_one_photo_are_no_copies_however_close():
    assert twins(box("a", "left", "p.jpg", 50), box("a", "right", "p.jpg", 54)) == []


def test_each_person_in_a_photo_is_a_copy_of_their_own_crop_in_another_source():
    rows = [box("a", "left", "p.jpg", 50), box("a", "right", "p.jpg", 60)]
    rows += [box("b", "right", "q.jpg", 62), box("b", "third", "q.jpg", 150)]
    assert twins(*rows, box("c", "whole", "r.jpg", None)) == [("a/right", "b/right")]


def test_a_whole_picture_is_a_copy_of_its_only_crop():
    rows = box("a", "face", "p.jpg", 50), box("b", "whole", "p.jpg", None)
    assert twins(*rows) == [("a/face", "b/whole")]

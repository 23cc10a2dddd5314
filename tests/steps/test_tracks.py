"""The tracks of one body, and the variants of one photo, stay in one split."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from curation import workflow
from curation.demo.writing import write
from tests.helpers import frame, pool_of, pooled, read

COATS = [(200, 30, 30), (30, 60, 200), (30, 160, 60), (20, 20, 20), (235, 235, 235), (220, 200, 40)]


def save_track(recording, track, coat):
    random = np.random.default_rng([track, len(recording)])
    pixels = random.integers(60, 200, (96, 40, 1)).repeat(3, axis=2)
    pixels[12:90, 9:31] = np.array(coat) * random.uniform(0.92, 1) + random.normal(
        0, 6, (78, 22, 1)
    )
    path = Path(f"bodies/{recording}/track-{track}/frame.png")
    path.parent.mkdir(parents=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return f"{path.relative_to('bodies')},female,{recording}-{track},{recording}.mp4,{track}"


def test_tracks_in_the_same_clothes_are_one_group_within_their_recording(here):
    lines = [save_track("monday", track, COATS[track % 6]) for track in range(18)]
    lines.append(save_track("tuesday", 0, COATS[0]))
    write(Path("bodies/labels.csv"), "path,gender,subject,input,track", *lines)
    workflow.ingest("csv", "bodies/labels.csv", name="own", kind="body")
    workflow.split()
    groups = dict(read("body").select("subject_id", "group_id").rows())
    for track in range(18):
        assert groups[f"own/monday-{track}"] == groups[f"own/monday-{track % 6}"]
    assert len(set(groups.values())) == 7
    assert set(read("body")["split"]) == {"train", "val", "test"}


@pytest.mark.parametrize("seed", range(5))
def test_a_few_uneven_groups_fill_every_split(seed):
    sizes = [30, 28, 12, 10, 4]
    rows = [{"subject_id": f"a/{size}"} for size in sizes for _ in range(size)]
    assert set(pooled(frame("a", *rows), seed=seed)["split"]) == {"train", "val", "test"}


def variants(source, export):
    names = [f"train/shot{n // 3}_jpg.rf.{export * 1000 + n:032x}" for n in range(90)]
    return frame(source, *({"key": name} for name in names))


def test_the_variants_of_a_photo_share_a_split_also_with_an_earlier_export():
    first = pool_of(variants("a", 1))
    assert first.rows["excluded"].null_count() == 90
    assert first.rows["group_id"].n_unique() == 30
    later = pooled(variants("b", 2), seed=1, inputs={"earlier": first.ledger})
    assert later["split"].equals(first.rows["split"])

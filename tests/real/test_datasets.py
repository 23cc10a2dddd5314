import csv
import gzip
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from curation import workflow
from curation.core.ages import AgeRanges
from curation.core.vision.boxes import as_boxes
from curation.core.vision.framing import Crop
from curation.demo.drawing import street
from curation.demo.writing import save
from curation.sources import find
from curation.sources.base import Download, File
from curation.steps.frames import age_range, connected
from curation.steps.ingest import manifest as ingest
from curation.steps.ingest.listing import Listing
from tests.helpers import by_id, read, used


def in_ranges(low, high):
    places = AgeRanges.parse().index(low, high)
    return np.bincount(places[places >= 0], minlength=8).tolist()


def with_every_listed_picture(source, folder, paths):
    """The samples of the real label files, as if each listed path had its picture."""
    files = [
        file
        for file in Listing.of([folder]).files
        if not file.name.endswith(("jpg", "jpeg", "png", "bmp"))
    ]
    files += [File(f"{folder}/{path}", 1, "") for path in paths]
    return ingest.load(find(source), Download(files, [folder]), source).samples


def listing(source, folder, data):
    def lines(pattern):
        return [line for path in folder.rglob(pattern) for line in path.read_text().splitlines()]

    if source == "afad":
        return [line for line in lines("AFAD-Full.txt") if line.endswith(".jpg")]
    if source == "appa-real":
        return [
            f"{line[:10]}{form}"
            for line in lines("gt_avg_*")
            if line[0] == "0"
            for form in ("", "_face.jpg")
        ]
    if source == "adience":
        rows = (line.split("\t") for line in lines("fold_*") if "@" in line)
        return [f"faces/{row[0]}/coarse_tilt_aligned_face.{row[2]}.{row[1]}" for row in rows]
    if source == "pa100k":
        return [f"{number:06}.jpg" for number in range(1, 100_001)]
    return (
        gzip.decompress((data / "labels/peta-file-names.txt.gz").read_bytes()).decode().splitlines()
    )


@pytest.mark.parametrize(
    ("source", "count", "male", "female", "ages"),
    [
        ("afad", 165_501, 101_519, 63_982, [0, 0, 86_983, 56_133, 21_774, 399, 113, 99]),
        ("appa-real", 7591, 3818, 3773, [663, 356, 1781, 2071, 1189, 786, 398, 347]),
        (
            "adience",
            19_370,
            8120,
            9372,
            {(0, 2): 2488, (8, 12): 2124, (25, 32): 5004, (60, 100): 872, None: 748},
        ),
        ("pa100k", 100_000, 54_664, 45_336, {(0, 17): 5687, (18, 60): 92_844, (61, 120): 1469}),
        (
            "peta",
            19_000,
            10_421,
            8578,
            {(0, 15): 170, (16, 30): 9439, (31, 45): 6246, (46, 60): 1943, (61, 120): 1170},
        ),
    ],
)
def test_the_complete_listing_gives_the_published_counts(
    data, unpacked, source, count, male, female, ages
):
    samples = with_every_listed_picture(
        source, unpacked(source), listing(source, unpacked(source), data)
    )
    assert sum(not sample.file for sample in samples) == (8 if source == "peta" else 0)
    samples = [sample for sample in samples if sample.file]
    genders, bands = (
        Counter(x.gender for x in samples),
        [x.band if x.age is None else (x.age, x.age) for x in samples],
    )
    assert (len(samples), genders["male"], genders["female"]) == (count, male, female)
    assert (
        in_ranges(*zip(*bands, strict=True)) == ages
        if isinstance(ages, list)
        else ages.items() <= Counter(bands).items()
    )


def test_fairfaces_labels_are_the_same_after_excel(here, data, unpacked):
    clean = with_every_listed_picture("fairface", unpacked("fairface"), ["val/1.jpg"])
    assert Counter(sample.official_split for sample in clean) == {"train": 86_744, "val": 10_954}
    saved = gzip.decompress((data / "labels/fairface-val-saved-by-excel.csv.gz").read_bytes())
    Path("fairface_label_val.csv").write_bytes(saved)
    damaged = with_every_listed_picture("fairface", Path.cwd(), ["val/1.jpg"])
    labels = [(x.key, x.band, x.gender, x.attributes) for x in clean if x.official_split == "val"]
    assert [(x.key, x.band, x.gender, x.attributes) for x in damaged] == labels


def test_wiki_mat_gives_each_doubtful_row_its_reason(data):
    picture = "17/10000217_1981-05-05_2009.jpg"
    samples = with_every_listed_picture("imdb-wiki", data / "labels", [picture])
    assert Counter(sample.excluded for sample in samples) == {
        None: 40_161,
        "no_face": 18_016,
        "several_faces": 4096,
        "bad_label": 55,
    }
    assert sum(bool(sample.gender) for sample in samples if not sample.excluded) == 39_400


def test_peta_mat_gives_the_same_people_and_its_own_split_leaks(data):
    samples = with_every_listed_picture(
        "peta", data / "labels", [f"images/{n:05}.png" for n in range(1, 19_001)]
    )
    assert Counter(sample.gender for sample in samples) == {"male": 10_421, "female": 8578, None: 1}
    seen = {sample.subject for sample in samples if sample.official_split != "test"}
    assert (
        sum(sample.subject in seen for sample in samples if sample.official_split == "test") == 4385
    )


def test_no_peta_identity_is_used_in_two_splits(here, unpacked):
    workflow.ingest("peta", unpacked("peta"))
    assert workflow.validate().passed
    rows = used(read("body")).select(
        "split", person=pl.col("path").str.extract(r"([^/]*/archive/\d+)")
    )
    assert rows["split"].n_unique() == 3
    assert rows.n_unique() == rows["person"].n_unique()


def test_crowdhumans_real_lines_export_whole(here, data):
    Path("labels").mkdir()
    Path("labels/annotation_val.odgt").write_bytes(
        (data / "labels/crowdhuman-val.odgt").read_bytes()
    )
    sizes = {
        "273271,1c72c000a2ee47d5": (960, 720),
        "273271,c9db000d5146c15": (800, 600),
        "273275,e99d80007220d4b6": (1024, 681),
    }
    for name, (width, height) in sizes.items():
        pixels, _ = street(np.random.default_rng(width), 2, height, width)
        save(Path(f"labels/{name}.jpg"), pixels)
    workflow.ingest("crowdhuman", "labels")
    counts = workflow.export("coco", output="out").counts
    assert (counts["person"], counts["head"] + counts["ignored"] + counts["dropped_as_empty"]) == (
        57,
        57 + 7,
    )
    assert as_boxes([box["xyxy"] for box in read("scene")["boxes"].explode()]).min() < 0


@pytest.mark.parametrize("source", ["fgnet", "aaf"])
def test_the_detector_frames_a_face_as_its_owners_landmarks_do(here, unpacked, source):
    crops = []
    for framing in ("auto", "detect"):
        done = workflow.ingest(source, unpacked(source), framing=framing)
        crops.append(used(pl.read_parquet(done.manifest))["crop"].to_list())
    pairs = np.array([(Crop(**a), Crop(**b)) for a, b in zip(*crops, strict=True) if a and b])
    assert len(pairs) > 0.98 * len(crops[0])
    assert (
        np.median(np.abs(pairs[:, 0, :3] - pairs[:, 1, :3]) / pairs[:, 0, 2:3], axis=0) < 0.05
    ).all()


def test_utkface_from_download_to_split_with_aaf_beside_it(here, data, unpacked):
    done = workflow.ingest("utkface", unpacked("utkface"))
    assert (done.used, done.ages, done.genders) == (
        23_708,
        (1, 116),
        {"male": 12_391, "female": 11_314},
    )
    rows = read("sources/utkface")
    assert in_ranges(rows["age"], rows["age"]) == [3062, 589, 3252, 7324, 3428, 2409, 1686, 1958]
    assert rows.filter(pl.col("gender").is_null())["age"].to_list() == [39, 61, 61]

    workflow.ingest("aaf", unpacked("aaf"))
    workflow.split(people=False)
    pool, pairs = read("face"), read("duplicates/face")
    strata = (
        used(pool)
        .filter(source="utkface")
        .with_columns(age_range(AgeRanges.parse()))
        .drop_nulls(["age", "gender"])
    )
    shares = strata.group_by("age_range", "gender").agg(
        (pl.col("split") == x).mean().alias(x) for x in ("val", "test")
    )
    assert np.abs(shares.select("val", "test").to_numpy() - 0.1).max() < 0.01

    links = {"copy": pairs.filter(pl.col("match") != "similar"), "any": pairs}
    circles = {
        kind: by_id(pool.select("sample_id", circle=connected(pool, links[kind]))) for kind in links
    }
    found = Counter()
    for pair in csv.DictReader((data / "labels/duplicate-pairs.csv").read_text().splitlines()):
        a, b = (
            f"{find(pair[f'source_{x}']).name}/{re.sub(r' ?[.]?jpg.*', '', pair[f'file_{x}'])}"
            for x in "ab"
        )
        for kind in links if pair["source_a"] == "utkface" else ():
            found[pair["source_b"], pair["same_photo"], kind] += (
                circles[kind][a]["circle"] == circles[kind][b]["circle"]
            )
    assert found["utkface", "1", "copy"] >= 0.95 * 138
    assert found["utkface", "0", "copy"] <= 1
    assert found["aaf", "1", "copy"] >= 10
    assert found["aaf", "0", "any"] == 0

"""`remove` leaves nothing of a person in the workspace, and they do not come back."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

from curation import workflow
from curation.core.formats.shards import Shards
from curation.demo.writing import write
from curation.steps.sharing import shared_ids
from tests.helpers import by_id, contents, cropped, face, own_source, photo, read, used

RELEASED = Path(__file__).parents[1] / "released/v1.tar.gz"
NAMES = ["Zelda Quux", *(f"Visitor {number}" for number in range(7))]


def ingest(name, rows, *paths):
    lines = [f"{path},30,{subject}\n" for path, subject in rows]
    Path(name, "labels.csv").write_text("path,age,subject\n" + "".join(lines))
    table = f"{name}/labels.csv"
    return workflow.ingest("csv", table, *paths, name=name, framing="none")


def shown():
    return [(f"{name[:5].lower()}{n}-{m}.png", name) for n, name in enumerate(NAMES) for m in "ab"]


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("removal")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for week in ("week1", "week2"):
            Path(week).mkdir()
        for seed, (path, _) in enumerate(shown()):
            Image.fromarray(face(seed)).save(f"week1/{path}")
        Image.open("week1/zelda0-a.png").save("week2/resaved.jpg", quality=92)
        Image.fromarray(face(99)).save("week2/other.png")
        ingest("week1", shown())
        ingest("week2", [("resaved.jpg", ""), ("other.png", "")])
        Path("corrections.csv").write_text("sample_id,age,note\nweek1/zelda0-b,31,Zelda said\n")
        workflow.split(seed=1)
        workflow.split(ratios="100/0/0")
        workflow.balance(per_range=40, oversample=True, name="topped")
        workflow.shard("topped", size="32x32")
        workflow.report("topped")
    return folder


@pytest.fixture
def built(_built, here):
    shutil.copytree(_built, here, dirs_exist_ok=True)


def everything_stored():
    """The text of every file that curate wrote, with tables decoded."""
    texts = []
    for folder in ("manifests", "shards", "reports", ".curate"):
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            texts.append(path.read_bytes().decode(errors="ignore"))
            if path.suffix == ".parquet":
                texts.append(str(pl.read_parquet(path).rows()))
    return "\n".join(texts).lower()


def shard_ids(name):
    return set(pl.read_parquet(f"shards/{name}/*.parquet")["sample_id"])


def test_a_subject_goes_from_everything_with_copies_and_children_even_without_files(built, curate):
    hers = read("face").filter(pl.col("sample_id").str.contains("zelda|resaved"))
    traces = ["zelda", "resaved", *hers["sha256"], *shared_ids(hers)]
    traces += list(hers["subject_pseudonym"].drop_nulls())
    assert all(trace in everything_stored() for trace in traces[:5])
    before = shard_ids("topped")
    shutil.move("week1", "elsewhere")
    sources = contents("elsewhere", "week2", "corrections.csv")

    said = curate("remove", "--subject", "ZELDA  Quux").stdout

    assert "Removed 3 sample(s)" in said
    assert "line(s) 2" in said
    assert [trace for trace in traces if trace in everything_stored()] == []
    assert len(before - shard_ids("topped")) == 4  # two photos and their children
    assert len(read("face")) == 15
    assert contents("elsewhere", "week2", "corrections.csv") == sources
    shards = Shards.open("shards/topped")
    assert len(shards.labels("train")) == shards.rows("train") == len(before) - 4
    shutil.move("elsewhere", "week1")
    assert workflow.validate("topped").passed


def test_a_removal_holds_for_renamed_resaved_and_new_photos(built):
    workflow.remove(subject="week1/zelda quux")
    Path("week3").mkdir()
    shutil.copy("week1/zelda0-a.png", "week3/renamed.png")
    ImageOps.mirror(Image.open("week1/zelda0-b.png")).save("week3/mirrored.jpg", quality=85)
    Image.fromarray(face(50)).save("week3/new.png")
    Image.fromarray(face(51)).save("week3/stranger.png")
    shutil.rmtree(".curate")
    rows = [("renamed.png", ""), ("mirrored.jpg", ""), ("new.png", NAMES[0]), ("stranger.png", "")]

    assert ingest("week3", rows).rows == 1
    assert ingest("week1", shown()).counts == {"samples left out as removed": 2}
    workflow.split()
    assert len(read("face")) == 16
    assert "zelda" not in everything_stored()

    Path("manifests/removed/1.parquet").unlink()
    assert ingest("week1", shown()).rows == 16


def test_a_sample_that_only_the_ledger_and_old_shards_know_is_removed(built):
    Path("week1/visit1-a.png").unlink()
    ingest("week1", [row for row in shown() if row[0] != "visit1-a.png"])
    workflow.split()
    before = shard_ids("topped")
    assert workflow.remove(sample="week1/visit1-a").sample_ids == ["week1/visit1-a"]
    assert len(before - shard_ids("topped")) == 2
    assert "visit1-a" not in everything_stored()
    assert not any(each in everything_stored() for each in before - shard_ids("topped"))


def test_a_source_goes_alone_and_may_come_back(built, curate):
    Path("weekly.toml").write_text('[sources.week2]\ntable = "week2/labels.csv"\n')
    other = by_id(read("face"))["week2/other"]["sha256"]
    said = curate("remove", "--source", "week2").stdout
    assert "Removed 2 sample(s)" in said
    assert "week1 keeps its copies of these photos: week1/zelda0-a" in said
    assert "Building weekly.toml would bring" in said
    assert [trace for trace in ("week2/", other) if trace in everything_stored()] == []
    workflow.split()
    assert read("face")["excluded"].to_list() == [None] * 16
    assert ingest("week2", [("other.png", ""), ("resaved.jpg", "")]).rows == 2


def test_a_numbered_subject_is_erased_and_barred_in_one_source(here, curate):
    own_source("shop", map(photo, range(3)), ["P7", "P7", "P8"])
    own_source("my-office", map(photo, range(3, 6)), ["P7", "P8", "P9"])
    assert "could be my-office/p7, shop/p7" in curate("remove", "--subject", "P7", status=2).stderr
    assert "curate remove --subject my-office/p7" in curate("remove", "--subject", "shop/P7").stdout
    assert own_source("shop", map(photo, range(6, 9)), ["P7", "P8", "P9"]).rows == 2
    assert own_source("my-office", map(photo, range(9, 12)), ["P7", "P7", "P7"]).rows == 3


@pytest.mark.parametrize("kind", ["face", "body"])
def test_an_erased_photo_stays_out_however_it_is_cropped_and_its_name_is_free(here, kind):
    own_source("own", map(photo, range(3)), kind=kind)
    workflow.remove(sample="own/0")
    crops = [cropped(photo(0), share) for share in (0.03, 0.08, 0.15, 0.22)]
    framed = ImageOps.expand(photo(0), 12, "white")
    own_source("own", [photo(9), *crops, framed], kind=kind)
    assert read("sources/own")["sample_id"].to_list() == ["own/0"]


def test_someone_else_in_an_erased_persons_photo_stays(here):
    both = Image.new("RGB", (192, 96))
    both.paste(photo(0)), both.paste(photo(1), (96, 0))
    both.save("both.png")
    lines = ["path,age,subject,x_min,y_min,x_max,y_max", "both.png,30,ada,0,0,96,96"]
    Path("labels.csv").write_text("\n".join([*lines, "both.png,40,bo,96,0,192,96"]))
    workflow.ingest("csv", "labels.csv", name="own", framing="none")
    workflow.split(people=False, ratios="100/0/0")
    workflow.shard(size="16x16")
    workflow.remove(subject="ada")
    assert pl.read_parquet("shards/face/*.parquet")["age"].to_list() == [40]
    lines = [lines[0], "both.png,30,,4,2,90,96", "both.png,40,,99,0,190,96"]
    Path("labels.csv").write_text("\n".join(lines))
    workflow.ingest("own")
    assert read("sources/own")["age"].to_list() == [40]


def test_a_stranger_whose_box_overlaps_stays_and_a_scene_takes_all_its_people(here):
    photo(0, 192).save("both.png")
    lines = ["both.png,30,ada,0,0,130,192", "both.png,40,bo,50,0,180,192"]
    Path("labels.csv").write_text("\n".join(["path,age,subject,x_min,y_min,x_max,y_max", *lines]))
    workflow.ingest("csv", "labels.csv", name="own", kind="body")
    done = workflow.remove(subject="ada", dry_run=True)
    assert (len(done.sample_ids), len(done.linked)) == (1, 1)

    write(Path("set/a.txt"), "0 0.5 0.5 0.5 0.5")
    shutil.copy("both.png", "set/a.png")
    workflow.ingest("yolo", "set", name="scenes", classes="0=person")
    assert len(workflow.remove(sample="scenes/a").sample_ids) == 3


def test_own_subjects_does_not_lift_a_subjects_bar(here):
    own_source("own", map(photo, range(2)), ["ada", "bo"])
    workflow.remove(subject="ada")
    assert own_source("own", map(photo, range(2, 4)), ["ada", "bo"], own_subjects=True).rows == 1


def test_a_photo_that_was_deleted_before_its_erasure_stays_out_when_it_comes_framed(here):
    own_source("own", map(photo, range(2)))
    shutil.rmtree("own")
    workflow.remove(sample="own/0")
    for number in (0, 5):
        photo(number).save(f"{number}.jpg", quality=95)
    lines = [f"{number}.jpg,30,30,10,70,60" for number in (0, 5)]
    write(Path("labels.csv"), "path,age,x_min,y_min,x_max,y_max", *lines)
    workflow.ingest("csv", "labels.csv", name="later", framing="none")
    assert read("sources/later")["path"].to_list() == ["5.jpg"]


def test_the_people_of_a_dropped_source_still_count_as_seen(here):
    with tarfile.open(RELEASED.with_name("v2.tar.gz")) as archive:
        archive.extractall(filter="data")
    subject = used(read("face")).filter(source="office", split="train")["subject_id"][0]
    own_source("later", map(photo, range(3)), [subject.partition("/")[2]])
    workflow.split(holdout="later")
    workflow.remove(source="office")
    workflow.shard("face", size="32x32")
    folder = workflow.evaluate("tiny", "face", images=False)["folder"]
    assert len(pl.read_parquet(f"{folder}/predictions.parquet").filter(source="later")) == 2


def test_tables_that_the_user_made_or_edited_are_named_and_left(built):
    pq.write_table(pq.read_table("manifests/face.parquet").slice(3), "manifests/hard.parquet")
    read("face").write_parquet("manifests/mine.parquet")
    shutil.copy("manifests/face.parquet", "manifests/backup.parquet")
    shard = next(Path("shards/topped").glob("*.parquet"))
    pq.write_table(pq.read_table(shard), shard)
    theirs = [Path(f"manifests/{name}.parquet") for name in ("backup", "hard", "mine")]
    before = [path.read_bytes() for path in (*theirs, shard)]
    left = workflow.remove(subject=NAMES[0]).receipt.left
    assert [path.read_bytes() for path in (*theirs, shard)] == before
    assert {*map(str, theirs), "shards/topped"} <= set(left)


def test_what_a_killed_command_left_goes_too(built):
    for name in ("manifests/.face.parquet.partial", "shards/new/.curate-staging/train.parquet"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("manifests/face.parquet", name)
    workflow.remove(subject=NAMES[0])
    assert not [*Path().rglob("*.partial"), *Path().rglob("train.parquet")]


@pytest.mark.parametrize("then_split", [False, True])
def test_a_picture_that_has_taken_a_removed_samples_name_stays(built, then_split):
    def rename(old, new):
        Path("week1", old).rename(Path("week1", new))
        subjects[new] = subjects.pop(old)

    subjects = dict(shown())
    before = set(read("face")["sha256"])
    sharded = shard_ids("topped")
    hers = by_id(read("face"))["week1/zelda0-b"]["sha256"]
    rename("zelda0-b.png", "last.png")
    rename("visit1-a.png", "zelda0-b.png")
    ingest("week1", subjects.items())
    if then_split:
        workflow.split()

    assert workflow.remove(sample="week1/last").sample_ids == ["week1/last"]
    assert set(read("splits/face")["sha256"].drop_nulls()) == before - {hers}
    assert len(sharded - shard_ids("topped")) == 2  # her photo and its child
    assert hers not in everything_stored()

    Path("week1/last.png").unlink()
    del subjects["last.png"]
    rename("visit2-a.png", "last.png")
    assert ingest("week1", subjects.items()).rows == 15


def test_tables_in_a_folder_that_is_a_link_are_reached(built):
    Path("manifests/sources").rename("disk")
    Path("manifests/sources").symlink_to(Path("disk").absolute())
    workflow.remove(subject=NAMES[0])
    assert len(read("sources/week1")) == 14


def test_a_dry_run_or_a_wrong_name_changes_nothing(built, curate):
    before = contents("manifests", "shards", "reports")
    assert "Would remove 2" in curate("remove", "--sample", "resaved.jpg", "--dry-run").stdout
    assert "No subject" in curate("remove", "--subject", "zelda", status=2).stderr
    assert "No sample" in curate("remove", "--sample", "a/b/zelda.png", status=2).stderr
    assert "Give one of" in curate("remove", status=2).stderr
    assert contents("manifests", "shards", "reports") == before


def test_a_picture_that_curate_unpacked_is_deleted(built):
    Path("zipped").mkdir()
    with zipfile.ZipFile("pictures.zip", "w") as archive:
        archive.write("week1/visit2-a.png", "a.png")
        archive.write("week1/visit3-a.png", "b.png")
    rows = [("a.png", ""), ("b.png", "")]
    ingest("zipped", rows, "pictures.zip")
    workflow.remove(sample="week1/visit2-a")
    assert [path.name for path in Path("unpacked").rglob("*.png")] == ["b.png"]
    assert ingest("zipped", rows, "pictures.zip").rows == 1


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_unpacked_table_and_inner_archive_go_unless_the_user_edited_one(here, is_edited):
    own_source("own", map(photo, range(3)), NAMES[:3])
    shutil.make_archive("inner", "zip", "own")
    with zipfile.ZipFile("outer.zip", "w") as archive:
        archive.write("inner.zip")
    shutil.rmtree("manifests")
    workflow.ingest("csv", "outer.zip", name="zipped", framing="none")
    (table,) = Path("unpacked").rglob("labels.csv")
    if is_edited:
        table.write_text(table.read_text() + "\n")
    left = workflow.remove(subject=NAMES[0]).receipt.left
    assert (str(table) in left) == is_edited
    expected = {"1.png", "2.png", *(["labels.csv", "inner.zip"] * is_edited)}
    for _ in range(2):
        assert {each.name for each in Path("unpacked").rglob("[!.]*") if each.is_file()} == expected
        assert workflow.ingest("zipped").rows == 2


def test_a_run_forgets_an_erased_photo_and_still_never_scores_it(here):
    with tarfile.open(RELEASED.with_name("v2.tar.gz")) as archive:
        archive.extractall(filter="data")
    shutil.copytree("shards/tiny", "passed-on")
    row = used(read("face")).filter(source="utkface", split="train").row(0, named=True)
    assert workflow.remove(sample=row["sample_id"]).receipt.runs == {"runs/tiny": 1}
    stored = pl.read_parquet("runs/tiny/samples.parquet")
    for column in ("sample_id", "sha256", "descriptor"):
        assert row[column] not in stored[column]
    fit = workflow.evaluate("tiny", "passed-on", split="train", images=False)
    assert fit["scored_although_trained_on"] == fit["samples"]


def test_a_workspace_of_the_first_release_loses_the_subject_and_names_its_run(here):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    trained = pl.read_parquet("shards/tiny/train-*.parquet").drop_nulls("subject_id")
    subject = trained["subject_id"][0]
    done = workflow.remove(subject=subject)
    assert list(done.receipt.runs) == ["runs/tiny"]
    assert done.receipt.left == ["reports/tiny/index.html", "shards/tiny/README.md"]
    Path("reports/tiny/index.html").unlink()
    assert subject.partition("/")[2] not in everything_stored()
    assert Shards.open("shards/tiny").rows("train") > 0

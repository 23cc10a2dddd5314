import polars as pl
import pytest

from curation.core.images import encode
from tests.helpers import face, read

CLEAN = "path,age,gender,subject,split\npics/a.jpg,31,male,Ann,train\npics/b.jpg,8,female,Bo,val\n"
EXPECTED = [
    ("mine/pics/a", 31, "male", "mine/ann", "train"),
    ("mine/pics/b", 8, "female", "mine/bo", "val"),
]


@pytest.fixture
def ingest(here, curate):
    (here / "own/pics").mkdir(parents=True)
    for seed, name in enumerate("ab"):
        (here / f"own/pics/{name}.jpg").write_bytes(encode(face(seed)))

    def ingest(text, *options, status=0):
        (here / "own/labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = curate(
            "ingest",
            "csv",
            "own/labels.csv",
            "--name",
            "mine",
            "--framing",
            "none",
            *options,
            status=status,
        )
        columns = "sample_id", "age", "gender", "subject_id", "official_split"
        return result.stderr if status else read("sources/mine").select(columns).rows()

    return ingest


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",male", ",M").replace("female", "Female"),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        "Image\nExported, with care\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace("31", "31,0"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("pics", "C:\\Users\\me\\pics"),
        CLEAN.replace("pics/", "./pics/").replace("31", '"31.0"'),
        CLEAN.replace("pics/", "").replace(".jpg", ""),
        CLEAN.replace("path", "File Name").replace("gender", "Sex").replace(",val", ",Validation"),
        CLEAN + CLEAN,
        CLEAN + "Total,39,2,,\nAverage:,19.5,,,\n",
        "n," + CLEAN.replace("pics/", "1,pics/") + "Grand total,,390,,,\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(ingest, text):
    assert ingest(text) == EXPECTED


def test_other_column_names_and_gender_codes_can_be_mapped(ingest):
    text = (
        CLEAN.replace("path", "foto")
        .replace("age", "Alter")
        .replace("female", "0")
        .replace("male", "1.0")
    )
    assert (
        ingest(text, "--path-column", "foto", "--age-column", "alter", "--genders", "0=F,1=male")
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("female", "1"), 'line 3: the gender "1" cannot be read: datasets disagree'),
        (CLEAN.replace("31", "thirty"), 'line 2: the age "thirty"'),
        (CLEAN.replace("31", "310"), "not within 0 to 120"),
        (CLEAN.replace("31", "31,5"), "6 cells under 5 columns"),
        (CLEAN.replace("train", "holdout"), "not train, val or test"),
        (CLEAN.replace("Ann", '"Ann'), "a quote is out of place"),
        (CLEAN.replace("subject", "Age"), "two columns have the same name"),
        (CLEAN.replace("path", "foto"), "--path-column"),
        (CLEAN.replace("pics/", "elsewhere/"), "labels for 2 pictures but none of the pictures"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "It is empty"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(ingest, text, cause):
    assert cause in ingest(text, status=1)


def test_absent_and_disputed_labels_are_null(ingest):
    rows = ingest("path,age,gender\npics/a.jpg,31,male\npics/a.jpg,31,female\npics/b.jpg,N/A,f\n")
    assert [row[1:3] for row in rows] == [(31, None), (None, "female")]


def test_a_label_with_no_picture_and_a_picture_with_no_label_are_both_rows(ingest):
    ingest("path,age\npics/a.jpg,25-32\npics/c.jpg,65+\n")
    assert read("sources/mine").select("age", "age_min", "age_max", "excluded").rows() == [
        (None, 25, 32, None),
        (None, None, None, "no_label"),
        (None, 65, 120, "missing"),
    ]


def test_equal_names_in_two_folders_are_two_samples(ingest, here):
    (here / "own/more").mkdir()
    (here / "own/more/a.jpg").write_bytes(encode(face(5)))
    rows = ingest("path,age\npics/a.jpg,1\nmore/a.jpg,2\npics/b.jpg,3\n", "own/pics", "own/more")
    assert [row[:2] for row in rows] == [("mine/more/a", 2), ("mine/pics/a", 1), ("mine/pics/b", 3)]
    assert "could be" in ingest("path,age\na.jpg,1\n", status=1)


def test_a_missing_file_does_not_take_another_rows_picture(ingest):
    assert [row[:2] for row in ingest("path,age\npics/a.jpg,30\na.jpg,70\n")][:2] == [
        ("mine/a", 70),
        ("mine/pics/a", 30),
    ]


def test_paths_may_lead_out_of_the_tables_folder(ingest, here):
    (here / "own/pics").rename("images")
    assert [row[:2] for row in ingest(CLEAN.replace("pics/", "../images/"))] == [
        ("mine/a", 31),
        ("mine/b", 8),
    ]


@pytest.mark.parametrize(
    "names", [("Nan", "NAN"), ("Ann Lee", "ann\N{NO-BREAK SPACE} lee"), ("Zo\xeb", "Zoe\u0308")]
)
def test_a_subject_is_one_person_however_the_name_was_typed(ingest, names):
    first, second = (
        row[3] for row in ingest(CLEAN.replace("Ann", names[0]).replace("Bo", names[1]))
    )
    assert first is not None
    assert first == second


@pytest.mark.parametrize(
    ("cell", "subject"),
    [("7.0", "mine/7"), ("-1.0", None), ("NA", None), ("nan", None), ("Nan", "mine/nan")],
)
def test_a_subject_as_pandas_or_r_writes_it(ingest, cell, subject):
    assert ingest(CLEAN.replace("Ann", cell))[0][3] == subject


def test_an_empty_end_of_a_band_is_open(ingest):
    ingest("path,age_min,age_max\npics/a.jpg,70,\npics/b.jpg,,17\npics/c.jpg,,\n")
    bands = read("sources/mine").select("age_min", "age_max").rows()
    assert bands == [(70, 120), (0, 17), (None, None)]


@pytest.mark.parametrize("name", ["labels.arrow", "labels.feather"])
def test_an_arrow_file_gives_the_rows_of_its_csv(ingest, here, curate, name):
    ingest(CLEAN)
    rows = read("sources/mine")
    pl.read_csv(here / "own/labels.csv").write_ipc(here / "own" / name)
    curate("ingest", "csv", f"own/{name}", "--name", "mine")
    assert read("sources/mine").equals(rows)


@pytest.mark.parametrize(
    ("folder", "expected"), [("pics", ["pics/a.jpg"]), ("gone", ["pics/a.jpg", "pics/b.jpg"])]
)
def test_a_column_of_folders_counts_if_it_leads_to_any_picture(ingest, folder, expected):
    ingest(f"folder,file,age\n{folder},a.jpg,31\nother,b.jpg,8\n")
    assert read("sources/mine").filter(pl.col("excluded").is_null())["path"].to_list() == expected


def test_a_column_without_a_name_is_not_passed_over(ingest, here, curate):
    ingest("path,age,\npics/a.jpg,31,male\n")
    assert "has no name" in curate("ingest", "mine").stderr

"""Tables as spreadsheets and labelling tools write them."""

import csv
import json
import zipfile

import pytest
import xlsxwriter

from curation.core.errors import DataError
from tests.sources.test_tables import group_photo, ingest, put, rows, write

pytestmark = pytest.mark.usefixtures("here")


def write_cells(*lines):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        csv.writer(file).writerows(lines)
    return "t.csv"


def write_ods(*lines):
    """A line is its cells' XML."""
    base = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{base}:{name}:1.0"' for name in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return "t.ods"


def ods_cell(text, more=""):
    start = f'<table:table-cell office:value-type="string" {more}>'
    return f"{start}<text:p>{text}</text:p></table:table-cell>"


def test_a_merged_cell_is_in_each_of_its_rows_wherever_the_table_starts():
    put("1.jpg", "2.jpg", "3.jpg")
    with xlsxwriter.Workbook("t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("C2:E2", "Image")
        sheet.merge_range("C3:C4", "path")
        sheet.merge_range("D3:E3", "labels")
        sheet.write_row("D4", ["subject", "age"])
        sheet.write_column("C5", ["1.jpg", "2.jpg", "3.jpg"])
        sheet.merge_range("D5:D6", "Ann")
        sheet.write("E5", 30)
        sheet.merge_range("E6:E9", 40)
    ingest("t.xlsx")
    assert rows("subject_id", "age") == [("own/ann", 30), ("own/ann", 40), (None, 40)]


def test_a_merged_cell_of_libreoffice_is_in_each_of_its_rows():
    put("1.jpg", "2.jpg")
    empty = '<table:table-cell table:number-columns-repeated="2"/>'
    name = write_ods(
        empty,
        empty + ods_cell("subject") + ods_cell("path"),
        empty + ods_cell("Ann", 'table:number-rows-spanned="2"') + ods_cell("1.jpg"),
        empty + "<table:covered-table-cell/>" + ods_cell("2.jpg"),
    )
    ingest(name)
    assert rows("subject_id") == [("own/ann",), ("own/ann",)]


def test_a_csv_file_saved_from_merged_cells_is_refused():
    subjects = ["Ann", "", "Bo", "", "", "Cy", ""]
    lines = [f"{number}.jpg,{subject}" for number, subject in enumerate(subjects)]
    put(*(f"{number}.jpg" for number in range(7)))
    with pytest.raises(DataError, match=r"line 3: .* merged cells"):
        ingest(write("t.csv", "path,subject", *lines))
    lines = [line + "unknown" * line.endswith(",") for line in lines]
    assert ingest(write("t.csv", "path,subject", *lines)).subjects == 3


def test_a_stray_cell_is_named_and_a_far_format_does_no_harm():
    put("1.jpg")
    for name, stray in (("stray.xlsx", "x"), ("t.xlsx", None)):
        with xlsxwriter.Workbook(name) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_column("A1", ["path", "1.jpg"])
            sheet.write("XFD1048576", stray, workbook.add_format({"bold": True}))
    assert ingest("t.xlsx").rows == 1
    with pytest.raises(DataError, match=r'sheet "Sheet1": .* XFD1048576'):
        ingest("stray.xlsx")


def test_sheets_named_for_splits_give_them_and_find_their_own_pictures():
    put("train/1.jpg", "test/1.jpg")
    with xlsxwriter.Workbook("t.xlsx") as workbook:
        for name in ("Training set", "Test"):
            workbook.add_worksheet(name).write_column("A1", ["path", "1.jpg"])
    ingest("t.xlsx")
    assert rows("path", "official_split") == [("test/1.jpg", "test"), ("train/1.jpg", "train")]


def test_a_test_table_among_others_keeps_its_rows_out_of_train():
    put("a.jpg", "b.jpg")
    ingest(write("labels.csv", "path", "a.jpg"), write("test.csv", "path", "b.jpg"))
    assert rows("official_split") == [(None,), ("test",)]


@pytest.mark.parametrize(
    ("header", "cells", "excluded"),
    [
        ("width,height,x1,y1,x2,y2", "400,200,40,20,136,116", None),
        ("width,height,x1,y1,x2,y2", "800,400,40,20,136,116", "bad_label"),
        ("width,height,x1,y1,x2,y2", "96,96,40,20,136,116", None),  # the box's own
        ("width,height,x1,y1,x2,y2", "0,0,40,20,136,116", None),
        ("img_w,img_h,x,y,width,height", "800,400,40,20,96,96", "bad_label"),
        ("width,height,x1,y1,x2,y2", "800,400,.1,.1,.34,.58", None),
        ("width,height,x1,y1,x2,y2", "200,400,.1,.1,.34,.58", "bad_label"),
    ],
)
def test_a_box_counts_only_in_a_picture_of_the_stated_size(header, cells, excluded):
    group_photo()
    put("a.jpg")
    ingest(write("t.csv", f"path,age,{header}", "a.jpg,30,96,96,0,0,96,96", f"g.png,30,{cells}"))
    assert rows("excluded") == [(None,), (excluded,)]


def test_a_number_that_lost_its_zeros_finds_its_picture_unless_one_fits_exactly():
    put("007.jpg", "08.jpg", "8.jpg")
    ingest(write("t.csv", "file,age", "7.0,30", "8,40"))
    assert rows("path", "age") == [("007.jpg", 30), ("08.jpg", None), ("8.jpg", 40)]


@pytest.mark.parametrize(
    ("typed", "picture"),
    [
        ("/data/upload/7/5c0ffee1-door.jpg", "images/5c0ffee1-door.jpg"),
        ("/data/upload/7/5c0ffee1-door.jpg", "images/door.jpg"),
        ("/data/local-files/?d=my%20photos/door.jpg", "my photos/door.jpg"),
    ],
)
def test_label_studios_paths_find_their_pictures(typed, picture):
    put(picture)
    ingest(write("t.csv", "image,age", f"{typed},30"))
    assert rows("path", "excluded") == [(picture, None)]


def test_two_uploads_of_one_name_do_not_share_a_picture():
    put("1.jpg", "2.jpg")
    names = ["aaaaaaaa-1.jpg", "bbbbbbbb-1.jpg", "cccccccc-2.jpg"]
    done = ingest(write("t.csv", "image,age", *(f"/data/upload/7/{name},30" for name in names)))
    assert (done.used, done.excluded["missing"]) == (1, 2)


@pytest.mark.parametrize("header", ["<18,18+,Female,Male", "age_0-17,age_18-120,gender_F,gender_M"])
def test_a_column_for_each_class_gives_the_label(header):
    put("1.jpg", "2.jpg", "3.jpg")
    lines = ["1.jpg,1,0,1,0", "2.jpg,False,True,False,True", "3.jpg,0,1,1,1"]
    ingest(write("t.csv", f"filename,{header}", *lines))
    assert rows("age_min", "age_max", "gender", "attributes") == [
        (0, 17, "female", None),
        (18, 120, "male", None),
        (18, 120, None, None),
    ]


def test_columns_for_numbered_classes_need_their_meanings():
    put("1.jpg")
    name = write("t.csv", "path,age_0,age_1", "1.jpg,0,1")
    with pytest.raises(DataError, match="numbers of classes"):
        ingest(name)
    assert ingest(name, ages="0=0-17,1=18+").ages == (18, 120)


@pytest.mark.parametrize("written", [json.dumps, repr])
def test_labels_and_boxes_inside_json_cells_are_read(written):
    group_photo()
    put("a.jpg")

    def region(left, top, **labels):
        shape = {"name": "rect", "x": left, "y": top, "width": 96, "height": 96}
        return "g.png", written(shape), written(labels)

    name = write_cells(
        ("filename", "region_shape_attributes", "region_attributes"),
        ("a.jpg", "{}", "{}"),
        region(40, 20, age="8", person="Ann"),
        region(300, 100, Age=40, sex="m"),
    )
    ingest(name)
    assert rows("sample_id", "age", "gender", "subject_id") == [
        ("own/a", None, None, None),
        ("own/g@300_100_396_196", 40, "male", None),
        ("own/g@40_20_136_116", 8, None, "own/ann"),
    ]
    assert "Ann" not in str(rows("attributes"))


def test_a_label_in_broken_json_is_not_lost_in_silence():
    with pytest.raises(DataError, match="line 2: meta names a label, but is not whole JSON"):
        ingest(write_cells(("path", "meta"), ("1.jpg", '{"age": 30, "gen')))


def test_the_sum_of_numbered_pictures_is_no_picture():
    put("01.jpg", "02.jpg", "03.jpg")
    done = ingest(write("t.csv", "note,file,age", ",1,30", ",2,40", "Total,3,70"))
    assert (done.used, done.counts) == (2, {"rows of totals left out": 1})


def test_json_that_is_not_understood_is_named_and_a_prediction_is_no_label(caplog):
    put("1.jpg")
    cells = ("1.jpg", '[{"choices": ["male"]}]', '{"age": 30}')
    ingest(write_cells(("path", "result", "prediction"), cells))
    assert rows("age", "gender") == [(None, None)]
    assert 'the column "result" holds JSON' in caplog.text


def test_json_beside_the_labels_own_columns_gives_no_subject_split_or_box():
    put("1.jpg")
    meta = json.dumps({"user_id": "a", "set": "studio", "x": 0, "y": 0, "width": 9, "height": 9})
    ingest(write_cells(["path", "age", "meta"], ["1.jpg", 30, meta]))
    assert rows("age", "subject_id", "official_split", "crop") == [(30, None, None, None)]


def test_a_shape_in_json_that_is_not_read_is_named():
    put("1.jpg")
    labels = json.dumps({"bbox": [1, 1, 9, 9], "age": 30})
    with pytest.raises(DataError, match="a shape that is not read"):
        ingest(write_cells(["path", "labels"], ["1.jpg", labels]))

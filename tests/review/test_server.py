"""The review's server, as the page talks to it."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest

from curation import workflow
from curation.core.errors import UsageError
from curation.core.images import decode
from curation.review.labels import typed_cells
from tests.helpers import by_id, corrected_lines, read, used

FILE = Path("corrections.csv")


def ask(url, body=None, **headers):
    """The status and the content of the answer."""
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, {"Content-Type": "application/json", **headers})) as answer:
            return answer.status, answer.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def api(server, path, body=None):
    status, content = ask(f"{server.url}api/{path}", body)
    assert status == 200, content
    return json.loads(content)


def decision(key, action, text="", asked=None):
    return {"decisions": [{"id": f"own/{key}", "action": action, "text": text, "asked": asked}]}


def ids(server, query):
    return [card["id"] for card in api(server, f"samples?{query}")["cards"]]


@pytest.mark.parametrize(
    ("typed", "cells"),
    [
        ("34", {"age": "34"}),
        ("F", {"gender": "female"}),
        ("34m", {"age": "34", "gender": "male"}),
        ("female, 4-6", {"age": "4 to 6", "gender": "female"}),
        ("65+ no gender", {"age": "65+", "gender": "unknown"}),
    ],
)
def test_a_label_is_read_as_people_type_it(typed, cells):
    assert typed_cells(typed) == cells


@pytest.mark.parametrize("typed", ["", "340", "f m", "=1+1", "34 35"])
def test_anything_else_is_no_label(typed):
    with pytest.raises(UsageError, match="is not a label"):
        typed_cells(typed)


def test_only_the_owner_gets_in(server):
    home = f"http://127.0.0.1:{server.port}"
    for path in ("/", "/api/progress", "/wrong/tile?id=own/00", "/static/main.js"):
        assert ask(home + path)[0] == 403
    assert ask(server.url, Host="rebound.example")[0] == 403
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert ask(f"{server.url}api/decide", decision("00", "exclude"), Origin=origin)[0] == 403
    assert not FILE.exists()
    tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
    assert ask(f"{server.url}api/decide", decision("00", "exclude"), **tunnel)[0] == 200


def test_pictures_are_served_by_sample_id_alone(server):
    assert decode(ask(f"{server.url}photo?id=own/00")[1]).shape == (48, 48, 3)
    for name in ("00.jpg", "own/labels.csv", "../own/00.jpg", str(Path("own/00.jpg").absolute())):
        assert ask(f"{server.url}photo?id={quote(name)}")[0] == 404
    assert ask(f"{server.url}api/decide", decision("nobody", "keep"))[0] == 404
    assert ask(f"{server.url}api/decide", {"decisions": 3})[0] == 400


def test_queues_are_filtered_and_paged(server):
    assert ids(server, "queue=gender") == [f"own/{number:02}" for number in range(0, 32, 4)]
    assert ids(server, "queue=all&gender=male&age=21-22") == ["own/04", "own/08"]
    in_test = read("face").filter(split="test").drop_nulls("gender")["sample_id"]
    assert set(ids(server, "queue=all&split=test")) <= set(in_test)
    pages = ids(server, "queue=all") + ids(server, "queue=all&after=59")
    assert pages == used(read("face"))["sample_id"].to_list()


def test_the_users_file_keeps_its_form_and_its_columns(server):
    theirs = '\ufeffWho;Sample ID;Age\r\n"Doe; J.";own/01;44\r\n\r\nme;own/02;45'
    FILE.write_bytes(theirs.encode())
    api(server, "decide", decision("01", "label", "50"))
    edit = api(server, "decide", decision("03", "label", "4-6"))["edit"]
    files = dict(read("face").select("sample_id", "sha256").rows())
    ours = theirs.replace("Age", "Age;sha256").replace("44", f"50;{files['own/01']}") + ";\r\n"
    assert FILE.read_bytes().decode() == ours + f";own/03;4 to 6;{files['own/03']}\r\n"
    api(server, f"undo/{edit}", {})
    assert FILE.read_bytes().decode() == ours

    api(server, "decide", decision("02", "exclude"))
    workflow.split()
    rows = by_id(read("face"))
    assert rows["own/01"]["age"] == 50
    assert rows["own/02"]["excluded"] == "correction"


def test_a_file_with_a_fault_is_left_alone_and_the_line_is_named(server):
    FILE.write_text("sample_id,age\nown/01,old\n")
    status, message = ask(f"{server.url}api/decide", decision("00", "keep"))
    assert (status, b"line 2" in message) == (409, True)
    assert FILE.read_text() == "sample_id,age\nown/01,old\n"


def test_decisions_that_an_editor_overwrote_can_be_written_again(server):
    api(server, "decide", decision("00", "exclude"))
    FILE.write_text("sample_id,age\nown/01,44\n")
    assert api(server, "progress")["lost"] == 1
    api(server, "lost/restore", {})
    assert corrected_lines() == ["own/01,44,", "own/00,,yes"]


def test_two_reviews_at_once_lose_nothing_and_undo_no_one_elses_work(server):
    with workflow.review() as second, ThreadPoolExecutor(6) as threads:

        def exclude(number):
            return api((server, second)[number % 2], "decide", decision(f"{number:02}", "exclude"))

        edits = list(threads.map(exclude, range(20)))
        assert FILE.read_text().count(",yes,") == 20
        api(second, "decide", decision("00", "keep"))
    assert ask(f"{server.url}api/undo/{edits[0]['edit']}", {})[0] == 409
    assert "own/00,no," in FILE.read_text()


def test_a_line_about_a_copy_is_changed_too(server):
    (kept,) = ids(server, "queue=conflicts")
    other = "own/b" if kept == "own/a" else "own/a"
    FILE.write_text(f"sample_id,age\n{other},5\n")
    assert ids(server, "queue=conflicts") == []
    api(server, "decide", decision(kept.removeprefix("own/"), "label", "75"))
    workflow.split()
    assert by_id(read("face"))[kept]["age"] == 75


def test_keep_takes_back_a_label_and_the_sample_does_not_return(server):
    api(server, "decide", decision("00", "label", "f"))
    api(server, "decide", decision("00", "keep", asked="gender"))
    assert corrected_lines() == ["own/00,no,,,"]
    Path("own/00.jpg").rename("own/renamed.jpg")
    labels = Path("own/labels.csv")
    labels.write_text(labels.read_text().replace("00.jpg", "renamed.jpg"))
    workflow.ingest("csv", labels, name="own")
    with workflow.review() as later:
        assert len(ids(later, "queue=gender")) == 7


def test_keep_erases_neither_another_queues_answer_nor_what_the_user_wrote(server):
    FILE.write_text("sample_id,exclude,age,gender\nown/00,,44,\n")
    api(server, "decide", decision("00", "label", "f", asked="gender"))
    for asked in ("age", None):
        api(server, "decide", decision("00", "keep", asked=asked))
        assert corrected_lines() == ["own/00,no,44,female"]


def test_an_id_that_ends_in_a_space_can_be_decided(reviewable):
    Path("own/00.jpg").rename("own/00 .jpg")
    labels = Path("own/labels.csv")
    labels.write_text(labels.read_text().replace("00.jpg", "00 .jpg"))
    workflow.ingest("csv", labels, name="own")
    with workflow.review() as server:
        api(server, "decide", decision("00 ", "label", "f"))
        assert "own/00 " not in ids(server, "queue=gender")
    workflow.split()
    assert by_id(read("face"))["own/00 "]["gender"] == "female"


def test_typing_the_label_that_it_has_is_no_correction(server):
    api(server, "decide", decision("00", "label", "20 m"))
    assert corrected_lines() == ["own/00,no,,,"]


def test_a_port_in_use_is_refused(server):
    with pytest.raises(UsageError, match="another --port"):
        workflow.review(port=server.port)


def test_it_closes_though_a_request_wakes_it_at_that_moment(server, monkeypatch):
    trigger = server._server.trigger
    pull = trigger._physical_pull

    def pull_after_a_request():
        pull()
        time.sleep(0.2)
        pull()

    monkeypatch.setattr(trigger, "_physical_pull", pull_after_a_request)
    server.close()
    with pytest.raises(OSError, match="refused"):
        ask(server.url)


def test_a_saved_decision_survives_a_kill(reviewable):
    command = [sys.executable, "-m", "curation", "review"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
            assert ask(f"{url}api/decide", decision("00", "label", "f"))[0] == 200
        finally:
            process.kill()
    workflow.split()
    assert by_id(read("face"))["own/00"]["gender"] == "female"


def test_a_decision_leaves_the_correction_of_a_further_label_as_it_is(reviewable):
    table = Path("own/labels.csv")
    table.write_text(table.read_text().replace("subject", "subject,apron"))
    workflow.ingest("own", labels="apron")
    FILE.write_text("sample_id,apron\nown/01,yes\n")
    with workflow.review() as server:
        edit = api(server, "decide", decision("01", "label", "50"))["edit"]
        workflow.split()
        assert by_id(read("face"))["own/01"]["age"] == 50
        api(server, f"undo/{edit}", {})
    workflow.split()
    row = by_id(read("face"))["own/01"]
    assert (row["age"], row["labels"]) == (20, '{"apron": "yes"}')

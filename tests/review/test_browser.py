"""A whole review in Chromium, from the first key to the changed shard."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from curation import workflow
from curation.demo.writing import save, write
from tests.helpers import corrected_lines, face

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

HOSTILE = "own/<img src=x onerror=alert(1)>"
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def open_tab(browser, server):
    """Opens the page. The test fails on any error in it, or any request for another address."""
    faults = []
    context = browser.new_context()
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))

    def open_one():
        page = context.new_page()
        page.goto(server.url)
        expect(page.locator("#title")).to_have_text("Gender")
        return page

    yield open_one
    context.close()
    assert not faults


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def expect_verdicts(page, *verdicts):
    expect(page.locator("#grid .verdict")).to_have_text(list(verdicts))


def test_a_sample_with_a_new_age_is_still_open_in_the_gender_queue(open_tab):
    Path("corrections.csv").write_text("sample_id,age,exclude\nown/00,61,\n")
    page = open_tab()
    expect(page.locator(".current")).to_contain_text("61 male→ female")
    press(page, "Shift+K")
    expect_verdicts(page, "kept", *[""] * 7)
    assert corrected_lines() == ["own/00,61,no"]


def test_from_the_first_key_to_the_changed_shard(open_tab):
    page = open_tab()
    expect(page.locator(".current")).to_contain_text("20 male→ female")
    press(page, "a k x 6 1 f Enter x z")
    expect_verdicts(page, "relabelled", "kept", "excluded", "relabelled", "", "", "", "")
    press(page, "Shift+ArrowRight f ArrowRight Shift+K")
    expect_verdicts(page, "relabelled", "kept", "excluded", *["relabelled"] * 3, "kept", "kept")
    expect(page.locator("[data-queue=gender] .left")).to_have_text("done")

    press(page, "]")
    expect(page.locator("#title")).to_have_text("Age")
    page.locator("#grid .card").click()
    expect(page.locator("#copies .label")).to_have_text(["5 male", "75 male"])
    press(page, "7 5 Enter Escape")
    page.get_by_role("button", name="Unlabelled").click()
    expect(page.locator("#title")).to_have_text("Unlabelled")
    press(page, "Enter")
    expect(page.locator("#details-id")).to_have_text(HOSTILE)
    press(page, "9 Enter")
    expect_verdicts(page, "relabelled")
    expect(page.locator("#status")).to_have_text("Saved in corrections.csv")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")

    workflow.shard(size="16x16")
    shards = pl.read_parquet("shards/face/**/*.parquet", columns=["sha256", "age", "gender"])
    files = pl.read_parquet("manifests/face.parquet", columns=["sample_id", "sha256"])
    labels = {id: (age, gender) for id, _, age, gender in files.join(shards, on="sha256").rows()}
    wanted = {
        "own/00": (20, "female"),
        "own/04": (21, "male"),
        "own/08": None,
        "own/12": (61, "female"),
        "own/16": (24, "female"),
        "own/24": (26, "male"),
        HOSTILE: (9, None),
    }
    assert {id: labels.get(id) for id in wanted} == wanted
    assert (75, "male") in labels.values()


def test_two_tabs_see_each_others_decisions_and_a_fault_is_never_called_saved(open_tab):
    first = open_tab()
    second = open_tab()
    press(first, "k")
    press(second, "ArrowRight x")
    for page in (first, second):
        expect_verdicts(page, "kept", "excluded", *[""] * 6)
    second.reload()
    expect(second.locator("#grid .card")).to_have_count(6)

    Path("corrections.csv").write_text("sample_id,age\nown/01,old\n")
    press(second, "k")
    expect(second.locator("#status")).to_have_text("Not saved")
    expect(second.locator("#problem")).to_contain_text("line 2")
    expect_verdicts(second, *[""] * 6)


def test_a_label_is_for_a_whole_track_and_an_exclusion_for_one_face(here, browser):
    lines = ["path,subject,age,gender,guess_age,guess_gender,track"]
    for number in range(9):
        track = number // 3
        lines.append(f"{number}.jpg,t{track},,,{20 + track},female,{track}")
        save(Path(f"faces/{number}.jpg"), face(number, 48))
    write(Path("faces/video.csv"), *lines)
    workflow.ingest("csv", "faces", name="own", framing="none")
    workflow.split(people=False)
    with workflow.review() as server, browser.new_page() as page:
        page.goto(server.url)
        expect(page.locator(".in-track")).to_contain_text(["no label→ 20 female"] * 3)
        press(page, "a x 6 1 m Enter Space f")
        labelled = ["relabelled"] * 3
        expect_verdicts(page, *labelled, "excluded", *labelled, "", "")
    assert corrected_lines() == [
        *(f"own/{number},,20,female," for number in range(3)),
        "own/3,yes,,,",
        *(f"own/{number},,61,male," for number in (4, 5)),
        "own/6,,,female,",
    ]

import base64
import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from curation import workflow
from curation.demo.writing import save, write
from tests.helpers import face

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(utkface):
    """One photo under two labels and a name that is markup, and a subject with two genders."""
    for name, seed in ((HOSTILE, 1), ("twin", 1), ("other", 2)):
        save(Path(f"own/{name}.jpg"), face(seed) // (8 if name == "other" else 1))
    write(
        Path("own/labels.csv"),
        "path,age,gender,subject",
        f"{HOSTILE}.jpg,5,f,",
        "twin.jpg,75,m,Sam",
        "other.jpg,9,f,Sam",
    )
    workflow.ingest("csv", "own/labels.csv", name="mine", framing="none")
    workflow.balance(per_range=10, oversample=True)
    return workflow.report()


def section(page, name):
    markup = re.search(f'<h2 id="{name}">(.*?)(<h2|</body>)', page.read_text(), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_the_funnel_adds_up(page):
    numbers = re.findall(r"(?:^| )([+\N{MINUS SIGN}]?)(\d+)\b", section(page, "funnel"))
    total = int(numbers[0][1])
    assert total == 131
    for sign, number in numbers[1:]:
        total += {"": 0, "+": 1, "\N{MINUS SIGN}": -1}[sign] * int(number)
        assert sign or total == int(number)
    assert len(numbers) > 8


def test_the_report_shows_the_worst_conflict_first_and_what_else_was_found(page):
    assert re.findall(r"\d+ years apart", section(page, "copies"))[:2] == [
        "70 years apart",
        "30 years apart",
    ]
    assert "mine/sam 1 1" in section(page, "subjects")
    assert "dark 1," in section(page, "flags")
    assert re.search(r"utkface \S+ \S 0\.0%", section(page, "leaks"))
    assert "non-commercial research" in section(page, "terms")


def test_without_images_the_page_holds_no_photo_and_no_path(page):
    assert "image/jpeg" in page.read_text()
    text = workflow.report(images=False).read_text()
    (plot,) = re.findall(r'src="data:([^"]*)"', text)
    assert b"<image" not in base64.b64decode(plot.removeprefix("image/svg+xml;base64,"))
    assert str(Path.cwd()) not in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_every_picture_loads_and_names_stay_text(page, tmp_path):
    assert not re.search(r'(src|href)="(?!data:|#)', page.read_text())
    broken = "[...document.images].filter(image => !image.naturalWidth).length"
    probe = f"<script>onload = () => document.title = {broken} + ' broken'</script>"
    (probed := tmp_path / "probed.html").write_text(
        re.sub("<meta http-equiv[^>]*>", probe, page.read_text())
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    flags += [
        f"--user-data-dir={tmp_path}/profile",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    shown = subprocess.run(
        ["chromium", *flags, "--dump-dom", probed.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "<title>0 broken</title>" in shown.stdout
    assert f">mine/{html.escape(HOSTILE)}</span>" in shown.stdout


@pytest.mark.parametrize(
    ("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_plot_comes_in_each_format(utkface, suffix, magic):
    assert workflow.plot_distribution(output=f"plot.{suffix}").path.read_bytes().startswith(magic)


def test_the_histograms_count_what_the_names_say(utkface):
    workflow.balance(per_range=4, ranges="0-29,30+")
    ages = [
        int(path.name.partition("_")[0])
        for path in utkface.glob("*.jpg")
        if path.stat().st_size > 900
    ]
    assert workflow.plot_distribution(ranges="0-29,30+").histograms == {
        "UTKFace": {"0-29": sum(age < 30 for age in ages), "30+": sum(age >= 30 for age in ages)},
        "per-range-4-ranges-0-29_30+, train": {"0-29": 4, "30+": 4},
    }


def test_the_report_shows_the_largest_group_and_the_audits_suspects(utkface):
    for number in range(5):
        save(Path(f"own/{number}.jpg"), face(number))
    lines = [f"{number}.jpg,30,{'f' if number else 'm'},Sam" for number in range(5)]
    write(Path("own/labels.csv"), "path,age,gender,subject", *lines)
    workflow.ingest("csv", "own/labels.csv", name="mine", framing="none")
    page = workflow.report()
    assert re.search(r"picture: \d+\. 5 pictures [^,]*, in \w+, from mine", section(page, "people"))
    assert re.search(r"Suspect genders \d+, of which \d+ in test", section(page, "audit"))


def own_table(*lines):
    """Each line begins with its picture's name, and then the number of the face that it shows."""
    rows = []
    for line in lines:
        name, seed, labels = line.split(",", 2)
        save(Path(f"own/{name}.jpg"), face(int(seed)))
        rows.append(f"{name}.jpg,{labels}")
    write(Path("own/labels.csv"), "path,age,gender,subject,split", *rows)
    workflow.ingest("csv", "own/labels.csv", name="mine", framing="none")
    workflow.split(people=False)


def test_charts_leaks_and_subjects_follow_the_corrections(here):
    own_table(
        "a,1,30,f,Ann,train",
        "b,2,30,m,Ann,test",
        "c,3,,,Ann,test",
        "d,4,,,Bob,test",
        "e,5,,,Cy,test",
        "f,6,30,m,Di,test",
        "g,7,30,m,Ed,train",
        "h,8,30,m,Ed,test",
    )
    assert "mine/ann 1 1" in section(workflow.report(), "subjects")
    write(
        Path("corrections.csv"),
        "sample_id,age,gender,exclude",
        "mine/b,70,f,",
        *(f"mine/{name},70,f," for name in "cde"),
        "mine/h,,,yes",
    )
    page = workflow.report()
    chart = base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', page.read_text())[1]).decode()
    assert "(n = 6, ages 30\N{EN DASH}70)" in chart  # without Ann's train picture, a leak
    assert re.search(r"mine \S+ 40\.0% 0\.0%", section(page, "leaks"))  # 2 of b to f
    assert "None" in section(page, "subjects")
    for names in ((), ("mine",)):
        [histogram] = workflow.plot_distribution(*names).histograms.values()
        assert histogram["65+"] == 4


@pytest.mark.parametrize(("band", "shown"), [("25-32", "25\N{EN DASH}32"), ("60+", "60+")])
def test_a_band_is_printed_as_a_band(here, band, shown):
    own_table(f"a,1,{band},f,,train", f"b,1,{band},f,,train", "c,2,30,m,,test")
    assert f"{shown}, female train as {shown}, female" in section(workflow.report(), "copies")


def test_a_gender_that_was_corrected_to_unknown_is_no_second_gender(page):
    write(Path("corrections.csv"), "sample_id,gender", "mine/other,unknown")
    assert "mine/sam" not in section(workflow.report(), "subjects")
